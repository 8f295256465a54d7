"""The scripts that a machine runs while it commissions, tests, installs or is released."""

from collections.abc import Iterable

from heat_plugins.sandbox.maas.model.nodes import Node, ScriptResult, ScriptSet
from heat_plugins.sandbox.maas.model.region import Script
from heat_plugins.sandbox.maas.model.world import World

COMMISSIONING, TESTING, RELEASE = 0, 2, 3

STATUS_NUMBERS = {"Unknown": -1, "Pending": 0, "Passed": 2, "Failed": 3, "Aborted": 5}


def select(world: World, script_type: int, names: Iterable[str]) -> list[Script]:
    """The scripts of one type that have any of these names, ids or tags."""
    wanted = set(names)
    return [
        script
        for script in world.scripts
        if script.type == script_type
        and not wanted.isdisjoint((script.name, str(script.id), *script.tags))
    ]


def start(world: World, node: Node, kind: str, scripts: Iterable[Script]) -> None:
    results = [ScriptResult(world.next_id("result"), each.name, each.id) for each in scripts]
    if kind == "Installation":
        results.append(ScriptResult(world.next_id("result"), "/tmp/install.log", None))
    kept = [
        old
        for old in node.script_sets
        if old.type != "Testing" or kind != "Testing" or overall(old.results) != "Aborted"
    ]
    node.script_sets = [*kept, ScriptSet(world.next_id("script set"), kind, world.now, results)]


def finish(world: World, node: Node, kind: str, status: str, output: str = "") -> None:
    """End the current run. In a failed one it is the last script that fails."""
    current = node.current_set(kind)
    if current is None or current.ended is not None:
        return
    current.ended = world.now
    for result in current.results:
        result.status = "Passed" if status == "Failed" else status
    if current.results:
        current.results[-1].status, current.results[-1].output = status, output


def overall(results: Iterable[ScriptResult]) -> str:
    seen = {result.status for result in results}
    order = ("Pending", "Aborted", "Failed", "Passed")
    return next((status for status in order if status in seen), "Unknown")


def machine_status(node: Node, kind: str) -> str:
    """A machine shows the latest result of each script, and overlooks aborted ones."""
    latest = {
        result.name: result
        for script_set in node.script_sets
        if script_set.type == kind
        for result in script_set.results
    }
    return overall(result for result in latest.values() if result.status != "Aborted")
