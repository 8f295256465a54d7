"""What ``heat-plugins members`` shows. MAAS is asked only about machines that are still ours."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from heat_plugins.core import retry
from heat_plugins.core.engine import database
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.members import states_in
from heat_plugins.core.status import MemberStatus
from heat_plugins.deployment.apply import health, observe
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import standing
from heat_plugins.deployment.plan.standing import Situation
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api import logs

#: No filter shows that a machine is locked, and MAAS takes about 35 ms for each record.
MOST_READ_IN_FULL = 20
#: Of a larger group, MAAS is not asked for the events of members that are simply running.
MOST_WITH_EVENTS = 100


def members(
    context: Context, leaving: Sequence[MemberState], situation: Situation
) -> list[MemberStatus]:
    """``leaving`` are the members of a resource that this one replaces."""
    states = [member.state for member in context.store.members if member.state.system_id]
    try:
        rows = retry.read(lambda: _as_seen(context, situation))
    except PluginError as error:
        unknown: dict[str, Any] = {"health": None, "health_reason": None, "power_state": None}
        rows = as_stored([dataclasses.replace(it, **unknown) for it in states], situation)
        rows = [dataclasses.replace(row, error=str(error)) for row in rows]
    return rows + rows_of_leaving(leaving, situation)


def _as_seen(context: Context, situation: Situation) -> list[MemberStatus]:
    few = len(context.store.members) <= MOST_READ_IN_FULL
    seen = (observe.held(context, leaks=False) if few else observe.differing(context)).members
    sights = health.look(context, [it for it in context.store.members if it.key in seen], seen)
    listed = [(it.member.state, it.seen) for it in sights.values()]
    ours = [(state, it) for state, it in listed if it.ours]
    if len(listed) > MOST_WITH_EVENTS:
        ours = [(state, it) for state, it in ours if not (it.assumed and state.in_service)]
    events = logs.last_events(context.maas, [state.system_id for state, _ in ours])
    return [standing.row(state, it, situation, events.get(state.system_id)) for state, it in listed]


def as_stored(states: Sequence[MemberState], situation: Situation) -> list[MemberStatus]:
    return [standing.row(it, standing.as_stored(it), situation) for it in states if it.system_id]


def rows_of_leaving(states: Sequence[MemberState], situation: Situation) -> list[MemberStatus]:
    return as_stored(
        states, dataclasses.replace(situation, acting=True, is_current=lambda _: False)
    )


def in_before_release(resource: Any) -> list[MemberState]:
    """Those that wait there, in this resource or in one that it replaces."""
    namesakes = database.data_of_namesakes(resource.stack.id, resource.name).values()
    return [state for data in namesakes for state in states_in(data, MemberState) if state.gate]


def install_log(context: Context, system_id: str) -> dict[str, str]:
    for member in context.store.members:
        if member.state.system_id == system_id and context.ownership.look(member).ours:
            return {"log": logs.installation(context.maas, system_id)}
    return {"error": "it is not this stack's own machine"}
