"""Deploying, releasing, and what else an owner does to a machine."""

import json
import re

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.api import access, allocation
from heat_plugins.sandbox.maas.api.machines import ONE, chosen_scripts
from heat_plugins.sandbox.maas.forms import not_one_of, too_long
from heat_plugins.sandbox.maas.model import boots, hardware, images, lifecycle, results
from heat_plugins.sandbox.maas.model.nodes import DEVICE, MACHINE, Node
from heat_plugins.sandbox.maas.model.status import ACQUIRED, RELEASABLE, Status
from heat_plugins.sandbox.maas.replies import Refusal, invalid, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as views
from heat_plugins.sandbox.maas.views.region import View


@route("POST", ONE, "deploy")
def deploy(call: Call) -> View:
    form, node = call.form, access.editable(call)
    if form.boolean("install_rackd"):
        text = "Deploying a machine as a rackd has been disabled and it's not supported anymore."
        raise Refusal(400, text)
    vm_host = form.boolean("install_kvm") or form.boolean("register_vmhost")
    if vm_host and not call.user.is_superuser:
        raise Refusal(403, "Only administratros can deploy VM hosts")
    ephemeral, hw_sync = form.boolean("ephemeral_deploy"), form.boolean("enable_hw_sync")
    if node.status not in (Status.READY, Status.ALLOCATED):
        raise Refusal(409, f"Can't deploy a machine that is in the '{node.status.label}' state")
    osystem, series, kernel = _image(call, node)
    license_key = form.text("license_key")
    if hw_sync and osystem not in ("ubuntu", "centos", "rhel", "ol", "custom"):
        raise invalid(
            "enable_hw_sync", "Hardware sync is only supported for Linux based image deploys."
        )
    if license_key and osystem != "windows":
        raise invalid("license_key", "Invalid license key.")
    _check_deployable(call, node, ephemeral)
    if ephemeral and not images.runs_in_memory(call.world, osystem, series):
        text = f"Deployment to memory not supported for {osystem}/{series} on {node.architecture}"
        raise Refusal(400, text)
    if node.status is Status.READY:
        allocation.take(call, node)
    node.osystem, node.distro_series, node.hwe_kernel = osystem, series, kernel
    node.ephemeral_deploy, node.enable_hw_sync = ephemeral, hw_sync
    node.license_key, node.enable_kernel_crash_dump = license_key, _crash_dump(call, node)
    return _start(call, node)


def _crash_dump(call: Call, node: Node) -> bool:
    """A machine that is too small goes without, and the request does not fail."""
    name = "enable_kernel_crash_dump"
    wanted = call.form.boolean(name) if call.form.text(name) else call.world.config[name]
    large = node.cpu_count >= 4 and node.memory >= 6 * 1024
    return bool(wanted and large and call.world.version not in ("3.4", "3.5"))


@route("POST", ONE, "power_on")
def power_on(call: Call) -> View:
    node = access.editable(call)
    if node.owner is None:
        raise Refusal(409, "Can't start node: it hasn't been allocated.")
    if node.status is Status.ALLOCATED:
        _check_deployable(call, node, node.ephemeral_deploy)
        return _start(call, node)
    if node.status is Status.DEPLOYED and node.ephemeral_deploy:
        return _start(call, node)
    # Whatever comes with the request takes the place of the user data, even nothing.
    node.user_data = call.form.raw("user_data") or None
    if node.status is Status.DEPLOYED:
        hardware.serve_user_data(node)
    return access.reply_then(call, node, lambda: lifecycle.power_on(call.world, node))


@route("POST", ONE, "power_off")
def power_off(call: Call) -> View | None:
    node = access.editable(call)
    if node.power_type == "manual":
        return None
    soft = call.form.text("stop_mode") == "soft"
    return access.reply_then(call, node, lambda: lifecycle.power_off(call.world, node, soft=soft))


@route("GET", ONE, "query_power_state")
def query_power_state(call: Call) -> View:
    node = access.viewable(call)
    lifecycle.reach_bmc(call.world, node)
    boots.poll(call.world, node)
    return {"state": node.power_state}


