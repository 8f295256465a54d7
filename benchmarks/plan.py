"""How long ``stack present --dry-run`` takes for one change in a group of 5,000."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.deployment import PATIENCE, Figures, hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.user import User

SIZE = 5000
MOST_SECONDS = 10


def group(roles: dict[str, str]) -> dict[str, Any]:
    machines = [{"machine": name, "vars": {"role": role}} for name, role in roles.items()]
    properties = {"machines": machines, "user_data": "%role%", "on_change": "REDEPLOY"}
    return hot({"fleet": {"type": "OS::MAAS::DeploymentGroup", "properties": properties}})


def dry_run(sandbox: Sandbox, name: str, template: dict[str, Any]) -> Figures:
    """The whole command, from the start of its interpreter."""
    maas, path = sandbox.get(Maas).control(), sandbox.directory / "changed.json"
    path.write_text(json.dumps(template))
    maas.clear_journal()
    command = Path(sys.executable).with_name("heat-plugins")
    started = time.monotonic()
    reply = subprocess.run(
        [command, "stack", "present", name, "-t", path, "--dry-run", "-f", "json"],
        env=sandbox.identity.admin.environment(),
        stdout=subprocess.PIPE,
        check=True,
    )
    seconds, counters = round(time.monotonic() - started, 1), maas.counters()
    lines = [f"{it['action']} {it['machine']}" for it in json.loads(reply.stdout)["machines"]]
    return {"lines": lines, "seconds": seconds} | {k: counters[k] for k in ("requests", "records")}


def main() -> int:
    missed = False
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas"])
        maas = sandbox.get(Maas).control()
        maas.reset(SIZE, deploy_seconds=0)
        roles = {machine["hostname"]: "a" for machine in maas.machines()}
        with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
            (stack := start(user, group(roles))).wait(timeout=PATIENCE)
        maas.set_latency("real")
        one = list(roles)[SIZE // 2]
        changes = {
            f"REINSTALL {one}": roles | {one: "b"},
            f"RELEASE {one}": {name: role for name, role in roles.items() if name != one},
        }
        for line, changed in changes.items():
            print(figures := dry_run(sandbox, stack.name, group(changed)))
            missed |= figures["lines"] != [line] or figures["records"] > 1
            missed |= figures["seconds"] >= MOST_SECONDS
    if missed:
        print(f"MISSED: the plan names one machine and reads its record alone, in {MOST_SECONDS} s")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
