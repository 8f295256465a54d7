"""Bringing an Allocated machine's interfaces to what a template lists, and back.

Both directions read what is there and make only the missing changes, so either can be started
over at any point. The ledger key ``network`` holds a digest of the list, the interfaces that it
touches as they were found, and the default gateways. What we make carries the mark as a tag;
after a move to another resource, the key also holds that earlier mark.
"""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.steps import Steps
from heat_plugins.maas.api import machines, names
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import LINK_UP, Interface, Link, Machine
from heat_plugins.maas.network import links, snapshot, spec, topology
from heat_plugins.maas.network.editor import Editor
from heat_plugins.maas.network.interfaces import Interfaces
from heat_plugins.maas.network.links import Shape
from heat_plugins.maas.network.spec import InterfaceSpec
from heat_plugins.maas.network.topology import Target

__all__ = ["Wiring", "apply", "differences", "found_subnets", "pending", "prove", "restore", "vet"]


@dataclasses.dataclass(frozen=True)
class Wiring:
    """One interface as it would be at the next install."""

    name: str
    mac: str | None
    links: list[Shape]
    #: The static addresses for which a link would be made.
    new_addresses: Sequence[str] = ()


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
    digest = spec.digest(specs)
    edited = pending(ledger)
    if edited and _is_undone_first(ledger.get("network"), digest):
        yield from restore(maas, machine.system_id, mark, ledger)
    if not specs:
        return
    current = machines.read(maas, machine.system_id) if edited else machine
    if current is None:
        raise machines.no_such_machine(machine.system_id)
    editor = Editor(maas, current, allocated_by_us=True)
    targets = topology.resolve(editor, specs, editor)
    if not pending(ledger):
        touched = topology.connected(editor, targets)
        found = {str(each.id): snapshot.note(each) for each in touched if not _ours(each, mark)}
        gateways = snapshot.note_gateways(editor)
        yield from ledger.save(network={"plan": digest, "found": found, "gateways": gateways})
    _build(editor, targets, mark)
    _link(editor, [target for target in targets if target.listed and not target.member])


def _is_undone_first(noted: Mapping[str, Any], digest: str) -> bool:
    return noted["plan"] != digest or "mark" in noted


def restore(maas: Maas, system_id: str, mark: str, ledger: Ledger) -> Steps[None]:
    noted = ledger.get("network")
    if noted is None:
        return
    if machine := machines.read(maas, system_id):
        editor = Editor(maas, machine, allocated_by_us=True)
        _remove_ours(editor, noted.get("mark", mark))
        snapshot.put_back(editor, noted["found"])
        snapshot.put_back_gateways(editor, noted["gateways"])
    yield from ledger.save(network=None)


def prove(
    machine: Machine,
    interfaces: Sequence[Any] | None,
    mark: str,
    noted: Mapping[str, Any] | None,
    networks: topology.Networks,
) -> list[Wiring]:
    """Raise what ``apply`` or the deploy after it would, without a request or a change."""
    present = Interfaces(_as_restored(machine, mark, noted) if noted else machine)
    specs = spec.parse(interfaces)
    targets = topology.resolve(present, specs, networks)
    unlinked = {target.id for target in targets if target.listed or target.member}
    wired = [Wiring(it.name, it.mac, _shapes(it, noted)) for it in present if it.id not in unlinked]
    kept = () if noted and _is_undone_first(noted, spec.digest(specs)) else machine.ip_addresses
    for target in targets:
        new = [it.address for it in target.links if it.address and it.address not in kept]
        wired.append(Wiring(target.spec.label, _mac(present, target), target.links, new))
    if all(shape.mode == LINK_UP for wiring in wired for shape in wiring.links):
        raise InvalidProperty("interfaces", f"{machine} would have no link to install over")
    return wired


def _mac(present: Interfaces, target: Target) -> str | None:
    """MAAS gives a new interface the address of its oldest parent."""
    if target.id:
        return present.by_id[target.id].mac
    return target.spec.mac or _mac(present, min(target.parents, key=lambda it: it.id or math.inf))


def found_subnets(noted: Mapping[str, Any] | None) -> set[int | None]:
    """Those to which ``restore`` links the machine again."""
    return {
        Shape(*link).subnet for it in (noted["found"] if noted else {}).values() for link in it[4]
    }


