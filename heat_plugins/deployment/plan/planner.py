"""Deciding what happens to each machine. Nothing here makes a request or changes anything."""

import collections
import dataclasses
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from heat_plugins.core import ownership
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.plan import Action, Cause, Reason
from heat_plugins.core.listing import summarize
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.deployment.plan import budget, judge, reach, safeguards
from heat_plugins.deployment.plan.identity import Identity
from heat_plugins.deployment.plan.lines import STAYING, Line, Plan
from heat_plugins.deployment.plan.observation import GONE, Holder, Observation, Observed
from heat_plugins.deployment.plan.phases import Phase, phase_of
from heat_plugins.deployment.plan.spec import Asked, GroupSpec
from heat_plugins.deployment.plan.state import UNLISTED, MemberState, Ownership, Stage
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.provenance import Provenance

Stored = Mapping[int, MemberState]

DELETED = "its resource is deleted"
NO_PLACE = "the template has no place for it"
FOUND_AGAIN = Reason(
    "it carries this resource's mark, but Heat had no record of it", Cause.FOUND_AGAIN
)
BMC_IS_DEAD = Reason("it cannot be released until its BMC answers", Cause.POSTPONED)
STILL_PROTECTED = Reason("the update that lifts protect wipes nothing", Cause.POSTPONED)


def plan(spec: GroupSpec, stored: Stored, observed: Observed) -> Plan:
    """For a create or an update."""
    # A leaked allocation holds nothing, and is left for the allocator to use or give back.
    installed = (Status.DEPLOYING, Status.DEPLOYED, Status.FAILED_DEPLOYMENT)
    leaked = [machine for machine in observed.leaked or () if machine.status in installed]
    members = [*_members(stored, observed), *map(for_leaked, leaked)]
    match = _match_names if spec.by_name else _match_count
    placed, others = match(spec, members, observed)
    placed = [reach.judged(spec, line, observed) for line in placed]
    filled = {line.state.index for line in placed if line.action is not Action.ADD}
    lines = [*placed, *(_leaving(spec, line, observed, filled) for line in others)]
    size = len(placed)
    needed = size if spec.size.min_count is None else min(spec.size.min_count, size)
    if spec.request and spec.request.is_resize:
        lines, needed = _only_resizing(spec.request, lines, filled), 0
    elif spec.request:
        lines, needed = _only_requested(spec, lines), 0
    else:
        lines = _release_only_those_named(_doubt_an_empty_maas(spec, lines, observed), observed)
        lines = _refuse_shortage(spec, _let_addresses_pass(spec, lines), size, needed)
    return Plan(safeguards.apply(spec, lines, observed.catalog), size, needed)


def _only_requested(spec: GroupSpec, lines: list[Line]) -> list[Line]:
    """The lines of the places that the request names. Other work is left for an update."""
    places = {line.state.index for line in lines if line.state.asked}
    filled = {line.state.index for line in lines if line.action in (*STAYING, Action.REFUSE)}
    kept = []
    for line in lines:
        state = line.state
        if line.action in (*STAYING, Action.REFUSE):
            kept += [line] * (state.index in places)
        elif line.action is Action.FORGET or not state.asked:
            kept += [line] * bool(state.asked)
        elif state.asked == Action.KEEP and not state.aside:
            # A shrink has passed it over while it was held. The next update picks who leaves.
            kept.append(line.but(Action.KEEP))
        elif state.asked == Action.REPLACE and state.index in filled:
            kept.append(line)
        else:
            kept.append(line.refused(f"the template has no place for {state}", "update the stack"))
    lost = [line.state for line in kept if line.action is Action.FORGET]
    lost = [state for state in lost if state.asked != Action.KEEP]
    slots = [line for line in lines if line.action is Action.ADD]
    if spec.by_name:
        slots = [line for line in slots if line.system_id in {it.system_id for it in lost}]
    return kept + [
        slot.with_state(asked=state.asked) for slot, state in zip(slots, lost, strict=False)
    ]


def _only_resizing(request: Asked, lines: list[Line], filled: set[int]) -> list[Line]:
    """The places that an alarm adds, or those that it takes away. Other work is an update's."""
    kept = []
    for line in lines:
        state = line.state
        picked = request.shrinks and request.picks and state.index not in filled
        if line.action is Action.ADD:
            kept += [] if request.shrinks else [line.with_state(asked=Action.ADD)]
        elif line.action is Action.RELEASE and (
            state.asked or (picked and not (state.aside or line.spared))
        ):
            kept.append(line.but(Action.RELEASE, "the group is scaled in"))
        elif state.asked or line.action is Action.FORGET:
            kept.append(line)
    return kept


