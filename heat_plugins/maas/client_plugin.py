"""MAAS as a Heat client: ``self.client("maas")`` in any resource plugin."""

from heat.engine.clients import client_plugin

from heat_plugins.core.errors import RemoteError
from heat_plugins.maas import config
from heat_plugins.maas.api.client import Maas


class MaasClientPlugin(client_plugin.ClientPlugin):
    """MAAS is not in Keystone's catalog, so it has no service type."""

    def _create(self, version: str | None = None) -> Maas:
        return self.region(None)

    def region(self, name: str | None) -> Maas:
        return config.connect(name)

    def is_not_found(self, ex: BaseException) -> bool:
        return isinstance(ex, RemoteError) and ex.gone
