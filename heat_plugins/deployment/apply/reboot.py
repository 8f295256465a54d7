"""The first half of a reboot. The hooks then power the machine on, and see that it is back."""

from heat_plugins.core import clock
from heat_plugins.core.engine.operation import Stopped
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import hook, hooks, power
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.apply.pace import Part
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.state import Stage
from heat_plugins.maas.api.models import Machine


def take_down(
    machine: MemberMachine, line: Line, deployed: Machine
) -> Steps[tuple[Machine, float]]:
    """Returns the machine, which is off, and the time at which it had drained."""
    context, request = machine.context, machine.context.spec.request
    assert request
    was_serving = machine.state.stage is not Stage.PREPARING
    context.require_time(machine, Part.REBOOT, draining=True)
    deployed = yield from context.retry(lambda: power.require_bmc(machine, deployed))
    try:
        drain = context.retry(lambda: hooks.drain(machine, deployed, Action.REBOOT))
        yield from context.operation.while_current(drain)
        yield from context.operation.require_current()
        context.require_time(machine, Part.REBOOT)
    except (Stopped, hook.HeldBack):
        if was_serving:
            yield from hooks.put_back(machine, deployed)
        raise
    context.members.record("Rebooting", deployed.hostname, deployed.system_id, line.words)
    began = clock.now()
    off = yield from power.shut_down(machine, deployed, hard=request.is_hard)
    configs = context.spec.configs_after_reboot(machine.state)
    yield from machine.member.save(stage=Stage.PREPARING, configs=configs, rebooted=request.id)
    return off, began
