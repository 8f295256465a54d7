"""Fabrics, VLANs and spaces."""

import re
from dataclasses import replace

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.model import lookup
from heat_plugins.sandbox.maas.model.nodes import CONTROLLER, Interface
from heat_plugins.sandbox.maas.model.region import Fabric, Label, Vlan
from heat_plugins.sandbox.maas.replies import Refusal, Reply, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import region as views
from heat_plugins.sandbox.maas.views.region import View

_BY_VID = "fabrics/{fabric}/vlans/{vid}/"
_UNDEFINED = Label(
    -1,
    "undefined",
    "Backward compatibility object to ensure objects not associated with a space can be found.",
)


@route("GET", "fabrics/")
def fabrics(call: Call) -> list[View]:
    return [_fabric_view(call, fabric) for fabric in call.world.fabrics]


@route("GET", "fabrics/{fabric}/")
def read_fabric(call: Call) -> View:
    return _fabric_view(call, _fabric(call))


@route("POST", "fabrics/", admin=True)
def create_fabric(call: Call) -> View:
    world = call.world
    name = _name(call, "fabric", lookup.first(world.fabrics, name=call.form.text("name")), None)
    number = world.next_id("fabric")
    fabric = Fabric(number, name or f"fabric-{number}", call.form.text("class_type") or None)
    world.fabrics.append(fabric)
    world.vlans.append(Vlan(world.next_id("vlan"), fabric, is_default=True))
    return _fabric_view(call, fabric)


@route("PUT", "fabrics/{fabric}/")
def update_fabric(call: Call) -> View:
    fabric = _fabric(call)
    call.need_admin()
    holder = lookup.first(call.world.fabrics, name=call.form.text("name"))
    fabric.name = _name(call, "fabric", holder, fabric) or fabric.name
    # An empty value becomes null, which MAAS takes for no change.
    fabric.class_type = call.form.text("class_type") or fabric.class_type
    return _fabric_view(call, fabric)


@route("DELETE", "fabrics/{fabric}/")
def delete_fabric(call: Call) -> Reply:
    world, fabric = call.world, _fabric(call)
    call.need_admin()
    if fabric is world.fabrics[0]:
        raise Refusal(400, "This fabric is the default fabric, it cannot be deleted.")
    vlans = lookup.having(world.vlans, fabric=fabric)
    if cidrs := [str(subnet.network) for subnet in world.subnets if subnet.vlan in vlans]:
        text = f"the following subnets are still present: {', '.join(cidrs)}"
        raise Refusal(400, f"Can't delete fabric; {text}")
    if names := [f"{nic.name} on {nic.node.hostname}" for nic in _interfaces_on(call, vlans)]:
        text = f"the following interfaces are still connected: {', '.join(names)}"
        raise Refusal(400, f"Can't delete fabric; {text}")
    for vlan in vlans:
        _remove_vlan(call, vlan)
    world.fabrics.remove(fabric)
    return replies.deleted()


@route("GET", "fabrics/{fabric}/vlans/")
def vlans(call: Call) -> list[View]:
    return [views.vlan(vlan) for vlan in lookup.having(call.world.vlans, fabric=_fabric(call))]


@route("GET", _BY_VID)
@route("GET", "vlans/{id}/")
def read_vlan(call: Call) -> View:
    return views.vlan(_vlan(call))


@route("POST", "fabrics/{fabric}/vlans/")
def create_vlan(call: Call) -> View:
    fabric = _fabric(call)
    call.need_admin()
    if call.form.checkbox("dhcp_on"):
        text = "needs to have a primary key value before this relationship can be used."
        raise Refusal(500, f"'VLAN' instance {text}")
    call.form.require("vid")
    vlan = Vlan(0, fabric, -1, None)
    _edit_vlan(call, vlan)
    vlan.id = call.world.next_id("vlan")
    call.world.vlans.append(vlan)
    return views.vlan(vlan)


@route("PUT", _BY_VID)
@route("PUT", "vlans/{id}/")
def update_vlan(call: Call) -> View:
    vlan = _vlan(call)
    call.need_admin()
    _edit_vlan(call, vlan)
    return views.vlan(vlan)


@route("DELETE", _BY_VID)
@route("DELETE", "vlans/{id}/")
def delete_vlan(call: Call) -> Reply:
    vlan = _vlan(call)
    call.need_admin()
    if vlan.is_default:
        raise Refusal(400, "This VLAN is the default VLAN in the fabric, it cannot be deleted.")
    heir = lookup.default_vlan(call.world, vlan.fabric)
    for subnet in lookup.having(call.world.subnets, vlan=vlan):
        subnet.vlan = heir
    for nic in _interfaces_on(call, [vlan]):
        nic.vlan = heir
    _remove_vlan(call, vlan)
    return replies.deleted()


@route("GET", "spaces/")
def spaces(call: Call) -> list[View]:
    undefined = [_UNDEFINED] if lookup.first(call.world.vlans, space=None) else []
    return [_space_view(call, space) for space in call.world.spaces + undefined]


@route("GET", "spaces/{id}/")
def read_space(call: Call) -> View:
    return _space_view(call, _UNDEFINED if call.args["id"] in ("-1", "undefined") else _space(call))


@route("POST", "spaces/", admin=True)
def create_space(call: Call) -> View:
    world = call.world
    name = _name(call, "space", lookup.first(world.spaces, name=call.form.text("name")), None)
    number = world.next_id("space")
    space = Label(number, name or f"space-{number}", call.form.text("description"))
    world.spaces.append(space)
    return _space_view(call, space)


