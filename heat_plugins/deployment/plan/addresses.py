"""Whether MAAS would give a machine its addresses after a wipe. Nothing here makes a request."""

import collections
import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from heat_plugins.core.errors import PluginError, Unavailable
from heat_plugins.deployment.plan.observation import Catalog
from heat_plugins.maas.api.assignable import Reservations
from heat_plugins.maas.api.models import AUTO, STATIC, Machine
from heat_plugins.maas.network.plan import Wiring


def prove(
    machine: Machine, wired: Sequence[Wiring], catalog: Catalog, leaving: Collection[str]
) -> None:
    """``leaving`` has the addresses of the members that are released first."""
    for wiring in wired:
        for address in wiring.new_addresses:
            is_given_up = address in machine.ip_addresses or address in leaving
            obstacle = None if is_given_up else catalog.unassignable.get(address)
            if obstacle := obstacle or _reserved_otherwise(address, wiring.mac, catalog.reserved):
                raise Unavailable(f"interfaces: {machine} cannot have {address}, which {obstacle}")
        automatic = {link.subnet for link in wiring.links if link.mode == AUTO}
        for first in catalog.reserved.of(wiring.mac)[:1]:
            if automatic and first.subnet.id not in automatic:
                raise Unavailable(
                    f"MAAS would not deploy {machine} again: {first.ip} is reserved for "
                    f"{first.mac}, and {wiring.name} has no automatic link to {first.subnet.cidr}"
                )


def _reserved_otherwise(address: str, mac: str | None, reserved: Reservations) -> str | None:
    if (holder := reserved.by_ip.get(address)) and holder.mac != mac:
        return f"is reserved for {holder.mac}"
    other = next((it.ip for it in reserved.of(mac) if it.ip != address), None)
    return other and f"MAAS refuses, as it has reserved {other} for {mac}"


def drawn_from(interfaces: Iterable[Mapping[str, Any]], catalog: Catalog) -> list[int]:
    """The subnet of each link for which MAAS picks the address. Unknown ones are left out."""
    found = []
    for link in (link for interface in interfaces for link in interface["links"] or ()):
        if link["mode"] in (None, AUTO, STATIC) and link["subnet"] and not link["ip_address"]:
            with contextlib.suppress(PluginError):
                found.append(catalog.subnet(link["subnet"]).id)
    return found


class Room:
    """The free addresses that are left in each subnet, as the lines of one plan take them."""

    def __init__(self, catalog: Catalog, leaving: Iterable[Machine]) -> None:
        self._catalog = catalog
        self._left = collections.Counter(catalog.free_addresses)
        for machine in leaving:
            self._left.update(_held(machine, ()))

    def add(self, interfaces: Iterable[Mapping[str, Any]]) -> None:
        """For a new member, which has its addresses before any other is wiped."""
        self._left.subtract(drawn_from(interfaces, self._catalog))

    def reinstall(self, machine: Machine, wired: Sequence[Wiring]) -> None:
        """Raise if it needs more addresses than it gives up, and there are too few."""
        needed: collections.Counter[int | None] = collections.Counter()
        fixed = {link.address for wiring in wired for link in wiring.links}
        for wiring in wired:
            reserved = {it.subnet.id: it.ip for it in self._catalog.reserved.of(wiring.mac)}
            for link in wiring.links:
                if link.mode == AUTO and link.subnet in reserved:
                    fixed.add(reserved[link.subnet])
                elif link.mode in (AUTO, STATIC) and not link.address:
                    needed[link.subnet] += 1
        needed -= collections.Counter(_held(machine, fixed))
        for subnet in self._catalog.subnets:
            if subnet.id in self._catalog.free_addresses and needed[subnet.id]:
                self._left[subnet.id] -= needed[subnet.id]
                if self._left[subnet.id] < 0:
                    raise Unavailable(
                        f"MAAS would not deploy {machine} again: {subnet.cidr} has too few free "
                        f"addresses ({self._catalog.free_addresses[subnet.id]}) for this update"
                    )


def _held(machine: Machine, apart_from: Collection[str | None]) -> list[int]:
    """The subnet of each address that it has."""
    links = (link for interface in machine.interfaces for link in interface.links)
    held = (it for it in links if it.mode in (AUTO, STATIC) and it.ip_address)
    return [it.subnet.id for it in held if it.subnet and it.ip_address not in apart_from]
