"""Adding and removing interfaces and links, and handing out addresses."""

from typing import Any

from heat_plugins.sandbox.maas.model import addresses, lookup
from heat_plugins.sandbox.maas.model.addresses import Span, number
from heat_plugins.sandbox.maas.model.nodes import Interface, Lease, Link, Node
from heat_plugins.sandbox.maas.model.region import IPRange, Subnet, User, UserAddress
from heat_plugins.sandbox.maas.model.world import World
from heat_plugins.sandbox.maas.replies import Refusal


def span(ip_range: IPRange) -> Span:
    return number(ip_range.start_ip), number(ip_range.end_ip)


def dynamic_range_holding(world: World, ip: str) -> IPRange | None:
    for ip_range in lookup.having(world.ranges, type="dynamic"):
        low, high = span(ip_range)
        if low <= number(ip) <= high:
            return ip_range
    return None


def spoken_for(world: World, subnet: Subnet) -> list[Span]:
    """Addresses in use, or set aside other than by a range."""
    singles = [subnet.gateway_ip, *subnet.dns_servers]
    singles += [route.gateway_ip for route in world.routes if route.source is subnet]
    singles += [reserved.ip for reserved in world.reserved_ips if reserved.subnet is subnet]
    return world.addresses.runs + [(value, value) for value in map(number, filter(None, singles))]


def free_spans(world: World, subnet: Subnet) -> list[Span]:
    taken = spoken_for(world, subnet)
    ranges = lookup.having(world.ranges, subnet=subnet)
    if subnet.managed:
        return addresses.gaps(addresses.usable(subnet), taken + [span(each) for each in ranges])
    # An unmanaged subnet hands out only what was reserved for it.
    reserved = lookup.having(ranges, type="reserved")
    return [gap for each in reserved for gap in addresses.gaps(span(each), taken)]


def next_address(world: World, subnet: Subnet, mac: str = "") -> str:
    """MAAS takes the start of the smallest gap, unless an address is reserved for the MAC."""
    reserved = lookup.first(world.reserved_ips, subnet=subnet, mac_address=mac)
    if reserved and reserved.ip not in world.addresses:
        return reserved.ip
    free = free_spans(world, subnet)
    if not free:
        raise Refusal(503, f"No more IPs available in subnet: {subnet.network}.")
    return addresses.text(min(free, key=lambda gap: (gap[1] - gap[0], gap[0]))[0])


def add_user_address(world: World, ip: str, owner: User) -> UserAddress:
    address = UserAddress(ip, lookup.subnet_holding(world, ip), owner, world.now)
    world.user_addresses.append(address)
    if ip not in world.addresses:
        world.addresses.take(ip, address)
    return address


def drop_user_address(world: World, address: UserAddress) -> None:
    world.user_addresses.remove(address)
    if world.addresses.holders.get(address.ip) is address:
        world.addresses.free(address.ip)
    for resource in world.dns_resources:
        resource.addresses = [each for each in resource.addresses if each is not address]


def add_interface(world: World, node: Node, name: str, mac: str, **values: Any) -> Interface:
    nic = Interface(world.next_id("interface"), node, name, mac, **values)
    node.interfaces.append(nic)
    if nic.type == "physical":
        world.fleet.by_mac[mac] = nic
    return nic


def remove_interface(world: World, nic: Interface) -> None:
    for child in nic.children:
        child.parents.remove(nic)
        if not child.parents:
            remove_interface(world, child)
    clear_links(world, nic)
    nic.node.interfaces.remove(nic)
    if nic.type == "physical":
        world.fleet.by_mac.pop(nic.mac, None)


def add_link(
    world: World, nic: Interface, mode: str, subnet: Subnet | None = None, ip: str | None = None
) -> Link:
    nic.links = [link for link in nic.links if link.mode != "link_up"]
    link = Link(world.next_id("link"), mode, subnet, ip)
    nic.links.append(link)
    if ip:
        world.addresses.take(ip, nic)
    if subnet and nic.vlan is None:
        nic.vlan = subnet.vlan
    return link


def remove_link(world: World, nic: Interface, link: Link) -> None:
    nic.links.remove(link)
    world.addresses.free(link.ip)
    gateways = nic.node.gateway_links
    nic.node.gateway_links = {family: kept for family, kept in gateways.items() if kept is not link}


