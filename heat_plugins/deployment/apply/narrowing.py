"""Planning an update of a large group without reading the members that it leaves alone.

MAAS takes about 35 ms for each record. Its filters show every member that is not simply ours,
deployed and running. They are silent about one that was deleted, and about drift, which is why
only an edit of the membership is planned in this way.
"""

import dataclasses
from collections.abc import Callable

from heat_plugins.core.fleet.plan import Action
from heat_plugins.deployment.apply import observe
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan.lines import Line, Plan
from heat_plugins.deployment.plan.observation import Holder, Observed
from heat_plugins.maas.api.status import Status

#: The properties that ask nothing of a member that keeps its place and its ``vars``.
MEMBERSHIP = frozenset({"machines", "count", "remove", "min_count", "max_in_flight", "on_change"})
#: Members that are read all the same. To the filters, another MAAS looks as if all were well.
SAMPLED = 3


def plan(
    context: Context, planner: Callable[[Context, Observed], tuple[Plan, Observed]]
) -> tuple[Plan, Observed]:
    """In the result, only a member that is kept as it is may be unread."""
    first, observed = planner(context, observe.sampled(context, SAMPLED))
    wider = observed
    if any(_is_in_doubt(context, line, observed) for line in first.lines):
        unread = [context.store[key] for key, seen in observed.members.items() if seen.assumed]
        wider = dataclasses.replace(
            wider, members={**observed.members, **context.ownership.survey(unread)}
        )
    # After Heat's database is restored, the machine that a newcomer needs may be ours already.
    wants_one = any(
        it.key is None and it.observation.status is not Status.READY for it in first.lines
    )
    if wants_one and (unlisted := observe.unlisted(context)):
        leaked = {machine.system_id: machine for machine in (*(observed.leaked or ()), *unlisted)}
        wider = dataclasses.replace(wider, leaked=list(leaked.values()))
    return (first, observed) if wider is observed else planner(context, wider)


def _is_in_doubt(context: Context, line: Line, observed: Observed) -> bool:
    if line.key is None:
        return False
    if line.observation.assumed:
        return line.action is not Action.KEEP
    # A shrink must drop the place of a deleted machine before it wipes one that runs.
    picked = not context.spec.by_name and line.system_id not in observed.removed
    return line.observation.holder is Holder.GONE or (picked and line.action is Action.RELEASE)
