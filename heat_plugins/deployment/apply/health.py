"""Observing the members' health. Every decision that depends on it looks first."""

import dataclasses
from collections.abc import Mapping, Sequence

from heat_plugins.core.status import Health
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan.health import Finding, assess
from heat_plugins.deployment.plan.observation import Observation, assumed
from heat_plugins.deployment.plan.state import Member
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.status import Status


@dataclasses.dataclass(frozen=True, slots=True)
class Sight:
    member: Member
    seen: Observation
    finding: Finding

    def __str__(self) -> str:
        return f"{self.member} {self.finding.reason}"

    @property
    def is_unhealthy(self) -> bool:
        return self.finding.health is Health.UNHEALTHY


def look(
    context: Context, members: Sequence[Member], known: Mapping[int, Observation] | None = None
) -> dict[int, Sight]:
    """By member key, and noted in each member's state.

    It asks MAAS twice for each 250, and reads only machines that are not deployed and running.
    ``known`` is what MAAS has just said of their statuses.
    """
    seen = {it.key: (known or {}).get(it.key) or assumed(it.state) for it in members}
    unread = {it.state.system_id: it for it in members if seen[it.key].assumed}
    questions: list[dict[str, object]] = [{"power_state": ["off", "error"]}]
    if known is None:
        questions.append({"not_status": Status.DEPLOYED.filter_name})
    for question in questions:
        for machine in machines.by_ids(context.maas, unread, **question):
            member = unread.pop(machine.system_id)
            seen[member.key] = context.ownership.after_change(member, machine)
    monitors = [hook.findings(members) for hook in context.hooks]
    return {
        it.key: _sight(it, seen[it.key], [f for each in monitors for f in each.get(it.key, ())])
        for it in members
    }


def _sight(member: Member, seen: Observation, monitors: Sequence[Finding]) -> Sight:
    finding = assess(member.state, seen, monitors)
    power = seen.found.power_state if seen.found else None
    if seen.assumed:
        # MAAS always says "unknown" of a machine whose power it cannot read.
        power = "unknown" if member.state.power_state == "unknown" else "on"
    member.note(health=finding.health.value, health_reason=finding.reason, power_state=power)
    return Sight(member, seen, finding)
