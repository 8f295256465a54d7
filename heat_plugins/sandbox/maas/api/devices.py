"""Devices: things with addresses that MAAS does not deploy."""

from typing import Any

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.api import access, node_fields
from heat_plugins.sandbox.maas.forms import REQUIRED
from heat_plugins.sandbox.maas.model import hardware, networking
from heat_plugins.sandbox.maas.model.nodes import DEVICE, Node
from heat_plugins.sandbox.maas.replies import Reply
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as views
from heat_plugins.sandbox.maas.views.region import View


@route("GET", "devices/{node}/")
def read(call: Call) -> View:
    return views.node(call.world, access.viewable(call, DEVICE))


@route("POST", "devices/")
def create(call: Call) -> View:
    if not any(call.form.many("mac_addresses")):
        call.form.error("mac_addresses", REQUIRED)
    macs = node_fields.macs(call)
    node = call.world.new_node(type=DEVICE, owner=call.user, **_values(call, None))
    for index, mac in enumerate(macs):
        networking.add_interface(call.world, node, f"eth{index}", mac)
    return views.node(call.world, node)


@route("PUT", "devices/{node}/")
def update(call: Call) -> View:
    node = access.editable(call, DEVICE)
    call.world.fleet.change(node, **_values(call, node))
    return views.node(call.world, node)


@route("DELETE", "devices/{node}/")
def delete(call: Call) -> Reply:
    hardware.remove_node(call.world, access.editable(call, DEVICE))
    return replies.deleted()


def _values(call: Call, node: Node | None) -> dict[str, Any]:
    def find(key: str) -> Node | None:
        found = call.world.fleet.by_id.get(key)
        return None if found is node else found

    values = node_fields.common(call, node)
    values["parent"] = call.form.reference("parent", find, node.parent if node else None)
    call.form.check()
    return values
