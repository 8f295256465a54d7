"""Running a config again once the addresses in its inputs have changed.

They are known only when every other line of a plan has been carried out, so this comes last.
"""

from heat_plugins.core import tasks
from heat_plugins.core.fleet.plan import Action, Change
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import hooks, work
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan.lines import Plan
from heat_plugins.deployment.plan.state import Member, MemberState
from heat_plugins.maas.api.status import Status

REASON = "the addresses in its software_configs changed"


def _is_configurable(state: MemberState) -> bool:
    return bool(state.in_service and state.agent and state.held is None)


def _has_old_addresses(context: Context, state: MemberState) -> bool:
    entries = state.configs or {}
    return any("addresses" in entry for entry in entries.values()) and any(
        work.is_outdated(context, state, config, entries.get(key, {}))
        for key, config in context.spec.configs_of(state).items()
    )


def outdated(context: Context) -> list[Member]:
    return [it for it in context.store.members if _has_old_addresses(context, it.state)]


def foresee(context: Context, plan: Plan) -> list[Change]:
    """For the members that the plan otherwise leaves as they are."""
    if plan.refusal:
        return []
    moving = any(line.installs for line in plan.lines) or plan.having(Action.RELEASE, Action.RETAIN)
    changes = []
    for state in (line.state for line in plan.having(Action.KEEP) if _is_configurable(line.state)):
        change = Change(str(state), Action.CONFIGURE, False, (REASON,), True, state.system_id)
        if _has_old_addresses(context, state):
            changes.append(change.possibly() if moving else change)
        elif moving and _follows_its_peers(context, state):
            changes.append(change.possibly())
    return changes


def _follows_its_peers(context: Context, state: MemberState) -> bool:
    return any(
        "addresses" in (state.configs or {}).get(key, {})
        for key, config in context.spec.configs_of(state).items()
        if "peers" in context.spec.machine(state).facts_in(config)
    )


def apply(context: Context) -> Steps[None]:
    """In turns, as far as the first failure."""
    in_flight = tasks.Semaphore(context.spec.size.max_in_flight)
    failed = False

    def turn(member: Member) -> Steps[None]:
        nonlocal failed
        yield from in_flight.acquire()
        try:
            if not failed:
                yield from _reconfigure(MemberMachine(context, member))
        except Exception:
            failed = True
            raise
        finally:
            in_flight.release()

    if due := [member for member in outdated(context) if _is_configurable(member.state)]:
        yield from context.members.run_all(map(turn, due), None, "could not be configured")


def _reconfigure(machine: MemberMachine) -> Steps[None]:
    context = machine.context
    seen = yield from context.retry(machine.look)
    runs = seen.status is Status.DEPLOYED and seen.machine.power_state != "off"
    if runs and seen.ours and not seen.hold:
        yield from context.operation.require_current()
        context.members.record("Configuring", str(machine), machine.state.system_id, [REASON])
        yield from context.operation.while_current(hooks.reconfigure(machine, seen.machine))
