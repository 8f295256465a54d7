"""Separate resources by the hundred, beside another project, with Heat's default thread pool."""

import argparse
import contextlib
import json
import statistics
import sys
import time
from typing import Any

import psutil

from benchmarks.deployment import PATIENCE, Case, Figures, engine_processes, hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.service import ini
from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.stack import Stack, wait_for
from heat_plugins.tests.functional.user import User

SUBNET = "198.18.0.0/16"
#: Visits of the other project in each phase, of which the median counts.
VISITS = 5
#: Seconds over which the cost of waiting is measured.
WAITING = 20

SERVER = hot(
    {
        "machine": {
            "type": "OS::MAAS::Machine",
            "properties": {
                "hostname": {"list_join": ["-", ["server", {"get_param": "index"}]]},
                "pxe_mac": {"get_param": ["macs", {"get_param": "index"}]},
                "power_type": "manual",
            },
        },
        "link": {
            "type": "OS::MAAS::InterfaceLink",
            "properties": {
                "machine": {"get_resource": "machine"},
                "interface": {"get_param": ["macs", {"get_param": "index"}]},
                "subnet": SUBNET,
                "mode": "AUTO",
                "replace_existing": True,
            },
        },
        "deployment": {
            "type": "OS::MAAS::Deployment",
            "depends_on": "link",
            "properties": {"machine": {"get_resource": "machine"}},
        },
    }
) | {"parameters": {"index": {"type": "string"}, "macs": {"type": "json", "default": {}}}}


def start_rack(user: User, size: int) -> Stack:
    macs = {str(n): f"52:54:00:aa:{n // 256:02x}:{n % 256:02x}" for n in range(size)}
    server = {"type": "server.yaml", "properties": {"index": "%index%"}}
    properties = {"count": size, "resource_def": server}
    return Stack(
        user.heat,
        "rack",
        hot({"rack": {"type": "OS::Heat::ResourceGroup", "properties": properties}}),
        files={"server.yaml": json.dumps(SERVER)},
        environment={"parameter_defaults": {"macs": macs}},
    )


def rolling(user_data: str) -> dict[str, Any]:
    """Two machines, with a long pause between their reinstalls."""
    properties = {
        "machines": ["node-001", "node-002"],
        "user_data": user_data,
        "on_change": "REDEPLOY",
        "rolling_update": {"pause_time": 3000},
    }
    return hot({"pair": {"type": "OS::MAAS::DeploymentGroup", "properties": properties}})


def visit(user: User) -> float:
    """Seconds for a stack of one resource of Heat's own."""
    times = []
    for _ in range(VISITS):
        began = time.monotonic()
        stack = start(user, hot({"word": {"type": "OS::Heat::RandomString"}}))
        while (status := stack.status) == "CREATE_IN_PROGRESS":
            time.sleep(0.05)
        if status != "CREATE_COMPLETE":
            raise RuntimeError(stack.reason)
        times.append(time.monotonic() - began)
        time.sleep(1)
    return round(statistics.median(times), 2)


def cpu_seconds(engines: list[psutil.Process]) -> float:
    return sum(sum(engine.cpu_times()[:2]) for engine in engines)


def cost_of_waiting(engines: list[psutil.Process]) -> Figures:
    before = cpu_seconds(engines)
    time.sleep(WAITING)
    return {
        "cores_while_waiting": round((cpu_seconds(engines) - before) / WAITING, 2),
        "threads": sum(engine.num_threads() for engine in engines),
        "memory_mb": sum(engine.memory_info().rss for engine in engines) // 2**20,
    }


def await_machines(maas: Any, stack: Stack, status: str, count: int) -> None:
    def reached() -> bool:
        if stack.status != "CREATE_IN_PROGRESS":
            raise RuntimeError(stack.reason)
        time.sleep(2)
        return len(maas.machines(status)) >= count

    wait_for(reached, f"{count} machines to be {status}", PATIENCE)


def cancel_seconds(maas: Any, pair: Stack) -> float:
    """From the cancel of a roll until its resource has stopped, in the project that is busy."""
    pair.update(rolling("b"), wait=False)
    wait_for(lambda: any(it["installs"] == 2 for it in maas.machines("Deployed")), "a reinstall")
    time.sleep(15)
    began = time.monotonic()
    pair.cancel()
    while pair.heat.resources.list(pair.path)[0].resource_status == "UPDATE_IN_PROGRESS":
        time.sleep(0.1)
    return round(time.monotonic() - began, 1)


