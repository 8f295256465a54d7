"""Reading machines, never more of them than asked for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from heat_plugins.core import http
from heat_plugins.core.errors import PluginError
from heat_plugins.maas.api import names
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import ERASE_OPTIONS as ERASE_OPTIONS
from heat_plugins.maas.api.models import Machine

#: Ids in one URL; 250 make 2.5 kB.
IDS_PER_REQUEST = 250
HOSTNAMES_PER_REQUEST, MACS_PER_REQUEST = 50, 100
EVENTS_SHOWN = 4


def is_system_id(text: str) -> bool:
    return re.fullmatch("[a-z0-9]{6}", text) is not None


def chunks(values: Sequence[str], size: int = IDS_PER_REQUEST) -> Iterator[list[str]]:
    for start in range(0, len(values), size):
        yield list(values[start : start + size])


def select(maas: Maas, **filters: Any) -> list[Machine]:
    """One list request. An empty list as a filter matches nothing, rather than the fleet."""
    if any(value == [] for name, value in filters.items() if not name.startswith("not_")):
        return []
    records = maas.get("machines", filters)
    return [Machine.parse(record) for record in (records if isinstance(records, list) else [{}])]


def by_ids(maas: Maas, system_ids: Iterable[str], **filters: Any) -> Iterator[Machine]:
    """Those of the machines that exist, are visible to the key, and pass the filters."""
    for chunk in chunks(list(system_ids)):
        yield from select(maas, id=chunk, **filters)


def by_hostnames(maas: Maas, hostnames: Iterable[str], **filters: Any) -> Iterator[Machine]:
    """Each is also tried in lower case: the filter is case-sensitive, and DNS is not."""
    spellings = {each for name in hostnames if name for each in (name, name.lower())}
    for chunk in chunks(sorted(spellings), HOSTNAMES_PER_REQUEST):
        yield from select(maas, hostname=chunk, **filters)


def by_macs(maas: Maas, macs: Iterable[str], **filters: Any) -> Iterator[Machine]:
    for chunk in chunks(sorted(set(macs)), MACS_PER_REQUEST):
        yield from select(maas, mac_address=chunk, **filters)


def read(maas: Maas, system_id: str) -> Machine | None:
    """None if it is deleted or, for a key that is not an admin's, someone else's."""
    return next(by_ids(maas, [system_id]), None)


def power_parameters(maas: Maas, system_ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """By system id, with their passwords. It needs an administrator's key."""
    found: dict[str, dict[str, Any]] = {}
    for chunk in chunks(list(system_ids)):
        found |= maas.get("machines", {"id": chunk}, op="power_parameters")
    return found


def resolve_all(maas: Maas, references: Iterable[str], **filters: Any) -> dict[str, Machine]:
    """By system id, hostname, FQDN or MAC address, in a few requests. Unknown ones are absent."""
    found: dict[str, Machine] = {}
    wanted = list(dict.fromkeys(references))
    for machine in by_ids(maas, list(filter(is_system_id, wanted)), **filters):
        found[machine.system_id] = machine

    hosts = {r: r.strip() for r in wanted if r not in found and re.fullmatch(r"\s*[\w.-]+\s*", r)}
    by_name = {}
    hostnames = (host.partition(".")[0] for host in hosts.values())
    for machine in by_hostnames(maas, hostnames, **filters):
        by_name[machine.hostname.lower()] = by_name[machine.fqdn.lower()] = machine
    found |= {r: by_name[host.lower()] for r, host in hosts.items() if host.lower() in by_name}

    macs = {r: mac for r in wanted if r not in found and (mac := names.as_mac(r))}
    by_mac: dict[str, Machine] = {}
    for machine in by_macs(maas, macs.values(), **filters):
        by_mac |= {each.mac: machine for each in machine.interfaces if each.mac}
    return found | {r: by_mac[mac] for r, mac in macs.items() if mac in by_mac}


def no_such_machine(reference: str) -> names.NoSuchObject:
    hint = "; if it is a MAC address, put it in quotes" if reference.isdigit() else ""
    return names.NoSuchObject(f"MAAS has no machine {reference!r}{hint}")


def resolve(maas: Maas, reference: str) -> Machine:
    machine = resolve_all(maas, [reference]).get(reference)
    if machine is None:
        raise no_such_machine(reference)
    return machine


def act(maas: Maas, system_id: str, op: str, params: dict[str, Any] | None = None) -> Machine:
    """An operation on a machine. MAAS builds the reply before the follow-up work.

    For a machine that a user holds, pass ``maas.as_owner(user)``.
    """
    return Machine.parse(maas.post(("machines", system_id), params, op=op))


def allocate(maas: Maas, params: dict[str, Any]) -> Machine:
    return Machine.parse(maas.allocate(params))


def event_text(event: dict[str, Any]) -> str:
    return ": ".join(filter(None, (event["type"], event["description"])))


def erase_at_least(options: Sequence[str], least: str | None) -> Sequence[str]:
    """These options, or ``erase_shared_pools`` where it asks for more. Any erase is quick."""
    if least == "secure":
        return ["secure_erase"]
    return options or (["quick_erase"] if least else [])


def erase_params(options: Iterable[str]) -> dict[str, bool]:
    """For a release. MAAS 3.4 ignores ``secure_erase`` and ``quick_erase`` without ``erase``."""
    chosen = dict.fromkeys(options, True)
    return chosen and chosen | {"erase": True}


def explain(maas: Maas, machine: Machine, cause: str = "") -> str:
    """Which machine, in what status, and what MAAS last said of it.

    Heat cuts an event short, so a ``cause`` that the caller has found comes before MAAS's words.
    """
    story = f"{machine} is {machine.status_name}" + (cause and f". {cause.rstrip('.')}")
    if machine.status.failed and (description := machine.error_description):
        story += f"{'. MAAS says' if cause else ''}: {http.readable(description).rstrip('.')}"
    try:
        query = {"id": machine.system_id, "limit": EVENTS_SHOWN}
        events = maas.get("events", query, op="query")["events"]
    except (PluginError, KeyError, TypeError):
        return story
    lines = [event_text(event) for event in reversed(events)]
    return f"{story}. Last events: {http.readable('; '.join(lines))}" if lines else story
