"""A resource that is removed while one is added that could have had its machines.

Heat's own clients show no plan, so a rename without ``moved_from`` would release the machines only
to install them, or others like them, again.
"""

from collections.abc import Iterable
from typing import Any

from heat.engine import function

from heat_plugins.core import nulls
from heat_plugins.core.engine.siblings import MOVED_FROM, Template
from heat_plugins.core.fleet.movable import Movable
from heat_plugins.preview.references import Unknowns


def suspicion(old: Any, added: Iterable[Any], unknowns: Unknowns) -> str | None:
    """Why its releases look unasked. ``added`` has the new resources that are short of machines."""
    if not isinstance(old, Movable):
        return None
    for new in (it for it in added if isinstance(it, Movable) and it.STATE is old.STATE):
        snippets = nulls.given(new.t.properties(new.properties_schema))
        unknown = unknowns.among(snippets)
        given = {key: function.resolve(it) for key, it in snippets.items() if key not in unknown}
        sources = Template.of(new.stack).sources.get(new.name, [])
        if given.get(MOVED_FROM) == [] or old.name in sources:
            continue
        if new.could_replace(old, given, unknown):
            arriving = new.foreseen_moves.arriving if new.foreseen_moves else ()
            kept = dict.fromkeys(move.source.row.name for move in arriving)
            other = (
                f"remove {old.name} in an update of its own" if kept else "give it moved_from: []"
            )
            return (
                f"{new.name} looks like {old.name} with a new name; to keep the machines give it "
                f"moved_from: [{', '.join([*kept, old.name])}], or to release them {other}"
            )
    return None
