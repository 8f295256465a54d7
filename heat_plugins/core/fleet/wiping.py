"""What every type that can wipe a machine or a server answers to."""

import enum
import functools
from collections.abc import Container, Mapping
from typing import Any, ClassVar

from heat_plugins.core import consent, ledger
from heat_plugins.core.engine import scaling
from heat_plugins.core.engine.operation import Foreseen, Operation
from heat_plugins.core.fleet import members
from heat_plugins.core.fleet.plan import Change
from heat_plugins.core.permit import EDIT, Permit

_MADE_WITH = ("power", "operation", "image", "flavor")


class Outlook(enum.Enum):
    """What an update does to a resource's attributes."""

    SAME = enum.auto()
    #: Lists of machines keep their entries, and may gain more at the end.
    GROWING = enum.auto()
    UNKNOWN = enum.auto()


class Wiping:
    """Mixed into a resource. The plan of a stack asks each such resource for its lines."""

    #: Properties without which a dry run cannot tell what a new resource stands for.
    NAMED_BY: ClassVar[tuple[str, ...]] = ()

    @property
    def operation(self) -> Operation:
        raise NotImplementedError

    @functools.cached_property
    def permit(self) -> Permit:
        """Read it first in Heat's thread. A dry run shows all that the edit would wipe."""
        return EDIT if isinstance(self.operation, Foreseen) else consent.permit_of(self.operation)

    @property
    def is_protected(self) -> bool:
        """Whether ``protect`` is in force."""
        return False

    @property
    def is_retained(self) -> bool:
        """Whether its delete leaves every machine as it is."""
        return False

    def begin_preview(self) -> None:
        """From now on this copy only reads."""
        raise NotImplementedError

    def take_up(self, after: Any, unknown: Container[str]) -> None:
        """For a dry run: take up a definition as an update would, and raise what that would."""
        raise NotImplementedError

    def foresee(self, *, deleting: bool) -> list[Change]:
        """What the update or a delete would do to machines. It only reads, and may refuse."""
        raise NotImplementedError

    def foresee_unknown(self, unknown: Mapping[str, str]) -> list[Change]:
        """What else could happen. ``unknown`` has, by property, a reference that will change."""
        raise NotImplementedError

    def outlook(self, changes: list[Change], attribute: str) -> Outlook:
        """After ``foresee``: what references to this attribute can count on."""
        return Outlook.UNKNOWN


def holds_a_machine(data: Mapping[str, str]) -> bool:
    """From the data of a resource of any type: whether it has a machine that has been in use."""
    used = any(it.get("served") or it.get("ready") for it in members.entries_in(data))
    # A Machine of release 0.2.0 and a server have no members, and note what they were made with.
    entries = ledger.decode(data.get(ledger.KEY))
    return used or ("building" not in entries and not entries.keys().isdisjoint(_MADE_WITH))


def has_a_held_member(data: Mapping[str, str]) -> bool:
    """From the data of a resource of any type: whether `members hold` has set a member aside."""
    return any(it.get("held") is not None for it in members.entries_in(data))


def keep_in_scaling_groups() -> None:
    scaling.spare_members(holds_a_machine, has_a_held_member)
