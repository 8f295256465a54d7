"""Finding the node that a request names, and who may do what to it."""

from typing import Any

from heat_plugins.sandbox.maas.model.lifecycle import FollowUp
from heat_plugins.sandbox.maas.model.nodes import DEVICE, MACHINE, Node
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.replies import Refusal, not_found
from heat_plugins.sandbox.maas.routing import Call
from heat_plugins.sandbox.maas.views import nodes as views


def viewable(call: Call, node_type: int | None = MACHINE) -> Node:
    node = call.world.fleet.by_id.get(call.args["node"])
    if node is None or node_type not in (None, node.type):
        raise not_found({MACHINE: "Machine", DEVICE: "Device", None: "Node"}.get(node_type, "Node"))
    if node.type == MACHINE and not node.visible_to(call.user):
        raise Refusal(403)
    return node


def editable(call: Call, node_type: int | None = MACHINE) -> Node:
    node = viewable(call, node_type)
    if node.locked or not node.visible_to(call.user):
        raise Refusal(403)
    return node


def administrable(call: Call) -> Node:
    node = editable(call)
    call.need_admin()
    return node


def restorable(call: Call, what: str) -> Node:
    node = administrable(call)
    if node.status not in (Status.READY, Status.FAILED_TESTING):
        raise Refusal(409, f"Machine must be in a ready or failed testing state to restore {what}")
    return node


def reply_then(call: Call, node: Node, follow_up: FollowUp) -> dict[str, Any]:
    """The machine as it was before the follow-up work, which is what MAAS answers."""
    view = views.node(call.world, node)
    follow_up()
    return view
