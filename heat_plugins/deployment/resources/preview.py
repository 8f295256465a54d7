"""A plan in the words of a dry run."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from heat_plugins.core.errors import Unavailable
from heat_plugins.core.fleet.plan import Action, Cause, Change, causes_among
from heat_plugins.deployment.apply import allocator, observe
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import judge, safeguards
from heat_plugins.deployment.plan.lines import DESTRUCTIVE, Line, Plan
from heat_plugins.deployment.plan.machine_spec import INSTALLED
from heat_plugins.deployment.plan.observation import Catalog, Observed
from heat_plugins.deployment.plan.phases import phase_of
from heat_plugins.deployment.plan.spec import GroupSpec, OnChange
from heat_plugins.deployment.plan.state import MemberState

TO_BE_PICKED = "a free machine"
#: The properties that change a running machine or its nodes.
_IN_PLACE = ("annotations", "load_balancers", "protect")
#: The properties that say which machines there are, and what may be done to them.
_MEMBERSHIP = (
    "count",
    "machine",
    "machines",
    "remove",
    "on_change",
    "protect",
    "if_exists",
    "scaling",
)


def changes(plan: Plan, edited: Sequence[str]) -> list[Change]:
    """``edited`` names the properties that differ from the last complete update."""
    in_place = tuple(f"{name} changed" for name in edited if name in _IN_PLACE)
    # A refused plan is not carried out in any part.
    lines = plan.having(Action.REFUSE) or plan.lines
    return [change for line in lines for change in _changes(line, in_place)]


def with_erases(context: Context, plan: Plan) -> Plan:
    """Only a reinstall depends on MAAS's own erasing, but a dry run tells of it for any wipe."""
    if not any(line.wipes and line.action is not Action.REINSTALL for line in plan.lines):
        return plan
    catalog = Catalog(erases=observe.erases_always(context.maas))
    lines = safeguards.with_notes(context.spec, [*plan.lines], catalog)
    return dataclasses.replace(plan, lines=lines)


def _changes(line: Line, in_place: tuple[str, ...]) -> Iterator[Change]:
    name = str(line.state) if line.state.system_id else TO_BE_PICKED
    action, shown = line.action, line.shown(name)
    if line.successor:
        yield from _changes(line.successor, ())
    if line.inherited and action is not Action.REFUSE:
        reasons = ("it passes from the resource that this replaces",)
        yield Change(name, Action.TAKE_OVER, False, reasons, True, line.system_id, Cause.INHERITED)
    if action is Action.RESUME:
        yield line.shown(name, Action.REINSTALL if line.state.served else Action.ADD)
    elif action is Action.KEEP:
        if line.seen and not line.state.takes_traffic:
            in_place = (f"it is {phase_of(line.state, line.seen)}",)
        elif line.key is None and not line.inherited:
            in_place = line.words or ("it is adopted as it is",)
        in_place += tuple(it.text for it in line.because(Cause.NO_AGENT))
        if in_place:
            yield dataclasses.replace(shown, action=Action.CONFIGURE, reasons=in_place)
    elif action in (Action.REFUSE, Action.HOLD, Action.LEAVE):
        yield shown
    elif action is Action.ADD and line.observation.assumed:
        yield dataclasses.replace(shown.possibly("if MAAS has it"), system_id="")
    elif action is not Action.FORGET and not line.obstacle:
        # The stored state does not say which image MAAS chose by default.
        by_image = 0 < len(line.because(Cause.IMAGE)) == len(line.reasons)
        yield shown.possibly() if by_image and line.observation.assumed else shown


def _possibly(state: MemberState, action: Action, reasons: tuple[str, ...]) -> Change:
    return Change(str(state), action, action in DESTRUCTIVE, reasons, False, state.system_id)


def beside_operation(plan: Plan, changes: list[Change]) -> list[Change]:
    """An operation in progress finishes what it has begun, so the plan may meet another state."""
    # Which member a shrink takes, and whether a change is refused, depend on all of them.
    any_member = bool(plan.having(Action.RELEASE, Action.REPLACE, Action.REFUSE))
    wiped = {change.machine for change in changes if change.wipes}
    action = Action.RELEASE if plan.having(Action.RELEASE) else Action.REINSTALL
    lines = [*plan.lines, *(line.successor for line in plan.lines if line.successor)]
    return [change.possibly() for change in changes] + [
        _possibly(line.state, action, ("an operation is in progress",))
        for line in lines
        if line.key is not None and not line.state.adopted and str(line.state) not in wiped
        if any_member or not line.state.in_service
    ]


def shortage(context: Context, plan: Plan, observed: Observed) -> list[Change]:
    """A refusal if MAAS lists too few free machines. Not every constraint filters its list."""
    slots = sum(not line.state.system_id for line in plan.having(Action.ADD))
    spare = any(not line.successor for line in plan.having(Action.REPLACE))
    needed = max(slots - (plan.size - plan.needed), 0) + spare
    taken = [line.state.system_id for line in plan.having(Action.TAKE_OVER)]
    named = len(plan.having(Action.ADD)) - slots
    growth = max(slots + named - (plan.size - plan.needed), 0) + spare + len(taken)
    if growth and (room := context.quota.room(taken)) is not None and growth > room:
        cause = f"it needs {growth} more machines, and has room for {room}: {context.quota}"
        return [Change.refusal(Unavailable(cause), TO_BE_PICKED)]
    if not needed:
        return []
    free = allocator.free_machines(context.maas, context.spec, observed.excluded)
    have = len(free) + len(observed.leaked or ())
    if have >= needed:
        return []
    cause = f"it needs {needed} free machines, and MAAS has {have} that fit"
    cause += allocator.passed_over(context.maas, observed.excluded)
    return [Change.refusal(Unavailable(cause), TO_BE_PICKED)]


def possible(
    spec: GroupSpec, places: Sequence[MemberState], unknown: Mapping[str, str]
) -> list[Change]:
    """What properties whose values are not known yet could do to each member."""

    on_change = {
        OnChange.REDEPLOY: Action.REINSTALL,
        OnChange.REPLACE: Action.REPLACE,
        OnChange.REFUSE: Action.REFUSE,
    }
    installed = [name for name in INSTALLED if name not in spec.ignored]
    if reasons := causes_among(_MEMBERSHIP, unknown):
        action = Action.REFUSE if spec.protect else Action.RELEASE
    elif (reasons := causes_among(installed, unknown)) and spec.on_change in on_change:
        action = Action.REFUSE if spec.protect else on_change[spec.on_change]
    elif reasons := causes_among(["software_configs"], unknown):
        return [_possibly(it, Action.CONFIGURE, reasons) for it in places if it.agent]
    else:
        return []
    return [
        _possibly(state, action, reasons)
        for state in places
        if not judge.stays_adopted(state, spec.if_exists)
    ]
