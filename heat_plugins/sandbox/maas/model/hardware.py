"""What machines report from outside the API, and when."""

import base64
from collections.abc import Callable

from heat_plugins.sandbox.maas.model import boots, layouts, lookup, networking, results
from heat_plugins.sandbox.maas.model.nodes import Node
from heat_plugins.sandbox.maas.model.region import Tag, User
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.model.world import Lasting, World

Step = Callable[[World, Node], None]

RELEASE_TIMEOUT = 300


def expect(world: World, node: Node, seconds: float | None, step: Step) -> None:
    """Have a step happen later, unless the machine's status changes first."""
    if seconds is not None:
        world.later(seconds, Lasting(_happen, world, node, node.epoch, step))


def _happen(world: World, node: Node, epoch: int, step: Step) -> None:
    if node.epoch == epoch:
        step(world, node)


def testing(world: World, node: Node) -> None:
    _report_inventory(world, node)
    world.set_status(node, Status.TESTING)


def commissioned(world: World, node: Node) -> None:
    if node.status is Status.COMMISSIONING:
        _report_inventory(world, node)
    results.finish(world, node, "Testing", "Passed")
    world.log(node, "INFO", "Ready")
    world.log(node, "DEBUG", "Powering off")
    node.owner = None
    boots.switch(world, node, "off")
    world.set_status(node, Status.READY)


def commissioning_failed(world: World, node: Node) -> None:
    results.finish(world, node, "Commissioning", "Failed", "The script exited with status 1\n")
    results.finish(world, node, "Testing", "Aborted")
    world.log(node, "INFO", "Failed commissioning")
    node.owner = None
    world.set_status(node, Status.FAILED_COMMISSIONING)


def testing_failed(world: World, node: Node) -> None:
    if node.status is Status.COMMISSIONING:
        _report_inventory(world, node)
    results.finish(world, node, "Testing", "Failed", "The test exited with status 1\n")
    world.log(node, "INFO", "Failed testing")
    world.set_status(node, Status.FAILED_TESTING)


def serve_user_data(node: Node) -> None:
    node.user_data_served = None if node.user_data is None else _served(node.user_data)


def deployed(world: World, node: Node) -> None:
    boots.switch(world, node, "on")
    node.netboot, node.holds_data, node.fault = False, True, ""
    # MAAS says Deployed as the new system starts, and not once its services have.
    boots.restart(world, node)
    serve_user_data(node)
    results.finish(world, node, "Installation", "Passed", "Installation finished.\n")
    image = f"{node.osystem}/{node.distro_series}/{node.architecture}"
    world.log(node, "INFO", "Image Deployed", f"deployed {image}")
    world.set_status(node, Status.DEPLOYED)
    world.log(node, "INFO", "Deployed")


def deployment_failed(world: World, node: Node) -> None:
    boots.switch(world, node, "on")
    results.finish(world, node, "Installation", "Failed", "curtin: Installation failed\n")
    world.log(node, "ERROR", "Node installation failure", "'curtin' curtin command install")
    reason = "Installation failed (refer to the installation log for more information)."
    _mark_failed(world, node, Status.FAILED_DEPLOYMENT, reason)


def deployment_timed_out(world: World, node: Node) -> None:
    results.finish(world, node, "Installation", "Aborted")
    _mark_failed(world, node, Status.FAILED_DEPLOYMENT, "time-out during deployment")


def erased(world: World, node: Node) -> None:
    results.finish(world, node, "Release", "Passed")
    if node.last_release["erase"]:
        node.counts["erasures"] += 1
        node.holds_data = False
        for drive in node.drives:
            drive.cleared += 1
    begin_release(world, node)
    released(world, node)


def erase_failed(world: World, node: Node) -> None:
    results.finish(world, node, "Release", "Failed", "The script exited with status 1\n")
    if node.status is Status.DISK_ERASING:
        _mark_failed(world, node, Status.FAILED_DISK_ERASING, "Failed to erase disks.")
    else:
        _mark_failed(world, node, Status.FAILED_RELEASING, "Failed to release machine.")


def begin_release(world: World, node: Node) -> None:
    """The first half of a release, which stays done even if the BMC then fails."""
    if node.status is not Status.RELEASING:
        world.set_status(node, Status.RELEASING)
    world.fleet.change(node, agent_name="")
    node.osystem, node.distro_series, node.hwe_kernel = "", "", None
    node.netboot, node.enable_hw_sync, node.license_key = True, False, ""
    node.storage.give_back()
    results.finish(world, node, "Installation", "Aborted")
    world.log(node, "INFO", "Releasing")
    for child in list(world.fleet.children.get(node, ())):
        remove_node(world, child)


