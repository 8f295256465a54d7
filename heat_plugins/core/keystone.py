"""Reaching an OpenStack service as the stack's user."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from heat.common import config as heat_config
from keystoneauth1 import exceptions
from oslo_config import cfg

from heat_plugins.core import http
from heat_plugins.core.engine import trust
from heat_plugins.core.keystone_errors import translate


@contextlib.contextmanager
def translating(service: str, *, writing: bool = False) -> Iterator[None]:
    try:
        yield
    except exceptions.ClientException as error:
        raise translate(error, service, writing=writing) from None


def endpoint(
    resource: Any, client: str, service_type: str, interface: str | None = None, context: Any = None
) -> str:
    """A service's address, by default on the interface that heat.conf names for its client."""
    try:
        interface = interface or heat_config.get_client_option(client, "endpoint_type")
    except cfg.NoSuchOptError:
        interface = cfg.CONF.clients.endpoint_type
    with translating(service_type):
        plugin = (context.clients if context else resource).client_plugin(client)
        return plugin.url_for(service_type=service_type, endpoint_type=interface)


def send(session: Any, service: str, request: Callable[[dict[str, str]], http.Reply]) -> http.Reply:
    """Call ``request`` with the token's headers, and once more if a new token replaces it.

    Keystone's own session must not send: it would repeat a write whose reply was lost.
    """

    def attempt() -> http.Reply:
        with translating(service):
            token = session.get_token()
        return request({"X-Auth-Token": token})

    reply = attempt()
    return attempt() if reply.status == 401 and session.invalidate() else reply


class Session:
    """The token of a resource's action, and the stack's trust once that token is refused."""

    def __init__(self, resource: Any, context: Any = None) -> None:
        context = context or resource.context
        trust.outlast_token(context, resource.stack.id)
        self._session = context.keystone_session
        self.verify, self.cert = self._session.verify, self._session.cert

    def get_token(self) -> str:
        return self._session.get_token()

    def invalidate(self) -> bool:
        """Whether the next token may be another."""
        return self._session.invalidate()
