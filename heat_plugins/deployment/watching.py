"""What ``heat-plugins members`` shows. MAAS is asked only about machines that are still ours."""

from typing import Any

from heat_plugins.core import clock
from heat_plugins.deployment import observe
from heat_plugins.deployment.context import Context
from heat_plugins.deployment.phases import phase_of
from heat_plugins.maas.api import logs


def members(context: Context) -> list[dict[str, Any]]:
    seen = observe.differing(context).members
    listed = [member for member in context.store.members if member.key in seen]
    events = logs.last_events(context.maas, [m.state.system_id for m in listed if seen[m.key].ours])
    return [
        {
            "index": state.index,
            "hostname": str(state),
            "system_id": state.system_id,
            "phase": phase_of(state, seen[key]).value,
            "seconds": state.since and max(round(clock.now() - state.since), 0),
            "first_address": state.first_address,
            "last_event": events.get(state.system_id),
        }
        for key, state in ((member.key, member.state) for member in listed)
    ]


def install_log(context: Context, system_id: str) -> dict[str, str]:
    for member in context.store.members:
        if member.state.system_id == system_id and context.ownership.look(member).ours:
            return {"log": logs.installation(context.maas, system_id)}
    return {"error": "it is not this stack's own machine"}