def released(world: World, node: Node, *, decompose: bool = True) -> None:
    boots.switch(world, node, "off")
    networking.release_addresses(world, node)
    node.owner, node.annotations = None, {}
    node.freed_unerased |= node.holds_data
    passed = results.machine_status(node, "Commissioning") == "Passed"
    world.set_status(node, Status.READY if passed else Status.NEW)
    world.log(node, "INFO", "Released")
    if node.composed and decompose:
        remove_node(world, node)


def release_timed_out(world: World, node: Node) -> None:
    reason = "Node operation 'Releasing' timed out after 5 minutes."
    _mark_failed(world, node, Status.FAILED_RELEASING, reason)


def remove_node(world: World, node: Node) -> None:
    for child in list(world.fleet.children.get(node, ())):
        remove_node(world, child)
    while node.interfaces:
        networking.remove_interface(world, node.interfaces[-1])
    world.snippets = [each for each in world.snippets if each.node != node.system_id]
    world.note_change(node, "Deleted")
    world.fleet.remove(node)


def _mark_failed(world: World, node: Node, status: Status, reason: str) -> None:
    node.error_description = reason
    world.log(node, "ERROR", "Marking node failed", reason, "mark_failed")
    world.set_status(node, status)


def _served(user_data: str) -> bytes:
    """User data is decoded when the machine asks for it, and only if it is valid base64."""
    raw = user_data.encode()
    try:
        return base64.b64decode(raw.replace(b"\n", b""), validate=True)
    except ValueError:
        return raw


def _report_inventory(world: World, node: Node) -> None:
    inventory = node.inventory = world.inventories.get(node.hostname, node.inventory)
    world.fleet.change(node, cpu_count=inventory.cpu_count, memory=inventory.memory)
    node.architecture = node.architecture or "amd64/generic"
    if not node.cabled:
        node.cabled = [(nic.name, nic.mac) for nic in node.interfaces if nic.type == "physical"]
        high, low = divmod(node.serial, 256)
        for index in range(len(node.cabled), inventory.nics):
            node.cabled.append((f"eth{index}", f"52:54:01:{high:02x}:{low:02x}:{index:02x}"))
    if not node.skip_networking:
        networking.discover(world, node)
        if (seconds := world.durations["lease_seconds"]) != 0:
            networking.give_leases(world, node)
        if seconds:
            world.later(seconds, Lasting(networking.expire_leases, node))
    if not node.skip_storage:
        layouts.discover(world, node)
    results.finish(world, node, "Commissioning", "Passed")
    for name in ("20-maas-03-machine-resources", "50-maas-01-commissioning"):
        world.log(node, "DEBUG", "Script result", f"{name} changed status to 'Passed'")
    # MAAS makes these for itself the first time that a machine reports.
    if not lookup.first(world.tags, name="virtual"):
        world.tags.append(Tag(world.next_id("tag"), "virtual"))
    world.users.setdefault("maas-init-node", User("maas-init-node", "node-init-user@localhost"))


_BEING_COMMISSIONED = (Status.COMMISSIONING, Status.TESTING)
_BEING_RELEASED = (Status.DISK_ERASING, Status.RELEASING)

# Each step that can be ordered by name, and the statuses in which it can happen.
STEPS: dict[str, tuple[Step, tuple[Status, ...]]] = {
    "commissioned": (commissioned, _BEING_COMMISSIONED),
    "commissioning-failed": (commissioning_failed, (Status.COMMISSIONING,)),
    "testing-failed": (testing_failed, _BEING_COMMISSIONED),
    "deployed": (deployed, (Status.DEPLOYING,)),
    "deployment-failed": (deployment_failed, (Status.DEPLOYING,)),
    "deployment-timed-out": (deployment_timed_out, (Status.DEPLOYING,)),
    "erased": (erased, _BEING_RELEASED),
    "erase-failed": (erase_failed, _BEING_RELEASED),
    "powered-on": (boots.switched_on, tuple(Status)),
    "powered-off": (boots.halted, tuple(Status)),
    "loses-power": (boots.loses_power, tuple(Status)),
    "booted": (boots.booted, (Status.DEPLOYED,)),
    "hangs": (boots.hangs, (Status.DEPLOYED,)),
    "corrupted": (boots.is_corrupted, (Status.DEPLOYED,)),
    "recovers": (boots.recovers, tuple(Status)),
    "hardware-synced": (layouts.find_drives, (Status.DEPLOYED,)),
    "released": (released, (Status.RELEASING,)),
    "release-timed-out": (release_timed_out, (Status.RELEASING,)),
}
