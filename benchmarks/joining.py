"""A group of 200 joins and leaves a pool of real Octavia, with a 2 s provider."""

import contextlib
import sys
import time
from typing import Any

from benchmarks.deployment import PATIENCE, Figures, hot, start
from heat_plugins.sandbox.balancers import Pool
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.octavia import Octavia
from heat_plugins.tests.functional.stack import Stack, wait_for
from heat_plugins.tests.functional.user import User

SIZE, DRAIN_SECONDS = 200, 20
MOST_WRITES, MOST_AFTER_DRAIN = 10, 30
SOMEONE_ELSES = {"address": "203.0.113.9", "protocol_port": 80, "weight": 7}


def run() -> Figures:
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas", "octavia"])
        (maas := sandbox.get(Maas).control()).reset(SIZE, deploy_seconds=20)
        sandbox.get(Octavia).set_delay(2)
        with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
            pool = user.balancers.create_pool("fleet")
            log = sandbox.get(Octavia).requests()
            target = {"pool": pool.id, "port": 80, "draining_timeout": DRAIN_SECONDS}
            wanted = {"count": SIZE, "load_balancers": [target]}
            fleet = {"type": "OS::MAAS::DeploymentGroup", "properties": wanted}
            (stack := start(user, hot({"fleet": fleet}))).wait(timeout=900)
            requests = log.requests()
            members = user.balancers.members(pool.id)
            leaving = leave(user, maas, stack, pool)
    writes = sum(request.method != "GET" for request in requests)
    active = sum(member["provisioning_status"] == "ACTIVE" for member in members)
    return {"members": active, "writes": writes, "reads": len(requests) - writes} | leaving


def leave(user: User, maas: Any, stack: Stack, pool: Pool) -> Figures:
    balancers = user.balancers
    balancers.api.post(f"/pools/{pool.id}/members", json={"member": SOMEONE_ELSES})
    balancers.wait(pool.load_balancer)
    theirs = [it for it in balancers.members(pool.id) if it["weight"] == SOMEONE_ELSES["weight"]]
    started = time.time()
    stack.delete(wait=False)
    wait_for(lambda: sum(not it["weight"] for it in balancers.members(pool.id)) == SIZE, "a drain")
    drained = time.time() + DRAIN_SECONDS
    stack.wait(timeout=PATIENCE)
    seconds = time.time() - started
    releases = [entry["time"] for entry in maas.journal() if entry["op"] == "release"]
    if len(releases) != SIZE or balancers.members(pool.id) != theirs:
        raise RuntimeError("the delete did not leave just the other member, as it was")
    return {"last_release": round(max(releases) - drained, 1), "delete_seconds": round(seconds)}


def main() -> int:
    print(figures := run())
    targets = {
        f"{SIZE} members join in at most {MOST_WRITES} writes": (
            figures["members"] == SIZE and figures["writes"] <= MOST_WRITES
        ),
        f"the last machine is released within {MOST_AFTER_DRAIN} s of the end of the drain": (
            figures["last_release"] <= MOST_AFTER_DRAIN
        ),
    }
    for target in (missed := [target for target, met in targets.items() if not met]):
        print(f"MISSED: {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
