"""What attributes say of a machine. It is saved with the member, so showing costs MAAS nothing."""

import ipaddress
from collections.abc import Iterator
from typing import Any

from heat_plugins.deployment.roster import Member
from heat_plugins.maas.api.machines import Machine


def gather(machine: Machine, address_subnet: int | None) -> dict[str, Any]:
    return {
        "hostname": machine.hostname,
        "fqdn": machine.record["fqdn"],
        "status": machine.status_name,
        "ip_addresses": machine.record["ip_addresses"],
        "first_address": next(_addresses(machine, address_subnet), None),
    }


def summary(member: Member) -> dict[str, Any]:
    names = ("index", "hostname", "fqdn", "status", "ip_addresses", "first_address")
    return {"system_id": member.system_id} | {name: member.get(name) for name in names}


def _addresses(machine: Machine, address_subnet: int | None) -> Iterator[str]:
    """Best first: on the chosen subnet, on the default gateway's link, on the boot interface."""
    boot = (machine.record.get("boot_interface") or {}).get("id")
    links = [
        link
        for interface in sorted(
            machine.interfaces, key=lambda each: (each["id"] != boot, each["id"])
        )
        # A DHCP link has no address of its own; the lease is among the discovered ones.
        for link in [*interface["links"], *(interface.get("discovered") or [])]
        if link.get("ip_address") and link.get("subnet")
    ]
    yield from (link["ip_address"] for link in links if link["subnet"]["id"] == address_subnet)
    for family in ("ipv4", "ipv6"):
        gateway = (machine.record.get("default_gateways") or {}).get(family) or {}
        if gateway.get("link_id") is not None:
            yield from (
                link["ip_address"] for link in links if link.get("id") == gateway["link_id"]
            )
        if via := gateway.get("gateway_ip"):
            yield from (link["ip_address"] for link in links if link["subnet"]["gateway_ip"] == via)
    yield from (link["ip_address"] for link in links)
    yield from sorted(machine.record["ip_addresses"], key=lambda a: ipaddress.ip_address(a).version)
