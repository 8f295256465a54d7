"""Allocating a machine."""

from collections.abc import Iterable

from heat_plugins.sandbox.maas.api.constraints import Constraints
from heat_plugins.sandbox.maas.forms import too_long
from heat_plugins.sandbox.maas.model import lifecycle, networking, seed
from heat_plugins.sandbox.maas.model.nodes import MACHINE, Node
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.replies import Refusal, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as views
from heat_plugins.sandbox.maas.views.region import View

_OPTIONS = ("name", "agent_name", "comment", "dry_run", "verbose")
_BRIDGING = ("bridge_all", "bridge_type", "bridge_stp", "bridge_fd")


@route("POST", "machines/", "allocate")
def allocate(call: Call) -> View:
    form = call.form
    if call.request.is_json:
        raise Refusal(500, "'dict' object has no attribute 'lists'")
    dry_run, verbose = form.boolean("dry_run"), form.boolean("verbose")
    constraints = Constraints(call.world, form, _OPTIONS + _BRIDGING)
    form.check()
    constraints.any_of("name", constraints.given("name"), lambda node: [node.hostname, node.fqdn])
    matches = (
        node for node in _candidates(call) if node.visible_to(call.user) and constraints.allow(node)
    )
    node = next(matches, None)
    named = form.text("system_id") or form.text("name")
    if node is None and call.world.composes and not (named or dry_run):
        hostname = f"vm-{call.world.next_id('hostname vm'):03}"
        values = {"hostname": hostname, "distro_series": "", "architecture": "amd64/generic"}
        node = seed.add_machine(
            call.world, "Ready", "", "", power_type="ipmi", composed=True, **values
        )
    if node is None:
        raise Refusal(409, _no_match(call, constraints))
    by_type: View = {}
    for device, label in (constraints.disks_of(node) or {}).items():
        if label:
            by_type.setdefault("storage", {}).setdefault(label, []).append(device)
    if interfaces := constraints.interfaces_of(node):
        by_type["interfaces"] = interfaces
    if verbose:
        every = [node, *matches]
        for kind, of in (
            ("storage", constraints.disks_of),
            ("interfaces", constraints.interfaces_of),
        ):
            by_type[f"verbose_{kind}"] = {each.serial: of(each) for each in every if of(each)}
    if not dry_run:
        take(call, node)
    return views.node(call.world, node) | {"constraints_by_type": by_type}


def take(call: Call, node: Node) -> None:
    """Allocate a chosen machine, with the options that allocate and deploy share."""
    form = call.form
    agent_name, bridged = form.raw("agent_name"), form.boolean("bridge_all")
    if len(agent_name) > 255:
        raise unsaveable("agent_name", too_long(agent_name))
    params = {
        "bridge_type": form.text("bridge_type", "standard"),
        "bridge_stp": form.boolean("bridge_stp"),
        "bridge_fd": form.integer("bridge_fd") or 0,
    }
    lifecycle.allocate(call.world, node, call.user, agent_name, form.text("comment"))
    if bridged:
        networking.bridge_all(call.world, node, params)


def _candidates(call: Call) -> Iterable[Node]:
    fleet = call.world.fleet
    if system_id := call.form.text("system_id"):
        node = fleet.by_id.get(system_id)
    elif name := call.form.text("name"):
        node = fleet.by_hostname.get(name.partition(".")[0])
    else:
        return fleet.ready
    return [node] if node and node.type == MACHINE and node.status is Status.READY else []


def _no_match(call: Call, constraints: Constraints) -> str:
    if system_id := call.form.text("system_id"):
        return f"No machine with system ID {system_id} available."
    if not constraints.resolved:
        return "No machine available."
    given = list(call.form.fields.items())
    resolved = " ".join(f"{name}={value}" for name, value in sorted(constraints.resolved.items()))
    return f'No available machine matches constraints: {given} (resolved to "{resolved}")'
