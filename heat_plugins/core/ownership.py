"""Whose an object is, and the one decision on what ``if_exists`` makes of one that we find."""

from heat_plugins.core.enums import StrEnum
from heat_plugins.core.errors import PluginError, Unavailable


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


class Sibling(str):
    """The name of a holder in the same stack, from which ``moved_from`` can take the object."""


def refuse_if_held(subject: str, holder: str | None) -> None:
    if isinstance(holder, Sibling):
        raise Unavailable(
            f"{subject}, and belongs to resource {holder} of this stack; choose another, or take "
            f"it as it is with moved_from: [{holder}]"
        )
    if holder:
        raise Unavailable(
            f"{subject}, and belongs to {holder}; choose another, or first remove it there with "
            "deletion_policy: Retain"
        )


def is_handed_back(relation: Relation | None, if_exists: str) -> bool:
    """Whether an update turns what we found back into something that is only used."""
    return relation in (Relation.TAKEN, Relation.BORROWED) and if_exists == IfExists.ADOPT


def is_deleted(relation: Relation | None, *, going_back: bool) -> bool:
    """Whether letting go of the object destroys it. Going back destroys only what we made."""
    return relation is Relation.MADE or (relation is Relation.TAKEN and not going_back)