def plan_delete(spec: GroupSpec, stored: Stored, observed: Observed) -> Plan:
    members = [*_members(stored, observed), *map(for_leaked, observed.leaked or ())]
    lines = [_let_go(spec, line, DELETED) for line in members]
    for at, line in enumerate(lines):
        if line.action is Action.LEAVE:
            cause = f"{line.state} would be released, although {judge.NOT_THIS_UPDATES}"
            lines[at] = line.refused(cause, "update the stack with the template that you want")
    return Plan(safeguards.with_notes(spec, safeguards.of_wipes(spec, lines), observed.catalog))


def give_back(spec: GroupSpec, line: Line, reason: str, fault: str | None = None) -> Line:
    """For a machine that turns out to be of no use while a plan is carried out."""
    line = dataclasses.replace(line.but(Action.RELEASE, reason), gives_up=fault)
    return _unless_refused(spec, line)


def try_again(spec: GroupSpec, line: Line, *, installed: bool) -> Line:
    """For a named machine, after an attempt that has failed in this very action."""
    action = Action.REINSTALL if installed else Action.RESUME
    return _unless_refused(spec, line.but(action, "its install failed"))


def _unless_refused(spec: GroupSpec, line: Line) -> Line:
    """``protect`` spares no attempt of this operation's, which has never been in service."""
    own = line.made_by in spec.permit.operations and not line.state.in_service
    [judged] = [line] if own else safeguards.of_wipes(spec, [line])
    if judged.action is Action.REFUSE:
        raise PluginError(f"{judged.words[0]}; {judged.remedy}")
    return line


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


def _is_ours(line: Line) -> bool:
    return line.state.adopted or phase_of(line.state, line.observation) is not Phase.LOST


def _keeps_its_place(line: Line) -> bool:
    """A held member does so whatever has become of its machine."""
    return (_is_ours(line) or bool(line.state.held)) and not line.state.aside


def _free_indexes(taken: Iterable[int]) -> Iterator[int]:
    used = set(taken)
    return (index for index in itertools.count() if index not in used)


# Which machine has which place. Both return a line for each place, and the members without one.


def _match_names(
    spec: GroupSpec, members: list[Line], observed: Observed
) -> tuple[list[Line], list[Line]]:
    rest = {line.state.system_id: line for line in members}
    wanted = {n: m for n, m in observed.named.items() if m.system_id not in observed.removed}
    indexes = _known_indexes(wanted.values(), rest)
    free = _free_indexes(indexes.values())
    names: dict[str, str] = {}
    placed = []
    for name, machine in wanted.items():
        member = rest.get(machine.system_id)
        index = indexes[machine.system_id] if machine.system_id in indexes else next(free)
        if (twin := names.setdefault(machine.system_id, name)) != name:
            cause = f"machines: {twin!r} and {name!r} are the same machine"
            line = _addition(index, name, observed).refused(cause)
        elif (handed := observed.inherited.get(machine.system_id)) and not (
            member and _is_ours(member)
        ):
            rest.pop(machine.system_id, None)
            state = dataclasses.replace(handed, index=index, name=name)
            seen = Observation(Holder.US, machine)
            line = judge.needs(
                spec, Line(Action.KEEP, member.key if member else None, state, seen, inherited=True)
            )
        elif member and (
            _keeps_its_place(member) or member.observation.holder is not Holder.NOBODY
        ):
            # One that is now someone else's stays, failed, so that if_exists never takes it.
            line = _place(
                spec, rest.pop(machine.system_id).with_state(name=name, aside=False), index
            )
        else:
            holder = observed.holders.get(machine.system_id)
            line = _newcomer(spec, _addition(index, name, observed), holder)
        placed.append(_require_right_to_take_over(spec, line, observed))
    return placed, list(rest.values())


def _addition(index: int, name: str, observed: Observed) -> Line:
    machine = observed.named[name]
    state = MemberState(index, machine.system_id, name, hostname=machine.hostname)
    return Line(
        Action.ADD, None, state, Observation(Holder.OTHER, machine, name in observed.unread)
    )


