"""A pillar's fabrics, VLANs, subnets, ranges, DHCP and devices."""

import ipaddress
from typing import Any

from heat_plugins.cli.importing.draft import Resource
from heat_plugins.cli.importing.pillar.conversion import Conversion, Network
from heat_plugins.cli.importing.pillar.entry import Entry
from heat_plugins.maas.resources.device import Device
from heat_plugins.maas.resources.dhcp_snippet import DHCPSnippet
from heat_plugins.maas.resources.fabric import Fabric
from heat_plugins.maas.resources.ip_range import IPRange
from heat_plugins.maas.resources.subnet import Subnet
from heat_plugins.maas.resources.vlan import VLAN
from heat_plugins.maas.resources.vlan_dhcp import VLANDHCP


def convert(job: Conversion, region: Entry) -> None:
    fabrics: dict[str, Resource] = {}
    vlans: list[tuple[Entry, str, Resource]] = []
    for entry in region["fabrics"].entries():
        name = entry["name"].text() or entry.key.strip()
        job.once(entry, "fabric name", name)
        given = {key: entry[key].text() for key in ("description", "class_type")}
        fabrics[name] = fabric = job.add(entry, Fabric, name, {"name": name} | given)
        vlans += [_vlan(job, each, name, fabric) for each in entry["vlans"].entries()]
        job.skip(entry["vlan"], "the formula reads only vlans")
    subnets = [(entry, _subnet(job, entry, fabrics)) for entry in region["subnets"].entries()]
    for entry, network in subnets:
        job.networks.setdefault(entry.key.strip(), network)
    for entry, network in subnets:
        for each in filter(None, [entry["iprange"], *entry["ipranges"].entries()]):
            _range(job, each, network)
    for entry, label, vlan in vlans:
        if entry["dhcp"].flag():
            given = {"vlan": vlan.link(label), "primary_rack": entry["primary_rack"].text()}
            job.add(entry, VLANDHCP, label, given)
        else:
            job.skip(entry["primary_rack"], "DHCP is off on this VLAN")
    for entry in region["dhcp_snippets"].entries():
        _snippet(job, entry)
    for entry in region["devices"].entries():
        _device(job, entry)


def _vlan(
    job: Conversion, entry: Entry, fabric_name: str, fabric: Resource
) -> tuple[Entry, str, Resource]:
    vid = Entry(entry.key, entry.path).number()
    label = f"{fabric_name}:{vid}"
    job.once(entry, "vid", label)
    given = {"fabric": fabric.link(fabric_name), "vid": vid, "mtu": entry["mtu"].number()}
    if vid:
        given |= {key: entry[key].text() for key in ("name", "description")}
        return entry, label, job.add(entry, VLAN, label, given)
    # It comes with the fabric, so ADOPT would never set anything on it.
    if entry["name"].text() != "untagged":
        job.skip(entry["name"], "MAAS always calls vid 0 untagged")
    job.skip(entry["description"], "MAAS does not return it, so it could not be put back")
    return entry, label, job.add(entry, VLAN, label, given, adopt=given["mtu"] is None)


def _subnet(job: Conversion, entry: Entry, fabrics: dict[str, Resource]) -> Network:
    # Only the older formula, which has iprange, names a subnet after its key.
    name = entry["name"].text() or (entry.key.strip() if entry["iprange"] else None)
    fabric = entry["fabric"].text()
    given = {
        "cidr": entry["cidr"].word(),
        "name": name,
        "fabric": fabrics[fabric].link(fabric) if fabric in fabrics else fabric,
        "vid": entry["vlan"].number() if job.subnet_vlans else None,
        "gateway_ip": entry["gateway_ip"].text(),
    }
    if not job.subnet_vlans and entry["vlan"].text() != "0":
        job.skip(entry["vlan"], "the formula never sent it; --subnet-vlans takes it for a vid")
    resource = job.add(entry, Subnet, name or entry.key, given)
    if not isinstance(cidr := resource.properties["cidr"], str):
        raise entry["cidr"].refuse("is not a network such as 192.0.2.0/24")
    network = Network(resource, ipaddress.ip_network(cidr))
    _require_inside(entry["gateway_ip"], network, link_local=True)
    for what, spelling in (("cidr", cidr), ("subnet name", name)):
        if spelling:
            job.once(entry, what, spelling)
            job.networks[spelling] = network
    return network


def _range(job: Conversion, entry: Entry, parent: Network) -> None:
    network = job.network(entry["subnet"]) or parent
    start, end = (_address(entry[key]) for key in ("start", "end"))
    if start.version != end.version or int(end) < int(start):
        raise entry["end"].refuse(f"{end} does not come after {start}")
    for key in ("start", "end"):
        _require_inside(entry[key], network)
    job.once(entry, "start", start)
    job.skip(entry["name"], "a range has no name in MAAS")
    given = {
        "type": entry["type"].choice("dynamic", "reserved") or "dynamic",
        "start_ip": str(start),
        "end_ip": str(end),
        "subnet": network.link() if isinstance(network, Network) else network,
        "comment": entry["comment"].text(),
    }
    job.add(entry, IPRange, str(start), given)


def _address(entry: Entry) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    text = entry.word()
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        raise entry.refuse(f"{text!r} is not an IP address") from None


def _require_inside(entry: Entry, network: Any, *, link_local: bool = False) -> None:
    if entry and isinstance(network, Network):
        address = _address(entry)
        if address not in network.cidr and not (link_local and address.is_link_local):
            raise entry.refuse(f"{address} is outside {network.cidr}")


def _snippet(job: Conversion, entry: Entry) -> None:
    given = {
        "name": entry.key,
        "value": entry["value"].required().verbatim(),
        "description": entry["description"].text(),
        "enabled": entry["enabled"].flag(),
        "subnet": job.subnet(entry["subnet"]),
    }
    job.once(entry, "snippet name", entry.key.strip())
    job.add(entry, DHCPSnippet, entry.key, given)


def _device(job: Conversion, entry: Entry) -> None:
    hostname, _, domain = entry.key.strip().partition(".")
    mac, link = entry["mac"].mac(), entry["interface"]
    job.once(entry, "hostname", hostname.lower())
    job.once(entry, "MAC address", mac)
    given = {"hostname": hostname, "domain": domain or None, "mac_addresses": [mac]}
    if (link["mode"].text() or "STATIC").upper() == "STATIC":
        _require_inside(link["ip_address"], job.network(link["subnet"]))
        given |= {"subnet": job.subnet(link["subnet"]), "ip_address": link["ip_address"].text()}
        job.skip(link["default_gateway"], "MAAS does not configure a device's routes")
    else:
        job.skip(link, "a Device takes only a STATIC link")
    job.add(entry, Device, hostname, given)
