"""What an interface belongs to: a machine, or a device, which MAAS gives addresses and no more."""

from heat_plugins.core.errors import Overdue, PluginError
from heat_plugins.core.steps import Steps
from heat_plugins.maas import occupancy
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import machines, names
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.names import Record
from heat_plugins.maas.api.status import NETWORK_EDITABLE, Goal
from heat_plugins.maas.watch import Watch

_PASSING = Goal.COMMISSION.working | Goal.RELEASE.working


def as_machine(node: Record) -> Machine | None:
    return Machine(node) if "status" in node else None


def reachable(node: Record, access: Access) -> bool:
    """A device is in no pool."""
    machine = as_machine(node)
    return access.reaches(machine) if machine else access.pools is None


def resolve(maas: Maas, reference: str, access: Access) -> Record:
    try:
        return access.resolve(maas, reference).record
    except names.NoSuchObject:
        mac = names.as_mac(reference)
        hostname = reference.strip().partition(".")[0]
        queries = [{"mac_address": mac}] if mac else [{"id": reference}, {"hostname": hostname}]
        for query in queries if hostname else []:
            for device in maas.get("devices", query):
                if mac or reference.strip() in map(device.get, ("system_id", "hostname", "fqdn")):
                    return device
        raise


def read(maas: Maas, system_id: str) -> Record | None:
    if machine := machines.read(maas, system_id):
        return machine.record
    return next(iter(maas.get("devices", {"id": system_id})), None)


def settled(maas: Maas, node: Record, deadline: float) -> Steps[Record | None]:
    """The node once it is through commissioning or release. None if it is gone by then."""
    machine = as_machine(node)
    if machine is None or machine.status not in _PASSING:
        return node
    try:
        found = yield from Watch.of(maas).until(machine.system_id, _PASSING, deadline)
    except Overdue:
        raise PluginError(f"timed out: {machines.explain(maas, machine)}") from None
    return found.record if found else None


def in_use(node: Record) -> bool:
    machine = as_machine(node)
    return machine is not None and occupancy.in_use(machine)


def require_editable(node: Record, advice: str) -> None:
    """MAAS would let an admin rewire a machine that someone has allocated."""
    machine = as_machine(node)
    if machine and occupancy.in_use(machine):
        raise PluginError(f"{occupancy.describe(machine)}, so its links cannot change; {advice}")
    if machine and machine.status not in NETWORK_EDITABLE:
        raise PluginError(f"{occupancy.describe(machine)}; MAAS edits links only once it is Ready")
