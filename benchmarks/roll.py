"""How long a roll takes beyond its installs, with real latency."""

import contextlib
import math
import sys
import time
from typing import Any

from benchmarks.deployment import DEPLOY_SECONDS, PATIENCE, Figures, hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.user import User

SIZE, AT_ONCE = 60, 12
MOST_OVER_INSTALLS = 1.1


def group(text: str) -> dict[str, Any]:
    properties = {"count": SIZE, "max_in_flight": AT_ONCE, "on_change": "REDEPLOY"}
    fleet = {"type": "OS::MAAS::DeploymentGroup", "properties": properties | {"user_data": text}}
    return hot({"fleet": fleet})


def measure() -> Figures:
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas"])
        maas = sandbox.get(Maas).control()
        maas.reset(SIZE, deploy_seconds=0)
        with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
            (stack := start(user, group("old"))).wait(timeout=PATIENCE)
            maas.set_durations(deploy_seconds=DEPLOY_SECONDS)
            maas.set_latency("real")
            maas.clear_journal()
            started = time.monotonic()
            stack.update(group("new"), wait=False)
            installs = math.ceil(SIZE / AT_ONCE) * DEPLOY_SECONDS
            # The API runs in the engine's process, so it is not asked before the roll can be done.
            time.sleep(installs - (time.monotonic() - started))
            stack.wait(timeout=PATIENCE)
            seconds = round(time.monotonic() - started, 1)
        if {(it["installs"], it["user_data"]) for it in maas.machines()} != {(2, "new")}:
            raise RuntimeError("not every machine was reinstalled once")
        return {"seconds": seconds, "installs": installs, "requests": maas.counters()["requests"]}


def main() -> int:
    figures = measure()
    ratio = figures["seconds"] / figures["installs"]
    print(f"A roll of {SIZE}, {AT_ONCE} at a time: {figures}, {ratio:.3f} times its installs")
    if missed := ratio > MOST_OVER_INSTALLS:
        print(f"MISSED: a roll takes at most {MOST_OVER_INSTALLS} times its installs")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
