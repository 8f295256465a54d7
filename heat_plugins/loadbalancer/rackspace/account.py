"""Logging in to Rackspace Identity v2, and requests with the token."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterator
from typing import Any

from oslo_utils import timeutils

from heat_plugins.core import clock, http
from heat_plugins.core.errors import NotConfigured, RemoteError, Verdict

TIMEOUT = 60.0
#: A token is renewed this long before it expires.
MARGIN = 300.0


@dataclasses.dataclass(frozen=True)
class Settings:
    auth_url: str
    username: str
    api_key: str = dataclasses.field(repr=False)
    region: str | None = None
    ca_file: str | None = None
    poll_interval: float = 5.0


@dataclasses.dataclass(frozen=True)
class _Login:
    token: str = dataclasses.field(repr=False)
    renew_at: float
    url: str


class Account:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._session = http.new_session()
        self._lock = threading.Lock()
        self._login: _Login | None = None

    def request(self, method: str, path: str, **options: Any) -> http.Reply:
        """The reply of the load balancer service, whatever its status."""
        login = None
        # A token can be revoked before it expires.
        for _ in range(2):
            login = self._current(rejected=login)
            headers = {"X-Auth-Token": login.token}
            reply = self._send("Rackspace", method, login.url + path, headers, options)
            if reply.status != 401:
                break
        return reply

    def fault(self, reply: http.Reply) -> str:
        """What the service said was wrong."""
        said = reply.text
        with contextlib.suppress(RemoteError):
            said = "; ".join(values(reply.json(), "message", "messages", "details")) or said
        login = self._login
        secrets = [self.settings.api_key, login.token if login else ""]
        return http.readable(said, secrets) or "no reason given"

    def error(self, reply: http.Reply) -> RemoteError:
        error = reply.error(self.fault(reply))
        if reply.status == 413 and "overlimit" in reply.text.lower():
            error.verdict = Verdict.RETRY
            with contextlib.suppress(RemoteError):
                hint = next(values(reply.json(), "retryAfter"), None)
                error.retry_after = error.retry_after or http.retry_after(hint)
        return error

    def _send(
        self, service: str, method: str, url: str, headers: dict[str, str], options: dict[str, Any]
    ) -> http.Reply:
        return http.send(
            self._session,
            method,
            url,
            service=service,
            timeout=TIMEOUT,
            tls_advice="For a private CA, set ca_file in [rackspace].",
            headers=headers | {"Accept": "application/json"},
            verify=self.settings.ca_file or True,
            **options,
        )

    def _current(self, rejected: _Login | None) -> _Login:
        with self._lock:
            login = self._login
            if login is None or login is rejected or clock.now() >= login.renew_at:
                try:
                    login = self._login = self._log_in()
                except RemoteError as error:
                    # Whatever became of the login, it changed no node.
                    error.verdict = Verdict.RETRY if error.transient else error.verdict
                    raise
            return login

    def _log_in(self) -> _Login:
        settings = self.settings
        credentials = {"username": settings.username, "apiKey": settings.api_key}
        body = {"json": {"auth": {"RAX-KSKEY:apiKeyCredentials": credentials}}}
        url = settings.auth_url.rstrip("/").removesuffix("/tokens") + "/tokens"
        reply = self._send("Rackspace Identity", "POST", url, {}, body)
        if reply.status in (401, 403):
            raise reply.error(f"{self.fault(reply)}; check username and the key in [rackspace]")
        if not reply.ok:
            raise self.error(reply)
        try:
            access = reply.json()["access"]
            expires = timeutils.parse_isotime(access["token"]["expires"])
            life = expires.timestamp() - clock.now()
            # Identity hands out the same token until it expires, so asking again at once is futile.
            renew_at = clock.now() + max(life - MARGIN, MARGIN / 5)
            return _Login(str(access["token"]["id"]), renew_at, self._endpoint(access))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise reply.garbled() from None

    def _endpoint(self, access: dict[str, Any]) -> str:
        urls = {
            endpoint["region"].upper(): endpoint["publicURL"].rstrip("/")
            for service in access["serviceCatalog"]
            if (service["type"], service["name"]) == ("rax:load-balancer", "cloudLoadBalancers")
            for endpoint in service["endpoints"]
        }
        default = access.get("user", {}).get("RAX-AUTH:defaultRegion")
        region = self.settings.region or (next(iter(urls)) if len(urls) == 1 else default)
        if not region or region.upper() not in urls:
            raise NotConfigured(
                "region in [rackspace] must be one where the account has load balancers: "
                + (", ".join(sorted(urls)) or "it has none")
            )
        return urls[region.upper()]


def values(body: Any, *keys: str, wanted: bool = False) -> Iterator[str]:
    """The text under these keys at any depth: Rackspace's faults come in several shapes."""
    if isinstance(body, dict):
        for key, value in body.items():
            yield from values(value, *keys, wanted=key in keys)
    elif isinstance(body, list):
        for value in body:
            yield from values(value, *keys, wanted=wanted)
    elif wanted and body:
        yield str(body)
