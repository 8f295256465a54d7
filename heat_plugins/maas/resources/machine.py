"""OS::MAAS::Machine."""

from typing import Any

from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.properties import Properties
from heat_plugins.core.protocol import Change
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas import resolve
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.enlistment import commissioning, preview, properties, rules, tags
from heat_plugins.maas.enlistment.lifecycle import Enlistment
from heat_plugins.maas.enlistment.settings import MAC_IS_NEEDED, Settings, needs_mac
from heat_plugins.maas.resource import MaasResource
from heat_plugins.maas.storage import disks
from heat_plugins.maas.storage import spec as storage_spec


class MaasMachine(MaasResource):
    """A physical machine in MAAS: enlisted, commissioned, and with its disks laid out.

    The resource is complete when the machine is Ready. No edit replaces it. Deleting the
    resource deletes the machine from MAAS, which is refused while it is allocated or deployed.
    After ``mark unhealthy``, the next update commissions it again.
    """

    TYPE_NAME = "OS::MAAS::Machine"

    properties_schema = properties.PROPERTIES
    attributes_schema = properties.ATTRIBUTES

    NEVER_NULL = ("storage",)
    NAMED_BY = ("hostname", "pxe_mac")
    SECRET_PROPERTIES = ("power_parameters",)

    _current: Enlistment | None = None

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

    def reconcile(self) -> Steps[None]:
        if self._current is None:
            self._current = self._enlistment()
        yield from self._current.bring_up()

    def dispose(self) -> Steps[None]:
        yield from self._enlistment().take_down()

    def inspect(self) -> Steps[None]:
        yield from nothing()
        machine = self._visible()
        if machine is None:
            raise PluginError(f"machine {self.resource_id} is no longer in MAAS")
        if not self.external_id and (found := self._enlistment().differences(machine)):
            raise PluginError(f"{machine} differs from the template: {'; '.join(found)}")

    def foresee(self, *, deleting: bool) -> list[Change]:
        return (preview.take_down if deleting else preview.bring_up)(self._enlistment())

    def finds_its_own(self) -> bool:
        machine = machines.read(self.maas, str(self.resource_id))
        return machine is not None and rules.is_ours(self.ledger, machine, self.mark)

    def verify_adoption(self) -> Steps[None]:
        yield from nothing()
        machine = self._visible()
        if machine is None:
            raise machines.no_such_machine(self.resource_id or "")
        if not rules.is_ours(self.ledger, machine, self.mark):
            raise PluginError(f"{machine} does not carry the mark in the adopt data")
        self.ledger.put(enlisting=None)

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

    def _enlistment(self) -> Enlistment:
        wanted, given = self.wanted, self.given_names
        return Enlistment(
            maas=self.maas,
            access=self.access,
            operation=self.operation,
            ledger=self.ledger,
            mark=self.mark,
            wanted=wanted,
            given={key: value for key, value in wanted.items() if key in given},
            system_id=self.resource_id,
            identified=self.resource_id_set,
            deadline=lambda: self.deadline(wanted["timeout"]),
            unhealthy=self.unhealthy,
            may_replace=self.may_replace,
        )
