"""OS::MAAS::Deployment"""

from typing import Any

from heat_plugins.core import retry, schema
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.resource import Properties
from heat_plugins.core.steps import Steps
from heat_plugins.deployment import facts, properties
from heat_plugins.deployment.order import OnChange, Shape
from heat_plugins.deployment.recipe import Recipe
from heat_plugins.deployment.resource import FleetResource
from heat_plugins.deployment.roster import Roster
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.provenance import Provenance


class Deployment(FleetResource):
    """An operating system on one MAAS machine, named or picked by constraints.

    Create allocates and deploys the machine, and delete releases it. No update reinstalls it
    unless on_change says so. Its id is the machine's system id.
    """

    TYPE_NAME = "OS::MAAS::Deployment"
    NAMING = "machine"
    SINGLE = True

    properties_schema = {
        "machine": schema.text(
            "System id, hostname or MAC address. Leave it out to have one picked. Naming another "
            "machine replaces the deployment.",
            longest=255,
        ),
        **properties.COMMON,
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
        "interfaces": schema.attribute(
            "Each interface's name, type, mac_address and links (mode, subnet, ip_address).", "List"
        ),
    }

    def vet(self, props: Properties) -> None:
        if props.get("machine") is not None and not props["machine"].strip():
            raise InvalidProperty("machine", "must not be blank; leave it out for any machine")
        super().vet(props)
        properties.vet_members(props, [{}])

    def shape(self, props: Properties) -> Shape:
        return Shape(count=1) if props["machine"] is None else Shape(named={props["machine"]: {}})

    def roster_changed(self, roster: Roster) -> None:
        system_id = next((member.system_id for member in reversed(self.members(roster))), None)
        if system_id != self.resource_id and self.action != self.DELETE:
            self.resource_id_set(system_id)

    def needs_replacement(self, props: Properties) -> bool:
        """Replacement by Heat lets dependants move to the new machine before the old one goes."""
        members = self.members()
        if len(members) != 1 or (props["region"] or None) != self.region:
            return False
        [member] = members
        if name := props["machine"]:
            if name == member.get("name"):
                return False
            named = retry.patiently(lambda: self.access.resolve(self.maas, name))
            return named.system_id != member.system_id
        if props["machine"] is not None or member.get("adopted") or not member.get("served"):
            return False
        if self.unhealthy:
            return True
        recipe, installed = Recipe(props, member.index, {}), member.get("installed")
        if props["on_change"] != OnChange.REPLACE or installed in (None, recipe.fingerprint()):
            return False
        machine = retry.patiently(lambda: machines.read(self.maas, member.system_id))
        return machine is not None and bool(recipe.changes(installed, machine))

    def inspect(self) -> Steps[None]:
        if self.external_id is None:
            yield from super().inspect()
        elif (machine := self._external()).status is not Status.DEPLOYED:
            raise PluginError(machines.explain(self.maas, machine))

    def _external(self) -> Machine:
        return self.access.resolve(self.maas, self.external_id)

    def describe(self) -> Any:
        if self.external_id is not None:
            return _shown(self._external())
        machine = machines.read(self.maas, str(self.resource_id))
        if machine and (self.access.reaches(machine) or Provenance.on(machine).mark == self.mark):
            return _shown(machine)
        return None

    def attribute(self, name: str) -> Any:
        if self.external_id is not None:
            machine = self._external()
            own = {"system_id": machine.system_id, "interfaces": machine.interface_summary()}
            return (facts.gather(machine, None) | own)[name]
        for member in reversed(self.members()):
            return member.system_id if name == "system_id" else member.get(name)
        return None


def _shown(machine: Machine) -> dict[str, Any]:
    # `resource show` prints these in place of the attributes of the same names.
    return machine.record | {
        "status": machine.status_name,
        "interfaces": machine.interface_summary(),
    }
