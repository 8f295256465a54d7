"""``before_release``: a drained member waits for its script to succeed, or for approval."""

from heat_plugins.core import clock, schema, tasks
from heat_plugins.core.engine import gates
from heat_plugins.core.engine.gates import Gates
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import agent, work
from heat_plugins.deployment.apply.hook import HeldBack, Hook
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.hooks.software_config import config_keys
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.state import Clearance, Stage
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status

#: The most seconds that an unhealthy machine can hold up its own repair.
REPAIR_PATIENCE = 60
#: Seconds between looks for an approval while a script runs.
LOOK_EVERY = 5
#: How the token of a wait before a reboot begins.
_FOR_A_REBOOT = "reboot-"


PROPERTIES = {
    "before_release": schema.mapping(
        "What a machine that has served waits for, after it drains and before it is released, "
        "reinstalled or rebooted: config to succeed on it or, without config, an approval.",
        {
            **config_keys(),
            "timeout": schema.integer("Seconds to wait.", least=1, most=7 * 86400, default=900),
            "on_timeout": schema.text(
                "FAIL puts the machine back into service; CONTINUE goes on.",
                choices=["FAIL", "CONTINUE"],
                default="FAIL",
            ),
        },
    ),
}


class BeforeRelease(Hook[MemberMachine]):
    """Without ``script``, and for a machine that has no agent, only an approval will do."""

    def __init__(self, approvals: Gates, script: Config | None) -> None:
        self._approvals = approvals
        self._script = script

    def after_drain(self, machine: MemberMachine, found: Machine, before: Action) -> Steps[None]:
        context, member, state = machine.context, machine.member, machine.state
        options = context.spec.props["before_release"]
        has_served = state.stage is Stage.DRAINING or state.rebooted is not None
        if options is None or not has_served or found.status is not Status.DEPLOYED:
            return
        # What was allowed for a reboot is not allowed for a wipe, nor the other way round.
        prefix = _FOR_A_REBOOT if before is Action.REBOOT else ""
        same_wait = bool(state.gate) and str(state.gate).startswith(_FOR_A_REBOOT) == bool(prefix)
        if same_wait and state.clearance is Clearance.GIVEN:
            return
        repairing = context.spec.is_repair
        scripted = bool(self._script and context.agent and state.agent)
        if found.power_state == "off" and (scripted or repairing):
            context.members.report(f"{member} is powered off, so before_release is left out")
            return
        timeout = min(options["timeout"], REPAIR_PATIENCE) if repairing else options["timeout"]
        token = str(state.gate) if same_wait else prefix + gates.new_token()
        waiting = Clearance.NONE if scripted else Clearance.AWAITED
        yield from member.save(gate=token, clearance=waiting)
        wait = self._run_script if scripted else self._await_approval
        try:
            if not (yield from wait(machine, found, token, clock.now() + timeout)):
                what = "its script did not end" if scripted else "nobody approved"
                cause = f"before_release of {member}: {what} within {timeout} s"
                if options["on_timeout"] == "FAIL" and not repairing:
                    raise HeldBack(f"{cause}; it is back in service")
                context.members.report(f"Going on after {cause}")
        except agent.ConfigFailed as error:
            if not repairing:
                cause = f"before_release failed on {member}: {error}"
                raise HeldBack(f"{cause}; it is back in service") from None
            context.members.report(f"Going on after before_release failed on {member}: {error}")
        yield from member.save(clearance=Clearance.GIVEN)

    def _await_approval(
        self, machine: MemberMachine, found: Machine, token: str, deadline: float
    ) -> Steps[bool]:
        why = ["`heat-plugins members approve` lets it go"]
        machine.context.members.record("Awaiting approval", found.hostname, found.system_id, why)
        yield lambda: self._approvals.is_open(token) or clock.now() >= deadline
        return (yield from self._is_approved(token))

    def _is_approved(self, token: str) -> Steps[bool]:
        return (yield from tasks.in_heat_thread(lambda: self._approvals.is_open(token)))

    def _run_script(
        self, machine: MemberMachine, found: Machine, token: str, deadline: float
    ) -> Steps[bool]:
        context, state, script = machine.context, machine.state, self._script
        assert script and context.agent and state.agent
        if not script.has_work_for("DELETE"):
            return True
        yield from work.publish(machine, work.item(machine, script, token, "DELETE", found))
        while clock.now() < deadline:
            next_look = min(deadline, clock.now() + LOOK_EVERY)
            result = yield from context.agent.result(state.agent, token, next_look)
            if result is not None:
                context.agent.outputs_of(script, result, work.inputs(machine, script, found))
                return True
            if (yield from self._is_approved(token)):
                return True
        return False

    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        """A member that returns to service must not run a script that it has not fetched yet."""
        context, state = machine.context, machine.state
        if state.gate:
            if context.agent and state.agent:
                yield from work.publish(machine)
                context.agent.discard_result(state.agent, state.gate)
            yield from machine.member.save(gate=None, clearance=Clearance.NONE)

    def after_release(self, machine: MemberMachine) -> None:
        if machine.context.agent and machine.state.agent and machine.state.gate:
            machine.context.agent.discard_result(machine.state.agent, machine.state.gate)
