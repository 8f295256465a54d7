"""Deciding what happens to each member. Nothing here writes, so a refusal changes nothing."""

import collections
import dataclasses
import itertools
from collections.abc import Mapping

from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.deployment.custody import Sighting, Tenure
from heat_plugins.deployment.order import OnChange, Order
from heat_plugins.deployment.roster import STRAY, Member
from heat_plugins.deployment.takeover import is_adopted
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Goal, Progress, Status
from heat_plugins.maas.resource import IfExists


@dataclasses.dataclass(frozen=True)
class Vacancy:
    index: int
    name: str | None = None
    machine: Machine | None = None


@dataclasses.dataclass
class Plan:
    #: How many machines the template asks for.
    size: int = 0
    #: Members that stay, in the order of the attributes, each with the name that asks for it.
    staying: dict[Member, str | None] = dataclasses.field(default_factory=dict)
    #: Those among them whose machine is to be released and installed again.
    wipe: set[Member] = dataclasses.field(default_factory=set)
    #: Those among them that another machine is to succeed.
    replace: set[Member] = dataclasses.field(default_factory=set)
    #: Those among them that the user has marked unhealthy.
    forced: set[Member] = dataclasses.field(default_factory=set)
    vacancies: list[Vacancy] = dataclasses.field(default_factory=list)
    #: Members whose machine is not ours any more; they go first.
    lost: list[Member] = dataclasses.field(default_factory=list)
    #: Members that are given back once the others are in service.
    surplus: list[Member] = dataclasses.field(default_factory=list)


def make(
    order: Order,
    sightings: Mapping[Member, Sighting],
    named: Mapping[str, Machine | Member],
    *,
    unhealthy: bool,
) -> Plan:
    """``named`` has, for each name in the template, its member or else its machine."""
    plan = Plan()
    if order.by_name:
        _match_names(plan, order, sightings, named)
    else:
        _match_count(plan, order, sightings)
    refused: dict[str, list[Member]] = collections.defaultdict(list)
    for member, name in plan.staying.items():
        for changed in _judge(plan, order, member, name, sightings[member], unhealthy):
            refused[changed].append(member)
    if refused:
        raise _refusal(refused)
    for member in plan.wipe:
        if not order.access.reaches(sightings[member].machine):
            raise order.access.unknown(str(member))
    return plan


def _holds(member: Member, seen: Sighting) -> bool:
    between = seen.tenure is Tenure.FREE and (member.get("releasing") or member.get("vacated"))
    return bool(member.get("adopted") or between or seen.tenure in (Tenure.OURS, Tenure.UNMARKED))


def _match_names(
    plan: Plan,
    order: Order,
    sightings: Mapping[Member, Sighting],
    named: Mapping[str, Machine | Member],
) -> None:
    by_id = {member.system_id: member for member in sightings}
    names: dict[str, str] = {}
    open_places = []
    for name, found in named.items():
        if (twin := names.setdefault(found.system_id, name)) != name:
            raise InvalidProperty("machines", f"{twin!r} and {name!r} are the same machine")
        if found.system_id in order.removed:
            continue
        plan.size += 1
        member = by_id.get(found.system_id)
        seen = sightings[member] if member else None
        if member and seen and (_holds(member, seen) or seen.tenure is not Tenure.FREE):
            # One that is now someone else's stays, failed, so that if_exists never takes it.
            plan.staying[member] = name
        elif member and seen:
            plan.lost.append(member)
            plan.vacancies.append(Vacancy(member.index, name, seen.machine))
        elif isinstance(found, Machine):
            open_places.append((name, found))
    taken = {each.index for each in (*plan.staying, *plan.lost)}
    free = (index for index in itertools.count() if index not in taken)
    plan.vacancies += [Vacancy(next(free), name, machine) for name, machine in open_places]
    for vacancy in plan.vacancies:
        if vacancy.machine and not order.access.reaches(vacancy.machine):
            raise order.access.unknown(str(vacancy.name))
    lost = set(plan.lost)
    plan.surplus = [each for each in sightings if each not in plan.staying and each not in lost]


def _match_count(plan: Plan, order: Order, sightings: Mapping[Member, Sighting]) -> None:
    plan.size = order.shape.count
    rivals: dict[int, list[Member]] = collections.defaultdict(list)
    for member, seen in sightings.items():
        if not _holds(member, seen):
            plan.lost.append(member)
        elif member.system_id in order.removed or member.index == STRAY:
            plan.surplus.append(member)
        else:
            rivals[member.index].append(member)

    def merit(member: Member) -> tuple[bool, int]:
        current = member.get("complete") and not _changes(order, member, None, sightings[member])
        return bool(current), member.key

    # An interrupted replacement leaves two members with one index.
    best = [max(members, key=merit) for members in rivals.values()]
    best.sort(key=lambda member: (not member.get("complete"), member.index))
    plan.staying = dict.fromkeys(sorted(best[: plan.size], key=lambda member: member.index))
    plan.surplus += [m for members in rivals.values() for m in members if m not in plan.staying]
    taken = {member.index for member in plan.staying}
    free = (index for index in itertools.count() if index not in taken)
    plan.vacancies = [Vacancy(next(free)) for _ in range(plan.size - len(taken))]


def _changes(order: Order, member: Member, name: str | None, seen: Sighting) -> list[str]:
    installed = member.get("installed")
    if installed is None or seen.found is None:
        return []
    recipe = order.recipe(member, name)
    if member.get("adopted") and order.if_exists is IfExists.TAKE_OVER:
        installed = recipe.as_found()
    return recipe.changes(installed, seen.machine)


def _judge(
    plan: Plan, order: Order, member: Member, name: str | None, seen: Sighting, unhealthy: bool
) -> list[str]:
    """Enter in the plan what the member needs. Returns the changes that may not be made."""
    adopted = is_adopted(member, order.if_exists)
    if not (seen.ours or (member.get("adopted") and seen.status is Status.DEPLOYED)):
        return []
    progress = Goal.DEPLOY.progress(seen.status)
    if (
        seen.status is Status.ALLOCATED
        or Goal.RELEASE.progress(seen.status) is not Progress.FOREIGN
    ):
        return []
    healthy = member.get("complete") and seen.status is Status.DEPLOYED
    if unhealthy and (order.single or not healthy):
        if adopted:
            raise PluginError(f"{member} is adopted, so it is never reinstalled; use TAKE_OVER")
        plan.forced.add(member)
    if member in plan.forced or member.get("forced") or progress is Progress.FAILED:
        plan.wipe.add(member)
        return []
    changes = _changes(order, member, name, seen)
    if order.on_change is OnChange.IGNORE:
        return []
    if adopted or order.on_change is OnChange.REFUSE:
        return changes
    if progress is not Progress.FOREIGN and (changes or member.get("unready")):
        in_place = order.on_change is OnChange.REDEPLOY or not member.get("complete")
        (plan.wipe if in_place or order.by_name else plan.replace).add(member)
    return []


def _refusal(refused: Mapping[str, list[Member]]) -> PluginError:
    members = list(dict.fromkeys(itertools.chain(*refused.values())))
    which = ", ".join(map(str, members[:3]))
    if len(members) > 3:
        which += f" and {len(members) - 3} more"
    if any(member.get("adopted") for member in members):
        remedy = "an adopted machine needs if_exists: TAKE_OVER and on_change: REDEPLOY"
    else:
        remedy = "set on_change to REDEPLOY, REPLACE or IGNORE"
    return PluginError(
        f"changing {', '.join(sorted(refused))} needs a reinstall of {which}. Nothing was "
        f"changed; {remedy}, or undo the change"
    )