@route("PUT", "spaces/{id}/")
def update_space(call: Call) -> View:
    space = _space(call)
    call.need_admin()
    holder = lookup.first(call.world.spaces, name=call.form.text("name"))
    space.name = _name(call, "space", holder, space) or space.name
    space.description = call.form.text("description", space.description)
    return _space_view(call, space)


@route("DELETE", "spaces/{id}/")
def delete_space(call: Call) -> Reply:
    space = _space(call)
    call.need_admin()
    call.world.spaces.remove(space)
    for vlan in lookup.having(call.world.vlans, space=space):
        vlan.space = None
    return replies.deleted()


def _fabric(call: Call) -> Fabric:
    return lookup.get(call.world.fabrics, call.args["fabric"], "Fabric")


def _space(call: Call) -> Label:
    return lookup.get(call.world.spaces, call.args["id"], "Space")


def _vlan(call: Call) -> Vlan:
    if "id" in call.args:
        if not (vlan := lookup.by_id(call.world.vlans, call.args["id"])):
            raise Refusal(404, "VLAN with specified ID does not exist.", replies.BARE_TEXT)
        return vlan
    in_fabric, vid = lookup.having(call.world.vlans, fabric=_fabric(call)), call.args["vid"]
    if not vid.isdecimal():
        return lookup.get(in_fabric, vid, "VLAN")
    if int(vid) > 4094:
        raise Refusal(400, "VLAN tag (VID) out of range (0-4094; 0 for untagged.)")
    return lookup.only(lookup.having(in_fabric, vid=int(vid)), "VLAN")


def _fabric_view(call: Call, fabric: Fabric) -> View:
    its = [views.vlan(vlan) for vlan in lookup.having(call.world.vlans, fabric=fabric)]
    return views.fields(fabric, "id name class_type", f"fabrics/{fabric.id}/") | {"vlans": its}


def _space_view(call: Call, space: Label) -> View:
    its = lookup.having(call.world.vlans, space=None if space is _UNDEFINED else space)
    key = space.name if space is _UNDEFINED else space.id
    return views.fields(space, "id name description", f"spaces/{key}/") | {
        "vlans": [views.vlan(vlan) for vlan in its],
        "subnets": [views.subnet(subnet) for subnet in call.world.subnets if subnet.vlan in its],
    }


def _name(call: Call, kind: str, holder: object, own: Fabric | Label | None) -> str:
    form, name = call.form, call.form.short_text("name", limit=256)
    numbered = re.fullmatch(rf"{kind}-(\d+)", name)
    if name and not re.fullmatch(r"[\w-]+", name):
        form.error("name", f"Invalid {kind} name: {name}.")
    elif (kind, name) == ("space", "undefined") or (
        numbered and not (own and own.id == int(numbered[1]))
    ):
        form.error("name", f"Reserved {kind} name.")
    else:
        form.unique("name", kind.capitalize(), holder not in (None, own))
    form.check()
    return name


def _interfaces_on(call: Call, wanted: list[Vlan]) -> list[Interface]:
    nodes = call.world.fleet.by_id.values()
    return [nic for node in nodes for nic in node.interfaces if nic.vlan in wanted]


def _remove_vlan(call: Call, vlan: Vlan) -> None:
    call.world.vlans.remove(vlan)
    for relayed in lookup.having(call.world.vlans, relay_vlan=vlan):
        relayed.relay_vlan = None


def _edit_vlan(call: Call, vlan: Vlan) -> None:
    form, world, new = call.form, call.world, replace(vlan)
    vid = form.integer("vid")
    new.vid = vlan.vid if vid is None else vid
    if not 0 <= new.vid <= 4094:
        form.error("vid", "VID must be between 0 and 4094.")
    if not vlan.is_default and "name" in form:
        new.name = form.text("name") or None
    new.mtu = form.integer("mtu", low=552, high=65535) or vlan.mtu
    if form.text("space") == "undefined":
        new.space = None
    else:
        new.space = form.reference("space", lambda key: lookup.find(world.spaces, key), vlan.space)
    others = [other for other in world.vlans if other is not vlan]
    new.relay_vlan = form.reference(
        "relay_vlan", lambda key: lookup.by_id(others, key), vlan.relay_vlan
    )
    _edit_dhcp(call, vlan, new)
    form.check()
    if lookup.first(others, fabric=vlan.fabric, vid=new.vid):
        text = "A VLAN with the specified VID already exists in the destination fabric."
        raise unsaveable("__all__", text)
    vars(vlan).update(vars(new))


def _edit_dhcp(call: Call, vlan: Vlan, new: Vlan) -> None:
    form, world = call.form, call.world
    racks = [
        rack.system_id
        for rack in world.fleet.of_type(CONTROLLER)
        if lookup.first(rack.interfaces, vlan=vlan)
    ]
    for name in ("primary_rack", "secondary_rack"):
        if name in form:
            setattr(new, name, form.choice(name, racks) or None)
    new.dhcp_on = form.checkbox("dhcp_on", vlan.dhcp_on)
    dynamic = lookup.having(world.ranges, type="dynamic")
    if new.dhcp_on and not any(each.subnet.vlan is vlan for each in dynamic):
        form.error("dhcp_on", "dhcp can only be turned on when a dynamic IP range is defined.")
    elif new.primary_rack and new.primary_rack == new.secondary_rack:
        form.error("__all__", "The primary and secondary rack must be different")
    elif new.dhcp_on and not new.primary_rack:
        form.error("__all__", "dhcp can only be turned on when a primary rack controller is set.")
