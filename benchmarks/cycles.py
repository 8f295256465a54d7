"""The engine's threads, sockets and memory over 200 creates and deletes of a small group.

Heat 27.0.1 keeps every finished thread of a stack, whatever the stack holds. So the same cycles
run with one of Heat's own types, and only growth beyond theirs counts.
"""

import contextlib
import sys
import time
from typing import Any

import psutil

from benchmarks.deployment import Case, Figures, engine_processes, hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.user import User

CYCLES, AT_ONCE, MEMBERS = 200, 10, 2
#: Pools and caches fill during the first cycles, so growth counts from here.
WARM = 50
ALLOWED = {"threads": 5, "sockets": 5, "memory_mb": 15}
TEMPLATES = {
    "ours": Case("group", MEMBERS).template(),
    "built_in": hot({"fleet": {"type": "OS::Heat::None"}}),
}


def reading(engine: psutil.Process) -> Figures:
    time.sleep(3)
    return {
        "threads": engine.num_threads(),
        "sockets": len(engine.net_connections()),
        "memory_mb": round(engine.memory_info().rss / 2**20),
    }


def growth(sandbox: Sandbox, template: dict[str, Any]) -> Figures:
    sandbox.restart("heat")
    [engine] = engine_processes(sandbox)
    readings = {}
    with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
        for done in range(AT_ONCE, CYCLES + 1, AT_ONCE):
            stacks = [start(user, template) for _ in range(AT_ONCE)]
            for stack in stacks:
                stack.wait()
                stack.delete(wait=False)
            for stack in stacks:
                stack.wait()
            if done % WARM == 0:
                readings[done] = reading(engine)
                print(done, readings[done], flush=True)
    return {name: readings[CYCLES][name] - readings[WARM][name] for name in ALLOWED}


def run() -> dict[str, Figures]:
    figures = {}
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas"])
        maas = sandbox.get(Maas).control()
        maas.reset(AT_ONCE * MEMBERS, deploy_seconds=0.5, release_seconds=0.5)
        for kind, template in TEMPLATES.items():
            figures[kind] = growth(sandbox, template)
            print(f"{kind} grew by {figures[kind]}", flush=True)
        if len(maas.machines("Ready")) != AT_ONCE * MEMBERS:
            raise RuntimeError("a machine was not given back")
    return figures


def main() -> int:
    figures = run()
    ours, heats = figures["ours"], figures["built_in"]
    grown = [name for name, most in ALLOWED.items() if ours[name] - max(heats[name], 0) > most]
    for name in grown:
        print(f"MISSED: {name} grew by more than {ALLOWED[name]} beyond Heat's own growth")
    return 1 if grown else 0


if __name__ == "__main__":
    sys.exit(main())
