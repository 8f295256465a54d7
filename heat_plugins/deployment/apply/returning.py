"""Machines that another resource is reinstalling.

MAAS cannot keep a machine between its release and its next allocation. It is Ready then, with its
owner's data on it, so Heat's database says which free machines are not to be taken.
"""

import math
from typing import Any

from heat_plugins.core import clock, tasks
from heat_plugins.core.engine import everywhere
from heat_plugins.core.fleet import members
from heat_plugins.core.steps import Steps

#: Seconds for which an answer is acted on. A release takes longer, and is noted beforehand.
FRESH_FOR = 1.0
#: How a member with ``MemberState.returning`` is stored.
_STORED = '"returning":true'


class Returning:
    """Make it in Heat's thread. Any thread may use it."""

    def __init__(self, resource: Any) -> None:
        self._resource_id, self._root_id = resource.id, resource.root_stack_id
        self._read_at = -math.inf
        #: As of the last look: by system id, the root stack that is reinstalling the machine.
        self.machines: dict[str, str] = {}

    def look(self, *, anew: bool = False) -> Steps[None]:
        if anew:
            self._read_at = -math.inf
        if self._is_stale():
            yield from tasks.in_heat_thread(self._read)

    def is_another_stacks(self, system_id: str) -> bool:
        return self.machines.get(system_id, self._root_id) != self._root_id

    def _is_stale(self) -> bool:
        return clock.now() - self._read_at >= FRESH_FOR

    def _read(self) -> None:
        if self._is_stale():
            self.machines = {
                entries["id"]: row.root_stack_id
                for row in everywhere.values_containing(members.PREFIX, _STORED)
                if row.resource_id != self._resource_id
                for entries in members.entries_in({row.key: row.value})
                if entries.get("returning") and "id" in entries
            }
            self._read_at = clock.now()