def nested(sandbox: Sandbox, admin: User, other: User, size: int) -> Figures:
    maas, engines = sandbox.get(Maas).control(), engine_processes(sandbox)
    maas.reset(2, commission_seconds=None, deploy_seconds=1, release_seconds=1)
    maas.call("POST", "subnets/", {"cidr": SUBNET})
    pair = start(admin, rolling("a"))
    pair.wait()
    visit(other)  # Each worker has imports to make.
    figures: Figures = {"size": size, "neighbour_idle": visit(other)}
    began, cpu = time.monotonic(), cpu_seconds(engines)
    stack = start_rack(admin, size)
    await_machines(maas, stack, "Commissioning", size // 2)
    figures["neighbour_starting"] = visit(other)
    await_machines(maas, stack, "Commissioning", size)
    figures["all_commissioning_after"] = round(time.monotonic() - began)
    figures |= cost_of_waiting(engines)
    figures["neighbour_waiting"] = visit(other)
    figures["cancel_seconds"] = cancel_seconds(maas, pair)
    print(json.dumps(figures), file=sys.stderr, flush=True)
    for machine in maas.machines("Commissioning"):
        maas.hardware("commissioned", machine["system_id"])
    figures["neighbour_deploying"] = visit(other)
    stack.wait(timeout=PATIENCE)
    installs = [it["installs"] for it in maas.machines("Deployed") if "server" in it["hostname"]]
    if installs != [1] * size:
        raise RuntimeError(f"{len(installs)} of {size} are deployed, by {sum(installs)} installs")
    figures["seconds"] = round(time.monotonic() - began)
    return figures | {"cpu_seconds": round(cpu_seconds(engines) - cpu)}


def separate(sandbox: Sandbox, admin: User, other: User, size: int) -> Figures:
    """No install ends before all have begun, so it can only complete in one wave."""
    maas, engines = sandbox.get(Maas).control(), engine_processes(sandbox)
    maas.reset(size, deploy_seconds=None)
    visit(other)
    figures: Figures = {"size": size, "neighbour_idle": visit(other)}
    began, cpu = time.monotonic(), cpu_seconds(engines)
    stack = start(admin, Case("separate", size).template())
    await_machines(maas, stack, "Deploying", size)
    figures["all_installing_after"] = round(time.monotonic() - began)
    figures |= cost_of_waiting(engines)
    figures["neighbour_waiting"] = visit(other)
    print(json.dumps(figures), file=sys.stderr, flush=True)
    for machine in maas.machines("Deploying"):
        maas.hardware("deployed", machine["system_id"])
    stack.wait(timeout=PATIENCE)
    figures["seconds"] = round(time.monotonic() - began)
    return figures | {"cpu_seconds": round(cpu_seconds(engines) - cpu)}


def misses(figures: Figures) -> list[str]:
    limit = 2 * figures["neighbour_idle"]
    missed = [
        f"{name} is at most twice neighbour_idle"
        for name, value in figures.items()
        if name.startswith("neighbour_") and value > limit
    ]
    return missed + ["a cancel takes effect within 5 s"] * (figures.get("cancel_seconds", 0) > 5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nested", type=int, default=300, help="servers in a ResourceGroup")
    parser.add_argument("--separate", type=int, default=500, help="Deployments in one stack")
    arguments, missed = parser.parse_args(), []
    with Sandbox.temporary() as sandbox, contextlib.ExitStack() as lifetime:
        sandbox.create()
        # Heat counts the group, and each server's stack with its three resources.
        limit = max(4 * arguments.nested + 1, arguments.separate + 1, 1000)
        drop_in = sandbox.get(Heat).etc / "heat.conf.d/bench.conf"
        drop_in.parent.mkdir(parents=True, exist_ok=True)
        drop_in.write_text(ini({"DEFAULT": {"max_resources_per_stack": limit}}))
        sandbox.up(["maas", "production"])
        admin, other = (
            lifetime.enter_context(contextlib.closing(User(sandbox, account)))
            for account in (sandbox.identity.admin, sandbox.identity.member)
        )
        for measure in (nested, separate):
            if size := getattr(arguments, measure.__name__):
                figures = measure(sandbox, admin, other, size)
                print(measure.__name__, json.dumps(figures), flush=True)
                missed += [f"{measure.__name__}: {it}" for it in misses(figures)]
    for target in missed:
        print(f"MISSED: {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
