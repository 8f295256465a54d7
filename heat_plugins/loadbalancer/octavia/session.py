"""Requests to an OpenStack service as the stack's user."""

import contextlib
import re
from collections.abc import Hashable, Iterator
from http import cookiejar
from typing import Any

from heat.common import config as heat_config
from keystoneauth1 import exceptions as keystone_errors
from oslo_config import cfg

from heat_plugins.core import http, shared
from heat_plugins.core.errors import NotConfigured, RemoteError, Verdict

TIMEOUT = 60.0


class Session:
    """Keystone's session gives the token, but does not send: it would repeat a lost write."""

    def __init__(self, service: str, url: str, keystone: Any, user: Hashable, login: Hashable):
        self.service = service
        self.url = re.sub(r"/v2(\.0)?$", "", url.rstrip("/")) + "/v2.0"
        self.user = user
        self.login = login
        self._keystone = keystone

    @classmethod
    def of(cls, resource: Any, client: str, service_type: str) -> "Session":
        context = resource.context
        try:
            interface = heat_config.get_client_option(client, "endpoint_type")
        except cfg.NoSuchOptError:
            interface = cfg.CONF.clients.endpoint_type
        with _asking_keystone(service_type):
            plugin = resource.client_plugin(client)
            url = plugin.url_for(service_type=service_type, endpoint_type=interface)
            roles = frozenset(context.roles or ())
        user = (context.project_id, context.user_id, context.username, context.trust_id, roles)
        return cls(client.title(), url, context.keystone_session, user, context.auth_token)

    def request(self, method: str, path: str, **options: Any) -> http.Reply:
        """The reply, whatever its status."""
        reply = self._send(method, path, options)
        if reply.status == 401 and self._keystone.invalidate():
            reply = self._send(method, path, options)
        return reply

    def _send(self, method: str, path: str, options: dict[str, Any]) -> http.Reply:
        with _asking_keystone(self.service):
            headers = self._keystone.get_auth_headers() or {}
        return http.send(
            shared.get("openstack connections", _connections),
            method,
            self.url + path,
            service=self.service,
            timeout=TIMEOUT,
            tls_advice="Set ca_file in [clients_keystone] or [clients] of heat.conf.",
            headers=headers | {"Accept": "application/json"},
            verify=self._keystone.verify,
            cert=self._keystone.cert,
            **options,
        )


def _connections() -> Any:
    session = http.new_session()
    # Users share the connections, so nothing that one is given may reach the next.
    session.cookies.set_policy(cookiejar.DefaultCookiePolicy(allowed_domains=[]))
    return session


@contextlib.contextmanager
def _asking_keystone(subject: str) -> Iterator[None]:
    try:
        yield
    except keystone_errors.CatalogException:
        raise NotConfigured(f"Keystone's catalog has no {subject} service in this region") from None
    except keystone_errors.ClientException as error:
        passing = (keystone_errors.ConnectionError, keystone_errors.HttpServerError)
        verdict = Verdict.RETRY if isinstance(error, passing) else Verdict.FINAL
        message = f"Keystone gave no token for {subject}: {http.readable(str(error))}"
        raise RemoteError(message, verdict, request="token") from None


def fault(reply: http.Reply) -> str:
    """What the service said was wrong."""
    if reply.status == 401:
        return "the stack's token has expired or was revoked; run the action again"
    with contextlib.suppress(RemoteError, TypeError, KeyError):
        return http.readable(str(reply.json()["faultstring"]))
    return http.readable(reply.text) or "no reason given"
