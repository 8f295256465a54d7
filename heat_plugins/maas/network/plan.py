"""Bringing an Allocated machine's interfaces to what a template lists, and back.

Both directions read what is there and make only the missing changes, so either can be started
over at any point. The ledger key ``network`` holds a digest of the list, the interfaces that it
touches as they were found, and the default gateways. What we make carries the mark as a tag.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from heat_plugins.core.errors import PluginError
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.steps import Steps
from heat_plugins.maas.api import machines, names
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.names import Record
from heat_plugins.maas.network import links, spec, topology, undo
from heat_plugins.maas.network.links import Link
from heat_plugins.maas.network.spec import INTERFACES, InterfaceSpec
from heat_plugins.maas.network.topology import Target
from heat_plugins.maas.network.wiring import Interfaces, Wiring, params_of

__all__ = ["INTERFACES", "apply", "differences", "pending", "restore", "vet"]


def vet(interfaces: Sequence[Any] | None) -> None:
    """Raise InvalidProperty for a list that cannot work. Text with a %placeholder% passes."""
    spec.parse(interfaces, placeholders=True)


def pending(ledger: Ledger) -> bool:
    """Whether ``restore`` has anything to do."""
    return ledger.get("network") is not None


def apply(
    maas: Maas, machine: Machine, interfaces: Sequence[Any] | None, mark: str, ledger: Ledger
) -> Steps[None]:
    """Every name is looked up before the first change. What another list left is undone first."""
    specs = spec.parse(interfaces)
    digest = hashlib.sha256(repr(specs).encode()).hexdigest()[:12]
    edited = pending(ledger)
    if edited and ledger.get("network")["plan"] != digest:
        yield from restore(maas, machine.system_id, mark, ledger)
    if not specs:
        return
    current = machines.read(maas, machine.system_id) if edited else machine
    if current is None:
        raise machines.no_such_machine(machine.system_id)
    wiring = Wiring(maas, current.record)
    targets = topology.resolve(wiring, specs)
    if not pending(ledger):
        touched = topology.connected(wiring, targets)
        found = {str(each["id"]): undo.note(each) for each in touched if not _ours(each, mark)}
        gateways = undo.note_gateways(wiring)
        yield from ledger.save(network={"plan": digest, "found": found, "gateways": gateways})
    _build(wiring, targets, mark)
    _link(wiring, [target for target in targets if target.listed and not target.member])


def restore(maas: Maas, system_id: str, mark: str, ledger: Ledger) -> Steps[None]:
    noted = ledger.get("network")
    if noted is None:
        return
    if machine := machines.read(maas, system_id):
        wiring = Wiring(maas, machine.record)
        _remove_ours(wiring, mark)
        undo.put_back(wiring, noted["found"])
        undo.put_back_gateways(wiring, noted["gateways"])
    yield from ledger.save(network=None)


def differences(machine: Machine, interfaces: Sequence[Any] | None) -> list[str]:
    """How the machine's record departs from the list, as clauses for a message."""
    present = Interfaces(machine.record)
    found: list[str] = []
    for wanted in spec.parse(interfaces):
        if interface := topology.locate(present, wanted):
            departures = topology.mismatches(present, wanted, interface)
            departures += _setting_differences(wanted, interface)
            departures += _link_differences(present, wanted, interface)
            found += [f"interface {wanted.label} {departure}" for departure in departures]
        else:
            found.append(f"interface {wanted.label} is missing")
    return found


def _ours(interface: Record, mark: str) -> bool:
    return interface["type"] != spec.PHYSICAL and mark in (interface.get("tags") or [])


def _build(wiring: Wiring, targets: Sequence[Target], mark: str) -> None:
    undo.free_names(wiring, {t.id: t.spec.name for t in targets if t.id and t.spec.name})
    for target in targets:
        wanted = target.spec
        values = dict(wanted.params)
        if target.vlan:
            values["vlan"] = target.vlan["id"]
        if target.id is None:
            if wanted.kind == spec.BRIDGE:
                values.pop("vlan", None)  # It takes its parent's.
            target.id = wiring.create(
                wanted.kind,
                wanted.label,
                [parent.id for parent in target.parents if parent.id],
                mac_address=wanted.mac,
                tags=",".join([*(wanted.tags or []), mark]),
                **values,
            )
            continue
        if wanted.name:
            values["name"] = wanted.name
        if wanted.tags is not None:
            values["tags"] = wanted.tags + [mark] * _ours(wiring.by_id[target.id], mark)
        wiring.edit(target.id, **values)


def _link(wiring: Wiring, targets: Sequence[Target]) -> None:
    by_id = {target.id: target for target in targets if target.id}
    undo.drop_other_links(wiring, {key: target.links for key, target in by_id.items()})
    for key, target in by_id.items():
        served, _ = links.pair(target.links, wiring.by_id[key]["links"])
        for wanted, link, record in zip(target.spec.links, target.links, served, strict=True):
            record = record or wiring.link(key, link)
            if wanted.default_gateway:
                wiring.set_gateway(key, record)


def _remove_ours(wiring: Wiring, mark: str) -> None:
    ours = {each["name"]: each for each in wiring if _ours(each, mark)}
    for name, interface in ours.items():
        # MAAS deletes an interface's children with it.
        if strangers := sorted(set(interface["children"]) - ours.keys()):
            raise PluginError(
                f"cannot remove {name} from {wiring.hostname}: someone has put "
                f"{', '.join(strangers)} on top of it; remove that first"
            )
    for interface in ours.values():
        if ours.keys().isdisjoint(interface["parents"]):
            wiring.remove(interface["id"])
    if ours:
        wiring.refresh()


def _setting_differences(wanted: InterfaceSpec, interface: Record) -> list[str]:
    now = params_of(interface)
    found = [
        f"has {key} {json.dumps(now.get(key))}, not {json.dumps(value)}"
        for key, value in wanted.params.items()
        if now.get(key) != value
    ]
    if wanted.name not in (None, interface["name"]):
        found.append(f"is named {interface['name']}")
    if missing := sorted(set(wanted.tags or []) - set(interface.get("tags") or [])):
        found.append(f"lacks the tags {', '.join(missing)}")
    return found


def _link_differences(present: Interfaces, wanted: InterfaceSpec, interface: Record) -> list[str]:
    def as_link(link: links.LinkSpec) -> Link:
        try:
            subnet = link.subnet and names.pick_subnet(link.subnet, present.linked_subnets())
        except PluginError:
            return Link(link.mode, -1)
        return Link(link.mode, subnet["id"] if subnet else None, link.address)

    served, spare = links.pair([as_link(link) for link in wanted.links], interface["links"])
    found = [f"has the extra link {links.describe(record)}" for record in spare]
    for link, record in zip(wanted.links, served, strict=True):
        if record is None:
            found.append(f"lacks the link {link}")
        elif link.default_gateway and record["id"] not in present.gateways:
            found.append(f"does not have the default gateway on {link.subnet}")
    return found
