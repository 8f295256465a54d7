"""OS::MAAS::Deployment"""

from typing import Any

from heat_plugins.core import retry, schema
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet.moves import Wish
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import attributes
from heat_plugins.deployment.apply.ownership import OwnershipCheck
from heat_plugins.deployment.plan import judge
from heat_plugins.deployment.plan.machine_spec import MachineSpec
from heat_plugins.deployment.plan.spec import OnChange, Size
from heat_plugins.deployment.plan.state import MemberState, Store
from heat_plugins.deployment.resources import schema as common
from heat_plugins.deployment.resources import software, spares
from heat_plugins.deployment.resources.requests import RequestableGroup
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.provenance import Provenance


class Deployment(RequestableGroup):
    """An operating system on one MAAS machine, named or picked by constraints.

    Create allocates and deploys the machine, and delete releases it. No update reinstalls it
    unless on_change says so. Its id is the machine's system id.
    """

    TYPE_NAME = "OS::MAAS::Deployment"
    NAMING = "machine"
    SINGLE = True
    WISHED_BY = ("machine",)

    properties_schema = {
        "machine": schema.text(
            "System id, hostname or MAC address. Leave it out to have one picked. Naming another "
            "machine replaces the deployment.",
            longest=255,
        ),
        **common.PROPERTIES,
    }
    attributes_schema = {
        "system_id": schema.attribute("The machine's system id."),
        "hostname": schema.attribute("The machine's hostname."),
        "fqdn": schema.attribute("The machine's fully qualified name."),
        "status": schema.attribute("MAAS's status as of the last action or check.", live=True),
        "ip_addresses": schema.attribute("All of the machine's addresses.", "List"),
        "first_address": schema.attribute(
            "The address on address_subnet, else on the default gateway's link, else on the "
            "boot interface."
        ),
        "zone": schema.attribute("The machine's zone."),
        "mac_address": schema.attribute("The MAC address that it boots from."),
        "distro_series": schema.attribute("The release that is installed."),
        "phase": schema.attribute("Its phase as of the last action or check.", live=True),
        "signal_data": schema.attribute("The data of its signal to %signal_url%.", None),
        "config_outputs": schema.attribute(
            "The outputs of its software_configs, by name.", "Map", live=True
        ),
        "interfaces": schema.attribute(
            "Each interface's name, type, mac_address and links (mode, subnet, ip_address).", "List"
        ),
    }

    def vet(self, props: Properties) -> None:
        if props.get("machine") is not None and not props["machine"].strip():
            raise InvalidProperty("machine", "must not be blank; leave it out for any machine")
        super().vet(props)
        common.vet_members(software.with_config(self, props), [{}])

    @classmethod
    def wish(cls, props: Properties) -> Wish:
        return Wish(None, 1, count=1) if props["machine"] is None else Wish([props["machine"]])

    def size(self, props: Properties) -> Size:
        return Size(count=1) if props["machine"] is None else Size(named={props["machine"]: {}})

    def members_saved(self, store: Store) -> None:
        system_id = next((state.system_id for state in reversed(self.places(store))), None)
        if system_id != self.resource_id and self.action != self.DELETE:
            self.resource_id_set(system_id)

    def needs_replacement(self, props: Properties) -> bool:
        """Replacement by Heat lets dependants move to the new machine before the old one goes."""
        places = self.places()
        if len(places) != 1 or (props["region"] or None) != self.region:
            return False
        # Heat's replacement would end in a release, so the planner is left to refuse it in time.
        if self.protects(props) and self.t.deletion_policy() != self.t.RETAIN:
            return False
        [state] = places
        if name := props["machine"]:
            if name == state.name:
                return False
            named = retry.read(lambda: self.access.resolve(self.maas, name))
            return named.system_id != state.system_id
        return self._needs_another_machine(props, state)

    def _needs_another_machine(self, props: Properties, state: MemberState) -> bool:
        if props["machine"] is not None or state.adopted or not state.served or state.held:
            return False
        wanted = MachineSpec(software.with_config(self, props), state.index, {})
        if judge.address_in_the_way(wanted, state):
            return False
        if self.unhealthy:
            return not self._is_held_in_maas()
        if props["on_change"] != OnChange.REPLACE or self.operation.is_rollback:
            return False
        if state.revision is None or state.revision == wanted.revision():
            return False
        machine = retry.read(lambda: machines.read(self.maas, state.system_id))
        changed = wanted.changes(state.revision, machine) if machine else []
        return (
            bool(set(changed) - set(props["ignore_changes"] or ())) and not self._is_held_in_maas()
        )

    def _is_held_in_maas(self) -> bool:
        check, members = OwnershipCheck(self.maas, self.mark), self._store().members
        return any(it.hold for it in retry.read(lambda: check.survey(members)).values())

    def reconcile(self) -> Steps[None]:
        if self.replaces and not self.places():
            yield from spares.reclaim(self, self._context())
        yield from super().reconcile()

    def dispose(self) -> Steps[None]:
        yield from self.await_heirs()
        if self.places():
            self.protected_by_successor = yield from spares.await_turn(self)
            self.successor_props = spares.properties_in_its_place(self)
        yield from super().dispose()

    def inspect(self) -> Steps[None]:
        if self.external_id is None:
            yield from super().inspect()
        elif (machine := self._external()).status is not Status.DEPLOYED:
            raise PluginError(machines.explain(self.maas, machine))

    def _external(self) -> Machine:
        return self.access.resolve(self.maas, self.external_id)

    def describe(self) -> Any:
        if self.external_id is not None:
            return self._external().shown()
        machine = machines.read(self.maas, str(self.resource_id))
        if machine and (self.access.reaches(machine) or Provenance.on(machine).mark == self.mark):
            return machine.shown()
        return None

    def attribute(self, name: str) -> Any:
        if self.external_id is not None:
            machine = self._external()
            return (attributes.of(machine) | {"system_id": machine.system_id}).get(name)
        for state in reversed(self.places()):
            return (attributes.summary(state) | {"interfaces": state.interfaces})[name]
        return None
