"""A client for Heat's API."""

import re
import urllib.parse
from collections.abc import Callable
from typing import Any

from keystoneauth1 import adapter
from keystoneauth1 import exceptions as keystone_errors

from heat_plugins.core import clock, http
from heat_plugins.core.errors import PluginError, RemoteError, Verdict, unless_gone
from heat_plugins.core.keystone_errors import translate

#: Heat validates a template before it answers, for up to rpc_response_timeout.
REQUEST_TIMEOUT = 300.0

#: It is told of what is amiss, where that is no reason to give up.
Warn = Callable[[str], None]


def ignore(_: object) -> None:
    pass


def catalog(service: adapter.Adapter) -> Any:
    """The caller's service catalog, or None for credentials that come without one."""
    auth: Any = service.session.auth
    if not hasattr(auth, "get_access"):
        return None
    try:
        return auth.get_access(service.session).service_catalog
    except keystone_errors.ClientException as error:
        raise translate(error, "Heat") from None


class Heat:
    """Raises RemoteError, which is ``gone`` only where Heat itself says so."""

    def __init__(self, service: adapter.Adapter, warn: Warn = ignore) -> None:
        self.adapter, self.warn = service, warn
        #: Seconds for which a read that fails for a passing cause is repeated. Writes never are.
        self.patience = 3.0
        self._skew = 0.0

    def now(self) -> float:
        """The time by Heat's clock."""
        return clock.now() + self._skew

    def find(self, name_or_id: str) -> dict[str, Any] | None:
        """The stack without its outputs, or None if Heat says that it does not exist."""
        with unless_gone():
            # Heat redirects to the stack's full address. Without a suffix, "detail" is a listing.
            reply = self._send("GET", f"/stacks/{_segment(name_or_id)}/template")
            target = re.search(
                r"/stacks/[^/]+/[^/]+(?=/template$)", reply.headers.get("Location", "")
            )
            if target is None:
                raise reply.garbled()
            return self.show(target[0])
        return None

    def require(self, name_or_id: str) -> dict[str, Any]:
        """As ``find``, for a command that cannot go on without the stack."""
        if (stack := self.find(name_or_id)) is None:
            raise PluginError(f"there is no stack {name_or_id}")
        return stack

    def show(self, path: str, *, outputs: bool = False) -> dict[str, Any] | None:
        """The stack at a ``path_of``, or None once it is deleted."""
        with unless_gone():
            stack = self.get(path, "stack", resolve_outputs=outputs)
            return None if stack["stack_status"] == "DELETE_COMPLETE" else stack
        return None

    def other_project_of(self, stack: dict[str, Any]) -> str | None:
        """The stack's project, unless it is the caller's. An admin sees every project's stacks."""
        project = urllib.parse.unquote(stack["links"][0]["href"].split("/")[-4])
        return None if self.adapter.get_project_id() in (None, project) else project

    def get(self, path: str, key: str | None = None, **query: Any) -> Any:
        return self._body(self._send("GET", path, params=query), key)

    def write(self, method: str, path: str, body: Any = None, key: str | None = None) -> Any:
        """Returns what the reply holds under ``key``, if that is given."""
        reply = self._send(method, path, json=body)
        if not reply.ok:
            raise reply.garbled()
        return self._body(reply, key) if key else None

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        """What Heat makes of a template's parameters. It changes nothing."""
        return self._body(self._send("POST", "/validate", json=body), None)

    @staticmethod
    def _body(reply: http.Reply, key: str | None) -> Any:
        body = reply.json()
        if not reply.ok or not isinstance(body, dict) or (key and key not in body):
            raise reply.garbled()
        return body[key] if key else body

    def _send(self, method: str, path: str, **options: Any) -> http.Reply:
        end = clock.now() + self.patience
        while True:
            try:
                return self._send_once(method, path, options)
            except RemoteError as error:
                if method != "GET" or not error.transient or clock.now() >= end:
                    raise
                clock.sleep(min(self.patience / 3, 5))

    def _send_once(self, method: str, path: str, options: dict[str, Any]) -> http.Reply:
        writing = method != "GET"
        try:
            response = self.adapter.request(
                path,
                method,
                headers={"Accept": "application/json"},
                raise_exc=False,
                redirect=False,
                **options,
            )
        except keystone_errors.ClientException as error:
            raise translate(error, "Heat", writing=writing) from None
        if (skew := http.clock_skew(response.headers)) is not None:
            self._skew = skew
        request = f"{method} {path}"
        reply = http.Reply(
            "Heat", request, writing, response.status_code, response.headers, response.content
        )
        if reply.status >= 400:
            raise _refusal(reply)
        return reply


def path_of(stack: dict[str, Any]) -> str:
    return f"/stacks/{_segment(stack['stack_name'])}/{_segment(stack['id'])}"


def _segment(text: str) -> str:
    return urllib.parse.quote(text, safe="")


def _refusal(reply: http.Reply) -> RemoteError:
    try:
        fault = reply.json()["error"]
        kind, message = fault.get("type"), str(fault["message"])
    except (RemoteError, KeyError, TypeError, AttributeError):
        return reply.error(http.readable(reply.text))
    gone = reply.status == 404 and kind == "EntityNotFound"
    error = reply.error(message, Verdict.GONE if gone else None)
    error.kind = str(kind)
    return error
