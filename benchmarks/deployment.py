"""One measured create of N machines, through real Heat against the MAAS simulator."""

import contextlib
import dataclasses
import itertools
import time
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil

from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.stack import Stack
from heat_plugins.tests.functional.user import User

Figures = dict[str, Any]

DEPLOY_SECONDS = 120
PATIENCE = 3000


@dataclasses.dataclass(frozen=True)
class Case:
    #: "group" or "separate".
    form: str
    size: int
    #: The simulator's profile: "none", "real" or "parallel".
    latency: str = "none"
    #: Time a one-resource stack alone, and while this one allocates and while it waits.
    neighbour: bool = False
    #: With an ordinary user's key in ``deploy_key_file``.
    ordinary: bool = False

    def template(self) -> dict[str, Any]:
        if self.form == "group":
            kind = {"type": "OS::MAAS::DeploymentGroup", "properties": {"count": self.size}}
            resources, value = {"fleet": kind}, {"get_attr": ["fleet", "first_addresses"]}
        else:
            # Heat starts resources that depend on nothing one a second.
            box = {"type": "OS::MAAS::Deployment", "depends_on": "gate"}
            names = [f"box{number}" for number in range(self.size)]
            resources = {"gate": {"type": "OS::Heat::None"}, **dict.fromkeys(names, box)}
            value = [{"get_attr": [name, "first_address"]} for name in names]
        return hot(resources) | {"outputs": {"addresses": {"value": value}}}


def hot(resources: dict[str, Any]) -> dict[str, Any]:
    return {"heat_template_version": "2021-04-16", "resources": resources}


def start(user: User, template: dict[str, Any]) -> Stack:
    return Stack(user.heat, f"bench-{uuid.uuid4().hex[:8]}", template)


def engine_processes(sandbox: Sandbox) -> list[psutil.Process]:
    return [psutil.Process(pid) for pid in sandbox.get(Heat).engine_pids()]


def set_deploy_key(sandbox: Sandbox, wanted: bool) -> None:
    """The sandbox has one unless it is turned off. It takes effect when Heat next starts."""
    override = sandbox.get(Heat).etc / "heat.conf.d/deploy-key.conf"
    override.write_text("" if wanted else "[maas]\ndeploy_key_file =\n")


def neighbour_seconds(user: User) -> float:
    """A stack of one resource that needs the same MAAS."""
    zone = {"type": "OS::MAAS::Zone", "properties": {"name": f"z{uuid.uuid4().hex[:8]}"}}
    started = time.monotonic()
    stack = start(user, hot({"zone": zone}))
    while (status := stack.status) == "CREATE_IN_PROGRESS":
        time.sleep(0.05)
    if status != "CREATE_COMPLETE":
        raise RuntimeError(stack.reason)
    return round(time.monotonic() - started, 1)


def measure(sandbox: Sandbox, case: Case) -> Figures:
    """On a freshly started engine that has run one small deployment, so that imports are done."""
    sandbox.up(["maas"], reload=True)
    set_deploy_key(sandbox, case.ordinary)
    sandbox.restart("heat")
    maas = sandbox.get(Maas).control()
    with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
        maas.set_latency("none")
        maas.reset(1, deploy_seconds=0)
        start(user, Case("group", 1).template()).wait()
        maas.reset(case.size, deploy_seconds=DEPLOY_SECONDS)
        figures: Figures = dataclasses.asdict(case)
        if case.neighbour:
            figures["neighbour_alone"] = neighbour_seconds(user)
        maas.set_latency(case.latency)
        maas.clear_journal()
        stack = _create(sandbox, user, case, figures)
        figures |= load_on_maas(maas.journal(), maas.timeline())
        maas.clear_journal()
        addresses = stack.outputs()["addresses"]
        installs = [machine["installs"] for machine in maas.machines("Deployed")]
        if len(set(addresses)) != case.size or installs != [1] * case.size:
            raise RuntimeError(f"{case}: {len(set(addresses))} addresses, {sum(installs)} installs")
        figures["show_requests"] = maas.counters()["requests"]
        exported = user.heat.stacks.export(stack.path)["resources"].values()
        figures["largest_value"] = max(
            len(value) for each in exported for value in each["resource_data"].values()
        )
    return figures


def _create(sandbox: Sandbox, user: User, case: Case, figures: Figures) -> Stack:
    visits = {"neighbour_busy": 1, "neighbour_waiting": 60} if case.neighbour else {}

    def visit(elapsed: float) -> None:
        for name in [name for name, due in visits.items() if elapsed >= due]:
            figures[name] = neighbour_seconds(user)
            del visits[name]

    stack, cost = timed_create(sandbox, lambda: start(user, case.template()), DEPLOY_SECONDS, visit)
    figures["over_floor"] = round(cost.seconds - DEPLOY_SECONDS, 1)
    figures["cpu_seconds"], figures["growth_mb"] = round(cost.cpu_seconds, 1), round(cost.growth_mb)
    return stack


class Cost(NamedTuple):
    """Of one create: its time, and the engine's CPU and growth."""

    seconds: float
    cpu_seconds: float
    growth_mb: float


def timed_create(
    sandbox: Sandbox,
    begin: Callable[[], Stack],
    floor: float,
    meanwhile: Callable[[float], None] = lambda elapsed: None,
) -> tuple[Stack, Cost]:
    """``floor`` is the least time that the stack can take."""
    engines = engine_processes(sandbox)

    def cpu() -> float:
        return sum(sum(engine.cpu_times()[:2]) for engine in engines)

    def resident() -> int:
        return sum(engine.memory_info().rss for engine in engines)

    memory = peak = resident()
    cpu_before, started = cpu(), time.monotonic()
    stack = begin()
    while (elapsed := time.monotonic() - started) < PATIENCE:
        peak = max(peak, resident())
        meanwhile(elapsed)
        # The API runs in the engine's process, so it is not asked before the stack can be done.
        if elapsed >= floor and stack.status != "CREATE_IN_PROGRESS":
            break
        time.sleep(0.5)
    seconds = time.monotonic() - started
    stack.wait(timeout=5)
    return stack, Cost(seconds, cpu() - cpu_before, (peak - memory) / 2**20)


def load_on_maas(journal: list[dict[str, Any]], timeline: list[dict[str, Any]]) -> Figures:
    asked = [entry for entry in journal if not entry["path"].startswith("zones")]
    # The longest stretch in which nothing was written and no machine changed status.
    writes = [entry for entry in asked if entry["method"] != "GET"]
    moments = sorted(each["time"] for each in (*timeline, *writes))
    begin, end = max(itertools.pairwise(moments), key=lambda gap: gap[1] - gap[0])
    idle = sum(begin < entry["time"] < end for entry in asked)
    deploys = [position for position, entry in enumerate(writes, 1) if entry["op"] == "deploy"]
    return {
        "writes_before_last_install": round(deploys[-1] / len(deploys), 2) if deploys else None,
        "requests": len(asked),
        "records": sum(entry["records"] for entry in asked if entry["method"] == "GET"),
        "idle_rate": round(idle / (end - begin), 2) if end - begin > 10 else None,
    }
