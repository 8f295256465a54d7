"""What an idle ``heat-plugins supervise`` over 100 stacks costs MAAS."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.deployment import PATIENCE, hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.user import User

STACKS, MEMBERS, AT_ONCE = 100, 3, 10


def main() -> int:
    properties = {"count": MEMBERS, "repair": {"steps": ["REBOOT"]}}
    template = hot({"fleet": {"type": "OS::MAAS::DeploymentGroup", "properties": properties}})
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas"])
        maas = sandbox.get(Maas).control()
        maas.reset(STACKS * MEMBERS, deploy_seconds=0)
        with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
            for _ in range(STACKS // AT_ONCE):
                for stack in [start(user, template) for _ in range(AT_ONCE)]:
                    stack.wait(timeout=PATIENCE)
        maas.clear_journal()
        started = time.monotonic()
        command = [Path(sys.executable).with_name("heat-plugins"), "supervise", "--once"]
        subprocess.run(command, env=sandbox.identity.admin.environment(), check=True)
        seconds, counters = time.monotonic() - started, maas.counters()
    rate = counters["requests"] / seconds
    print(
        f"One round: {seconds:.0f} s, {counters['requests']} requests ({rate:.2f} a second), "
        f"{counters['records']} records"
    )
    if missed := rate > 1 or counters["requests"] < STACKS:
        print("MISSED: every stack is looked at, with at most one request a second")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
