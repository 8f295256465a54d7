"""A member that we have powered on is back only on evidence from its new boot."""

from heat_plugins.core import clock, schema
from heat_plugins.core.errors import Overdue
from heat_plugins.core.steps import Steps, pause_until
from heat_plugins.deployment.apply import boots
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.hook import Hook, NotReady
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.apply.pace import Part
from heat_plugins.deployment.hooks.load_balancer import HEALTH_TIMEOUT, LoadBalancers
from heat_plugins.deployment.hooks.signal import SignalWait
from heat_plugins.deployment.plan.spec import SHUTDOWN_TIMEOUT
from heat_plugins.deployment.plan.state import Stage
from heat_plugins.maas.api.models import Machine

LONGEST_GUESS = 600

PROPERTIES = {
    "reboot": schema.mapping(
        "How a machine is shut down for a reboot, a repair or a suspend, and seen to be back.",
        {
            "shutdown_timeout": schema.integer(
                "Seconds for a clean shutdown, after which the power is cut.",
                least=0,
                most=86400,
                default=SHUTDOWN_TIMEOUT,
            ),
            "boot_time": schema.integer(
                "Seconds after the power on at which it counts as back, if no agent, monitor or "
                f"signal shows that. Default: as long as an install has taken, "
                f"up to {LONGEST_GUESS}.",
                least=0,
                most=86400,
            ),
        },
    ),
}


class Boot(Hook[MemberMachine]):
    def __init__(self, signal: SignalWait, nodes: LoadBalancers) -> None:
        self._signal, self._nodes = signal, nodes

    def before_power_on(self, machine: MemberMachine) -> Steps[None]:
        if machine.state.served and not machine.state.takes_traffic:
            self._signal.forget(machine)
            yield from machine.member.save(booting=round(clock.now()))

    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        if not (began := machine.state.booting):
            return
        context, seconds = machine.context, _boot_time(machine.context)
        if boots.can_ask(machine):
            yield from _await_agent(machine, seconds + HEALTH_TIMEOUT)
        elif not (_runs_a_config(machine) or (yield from self._nodes.probe(machine, seconds))):
            why = [f"{seconds} s, its reboot.boot_time, as no agent or monitor can tell"]
            context.members.record("Waiting for the boot", str(machine), deployed.system_id, why)
            end = min(began + seconds, context.stack_deadline)
            if not (yield from self._signal.comes_again(machine, end)):
                yield from pause_until(end)
                if end < began + seconds:
                    raise Overdue(f"timed out while {machine} boots")
        yield from machine.member.save(booting=None)


def _boot_time(context: Context) -> int:
    """An install includes a boot, and so takes longer."""
    given = (context.spec.props["reboot"] or {}).get("boot_time")
    return (
        min(context.pace.usual(Part.DEPLOY) or LONGEST_GUESS, LONGEST_GUESS)
        if given is None
        else given
    )


def _runs_a_config(machine: MemberMachine) -> bool:
    """Its result can only come from the new boot."""
    context, state = machine.context, machine.state
    due = context.spec.configs_of(state).keys() - (state.configs or {}).keys()
    return bool(context.agent and state.agent and due) and state.stage is Stage.PREPARING


def _await_agent(machine: MemberMachine, seconds: float) -> Steps[None]:
    context, end = machine.context, clock.now() + seconds
    if (yield from boots.await_new(machine, None, min(end, context.stack_deadline))):
        return
    if end > context.stack_deadline or context.is_blind():
        raise Overdue(f"timed out before the agent of {machine} could be heard after its boot")
    raise NotReady(f"the agent of {machine} has not answered {seconds:.0f} s after the power on")
