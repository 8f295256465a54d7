"""Requests to Octavia as the stack's user."""

import contextlib
import re
from collections.abc import Hashable
from typing import Any

from heat_plugins.core import http, keystone
from heat_plugins.core.errors import RemoteError

TIMEOUT = 60.0


class Session:
    def __init__(self, url: str, session: Any, user: Hashable, login: Hashable) -> None:
        self.url = re.sub(r"/v2(\.0)?$", "", url.rstrip("/")) + "/v2.0"
        self.user = user
        self.login = login
        self._keystone = session

    @classmethod
    def of(cls, resource: Any) -> "Session":
        context = resource.context
        url = keystone.endpoint(resource, "octavia", "load-balancer")
        with keystone.translating("load-balancer"):
            roles = frozenset(context.roles or ())
        user = (context.project_id, context.user_id, context.username, context.trust_id, roles)
        return cls(url, keystone.Session(resource), user, context.auth_token)

    def request(self, method: str, path: str, **options: Any) -> http.Reply:
        """The reply, whatever its status."""
        return keystone.send(
            self._keystone, "Octavia", lambda token: self._send(method, path, token, options)
        )

    def _send(
        self, method: str, path: str, headers: dict[str, str], options: dict[str, Any]
    ) -> http.Reply:
        return http.send(
            http.shared_session(),
            method,
            self.url + path,
            service="Octavia",
            timeout=TIMEOUT,
            tls_advice="Set ca_file in [clients_keystone] or [clients] of heat.conf.",
            headers=headers | {"Accept": "application/json"},
            verify=self._keystone.verify,
            cert=self._keystone.cert,
            **options,
        )


def fault(reply: http.Reply) -> str:
    """What the service said was wrong."""
    if reply.status == 401:
        return "the stack's token has expired or was revoked; run the action again"
    with contextlib.suppress(RemoteError, TypeError, KeyError):
        return http.readable(str(reply.json()["faultstring"]))
    return http.readable(reply.text) or "no reason given"
