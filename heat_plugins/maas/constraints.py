"""Custom constraints for template parameters, checked against the default region."""

from typing import Any

from heat.engine import constraints

from heat_plugins.core import retry
from heat_plugins.core.errors import PluginError
from heat_plugins.maas import config
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import names
from heat_plugins.maas.grants import access_of


class _Constraint(constraints.BaseCustomConstraint):
    expected_exceptions = (PluginError,)

    def validate_with_client(self, client: Any, resource_id: Any) -> None:
        access = access_of(client.context, None)
        access.require_some_pool()
        retry.read(lambda: self.look_up(access, str(resource_id)))

    def look_up(self, access: Access, reference: str) -> object:
        raise NotImplementedError


class MachineConstraint(_Constraint):
    def look_up(self, access: Access, reference: str) -> object:
        return access.resolve(config.connect(), reference)


class SubnetConstraint(_Constraint):
    def look_up(self, access: Access, reference: str) -> object:
        return names.find_subnet(config.connect(), reference)


class PoolConstraint(_Constraint):
    def look_up(self, access: Access, reference: str) -> object:
        pools = config.connect().get("resourcepools")
        visible = [pool for pool in pools if access.has_pool(pool["name"])]
        return names.pick("resource pool", reference, visible, "name", "id")


class ZoneConstraint(_Constraint):
    def look_up(self, access: Access, reference: str) -> object:
        return names.pick("zone", reference, config.connect().get("zones"), "name", "id")


class TagConstraint(_Constraint):
    def look_up(self, access: Access, reference: str) -> object:
        return names.pick("tag", reference, config.connect().get("tags"), "name")


MAPPING = {
    "maas.machine": MachineConstraint,
    "maas.pool": PoolConstraint,
    "maas.subnet": SubnetConstraint,
    "maas.tag": TagConstraint,
    "maas.zone": ZoneConstraint,
}
