"""The ``interfaces`` property: what can be checked without asking MAAS."""

import dataclasses
import graphlib
import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas import addresses
from heat_plugins.maas.api import names
from heat_plugins.maas.api.models import (
    AUTO,
    DHCP,
    LARGEST_VID,
    LEAST_MTU,
    LINK_UP,
    MOST_MTU,
    STATIC,
)
from heat_plugins.maas.network.links import LinkSpec

PHYSICAL, BOND, BRIDGE, VLAN = "physical", "bond", "bridge", "vlan"
#: How the options of a bond or a bridge begin.
OPTION_PREFIXES = ("bond_", "bridge_")

#: Wide enough for both a DeploymentGroup's vars and an inventory's columns.
_PLACEHOLDER = re.compile(r"%[\w.-]+%")
#: Linux allows 15 bytes.
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}")


@dataclasses.dataclass(frozen=True)
class InterfaceSpec:
    where: str
    kind: str
    name: str | None
    mac: str | None
    parents: tuple[str, ...]
    vid: int | None
    tags: list[str] | None
    links: tuple[LinkSpec, ...]
    #: What MAAS keeps in an interface's ``params``: the MTU, accept_ra, bond and bridge options.
    params: dict[str, Any]

    @property
    def label(self) -> str:
        return self.name or self.mac or ""

    def refuse(self, key: str, cause: str) -> InvalidProperty:
        return InvalidProperty(f"{self.where}.{key}", cause)


def parse(interfaces: Iterable[Any] | None, *, placeholders: bool = False) -> list[InterfaceSpec]:
    """Parents before their children. With ``placeholders``, text that holds one passes."""
    specs = [
        _Entry(given, f"interfaces[{index}]", placeholders).parse()
        for index, given in enumerate(interfaces or [])
    ]
    listed: dict[str, InterfaceSpec] = {}
    for spec in specs:
        for key, value in (("name", spec.name), ("mac", spec.kind == PHYSICAL and spec.mac)):
            if value and listed.setdefault(value, spec) is not spec:
                raise spec.refuse(key, f"{value} is listed twice")
    _vet_stacking(specs, listed)
    graph = {spec.label: [listed[p].label for p in spec.parents if p in listed] for spec in specs}
    try:
        return [listed[label] for label in graphlib.TopologicalSorter(graph).static_order()]
    except graphlib.CycleError as error:
        loop = error.args[1]
        raise listed[loop[0]].refuse("parents", f"form a loop: {' -> '.join(loop)}") from None


def digest(specs: Sequence[InterfaceSpec]) -> str:
    """It is stored, so the text that is hashed never changes, whatever the classes become."""

    def link(it: LinkSpec) -> str:
        return (
            f"LinkSpec(mode={it.mode!r}, subnet={it.subnet!r}, address={it.address!r}, "
            f"default_gateway={it.default_gateway!r}, where={it.where!r})"
        )

    def interface(it: InterfaceSpec) -> str:
        linked = ", ".join(map(link, it.links)) + "," * (len(it.links) == 1)
        return (
            f"InterfaceSpec(where={it.where!r}, kind={it.kind!r}, name={it.name!r}, "
            f"mac={it.mac!r}, parents={it.parents!r}, vid={it.vid!r}, tags={it.tags!r}, "
            f"links=({linked}), params={it.params!r})"
        )

    return hashlib.sha256(f"[{', '.join(map(interface, specs))}]".encode()).hexdigest()[:12]


def mac_address(text: str, where: str) -> str:
    try:
        return addresses.mac(text)
    except ValueError as error:
        raise InvalidProperty(where, str(error)) from None


def _vet_stacking(specs: Sequence[InterfaceSpec], listed: dict[str, InterfaceSpec]) -> None:
    members: dict[str, InterfaceSpec] = {}
    for spec in sorted(specs, key=lambda spec: spec.kind == VLAN):
        for reference in spec.parents:
            parent = listed.get(reference)
            label = parent.label if parent else reference
            holder = members.get(label)
            if holder and (spec.kind != VLAN or holder.kind == BOND):
                raise spec.refuse("parents", f"{label} is already in {holder.label}")
            if spec.kind != VLAN:
                members[label] = spec
            if parent is None:
                continue
            if parent.kind == spec.kind or (spec.kind == BOND and parent.kind != PHYSICAL):
                raise spec.refuse("parents", f"a {spec.kind} cannot be on top of a {parent.kind}")
            if spec.kind != VLAN and parent.links:
                raise parent.refuse("links", f"{label} is in {spec.label}; put the links there")
            if spec.params.get("mtu", 0) > parent.params.get("mtu", MOST_MTU):
                raise spec.refuse("mtu", f"is above that of {label}")