@route("POST", ONE, "abort")
def abort(call: Call) -> View:
    node = access.editable(call)
    return access.reply_then(call, node, lifecycle.abort(call.world, node, call.user))


@route("POST", ONE, "release")
def release(call: Call) -> View:
    form, node = call.form, access.editable(call)
    # 3.4 has no release scripts, and reads the kind of erase only together with ``erase``.
    old = call.world.version == "3.4"
    scripts = [] if old else [s.name for s in chosen_scripts(call, "scripts", results.RELEASE)]
    form.check()
    if node.status in (Status.READY, Status.RELEASING):
        return views.node(call.world, node)
    if node.status not in RELEASABLE:
        state = node.status.label
        raise Refusal(409, f"Machine cannot be released in its current state ('{state}').")
    flags = {name: form.checkbox(name) for name in ("erase", "secure_erase", "quick_erase")}
    if (flags["erase"] if old else any(flags.values())) and "wipe-disks" not in scripts:
        scripts.append("wipe-disks")
    node.last_release = dict(flags)
    follow_up = lifecycle.release(call.world, node, call.user, scripts, form.text("comment"))
    return access.reply_then(call, node, follow_up)


@route("POST", "machines/", "release")
def release_many(call: Call) -> list[str]:
    fleet, wanted = call.world.fleet, dict.fromkeys(call.form.many("machines"))
    if unknown := [key for key in wanted if key not in fleet.by_id]:
        raise Refusal(400, f"Unknown machine(s): {', '.join(unknown)}.")
    nodes = [fleet.by_id[key] for key in wanted]
    if barred := [
        node.system_id
        for node in nodes
        if node.locked or node.type != MACHINE or not node.visible_to(call.user)
    ]:
        text = "You don't have the required permission to release the following machine(s)"
        raise Refusal(403, f"{text}: {', '.join(barred)}.")
    nodes = [node for node in nodes if node.status is not Status.READY]
    if stuck := [node for node in nodes if node.status not in RELEASABLE]:
        listed = ", ".join(f"{node.system_id} ('{node.status.label}')" for node in stuck)
        raise Refusal(409, f"Machine(s) cannot be released in their current state: {listed}.")
    for node in nodes:
        node.last_release = {}
    for follow_up in [lifecycle.release(call.world, node, call.user, []) for node in nodes]:
        follow_up()
    return [node.system_id for node in nodes]


@route("POST", ONE, "lock")
@route("POST", ONE, "unlock")
def lock(call: Call) -> View:
    node, locking = access.viewable(call), call.request.op == "lock"
    if node.locked == locking:
        raise Refusal(409, "Machine is already locked" if locking else "Machine is not locked")
    if locking and node.status not in (Status.DEPLOYING, Status.DEPLOYED):
        raise Refusal(409, "Can't lock, node is not deployed or deploying")
    node.locked = locking
    return views.node(call.world, node)


@route("POST", ONE, "mark_broken")
def mark_broken(call: Call) -> View:
    world, node = call.world, access.editable(call)
    if node.owner is not call.user:
        raise Refusal(403)
    node.error_description = call.form.text("comment")
    world.log_request(node, call.user, "User marking node broken", node.error_description)
    lifecycle.mark_broken(world, node)
    return access.reply_then(call, node, lambda: boots.switch(world, node, "off"))


@route("POST", ONE, "rescue_mode")
def rescue_mode(call: Call) -> View:
    """Only for a deployed machine, and at once; MAAS allows it in more statuses."""
    node = access.administrable(call)
    if node.status is not Status.DEPLOYED:
        raise Refusal(409, f"The simulator rescues no machine that is {node.status.label}.")
    node.owner, node.earlier_status = call.user, node.status
    call.world.set_status(node, Status.RESCUE_MODE)
    return access.reply_then(call, node, lambda: lifecycle.switch_power(call.world, node, "on"))


@route("POST", ONE, "exit_rescue_mode")
def exit_rescue_mode(call: Call) -> View:
    node = access.administrable(call)
    if node.status is not Status.RESCUE_MODE:
        raise Refusal(409, f"The machine is {node.status.label}, and not in rescue mode.")
    call.world.set_status(node, node.earlier_status)
    boots.restart(call.world, node)
    return views.node(call.world, node)


