"""Whose an object is, and the one decision on what ``if_exists`` makes of one that we find."""

from typing import Any

from heat_plugins.core import heat_internals, ledger, marks
from heat_plugins.core.enums import StrEnum
from heat_plugins.core.errors import PluginError


class IfExists(StrEnum):
    FAIL = "FAIL"
    ADOPT = "ADOPT"
    TAKE_OVER = "TAKE_OVER"


class Relation(StrEnum):
    """How a resource came by its object. The values are stored."""

    MADE = "made"
    #: It was there before, and is now managed as if we had made it.
    TAKEN = "taken"
    #: It cannot be deleted: our edits are undone instead.
    BORROWED = "borrowed"
    #: It is only used, and never changed.
    ADOPTED = "adopted"


def acquire(
    subject: str, if_exists: str, *, holder: str | None = None, always_there: bool = False
) -> Relation:
    """Decide on an object that exists and is not ours, or raise.

    ``subject`` says what was found, as in "zone east exists already". ``holder`` names the Heat
    resource that has it. An object that is ``always_there`` needs no ``if_exists``.
    """
    refuse_if_held(subject, holder)
    if if_exists == IfExists.ADOPT:
        return Relation.ADOPTED
    if if_exists == IfExists.TAKE_OVER:
        return Relation.TAKEN
    if always_there:
        return Relation.BORROWED
    raise PluginError(
        f"{subject}; set if_exists to ADOPT to use it as it is, or to TAKE_OVER to manage it"
    )


def refuse_if_held(subject: str, holder: str | None) -> None:
    if holder:
        raise PluginError(
            f"{subject}, and belongs to {holder}; choose another, or first remove it there with "
            "deletion_policy: Retain"
        )


def is_handed_back(relation: Relation | None, if_exists: str) -> bool:
    """Whether an update turns what we found back into something that is only used."""
    return relation in (Relation.TAKEN, Relation.BORROWED) and if_exists == IfExists.ADOPT


def is_deleted(relation: Relation | None, *, going_back: bool) -> bool:
    """Whether letting go of the object destroys it. Going back destroys only what we made."""
    return relation is Relation.MADE or (relation is Relation.TAKEN and not going_back)


def is_alive(mark: str) -> bool:
    """Whether this Heat still has the mark's resource. Retain and abandon leave dead marks."""
    return heat_internals.resource_exists(marks.stack_of(mark), marks.resource_of(mark))


def holder_by_mark(found: str | None, ours: str) -> str | None:
    """The other resource that holds an object with this mark on it. Reads Heat's database."""
    return marks.describe(found) if found and found != ours and is_alive(found) else None


def claimants(resource: Any, physical_id: str, claim: str) -> list[dict[str, Any]]:
    """For objects that cannot carry a mark: the other resources' ledgers that claim this one."""
    data = heat_internals.data_of_holders(physical_id, ledger.KEY)
    others = [ledger.decode(text) for uuid, text in data.items() if uuid != resource.uuid]
    return [entries for entries in others if entries.get("claim") == claim]


def holder_by_claim(resource: Any, physical_id: str, claim: str) -> str | None:
    """The other resource that holds the object, as opposed to being about to adopt it."""
    for entries in claimants(resource, physical_id, claim):
        if not entries.get("adopting"):
            return marks.describe(entries["mark"])
    return None
