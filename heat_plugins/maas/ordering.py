"""Dependencies that are MAAS's rule rather than the user's concern, within one stack.

Nothing here asks MAAS. Objects of the region are ordered by type, so that it does not matter
how a reference is spelled. What concerns particular machines is matched by machine, so that one
machine's deployment does not wait for another's commissioning.
"""

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from heat.engine import function

from heat_plugins.core import validation
from heat_plugins.maas.api import names

_FAMILY = "OS::MAAS::"
_DEPLOYMENTS = ("Deployment", "DeploymentGroup")
_NETWORK = ("Fabric", "Space", "VLAN", "Subnet", "IPRange", "ReservedIP", "StaticRoute")
_IMAGES = ("BootSource", "BootSourceSelection", "BootResource")
_BOOTING = (
    *_NETWORK,
    *_IMAGES,
    *("VLANDHCP", "DHCPSnippet", "Domain", "Zone", "ResourcePool", "Tag"),
    *("PackageRepository", "Script", "Config", "SSHKey"),
)

#: Each of the types on the left waits for every resource of the types on the right.
AFTER_ALL: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = (
    (("VLAN",), ("Fabric", "Space")),
    (("Subnet",), ("Fabric", "VLAN")),
    (("IPRange", "StaticRoute"), ("Subnet",)),
    (("ReservedIP", "DHCPSnippet"), ("Subnet", "IPRange")),
    (("VLANDHCP",), ("Fabric", "VLAN", "Subnet", "IPRange")),
    (("DNSRecord",), ("Domain", "Subnet", "IPRange")),
    (("BootSourceSelection",), ("BootSource",)),
    (("BootResource",), ("BootSourceSelection",)),
    (("Device",), (*_NETWORK, "Domain", "Zone")),
    (("Machine", "MachineGroup"), _BOOTING),
    (("Interface", "InterfaceLink"), _NETWORK),
    (_DEPLOYMENTS, _BOOTING),
)

#: The types on the left wait for those on the right that concern the same machine.
AFTER_SAME_MACHINE: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = (
    (("Device", "Tag", "MachineWait"), ("Machine",)),
    (("Interface", "DHCPSnippet"), ("Machine", "Device")),
    (("InterfaceLink",), ("Machine", "Device", "Interface")),
    (_DEPLOYMENTS, ("Machine", "Interface", "InterfaceLink")),
)

#: The properties in which a type names machines.
_MACHINES_IN = {
    "Device": ("parent",),
    "DHCPSnippet": ("node",),
    "Tag": ("machines",),
    "MachineWait": ("machines",),
    "Interface": ("machine",),
    "InterfaceLink": ("machine",),
    "Deployment": ("machine",),
    "DeploymentGroup": ("machines",),
}
#: Settings whose value must be an image that MAAS has. Others, such as the proxy, come first.
_NAMES_AN_IMAGE = re.compile("_distro_series$|_osystem$|_hwe_kernel$")
#: Above this many edges between two sets, they go through one resource: Heat stores the graph
#: and loads it again for every resource.
_MOST_DIRECT_EDGES = 100

#: One machine's spellings, by kind: resource, host, mac or id.
Spellings = dict[str, str]


@dataclasses.dataclass(eq=False)
class _Node:
    resource: Any
    kind: str

    def snippet(self, name: str) -> Any:
        given = _opened(self.resource.properties.data)
        return given.get(name) if isinstance(given, Mapping) else None

    def texts(self, name: str) -> list[str]:
        """The property's values that are known before anything is created."""
        values = map(_opened, _items(self.snippet(name)))
        return [str(value) for value in values if isinstance(value, str | int)]

    @functools.cached_property
    def own_spellings(self) -> Spellings:
        spellings = {"resource": self.resource.name}
        for text in [*self.texts("hostname"), *self.texts("pxe_mac")]:
            spellings |= _spell(text, may_be_id=False)
        return spellings | _spell(self.resource.external_id or "")


