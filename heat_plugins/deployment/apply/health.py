"""Which members are unhealthy."""

import dataclasses
from collections.abc import Sequence

from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.status import Status


@dataclasses.dataclass(frozen=True)
class Trouble:
    state: MemberState
    what: str
    can_reboot: bool = True

    def __str__(self) -> str:
        return f"{self.state} {self.what}"


def troubles(context: Context, states: Sequence[MemberState]) -> dict[int, Trouble]:
    """By index, the unhealthy ones. It asks MAAS twice for each 250, and reads only those."""
    by_id, maas = {state.system_id: state for state in states}, context.maas
    said = {index: what for hook in context.hooks for index, what in hook.unhealthy(states).items()}
    found = {it.index: Trouble(it, said[it.index]) for it in states if it.index in said}
    found |= {it.index: Trouble(it, "is out of service") for it in states if not it.in_service}
    for machine in machines.by_ids(maas, by_id, power_state="off"):
        if machine.has_power_control:
            found[by_id[machine.system_id].index] = Trouble(
                by_id[machine.system_id], "is powered off"
            )
    for machine in machines.by_ids(maas, by_id, not_status=Status.DEPLOYED.filter_name):
        state = by_id[machine.system_id]
        found[state.index] = Trouble(state, f"is {machine.status_name}", can_reboot=False)
    return found
