"""What the supervisor's look finds in a resource, and in the Deployments beside it."""

from collections.abc import Callable
from typing import Any

from heat_plugins.core import ledger
from heat_plugins.core.engine import database
from heat_plugins.core.fleet import members
from heat_plugins.core.fleet.plan import Action
from heat_plugins.deployment.apply import health, power
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import repair
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api.status import Status

#: The most members that one look reads in full, and other Deployments that it looks at.
MOST_READ, MOST_NEIGHBOURS = 50, 20


def in_trouble(context: Context, places: list[MemberState]) -> dict[int, health.Sight]:
    """By index: those that are unhealthy, or that run and are out of service."""
    own = {state.system_id for state in places if not (state.adopted or state.held)}
    sights = health.look(context, [it for it in context.store.members if it.state.system_id in own])
    found = [
        it
        for it in sights.values()
        if it.is_unhealthy
        or (it.seen.status is Status.DEPLOYED and not it.member.state.takes_traffic)
    ]
    # No filter shows that a machine is locked.
    unread = [it.member for it in found if it.seen.assumed][:MOST_READ]
    read = context.ownership.survey(unread) if unread else {}
    return {it.member.state.index: it for it in found if not read.get(it.member.key, it.seen).hold}


def trouble_of(sight: health.Sight) -> repair.Trouble:
    state, possible = sight.member.state, {Action.REPLACE}
    if state.power_state != "error":
        possible.add(Action.REINSTALL)
        if sight.seen.status is Status.DEPLOYED and sight.seen.machine.has_power_control:
            possible.add(Action.REBOOT)
    return repair.Trouble(sight.is_unhealthy, possible, state.failed_at)


def any_is_on_after_all(context: Context, sights: list[health.Sight]) -> bool:
    """MAAS reads a BMC only every few minutes, so its "off" may be old."""
    off = [it.member.state for it in sights if it.member.state.power_state == "off"]
    return bool([it for it in off[:MOST_READ] if power.query(context.maas, it.system_id) != "off"])


def unhealthy_beside(resource: Any, is_unhealthy: Callable[[Any], bool], most: int) -> int:
    """Among the other Deployments of the root stack. It stops counting at ``most``.

    Some are looked at now, as they may have turned sick together with this one. For the rest the
    supervisor's last look stands.
    """
    root = resource.root_stack_id
    looks = database.values_in_tree(root, repair.KEY)
    sick = {(it.stack_id, it.name) for it in looks if ledger.decode(it.value).get("sick")}
    others = {(it.stack_id, it.name) for it in database.values_in_tree(root, members.PREFIX + "0")}
    others.discard((resource.stack.id, resource.name))
    ordered = sorted(others, key=lambda place: (place not in sick, place))
    count = len(sick.intersection(ordered[MOST_NEIGHBOURS:]))
    for stack_id, name in ordered[:MOST_NEIGHBOURS]:
        if count >= most:
            break
        for newest in sorted(it.id for it in database.resource_rows(stack_id) if it.name == name)[
            -1:
        ]:
            with database.loaded(resource.context, newest) as other:
                count += type(other) is type(resource) and is_unhealthy(other)
    return count
