"""Release 0.2.0 kept a Machine's one row in the ledger itself."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from heat_plugins.maas.machine_group.state import RowState, Store

_KEYS = (
    *("enlisting", "mac", "adopted", "asked", "taken", "power", "storage", "disk_tags", "tags"),
    *("filled", "recommission"),
)
#: The changes to the ledger once the row is stored as a member.
CONVERTED: dict[str, Any] = {**dict.fromkeys(_KEYS), "row": True}


def is_a_machines(entries: Mapping[str, Any]) -> bool:
    """For the ledger of a resource of any type."""
    return "power" in entries or "asked" in entries


def with_its_row(
    store: Store, entries: Mapping[str, Any], system_id: str | None, *, unfinished: bool = False
) -> Store:
    if not (store.members or entries.get("row")) and (system_id or "enlisting" in entries):
        old = {key: entries[key] for key in _KEYS if key in entries}
        state = RowState(0, system_id, operation=entries.get("made_by"), enlistment=old)
        laid_out = old.get("storage") or not unfinished
        store.add(dataclasses.replace(state, ready=bool(system_id and laid_out)))
    return store
