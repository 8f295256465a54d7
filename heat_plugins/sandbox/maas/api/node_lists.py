"""The lists of machines, devices and controllers, which share their filters."""

from collections.abc import Iterable

from heat_plugins.sandbox.maas.api.constraints import Constraints, Values
from heat_plugins.sandbox.maas.forms import normal_mac, not_a_choice
from heat_plugins.sandbox.maas.model.nodes import CONTROLLER, DEVICE, MACHINE, Node
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.replies import Refusal
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as views
from heat_plugins.sandbox.maas.views.region import View

_TYPES = {"machines": MACHINE, "devices": DEVICE, "rackcontrollers": CONTROLLER}
_STATUSES = {status.name.lower(): status for status in Status}
_STATUS_NAMES = {status: name for name, status in _STATUSES.items()}

# Each also exists with not_ in front. Values match exactly, the empty one too.
_EXACT: dict[str, Values] = {
    "id": lambda node: [node.system_id],
    "system_id": lambda node: [node.system_id],
    "hostname": lambda node: [node.hostname],
    "agent_name": lambda node: [node.agent_name],
    "status": lambda node: [_STATUS_NAMES[node.status]],
    "domain": lambda node: [node.domain.name],
    "owner": lambda node: [node.owner and node.owner.name],
    "power_state": lambda node: [node.power_state],
    "mac_address": lambda node: [nic.mac for nic in node.interfaces],
}
_FILTERS = {prefix + name: values for name, values in _EXACT.items() for prefix in ("", "not_")}


@route("GET", "machines/")
@route("GET", "devices/")
@route("GET", "rackcontrollers/")
def nodes(call: Call) -> list[View]:
    form, world = call.form, call.world
    if "simple_status" in form:
        raise Refusal(500, "Cannot resolve keyword 'simple_status' into field.")
    constraints = Constraints(world, form, _FILTERS)
    for name, values in _FILTERS.items():
        constraints.any_of(name, form.many(name), values)
    for name in ("status", "not_status"):
        for value in set(form.many(name)) - _STATUSES.keys():
            form.error(name, not_a_choice(value))
    for value in set(form.many("owner")) - world.users.keys():
        form.error("owner", f"No such owner: '{value}'.")
    for value in form.many("mac_address"):
        if not normal_mac(value):
            form.error("mac_address", f"'{value}' is not a valid MAC address.")
    form.check()
    return _shown(call, filter(constraints.allow, _candidates(call)))


@route("GET", "machines/", "list_allocated")
def list_allocated(call: Call) -> list[View]:
    allocated = call.world.fleet.by_status[Status.ALLOCATED]
    return _shown(call, (node for node in allocated if node.owner is call.user))


def _shown(call: Call, found: Iterable[Node]) -> list[View]:
    wanted = _TYPES[call.request.path.split("/")[-2]]
    visible = {node for node in found if node.type == wanted and node.visible_to(call.user)}
    return [views.node(call.world, node) for node in sorted(visible, key=lambda node: node.serial)]


def _candidates(call: Call) -> Iterable[Node]:
    """Narrow the search by whichever index applies."""
    form, fleet = call.form, call.world.fleet
    for name, index in (
        ("id", fleet.by_id),
        ("system_id", fleet.by_id),
        ("hostname", fleet.by_hostname),
    ):
        if name in form:
            return [index[key] for key in form.many(name) if key in index]
    if "agent_name" in form:
        return [node for key in form.many("agent_name") for node in fleet.by_agent.get(key, ())]
    if "status" in form:
        return [node for key in form.many("status") for node in fleet.by_status[_STATUSES[key]]]
    return fleet.by_id.values()
