"""Whether the supervisor's looks and users' requests use anything up in a real engine."""

import contextlib
import sys
import time
from typing import Any

from benchmarks.deployment import engine_processes, hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.user import User

LOOKS, REQUESTS = 5000, 200
#: The requests go to this many groups of the one stack in turn, as each takes one at a time.
GROUPS = 20
#: Idle threads of Heat's pools come and go.
SLACK = 5


def template(**more: Any) -> dict[str, Any]:
    properties = {"count": 1, "repair": {"steps": ["REBOOT"]}} | more
    group = {"type": "OS::MAAS::DeploymentGroup", "properties": properties, "depends_on": "gate"}
    return hot({"gate": {"type": "OS::Heat::None"}, **{f"g{n}": group for n in range(GROUPS)}})


def main() -> int:
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas"])
        maas = sandbox.get(Maas).control()
        maas.reset(GROUPS, deploy_seconds=0)
        with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
            stack = start(user, template())
            stack.wait()
            [engine, *_] = engine_processes(sandbox)

            def round_of_requests() -> None:
                for number in range(GROUPS):
                    stack.signal(f"g{number}", {"action": "reinstall", "all": True})
                results = {stack.wait_for_request(f"g{n}")["result"] for n in range(GROUPS)}
                if results != {"complete"}:
                    raise RuntimeError(f"the requests ended as {results}")

            # The first round fills the pools.
            round_of_requests()
            threads, memory = engine.num_threads(), engine.memory_info().rss
            rounds, cpu = REQUESTS // GROUPS, 0.0
            for _ in range(rounds):
                before = sum(engine.cpu_times()[:2])
                for look in range(LOOKS // rounds):
                    stack.signal(f"g{look % GROUPS}", {"action": "repair"})
                cpu += sum(engine.cpu_times()[:2]) - before
                round_of_requests()
            time.sleep(2)
            after, growth = engine.num_threads(), (engine.memory_info().rss - memory) / 2**20
            stack.update(template(annotations={"updated": "yes"}))
            stack.delete()
    print(
        f"{LOOKS} looks and {REQUESTS} requests: {threads} threads before and {after} after, "
        f"{growth:.0f} MB of growth, {1000 * cpu / LOOKS:.0f} ms of CPU a look. "
        "The stack was then updated and deleted."
    )
    if missed := after > threads + SLACK:
        print("MISSED: no growth in threads")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
