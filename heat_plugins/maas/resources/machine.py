"""OS::MAAS::Machine."""

from typing import Any

from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet.moves import Wish
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas import resolve
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.enlistment import commissioning, properties, tags
from heat_plugins.maas.enlistment.settings import MAC_IS_NEEDED, Settings, needs_mac
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group import first_format
from heat_plugins.maas.machine_group.resource import EnlistingResource
from heat_plugins.maas.machine_group.state import Store
from heat_plugins.maas.storage import disks
from heat_plugins.maas.storage import spec as storage_spec


class MaasMachine(EnlistingResource):
    """A physical machine in MAAS: enlisted, commissioned, and with its disks laid out.

    The resource is complete when the machine is Ready. No edit replaces it. Deleting the
    resource deletes the machine from MAAS, which is refused while it is allocated or deployed.
    After ``mark unhealthy``, the next update commissions it again.
    """

    TYPE_NAME = "OS::MAAS::Machine"

    properties_schema = properties.PROPERTIES
    attributes_schema = properties.ATTRIBUTES

    NEVER_NULL = ("storage", "moved_from")
    NAMED_BY = ("hostname", "pxe_mac")
    SECRET_PROPERTIES = ("power_parameters",)

    SINGLE = True
    WISHED_BY = NAMED_BY

    def vet(self, props: Properties) -> None:
        super().vet(props)
        Settings.parse(props)
        tags.vet(props.get("tags"))
        commissioning.vet(props.get("commissioning"))
        storage_spec.parse(props.get("storage"))
        self.access.require_some_pool()
        no_mac, no_name = (props.get(key, "") is None for key in ("pxe_mac", "hostname"))
        if_exists = props.get("if_exists")
        if no_mac and no_name and if_exists not in (None, IfExists.FAIL):
            raise InvalidProperty("if_exists", f"{if_exists} needs a hostname or a pxe_mac")
        if no_mac and if_exists == IfExists.FAIL and needs_mac(props.get("power_type", "ipmi")):
            raise InvalidProperty("pxe_mac", MAC_IS_NEEDED)

    @classmethod
    def wish(cls, props: Properties) -> Wish:
        mac = Settings.parse({"pxe_mac": props["pxe_mac"]}).mac
        names = {"hostname": props["hostname"], "pxe_mac": mac, "power_parameters": None}
        return Wish([Row(0, names, {}, {}, False)] if any(names.values()) else None, 1)

    def rows(self) -> list[Row]:
        wanted, given = self.wanted, self.given_names
        wanted = wanted | {"pxe_mac": Settings.parse(wanted).mac, "interfaces": None}
        return [Row(0, wanted, {key: wanted[key] for key in wanted if key in given}, {}, False)]

    def members_saved(self, store: Store) -> None:
        system_id = next((member.state.system_id for member in store.members), None)
        with self.writing():
            self.ledger.put(**first_format.CONVERTED)
            if system_id and system_id != self.resource_id:
                self.resource_id_set(system_id)

    def _store(self) -> Store:
        store, entries = super()._store(), self.ledger.entries()
        if self.foreseen_moves and (self.foreseen_moves.leaving or self.foreseen_moves.arriving):
            return store
        unfinished = self.was_unfinished
        return first_format.with_its_row(store, entries, self.resource_id, unfinished=unfinished)

    def inspect(self) -> Steps[None]:
        yield from nothing()
        machine = self._visible()
        if machine is None:
            raise PluginError(f"machine {self.resource_id} is no longer in MAAS")
        if self.external_id:
            return
        [row], [state] = self.rows(), self._states()
        if found := self._drift([(row, state, machine)])[0]:
            raise PluginError(f"{machine} differs from the template: {'; '.join(found)}")

    def vet_adopt_data(self) -> None:
        """Its id names its machine, so data that is not ours is refused for lack of a mark."""

    def describe(self) -> Any:
        machine = self._visible()
        return machine and machine.shown() | {"block_devices": disks.summary(machine)}

    def attribute(self, name: str) -> Any:
        return (self.describe() or {}).get(name)

    def _visible(self) -> Machine | None:
        if self.external_id:
            return self.access.resolve(self.maas, self.external_id)
        machine = machines.read(self.maas, self.resource_id) if self.resource_id else None
        if not resolve.is_reachable(machine, self.access):
            raise self.access.unknown(self.resource_id or "")
        return machine
