"""Signed requests to one MAAS region."""

import contextlib
import copy
import dataclasses
import json
import re
import threading
import urllib.parse
from collections.abc import Mapping, Sequence
from typing import Any

import requests
from oauthlib import oauth1

from heat_plugins.core import http
from heat_plugins.core.errors import NotConfigured, PluginError, RemoteError, Verdict, unless_gone
from heat_plugins.core.secrets import may_name_a_secret
from heat_plugins.maas.api.throttle import Throttle

#: A route's segments: ``("nodes", system_id, "interfaces", 5)``. Each stays one segment.
Route = str | Sequence[str | int]
#: None is left out, a boolean is ``true`` or ``false``, and a list is a repeated field.
Params = Mapping[str, Any]

#: Fields that may hold a secret among other things.
_OPAQUE_FIELD = re.compile(r"user_data|power_parameters$|private")
_MISSING = re.compile(r"No \w+ matches the given query|with specified ID does not exist|^$")


@dataclasses.dataclass(frozen=True)
class Settings:
    url: str
    api_key: str = dataclasses.field(repr=False)
    ca_file: str | None = None
    insecure: bool = False
    request_timeout: float = 300.0
    poll_interval: float = 5.0
    max_concurrent_requests: int = 10
    #: Where these came from, for errors.
    source: str = "[maas]"
    #: An ordinary user's key, for the machines that are deployed.
    deploy_key: str | None = dataclasses.field(default=None, repr=False)

    @property
    def root(self) -> str:
        """The region's address, however much of the API's path ``url`` has."""
        return self.url.rstrip("/").removesuffix("/api/2.0")

    @property
    def verify(self) -> bool | str:
        """As ``requests`` takes it."""
        return False if self.insecure else self.ca_file or True

    @property
    def group_width(self) -> int:
        """Requests that one group has open at a time. Two are left for other stacks."""
        return max(self.max_concurrent_requests - 2, 1)


def key_parts(text: str) -> list[str]:
    """An API key's consumer, token and secret. Empty if the text is not such a key."""
    parts = text.strip().split(":")
    return parts if len(parts) == 3 and all(re.fullmatch(r"[!-~]+", p) for p in parts) else []


def is_url(text: str) -> bool:
    """With a host, and without a user, a query or a fragment."""
    return re.fullmatch(r"https?://(?!:)[^/@\s?#]+(/[^\s?#]*)?", text) is not None