def _shapes(interface: Interface, noted: Mapping[str, Any] | None) -> list[Shape]:
    """Its links once it has been put back."""
    found = noted["found"].get(str(interface.id)) if noted else None
    return [Shape(*it) for it in found[4]] if found else list(map(Shape.of, interface.links))


def _as_restored(machine: Machine, mark: str, noted: Mapping[str, Any]) -> Machine:
    """Without the interfaces that we made, and with the names and link modes that we found."""
    restored = []
    for interface in machine.interfaces:
        if found := noted["found"].get(str(interface.id)):
            modes = tuple(Link(0, mode, None, None) for mode, *_ in found[4])
            restored.append(dataclasses.replace(interface, name=found[0], links=modes))
        elif not _ours(interface, noted.get("mark", mark)):
            restored.append(interface)
    return dataclasses.replace(machine, interfaces=tuple(restored))


def differences(machine: Machine, interfaces: Sequence[Any] | None) -> list[str]:
    """How the machine's record departs from the list, as clauses for a message."""
    present = Interfaces(machine)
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


def _ours(interface: Interface, mark: str) -> bool:
    return interface.type != spec.PHYSICAL and mark in interface.tags


def _build(editor: Editor, targets: Sequence[Target], mark: str) -> None:
    snapshot.free_names(editor, {t.id: t.spec.name for t in targets if t.id and t.spec.name})
    for target in targets:
        wanted = target.spec
        values = dict(wanted.params)
        if target.vlan:
            values["vlan"] = target.vlan.id
        if target.id is None:
            if wanted.kind == spec.BRIDGE:
                values.pop("vlan", None)  # It takes its parent's.
            target.id = editor.create(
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
            values["tags"] = wanted.tags + [mark] * _ours(editor.by_id[target.id], mark)
        editor.edit(target.id, **values)


def _link(editor: Editor, targets: Sequence[Target]) -> None:
    by_id = {target.id: target for target in targets if target.id}
    snapshot.drop_other_links(editor, {key: target.links for key, target in by_id.items()})
    for key, target in by_id.items():
        served, _ = links.pair(target.links, editor.by_id[key].links)
        for wanted, link, record in zip(target.spec.links, target.links, served, strict=True):
            record = record or editor.link(key, link)
            if wanted.default_gateway:
                editor.set_gateway(key, record)


def _remove_ours(editor: Editor, mark: str) -> None:
    ours = {each.name: each for each in editor if _ours(each, mark)}
    for name, interface in ours.items():
        # MAAS deletes an interface's children with it.
        if strangers := sorted(set(interface.children) - ours.keys()):
            raise PluginError(
                f"cannot remove {name} from {editor.hostname}: someone has put "
                f"{', '.join(strangers)} on top of it; remove that first"
            )
    for interface in ours.values():
        if ours.keys().isdisjoint(interface.parents):
            editor.remove(interface.id)
    if ours:
        editor.refresh()


def _setting_differences(wanted: InterfaceSpec, interface: Interface) -> list[str]:
    now = interface.params
    found = [
        f"has {key} {json.dumps(now.get(key))}, not {json.dumps(value)}"
        for key, value in wanted.params.items()
        if now.get(key) != value
    ]
    if wanted.name not in (None, interface.name):
        found.append(f"is named {interface.name}")
    if missing := sorted(set(wanted.tags or []) - set(interface.tags)):
        found.append(f"lacks the tags {', '.join(missing)}")
    return found


def _link_differences(
    present: Interfaces, wanted: InterfaceSpec, interface: Interface
) -> list[str]:
    def as_link(link: links.LinkSpec) -> Shape:
        try:
            subnet = (
                names.subnet_among(link.subnet, present.linked_subnets()) if link.subnet else None
            )
        except PluginError:
            return Shape(link.mode, -1)
        return Shape(link.mode, subnet.id if subnet else None, link.address)

    served, spare = links.pair([as_link(link) for link in wanted.links], interface.links)
    found = [f"has the extra link {links.describe(record)}" for record in spare]
    for link, record in zip(wanted.links, served, strict=True):
        if record is None:
            found.append(f"lacks the link {link}")
        elif link.default_gateway and record.id not in present.gateways:
            found.append(f"does not have the default gateway on {link.subnet}")
    return found
