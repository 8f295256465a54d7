"""What is to happen to each machine: a value that can be shown, checked and refused."""

import dataclasses
from collections.abc import Sequence

from heat_plugins.core.enums import StrEnum
from heat_plugins.core.errors import PluginError
from heat_plugins.core.listing import summarize
from heat_plugins.deployment.plan.observation import Observation
from heat_plugins.deployment.plan.state import MemberState


class Action(StrEnum):
    #: It stays as it is installed, and is brought into service if it is not.
    KEEP = "KEEP"
    ADD = "ADD"
    #: An install or reinstall that had begun goes on.
    RESUME = "RESUME"
    TAKE_OVER = "TAKE_OVER"
    #: Its software configs are applied in place.
    CONFIGURE = "CONFIGURE"
    REBOOT = "REBOOT"
    REINSTALL = "REINSTALL"
    #: It is released once another machine serves in its place.
    REPLACE = "REPLACE"
    RELEASE = "RELEASE"
    #: It leaves the group, without our marks and still running.
    RETAIN = "RETAIN"
    #: It is not ours any more, so only its nodes and its record go.
    FORGET = "FORGET"
    #: The template has no place for it, and this operation has no right to release it.
    LEAVE = "LEAVE"
    REFUSE = "REFUSE"


#: The actions of members that have a place in the group afterwards, or whose successor has.
STAYING = (
    *(Action.KEEP, Action.RESUME, Action.TAKE_OVER, Action.CONFIGURE, Action.REBOOT),
    *(Action.REINSTALL, Action.REPLACE),
)
DESTRUCTIVE = (Action.REINSTALL, Action.REPLACE, Action.RELEASE)


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class Line:
    action: Action
    #: The member's key, or None for one that is not stored yet.
    key: int | None
    #: What to store for it when the plan is accepted.
    state: MemberState
    #: None for a machine that is still to be picked.
    seen: Observation | None = None
    reasons: tuple[str, ...] = ()
    #: For REFUSE: what the user can do.
    remedy: str = ""
    #: For ADD: why the named machine cannot be had.
    obstacle: str | None = None
    #: For REPLACE: the successor that an earlier update began.
    successor: "Line | None" = None
    #: For RELEASE: another member needs its static address, so it cannot wait for that one.
    goes_first: bool = False
    #: For REPLACE and RELEASE: why the machine is thought to be at fault.
    gives_up: str | None = None
    #: For KEEP: it comes from the resource that this one replaces, and needs our mark.
    inherited: bool = False

    def __str__(self) -> str:
        return f"{self.action} {self.state}" + "".join(f", {reason}" for reason in self.reasons)

    @property
    def wipes(self) -> bool:
        return self.action in DESTRUCTIVE and self.seen is not None and self.seen.holds_install

    @property
    def zone(self) -> str | None:
        found = self.seen and self.seen.found
        return self.state.zone or (found.zone if found else None)

    @property
    def installs(self) -> bool:
        return self.action in (Action.ADD, Action.RESUME, Action.REINSTALL, Action.REPLACE)

    def but(self, action: Action, *reasons: str) -> "Line":
        return dataclasses.replace(self, action=action, reasons=reasons)

    def refused(self, cause: str, remedy: str = "") -> "Line":
        return dataclasses.replace(self.but(Action.REFUSE, cause), remedy=remedy)


@dataclasses.dataclass(frozen=True)
class Plan:
    lines: Sequence[Line]
    #: How many machines the template asks for, and how many of them must be in service.
    size: int = 0
    needed: int = 0
    #: A request has left work for the next update.
    partial: bool = False

    def having(self, *actions: Action) -> list[Line]:
        return [line for line in self.lines if line.action in actions]

    @property
    def refusal(self) -> PluginError | None:
        """The first refused line speaks for all, so that a remedy is given once."""
        if not (refused := self.having(Action.REFUSE)):
            return None
        first, *others = refused
        message = first.reasons[0]
        if others := [line for line in others if line.reasons != first.reasons]:
            message += f" (likewise {summarize((str(line.state) for line in others), ', ')})"
        remedy = first.remedy and f"; {first.remedy}"
        return PluginError(f"{message}. This resource was not changed{remedy}")
