"""Subnets and their use."""

from dataclasses import replace
from ipaddress import ip_network

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import normal_address
from heat_plugins.sandbox.maas.model import addresses, lookup, networking
from heat_plugins.sandbox.maas.model.addresses import Span, number
from heat_plugins.sandbox.maas.model.nodes import Interface
from heat_plugins.sandbox.maas.model.region import Subnet, UserAddress, Vlan
from heat_plugins.sandbox.maas.replies import Refusal, Reply, invalid
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import region as views
from heat_plugins.sandbox.maas.views import times
from heat_plugins.sandbox.maas.views.region import View

ONE = "subnets/{id*}/"


@route("GET", "subnets/")
def subnets(call: Call) -> list[View]:
    return [views.subnet(subnet) for subnet in call.world.subnets]


@route("GET", ONE)
def read(call: Call) -> View:
    return views.subnet(_subnet(call))


@route("POST", "subnets/", admin=True)
def create(call: Call) -> View:
    world = call.world
    call.form.require("cidr")
    call.form.check()
    subnet = Subnet(0, call.form.text("cidr"), ip_network("0.0.0.0/32"), world.vlans[0])
    _edit(call, subnet)
    subnet.id = world.next_id("subnet")
    world.subnets.append(subnet)
    # Until it is read again, a missing gateway is the form's empty text.
    return views.subnet(subnet) | {"gateway_ip": subnet.gateway_ip or ""}


@route("PUT", ONE)
def update(call: Call) -> View:
    subnet = _subnet(call)
    call.need_admin()
    _edit(call, subnet)
    return views.subnet(subnet) | {"gateway_ip": subnet.gateway_ip or ""}


@route("DELETE", ONE)
def delete(call: Call) -> Reply:
    world, subnet = call.world, _subnet(call)
    call.need_admin()
    if subnet.vlan.dhcp_on and lookup.having(world.ranges, subnet=subnet, type="dynamic"):
        raise Refusal(
            400,
            "Cannot delete a subnet that is actively servicing a dynamic IP range. "
            "(Delete the dynamic range or disable DHCP first.)",
        )
    nics = [nic for node in world.fleet.by_id.values() for nic in node.interfaces]
    links = [(nic, link) for nic in nics for link in nic.links if link.subnet is subnet]
    if any(link.ip for _, link in links) and not call.form.boolean("force"):
        raise Refusal(
            400,
            "Cannot delete a subnet that has IP addresses in use by nodes. "
            "(Use the 'force' parameter to override.)",
        )
    for nic, link in links:
        networking.remove_link(world, nic, link)
    for nic in nics:
        if nic.lease and nic.lease.subnet is subnet:
            nic.lease = None
    for address in lookup.having(world.user_addresses, subnet=subnet):
        networking.drop_user_address(world, address)
    world.subnets.remove(subnet)
    world.ranges = [each for each in world.ranges if each.subnet is not subnet]
    world.reserved_ips = [each for each in world.reserved_ips if each.subnet is not subnet]
    world.snippets = [each for each in world.snippets if each.subnet is not subnet]
    world.routes = [each for each in world.routes if subnet not in (each.source, each.destination)]
    return replies.deleted()


@route("GET", ONE, "reserved_ip_ranges")
def reserved_ip_ranges(call: Call) -> list[View]:
    world, subnet = call.world, _subnet(call)
    spans = [(networking.span(each), each.type) for each in world.ranges if each.subnet is subnet]
    singles = [(subnet.gateway_ip, "gateway-ip")]
    singles += [(ip, "dns-server") for ip in subnet.dns_servers]
    singles += [(ip, "assigned-ip") for ip in world.addresses.holders]
    singles += [(each.ip, "reserved") for each in world.reserved_ips]
    for ip, purpose in singles:
        if ip and addresses.holds(subnet, ip):
            spans.append(((number(ip), number(ip)), purpose))
    return [_span_view(span) | {"purpose": [purpose]} for span, purpose in sorted(spans)]


@route("GET", ONE, "unreserved_ip_ranges")
def unreserved_ip_ranges(call: Call) -> list[View]:
    return [_span_view(span) for span in networking.free_spans(call.world, _subnet(call))]


