"""What users start on a machine.

MAAS commits the new status and builds its reply before it talks to the BMC. So each action here
does the first part and returns the second, which may fail and leave the first part half undone.
"""

from collections.abc import Callable
from functools import partial

from heat_plugins.sandbox.maas.model import boots, hardware, layouts, networking, results
from heat_plugins.sandbox.maas.model.nodes import CONTROLLER, Node
from heat_plugins.sandbox.maas.model.region import Script, User
from heat_plugins.sandbox.maas.model.status import RELEASABLE, Status
from heat_plugins.sandbox.maas.model.world import World
from heat_plugins.sandbox.maas.replies import Refusal

FollowUp = Callable[[], None]

#: Seconds for which MAAS waits for a machine's power to change.
POWER_PATIENCE = 35

FAILURES = (
    "commissioning",
    "testing",
    "deployment",
    "deployment-hangs",
    "deployment-timeout",
    "erasing",
    "release",
    "release-timeout",
)


def nothing() -> None:
    """The follow-up of an action that has none."""


def reach_bmc(world: World, node: Node) -> None:
    if node.power_type == "manual":
        return
    if not world.rack_up and not node.bmc_reached:
        raise Refusal(503, f"No rack controllers can access the BMC of node {node.hostname}")
    if not world.rack_up:
        rack = next(world.fleet.of_type(CONTROLLER)).system_id
        text = f"Unable to connect to any rack controller {rack}; no connections available."
        raise Refusal(503, text, headers={"Retry-After": "10"})
    if node.bmc == "fails":
        raise Refusal(500, "BMC did not answer")
    node.bmc_reached = True


def switch_power(world: World, node: Node, state: str) -> None:
    reach_bmc(world, node)
    if state == "on" or node.bmc != "lags":
        boots.switch(world, node, state)


def power_on(world: World, node: Node) -> None:
    reach_bmc(world, node)
    boots.after(world, node, "power_seconds", boots.switched_on)


def power_off(world: World, node: Node, *, soft: bool) -> None:
    """Only IPMI has a soft way. MAAS waits a short while for it, and then reports a failure."""
    reach_bmc(world, node)
    if soft and node.power_type == "ipmi":
        boots.press_power_button(world, node)
        slow = (world.durations["shutdown_seconds"] or 0) > POWER_PATIENCE
        if node.power == "on" and (slow or not node.shutting_down):
            text = f"Failed to power {node.system_id}. BMC never transitioned from on to off."
            raise Refusal(500, text)
    elif node.bmc != "lags":
        boots.after(world, node, "power_seconds", boots.switched_off)


def mark_broken(world: World, node: Node) -> None:
    """It starts a release, which ends only for a machine that is off already."""
    if node.status in RELEASABLE:
        was = node.status
        hardware.begin_release(world, node)
        if node.power_state == "off" or node.power_type == "manual":
            hardware.released(world, node, decompose=False)
        node.earlier_status = was if node.owner else node.status
    else:
        node.owner, node.earlier_status = None, node.status
    world.set_status(node, Status.BROKEN)


def mark_fixed(world: World, node: Node) -> None:
    """The annotations stay, even on a machine that is Ready again."""
    node.error_description = ""
    node.script_sets = [each for each in node.script_sets if each.type != "Installation"]
    if node.earlier_status is Status.DEPLOYED:
        world.set_status(node, Status.DEPLOYED)
    else:
        networking.release_addresses(world, node)
        node.owner = None
        world.set_status(node, Status.READY)


def commission(
    world: World, node: Node, user: User, scripts: list[Script], tests: list[Script]
) -> FollowUp:
    before = node.status
    world.log_request(node, user, "User starting node commissioning")
    if not node.skip_networking:
        networking.clear(world, node)
    if not node.skip_storage:
        node.storage.clear()
    results.start(world, node, "Commissioning", scripts)
    results.start(world, node, "Testing", tests)
    node.owner = user
    world.set_status(node, Status.COMMISSIONING)
    world.log(node, "INFO", "Commissioning")

    def start() -> None:
        _or_revert(world, node, user, before, partial(switch_power, world, node, "on"))
        world.log(node, "DEBUG", "Powering on")
        node.counts["commissionings"] += 1
        seconds = world.durations["commission_seconds"]
        failure = world.fails(node, "commissioning", "testing")
        end = hardware.testing_failed if failure else hardware.commissioned
        if failure == "commissioning":
            hardware.expect(world, node, seconds, hardware.commissioning_failed)
        elif not tests or not seconds:
            hardware.expect(world, node, seconds, end)
        else:
            hardware.expect(world, node, seconds * 3 / 4, partial(_run_tests, seconds / 4, end))

    return start


def _run_tests(seconds: float, end: hardware.Step, world: World, node: Node) -> None:
    hardware.testing(world, node)
    hardware.expect(world, node, seconds, end)


def test(world: World, node: Node, user: User, tests: list[Script]) -> FollowUp:
    before = node.status
    world.log_request(node, user, "User starting node testing")
    results.start(world, node, "Testing", tests)
    node.owner = node.owner or user
    world.set_status(node, Status.TESTING)

    def start() -> None:
        _or_revert(world, node, user, before, partial(switch_power, world, node, "on"))
        seconds = world.durations["commission_seconds"]
        end = hardware.testing_failed if world.fails(node, "testing") else hardware.commissioned
        hardware.expect(world, node, seconds and seconds / 4, end)

    return start


