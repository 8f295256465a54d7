"""What is to happen to each machine: a value that can be shown, checked and refused."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from typing_extensions import Self

from heat_plugins.core.enums import StrEnum
from heat_plugins.core.errors import InUse, PluginError, Unavailable
from heat_plugins.core.listing import summarize


class Action(StrEnum):
    #: It stays as it is, and is brought into service if it is not.
    KEEP = "KEEP"
    #: It is installed, or enlisted.
    ADD = "ADD"
    #: An install or reinstall that had begun goes on.
    RESUME = "RESUME"
    TAKE_OVER = "TAKE_OVER"
    #: It comes from another resource of the stack, as it is.
    MOVE = "MOVE"
    #: It is changed in place.
    CONFIGURE = "CONFIGURE"
    REBOOT = "REBOOT"
    REINSTALL = "REINSTALL"
    #: It is released once another machine serves in its place.
    REPLACE = "REPLACE"
    #: It is released, or deleted from MAAS or from Nova.
    RELEASE = "RELEASE"
    #: It leaves the group, without our marks and otherwise as it is.
    RETAIN = "RETAIN"
    #: It is not ours any more, so only its nodes and its record go.
    FORGET = "FORGET"
    #: The template has no place for it, and this operation has no right to release it.
    LEAVE = "LEAVE"
    #: It is set aside for maintenance: it keeps its place, and nothing is done to it.
    HOLD = "HOLD"
    REFUSE = "REFUSE"
    #: The plan cannot see into a container, which may hold any number of machines.
    UNSEEN = "UNSEEN"


class Cause(StrEnum):
    """The kinds of reason that code acts on. No decision reads a reason's text."""

    OTHER = "other"
    PROTECTED = "protected"
    NO_PERMIT = "no_permit"
    #: A machine is in use, held elsewhere or not to be had, which other work may change.
    UNAVAILABLE = "unavailable"
    #: An enlisted machine is in use. Only a step that comes earlier in the update can free it.
    IN_USE = "in_use"
    #: Heat would do it of its own accord, with no edit of the user's behind it.
    HOUSEKEEPING = "housekeeping"
    #: The image or the kernel differs.
    IMAGE = "image"
    #: It has our mark, and Heat had no record of it.
    FOUND_AGAIN = "found_again"
    #: It passes from a resource to the one that replaces it.
    INHERITED = "inherited"
    #: Another resource names it, and lacks ``moved_from``.
    NOT_MOVED = "not_moved"
    #: It has no agent that we can give work to.
    NO_AGENT = "no_agent"
    #: This operation may not do it, and the next update will.
    POSTPONED = "postponed"


@dataclasses.dataclass(frozen=True, slots=True)
class Reason:
    text: str
    cause: Cause = Cause.OTHER

    def __str__(self) -> str:
        return self.text

    @classmethod
    def of(cls, why: "Why") -> "Reason":
        if isinstance(why, Reason):
            return why
        if isinstance(why, InUse):
            return cls(str(why), Cause.IN_USE)
        return cls(str(why), Cause.UNAVAILABLE if isinstance(why, Unavailable) else Cause.OTHER)


Why = Reason | str | Exception


@dataclasses.dataclass(frozen=True)
class Change:
    """One line of a plan, as users see it. It never holds a secret or user data."""

    machine: str
    action: Action
    wipes: bool
    reasons: tuple[str, ...] = ()
    #: False if it depends on a value that is not known until the update runs.
    certain: bool = True
    #: What a permit calls the machine: its id in MAAS or in Nova. Empty if it has none yet.
    system_id: str = ""
    cause: Cause = Cause.OTHER

    @classmethod
    def refusal(cls, why: Why, machine: str = "") -> "Change":
        reason = Reason.of(why)
        return cls(machine, Action.REFUSE, False, (reason.text,), cause=reason.cause)

    def possibly(self, *reasons: str) -> "Change":
        return dataclasses.replace(self, certain=False, reasons=(*self.reasons, *reasons))

    def as_json(self) -> dict[str, Any]:
        enums = {"action": self.action.value, "cause": self.cause.value}
        return vars(self) | enums | {"reasons": list(self.reasons)}


def causes_among(names: Iterable[str], unknown: Mapping[str, str]) -> tuple[str, ...]:
    """Why those of the properties whose values are not known yet may change."""
    return tuple(f"{it} depends on {unknown[it]}, which changes" for it in names if it in unknown)


S = TypeVar("S")


@dataclasses.dataclass(frozen=True, eq=False)
class Line(Generic[S]):
    """What happens to one member. Each kind of group says which of its lines wipe."""

    action: Action
    #: The member's key, or None for one that is not stored yet.
    key: int | None
    #: What to store for it when the plan is accepted.
    state: S
    _: dataclasses.KW_ONLY
    reasons: tuple[Reason, ...] = ()
    #: For REFUSE: what the user can do.
    remedy: str = ""
    #: Another member needs its address or its name, so it cannot wait for that one.
    goes_first: bool = False

    def __str__(self) -> str:
        return ", ".join([f"{self.action} {self.state}", *self.words])

    @property
    def system_id(self) -> str:
        raise NotImplementedError

    @property
    def wipes(self) -> bool:
        raise NotImplementedError

    @property
    def loses_data(self) -> bool:
        """Whether the wipe could destroy something that anyone wants."""
        return self.wipes

    @property
    def made_by(self) -> int | None:
        """The operation that put there all that the wipe would destroy, if a single one did."""
        raise NotImplementedError

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(reason.text for reason in self.reasons)

    def because(self, cause: Cause) -> list[Reason]:
        return [reason for reason in self.reasons if reason.cause is cause]

    def but(self, action: Action, *reasons: Why) -> Self:
        return dataclasses.replace(self, action=action, reasons=tuple(map(Reason.of, reasons)))

    def refused(self, why: Why, remedy: str = "") -> Self:
        return dataclasses.replace(self.but(Action.REFUSE, why), remedy=remedy)

    def shown(self, machine: str, action: Action | None = None) -> Change:
        words = (*self.words, *filter(None, [self.remedy]))
        cause = self.reasons[0].cause if self.reasons else Cause.OTHER
        return Change(
            machine, action or self.action, self.wipes, words, True, self.system_id, cause
        )


L = TypeVar("L", bound=Line[Any])


@dataclasses.dataclass(frozen=True)
class Plan(Generic[L]):
    lines: Sequence[L]
    #: How many machines the template asks for, and how many of them must be in service.
    size: int = 0
    needed: int = 0

    def having(self, *actions: Action) -> list[L]:
        return [line for line in self.lines if line.action in actions]

    @property
    def refusal(self) -> PluginError | None:
        """The first refused line speaks for all, so that a remedy is given once."""
        if not (refused := self.having(Action.REFUSE)):
            return None
        first, *others = refused
        message = first.words[0]
        if others := [line for line in others if line.reasons != first.reasons]:
            message += f" (likewise {summarize((str(line.state) for line in others), ', ')})"
        remedy = first.remedy and f"; {first.remedy}"
        return PluginError(f"{message}. This resource was not changed{remedy}")
