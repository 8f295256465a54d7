"""``project_quotas``: how many machines a project's stacks may hold in one MAAS.

A resource writes its claim and only then adds up everyone's. So of two that race, at least one
sees the other, whichever engines they are on. Machines that the project has left running or marked
Broken count too.
"""

import functools
import random
from collections.abc import Collection, Mapping
from typing import Any

from heat_plugins.core import ledger, tasks
from heat_plugins.core.engine import database
from heat_plugins.core.fleet import members
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.apply import strays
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
        self._takes_over = resource.wanted.get("if_exists") == "TAKE_OVER"

    @functools.cached_property
    def limit(self) -> int | None:
        """Read only when it is needed, so that a mistake in the option blocks no delete."""
        return config.project_quota(self._region or None, self._project)

    def __str__(self) -> str:
        return (
            f"project_quotas lets this project hold {self.limit} machines in this MAAS, with those "
            "that it has left running or marked Broken"
        )

    def _held(self) -> int:
        return len(_counted([member.state for member in self._store.members]))

    def _marked(self, *, anew: bool) -> frozenset[str]:
        region = self._region or None
        pools = config.project_pools(region, self._project)
        return strays.marked_for(config.connect(region), self._project, pools, anew=anew)

    def _others(self, marked: frozenset[str]) -> tuple[int, int]:
        """What else the project holds, and that with what its other resources have claimed."""
        everyone = database.data_in_project(self._project, ledger.KEY)
        everyone.pop(self._resource.id, None)
        pairs = [
            _holding(data)
            for data in everyone.values()
            if ledger.decode(data.get(ledger.KEY)).get("region") == self._region
        ]
        states = [member.state for member in self._store.members]
        # A take-over claims its machines, whoever had them before.
        own = {it.system_id for it in states} if self._takes_over else _counted(states)
        strayed = len(marked.difference(own, *(held for held, _ in pairs)))
        return (
            strayed + sum(len(held) for held, _ in pairs),
            strayed + sum(max(len(held), claim) for held, claim in pairs),
        )

    def room(self, taking: Collection[str] = ()) -> int | None:
        """For a dry run, which would take these machines over. None stands for no limit."""
        if self.limit is None:
            return None
        _, claimed = self._others(self._marked(anew=True).difference(taking))
        return max(self.limit - self._held() - claimed, 0)

    def claim(self, wanted: int) -> Steps[int]:
        """How many of ``wanted`` more machines may be taken."""
        if not wanted or self.limit is None:
            return wanted
        granted = yield from self._claim(self.limit, wanted, self._marked(anew=False))
        if granted < wanted:
            granted = yield from self._claim(self.limit, wanted, self._marked(anew=True))
        return granted

    def _claim(self, limit: int, wanted: int, marked: frozenset[str]) -> Steps[int]:
        for tries_left in reversed(range(TRIES)):
            attempt = functools.partial(self._try, limit, wanted, marked, not tries_left)
            if (granted := (yield from tasks.in_heat_thread(attempt))) is not None:
                return granted
            yield from pause(random.uniform(1, 5))
        return 0

    def _try(self, limit: int, wanted: int, marked: frozenset[str], last: bool) -> int | None:
        own = self._held()
        self._write(own + wanted)
        held, claimed = self._others(marked)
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


def _counted(states: list[MemberState]) -> set[str]:
    return {state.system_id for state in states if state.system_id and not state.adopted}


def _holding(data: Mapping[str, str]) -> tuple[set[str], int]:
    claim = data.get(CLAIM_KEY, "")
    return _counted(members.states_in(data, MemberState)), int(claim) if claim.isdecimal() else 0
