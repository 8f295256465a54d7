"""A ResourceGroup's memory of ``removal_policies``, after an update that failed to remove a member.

Heat stores the names before it removes anything, and never forgets them. The next update would
then release a member that its template does not name, whatever stopped the first.
"""

import itertools
from collections.abc import Set
from typing import Any

from heat_plugins.core import ledger
from heat_plugins.core.engine import database, patches

_GROUP = "heat.engine.resources.openstack.heat.resource_group:ResourceGroup"
#: The key of the names in the group's resource data.
_SKIPPED = "name_blacklist"


def forget_those_withdrawn() -> None:
    def update_name_skiplist(original: Any, group: Any, properties: Any) -> None:
        skipped = set(group._current_skiplist())
        if skipped and group.resource_id and (back := _withdrawn(group, properties, skipped)):
            group.data_set(_SKIPPED, ",".join(sorted(skipped - back)))
        original(group, properties)

    patches.wrap(patches.resolve(_GROUP), "_update_name_skiplist", update_name_skiplist)


def _withdrawn(group: Any, properties: Any, skipped: set[str]) -> set[str]:
    """The members that are still there, that the update does not name, and that it has room for."""
    rows = database.resource_rows(group.resource_id)
    left = skipped & {it.name for it in rows if (it.action, it.status) != ("DELETE", "COMPLETE")}
    if not (left and database.has_data_below(group.resource_id, ledger.KEY)):
        return set()
    # Heat stores a group's properties only when its update completes.
    complete = group.frozen_definition().properties(group.properties_schema, group.context)
    named = set()
    for entry in _entries(properties) - _entries(complete):
        alone = {"removal_policies": [{"resource_list": [entry]}]}
        if not (names := set(group._get_new_skiplist_entries(alone, skipped))):
            # A member that is half removed has no reference id any more, so this may be its own.
            return set()
        named |= names
    members = _names(complete["count"], skipped - left)
    staying = members & _names(properties["count"], skipped | named)
    back: set[str] = set()
    for name in sorted(left - named, key=int):
        if staying <= _names(properties["count"], (skipped | named) - back - {name}):
            back.add(name)
    return back


def _entries(properties: Any) -> set[str]:
    policies = properties["removal_policies"] or ()
    return {str(entry) for policy in policies for entry in policy.get("resource_list") or ()}


def _names(count: int, skipped: Set[str]) -> set[str]:
    free = (name for name in map(str, itertools.count()) if name not in skipped)
    return set(itertools.islice(free, count))