def add_dependencies(resource: Any, deps: Any) -> None:
    """Heat asks each resource in turn; the stack's last MAAS resource answers for all."""
    resources = resource.stack.resources.values()
    if resource is not next(filter(_kind, reversed(resources)), None):
        return
    stack = _Stack([_Node(each, kind) for each in resources if (kind := _kind(each))], deps)
    stack.order_by_machine()
    stack.order_special_cases()
    stack.order_after_groups()
    for later, earlier in AFTER_ALL:
        # What names a machine comes after that machine, so it cannot come before all of them.
        early = [n for n in stack.of(*earlier) if later == _DEPLOYMENTS or not stack.machines(n)]
        stack.after_all(stack.of(*later), early)


class _Stack:
    def __init__(self, nodes: list[_Node], deps: Any) -> None:
        self._deps = deps
        self._by_kind = collections.defaultdict(list)
        for node in nodes:
            self._by_kind[node.kind].append(node)
        self._known = {
            spelling: node.own_spellings
            for node in self.of("Machine", "Device")
            for spelling in node.own_spellings.items()
        }
        self.machines = functools.cache(self._machines)

    def of(self, *kinds: str) -> list[_Node]:
        return [node for kind in kinds for node in self._by_kind[kind]]

    def _machines(self, node: _Node) -> list[Spellings]:
        """The machines that the resource's properties name."""
        found = []
        for name in _MACHINES_IN.get(node.kind, ()):
            for item in map(_opened, _items(node.snippet(name))):
                item = _opened(item.get("machine")) if isinstance(item, Mapping) else item
                if isinstance(item, function.Function):
                    found += [{"resource": each.name} for each in function.dependencies(item)]
                elif item and (spellings := _spell(str(item))):
                    found.append(spellings)
        return [self._known.get(next(iter(each.items())), each) for each in found]

    def order_by_machine(self) -> None:
        for later, earlier in AFTER_SAME_MACHINE:
            self._after_same_machine(self.of(*later), self.of(*earlier))
        for wait in self.of("MachineWait"):
            if [text.lower() for text in wait.texts("status")] == ["deployed"]:
                self._after_same_machine([wait], self.of(*_DEPLOYMENTS))
            else:
                self._after_same_machine(self.of(*_DEPLOYMENTS), [wait])
        if earlier_ones := self.of("Machine", "MachineGroup", "Interface", "InterfaceLink"):
            picking = [node for node in self.of(*_DEPLOYMENTS) if not self.machines(node)]
            self.after_all(picking, earlier_ones)

    def _after_same_machine(self, later: list[_Node], earlier: list[_Node]) -> None:
        if not (later and earlier):
            return  # A group can name thousands.
        by_spelling = collections.defaultdict(list)
        by_kinds = collections.defaultdict(list)
        for node in earlier:
            itself = node.kind in ("Machine", "Device")
            for machine in [node.own_spellings] if itself else self.machines(node):
                by_kinds[frozenset(machine)].append(node)
                for spelling in machine.items():
                    by_spelling[spelling].append(node)
        undecided = collections.defaultdict(list)
        for node in later:
            for machine in self.machines(node):
                self._after(node, [n for each in machine.items() for n in by_spelling[each]])
                undecided[frozenset(machine)].append(node)
        # Only MAAS knows whether a hostname and a MAC address are one machine, so assume it.
        for kinds, nodes in undecided.items():
            others = [n for k, group in by_kinds.items() if not k & kinds for n in group]
            self.after_all(nodes, others)

    def order_special_cases(self) -> None:
        by_name = collections.defaultdict(list)
        for node in self.of("Interface"):
            for machine in self.machines(node):
                for name in node.texts("name") or ["."]:
                    by_name[tuple(machine.items()), name].append(node)
        for node in self.of("Interface"):
            for machine in self.machines(node):
                for parent in _parents(node):
                    # A VLAN interface without a name is called <parent>.<vid>.
                    for name in (parent, ".") if "." in parent else (parent,):
                        self._after(node, by_name[tuple(machine.items()), name])

        tags = {name: tag for tag in self.of("Tag") for name in tag.texts("name")}
        for node in self.of("Machine", "MachineGroup"):
            named = [tags[name] for name in node.texts("tags") if name in tags]
            self._after(node, [tag for tag in named if self.machines(tag)])

        settings = self.of("Config")
        late = [n for n in settings if any(map(_NAMES_AN_IMAGE.search, n.texts("name")))]
        self.after_all(late, self.of(*_IMAGES))
        self.after_all(self.of(*_IMAGES), [node for node in settings if node not in late])

    def order_after_groups(self) -> None:
        """A machine that is named, and is no resource of this stack, may be a row of a sheet."""
        if not self.of("MachineGroup"):
            return
        naming = [
            node
            for node in self.of(*_MACHINES_IN)
            if any("resource" not in machine for machine in self.machines(node))
        ]
        self.after_all(naming, self.of("MachineGroup"))

    def after_all(self, later: list[_Node], earlier: list[_Node]) -> None:
        later = [node for node in dict.fromkeys(later) if node.resource.external_id is None]
        if not later or not earlier:
            return
        downstream = _reach([node.resource for node in later], self._deps.required_by)
        tangled = [node for node in earlier if node.resource in downstream]
        free = [node for node in dict.fromkeys(earlier) if node.resource not in downstream]
        # What another of them waits for is implied.
        needs = [each for node in free for each in self._deps.requires(node.resource)]
        implied = _reach(needs, self._deps.requires)
        free = [node for node in free if node.resource not in implied]
        gates = [node for node in free if node.resource.external_id is None]
        if gates and len(later) * len(free) > _MOST_DIRECT_EDGES and len(later) > 1:
            self._after(gates[-1], free)
            free = gates[-1:]
        for node in later:
            for each in free:
                self._deps += (node.resource, each.resource)
            self._after(node, tangled)

    def _after(self, node: _Node, earlier: list[_Node]) -> None:
        """Add the edges that close no cycle: the template's own order wins."""
        if not earlier or node.resource.external_id is not None:
            return
        downstream = _reach([node.resource], self._deps.required_by)
        for each in earlier:
            if each.resource not in downstream:
                self._deps += (node.resource, each.resource)


