"""Finding objects by the ids, names and specifiers that MAAS accepts."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_network
from typing import Any, TypeVar

from heat_plugins.sandbox.maas.model import addresses
from heat_plugins.sandbox.maas.model.region import Fabric, Subnet, Vlan
from heat_plugins.sandbox.maas.model.world import World
from heat_plugins.sandbox.maas.replies import Refusal, not_found

T = TypeVar("T")


def having(items: Iterable[T], **values: Any) -> list[T]:
    return [
        item for item in items if all(getattr(item, key) == want for key, want in values.items())
    ]


def first(items: Iterable[T], **values: Any) -> T | None:
    return next(iter(having(items, **values)), None)


def by_id(items: Iterable[T], key: str) -> T | None:
    return first(items, id=int(key)) if key.isdecimal() else None


def matching(items: Iterable[T], key: str) -> list[T]:
    """Those named by an id, a name, ``id:`` or ``name:``."""
    if key.removeprefix("id:").isdecimal():
        return having(items, id=int(key.removeprefix("id:")))
    return [item for item in items if getattr(item, "name", None) == key.removeprefix("name:")]


def find(items: Iterable[T], key: str) -> T | None:
    return next(iter(matching(items, key)), None)


def only(found: list[T], kind: str) -> T:
    if len(found) > 1:
        raise Refusal(403, f"Too many {kind} objects match the given query.")
    if not found:
        raise not_found(kind)
    return found[0]


def get(items: Iterable[T], key: str, kind: str) -> T:
    return only(matching(items, key), kind)


def default_vlan(world: World, fabric: Fabric) -> Vlan:
    return having(world.vlans, fabric=fabric, is_default=True)[0]


def vlans(world: World, key: str) -> list[Vlan]:
    kind, _, value = key.partition(":")
    if kind == "vid":
        return [vlan for vlan in world.vlans if str(vlan.vid) == value]
    if kind == "fabric":
        return having(world.vlans, fabric=get(world.fabrics, value, "Fabric"))
    if kind == "space":
        space = None if value == "undefined" else get(world.spaces, value, "Space")
        return having(world.vlans, space=space)
    return matching(world.vlans, key)


def subnets(world: World, key: str) -> list[Subnet]:
    kind, _, value = key.partition(":")
    if kind in ("vid", "fabric", "space", "vlan"):
        wanted = vlans(world, value if kind == "vlan" else key)
        return [subnet for subnet in world.subnets if subnet.vlan in wanted]
    with suppress(ValueError):
        if kind == "ip":
            return [subnet for subnet in world.subnets if addresses.holds(subnet, value)]
        if "/" in key:
            return having(world.subnets, network=ip_network(key.removeprefix("cidr:"), False))
    return matching(world.subnets, key)


def subnet(world: World, key: str) -> Subnet | None:
    found = subnets(world, key)
    return found[0] if len(found) == 1 else None


def subnet_holding(world: World, ip: str) -> Subnet | None:
    return next((subnet for subnet in world.subnets if addresses.holds(subnet, ip)), None)
