"""A machine's power and its boots, and what MAAS knows of them.

MAAS shows the power state that it last read. So a change that it did not make itself shows only
after its next poll of the BMC, and a BMC that does not answer shows as ``error``.
"""

from collections.abc import Callable

from heat_plugins.sandbox.maas.model.nodes import Node
from heat_plugins.sandbox.maas.model.world import Lasting, World

Step = Callable[[World, Node], None]

#: A fault that a reboot cures, and one that only a new install does.
HUNG, CORRUPT = "hung", "corrupt"


def after(world: World, node: Node, duration: str, step: Step) -> None:
    """Have a step happen after that long, unless the machine's power changes first."""
    if (seconds := world.durations[duration]) == 0:
        step(world, node)
    elif seconds is not None:
        world.later(seconds, Lasting(_happen, world, node, (node.power, node.power_ons), step))


def _happen(world: World, node: Node, power: tuple[str, int], step: Step) -> None:
    if (node.power, node.power_ons) == power:
        step(world, node)


def switch(world: World, node: Node, state: str) -> None:
    """As MAAS does it, which therefore knows the result."""
    if node.power_type != "manual":
        _change(world, node, state)
        node.power_state = state


def _change(world: World, node: Node, state: str) -> None:
    if state == node.power:
        return
    node.power_ons += (node.power, state) == ("off", "on")
    node.power, node.shutting_down = state, False
    node.fault = "" if node.fault == HUNG else node.fault
    restart(world, node)


def restart(world: World, node: Node) -> None:
    node.booted = False
    if node.power != "off":
        after(world, node, "boot_seconds", booted)


def booted(world: World, node: Node) -> None:
    node.booted = node.power != "off"


def switched_on(world: World, node: Node) -> None:
    switch(world, node, "on")


def switched_off(world: World, node: Node) -> None:
    node.counts["power_cuts"] += node.power == "on"
    switch(world, node, "off")


def press_power_button(world: World, node: Node) -> None:
    """Only an operating system that is running takes notice."""
    if node.power == "off":
        poll(world, node)
    elif node.booted and node.fault != HUNG:
        node.shutting_down = True
        after(world, node, "shutdown_seconds", halted)


def halted(world: World, node: Node) -> None:
    node.counts["shutdowns"] += node.power == "on"
    _change(world, node, "off")
    expect_poll(world, node)


def loses_power(world: World, node: Node) -> None:
    node.bmc = "fails"
    _change(world, node, "off")
    expect_poll(world, node)


def hangs(world: World, node: Node) -> None:
    node.fault = HUNG


def is_corrupted(world: World, node: Node) -> None:
    node.fault = CORRUPT


def recovers(world: World, node: Node) -> None:
    node.fault = ""


def expect_poll(world: World, node: Node) -> None:
    after(world, node, "power_poll_seconds", poll)


def poll(world: World, node: Node) -> None:
    if node.power_type != "manual":
        node.power_state = "error" if node.bmc == "fails" else node.power
