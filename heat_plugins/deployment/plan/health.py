"""A member's health, from what MAAS and the balancers' monitors say of it now."""

import dataclasses
from collections.abc import Sequence

from heat_plugins.core.status import Health
from heat_plugins.deployment.plan.observation import Observation
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api.status import Status, Transition

_UNDER_WAY = Transition.DEPLOY.working | Transition.RELEASE.working


@dataclasses.dataclass(frozen=True, slots=True)
class Finding:
    health: Health
    #: It follows the member's name: "is powered off".
    reason: str | None = None
    #: A monitor passes it, whatever else is not known.
    answers: bool = False
    #: It is known not to be in the group's service, whatever its health.
    is_away: bool = False

    @property
    def may_serve(self) -> bool:
        return self.health is not Health.UNHEALTHY and not self.is_away

    @property
    def serves(self) -> bool:
        return self.health is Health.HEALTHY or self.answers


HEALTHY = Finding(Health.HEALTHY)
PASSED = Finding(Health.HEALTHY, answers=True)
OUT_OF_SERVICE = Finding(Health.UNKNOWN, "is out of service", is_away=True)


def assess(state: MemberState, seen: Observation, monitors: Sequence[Finding]) -> Finding:
    """``monitors`` has a finding for each balancer that probes the member."""
    if state.held:
        return Finding(Health.UNKNOWN, "is held", is_away=True)
    if found := _by_status(state, seen):
        return found
    power = seen.machine.power_state if seen.machine.has_power_control else None
    if power == "off":
        return Finding(Health.UNHEALTHY, "is powered off")
    worst = min(monitors, key=lambda it: list(Health).index(it.health), default=HEALTHY)
    if worst.health is Health.UNHEALTHY:
        return worst
    if not state.takes_traffic:
        return OUT_OF_SERVICE
    if power == "error":
        # A machine that has lost all power looks the same as one whose BMC has crashed.
        return Finding(Health.UNKNOWN, "has a BMC that does not answer", worst.answers)
    return worst


def _by_status(state: MemberState, seen: Observation) -> Finding | None:
    if seen.found is None:
        return Finding(Health.UNHEALTHY, "is gone from MAAS")
    if seen.status is not Status.DEPLOYED:
        waiting = seen.hold or (seen.ours and seen.status in _UNDER_WAY)
        health = Health.UNKNOWN if waiting else Health.UNHEALTHY
        return Finding(health, f"is {seen.machine.status_name}", is_away=True)
    if not (seen.ours or state.adopted):
        return Finding(Health.UNHEALTHY, "is no longer ours")
    return None
