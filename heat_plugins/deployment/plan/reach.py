"""Members that ``software_configs`` cannot reach, as they came without an agent that we know of."""

from heat_plugins.core.fleet.plan import Action, Cause, Reason
from heat_plugins.deployment.plan.identity import Identity
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.observation import Observed
from heat_plugins.deployment.plan.spec import GroupSpec, OnChange
from heat_plugins.deployment.plan.state import Ownership

NO_AGENT = Reason("software_configs cannot reach it without a reinstall", Cause.NO_AGENT)


def judged(spec: GroupSpec, line: Line, observed: Observed) -> Line:
    state = line.state
    if state.agent or not spec.configs or spec.request:
        return line
    if line.action is Action.TAKE_OVER:
        found = line.observation.found
        reached = found and Identity.parse(found.annotations).inbox in observed.inboxes
        why = "its agent gets software_configs" if reached else NO_AGENT
        return line.but(line.action, *line.reasons, why)
    if line.action is not Action.KEEP or not (state.served and spec.configs_changed):
        return line
    if state.ownership is Ownership.TAKEN_OVER and spec.on_change is not OnChange.IGNORE:
        return line.refused(
            f"software_configs cannot reach {state}, which was taken over without an agent",
            "run `heat-plugins members reinstall` first, or leave it out with on_change: IGNORE",
        )
    return line.but(line.action, *line.reasons, NO_AGENT)
