"""Rackspace as a Heat client: ``self.client("rackspace")`` in any resource plugin."""

from heat.engine.clients import client_plugin

from heat_plugins.loadbalancer.backend import Gone
from heat_plugins.loadbalancer.rackspace import config
from heat_plugins.loadbalancer.rackspace.account import Account


class RackspaceClientPlugin(client_plugin.ClientPlugin):
    """Rackspace is not in Keystone's catalog, so it has no service type."""

    def _create(self, version: str | None = None) -> Account:
        return config.connect()

    def is_not_found(self, ex: BaseException) -> bool:
        return isinstance(ex, Gone)
