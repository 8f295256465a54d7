"""What MAAS has of a group's rows, in a few requests for each hundred. It only reads."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence

from heat_plugins.core import holders, marks
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine, Record
from heat_plugins.maas.enlistment import bmc, entry, settings
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group.state import RowState, bmc_digest


@dataclasses.dataclass
class Observed:
    by_id: dict[str, Machine] = dataclasses.field(default_factory=dict)
    by_mac: dict[str, Machine] = dataclasses.field(default_factory=dict)
    #: In lower case.
    by_hostname: dict[str, Machine] = dataclasses.field(default_factory=dict)
    #: By route: the zones, pools, domains and subnets, if a row names any.
    listings: dict[str, list[Record]] = dataclasses.field(default_factory=dict)
    #: By mark: the other resource that holds the machines with it, if any does.
    holders: dict[str | None, str | None] = dataclasses.field(default_factory=dict)
    #: It is read only if a row is new, or has a new BMC.
    bmcs: bmc.Directory = dataclasses.field(default_factory=bmc.Directory)
    #: By system id: the power parameters of the machines that rows would take over.
    power: dict[str, Record] = dataclasses.field(default_factory=dict, repr=False)

    def add(self, machine: Machine) -> None:
        self.by_id[machine.system_id] = self.by_hostname[machine.hostname.lower()] = machine
        self.by_mac |= {each.mac: machine for each in machine.interfaces if each.mac}

    def matching(self, hostname: str | None, mac: str | None) -> list[Machine]:
        found = (self.by_mac.get(mac or ""), self.by_hostname.get((hostname or "").lower()))
        return list({each.system_id: each for each in found if each}.values())


def observe(maas: Maas, mark: str, stored: Collection[RowState], rows: Sequence[Row]) -> Observed:
    """Call it in Heat's thread."""
    observed = Observed()
    with_disks = any(row.wanted["storage"] for row in rows)

    def keep(found: Iterable[Machine]) -> None:
        for machine in found:
            observed.add(machine if with_disks else _without_disks(machine))

    held = {state.system_id: state for state in stored if state.system_id}
    keep(held[it.system_id].as_marked(it, mark) for it in machines.by_ids(maas, held))
    keys = [(row.hostname, row.mac) for row in rows]
    keys += [(hostname, mac) for state in stored for hostname, mac in state.enlisting]
    macs = {mac for _, mac in keys if mac and mac not in observed.by_mac}
    keep(machines.by_macs(maas, macs))
    names = {name for name, _ in keys if name and name.lower() not in observed.by_hostname}
    keep(machines.by_hostnames(maas, names))

    if unsettled := _with_a_new_bmc(rows, stored, observed):
        # A Machine with a MAC address is known by that, so the BMC is only a second check.
        if (only := unsettled[0]).number == 0 and only.mac:
            observed.bmcs = bmc.Directory.around(maas, only.power_at)
        else:
            observed.bmcs = bmc.Directory.read(maas)
        holding = {each for row in unsettled for each in observed.bmcs.machines_at(row.power_at)}
        keep(machines.by_ids(maas, sorted(holding - observed.by_id.keys())))

    for route in sorted({route for row in rows for route in _routes(row.given)}):
        observed.listings[route] = maas.get(route)
    for found in {entry.mark_on(machine) for machine in observed.by_id.values()}:
        observed.holders[found] = holders.holder_by_mark(found, mark)
        if found and observed.holders[found] and marks.stack_of(found) == marks.stack_of(mark):
            observed.holders[found] = holders.sibling(found)
    return observed


def with_power(maas: Maas, observed: Observed, taken: Iterable[tuple[Row, str]]) -> Observed:
    """For these rows, each with its machine's system id."""
    system_ids = [system_id for row, system_id in taken if row.given.get("power_parameters")]
    return dataclasses.replace(observed, power=machines.power_parameters(maas, system_ids))


def _with_a_new_bmc(
    rows: Sequence[Row], stored: Iterable[RowState], observed: Observed
) -> list[Row]:
    settled = {
        (state.pxe_mac, state.bmc)
        for state in stored
        if state.system_id in observed.by_id
        and (state.ledger.get("power") or state.ledger.get("adopted"))
    }
    return [row for row in rows if row.power_at and (row.mac, bmc_digest(row.bmc)) not in settled]


def _routes(given: Mapping[str, object]) -> list[str]:
    routes = [route for key, route in settings.REFERENCES.items() if given.get(key)]
    routes += ["domains"] * ("." in str(given.get("hostname", "")))
    return routes + ["subnets"] * bool(given.get("interfaces"))


def _without_disks(machine: Machine) -> Machine:
    """A whole record is most of the memory that a machine takes."""
    kept = {key: machine.record.get(key) for key in settings.FIELDS}
    return dataclasses.replace(machine, record=kept)