def _kind(resource: Any) -> str | None:
    name = getattr(resource, "TYPE_NAME", "")
    return name.removeprefix(_FAMILY) if name.startswith(_FAMILY) else None


def _parents(interface: _Node) -> list[str]:
    return [*interface.texts("parents"), *interface.texts("parent")]


def _reach(start: Iterable[Any], neighbours: Callable[[Any], Iterator[Any]]) -> set[Any]:
    seen = set(start)
    pending = list(seen)
    while pending:
        fresh = [each for each in neighbours(pending.pop()) if each not in seen]
        seen.update(fresh)
        pending += fresh
    return seen


def _opened(snippet: Any) -> Any:
    """A function's value, unless that needs a resource."""
    if not isinstance(snippet, function.Function):
        return snippet
    try:
        if validation.needs_a_resource(snippet):
            return snippet
        return function.resolve(snippet)
    except Exception:
        # Heat orders before it validates, and validation reports this better.
        return None


def _items(snippet: Any) -> list[Any]:
    value = _opened(snippet)
    return value if isinstance(value, list) else [value]


def _spell(text: str, may_be_id: bool = True) -> Spellings:
    text = text.strip().lower()
    if mac := names.as_mac(text):
        return {"mac": mac}
    # System ids avoid characters that look alike. A hostname can still look like one.
    if may_be_id and re.fullmatch("[a-hj-km-z2-9]{6}", text):
        return {"id": text}
    return {"host": text.partition(".")[0]} if text else {}
