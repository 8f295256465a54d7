"""A resource that is removed while one is added that could have had its machines.

Heat's own clients show no plan, so a rename without ``moved_from`` would release the machines only
to install them, or others like them, again. The two may be anywhere in the tree of stacks, as they
are when a container is renamed, or a resource is put into one.
"""

import dataclasses
import functools
from collections.abc import Container, Iterable
from typing import Any

from heat.engine import function

from heat_plugins.core import nulls
from heat_plugins.core.engine.siblings import MOVED_FROM, Template
from heat_plugins.core.fleet.movable import Movable
from heat_plugins.core.fleet.plan import Cause, Change


class Found:
    """A resource, and where the walk has met it."""

    def __init__(self, path: str, item: Movable, unknown: Container[str] = ()) -> None:
        self.path, self.item, self.unknown = path, item, unknown
        #: A resource holds its stack only weakly.
        self.stack = item.stack

    @functools.cached_property
    def given(self) -> dict[str, Any]:
        """Its properties, apart from those that are ``unknown`` as yet."""
        snippets = nulls.given(self.item.t.properties(self.item.properties_schema))
        return {k: function.resolve(v) for k, v in snippets.items() if k not in self.unknown}


def suspicion(old: Found, added: Iterable[Found]) -> str | None:
    """Why its releases look unasked. ``added`` has the new resources that are short of machines."""
    for new in added:
        if new.item.STATE is not old.item.STATE or new.given.get(MOVED_FROM) == []:
            continue
        sources = Template.of(new.stack).sources.get(new.item.name, [])
        is_named = new.path == old.path and old.item.name in sources
        if not is_named and new.item.could_replace(old.item, new.given, new.unknown):
            return _advice(old, new)
    return None


def _advice(old: Found, new: Found) -> str:
    before, after, moves = old.item.name, new.item.name, new.item.foreseen_moves
    kept = dict.fromkeys(move.source.row.name for move in (moves.arriving if moves else ()))
    release = f"remove {before} in an update of its own" if kept else "give it moved_from: []"
    keep = f"moved_from: [{', '.join([*kept, before])}]"
    if new.path != old.path:
        return (
            f"{new.path}{after} looks like {old.path}{before} in another stack, which moved_from "
            f"cannot reach; to keep the machines use deletion_policy: Retain and then "
            f"if_exists: TAKE_OVER, or to release them {release}"
        )
    if after == before:
        return (
            f"{before} gets another type; to keep the machines give it a new name and {keep}, "
            f"or to release them {release}"
        )
    return (
        f"{after} looks like {before} with a new name; to keep the machines give it {keep}, "
        f"or to release them {release}"
    )


def as_unasked(change: Change, why: str) -> Change:
    """A line of the delete of a resource that looks renamed."""
    if change.wipes:
        reasons = (why, *change.reasons[1:])
        return dataclasses.replace(change, reasons=reasons, cause=Cause.HOUSEKEEPING)
    if change.cause is Cause.PROTECTED:
        return dataclasses.replace(change, reasons=(why, *change.reasons))
    return change
