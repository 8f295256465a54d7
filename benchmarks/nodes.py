"""Thirty OS::Octavia::LBNode beside thirty of Heat's OS::Octavia::PoolMember, on one real Octavia.

Heat starts independent resources one a second, which alone would take 30 s. So the figures that
count have all nodes depend on one other resource, and the ungated ones are given beside them.
"""

import argparse
import contextlib
import json
import sys
import time
import uuid
from typing import Any

from benchmarks.deployment import hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.octavia import Octavia
from heat_plugins.tests.functional.user import User

NODES = 30
PROVIDER_DELAY = 2.0
LEAST_SPEEDUP = 5.0
MOST_REFUSALS = 5
PATIENCE = 1800

#: Each type, and its name for the port.
KINDS = {
    "ours": ("OS::Octavia::LBNode", "port"),
    "built_in": ("OS::Octavia::PoolMember", "protocol_port"),
}


def template(kind: str, pool: str, gated: bool) -> dict[str, Any]:
    type_name, port = KINDS[kind]
    resources: dict[str, Any] = {
        f"node{host}": {
            "type": type_name,
            "properties": {"pool": pool, "address": f"192.0.2.{host}", port: 80},
            "depends_on": ["gate"] if gated else [],
        }
        for host in range(1, NODES + 1)
    }
    if gated:
        resources["gate"] = {"type": "OS::Heat::None"}
    return hot(resources)


def measure(sandbox: Sandbox, kind: str, gated: bool) -> dict[str, float]:
    """One create in a new pool, timed from when Heat has accepted it to CREATE_COMPLETE."""
    user, octavia = User(sandbox, sandbox.identity.member), sandbox.get(Octavia)
    balancers, name = user.balancers, f"nodes-{uuid.uuid4().hex[:8]}"
    pool = balancers.create_pool(name)
    log = octavia.requests()
    made = start(user, template(kind, pool.id, gated))
    started = time.monotonic()
    while (stack := made.show()).status == "IN_PROGRESS":
        if time.monotonic() - started > PATIENCE:
            break
        time.sleep(0.5)
    seconds, requests = time.monotonic() - started, log.requests()
    members = [each["provisioning_status"] for each in balancers.members(pool.id)]
    if stack.stack_status != "CREATE_COMPLETE" or members != ["ACTIVE"] * NODES:
        raise RuntimeError(f"{kind}: {stack.stack_status_reason}; the members are {members}")
    # Members leave one to a write, so the pool goes first.
    balancers.api.delete(f"/loadbalancers/{pool.load_balancer}?cascade=true")
    balancers.wait(pool.load_balancer)
    made.delete(wait=False)
    made.settle(PATIENCE)
    writes = [each for each in requests if each.method != "GET"]
    return {
        "seconds": round(seconds, 1),
        "writes": sum(each.status < 300 for each in writes),
        "refusals": sum(each.status >= 300 for each in writes),
        "reads": len(requests) - len(writes),
    }


def run(sandbox: Sandbox | None = None, *, ungated: bool = True) -> dict[str, Any]:
    """The figures, with the targets that they miss under ``misses``."""
    figures: dict[str, Any] = {"nodes": NODES, "provider_delay": PROVIDER_DELAY}
    with contextlib.nullcontext(sandbox) if sandbox else Sandbox.temporary() as cloud:
        cloud.up(["octavia"], reload=True)
        cloud.get(Octavia).set_delay(PROVIDER_DELAY)
        for shape in ("gated", "ungated") if ungated else ("gated",):
            pair = {kind: measure(cloud, kind, shape == "gated") for kind in KINDS}
            speedup = pair["built_in"]["seconds"] / pair["ours"]["seconds"]
            figures[shape] = {**pair, "speedup": round(speedup, 2)}
    return figures | {"misses": misses(figures)}


def misses(figures: dict[str, Any]) -> list[str]:
    found = []
    if (speedup := figures["gated"]["speedup"]) < LEAST_SPEEDUP:
        found.append(f"nodes are created {speedup} times as fast, not {LEAST_SPEEDUP:g}")
    for shape in sorted(figures.keys() & {"gated", "ungated"}):
        if (refusals := figures[shape]["ours"]["refusals"]) > MOST_REFUSALS:
            found.append(f"{shape} nodes met {refusals} refusals, more than {MOST_REFUSALS}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dir", help="a sandbox to use and leave up; default: a temporary one")
    parser.add_argument("--gated-only", action="store_true", help="leave out the ungated runs")
    arguments = parser.parse_args()
    sandbox = Sandbox(arguments.dir) if arguments.dir else None
    figures = run(sandbox, ungated=not arguments.gated_only)
    print(json.dumps(figures, indent=2))
    return 1 if figures["misses"] else 0


if __name__ == "__main__":
    sys.exit(main())
