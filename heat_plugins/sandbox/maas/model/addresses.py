"""Which IP addresses are in use, kept as runs so that finding a free one stays cheap."""

import bisect
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address

from heat_plugins.sandbox.maas.model.region import Subnet

Span = tuple[int, int]

# Puts both families on one number line.
_IPV6 = 1 << 128


def number(ip: str | IPv4Address | IPv6Address) -> int:
    address = ip_address(ip) if isinstance(ip, str) else ip
    return int(address) + (_IPV6 if address.version == 6 else 0)


def text(value: int) -> str:
    return str(IPv6Address(value - _IPV6) if value >= _IPV6 else IPv4Address(value))


def holds(subnet: Subnet, ip: str) -> bool:
    return ip_address(ip) in subnet.network


def usable(subnet: Subnet) -> Span:
    network = subnet.network
    first, last = number(network.network_address), number(network.broadcast_address)
    if network.num_addresses <= 2:
        return first, last
    return first + 1, last - (network.version == 4)


def gaps(within: Span, taken: Iterable[Span]) -> list[Span]:
    start, last = within
    found = []
    for low, high in sorted(taken):
        if low > last:
            break
        if low > start:
            found.append((start, low - 1))
        start = max(start, high + 1)
    return [*found, (start, last)] if start <= last else found


class AddressBook:
    def __init__(self) -> None:
        self.holders: dict[str, object] = {}
        # Each run adds its first number and the one after its last.
        self._edges: list[int] = []

    def __contains__(self, ip: str) -> bool:
        return ip in self.holders

    @property
    def runs(self) -> list[Span]:
        edges = self._edges
        return [(first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]

    def take(self, ip: str, holder: object) -> None:
        if ip not in self.holders:
            self._flip(number(ip))
        self.holders[ip] = holder

    def free(self, ip: str | None) -> None:
        if ip is not None and self.holders.pop(ip, None) is not None:
            self._flip(number(ip))

    def _flip(self, value: int) -> None:
        for edge in (value, value + 1):
            place = bisect.bisect_left(self._edges, edge)
            if self._edges[place : place + 1] == [edge]:
                del self._edges[place]
            else:
                self._edges.insert(place, edge)
