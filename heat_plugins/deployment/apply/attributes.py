"""What attributes say of a machine. It is saved with the member, so showing costs MAAS nothing."""

import ipaddress
from collections.abc import Iterator
from typing import Any

from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import standing
from heat_plugins.deployment.plan.phases import phase_of
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api.models import DHCP, Interface, Link, Machine


def of(machine: Machine, context: Context | None = None) -> dict[str, Any]:
    """By the names of a member's state. Only a Deployment has the attribute ``interfaces``."""
    subnet = context.address_subnet if context else None
    # MAAS forgets the image of a machine that is marked Broken, and then fixed.
    series = {"distro_series": machine.distro_series} if machine.distro_series else {}
    return series | {
        "hostname": machine.hostname,
        "fqdn": machine.fqdn,
        "status": machine.status_name,
        "zone": machine.zone,
        "power_state": machine.power_state,
        "mac_address": machine.boot_mac,
        "ip_addresses": list(machine.ip_addresses),
        "first_address": next(_addresses(machine, subnet), None),
        "interfaces": machine.interface_summary() if not context or context.spec.single else None,
    }


def summary(state: MemberState) -> dict[str, Any]:
    """As of the last action or check."""
    names = (
        *("system_id", "index", "hostname", "fqdn", "status", "ip_addresses", "first_address"),
        *("zone", "mac_address", "distro_series", "signal_data"),
    )
    phase = phase_of(state, standing.as_stored(state))
    entries = state.configs_in_order.values()
    outputs = {name: it for entry in entries for name, it in entry.get("outputs", {}).items()}
    derived = {"phase": phase.value, "config_outputs": (state.printed or {}) | outputs}
    return {name: getattr(state, name) for name in names} | derived


def _addresses(machine: Machine, address_subnet: int | None) -> Iterator[str]:
    """Best first: on the chosen subnet, on the default gateway's link, on the boot interface."""
    boot_first = sorted(machine.interfaces, key=lambda each: each.id != machine.boot_interface_id)
    links = [
        (link.id, link.subnet, link.ip_address)
        for interface in boot_first
        for link in (*interface.links, *_leases(interface))
        if link.ip_address and link.subnet
    ]
    yield from (address for _, subnet, address in links if subnet.id == address_subnet)
    for gateway in machine.gateways:
        yield from (address for link_id, _, address in links if link_id == gateway.link_id)
        if gateway.address:
            yield from (address for _, it, address in links if it.gateway_ip == gateway.address)
    yield from (address for _, _, address in links)
    stale = {lease.ip_address for each in machine.interfaces for lease in each.leases}
    others = (each for each in machine.ip_addresses if each not in stale)
    yield from sorted(others, key=lambda each: ipaddress.ip_address(each).version)


def _leases(interface: Interface) -> tuple[Link, ...]:
    """A DHCP link has no address of its own. Any other lease is left over from commissioning."""
    return interface.leases if any(link.mode == DHCP for link in interface.links) else ()