def clear_links(world: World, nic: Interface) -> None:
    for link in list(nic.links):
        remove_link(world, nic, link)


def keep_link_up(world: World, nic: Interface) -> None:
    if nic.vlan and nic.enabled and not nic.links:
        seen = nic.lease.subnet if nic.lease and nic.lease.subnet.vlan is nic.vlan else None
        add_link(world, nic, "link_up", seen)


def move_links(world: World, source: Interface, target: Interface) -> None:
    clear_links(world, target)
    source.links, target.links = [], source.links
    for link in target.links:
        if link.ip:
            world.addresses.take(link.ip, target)


def bridge_all(world: World, node: Node, params: dict[str, Any]) -> None:
    for nic in list(node.interfaces):
        if nic.type != "bridge" and any(link.mode != "link_up" for link in nic.links):
            bridge = add_interface(world, node, f"br-{nic.name}", nic.mac, type="bridge")
            bridge.vlan, bridge.parents, bridge.params = nic.vlan, [nic], dict(params)
            bridge.acquired = True
            move_links(world, nic, bridge)


def claim_addresses(world: World, node: Node) -> None:
    for nic in node.interfaces:
        for link in nic.links:
            if link.mode == "auto" and link.subnet and not link.ip:
                link.ip = next_address(world, link.subnet, nic.mac)
                world.addresses.take(link.ip, nic)
                # MAAS draws the address into a row of its own, which uses up an id.
                world.next_id("link")


def release_addresses(world: World, node: Node) -> None:
    for link in node.links:
        if link.mode == "auto":
            world.addresses.free(link.ip)
            link.ip = None
    for bridge in lookup.having(node.interfaces, acquired=True):
        if bridge in node.interfaces:
            move_links(world, bridge, bridge.parents[0])
            remove_interface(world, bridge)


def clear(world: World, node: Node) -> None:
    for nic in list(node.interfaces):
        if nic.type == "physical":
            clear_links(world, nic)
        elif nic in node.interfaces:
            remove_interface(world, nic)


def discover(world: World, node: Node) -> None:
    """Make the interfaces those that are cabled, each on the first subnet, with its first links."""
    clear(world, node)
    cabled = {mac: name for name, mac in node.cabled}
    for nic in list(node.interfaces):
        if nic.mac not in cabled:
            remove_interface(world, nic)
    subnet = next(iter(world.subnets), None)
    for mac, name in cabled.items():
        nic = lookup.first(node.interfaces, mac=mac) or add_interface(world, node, name, mac)
        nic.name, nic.params, nic.inventoried, nic.link_connected = name, {}, True, True
        if subnet:
            nic.vlan, nic.lease = subnet.vlan, Lease(world.next_id("link"), subnet)
    for nic in node.interfaces:
        if subnet and nic is node.boot_interface:
            add_link(world, nic, world.config["default_boot_interface_link_type"], subnet)
        keep_link_up(world, nic)


def rediscover(world: World, node: Node) -> None:
    """Restoring reads the commissioning report again, which brings back its DHCP addresses."""
    discover(world, node)
    give_leases(world, node)


def expire_leases(node: Node) -> None:
    for nic in node.interfaces:
        if nic.lease:
            nic.lease.ip = None


def give_leases(world: World, node: Node) -> None:
    for index, nic in enumerate(node.interfaces):
        if nic.lease and (
            pool := lookup.first(world.ranges, subnet=nic.lease.subnet, type="dynamic")
        ):
            nic.lease.ip = addresses.text(number(pool.start_ip) + index)


def default_gateway(node: Node, family: int) -> tuple[str | None, int | None]:
    """The gateway's address, and its link's id if someone chose that link."""
    if (chosen := node.gateway_links.get(family)) and chosen.subnet:
        return chosen.subnet.gateway_ip, chosen.id
    kinds = ("bond", "physical", "vlan", "bridge")
    boot = node.boot_interface
    for nic in sorted(node.interfaces, key=lambda nic: (nic is not boot, kinds.index(nic.type))):
        for link in nic.links:
            subnet = link.subnet if link.mode != "link_up" else None
            if subnet and subnet.gateway_ip and subnet.network.version == family:
                return subnet.gateway_ip, None
    return None, None
