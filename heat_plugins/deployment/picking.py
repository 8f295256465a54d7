"""Allocating machines by constraints. Allocate is not idempotent, so a repeat looks first."""

import collections
import threading
from typing import Any

from heat_plugins.core.errors import InvalidProperty, PluginError, RemoteError
from heat_plugins.core.policy import Denied
from heat_plugins.deployment.custody import Sighting
from heat_plugins.deployment.job import Job
from heat_plugins.deployment.order import Order
from heat_plugins.deployment.roster import Member
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Status

#: Constraints that the machine list also takes as filters.
_FILTERS = ("arch", "cpu_count", "mem", "tags", "not_tags", "zone", "not_in_zone", "pool")


class NoneFree(PluginError):
    """No free machine fits."""


def constraint_params(given: dict[str, Any] | None, pools: frozenset[str] | None) -> dict[str, Any]:
    """Allocate's parameters, confined to ``pools`` unless that is None."""
    params = {
        "mem" if name == "memory" else name: value
        for name, value in (given or {}).items()
        if value is not None and value != []
    }
    if pools is not None:
        if (pool := params.get("pool")) and pool not in pools:
            granted = ", ".join(sorted(pools))
            raise Denied(f"constraints: pool {pool!r} is not among this project's ({granted})")
        params.setdefault("pool", sorted(pools))
    return params


def strays(job: Job, **filters: Any) -> list[Machine]:
    """Machines under our mark that no member knows of: allocations whose reply was lost."""
    found = machines.select(job.maas, agent_name=job.mark, **filters)
    known = job.roster.system_ids()
    return [machine for machine in found if machine.system_id not in known]


class Picker:
    def __init__(self, job: Job, order: Order, avoid: set[str]) -> None:
        self._job = job
        self._order = order
        self._params = constraint_params(order.props["constraints"], order.pools)
        #: Shared with the fleet, which adds the machines that have failed it.
        self._avoid = avoid
        self._lock = threading.Lock()
        self._spares: collections.deque[Machine] = collections.deque()
        self._candidates: collections.deque[str] | None = None

    def look(self) -> None:
        """Call it before a batch of picks, while no other is under way."""
        maas, shunned = self._job.maas, self._avoid | self._order.removed
        found = strays(self._job, status=Status.ALLOCATED.filter_name)
        usable = filter(self._order.access.reaches, found)
        self._spares = collections.deque(m for m in usable if m.system_id not in shunned)
        # Allocate cannot exclude a machine, so while a shunned one is free we choose ourselves.
        shunned |= {m.system_id for m in self._job.roster.members if _may_be_free(m)}
        passing = [Status.READY, Status.RELEASING, Status.DISK_ERASING]
        if any(machines.by_ids(maas, sorted(shunned), status=[s.filter_name for s in passing])):
            filters = {name: self._params.get(name) for name in _FILTERS}
            free = machines.select(maas, status=Status.READY.filter_name, **filters)
            free.sort(key=lambda machine: (machine.record["cpu_count"], machine.record["memory"]))
            ids = (machine.system_id for machine in free)
            self._candidates = collections.deque(each for each in ids if each not in shunned)
        else:
            self._candidates = None

    def pick(self, member: Member) -> Sighting:
        """Give the member a machine, or raise NoneFree."""
        with self._lock:
            spare = self._spares.popleft() if self._spares else None
        machine = spare or self._allocate()
        member.note(id=machine.system_id, hostname=machine.hostname, owner=machine.owner)
        return self._job.custody.allocated(member, machine)

    def _allocate(self) -> Machine:
        if self._candidates is None:
            if machine := self._ask():
                return machine
        else:
            while system_id := self._next_candidate(self._candidates):
                if machine := self._ask(system_id=system_id):
                    return machine
        wanted = ", ".join(f"{name}={_text(value)}" for name, value in self._params.items())
        raise NoneFree(f"no free machine matches {wanted}" if wanted else "no machine is free")

    def _next_candidate(self, candidates: collections.deque[str]) -> str | None:
        with self._lock:
            return candidates.popleft() if candidates else None

    def _ask(self, **more: str) -> Machine | None:
        params = self._params | more | {"agent_name": self._job.mark}
        try:
            machine = Machine(self._job.maas.post("machines", params, op="allocate"))
        except RemoteError as error:
            if error.status == 409 and not error.transient:
                return None
            if self._params and (error.status == 400 or error.gone):
                raise InvalidProperty("constraints", error.detail) from None
            raise
        # When nothing fits, MAAS may compose a VM on a host in any pool. It goes back as a stray.
        return machine if self._order.access.reaches(machine) else None


def _may_be_free(member: Member) -> bool:
    """Between its release and its next allocation, a member's machine looks like any other."""
    return bool(member.system_id and (member.get("releasing") or member.get("vacated")))


def _text(value: Any) -> str:
    return "+".join(value) if isinstance(value, list) else str(value)
