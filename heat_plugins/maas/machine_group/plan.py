"""What is to happen to each row: a value that can be shown, checked and refused."""

import dataclasses
from collections.abc import Sequence

from heat_plugins.core.enums import StrEnum
from heat_plugins.core.errors import PluginError
from heat_plugins.core.protocol import Change
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.enlistment import rules
from heat_plugins.maas.inventory import sheet
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group.state import RowState


class Action(StrEnum):
    KEEP = "KEEP"
    #: It is enlisted, or used as it is under ADOPT.
    ADD = "ADD"
    TAKE_OVER = "TAKE_OVER"
    #: It is edited, or the work that failed or was stopped is done again.
    CONFIGURE = "CONFIGURE"
    #: It is deleted from MAAS.
    RELEASE = "RELEASE"
    #: It leaves the group and stays in MAAS, without our mark.
    RETAIN = "RETAIN"
    #: MAAS has no machine for it, so only its record goes.
    FORGET = "FORGET"
    #: It has no row, and this operation has no right to delete it.
    LEAVE = "LEAVE"
    REFUSE = "REFUSE"


WORKING = (Action.ADD, Action.TAKE_OVER, Action.CONFIGURE)
LEAVING = (Action.RELEASE, Action.RETAIN, Action.FORGET)


@dataclasses.dataclass(frozen=True, eq=False)
class Line:
    action: Action
    #: The member's key, or None for one that is not stored yet.
    key: int | None
    #: What to store for it when the plan is accepted.
    state: RowState
    row: Row | None = None
    machine: Machine | None = None
    reasons: tuple[str, ...] = ()
    #: Another row needs its hostname or BMC, so it is deleted or renamed before the rest start.
    goes_first: bool = False
    #: Working on it replaces the storage of a machine that is Ready.
    lays_out: bool = False

    def but(self, action: Action, *reasons: str) -> "Line":
        return dataclasses.replace(self, action=action, reasons=reasons)

    def shown(self) -> Change:
        name = str(self.row or self.state)
        if self.lays_out and self.action in WORKING:
            return Change(name, "REINSTALL", True, (rules.STORAGE_IS_REPLACED, *self.reasons))
        action = Action.RETAIN if self.action is Action.LEAVE else self.action
        return Change(name, action.value, action is Action.RELEASE, self.reasons)


@dataclasses.dataclass(frozen=True)
class Plan:
    lines: Sequence[Line]

    def having(self, *actions: Action) -> list[Line]:
        return [line for line in self.lines if line.action in actions]

    @property
    def refusal(self) -> PluginError | None:
        if reasons := [reason for line in self.having(Action.REFUSE) for reason in line.reasons]:
            return PluginError(f"{sheet.listed(reasons)}. This resource was not changed")
        return None

    def changes(self) -> list[Change]:
        return [it.shown() for it in self.lines if it.action not in (Action.KEEP, Action.FORGET)]
