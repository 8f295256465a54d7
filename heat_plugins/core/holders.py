"""Which other resource holds an object, as Heat's database has it."""

from typing import Any

from heat_plugins.core import ledger, marks
from heat_plugins.core.engine import database
from heat_plugins.core.ownership import Sibling


def is_alive(mark: str) -> bool:
    """Whether this Heat still has the mark's resource. Retain and abandon leave dead marks."""
    return database.resource_exists(marks.stack_of(mark), marks.resource_of(mark))


def holder_by_mark(found: str | None, ours: str) -> str | None:
    """The other resource that holds an object with this mark on it. Reads Heat's database."""
    return marks.describe(found) if found and found != ours and is_alive(found) else None


def sibling(mark: str) -> str:
    """The holder with this mark, which is in the same stack."""
    rows = database.resource_rows(marks.stack_of(mark))
    names = (Sibling(row.name) for row in rows if row.uuid == marks.resource_of(mark))
    return next(names, marks.describe(mark))


def claimants(resource: Any, physical_id: str, claim: str) -> list[dict[str, Any]]:
    """For objects that cannot carry a mark: the other resources' ledgers that claim this one."""
    data = database.data_of_holders(physical_id, ledger.KEY)
    others = [ledger.decode(text) for uuid, text in data.items() if uuid != resource.uuid]
    return [entries for entries in others if entries.get("claim") == claim]


def holder_by_claim(resource: Any, physical_id: str, claim: str) -> str | None:
    """The other resource that holds the object, as opposed to being about to adopt it."""
    for entries in claimants(resource, physical_id, claim):
        if not entries.get("adopting"):
            return marks.describe(entries["mark"])
    return None
