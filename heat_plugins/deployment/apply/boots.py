"""The agent's part in a reboot: it shuts its machine down, and answers from the next boot."""

from collections.abc import Mapping

from heat_plugins.core import clock
from heat_plugins.core.engine import gates
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.apply import work
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan import cloud_init
from heat_plugins.deployment.plan.configs import Config

#: Seconds by which a machine's clock may be ahead of Heat's.
CLOCK_SKEW = 60

WHICH_BOOT = """#!/bin/sh
cat /proc/sys/kernel/random/boot_id >"$heat_outputs_path.boot_id"
"""
#: The order expires, in case nobody withdraws it. The hook's parent sends the answer, so the
#: machine stays up until that process has ended, for a minute at most.
SHUT_DOWN = """#!/bin/sh
[ "$(date +%s)" -lt "$expires" ] && command -v poweroff >/dev/null || exit 1
cat /proc/sys/kernel/random/boot_id >"$heat_outputs_path.boot_id"
sender=$(sed -n 's/^PPid:[[:space:]]*//p' /proc/$PPID/status)
(
    for _ in $(seq 60); do
        [ -d "/proc/$sender" ] && sleep 1
    done
    poweroff
) </dev/null >/dev/null 2>&1 &
"""


def can_ask(machine: MemberMachine) -> bool:
    return bool(machine.context.agent) and machine.context.spec.agent_runs_scripts(machine.state)


def shut_down(machine: MemberMachine, deadline: float) -> Steps[str | None]:
    """The id of the boot that is ending, or None if the agent has not agreed by the deadline."""
    expires = {"expires": str(round(deadline + CLOCK_SKEW))}
    boot = yield from _ask(machine, "shut down", SHUT_DOWN, expires, deadline)
    yield from work.try_to_withdraw(machine)
    return boot


def await_new(machine: MemberMachine, before: str | None, deadline: float) -> Steps[bool]:
    """Whether the agent answers from another boot than ``before``, or from any if that is None."""
    while True:
        boot = yield from _ask(machine, "which boot", WHICH_BOOT, {}, deadline)
        if boot is not None and boot != before:
            return True
        if clock.now() >= deadline:
            return False
        yield from pause(cloud_init.POLLING_INTERVAL)


def _ask(
    machine: MemberMachine, label: str, script: str, values: Mapping[str, str], deadline: float
) -> Steps[str | None]:
    agent, token, run = machine.context.agent, machine.state.agent, gates.new_token()
    assert agent and token
    outputs = [{"name": "boot_id"}]
    body = {"group": "script", "config": script, "options": {}, "inputs": [], "outputs": outputs}
    yield from work.publish(machine, work.item(machine, Config(label, body, values), run, "UPDATE"))
    if (result := (yield from agent.result(token, run, deadline))) is None:
        return None
    agent.discard_result(token, run)
    # It may be stored, and the machine wrote it.
    return "".join(filter(str.isalnum, ascii(result.get("boot_id") or "")))[:64] or None
