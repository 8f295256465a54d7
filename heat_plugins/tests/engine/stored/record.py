"""``python -m heat_plugins.tests.engine.stored.record`` adds the samples that this format lacks.

It never rewrites one: a sample stands for what users have stored.
"""

import json
from pathlib import Path

import requests

from heat_plugins.core import ledger
from heat_plugins.tests.engine.stored import samples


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


def main():
    path = Path(__file__).with_name(f"format-{ledger.FORMAT}.json")
    stored = json.loads(path.read_text()) if path.exists() else {}
    for name in samples.TEMPLATES.keys() - stored.keys():
        stored[name] = record(name)
        path.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
