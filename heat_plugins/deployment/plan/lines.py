"""The lines of a group's plan."""

import dataclasses
from typing import Any

from heat_plugins.core.fleet import plan
from heat_plugins.core.fleet.plan import Action
from heat_plugins.deployment.plan.observation import GONE, Observation
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.storage import kept

#: The actions of members that have a place in the group afterwards, or whose successor has.
STAYING = (
    *(Action.KEEP, Action.RESUME, Action.TAKE_OVER, Action.CONFIGURE, Action.REBOOT),
    *(Action.REINSTALL, Action.REPLACE, Action.HOLD),
)
DESTRUCTIVE = (Action.REINSTALL, Action.REPLACE, Action.RELEASE)


@dataclasses.dataclass(frozen=True, eq=False)
class Line(plan.Line[MemberState]):
    #: None for a machine that is still to be picked.
    seen: Observation | None = None
    #: For ADD: why the named machine cannot be had.
    obstacle: str | None = None
    #: For REPLACE: the successor that an earlier update began.
    successor: "Line | None" = None
    #: For REPLACE and RELEASE: why the machine is thought to be at fault.
    gives_up: str | None = None
    #: For KEEP: it comes from the resource that this one replaces, and needs our mark.
    inherited: bool = False
    #: For a wipe: what becomes of the disks.
    notes: tuple[str, ...] = ()

    @property
    def system_id(self) -> str:
        return self.state.system_id

    @property
    def wipes(self) -> bool:
        # Between two installs a machine holds nothing, except on its kept disks.
        found = self.observation.found
        if self.action is Action.RELEASE and self.state.returning and found and kept.on(found):
            return True
        return self.action in DESTRUCTIVE and self.seen is not None and self.seen.holds_install

    @property
    def loses_data(self) -> bool:
        """A failed install holds nothing, and sparing it would leave no way to mend the group."""
        return self.wipes and self.observation.status is not Status.FAILED_DEPLOYMENT

    @property
    def made_by(self) -> int | None:
        return self.state.installed_by

    @property
    def observation(self) -> Observation:
        return self.seen or GONE

    @property
    def hold(self) -> str | None:
        """Why the member is held, here or in MAAS."""
        return (self.state.held and f"it is held: {self.state.held}") or self.observation.hold

    @property
    def spared(self) -> str | None:
        """Why no alarm takes the member, or counts on it to serve."""
        seen = self.observation
        is_dead = self.state.served and seen.ours and seen.machine.power_state == "error"
        return self.hold or ("it has a BMC that does not answer" if is_dead else None)

    @property
    def zone(self) -> str | None:
        found = self.observation.found
        return self.state.zone or (found.zone if found else None)

    @property
    def installs(self) -> bool:
        return self.action in (Action.ADD, Action.RESUME, Action.REINSTALL, Action.REPLACE)

    def shown(self, machine: str, action: Action | None = None) -> plan.Change:
        change = super().shown(machine, action)
        return dataclasses.replace(change, reasons=(*change.reasons, *self.notes))

    def with_state(self, **changes: Any) -> "Line":
        if all(getattr(self.state, name) == value for name, value in changes.items()):
            return self
        return dataclasses.replace(self, state=dataclasses.replace(self.state, **changes))


Plan = plan.Plan[Line]
