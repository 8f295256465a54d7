"""One question to MAAS for everyone in the process who is waiting on a machine."""

import collections
import dataclasses
import math
from collections.abc import Mapping

from oslo_log import log

from heat_plugins.core import clock, shared
from heat_plugins.core.errors import Overdue, RemoteError
from heat_plugins.core.poller import Poller, Waiter
from heat_plugins.core.steps import Steps
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status

LOG = log.getLogger(__name__)

#: The least time that a round leaves for each of its requests.
SECONDS_PER_REQUEST = 1.25
#: The least time for a round about so many machines. Their wait ends with the last of them, so
#: it is the last few that are worth asking about more often.
SECONDS_FOR_MANY, MANY_MACHINES = 2.0, 20
#: A round that takes longer than this is followed by a rest of so many times its length.
SLOW_SECONDS, REST = 1.0, 2.0
LONGEST_REST = 60.0
#: The shared question is silent about a deleted machine, so every so often the few that have
#: been silent longest are read in full.
AUDIT_INTERVAL = 30.0
AUDIT_SIZE = 25

#: By system id; None for a machine that is deleted or no longer visible.
Changes = dict[str, Machine | None]


@dataclasses.dataclass(eq=False)
class _Waiter(Waiter):
    passing: Mapping[str, frozenset[Status]]
    records: bool
    changes: Changes = dataclasses.field(default_factory=dict)


class Watch(Poller[_Waiter]):
    def __init__(self, maas: Maas) -> None:
        super().__init__()
        self._maas = maas
        self._last_seen: dict[str, float] = {}
        self._next_audit = 0.0

    @classmethod
    def of(cls, maas: Maas) -> "Watch":
        return shared.get(("watch", maas), lambda: cls(maas))

    def until(
        self, system_id: str, passing: frozenset[Status], deadline: float, *, records: bool = True
    ) -> Steps[Machine | None]:
        """The machine once its status is none of ``passing``; None if it is gone."""
        changes = yield from self.until_any({system_id: passing}, deadline, records=records)
        return changes[system_id]

    def until_any(
        self, passing: Mapping[str, frozenset[Status]], deadline: float, *, records: bool = True
    ) -> Steps[Changes]:
        """Those of the machines that have left their statuses, as soon as there is one.

        An outage is waited out. At the deadline, after a last look, it raises Overdue.
        Thousands can end in one round, so those who do not need whole ``records`` say so.
        """
        waiter = _Waiter(passing, records)
        try:
            yield from self.wait(waiter, deadline, min(self._maas.settings.poll_interval, 0.5))
        finally:
            if not self._waiters:
                self._last_seen = {}
        changes = dict(waiter.changes) or self._last_look(passing)
        if not changes:
            raise Overdue("timed out")
        return changes

    def _last_look(self, passing: Mapping[str, frozenset[Status]]) -> Changes:
        found = {machine.system_id: machine for machine in machines.by_ids(self._maas, passing)}
        return {
            system_id: machine
            for system_id, statuses in passing.items()
            if (machine := found.get(system_id)) is None or machine.status not in statuses
        }

    def ask(self, waiters: list[_Waiter]) -> float:
        started = clock.now()
        try:
            least = self._ask(waiters) * SECONDS_PER_REQUEST
            machine_count = sum(len(waiter.passing) for waiter in waiters)
            # In a roll one change leads to the next, so asking about releases too must not slow it.
            if any(waiter.done for waiter in waiters):
                least = _requests_for(machine_count) * SECONDS_PER_REQUEST
            if machine_count >= MANY_MACHINES:
                least = max(least, SECONDS_FOR_MANY)
            self._failures = 0
        except RemoteError as error:
            LOG.warning("Could not ask about %d waiting resources: %s", len(waiters), error)
            least = self.back_off(error)
            for waiter in [] if error.transient else waiters:
                waiter.fail(error)
        took = clock.now() - started
        interval = max(self._maas.settings.poll_interval, least)
        rest = min(took * REST, LONGEST_REST) if took > SLOW_SECONDS else 0.0
        return max(interval - took, rest)

    def _ask(self, waiters: list[_Waiter]) -> int:
        """One round. Returns how many requests it took."""
        questions: dict[frozenset[Status], dict[str, None]] = collections.defaultdict(dict)
        for waiter in waiters:
            for system_id, statuses in waiter.passing.items():
                questions[statuses][system_id] = None
        whole = {system_id for waiter in waiters if waiter.records for system_id in waiter.passing}
        news: Changes = {}
        requests = 0
        try:
            for statuses, ids in questions.items():
                requests += _requests_for(len(ids))
                not_status = sorted(status.filter_name for status in statuses)
                for machine in machines.by_ids(self._maas, ids, not_status=not_status):
                    news[machine.system_id] = (
                        machine if machine.system_id in whole else machine.without_record()
                    )
            silent = [each for ids in questions.values() for each in ids if each not in news]
            if audited := self._due_for_audit(silent):
                requests += 1
                present = {each.system_id for each in machines.by_ids(self._maas, audited)}
                news |= {system_id: None for system_id in audited if system_id not in present}
        finally:
            for waiter in waiters:
                waiter.changes = {
                    system_id: found
                    for system_id, statuses in waiter.passing.items()
                    if system_id in news
                    and ((found := news[system_id]) is None or found.status not in statuses)
                }
                waiter.done = bool(waiter.changes)
        return requests

    def _due_for_audit(self, silent: list[str]) -> list[str]:
        now = clock.now()
        seen = self._last_seen = {each: self._last_seen.get(each, now) for each in silent}
        if now < self._next_audit:
            return []
        oldest = sorted(seen, key=seen.__getitem__)[:AUDIT_SIZE]
        stale = [each for each in oldest if now - seen[each] >= AUDIT_INTERVAL]
        if stale:
            self._next_audit = now + AUDIT_INTERVAL
            seen |= dict.fromkeys(stale, now)
        return stale


def _requests_for(machine_count: int) -> int:
    return math.ceil(machine_count / machines.IDS_PER_REQUEST)
