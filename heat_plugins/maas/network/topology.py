"""Matching a list of interfaces to one machine: which exist, and which VLAN each belongs on."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

from heat_plugins.maas.api import names
from heat_plugins.maas.api.models import Interface, Subnet, Vlan
from heat_plugins.maas.network import spec
from heat_plugins.maas.network.interfaces import Interfaces
from heat_plugins.maas.network.links import Shape
from heat_plugins.maas.network.spec import InterfaceSpec


class Networks(Protocol):
    """Each raises NoSuchObject."""

    def subnet(self, reference: str) -> Subnet: ...

    def vlan(self, fabric: int, vid: int) -> Vlan: ...


@dataclasses.dataclass(eq=False)
class Target:
    spec: InterfaceSpec
    #: None until it has been made.
    id: int | None
    #: False for an interface that is only named as a parent.
    listed: bool = True
    #: In a bond or under a bridge, which leaves it without links.
    member: bool = False
    parents: list["Target"] = dataclasses.field(default_factory=list)
    links: list[Shape] = dataclasses.field(default_factory=list)
    vlan: Vlan | None = None


def locate(present: Interfaces, wanted: InterfaceSpec) -> Interface | None:
    if wanted.kind == spec.PHYSICAL and wanted.mac:
        return present.with_mac(wanted.mac)
    return present.named(wanted.label)


def mismatches(present: Interfaces, wanted: InterfaceSpec, interface: Interface) -> list[str]:
    """Differences that no edit removes."""
    if interface.type != wanted.kind:
        return [f"is of type {interface.type}, not {wanted.kind}"]
    parents = {found and found.name for found in map(present.find, wanted.parents)}
    if parents != set(interface.parents):
        return [f"is on {', '.join(interface.parents)}, not on {', '.join(wanted.parents)}"]
    if wanted.vid and wanted.vid != (vid := interface.vlan and interface.vlan.vid):
        return [f"has vid {vid}, not {wanted.vid}"]
    return []


def resolve(
    present: Interfaces, specs: Sequence[InterfaceSpec], networks: Networks
) -> list[Target]:
    """Parents before their children. Makes no change."""
    targets: list[Target] = []
    for wanted in sorted(specs, key=lambda each: each.kind != spec.PHYSICAL):
        interface = locate(present, wanted)
        if interface is None and wanted.kind == spec.PHYSICAL:
            raise present.unknown(wanted.mac or wanted.label)
        if interface and (problems := mismatches(present, wanted, interface)):
            raise wanted.refuse("name", f"{wanted.label} of {present.hostname} {problems[0]}")
        target = Target(wanted, interface.id if interface else None)
        if target.id and any(target.id == other.id for other in targets):
            raise wanted.refuse("name", f"{wanted.label} of {present.hostname} is listed twice")
        target.parents = [_parent(present, targets, reference) for reference in wanted.parents]
        for parent in target.parents:
            parent.member |= wanted.kind != spec.VLAN
        targets.append(target)
    _find_subnets(networks, targets)
    _place(present, networks, targets)
    return targets


def connected(present: Interfaces, targets: Sequence[Target]) -> list[Interface]:
    """The targets that exist, and all above and below them: MAAS spreads an MTU both ways."""
    reached = {target.id for target in targets if target.id}
    queue = list(reached)
    while queue:
        interface = present.by_id[queue.pop()]
        for name in (*interface.parents, *interface.children):
            if (other := present.named(name)) and other.id not in reached:
                reached.add(other.id)
                queue.append(other.id)
    return [present.by_id[key] for key in sorted(reached)]


def _parent(present: Interfaces, targets: list[Target], reference: str) -> Target:
    for target in targets:
        if target.spec.name == reference:
            return target
    interface = present.find(reference)
    if interface is None:
        raise present.unknown(reference)
    for target in targets:
        if target.id == interface.id:
            if target.spec.name not in (None, interface.name) and not names.as_mac(reference):
                cause = f"{reference} is renamed, so call it {target.spec.name} in parents"
                raise target.spec.refuse("name", cause)
            return target
    bare = InterfaceSpec("interfaces", interface.type, None, None, (), None, None, (), {})
    targets.append(Target(bare, interface.id, listed=False))
    return targets[-1]


def _find_subnets(networks: Networks, targets: Sequence[Target]) -> None:
    gateways = set()
    for target in targets:
        for link in target.spec.links:
            subnet = networks.subnet(link.subnet) if link.subnet else None
            target.links.append(link.on(subnet))
            if subnet is None:
                continue
            _put(target, subnet.vlan)
            if link.default_gateway:
                if (version := subnet.ip_version) in gateways:
                    raise target.spec.refuse("links", f"a second default gateway for IPv{version}")
                gateways.add(version)


def _place(present: Interfaces, networks: Networks, targets: Sequence[Target]) -> None:
    """Subnets decide for the interfaces under them; the rest stay, or follow their parent."""

    def current(target: Target) -> Vlan | None:
        if target.vlan or target.id:
            return target.vlan or present.by_id[target.id or 0].vlan
        return next(filter(None, map(current, target.parents)), None)

    for target in reversed(targets):
        if target.vlan and target.spec.kind != spec.VLAN:
            for parent in target.parents:
                _put(parent, target.vlan)
        elif target.vlan and target.parents:
            parent, fabric = target.parents[0], target.vlan.fabric_id
            if (now := current(parent)) is None or now.fabric_id != fabric:
                _put(parent, networks.vlan(fabric, 0))
    for target in targets:
        if target.vlan or not target.parents or not (below := current(target)):
            continue
        if target.spec.vid:
            target.vlan = below if target.id else networks.vlan(below.fabric_id, target.spec.vid)
        elif target.spec.kind == spec.BOND:
            for each in (target, *target.parents):
                _put(each, below)
    for target in targets:
        if target.spec.vid and not target.vlan:
            cause = f"{target.spec.parents[0]} is on no fabric; give either interface a link"
            raise target.spec.refuse("parents", cause)


def _put(target: Target, vlan: Vlan) -> None:
    if target.vlan and target.vlan.id != vlan.id:
        cause = f"one interface cannot be on both {target.vlan} and {vlan}"
        raise target.spec.refuse("links", cause)
    if target.spec.vid not in (None, vlan.vid):
        raise target.spec.refuse("vid", f"is {target.spec.vid}, but its subnet is on {vlan}")
    target.vlan = vlan
