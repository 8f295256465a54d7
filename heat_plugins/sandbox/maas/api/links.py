"""Links between interfaces and subnets, and default gateways."""

from heat_plugins.sandbox.maas.api import access
from heat_plugins.sandbox.maas.api.interfaces import ONE, changeable, named
from heat_plugins.sandbox.maas.forms import REQUIRED, not_one_of
from heat_plugins.sandbox.maas.model import addresses, lookup, networking
from heat_plugins.sandbox.maas.model.nodes import DEVICE, Interface
from heat_plugins.sandbox.maas.model.region import Subnet
from heat_plugins.sandbox.maas.replies import Refusal, invalid
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as views
from heat_plugins.sandbox.maas.views.region import View


@route("POST", ONE, "link_subnet")
def link_subnet(call: Call) -> View:
    form, world = call.form, call.world
    nic = named(call, changeable(call, "link subnet"))
    form.require("mode")
    mode = form.text("mode").lower()
    modes = ["static"] if nic.node.type == DEVICE else ["auto", "dhcp", "static", "link_up"]
    if mode and mode not in modes:
        form.error("mode", not_one_of(mode, "mode", modes))
    form.check()
    for master in nic.children:
        if master.type == "bond":
            text = f"Cannot link interface({nic.name}) when interface is in a bond({master.name})."
            raise invalid("bond", text)
    subnet, ip = _subnet(call, nic, mode), form.address("ip_address")
    gateway = form.checkbox("default_gateway")
    _check_mode(call, nic, mode, subnet, gateway)
    if mode == "static" and subnet and ip:
        _check_address(call, subnet, ip)
    form.check()
    if mode == "static" and subnet:
        ip = ip or networking.next_address(world, subnet, nic.mac)
        _check_free(call, nic, ip)
    if mode == "link_up":
        networking.clear_links(world, nic)
    link = networking.add_link(world, nic, mode, subnet, ip if mode == "static" else None)
    if gateway and subnet:
        nic.node.gateway_links[subnet.network.version] = link
    return views.interface(nic)


@route("POST", ONE, "unlink_subnet")
def unlink_subnet(call: Call) -> View:
    nic = named(call, changeable(call, "unlink subnet"))
    call.form.require("id")
    ids = [str(each.id) for each in (nic.lease, *nic.links) if each]
    chosen = call.form.listed_choice("id", ids)
    call.form.check()
    if link := lookup.by_id(nic.links, chosen):
        networking.remove_link(call.world, nic, link)
    else:
        nic.lease = None
    networking.keep_link_up(call.world, nic)
    return views.interface(nic)


@route("POST", ONE, "disconnect")
def disconnect(call: Call) -> View:
    nic = named(call, changeable(call, "disconnect"))
    networking.clear_links(call.world, nic)
    nic.vlan = nic.lease = None
    return views.interface(nic)


@route("POST", ONE, "set_default_gateway")
def set_default_gateway(call: Call) -> View:
    nic = named(call, changeable(call, "set default gateway"))
    usable = {
        link: link.subnet
        for link in nic.links
        if link.mode in ("auto", "static") and link.subnet and link.subnet.gateway_ip
    }
    if not usable:
        raise invalid("__all__", "This interface has no usable gateways.")
    chosen = call.form.listed_choice("link_id", [str(link.id) for link in usable])
    call.form.check()
    families = [subnet.network.version for subnet in set(usable.values())]
    if not chosen and len(families) > len(set(families)):
        raise invalid("link_id", f"{REQUIRED[:-1]}; Interface has more than one usable gateway.")
    for link, subnet in reversed(usable.items()):
        if chosen in ("", str(link.id)):
            nic.node.gateway_links[subnet.network.version] = link
    return views.interface(nic)


@route("POST", "machines/{node}/", "clear_default_gateways")
def clear_default_gateways(call: Call) -> View:
    node = access.administrable(call)
    node.gateway_links = {}
    return views.node(call.world, node)


@route("POST", "machines/{node}/", "restore_networking_configuration")
def restore_networking(call: Call) -> View:
    node = access.restorable(call, "networking configuration")
    networking.rediscover(call.world, node)
    return views.node(call.world, node)


def _subnet(call: Call, nic: Interface, mode: str) -> Subnet | None:
    """Only subnets of the interface's VLAN count, unless it is disconnected."""
    subnet = None
    if key := call.form.text("subnet"):
        found = [each for each in lookup.subnets(call.world, key) if nic.vlan in (None, each.vlan)]
        if len(found) == 1:
            subnet = found[0]
        else:
            call.form.error("subnet", f"None found with id={key}.")
    if subnet is None and mode in ("auto", "static"):
        call.form.error("subnet", REQUIRED)
    return subnet


def _check_mode(
    call: Call, nic: Interface, mode: str, subnet: Subnet | None, gateway: bool
) -> None:
    form, modes = call.form, {link.mode for link in nic.links}
    if mode == "dhcp" and mode in modes:
        form.error("mode", "Interface is already set to DHCP.")
    if mode == "link_up" and modes - {mode} and not form.boolean("force"):
        form.error(
            "mode",
            "Cannot configure interface to link up (with no IP address) while other links are "
            "already configured. Specify force=True to override this behavior and delete all "
            "links.",
        )
    if gateway and mode in ("dhcp", "link_up"):
        form.error("default_gateway", f"Cannot use in mode '{mode}'.")
    elif gateway and subnet and not subnet.gateway_ip:
        text = f"subnet {subnet} doesn't provide a gateway IP address."
        form.error("default_gateway", f"Cannot set as default gateway because {text}")


def _check_address(call: Call, subnet: Subnet, ip: str) -> None:
    if not addresses.holds(subnet, ip):
        call.form.error("ip_address", f"IP address is not in the given subnet '{subnet}'.")
    elif dynamic := networking.dynamic_range_holding(call.world, ip):
        span = f"{dynamic.start_ip} to {dynamic.end_ip}"
        call.form.error("ip_address", f"IP address is inside a dynamic range {span}.")


def _check_free(call: Call, nic: Interface, ip: str) -> None:
    if ip in call.world.addresses:
        raise Refusal(404, "IP address is already in use.")
    reserved = lookup.first(call.world.reserved_ips, ip=ip)
    if reserved and reserved.mac_address != nic.mac:
        text = f"The static IP {ip} is already reserved for the MAC address {reserved.mac_address}."
        raise Refusal(409, text)
