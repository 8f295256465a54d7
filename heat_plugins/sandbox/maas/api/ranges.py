"""IP ranges and static routes."""

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import REQUIRED
from heat_plugins.sandbox.maas.model import addresses, lookup, networking
from heat_plugins.sandbox.maas.model.region import IPRange, StaticRoute
from heat_plugins.sandbox.maas.replies import Refusal, Reply, invalid, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import region as views
from heat_plugins.sandbox.maas.views.region import View


@route("GET", "ipranges/")
def ranges(call: Call) -> list[View]:
    return [_range_view(each) for each in call.world.ranges]


@route("GET", "ipranges/{id}/")
def read_range(call: Call) -> View:
    return _range_view(lookup.get(call.world.ranges, call.args["id"], "IPRange"))


@route("POST", "ipranges/")
def create_range(call: Call) -> View:
    if call.form.text("type") == "dynamic" and not call.user.is_superuser:
        text = "Unable to create dynamic IP range. You don't have sufficient privileges."
        raise Refusal(403, text)
    new = _range_from_form(call, None)
    new.id = call.world.next_id("range")
    call.world.ranges.append(new)
    return _range_view(new)


@route("PUT", "ipranges/{id}/")
def update_range(call: Call) -> View:
    old = _own_range(call)
    vars(old).update(vars(_range_from_form(call, old)), id=old.id, user=old.user)
    return _range_view(old)


@route("DELETE", "ipranges/{id}/")
def delete_range(call: Call) -> Reply:
    call.world.ranges.remove(_own_range(call))
    return replies.deleted()


@route("GET", "static-routes/")
def routes(call: Call) -> list[View]:
    return [_route_view(each) for each in call.world.routes]


@route("GET", "static-routes/{id}/")
def read_route(call: Call) -> View:
    return _route_view(_route(call))


@route("POST", "static-routes/", admin=True)
def create_route(call: Call) -> View:
    new = _route_from_form(call, None)
    new.id = call.world.next_id("route")
    call.world.routes.append(new)
    return _route_view(new)


@route("PUT", "static-routes/{id}/")
def update_route(call: Call) -> View:
    old = _route(call)
    call.need_admin()
    vars(old).update(vars(_route_from_form(call, old)), id=old.id)
    return _route_view(old)


@route("DELETE", "static-routes/{id}/")
def delete_route(call: Call) -> Reply:
    old = _route(call)
    call.need_admin()
    call.world.routes.remove(old)
    return replies.deleted()


def _own_range(call: Call) -> IPRange:
    found = lookup.get(call.world.ranges, call.args["id"], "IPRange")
    if found.user is not call.user and not call.user.is_superuser:
        raise Refusal(403, "Unable to modify IP range. You don't own the IP range.")
    return found


def _range_view(item: IPRange) -> View:
    return views.fields(item, "id type start_ip end_ip comment", f"ipranges/{item.id}/") | {
        "subnet": views.subnet(item.subnet),
        "user": views.user(item.user) if item.user else None,
    }


def _range_from_form(call: Call, old: IPRange | None) -> IPRange:
    form, world = call.form, call.world
    if old is None:
        form.require("type", "start_ip", "end_ip")
    kind = form.choice("type", ("dynamic", "reserved"), old.type if old else "")
    start = form.address("start_ip", old.start_ip if old else None)
    end = form.address("end_ip", old.end_ip if old else None)
    implied = old.subnet if old else lookup.subnet_holding(world, start) if start else None
    subnet = form.reference("subnet", lambda key: lookup.subnet(world, key), implied)
    if subnet is None and "subnet" not in form.errors:
        form.error("subnet", REQUIRED)
    if not (start and end):
        _refuse_both(call, "Start IP address and end IP address are both required.")
    form.check()
    assert subnet and start and end
    # An empty comment becomes null, which MAAS takes for no change.
    comment = form.text("comment") or (old.comment if old else "")
    new = IPRange(0, subnet, kind, start, end, comment)
    new.user = call.user
    _check_range(call, old, new)
    return new


def _refuse_both(call: Call, message: str) -> None:
    call.form.error("start_ip", message)
    call.form.error("end_ip", message)
    call.form.check()


def _check_range(call: Call, old: IPRange | None, new: IPRange) -> None:
    subnet, (low, high) = new.subnet, networking.span(new)
    outside = [
        name for name in ("start_ip", "end_ip") if not addresses.holds(subnet, getattr(new, name))
    ]
    if len(outside) == 2:
        _refuse_both(call, f"IP addresses must be within subnet: {subnet.network}.")
    for name in outside:
        raise invalid(
            name, f"{name[:-3].capitalize()} IP address must be within subnet: {subnet.network}."
        )
    if high < low:
        raise invalid("end_ip", "End IP address must not be less than Start IP address.")
    first, last = addresses.usable(subnet)
    if low < first:
        raise invalid("start_ip", "Reserved network address cannot be included in IP range.")
    if high > last:
        raise invalid("end_ip", "Broadcast address cannot be included in IP range.")
    dynamic = new.type == "dynamic"
    if dynamic and subnet.network.version == 6 and high - low < 255:
        _refuse_both(call, "IPv6 dynamic range must be at least 256 addresses in size.")
    taken = [networking.span(each) for each in call.world.ranges if each is not old]
    if dynamic:
        taken += networking.spoken_for(call.world, subnet)
    if addresses.gaps((low, high), taken) != [(low, high)]:
        what = "IP address or range" if dynamic else "range"
        _refuse_both(call, f"Requested {new.type} range conflicts with an existing {what}.")


def _route(call: Call) -> StaticRoute:
    return lookup.get(call.world.routes, call.args["id"], "StaticRoute")


def _route_view(item: StaticRoute) -> View:
    view = views.fields(item, "id gateway_ip metric", f"static-routes/{item.id}/")
    return view | {
        "source": views.subnet(item.source),
        "destination": views.subnet(item.destination),
    }


def _route_from_form(call: Call, old: StaticRoute | None) -> StaticRoute:
    form, world = call.form, call.world
    form.require(
        *(name for name in ("source", "destination", "gateway_ip") if not old or name in form)
    )
    source, destination = (
        form.reference(name, lambda key: lookup.subnet(world, key), getattr(old, name, None))
        for name in ("source", "destination")
    )
    gateway = form.address("gateway_ip", old.gateway_ip if old else None)
    metric = form.integer("metric", old.metric if old else 0, low=0) or 0
    form.check()
    assert source and destination and gateway
    if source is destination:
        form.error("__all__", "source and destination cannot be the same subnet.")
    elif source.network.version != destination.network.version:
        form.error("__all__", "source and destination must be the same IP version.")
    elif not addresses.holds(source, gateway):
        form.error("gateway_ip", f"Enter an IP address in {source.network}.")
        form.error("__all__", "gateway_ip must be with in the source subnet.")
    form.check()
    twin = lookup.first(world.routes, source=source, destination=destination, gateway_ip=gateway)
    if twin not in (None, old):
        text = "Static route with this Source, Destination and Gateway IP already exists."
        raise unsaveable("__all__", text)
    return StaticRoute(0, source, destination, gateway, metric)
