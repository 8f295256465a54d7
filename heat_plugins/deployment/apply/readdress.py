"""Running a config again once the addresses in its inputs have changed.

They are known only when every other line of a plan has been carried out, so this comes last.
"""

from heat_plugins.core import ledger, tasks
from heat_plugins.core.fleet.plan import Action, Change
from heat_plugins.core.status import Health
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import hooks, work
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan.lines import Plan
from heat_plugins.deployment.plan.state import Member, MemberState
from heat_plugins.maas.api.status import Status

REASON = "the addresses in its software_configs changed"


def _is_configurable(context: Context, state: MemberState) -> bool:
    """A request neither waits for a sick member, nor rolls out what an update has left undone."""
    if not (state.in_service and state.agent and state.held is None):
        return False
    if not context.spec.request:
        return True
    has_all = list(context.spec.configs_of(state)) == list(state.configs_in_order)
    return has_all and not state.is_configuring and state.health != Health.UNHEALTHY


def _with_old_addresses(context: Context, state: MemberState) -> set[str]:
    """The keys of those of its configs."""
    entries = state.configs or {}
    if not any("addresses" in entry for entry in entries.values()):
        return set()
    return {
        key
        for key, config in context.spec.configs_of(state).items()
        if work.is_outdated(context, state, config, entries.get(key, {}))
    }


def note(context: Context) -> bool:
    """Store which configs have old addresses, for the status. Returns whether any has."""
    for member in (it for it in context.store.members if it.state.configs):
        old = _with_old_addresses(context, member.state)
        member.note(
            configs={
                key: ledger.merged(entry, {"outdated": key in old or None})
                for key, entry in member.get("configs", {}).items()
            }
        )
    return bool(outdated(context))


def outdated(context: Context) -> list[Member]:
    """As of the last ``note``."""
    return [it for it in context.store.members if it.state.has_old_addresses]


def foresee(context: Context, plan: Plan) -> list[Change]:
    """For the members that the plan otherwise leaves as they are."""
    if plan.refusal:
        return []
    moving = any(line.installs for line in plan.lines) or plan.having(Action.RELEASE, Action.RETAIN)
    # The plan of a request has lines only for the members that it names.
    planned = {line.key for line in plan.lines}
    states = [line.state for line in plan.having(Action.KEEP)]
    states += [it.state for it in context.store.members if it.key not in planned]
    changes = []
    for state in (it for it in states if _is_configurable(context, it)):
        change = Change(str(state), Action.CONFIGURE, False, (REASON,), True, state.system_id)
        if _with_old_addresses(context, state):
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

    if due := [member for member in outdated(context) if _is_configurable(context, member.state)]:
        yield from context.members.run_all(map(turn, due), None, "could not be configured")


def _reconfigure(machine: MemberMachine) -> Steps[None]:
    context = machine.context
    seen = yield from context.retry(machine.look)
    runs = seen.status is Status.DEPLOYED and seen.machine.power_state != "off"
    if runs and seen.ours and not seen.hold:
        yield from context.operation.require_current()
        context.members.record("Configuring", str(machine), machine.state.system_id, [REASON])
        yield from context.operation.while_current(hooks.reconfigure(machine, seen.machine))