@route("GET", ONE, "statistics")
def statistics(call: Call) -> View:
    subnet = _subnet(call)
    first, last = addresses.usable(subnet)
    free = [high - low + 1 for low, high in networking.free_spans(call.world, subnet)]
    total = last - first + 1
    usage = (total - sum(free)) / total
    return {
        "ip_version": subnet.network.version,
        "first_address": addresses.text(first),
        "last_address": addresses.text(last),
        "total_addresses": total,
        "num_available": sum(free),
        "num_unavailable": total - sum(free),
        "largest_available": max(free, default=0),
        "usage": usage,
        "usage_string": f"{usage:.0%}",
        "available_string": f"{1 - usage:.0%}",
    }


@route("GET", ONE, "ip_addresses")
def ip_addresses(call: Call) -> list[View]:
    subnet, found, now = _subnet(call), [], times.log(call.world.now)
    for ip, holder in call.world.addresses.holders.items():
        if not addresses.holds(subnet, ip):
            continue
        view: View = {"ip": ip, "created": now, "updated": now}
        if isinstance(holder, UserAddress):
            view |= {"alloc_type": 4, "user": holder.owner.name}
        elif isinstance(holder, Interface):
            node = holder.node
            view["alloc_type"] = 0 if lookup.first(holder.links, ip=ip, mode="auto") else 1
            view["node_summary"] = {
                "system_id": node.system_id,
                "hostname": node.hostname,
                "fqdn": node.fqdn,
                "node_type": node.type,
                "is_container": False,
                "via": holder.name,
            }
        found.append(view)
    return found


def _subnet(call: Call) -> Subnet:
    return lookup.only(lookup.subnets(call.world, call.args["id"]), "Subnet")


def _span_view(span: Span) -> View:
    low, high = span
    return {
        "start": addresses.text(low),
        "end": addresses.text(high),
        "num_addresses": high - low + 1,
    }


def _edit(call: Call, subnet: Subnet) -> None:
    form, new = call.form, replace(subnet)
    if cidr := form.text("cidr"):
        try:
            new.network = ip_network(cidr if "/" in cidr else "", strict=False)
        except ValueError:
            raise invalid("cidr", "Required format: <network>/<prefixlen>.") from None
    others = [
        other.network
        for other in call.world.subnets
        if other is not subnet and other.network.version == new.network.version
    ]
    if any(new.network.overlaps(other) for other in others):
        form.error("__all__", f"Subnet {new.network} would overlap with existing subnets.")
    form.unique("cidr", "Subnet", new.network in others)
    if form.text("space"):
        text = "Spaces may no longer be set on subnets. Set the space on the underlying VLAN."
        form.error("space", text)
    new.name = form.short_text("name") or subnet.name
    new.description = form.text("description", subnet.description)
    new.vlan = _vlan(call) or subnet.vlan
    new.gateway_ip = form.address("gateway_ip", subnet.gateway_ip)
    if new.gateway_ip and not addresses.holds(new, new.gateway_ip):
        form.error("gateway_ip", "Gateway IP must be within CIDR range.")
    new.dns_servers = form.words("dns_servers", subnet.dns_servers)
    if not all(map(normal_address, new.dns_servers)):
        form.error("dns_servers", "Enter a valid IPv4 or IPv6 address.")
    new.rdns_mode = int(form.choice("rdns_mode", ("0", "1", "2"), str(subnet.rdns_mode)))
    for name in ("managed", "allow_dns", "allow_proxy", "active_discovery"):
        setattr(new, name, form.switch(name, getattr(subnet, name)))
    disabled = "disabled_boot_architectures"
    # An update that does not repeat them keeps only the last.
    new.disabled_boot_architectures = form.words(disabled, subnet.disabled_boot_architectures[-1:])
    form.check()
    vars(subnet).update(vars(new))


def _vlan(call: Call) -> Vlan | None:
    form, world = call.form, call.world
    if form.text("vlan"):
        return form.reference("vlan", lambda key: lookup.by_id(world.vlans, key))
    fabric = form.reference("fabric", lambda key: lookup.by_id(world.fabrics, key))
    if (vid := form.integer("vid")) is None:
        return lookup.default_vlan(world, fabric) if fabric else None
    fabric = fabric or world.fabrics[0]
    if not (vlan := lookup.first(world.vlans, fabric=fabric, vid=vid)):
        form.error("vid", f"No VLAN with vid {vid} in fabric name={fabric.name}.")
    return vlan