class Maas:
    """Makes each request once, and raises RemoteError with a verdict. Safe to share."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._use_key(settings.api_key, "API key")
        if not is_url(settings.url):
            raise NotConfigured(
                f"the url of {settings.source} must look like https://maas.example.com:5443/MAAS"
            )
        self._root = settings.root + "/api/2.0/"
        self._session = http.new_session()
        self._has_answered = False
        self._slots = threading.BoundedSemaphore(settings.max_concurrent_requests)
        self._allocations = Throttle(settings.max_concurrent_requests, self._slots)
        self._deploy_user: str | None = None
        self._deployer = self
        if settings.deploy_key is not None:
            # The copy shares the connections, and the limits on requests.
            self._deployer = copy.copy(self)
            self._deployer._use_key(settings.deploy_key, "key in deploy_key_file")

    def _use_key(self, key: str, name: str) -> None:
        self._key, self._key_name = key_parts(key), f"{name} of {self.settings.source}"
        if not self._key:
            raise NotConfigured(
                f"the MAAS {self._key_name} is not of the form consumer:token:secret"
            )

    def as_owner(self, owner: str | None) -> "Maas":
        """The client for a write to a machine that this MAAS user is believed to hold.

        With the deploy key, MAAS itself refuses the write if another user holds the machine by now.
        """
        return self._deployer if owner and owner == self._known_deploy_user() else self

    def check_deploy_key(self) -> dict[str, Any] | None:
        """Ask MAAS for the user of the deploy key, if there is one. Raises if it cannot be used."""
        if self._deployer is self:
            return None
        user, reader = (each.get("users", op="whoami") for each in (self._deployer, self))
        # To an ordinary user, another's machines look as if they had been deleted.
        if not reader["is_superuser"] and reader["username"] != user["username"]:
            raise NotConfigured(
                f"{self.settings.source} has a deploy_key_file, so its API key must be an "
                f"administrator's; {reader['username']} cannot see {user['username']}'s machines"
            )
        self._deploy_user = user["username"]
        return user

    def _known_deploy_user(self) -> str | None:
        if self._deploy_user is None:
            self.check_deploy_key()
        return self._deploy_user

    def get(self, route: Route, params: Params | None = None, **options: Any) -> Any:
        return self.call("GET", route, params, **options)

    def post(self, route: Route, params: Params | None = None, **options: Any) -> Any:
        return self.call("POST", route, params, **options)

    def put(self, route: Route, params: Params | None = None, **options: Any) -> Any:
        return self.call("PUT", route, params, **options)

    def delete(self, route: Route, params: Params | None = None, **options: Any) -> None:
        self.call("DELETE", route, params, **options)

    def get_config(self, name: str) -> Any:
        """The value of one of the region's settings. MAAS answers 400 for an unknown name."""
        return self.get("maas", {"name": name}, op="get_config")

    def allocate(self, params: Params) -> Any:
        client = self.as_owner(self._known_deploy_user())
        return self._allocations.send(
            lambda: client.post("machines", params, op="allocate", has_slot=True)
        )

    def find(self, route: Route, params: Params | None = None, **options: Any) -> Any:
        """Like ``get``, but None for an object that does not exist."""
        with unless_gone():
            return self.get(route, params, **options)
        return None

    def call(self, method: str, route: Route, params: Params | None = None, **options: Any) -> Any:
        """The reply's JSON, or None for an empty reply or a plain ``OK``."""
        reply = self.exchange(method, route, params, **options)
        if method != "GET" and reply.content.strip() in (b"", b"OK"):
            return None
        return reply.json()

    def exchange(
        self,
        method: str,
        route: Route,
        params: Params | None = None,
        *,
        op: str | None = None,
        slash: bool = True,
        files: Mapping[str, bytes] | None = None,
        body: bytes | None = None,
        has_slot: bool = False,
    ) -> http.Reply:
        """A successful reply. ``slash`` is false for partitions and scripts; ``body`` is raw."""
        path = _path(route) + ("/" if slash else "")
        query = [("op", op)] if op else []
        fields = form_fields(params or {})
        options: dict[str, Any] = {}
        if body is not None:
            options = {"data": body, "headers": {"Content-Type": "application/octet-stream"}}
        elif method in ("GET", "DELETE"):
            query += fields
        elif fields or files:
            parts: list[Any] = [(name, (None, value)) for name, value in fields]
            options = {"files": parts + [(n, (n, data)) for n, data in (files or {}).items()]}
        else:
            # MAAS refuses a multipart body without parts.
            options = {"headers": {"Content-Type": "application/x-www-form-urlencoded"}}
        with contextlib.nullcontext() if has_slot else self._slots:
            reply = self._send(method, path, f"?op={op}" if op else "", params=query, **options)
        if not reply.ok:
            secrets = [
                value
                for name, value in fields
                if _OPAQUE_FIELD.search(name) or may_name_a_secret(name)
            ]
            raise self._refusal(reply, [*self._key, *secrets] if reply.status == 401 else secrets)
        return reply

    def _send(self, method: str, path: str, suffix: str, **options: Any) -> http.Reply:
        settings = self.settings
        try:
            reply = http.send(
                self._session,
                method,
                self._root + path,
                service="MAAS",
                label=path + suffix,
                timeout=settings.request_timeout,
                tls_advice=f"For a private CA, set ca_file in {settings.source}",
                auth=self._sign,
                verify=settings.verify,
                **options,
            )
        except RemoteError as error:
            # A MAAS that has never answered is more likely misconfigured than restarting.
            if not self._has_answered and error.patience is None:
                error.patience = 5
            raise
        self._has_answered = True
        return reply

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        consumer, token, secret = self._key
        signer = oauth1.Client(
            consumer,
            resource_owner_key=token,
            resource_owner_secret=secret,
            signature_method=oauth1.SIGNATURE_PLAINTEXT,
        )
        # A PLAINTEXT signature does not cover the URL.
        request.headers["Authorization"] = signer.sign(self._root)[1]["Authorization"]
        return request

    def _refusal(self, reply: http.Reply, secrets: list[str]) -> RemoteError:
        long_key_parts = [part for part in self._key if len(part) >= 8]
        said = http.readable(_flatten(reply.text), [*secrets, *long_key_parts])
        source = self.settings.source
        told_to_retry = "Retry-After" in reply.headers
        match reply.status:
            case 401 if "timestamp" in reply.text:
                return reply.error(f"the clocks of MAAS and this host disagree ({said})")
            case 401:
                return reply.error(f"it does not accept the {self._key_name} ({said})")
            case 403:
                return reply.error(
                    said or "the API key is not an admin's, or the machine is locked or not its own"
                )
            case 404 if _MISSING.search(said):
                return reply.error(said or "it does not exist", Verdict.GONE)
            case 404 if "in use" not in said:
                return reply.error(f"{said} Is the url of {source} right?")
            case 409 if told_to_retry:
                # A database conflict; duplicate users and BMC settings give it for ever.
                return reply.error("a conflict, or a duplicate value", Verdict.RETRY, patience=4)
            case 500:
                return reply.error(said, patience=3)
            case 503 if not told_to_retry and "html" not in reply.headers.get("Content-Type", ""):
                # Out of addresses, or no rack reaches the BMC: someone has to fix it.
                return reply.error(said, patience=4)
        return reply.error(said)


def _path(route: Route) -> str:
    segments = [route] if isinstance(route, str) else [str(segment) for segment in route]
    for segment in segments:
        # The server decodes %2F before it routes, so quoting cannot keep these in one segment.
        if segment in ("", ".", "..") or "/" in segment:
            raise PluginError(f"{segment!r} cannot be the name or id of anything in MAAS")
    return "/".join(urllib.parse.quote(segment, safe="") for segment in segments)


def form_fields(params: Params) -> list[tuple[str, str]]:
    """Each name and value as MAAS receives it."""
    fields = []
    for name, value in params.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if item is not None:
                # MAAS reads "0" and "no" as true.
                fields.append((name, json.dumps(item) if isinstance(item, bool) else str(item)))
    return fields


def _flatten(text: str) -> str:
    """A form's ``{"field": ["message"]}`` as prose."""
    try:
        errors = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(errors, dict):
        return text
    return "; ".join(
        ("" if field == "__all__" else f"{field}: ")
        + (" ".join(map(str, said)) if isinstance(said, list) else str(said))
        for field, said in errors.items()
    )
