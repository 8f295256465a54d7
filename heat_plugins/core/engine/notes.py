"""What the plugins remember of a whole stack, beside what each resource remembers of itself.

Heat has no data for a stack. A note is a row among the stack's sync points, under a traversal that
never runs, so Heat leaves it alone until it purges the stack.
docs/develop/stored-data.md has the keys.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from heat.db import models

from heat_plugins.core.engine import database

_TRAVERSAL = "heat-plugins"


def _key(stack_id: str) -> dict[str, Any]:
    return {"entity_id": stack_id, "traversal_id": _TRAVERSAL, "is_update": True}


def read(stack_id: str) -> dict[str, Any]:
    with database.query(models.SyncPoint.input_data) as rows:
        return rows.filter_by(**_key(stack_id)).scalar() or {}


@contextlib.contextmanager
def editing(stack_id: str) -> Iterator[dict[str, Any]]:
    """The note, locked against other engines until the block ends. None removes a key."""
    with database.transaction(database.admin()) as session:
        # The note may not exist yet, so the lock is on the stack's own row.
        session.query(models.Stack.id).filter_by(id=stack_id).with_for_update().one()
        row = session.query(models.SyncPoint).filter_by(**_key(stack_id)).one_or_none()
        note = dict(row.input_data if row else {})
        yield note
        note = {key: value for key, value in note.items() if value is not None}
        if row:
            row.input_data = note
        elif note:
            fields = {"stack_id": stack_id, "atomic_key": 0, "input_data": note}
            session.add(models.SyncPoint(**_key(stack_id), **fields))