@dataclasses.dataclass(frozen=True)
class _Entry:
    given: Any
    where: str
    placeholders: bool

    def parse(self) -> InterfaceSpec:
        if not self.given:
            raise InvalidProperty(self.where, "is empty")
        kind = self.given.get("type") or PHYSICAL
        parents = self._parents(kind)
        name, mac, vid = (self.given.get(key) for key in ("name", "mac", "vid"))
        if (kind == VLAN) != (vid is not None):
            raise self._refuse("vid", "is needed for type vlan, and for no other")
        if kind == VLAN and mac:
            raise self._refuse("mac", "a VLAN interface has its parent's")
        if mac is not None and not self._later(mac):
            mac = mac_address(mac, f"{self.where}.mac")
        number = self._number("vid", 1, LARGEST_VID)
        if name is None and kind == VLAN:
            name = f"{parents[0]}.{number or vid}"
        if name is None and not (kind == PHYSICAL and mac):
            raise self._refuse("name", "is needed" + (", or a mac" if kind == PHYSICAL else ""))
        if name is not None and not self._later(name) and not NAME.fullmatch(name):
            raise self._refuse(
                "name", f"{name!r} must be at most 15 ASCII letters, digits, '.', '-' and '_'"
            )
        return InterfaceSpec(
            self.where,
            kind,
            name,
            mac,
            parents,
            number,
            self._tags(),
            self._links(),
            self._params(kind),
        )

    def _parents(self, kind: str) -> tuple[str, ...]:
        parents = self.given.get("parents") or []
        if not all(parents):
            raise self._refuse("parents", "has an empty entry")
        if number := parents_due(kind, len(parents)):
            physical = "a physical interface has none; is the type missing?"
            raise self._refuse(
                "parents", physical if kind == PHYSICAL else f"a {kind} needs {number}"
            )
        return tuple(names.as_mac(parent) or parent for parent in parents)

    def _tags(self) -> list[str] | None:
        tags = self.given.get("tags")
        for tag in tags or []:
            if not tag or re.search(r"[,\s]|^heat:", tag) or not tag.isprintable():
                raise self._refuse(
                    "tags", f"{tag!r} must be one word, without commas, and not start with 'heat:'"
                )
        return None if tags is None else list(dict.fromkeys(tags))

    def _params(self, kind: str) -> dict[str, Any]:
        params = {
            key: value
            for key, value in self.given.items()
            if key.startswith(OPTION_PREFIXES) and value is not None
        }
        for key in params:
            if not applies(key, kind):
                raise self._refuse(key, f"does not apply to type {kind}")
        if mtu := self._number("mtu", LEAST_MTU, MOST_MTU):
            params["mtu"] = mtu
        if self.given.get("accept_ra") is not None:
            params["accept_ra"] = self.given["accept_ra"]
        return params

    def _links(self) -> tuple[LinkSpec, ...]:
        specs = []
        for index, given in enumerate(self.given.get("links") or []):
            link = {"subnet": None} | dict(given or {})
            link["mode"] = link.get("mode") or AUTO
            if self._later(link.get("ip_address")) and link["mode"] == STATIC:
                del link["ip_address"]
            specs.append(LinkSpec.parse(link, f"{self.where}.links[{index}]."))
        modes = [spec.mode for spec in specs]
        static = [spec.address for spec in specs if spec.address]
        if LINK_UP in modes and len(modes) > 1:
            raise self._refuse("links", "LINK_UP must be an interface's only link")
        if modes.count(DHCP) > 1:
            raise self._refuse("links", "an interface takes one DHCP link")
        if len(set(static)) < len(static):
            raise self._refuse("links", "an address is listed twice")
        return tuple(specs)

    def _number(self, key: str, least: int, most: int) -> int | None:
        value = self.given.get(key)
        if value is None or self._later(value):
            return None
        if not re.fullmatch(r"[0-9]{1,5}", str(value).strip()) or not least <= int(value) <= most:
            raise self._refuse(key, f"{value!r} is not a whole number from {least} to {most}")
        return int(value)

    def _later(self, value: object) -> bool:
        return self.placeholders and isinstance(value, str) and bool(_PLACEHOLDER.search(value))

    def _refuse(self, key: str, cause: str) -> InvalidProperty:
        return InvalidProperty(f"{self.where}.{key}", cause)


def applies(option: str, kind: str) -> bool:
    """Whether an option such as ``bond_mode`` is one of that type of interface."""
    return option.startswith(kind)


def parents_field(kind: str) -> str:
    """MAAS's name for the parents of that type of interface."""
    return "parents" if kind == BOND else "parent"


def parents_due(kind: str, count: int) -> str | None:
    """How many parents that type of interface takes, in words, if ``count`` is wrong."""
    if kind == PHYSICAL:
        return "none" if count else None
    if kind == BOND:
        return None if count else "at least one"
    return None if count == 1 else "exactly one"