def _known_indexes(wanted: Collection[Machine], members: Mapping[str, Line]) -> dict[str, int]:
    """By system id: each member's, and the one that a newcomer had before, if that is free."""
    stored = (members[it.system_id].state for it in wanted if it.system_id in members)
    known = {state.system_id: state.index for state in stored if state.index != UNLISTED}
    used = set(known.values())
    for machine in (it for it in wanted if it.system_id not in known):
        index = Identity.parse(machine.annotations).index
        if machine.status is Status.DEPLOYED and index is not None and index not in used:
            known[machine.system_id] = index
            used.add(index)
    return known


def _newcomer(spec: GroupSpec, line: Line, holder: str | None) -> Line:
    machine = line.observation.machine
    if not spec.access.reaches(machine):
        return line.refused(str(spec.access.unknown(str(line.state.name))))
    if machine.status is Status.READY:
        if spec.if_exists is IfExists.ADOPT and spec.props.get("deployed_only"):
            remedy = "take it out of the template, or set deployed_only to false to install it"
            return line.refused(f"{line.state} is not deployed, so it cannot be adopted", remedy)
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
            return line.refused(error)
        return dataclasses.replace(line, obstacle=str(error))
    revision = spec.machine(line.state).revision()
    adopted = {"ownership": Ownership.ADOPTED, "stage": Stage.IN_SERVICE, "served": True}
    line = line.but(Action.KEEP).with_state(held=Identity.parse(machine.annotations).held)
    return judge.needs(spec, line.with_state(revision=revision, **adopted))


