"""A machine's ``interface`` or ``interfaces``, as a deployment's ``interfaces`` property."""

from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import present
from heat_plugins.cli.importing.pillar.conversion import Conversion, Network
from heat_plugins.cli.importing.pillar.entry import Entry
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.network import spec


def convert(job: Conversion, machine: Entry, boot_mac: str) -> list[dict[str, Any]]:
    if old := machine["interface"]:
        job.skip(machine["interfaces"], "the formula uses interface where both are given")
        if (old["mode"].text() or "static").lower() != "static":
            job.draft.skip(old["mode"], "the formula made this link static whatever its mode")
        if not old["ip"]:
            for key in ("subnet", "gateway"):
                job.skip(old[key], "without ip nothing is linked")
        link = _link(job, old, "static") if old["ip"] else None
        found = {old: {"mac": boot_mac, "links": [link]}} if link else {}
    else:
        found = {each: _interface(job, each) for each in machine["interfaces"].entries()}
    kept: list[dict[str, Any]] = []
    for entry, interface in found.items():
        if interface:
            kept.append(interface)
            try:
                spec.parse(vetting.literal(kept))
            except InvalidProperty as error:
                raise entry.refuse(str(error).partition(".")[2]) from None
    _keep_last_gateway(job, found)
    return kept


def _interface(job: Conversion, entry: Entry) -> dict[str, Any]:
    mode = entry["mode"].choice("static", "dhcp", "auto", "link_up", "unconfigured") or "auto"
    mac, link = entry["mac"].mac(), _link(job, entry, mode)
    if link is None:
        job.skip(entry, "it has no subnet to take an address from, so it stays as MAAS has it")
        return {}
    if (entry["type"].text() or "eth").lower() not in ("eth", "physical"):
        job.draft.skip(entry["type"], "the formula took every interface for a physical one")
    job.skip(entry["vlan"], "an interface moves to the VLAN of its subnet")
    given = {"name": entry["name"].text(), "mac": mac, "tags": entry["tags"].words()}
    return present(given | {"links": [link]})


def _link(job: Conversion, entry: Entry, mode: str) -> dict[str, Any] | None:
    used = {
        "static": ("subnet", "ip", "gateway"),
        "dhcp": ("subnet",),
        "auto": ("subnet", "gateway"),
    }
    for key in ("subnet", "ip", "gateway"):
        if key not in used.get(mode, ()):
            job.skip(entry[key], f"mode {mode} does not use it")
    if mode not in used:
        return {"mode": "LINK_UP"}
    address = entry["ip"].text() if mode == "static" else None
    # The formula sends the gateway's address where MAAS expects a yes or a no.
    gateway = entry["gateway"].text() if mode != "dhcp" else None
    routes = (gateway or "false").lower() not in ("false", "0")
    network = job.network(entry["subnet"]) or job.holding(address or gateway)
    if network is None and mode == "static":
        raise entry["subnet"].refuse("is needed, as no subnet of the pillar holds the address")
    if network is None and mode == "auto":
        return None
    if address:
        job.once(entry, "ip", address)
    if routes and isinstance(network, Network) and "gateway_ip" not in network.resource.properties:
        job.draft.skip(entry["gateway"], f"MAAS uses the subnet's, and {network.cidr} has none")
        routes = False
    return present(
        {
            "subnet": network.link() if isinstance(network, Network) else network,
            "mode": mode.upper(),
            "ip_address": address,
            "default_gateway": routes or None,
        }
    )


def _keep_last_gateway(job: Conversion, found: dict[Entry, dict[str, Any]]) -> None:
    """In MAAS each link with a gateway takes the default route from the one before."""
    last: dict[bool, Entry] = {}
    for entry, interface in reversed(found.items()):
        for link in interface.get("links", []):
            if link.get("default_gateway"):
                winner = last.setdefault(":" in entry["gateway"].word(), entry)
                if winner is not entry:
                    del link["default_gateway"]
                    job.draft.skip(entry["gateway"], f"{winner.key} has the default route")
