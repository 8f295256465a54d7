"""Whether MAAS would give an interface an address."""

import ipaddress
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from heat_plugins.core.errors import RemoteError
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Subnet

#: The ``alloc_type`` of an address that MAAS has only seen in use.
DISCOVERED = 6


class Reservation(NamedTuple):
    ip: str
    mac: str
    subnet: Subnet


class Reservations:
    """MAAS's reserved IPs, each of which is for one MAC address."""

    def __init__(self, found: Iterable[Reservation] = ()) -> None:
        self.by_ip = {it.ip: it for it in found}
        self._by_mac: dict[str | None, list[Reservation]] = {}
        for it in self.by_ip.values():
            self._by_mac.setdefault(it.mac, []).append(it)

    @classmethod
    def read(cls, maas: Maas) -> "Reservations":
        try:
            records = sorted(maas.get("reservedips"), key=lambda it: it["id"])
        except RemoteError as error:
            if error.status != 404:
                raise
            records = []  # MAAS has had them since 3.6.
        return cls(
            Reservation(it["ip"], it["mac_address"], Subnet.parse(it["subnet"])) for it in records
        )

    def of(self, mac: str | None) -> Sequence[Reservation]:
        """The oldest first, which is the only one that MAAS gives to an automatic link."""
        return self._by_mac.get(mac, ())


def free_addresses(maas: Maas, subnet_id: int) -> int:
    spans = maas.get(("subnets", subnet_id), op="unreserved_ip_ranges")
    return sum(span["num_addresses"] for span in spans)


def obstacles(maas: Maas, subnets: Sequence[Subnet], wanted: Collection[str]) -> dict[str, str]:
    """For each of these addresses that cannot be had, the words that follow it: "is in use"."""
    addresses, found = list(map(ipaddress.ip_address, wanted)), {}
    for span in maas.get("ipranges"):
        first, last = (ipaddress.ip_address(span[end]) for end in ("start_ip", "end_ip"))
        for it in addresses if span["type"] == "dynamic" else ():
            if it.version == first.version and int(first) <= int(it) <= int(last):
                found[str(it)] = "is in a dynamic range"
    for subnet in subnets:
        if any(it in ipaddress.ip_network(subnet.cidr) for it in addresses):
            for used in maas.get(("subnets", subnet.id), op="ip_addresses"):
                if used["ip"] in wanted and used["alloc_type"] != DISCOVERED:
                    found[used["ip"]] = "is in use"
    return found
