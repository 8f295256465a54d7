"""Whether MAAS would give an interface a static address."""

import ipaddress
from collections.abc import Collection, Sequence

from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Subnet

#: The ``alloc_type`` of an address that MAAS has only seen in use.
DISCOVERED = 6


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
