"""``python -m heat_plugins.tests.stored.record`` adds the samples that this release lacks.

It never rewrites one: a sample stands for what users have stored.
"""

import contextlib
import importlib.metadata
import json
from pathlib import Path

import requests

from heat_plugins.core import ledger
from heat_plugins.tests.harness.heat import EngineDied
from heat_plugins.tests.stored import histories, samples


def record(name):
    world = samples.World("reset")
    world.setUp()
    try:
        template = samples.TEMPLATES[name] or samples.one(world.with_rackspace(), "condition")
        writes = world.record_writes()
        stack = world.heat.create(template, wait=False)
        if "handle" in template["resources"]:
            world.heat.advance(5)
            url = stack.attribute("handle", "endpoint")
            signal = requests.Request("PUT", url, json={"id": "a", "data": "b"}).prepare()
            world.swift.send(signal)
            writes.append(samples.as_json(signal))
        world.assertComplete(stack.wait())
        return {
            "template": template,
            "resources": {
                each.name: {"id": each.id, "data": each.data} for each in stack.resources
            },
            "outputs": stack.outputs,
            "writes": writes,
            "nodes": world.nodes(),
        }
    finally:
        world.doCleanups()


def record_history(name):
    """What a history leaves stored, and what an update and then a delete make of it."""
    history, world = histories.HISTORIES[name], histories.World("reset")
    world.setUp()
    try:
        world.heat.serialize_pools()
        history.scene(world)
        writes = world.record_writes()
        stack = _play(history, world)
        resource = stack[histories.subject(history.template)]
        sample = {
            "template": history.template,
            "update": history.then if isinstance(history.then, dict) else None,
            "resource": {"id": resource.id, "data": resource.data, "status": resource.status},
            "writes": list(writes),
            "time": world.heat.elapsed,
            "nodes": world.nodes(),
        }
        world.body = b""
        if history.needs_a_person:
            world.let_pass(stack)
        if history.then != "delete":
            sample["updated"] = [stack.update(converge=True).status, world.counts()]
        world.assertComplete(stack.delete())
        return sample | {"deleted": world.counts()}
    finally:
        world.doCleanups()


def _play(history, world):
    if history.then is None:
        history.trouble(world)
        return world.heat.create(history.template)
    stack = world.assertComplete(world.heat.create(history.template))
    history.trouble(world)
    if history.then == "delete":
        return stack.delete()
    if history.then == "adopt":
        return world.heat.create(history.template, adopt=stack.abandon())
    if history.then == "unhealthy":
        return stack.mark_unhealthy("box").update()
    if isinstance(history.then, tuple):
        with contextlib.suppress(EngineDied):
            stack.signal(*history.then)
        world.heat.settle()
        return stack
    return stack.update(history.then)


def main():
    release = importlib.metadata.version("heat-plugins")
    for prefix, names, recorder in (
        (f"format-{ledger.FORMAT}", samples.TEMPLATES, record),
        (f"histories-{ledger.FORMAT}-{release}", histories.HISTORIES, record_history),
    ):
        path = Path(__file__).with_name(f"{prefix}.json")
        stored = json.loads(path.read_text()) if path.exists() else {}
        for name in names.keys() - stored.keys():
            stored[name] = recorder(name)
            path.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
