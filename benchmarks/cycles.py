"""The engine's threads, sockets and memory over 200 creates and deletes of a small group."""

import contextlib
import sys
import time

import psutil

from benchmarks.deployment import Case, Figures, engine_processes, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.user import User

CYCLES, AT_ONCE, MEMBERS = 200, 10, 2
#: Pools and caches fill during the first cycles, so growth counts from here.
WARM = 50
ALLOWED = {"threads": 5, "sockets": 5, "memory_mb": 15}


def reading(engine: psutil.Process) -> Figures:
    time.sleep(3)
    return {
        "threads": engine.num_threads(),
        "sockets": len(engine.net_connections()),
        "memory_mb": round(engine.memory_info().rss / 2**20),
    }


def run() -> dict[int, Figures]:
    readings = {}
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas"])
        maas = sandbox.get(Maas).control()
        maas.reset(AT_ONCE * MEMBERS, deploy_seconds=0.5, release_seconds=0.5)
        [engine] = engine_processes(sandbox)
        with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
            for done in range(AT_ONCE, CYCLES + 1, AT_ONCE):
                stacks = [start(user, Case("group", MEMBERS).template()) for _ in range(AT_ONCE)]
                for stack in stacks:
                    stack.wait()
                    stack.delete(wait=False)
                for stack in stacks:
                    stack.wait()
                if done % WARM == 0:
                    readings[done] = reading(engine)
                    print(done, readings[done], flush=True)
        if len(maas.machines("Ready")) != AT_ONCE * MEMBERS:
            raise RuntimeError("a machine was not given back")
    return readings


def main() -> int:
    readings = run()
    grown = [n for n, most in ALLOWED.items() if readings[CYCLES][n] - readings[WARM][n] > most]
    for name in grown:
        print(f"MISSED: {name} grew by more than {ALLOWED[name]}")
    return 1 if grown else 0


if __name__ == "__main__":
    sys.exit(main())
