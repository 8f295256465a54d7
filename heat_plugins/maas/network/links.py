"""One link between an interface and a subnet, as a template asks for it and as MAAS has it."""

import dataclasses
import ipaddress
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas import addresses
from heat_plugins.maas.api.models import (
    AUTO,
    DHCP,
    LINK_UP,
    STATIC,
    Link,
    Subnet,
)


class Shape(NamedTuple):
    """A link without its id. None stands for any subnet or address. It is stored as a list."""

    mode: str
    subnet: int | None = None
    address: str | None = None

    @classmethod
    def of(cls, link: Link) -> "Shape":
        address = link.ip_address if link.mode == STATIC else None
        return cls(link.mode, link.subnet.id if link.subnet else None, address)

    def matches(self, link: Link) -> bool:
        found = Shape.of(link)
        return all(ours in (None, theirs) for ours, theirs in zip(self, found, strict=True))


@dataclasses.dataclass(frozen=True)
class LinkSpec:
    mode: str
    subnet: str | None
    address: str | None
    default_gateway: bool
    #: What to put before a property's name in an error.
    where: str = ""

    @classmethod
    def parse(cls, given: dict[str, Any], where: str = "") -> "LinkSpec":
        """A key that is absent has a value that is not known yet."""
        mode, subnet, address = (given.get(key) for key in ("mode", "subnet", "ip_address"))
        gateway = bool(given.get("default_gateway"))
        if mode in (AUTO, STATIC) and "subnet" in given and subnet is None:
            raise InvalidProperty(f"{where}subnet", f"mode {mode} needs one")
        if gateway and mode in (DHCP, LINK_UP):
            raise InvalidProperty(f"{where}default_gateway", f"cannot be used with mode {mode}")
        if address is not None:
            if mode not in (None, STATIC):
                raise InvalidProperty(f"{where}ip_address", f"needs mode STATIC, not {mode}")
            address = _address(address, where)
            _require_inside(address, subnet or "", where)
        return cls(mode or AUTO, subnet, address, gateway, where)

    def on(self, subnet: Subnet | None) -> Shape:
        """The link to ask MAAS for, given the subnet that ``self.subnet`` names."""
        if subnet is None:
            return Shape(self.mode)
        if self.address:
            _require_inside(self.address, subnet.cidr, self.where)
        if self.default_gateway and not subnet.gateway_ip:
            cause = f"subnet {subnet.cidr} has no gateway"
            raise InvalidProperty(f"{self.where}default_gateway", cause)
        return Shape(self.mode, subnet.id, self.address)

    def __str__(self) -> str:
        return _prose(self.mode, self.subnet, self.address)


def describe(link: Link) -> str:
    return _prose(link.mode, link.cidr, Shape.of(link).address)


def pair(wanted: Sequence[Shape], present: Iterable[Link]) -> tuple[list[Link | None], list[Link]]:
    """The link that has each wanted shape, and the links that have none of them.

    A LINK_UP is never spare: MAAS adds one to a bare interface, and drops it at the next link.
    """
    spare = sorted(present, key=lambda link: link.id)
    served: list[Link | None] = [None] * len(wanted)
    for index in sorted(range(len(wanted)), key=lambda index: wanted[index].count(None)):
        if found := next(filter(wanted[index].matches, spare), None):
            served[index] = found
            spare.remove(found)
    return served, [link for link in spare if link.mode != LINK_UP]


def _prose(mode: str, subnet: str | None, address: str | None) -> str:
    place = f"subnet {subnet}" if subnet and subnet.isdecimal() else subnet
    return " ".join(filter(None, (mode, address, place and f"on {place}")))


def _address(text: str, where: str) -> str:
    try:
        return addresses.ip(text)
    except ValueError as error:
        raise InvalidProperty(f"{where}ip_address", str(error)) from None


def _require_inside(address: str, cidr: str, where: str) -> None:
    try:
        network = ipaddress.ip_network(cidr.strip())
    except ValueError:
        return  # A name or an id, which is checked once it has been looked up.
    if "/" in cidr and ipaddress.ip_address(address) not in network:
        raise InvalidProperty(f"{where}ip_address", f"{address} is outside subnet {network}")
