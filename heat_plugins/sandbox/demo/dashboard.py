"""Leaves a tenant's fleet in the middle of a roll, in a sandbox that runs Horizon."""

import shlex
import time
from pathlib import Path

from keystoneauth1.adapter import Adapter

from heat_plugins.client import asking, inputs, resources
from heat_plugins.client.api import Heat, path_of
from heat_plugins.client.members import Members
from heat_plugins.client.operations import Operator
from heat_plugins.client.progress import Progress
from heat_plugins.sandbox.demo import console
from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.dashboard import Dashboard
from heat_plugins.sandbox.services.maas import MEMBER_POOL, Maas

TEMPLATE = Path(__file__).with_name("fleet.yaml")
STACK = "web"
SIZE = 40
ZONES = ("east", "north", "west")
#: The canary waits for this many minutes, which is how long the sandbox's tokens last.
_TIMEOUT = 24 * 60
_PATIENCE = 600


def run(sandbox: Sandbox) -> None:
    if sandbox.exists and not sandbox.get(Maas).simulated:
        raise SandboxError(f"{sandbox.directory} uses a real MAAS; choose another with --dir")
    console.step("Starting Keystone, Heat, Horizon and the MAAS simulator on 127.0.0.1")
    sandbox.up([Maas.name, Dashboard.name])
    heat = Heat(Adapter(sandbox.identity.member.session(), service_type="orchestration"))
    if heat.find(STACK):
        console.step(f"The stack {STACK} is there already; delete it to start again")
    else:
        _roll(sandbox, heat)
    print(f"\n{sandbox.get(Dashboard).login}")
    print(f"To create another fleet, upload {TEMPLATE}")
    print(f"To stop: heat-plugins sandbox down --dir {shlex.quote(str(sandbox.directory))}")


def _roll(sandbox: Sandbox, heat: Heat) -> None:
    def present(series: str, *, wait: bool) -> None:
        body = inputs.gather(str(TEMPLATE), [], {"count": str(SIZE), "series": series})
        operator = Operator(heat, Progress(heat), STACK, 1, False, wait=wait)
        if (outcome := operator.present(body, {"timeout_mins": _TIMEOUT})).failed:
            raise SandboxError(f"the stack is {outcome.status}: {outcome.reason}")

    console.step(f"Installing {SIZE} simulated machines in {len(ZONES)} zones")
    for zone in ZONES:
        sandbox.get(Maas).control().add_machines(16, hostname=zone, zone=zone, pool=MEMBER_POOL)
    present("jammy", wait=True)

    members = Members(heat, path_of(heat.require(STACK)))
    console.step(f"Holding {(name := members.rows()[-1]['hostname'])} for maintenance")
    [held] = members.named([name])
    request = held.request("hold", reason="Replacing a fan")
    asking.carry_out(heat, Progress(heat), members.path, held.resource, request)

    console.step("Rolling from jammy to noble, as far as the canary")
    present("noble", wait=False)
    deadline = time.monotonic() + _PATIENCE
    while not (resources.status(heat, held.resource) or {}).get("needs"):
        stack = heat.require(STACK)
        if stack["stack_status"].endswith("FAILED") or time.monotonic() > deadline:
            raise SandboxError(f"the roll did not reach its canary: {stack['stack_status_reason']}")
        time.sleep(1)
