"""Deciding what happens to each machine. Nothing here makes a request or changes anything."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from heat_plugins.core import ownership
from heat_plugins.core.errors import PluginError
from heat_plugins.core.listing import summarize
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.deployment.plan import safeguards
from heat_plugins.deployment.plan.lines import Action, Line, Plan
from heat_plugins.deployment.plan.observation import GONE, Holder, Observation, Observed
from heat_plugins.deployment.plan.phases import Phase, phase_of
from heat_plugins.deployment.plan.spec import GroupSpec, OnChange
from heat_plugins.deployment.plan.state import UNLISTED, MemberState, Ownership, Signal, Stage
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Progress, Status, Transition
from heat_plugins.maas.provenance import Provenance

Stored = Mapping[int, MemberState]

DELETED = "its resource is deleted"
FOUND_AGAIN = "it carries this resource's mark, but Heat had no record of it"
NOT_THIS_UPDATES = "the update that is being rolled back did not install it"
STILL_PROTECTED = "the update that lifts protect wipes nothing"


def plan(spec: GroupSpec, stored: Stored, observed: Observed) -> Plan:
    """For a create or an update."""
    # A leaked allocation holds nothing, and is left for the allocator to use or give back.
    installed = (Status.DEPLOYING, Status.DEPLOYED, Status.FAILED_DEPLOYMENT)
    leaked = [machine for machine in observed.leaked or () if machine.status in installed]
    members = [*_members(stored, observed), *map(for_leaked, leaked)]
    match = _match_names if spec.by_name else _match_count
    placed, others = match(spec, members, observed)
    filled = {line.state.index for line in placed if line.action is not Action.ADD}
    lines = [*placed, *(_leaving(spec, line, observed, filled) for line in others)]
    size = len(placed)
    needed = size if spec.size.min_count is None else min(spec.size.min_count, size)
    if spec.request:
        return _only_requested(spec, lines, observed, size)
    lines = _refuse_shortage(spec, _let_addresses_pass(spec, lines), size, needed)
    return Plan(safeguards.apply(spec, lines, observed.catalog), size, needed)


def _only_requested(spec: GroupSpec, lines: list[Line], observed: Observed, size: int) -> Plan:
    assert spec.request
    named = [line for line in lines if line.state.index in spec.request.steps]
    if any(line.action is Action.FORGET for line in named):
        named += [line for line in lines if line.action is Action.ADD and line not in named]
    partial = any(line.action is not Action.KEEP for line in {*lines} - {*named})
    return Plan(safeguards.apply(spec, named, observed.catalog), size, 0, partial)


def plan_delete(spec: GroupSpec, stored: Stored, observed: Observed) -> Plan:
    members = [*_members(stored, observed), *map(for_leaked, observed.leaked or ())]
    lines = [_let_go(spec, line, DELETED) for line in members]
    for at, line in enumerate(lines):
        if line.action is Action.LEAVE:
            cause = f"{line.state} would be released, although {NOT_THIS_UPDATES}"
            lines[at] = line.refused(cause, "update the stack with the template that you want")
    return Plan(safeguards.protect(spec, lines, deleting=True))


def for_leaked(machine: Machine) -> Line:
    """The line of a machine that MAAS shows under our mark, and that no member has."""
    state = MemberState(
        UNLISTED,
        machine.system_id,
        owner=machine.owner,
        installation=machine.installation,
        hostname=machine.hostname,
    )
    return Line(Action.KEEP, None, state, Observation(Holder.US, machine))


def _members(stored: Stored, observed: Observed) -> list[Line]:
    return [
        Line(Action.KEEP, key, state, observed.members.get(key, GONE))
        for key, state in stored.items()
        if state.system_id
    ]


def _seen(line: Line) -> Observation:
    return line.seen or GONE


def _is_held(line: Line) -> bool:
    return line.state.adopted or phase_of(line.state, _seen(line)) is not Phase.LOST


def _free_indexes(taken: Iterable[int]) -> Iterator[int]:
    used = set(taken)
    return (index for index in itertools.count() if index not in used)


def _with(line: Line, **changes: object) -> Line:
    return dataclasses.replace(line, state=dataclasses.replace(line.state, **changes))  # type: ignore[arg-type]


# Which machine has which place. Both return a line for each place, and the members without one.


def _match_names(
    spec: GroupSpec, members: list[Line], observed: Observed
) -> tuple[list[Line], list[Line]]:
    rest = {line.state.system_id: line for line in members}
    wanted = {n: m for n, m in observed.named.items() if m.system_id not in observed.removed}
    free = _free_indexes(
        rest[m.system_id].state.index for m in wanted.values() if m.system_id in rest
    )
    names: dict[str, str] = {}
    placed = []
    for name, machine in wanted.items():
        member = rest.get(machine.system_id)
        index = member.state.index if member and member.state.index != UNLISTED else next(free)
        new = MemberState(index, machine.system_id, name, hostname=machine.hostname)
        line = Line(Action.ADD, None, new, Observation(Holder.OTHER, machine))
        if (twin := names.setdefault(machine.system_id, name)) != name:
            line = line.refused(f"machines: {twin!r} and {name!r} are the same machine")
        elif (handed := observed.inherited.get(machine.system_id)) and not (
            member and _is_held(member)
        ):
            rest.pop(machine.system_id, None)
            state = dataclasses.replace(handed, index=index, name=name)
            seen = Observation(Holder.US, machine)
            line = _judge(
                spec, Line(Action.KEEP, member.key if member else None, state, seen, inherited=True)
            )
        elif member and (_is_held(member) or _seen(member).holder is not Holder.NOBODY):
            # One that is now someone else's stays, failed, so that if_exists never takes it.
            line = _place(spec, _with(rest.pop(machine.system_id), name=name), index)
        else:
            line = _newcomer(spec, line, observed.holders.get(machine.system_id))
        placed.append(_require_right_to_take_over(spec, line, observed))
    return placed, list(rest.values())


def _newcomer(spec: GroupSpec, line: Line, holder: str | None) -> Line:
    machine = _seen(line).machine
    if not spec.access.reaches(machine):
        return line.refused(str(spec.access.unknown(str(line.state.name))))
    if machine.status is Status.READY:
        return line
    subject = f"{machine} is {machine.status_name}"
    try:
        if machine.status is not Status.DEPLOYED:
            ownership.refuse_if_held(subject, holder)
            return dataclasses.replace(line, obstacle=f"{subject}, not Ready")
        ownership.acquire(subject, spec.if_exists, holder=holder)
    except PluginError as error:
        # min_count excuses a machine that is busy, but not one that if_exists asks for in vain.
        if machine.status is Status.DEPLOYED and spec.if_exists is not IfExists.FAIL:
            return line.refused(str(error))
        return dataclasses.replace(line, obstacle=str(error))
    revision = spec.machine(line.state).revision()
    adopted = {"ownership": Ownership.ADOPTED, "stage": Stage.IN_SERVICE, "served": True}
    return _judge(spec, _with(line.but(Action.KEEP), revision=revision, **adopted))


def _require_right_to_take_over(spec: GroupSpec, line: Line, observed: Observed) -> Line:
    taking = line.state.adopted and spec.if_exists is IfExists.TAKE_OVER
    if not taking or (machine := _seen(line).found) is None:
        return line
    try:
        if not spec.access.reaches(machine):
            raise spec.access.unknown(str(line.state))
        subject = f"{machine} is {machine.status_name}"
        ownership.refuse_if_held(subject, observed.holders.get(machine.system_id))
    except PluginError as error:
        return line.refused(str(error))
    if not spec.may_take_over and Provenance.on(machine).project != spec.project:
        return line.refused(
            f"no stack of this project deployed {machine}, so you are not authorized to take it "
            "over (policy rule maas:take_over)"
        )
    return line


def _match_count(
    spec: GroupSpec, members: list[Line], observed: Observed
) -> tuple[list[Line], list[Line]]:
    by_index: dict[int, list[Line]] = collections.defaultdict(list)
    others = []
    for line in members:
        if _is_held(line) and line.state.system_id not in observed.removed:
            by_index[line.state.index].append(line)
        else:
            others.append(line)
    unlisted = by_index.pop(UNLISTED, [])
    ranked = sorted(by_index, key=lambda index: (-max(map(_worth, by_index[index])), index))
    if spec.spreads:
        turns = _rounds([by_index[index][0].zone for index in ranked])
        turn = dict(zip(ranked, turns, strict=True))
        ranked.sort(key=lambda index: (-max(map(_worth, by_index[index])), turn[index]))
    placed = []
    for index in sorted(ranked[: spec.size.count]):
        line, surplus = _occupant(spec, by_index.pop(index))
        placed.append(line)
        others += surplus
    others += itertools.chain(*by_index.values())
    usable = [
        line
        for line in unlisted
        if _is_running(line) and line.state.system_id not in observed.excluded
    ]
    free = _free_indexes(line.state.index for line in placed)
    for index in itertools.islice(free, spec.size.count - len(placed)):
        if usable:
            unlisted.remove(found := usable.pop(0))
            placed.append(_place(spec, found, index))
        else:
            placed.append(Line(Action.ADD, None, MemberState(index)))
    return placed, others + unlisted


def _worth(line: Line) -> int:
    """Shrinking drops places with nothing installed, then those out of service, then the last."""
    return 2 if line.state.in_service else int(_is_installed(line))


def _occupant(spec: GroupSpec, members: list[Line]) -> tuple[Line, list[Line]]:
    """The line for one place, which an interrupted replacement has left with several members."""
    newest = max(members, key=lambda line: line.key or 0)
    serving = [line for line in members if line.state.in_service]
    # Of two that would both do, the older has more to lose.
    best = min(
        serving,
        key=lambda it: (bool(_changes(spec, it) or spec.requested(it.state)), it.key or 0),
        default=newest,
    )
    line, rest = _judge(spec, best), [each for each in members if each is not best]
    if line.action is Action.REPLACE and newest is not best and not newest.state.in_service:
        rest.remove(newest)
        line = dataclasses.replace(line, successor=_judge(spec, newest))
    return line, rest


def _place(spec: GroupSpec, line: Line, index: int) -> Line:
    if line.state.index != UNLISTED:
        return _judge(spec, line)
    # As for a take-over, the template is taken at its word on what is installed.
    line = _with(line, index=index)
    line = _judge(spec, _with(line, revision=spec.machine(line.state).as_found()))
    return line.but(line.action, *line.reasons, FOUND_AGAIN)


def _is_installed(line: Line) -> bool:
    return _seen(line).status in (Status.DEPLOYING, Status.DEPLOYED) and _seen(line).ours


def _is_running(line: Line) -> bool:
    return _is_installed(line) and line.state.stage is not Stage.RELEASING


# What a member that has a place needs.


def stays_adopted(state: MemberState, if_exists: IfExists) -> bool:
    """Whether the member is only used, once ``if_exists`` has had its effect."""
    if state.adopted:
        return if_exists is not IfExists.TAKE_OVER
    found = state.ownership is Ownership.TAKEN_OVER
    return found and ownership.is_handed_back(Relation.TAKEN, if_exists)


def _changes(spec: GroupSpec, line: Line) -> list[str]:
    state, machine = line.state, _seen(line).found
    if state.revision is None or machine is None:
        return []
    wanted = spec.machine(state)
    taking_over = state.adopted and spec.if_exists is IfExists.TAKE_OVER
    return wanted.changes(wanted.as_found() if taking_over else state.revision, machine)


def _judge(spec: GroupSpec, line: Line) -> Line:
    line = _judge_install(spec, line)
    state = line.state
    # Heat can roll back to a template that was never in force.
    may_change = not spec.request and (spec.restoring or not spec.rollback)
    serving = state.stage in (Stage.IN_SERVICE, Stage.DRAINING) and _is_running(line)
    if not (line.action is Action.KEEP and state.agent and serving and may_change):
        return line
    changed = state.is_configuring or list(spec.configs_of(state)) != list(state.configs_in_order)
    return line.but(Action.CONFIGURE, "software_configs changed") if changed else line


def _as_requested(spec: GroupSpec, line: Line, action: Action) -> Line:
    state, machine = line.state, _seen(line).machine
    if state.adopted:
        return line.refused(f"{state} is adopted, so it is never changed", "use TAKE_OVER")
    if action is Action.REPLACE and spec.by_name:
        return line.refused(f"the template names {state}, so no other can take its place")
    if action is Action.REBOOT and machine.status is not Status.DEPLOYED:
        return line.refused(f"{state} is {machine.status_name}, so it cannot be rebooted")
    if action is Action.REBOOT and not machine.has_power_control:
        return line.refused(f"MAAS cannot switch the power of {state}")
    if spec.is_repair:
        return dataclasses.replace(line.but(action, "it is unhealthy"), gives_up="it is unhealthy")
    return line.but(action, "it was asked for")


def _judge_install(spec: GroupSpec, line: Line) -> Line:
    state, seen = line.state, _seen(line)
    phase, adopted = phase_of(state, seen), stays_adopted(state, spec.if_exists)
    if phase is Phase.LOST or seen.holder is Holder.UNMARKED:
        return line  # Its lifecycle fails it, which min_count may excuse.
    if not (state.adopted or seen.holds_install):
        return line.but(Action.RESUME, f"it is {phase}")
    if step := spec.requested(state):
        return _as_requested(spec, line, Action(step))
    if state.adopted and not adopted:
        line = line.but(Action.TAKE_OVER)
    if spec.unhealthy and (spec.single or phase is not Phase.IN_SERVICE):
        if adopted:
            return line.refused(f"{state} is adopted, so it is never reinstalled", "use TAKE_OVER")
        return _with(line, repair=True).but(Action.REINSTALL, "it is marked unhealthy")
    if state.repair and spec.rollback:
        line = _with(line, repair=False)
    elif state.repair:
        return line.but(Action.REINSTALL, "it is marked unhealthy")
    progress = Transition.DEPLOY.progress(seen.status)
    if progress is Progress.FAILED:
        return line.but(Action.REINSTALL, "its install failed")

    changes = _changes(spec, line)
    reasons = [f"{name} changed" for name in changes]
    undone = state.operation in spec.undoing
    if undone and state.ownership is Ownership.TAKEN_OVER and adopted:
        return _with(line, revision=spec.machine(state).revision())
    if spec.rollback and not undone:
        return line.but(line.action, *(f"{each}, but {NOT_THIS_UPDATES}" for each in reasons))
    going_back = spec.restoring and undone and state.ownership is not Ownership.TAKEN_OVER
    if not (going_back and changes):
        if spec.on_change is OnChange.IGNORE or spec.request:
            return line
        if adopted or spec.on_change is OnChange.REFUSE:
            return _refuse_change(line, changes, adopted) if changes else line
    if state.signal is Signal.FAILED:
        reasons.append("its signal failed")
    if not reasons or progress is Progress.FOREIGN:
        return line
    by_another = spec.on_change is OnChange.REPLACE and not (spec.by_name or spec.single)
    return line.but(
        Action.REPLACE if by_another and state.in_service else Action.REINSTALL, *reasons
    )


def _refuse_change(line: Line, changes: list[str], adopted: bool) -> Line:
    remedy = "set on_change to REDEPLOY, REPLACE or IGNORE"
    if adopted or line.state.adopted:
        remedy = "an adopted machine needs if_exists: TAKE_OVER and on_change: REDEPLOY"
    cause = f"changing {', '.join(changes)} needs a reinstall of {line.state}"
    return line.refused(cause, f"{remedy}, or undo the change")


# What becomes of a member that has no place.


def _leaving(spec: GroupSpec, line: Line, observed: Observed, filled: set[int]) -> Line:
    if line.state.system_id in observed.removed:
        return _let_go(spec, line, "remove names it")
    if line.state.index == UNLISTED and _is_running(line):
        return line.but(Action.LEAVE, FOUND_AGAIN)
    line = _let_go(spec, line, "the template has no place for it")
    # No count keeps both machines of an interrupted replacement, so a refusal would never end.
    lifting = spec.protect and not (spec.props["protect"] or spec.by_name)
    if lifting and line.wipes and line.state.index in filled:
        return line.but(Action.LEAVE, STILL_PROTECTED)
    return line


def _let_go(spec: GroupSpec, line: Line, reason: str) -> Line:
    state = line.state
    if state.adopted:
        return line.but(Action.RETAIN, reason)
    if not _is_held(line):
        return line.but(Action.FORGET, "it is no longer ours")
    undone = state.operation in spec.undoing
    relation = Relation.TAKEN if state.ownership is Ownership.TAKEN_OVER else Relation.MADE
    if _is_running(line) and not ownership.is_deleted(relation, going_back=undone):
        return line.but(Action.RETAIN, "its take-over is undone")
    # That includes a release which an earlier operation meant to send, and never did.
    if _is_installed(line) and spec.rollback and not undone:
        return line.but(Action.LEAVE, NOT_THIS_UPDATES)
    return line.but(Action.RELEASE, reason)


# Across lines.


def _let_addresses_pass(spec: GroupSpec, lines: list[Line]) -> list[Line]:
    """MAAS gives a static address to one machine at a time."""
    if not (spec.props["interfaces"] and any(line.action is Action.RELEASE for line in lines)):
        return lines
    wanted = {
        address
        for line in lines
        if line.installs and not line.obstacle
        for address in spec.machine(line.state).static_addresses()
    }

    def has_one(line: Line) -> bool:
        machine = _seen(line).found
        return line.action is Action.RELEASE and bool(machine and wanted & {*machine.ip_addresses})

    return [dataclasses.replace(it, goes_first=True) if has_one(it) else it for it in lines]


def _refuse_shortage(spec: GroupSpec, lines: list[Line], size: int, needed: int) -> list[Line]:
    obstacles = [line.obstacle for line in lines if line.obstacle]
    if size - len(obstacles) >= needed:
        return lines
    cause = shortage(spec, size - len(obstacles), needed, obstacles)
    return [line.refused(cause) if line.obstacle else line for line in lines]


def shortage(spec: GroupSpec, have: int, needed: int, reasons: list[str]) -> str:
    lead = "" if spec.single else f"only {have} of the {needed} machines needed can be had: "
    return lead + summarize(reasons)


def _rounds(zones: Sequence[str | None]) -> list[int]:
    """For each entry, how many earlier ones are in its zone. Low numbers are spread evenly."""
    counts: collections.Counter[str | None] = collections.Counter()
    numbers = []
    for zone in zones:
        numbers.append(counts[zone])
        counts[zone] += 1
    return numbers
