"""Enlisting, commissioning, editing and deleting machines."""

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.api import access, node_fields
from heat_plugins.sandbox.maas.forms import REQUIRED, normal_mac, not_a_choice
from heat_plugins.sandbox.maas.model import hardware, lifecycle, lookup, networking, results, seed
from heat_plugins.sandbox.maas.model.nodes import CONTROLLER, MACHINE, Node
from heat_plugins.sandbox.maas.model.region import Script
from heat_plugins.sandbox.maas.model.status import COMMISSIONABLE, Status
from heat_plugins.sandbox.maas.replies import Refusal, Reply
from heat_plugins.sandbox.maas.routing import ANONYMOUS, Call, route
from heat_plugins.sandbox.maas.views import nodes as views
from heat_plugins.sandbox.maas.views.region import View

ONE = "machines/{node}/"

_NO_POWER_TYPE = "Unconfigured power type. Please configure the power type and try again."
_SHOWN_TO_ANYONE = (
    "architecture domain fqdn hostname node_type power_state power_type resource_uri status "
    "status_action status_message status_name system_id zone"
)


@route("POST", "machines/", anonymous=True)
def create(call: Call) -> View:
    form, world = call.form, call.world
    macs = node_fields.macs(call)
    values = node_fields.machine(call, None)
    power_type = values["power_type"]
    parameters = node_fields.power_parameters(call, None, power_type)
    deployed = call.user.is_superuser and form.boolean("deployed")
    if power_type != "ipmi" and not deployed:
        form.require("architecture")
        if not any(form.many("mac_addresses")):
            form.error("mac_addresses", REQUIRED)
    if power_type == "manual" and not macs:
        form.error("power_type", "Can't set power type to manual without network interfaces")
    form.check()
    node_fields.check_bmc_is_new(call, None, parameters)
    wanted = call.user.is_superuser and not deployed and form.checkbox("commission", True)
    scripts, tests = _commissioning_scripts(call)
    # Bad commissioning options are not reported: the machine just stays New.
    wanted = wanted and not form.errors
    if deployed:
        values |= {"status": Status.DEPLOYED, "owner": call.user, "holds_data": True}
    node = world.new_node(**values)
    seed.set_power_parameters(world, node, parameters)
    for index, mac in enumerate(macs):
        networking.add_interface(world, node, f"eth{index}", mac)
    if wanted and not power_type:
        hardware.remove_node(world, node)
        raise Refusal(500, _NO_POWER_TYPE)
    if wanted:
        return _commission(call, node, scripts, tests)
    view = views.node(world, node)
    if call.user is ANONYMOUS:
        view = {name: view[name] for name in _SHOWN_TO_ANYONE.split()}
        del view["domain"]["resource_uri"], view["zone"]["resource_uri"]
    return view


@route("GET", ONE)
def read(call: Call) -> View:
    return views.node(call.world, access.viewable(call))


@route("PUT", ONE)
def update(call: Call) -> View:
    node = access.administrable(call)
    values = node_fields.machine(call, node)
    parameters = node_fields.power_parameters(call, node, values["power_type"])
    call.form.check()
    node_fields.check_bmc_is_new(call, node, parameters)
    call.world.fleet.change(node, **values)
    seed.set_power_parameters(call.world, node, parameters)
    return views.node(call.world, node)


@route("DELETE", ONE)
def delete(call: Call) -> Reply:
    hardware.remove_node(call.world, access.administrable(call))
    return replies.deleted()


@route("POST", ONE, "commission")
def commission(call: Call) -> View:
    node = access.administrable(call)
    scripts, tests = _commissioning_scripts(call)
    if node.status not in COMMISSIONABLE:
        text = "Commission is not available because of the current state of the node."
        call.form.error("__all__", text)
    call.form.check()
    if not node.power_type:
        raise Refusal(500, _NO_POWER_TYPE)
    return _commission(call, node, scripts, tests)


@route("POST", ONE, "test")
def test(call: Call) -> View:
    """Only for a machine that has failed its tests; MAAS allows it in more statuses."""
    node = access.administrable(call)
    _, tests = _commissioning_scripts(call)
    if node.status is not Status.FAILED_TESTING:
        call.form.error(
            "__all__", "Test is not available because of the current state of the node."
        )
    call.form.check()
    if not tests:
        raise Refusal(400, "No testing scripts found!")
    return access.reply_then(call, node, lifecycle.test(call.world, node, call.user, tests))


@route("POST", ONE, "override_failed_testing")
def override_failed_testing(call: Call) -> View:
    node = access.administrable(call)
    if node.status is not Status.FAILED_TESTING:
        raise Refusal(
            409, "Unable to override node status. Node is not in 'Failed testing' status."
        )
    node.owner = None
    call.world.set_status(node, Status.READY)
    return views.node(call.world, node)


@route("GET", ONE, "power_parameters")
def power_parameters(call: Call) -> View:
    node = access.viewable(call)
    call.need_admin()
    return node.power_parameters


@route("GET", "machines/", "power_parameters", admin=True)
def all_power_parameters(call: Call) -> View:
    wanted = set(call.form.many("id"))
    machines = call.world.fleet.of_type(MACHINE)
    return {
        node.system_id: node.power_parameters
        for node in machines
        if not wanted or node.system_id in wanted
    }


@route("GET", "machines/", "is_registered", anonymous=True)
def is_registered(call: Call) -> bool:
    nic = call.world.fleet.by_mac.get(normal_mac(call.form.demand("mac_address")) or "")
    return nic is not None and nic.node.status is not Status.NEW


@route("POST", "machines/", "set_zone", admin=True)
def set_zone(call: Call) -> None:
    call.form.require("zone")
    zone = call.form.reference("zone", lambda name: lookup.first(call.world.zones, name=name))
    call.form.check()
    for system_id in call.form.many("nodes"):
        if zone and (node := call.world.fleet.by_id.get(system_id)):
            node.zone = zone


@route("GET", "rackcontrollers/{node}/")
def controller(call: Call) -> View:
    return views.node(call.world, access.viewable(call, CONTROLLER))


@route("GET", "nodes/{node}/")
def any_node(call: Call) -> View:
    return views.node(call.world, access.viewable(call, None))


def chosen_scripts(call: Call, name: str, script_type: int) -> list[Script]:
    form = call.form
    names = [word for word in form.words(name) if word != "none"]
    for word in names:
        if not results.select(call.world, script_type, [word]):
            form.error(name, not_a_choice(word))
    return results.select(call.world, script_type, names)


def _commissioning_scripts(call: Call) -> tuple[list[Script], list[Script]]:
    world, form = call.world, call.form
    chosen = chosen_scripts(call, "commissioning_scripts", results.COMMISSIONING)
    everything = not form.words("commissioning_scripts")
    scripts = [
        script
        for script in lookup.having(world.scripts, type=results.COMMISSIONING)
        if script.default or script in chosen or (everything and "noauto" not in script.tags)
    ]
    if form.words("testing_scripts"):
        return scripts, chosen_scripts(call, "testing_scripts", results.TESTING)
    return scripts, results.select(world, results.TESTING, ["commissioning"])


def _commission(call: Call, node: Node, scripts: list[Script], tests: list[Script]) -> View:
    node.skip_networking = call.form.checkbox("skip_networking")
    node.skip_storage = call.form.checkbox("skip_storage")
    follow_up = lifecycle.commission(call.world, node, call.user, scripts, tests)
    return access.reply_then(call, node, follow_up)
