"""``project_quotas``: how many machines a project's stacks may hold in one MAAS.

A resource writes its claim and only then adds up everyone's. So of two that race, at least one
sees the other, whichever engines they are on.
"""

import functools
import random
from collections.abc import Mapping
from typing import Any

from heat_plugins.core import ledger, tasks
from heat_plugins.core.engine import database
from heat_plugins.core.fleet import members
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.plan.state import MemberState, Store
from heat_plugins.maas import config

CLAIM_KEY = "heat_plugins.claim"
#: Two that see each other's claims both step back, and try again after a random pause.
TRIES = 5


class Quota:
    """Make it in Heat's thread. Only ``claim`` may run in another."""

    def __init__(self, resource: Any, store: Store) -> None:
        self._resource, self._store = resource, store
        self._project, self._region = resource.stack.tenant_id, resource.region or ""

    @functools.cached_property
    def limit(self) -> int | None:
        """Read only when it is needed, so that a mistake in the option blocks no delete."""
        return config.project_quota(self._region or None, self._project)

    def __str__(self) -> str:
        return f"project_quotas lets this project hold {self.limit} machines in this MAAS"

    def _held(self) -> int:
        return _count([member.state for member in self._store.members])

    def _others(self) -> tuple[int, int]:
        """What the project's other resources hold, and that with what they have claimed."""
        everyone = database.data_in_project(self._project, ledger.KEY)
        everyone.pop(self._resource.id, None)
        pairs = [
            _holding(data)
            for data in everyone.values()
            if ledger.decode(data.get(ledger.KEY)).get("region") == self._region
        ]
        return sum(held for held, _ in pairs), sum(map(max, pairs))

    def room(self) -> int | None:
        """For a dry run. None stands for no limit."""
        return None if self.limit is None else max(self.limit - self._held() - self._others()[1], 0)

    def claim(self, wanted: int) -> Steps[int]:
        """How many of ``wanted`` more machines may be taken."""
        if not wanted or self.limit is None:
            return wanted
        limit = self.limit
        for tries_left in reversed(range(TRIES)):
            last = not tries_left
            granted = yield from tasks.in_heat_thread(lambda: self._try(limit, wanted, last))  # noqa: B023
            if granted is not None:
                return granted
            yield from pause(random.uniform(1, 5))
        return 0

    def _try(self, limit: int, wanted: int, last: bool) -> int | None:
        own = self._held()
        self._write(own + wanted)
        held, claimed = self._others()
        granted = min(wanted, max(limit - own - claimed, 0))
        if granted < min(wanted, limit - own - held) and not last:
            self._write(own)
            return None
        self._write(own + granted)
        return granted

    def _write(self, claim: int) -> None:
        self._resource.data_set(CLAIM_KEY, str(claim))

    def settle(self) -> None:
        """Once the members are saved, they speak for themselves."""
        if CLAIM_KEY in self._resource.data():
            self._resource.data_delete(CLAIM_KEY)


def _count(states: list[MemberState]) -> int:
    return sum(bool(state.system_id) and not state.adopted for state in states)


def _holding(data: Mapping[str, str]) -> tuple[int, int]:
    claim = data.get(CLAIM_KEY, "")
    return _count(members.states_in(data, MemberState)), int(claim) if claim.isdecimal() else 0
