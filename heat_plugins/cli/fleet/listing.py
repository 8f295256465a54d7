"""Which machines a command is about, and how it shows them."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from heat_plugins.cli import output
from heat_plugins.core import retry
from heat_plugins.core.errors import PluginError
from heat_plugins.maas import occupancy
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.provenance import Provenance, with_promises

Row = dict[str, Any]


def choose(maas: Maas, names: Sequence[str], filters: Mapping[str, Any]) -> list[Machine]:
    """The named machines, or all, that pass MAAS's list filters. An unknown name is an error."""
    return _in_order(retry.read(lambda: with_promises(maas, _find(maas, names, filters))))


def read(maas: Maas, system_ids: Sequence[str]) -> dict[str, Machine]:
    found = retry.read(lambda: with_promises(maas, machines.by_ids(maas, system_ids)))
    return {machine.system_id: machine for machine in found}


def _find(maas: Maas, names: Sequence[str], filters: Mapping[str, Any]) -> Iterable[Machine]:
    if not names:
        return machines.select(maas, **filters)
    found = machines.resolve_all(maas, names)
    if unknown := [name for name in names if name not in found]:
        raise PluginError(f"MAAS has no machine {', '.join(map(repr, unknown))}")
    named = {machine.system_id: machine for machine in found.values()}
    return machines.by_ids(maas, named, **filters) if filters else named.values()


def without(maas: Maas, chosen: list[Machine], ignore: Sequence[str]) -> list[Machine]:
    """MAAS need not know the ignored names."""
    found = retry.read(lambda: machines.resolve_all(maas, ignore))
    ignored = {machine.system_id for machine in found.values()}
    return [machine for machine in chosen if machine.system_id not in ignored]


def _in_order(found: Iterable[Machine]) -> list[Machine]:
    return sorted((each.without_record() for each in found), key=lambda each: each.hostname)


def holder(machine: Machine) -> Provenance:
    """Marking a machine broken and then fixed frees it, but leaves its annotations."""
    return Provenance.on(machine) if occupancy.in_use(machine) else Provenance()


def row(machine: Machine) -> Row:
    held = holder(machine)
    return {
        "hostname": machine.hostname,
        "system_id": machine.system_id,
        "status": machine.status_name,
        "power": machine.power_state,
        "pool": machine.pool,
        "zone": machine.zone,
        "owner": machine.owner,
        "stack": held.stack_name or None,
        "stack_id": held.stack or None,
        "resource": held.resource or None,
        "project": held.project or None,
        "heat": held.endpoint or None,
    }


def summary(rows: Iterable[Row]) -> dict[str, int]:
    return dict(collections.Counter(each["status"] for each in rows).most_common())


def print_rows(rows: Iterable[Row], *keys: str) -> None:
    headings = [key.replace("_", " ").upper() for key in keys]
    output.print_table(headings, ([each[key] for key in keys] for each in rows))


def print_summary(rows: Sequence[Row]) -> None:
    output.print_table(("STATUS", "MACHINES"), [*summary(rows).items(), ("total", len(rows))])
