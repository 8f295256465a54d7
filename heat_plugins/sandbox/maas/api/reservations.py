"""Addresses reserved for a MAC address, and addresses that users reserve."""

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import BLANK
from heat_plugins.sandbox.maas.model import addresses, lookup, networking
from heat_plugins.sandbox.maas.model.region import DNSResource, ReservedIP
from heat_plugins.sandbox.maas.replies import Refusal, Reply, invalid
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import region as views
from heat_plugins.sandbox.maas.views.region import View


@route("GET", "reservedips/")
def reserved_ips(call: Call) -> list[View]:
    return [_view(each) for each in call.world.reserved_ips]


@route("GET", "reservedips/{id}/")
def read(call: Call) -> View:
    return _view(_reserved(call))


@route("POST", "reservedips/", admin=True)
def create(call: Call) -> View:
    form, world = call.form, call.world
    form.require("ip")
    if not form.text("mac_address"):
        form.error("mac_address", BLANK)
    ip, mac = form.address("ip"), form.mac("mac_address")
    subnet = form.reference("subnet", lambda key: lookup.subnet(world, key))
    form.check()
    assert ip
    if not (subnet := subnet or lookup.subnet_holding(world, ip)):
        raise invalid("subnet", f"There is no subnet for {ip}. Create the subnet and try again.")
    if not addresses.holds(subnet, ip):
        raise invalid("ip", "The provided IP is not part of the subnet.")
    if dynamic := networking.dynamic_range_holding(world, ip):
        span = f"{dynamic.start_ip} - {dynamic.end_ip}"
        raise invalid("ip", f"The reserved IP {ip} must be outside the dynamic range {span}.")
    if ip in world.addresses and getattr(world.addresses.holders[ip], "mac", None) != mac:
        raise invalid("ip", f"The ip {ip} is already in use by another machine.")
    if lookup.first(world.reserved_ips, subnet=subnet, mac_address=mac):
        form.error("__all__", "Reserved IP with this MAC address and Subnet already exists.")
    if lookup.first(world.reserved_ips, ip=ip):
        form.error("ip", "Reserved IP with this IP address already exists.")
    form.check()
    new = ReservedIP(world.next_id("reserved ip"), subnet, ip, mac, form.text("comment"))
    world.reserved_ips.append(new)
    return _view(new)


@route("PUT", "reservedips/{id}/", admin=True)
def update(call: Call) -> View:
    form, old = call.form, _reserved(call)
    subnet = form.reference("subnet", lambda key: lookup.subnet(call.world, key), old.subnet)
    given = (form.address("ip", old.ip), form.mac("mac_address", old.mac_address), subnet)
    form.check()
    if given != (old.ip, old.mac_address, old.subnet):
        text = "The ip, mac_address and the subnet of a reserved IP are immutable."
        raise invalid("__all__", f"{text} Delete the entry and recreate it.")
    old.comment = form.text("comment", old.comment)
    return _view(old)


@route("DELETE", "reservedips/{id}/", admin=True)
def delete(call: Call) -> Reply:
    call.world.reserved_ips.remove(_reserved(call))
    return replies.deleted()


@route("GET", "ipaddresses/")
def user_addresses(call: Call) -> list[View]:
    everyone = call.form.boolean("all")
    if everyone and not call.user.is_superuser:
        raise Refusal(403, "Listing all IP addresses requires admin privileges.")
    return [
        views.user_address(each)
        for each in call.world.user_addresses
        if (everyone or each.owner is call.user) and call.form.text("ip") in ("", each.ip)
    ]


@route("POST", "ipaddresses/", "reserve")
def reserve(call: Call) -> View:
    form, world = call.form, call.world
    ip = form.address("ip") or form.address("ip_address")
    form.check()
    if not ip and not form.text("subnet"):
        raise Refusal(400, "Must supply either the 'subnet' or the 'ip' parameter.")
    if not ip:
        subnet = lookup.only(lookup.subnets(world, form.text("subnet")), "Subnet")
        ip = networking.next_address(world, subnet)
    if not lookup.subnet_holding(world, ip):
        raise Refusal(400, f"No known subnet for IP address: {ip}.")
    if networking.dynamic_range_holding(world, ip):
        raise Refusal(
            403,
            f"IP address {ip} belongs to an existing dynamic range. To reserve this IP address, "
            "a MAC address is required. (Create a device instead.)",
        )
    if ip in world.addresses:
        raise Refusal(404, f"The IP address {ip} is already in use.")
    name, _, suffix = form.text("hostname").partition(".")
    domain = lookup.get(world.domains, suffix, "Domain") if suffix else world.default_domain
    address = networking.add_user_address(world, ip, call.user)
    if name:
        if not (resource := lookup.first(world.dns_resources, name=name, domain=domain)):
            resource = DNSResource(world.next_id("dns resource"), name, domain)
            world.dns_resources.append(resource)
        resource.addresses.append(address)
    return views.user_address(address)


@route("POST", "ipaddresses/", "release")
def release(call: Call) -> Reply:
    ip = call.form.demand("ip")
    forced = call.form.boolean("force") and call.user.is_superuser
    address = lookup.first(call.world.user_addresses, ip=ip)
    if address is None and forced:
        raise Refusal(400, f"IP address {ip} does not exist.")
    if address is None or not (forced or address.owner is call.user):
        raise Refusal(
            400,
            f"IP address {ip} does not exist, is not the correct type of address, or does not "
            "belong to the requesting user.\nIf you are sure you want to release this address, "
            "use force=true as a MAAS administrator.",
        )
    networking.drop_user_address(call.world, address)
    return replies.deleted()


def _reserved(call: Call) -> ReservedIP:
    return lookup.get(call.world.reserved_ips, call.args["id"], "ReservedIP")


def _view(item: ReservedIP) -> View:
    view = views.fields(item, "id ip mac_address comment", f"reservedips/{item.id}/")
    return view | {"subnet": views.subnet(item.subnet)}