def _require_right_to_take_over(spec: GroupSpec, line: Line, observed: Observed) -> Line:
    taking = line.state.adopted and spec.if_exists is IfExists.TAKE_OVER
    if not taking or (machine := line.observation.found) is None:
        return line
    try:
        if not spec.access.reaches(machine):
            raise spec.access.unknown(str(line.state))
        subject = f"{machine} is {machine.status_name}"
        ownership.refuse_if_held(subject, observed.holders.get(machine.system_id))
    except PluginError as error:
        return line.refused(error)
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
        picked = spec.request and line.state.asked == Action.RELEASE
        if _keeps_its_place(line) and line.state.system_id not in observed.removed and not picked:
            by_index[line.state.index].append(line)
        else:
            others.append(line)
    unlisted = by_index.pop(UNLISTED, [])
    ranked = sorted(by_index, key=lambda index: (-max(map(_worth, by_index[index])), index))
    if spec.spreads:
        turns = _rounds([by_index[index][0].zone for index in ranked])
        turn = dict(zip(ranked, turns, strict=True))
        ranked.sort(key=lambda index: (-max(map(_worth, by_index[index])), turn[index]))
    if spec.is_scaling_in:
        ranked.sort(key=lambda index: not any(it.spared for it in by_index[index]))
    if spec.rollback:
        # It may not release any other.
        ranked.sort(key=lambda index: all(it.made_by in spec.undoing for it in by_index[index]))
    placed = []
    for index in sorted(ranked[: spec.size.count]):
        line, surplus = _occupant(spec, by_index.pop(index))
        placed.append(line)
        others += surplus
    others += itertools.chain(*by_index.values())
    usable = [
        line
        for line in unlisted
        if judge.is_running(line) and line.state.system_id not in observed.excluded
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
    """Shrinking drops places with nothing installed, then by the budget, then the last."""
    if line.hold:
        return budget.HEALTHY_WORTH + 1
    return budget.worth(line.state) if line.state.in_service or judge.is_installed(line) else -1


def _occupant(spec: GroupSpec, members: list[Line]) -> tuple[Line, list[Line]]:
    """The line for one place, which an interrupted replacement has left with several members."""
    newest = max(members, key=lambda line: line.key or 0)
    serving = [line for line in members if line.state.in_service]
    # If both match the template, keep the older machine, which has more data.
    best = min(
        serving,
        key=lambda it: (bool(judge.changes(spec, it) or spec.requested(it.state)), it.key or 0),
        default=newest,
    )
    line, rest = judge.needs(spec, best), [each for each in members if each is not best]
    if line.action is Action.REPLACE and newest is not best and not newest.state.in_service:
        rest.remove(newest)
        line = dataclasses.replace(line, successor=judge.needs(spec, newest))
    return line, rest


def _place(spec: GroupSpec, line: Line, index: int) -> Line:
    if line.state.index != UNLISTED:
        return judge.needs(spec, line)
    # As for a take-over, the template is taken at its word on what is installed.
    line = line.with_state(index=index)
    line = judge.needs(spec, line.with_state(revision=spec.machine(line.state).as_found()))
    return line.but(line.action, *line.reasons, FOUND_AGAIN)


# What becomes of a member that has no place.


def _leaving(spec: GroupSpec, line: Line, observed: Observed, filled: set[int]) -> Line:
    if (
        line.state.aside
        and line.observation.ours
        and line.observation.machine.power_state == "error"
    ):
        return line.but(Action.LEAVE, BMC_IS_DEAD)
    if line.state.system_id in observed.removed:
        return _let_go(spec, line, "remove names it")
    if line.hold and not (spec.by_name or line.state.aside):
        reason = Reason(f"its release is put off, as {line.hold}", Cause.POSTPONED)
        return line.but(Action.HOLD, reason)
    if line.state.index == UNLISTED and judge.is_running(line):
        return line.but(Action.LEAVE, FOUND_AGAIN)
    line = _let_go(spec, line, NO_PLACE)
    # An interrupted replacement leaves an extra machine. Keep it here, or `protect` could never
    # be lifted.
    lifting = spec.protect and not (spec.props["protect"] or spec.by_name)
    if lifting and line.wipes and line.state.index in filled:
        return line.but(Action.LEAVE, STILL_PROTECTED)
    return line


def _let_go(spec: GroupSpec, line: Line, reason: str) -> Line:
    state = line.state
    if state.adopted:
        return line.but(Action.RETAIN, reason)
    if not _is_ours(line):
        return line.but(Action.FORGET, "it is no longer ours")
    undone = state.operation in spec.undoing
    relation = Relation.TAKEN if state.ownership is Ownership.TAKEN_OVER else Relation.MADE
    if judge.is_running(line) and not ownership.is_deleted(relation, going_back=undone):
        return line.but(Action.RETAIN, "its take-over is undone")
    # That includes a release which an earlier operation meant to send, and never did.
    if judge.is_installed(line) and spec.rollback and not undone:
        return line.but(Action.LEAVE, judge.NOT_THIS_UPDATES)
    return line.but(Action.RELEASE, reason)


# Across lines.


def _doubt_an_empty_maas(spec: GroupSpec, lines: list[Line], observed: Observed) -> list[Line]:
    """Another MAAS behind the same address looks as if every machine had been deleted."""
    gone = [line for line in lines if line.state.served and line.system_id not in observed.removed]
    wanted = any(line.action is Action.ADD for line in lines)
    if not (wanted and observed.all_gone) or spec.by_name or spec.unhealthy:
        return lines
    if len(gone) == 1 and observed.has_free:
        return lines
    remedy = "if this is the right MAAS, mark the resource unhealthy, and update again"
    cause = "MAAS shows none of this resource's machines"
    return [line.refused(cause, remedy) if line in gone else line for line in lines]


def _release_only_those_named(lines: list[Line], observed: Observed) -> list[Line]:
    """An update that names who leaves releases nobody else."""
    if not observed.newly_removed:
        return lines
    members = {line.system_id for line in lines if line.key is not None}
    strangers = [name for name, it in observed.newly_removed.items() if it not in members]
    cause = "remove does not name it"
    if strangers:
        cause = f"remove names {summarize(strangers, ', ')}, which is no member of this group"

    def judged(line: Line) -> Line:
        surplus = line.action is Action.RELEASE and line.state.in_service
        if not surplus or line.system_id in observed.removed:
            return line
        remedy = "name every member that leaves, or lower the size in an update of its own"
        return line.refused(f"{line.state} would be released, but {cause}", remedy)

    return list(map(judged, lines))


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
        machine = line.observation.found
        return line.action is Action.RELEASE and bool(machine and wanted & {*machine.ip_addresses})

    return [dataclasses.replace(it, goes_first=True) if has_one(it) else it for it in lines]


def _refuse_shortage(spec: GroupSpec, lines: list[Line], size: int, needed: int) -> list[Line]:
    obstacles = [line.obstacle for line in lines if line.obstacle]
    if size - len(obstacles) >= needed:
        return lines
    cause = shortage(spec, size - len(obstacles), needed, obstacles)
    reason = Reason(cause, Cause.UNAVAILABLE)
    return [line.refused(reason) if line.obstacle else line for line in lines]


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
