"""What ``heat-plugins members`` shows. MAAS is asked only about machines that are still ours."""

from collections.abc import Sequence
from typing import Any

from heat_plugins.core import clock
from heat_plugins.core.engine import database
from heat_plugins.core.fleet.members import states_in
from heat_plugins.deployment.apply import health, observe
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan.health import Health
from heat_plugins.deployment.plan.observation import assumed
from heat_plugins.deployment.plan.phases import phase_of
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api import logs


def members(context: Context, leaving: Sequence[MemberState]) -> list[dict[str, Any]]:
    """``leaving`` are the members of a resource that this one replaces."""
    seen = observe.differing(context).members
    sights = health.look(context, [it for it in context.store.members if it.key in seen], seen)
    listed = [(it.member.state, it.seen) for it in sights.values()]
    events = logs.last_events(context.maas, [state.system_id for state, it in listed if it.ours])
    return [
        {
            "index": state.index,
            "hostname": str(state),
            "system_id": state.system_id,
            "phase": phase_of(state, observation).value,
            "seconds": state.since and max(round(clock.now() - state.since), 0),
            "first_address": state.first_address,
            "last_event": events.get(state.system_id),
            "adopted": state.adopted,
            "health": state.health or Health.UNKNOWN.value,
            "health_reason": state.health_reason and f"it {state.health_reason}",
            "power_state": state.power_state,
            "held": bool(state.held or observation.hold),
            "held_reason": state.held or observation.hold,
        }
        for state, observation in [*listed, *((state, assumed(state)) for state in leaving)]
    ]


def in_before_release(resource: Any) -> list[MemberState]:
    """Those that wait there, in this resource or in one that it replaces."""
    namesakes = database.data_of_namesakes(resource.stack.id, resource.name).values()
    return [state for data in namesakes for state in states_in(data, MemberState) if state.gate]


def install_log(context: Context, system_id: str) -> dict[str, str]:
    for member in context.store.members:
        if member.state.system_id == system_id and context.ownership.look(member).ours:
            return {"log": logs.installation(context.maas, system_id)}
    return {"error": "it is not this stack's own machine"}