def allocate(world: World, node: Node, user: User, agent_name: str, comment: str = "") -> None:
    world.log_request(node, user, "User acquiring node", comment)
    node.owner = user
    node.counts["allocations"] += 1
    node.storage.acquire()
    world.fleet.change(node, agent_name=agent_name)
    world.set_status(node, Status.ALLOCATED)


def deploy(world: World, node: Node, user: User, user_data: str | None) -> FollowUp:
    world.log_request(node, user, "User starting deployment")
    node.user_data, node.user_data_served = user_data, None
    results.start(world, node, "Installation", [])
    world.set_status(node, Status.DEPLOYING)
    world.log(node, "INFO", "Deploying")

    def prepare() -> None:
        networking.claim_addresses(world, node)
        reach_bmc(world, node)

    def start() -> None:
        _or_revert(world, node, user, Status.ALLOCATED, prepare)
        node.counts["installs"] += 1
        # The installer is told to clear every disk in the record, used by the layout or not.
        for drive in [] if node.ephemeral_deploy else layouts.recorded_drives(node):
            drive.cleared += 1
        seconds = world.durations["deploy_seconds"]
        hardware.expect(world, node, seconds and seconds / 10, boots.switched_on)
        failure = world.fails(node, "deployment", "deployment-hangs", "deployment-timeout")
        if failure != "deployment-hangs":
            ends = {None: hardware.deployed, "deployment": hardware.deployment_failed}
            hardware.expect(world, node, seconds, ends.get(failure, hardware.deployment_timed_out))

    return start


def release(
    world: World, node: Node, user: User, scripts: list[str], comment: str = ""
) -> FollowUp:
    if world.config["enable_disk_erasing_on_release"]:
        scripts = [*scripts, "wipe-disks"]
    node.counts["releases"] += 1
    node.last_release |= {"erase": "wipe-disks" in scripts, "scripts": scripts, "by": user.name}
    world.log_request(node, user, "User releasing node", comment)
    if scripts:
        return _run_release_scripts(world, node, scripts)
    before = node.status
    hardware.begin_release(world, node)
    if node.power_state == "off" or node.power_type == "manual":
        hardware.released(world, node)
        return nothing

    def stop() -> None:
        failure = world.fails(node, "release", "release-timeout")
        try:
            reach_bmc(world, node)
            if failure == "release":
                raise Refusal(500, "BMC did not answer")
        except Refusal:
            if not world.rack_up:
                node.power_state = "unknown"
            world.set_status(node, before)
            raise
        seconds = world.durations["release_seconds"]
        if failure:
            hardware.expect(world, node, seconds, hardware.release_timed_out)
        elif node.bmc == "lags":
            hardware.expect(world, node, hardware.RELEASE_TIMEOUT, hardware.release_timed_out)
        else:
            hardware.expect(world, node, seconds, hardware.released)

    return stop


def abort(world: World, node: Node, user: User) -> FollowUp:
    outcomes = {
        Status.COMMISSIONING: ("commissioning", Status.NEW),
        Status.TESTING: ("testing", Status.NEW),
        Status.DEPLOYING: ("deployment", Status.ALLOCATED),
        Status.DISK_ERASING: ("disk erasing", Status.FAILED_DISK_ERASING),
    }
    if node.status not in outcomes:
        where = f"node {node.system_id} is in state {node.status.label}"
        raise Refusal(409, f"Cannot abort in current state: {where}.")
    what, after = outcomes[node.status]
    world.log_request(node, user, f"User aborting {what}")
    world.log(node, "INFO", f"Aborted {what}")
    if after is Status.NEW:
        node.owner = None

    def stop() -> None:
        switch_power(world, node, "off")
        for kind in ("Commissioning", "Testing", "Installation", "Release"):
            results.finish(world, node, kind, "Aborted")
        world.set_status(node, after)

    return stop


def _run_release_scripts(world: World, node: Node, scripts: list[str]) -> FollowUp:
    # MAAS counts the scripts, so a wipe that is asked for twice runs under Releasing.
    wipe_only = scripts == ["wipe-disks"]
    results.start(world, node, "Release", results.select(world, results.RELEASE, scripts))
    world.set_status(node, Status.DISK_ERASING if wipe_only else Status.RELEASING)

    def start() -> None:
        try:
            switch_power(world, node, "on")
        except Refusal:
            failed = Status.FAILED_DISK_ERASING if wipe_only else Status.FAILED_RELEASING
            world.set_status(node, failed)
            raise
        end = hardware.erase_failed if world.fails(node, "erasing") else hardware.erased
        hardware.expect(world, node, world.durations["erase_seconds"], end)

    return start


def _or_revert(world: World, node: Node, user: User, before: Status, action: FollowUp) -> None:
    try:
        action()
    except Refusal:
        reason = (
            f"({user.name}) - Aborting {node.status.name} and reverting to {before.name}. "
            "Unable to power control the node. Please check power credentials."
        )
        for kind in ("Commissioning", "Testing", "Installation"):
            results.finish(world, node, kind, "Aborted")
        world.log(node, "WARNING", "Failed to query node's BMC", reason)
        world.set_status(node, before)
        raise