@route("POST", ONE, "mark_fixed")
def mark_fixed(call: Call) -> View:
    node = access.administrable(call)
    if node.status is not Status.BROKEN:
        raise Refusal(409, "Can't mark a non-broken node as 'Ready'.")
    lifecycle.mark_fixed(call.world, node)
    return views.node(call.world, node)


@route("POST", ONE, "set_workload_annotations")
@route("POST", ONE, "set_owner_data")
def annotate_machine(call: Call) -> View:
    return _annotate(call, access.editable(call))


@route("POST", "devices/{node}/", "set_workload_annotations")
@route("POST", "devices/{node}/", "set_owner_data")
def annotate_device(call: Call) -> View:
    return _annotate(call, access.editable(call, DEVICE))


def _annotate(call: Call, node: Node) -> View:
    if node.owner is not call.user:
        raise Refusal(409, "Cannot set workload annotation: it hasn't been acquired.")
    given = {key: call.form.raw(key) for key in call.form.fields}
    for key in filter(given.get, given):
        if not re.fullmatch(r"[\w.-]+", key):
            raise Refusal(500, "Invalid character in key name")
        if len(key) > 255:
            raise unsaveable("key", too_long(key))
    node.annotations = {key: value for key, value in (node.annotations | given).items() if value}
    return views.node(call.world, node)


def _image(call: Call, node: Node) -> tuple[str, str, str | None]:
    world, form = call.world, call.form
    asked = form.text("distro_series")
    osystem, _, series = (asked or world.config["default_distro_series"]).rpartition("/")
    series = {version: name for name, version in images.UBUNTU.items()}.get(series, series)
    offered = images.deployable(world)
    found = [
        name
        for name in offered
        if name.endswith(f"/{series}") and osystem in ("", name.split("/")[0])
    ]
    if not found:
        raise invalid("distro_series", not_one_of(asked, "distro_series", ["", *offered]))
    image = found[0]
    osystem = image.split("/")[0]
    if osystem == "custom":
        image = next(it.base_image for it in world.boot_resources if it.name in (series, image))
    if not image.startswith("ubuntu/"):
        image = f"ubuntu/{world.config['commissioning_distro_series']}"
    return osystem, series, _kernel(call, node, image)


def _kernel(call: Call, node: Node, image: str) -> str:
    kernels = images.kernels(call.world, image, node.architecture)
    kernel, least = call.form.text("hwe_kernel"), node.min_hwe_kernel
    recent = [each for each in kernels if images.age(each) >= images.age(least)]
    # A name that does not look like a kernel's is dropped without a word.
    if not kernel.startswith(("ga-", "hwe-")):
        if least and not recent:
            text = f"has no kernels available which meet min_hwe_kernel({least})."
            raise invalid("hwe_kernel", f"{image.partition('/')[2]} {text}")
        default = f"ga-{images.UBUNTU.get(image.partition('/')[2])}"
        kernel = min(recent, key=images.age) if least else default
    if kernel not in kernels:
        raise invalid(
            "hwe_kernel", f"{kernel} is not available for {image} on {node.architecture}."
        )
    if kernel not in recent:
        text = f"is older than minimal kernel required by the machine ({least})."
        raise invalid("hwe_kernel", f"chosen kernel ({kernel}) {text}")
    return kernel


def _check_deployable(call: Call, node: Node, ephemeral: bool) -> None:
    problems = {}
    if all(link.mode == "link_up" for link in node.links):
        problems["network"] = ["Node must be configured to use a network"]
    elif not ephemeral and "/" not in node.storage.mount_points(node.status in ACQUIRED):
        problems["storage"] = ["Mount the root '/' filesystem to be able to deploy this node."]
    if problems:
        raise Refusal(400, json.dumps(problems), replies.BARE_JSON)
    if not call.world.rack_up and node.power_type != "manual":
        raise Refusal(500, f"Error determining BMC task queue for machine {node.system_id}")


def _start(call: Call, node: Node) -> View:
    user_data = call.form.raw("user_data") or None
    return access.reply_then(call, node, lifecycle.deploy(call.world, node, call.user, user_data))
