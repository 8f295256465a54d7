"""Allocating a machine for each open slot. Allocate is not idempotent, so a repeat looks first."""

import collections
import threading
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any

from heat_plugins.core import clock, tasks
from heat_plugins.core.errors import Denied, InvalidProperty, PluginError, RemoteError
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.listing import summarize
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.apply import spread
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.observation import Lost, Observation
from heat_plugins.deployment.plan.spec import GroupSpec
from heat_plugins.deployment.plan.state import Member, MemberState
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status

#: Constraints that the machine list also takes as filters.
_FILTERS = ("arch", "cpu_count", "mem", "tags", "not_tags", "zone", "not_in_zone", "pool")
_PASSING = [it.filter_name for it in (Status.READY, Status.RELEASING, Status.DISK_ERASING)]
#: Seconds between looks at members that are being released.
POLL_INTERVAL = 5.0


class NoneFree(PluginError):
    """No free machine fits."""


def constraint_params(given: dict[str, Any] | None, access: Access) -> dict[str, Any]:
    """Allocate's parameters, confined to the project's pools."""
    params = {
        "mem" if name == "memory" else name: value
        for name, value in (given or {}).items()
        if value is not None and value != []
    }
    if (pool := params.get("pool")) and not access.has_pool(pool):
        granted = access.pool_names
        raise Denied(f"constraints: pool {pool!r} is not among this project's ({granted})")
    if access.pools is not None:
        params.setdefault("pool", sorted(access.pools))
    return params


def free_machines(maas: Maas, spec: GroupSpec, excluded: Container[str]) -> list[Machine]:
    """Those that may fit, the smallest first, as MAAS itself would choose."""
    params = constraint_params(spec.props["constraints"], spec.access)
    filters = {name: params.get(name) for name in _FILTERS}
    free = machines.select(maas, status=Status.READY.filter_name, **filters)
    free.sort(key=lambda machine: (machine.cpu_count, machine.memory))
    return [machine.without_record() for machine in free if machine.system_id not in excluded]


def passed_over(maas: Maas, removed: Collection[str]) -> str:
    """For a shortage: the free machines that ``remove`` keeps out, and how to let them in."""
    free = machines.by_ids(maas, sorted(removed), status=Status.READY.filter_name)
    if not (names := summarize((machine.hostname for machine in free), ", ")):
        return ""
    return (
        f", other than {names}, which remove has named; take it out of remove, and run "
        "`heat-plugins members readmit`"
    )


class Allocator:
    """``excluded`` has the system ids not to pick, and the caller adds machines that fail.

    ``leaked`` is what a look found a moment ago, which saves the first one. ``zones`` has
    the zone of each place that is filled, by index.
    """

    def __init__(
        self,
        context: Context,
        excluded: set[str],
        leaked: Sequence[Machine] | None,
        zones: Mapping[int, str | None],
        removed: Collection[str] = (),
    ) -> None:
        self._removed = removed
        self._spread = spread.Spread(zones) if context.spec.spreads else None
        self._just_seen = leaked
        self._context = context
        self._access = context.spec.access
        self._params = constraint_params(context.spec.props["constraints"], self._access)
        self._excluded = excluded
        self._one_at_a_time = tasks.Semaphore(1)
        self._lock = threading.Lock()
        self._leaked: collections.deque[Machine] = collections.deque()
        self._candidates: list[Machine] | None = None
        self._releasing = False
        #: What ``look`` has kept out, and the answer about reinstalls that has been acted on.
        self._kept_out: set[str] = set()
        self._avoided: Mapping[str, str] | None = None
        #: The members that ``fill`` has allocated, and why other slots stay open.
        self.allocated: list[Line] = []
        self.shortfall: list[str] = []

    def fill(self, slots: list[Line], *, beside: int = 0) -> Steps[None]:
        """All are allocated before any is installed. ``beside`` more are being taken over."""
        context = self._context
        self.shortfall += [slot.obstacle for slot in slots if slot.obstacle]
        slots = [slot for slot in slots if not slot.obstacle]
        granted = max((yield from context.quota.claim(len(slots) + beside)) - beside, 0)
        self.shortfall += [str(context.quota)] * (len(slots) - granted)
        members = [context.store.add(slot.state) for slot in slots[:granted]]
        if context.spec.by_name:
            yield from context.members.run(map(self._take_named, members))
            return
        try:
            yield from context.retry(lambda: self._pick_all(members))
        except NoneFree as error:
            self.shortfall += [str(error)] * (len(members) - len(self.allocated))
        finally:
            self._drop_empty(members)

    def successor(self, index: int, *, for_vm: bool = False) -> Steps[Line]:
        """A further member for the place with this index. Raises NoneFree.

        MAAS deletes a VM of its own making on release. It composes another only if it is left to
        choose, so ``for_vm`` waits until no other member could be chosen by mistake.
        """

        def attempt() -> Steps[Line]:
            yield from self._context.operation.require_current()
            self._just_seen = None
            self.look()
            while for_vm and self._releasing and not self._candidates and clock.now() < deadline:
                yield from pause(POLL_INTERVAL)
                yield from self._context.operation.require_current()
                self.look()
            return (yield from self._pick_unclaimed(member))

        yield from self._one_at_a_time.acquire()
        member, deadline = self._context.store.add(MemberState(index)), self._context.deadline()
        try:
            if not (yield from self._context.quota.claim(1)):
                raise NoneFree(str(self._context.quota))
            return (yield from self._context.retry(attempt))
        finally:
            self._one_at_a_time.release()
            self._drop_empty([member])

    def _drop_empty(self, members: Iterable[Member]) -> None:
        for member in members:
            if not member.state.system_id:
                self._context.store.remove(member)

    def _take_named(self, member: Member) -> Steps[None]:
        context = self._context

        def attempt() -> Steps[Observation]:
            yield from context.store.flushed()
            yield from context.returning.look()
            if context.returning.is_another_stacks(member.state.system_id):
                raise Lost(f"another stack is reinstalling {member}")
            # For a named machine a repeat is safe: MAAS refuses it, and we then look.
            return MemberMachine(context, member).allocate_for_install(self._params)

        try:
            self.allocated.append(_added(member, (yield from context.retry(attempt))))
        except PluginError as error:
            self.shortfall.append(str(error))
            if isinstance(error, Lost):
                context.store.remove(member)

    def _pick_all(self, members: list[Member]) -> Steps[None]:
        """A lost reply cannot be traced to one member, so all stop, and the next round looks."""
        self.look()
        errors: list[PluginError] = []

        def pick(member: Member) -> Steps[None]:
            try:
                yield from self._context.operation.require_current()
                if not errors:
                    self.allocated.append((yield from self._pick_unclaimed(member)))
            except PluginError as error:
                errors.append(error)

        yield from self._context.members.run(pick(m) for m in members if not m.state.system_id)
        if errors:
            raise max(errors, key=_urgency)

    def look(self) -> None:
        """Call it before a batch of picks, while no other is under way."""
        maas, members = self._context.maas, self._context.store.members
        excluded = set(self._excluded)
        leaked, self._just_seen = self._just_seen, None
        if leaked is None:
            leaked = self._context.ownership.leaked(members, Status.ALLOCATED)
        usable = (m for m in leaked if m.status is Status.ALLOCATED and self._access.reaches(m))
        self._leaked = collections.deque(m for m in usable if m.system_id not in excluded)
        # Allocate cannot exclude a machine, so while an excluded one is free we choose ourselves.
        # That includes every member's, as one that was released by hand still stands in its place.
        excluded |= {m.state.system_id for m in members if m.state.system_id}
        self._candidates, self._kept_out, self._avoided = None, excluded, None
        found = next(machines.by_ids(maas, sorted(excluded), status=_PASSING), None)
        between = {m.state.system_id for m in members if m.state.may_be_free} - self._excluded
        self._releasing = found is not None and found.system_id in between
        if found:
            self._candidates = free_machines(maas, self._context.spec, excluded)
        if self._spread:
            constraints = self._context.spec.props["constraints"]
            self._spread.reopen(spread.permitted_zones(maas, constraints))

    def _pick_unclaimed(self, member: Member) -> Steps[Line]:
        """Never a machine that another resource is reinstalling."""
        context, returning = self._context, self._context.returning
        while True:
            yield from returning.look()
            self._avoid(returning.machines)
            line = self._pick(member)
            yield from returning.look()
            if (system_id := member.state.system_id) not in returning.machines:
                return line
            member.note(system_id="", hostname=None, owner=None, status=None)
            machines.act(context.maas, system_id, "release", {"comment": "Taken by mistake"})

    def _avoid(self, returning: Mapping[str, str]) -> None:
        """Choose for ourselves while MAAS could pick one of these."""
        if not returning or returning is self._avoided:
            return
        maas = self._context.maas
        with self._lock:
            if self._candidates is None and returning is not self._avoided:
                free = machines.by_ids(maas, sorted(returning), status=_PASSING)
                if any(map(self._access.reaches, free)):
                    self._candidates = free_machines(maas, self._context.spec, self._kept_out)
            self._avoided = returning

    def _pick(self, member: Member) -> Line:
        with self._lock:
            leaked = self._leaked.popleft() if self._leaked else None
        machine = leaked or self._allocate(member.state.index)
        if self._spread:
            self._spread.place(member.state.index, machine.zone)
        member.note(system_id=machine.system_id, hostname=machine.hostname, owner=machine.owner)
        return _added(member, self._context.ownership.allocated(member, machine))

    def _allocate(self, index: int) -> Machine:
        for zone in self._spread.zones_for(index) if self._spread else [None]:
            where = {"zone": zone} if zone else {}
            if self._candidates is None and (machine := self._ask(**where)):
                return machine
            while system_id := self._next_candidate(zone):
                if machine := self._ask(system_id=system_id):
                    return machine
        wanted = ", ".join(f"{name}={_text(value)}" for name, value in self._params.items())
        cause = f"no free machine matches {wanted}" if wanted else "no machine is free"
        raise NoneFree(cause + passed_over(self._context.maas, self._removed))

    def _next_candidate(self, zone: str | None) -> str | None:
        with self._lock:
            for at, machine in enumerate(candidates := self._candidates or []):
                is_claimed = machine.system_id in self._context.returning.machines
                if zone in (None, machine.zone) and not is_claimed:
                    return candidates.pop(at).system_id
        return None

    def _ask(self, **more: str) -> Machine | None:
        options = self._context.spec.allocation_options
        try:
            machine = self._context.allocate(self._params | options | more)
        except RemoteError as error:
            if error.status == 409 and not error.transient:
                return None
            if self._params and (error.status == 400 or error.gone):
                raise InvalidProperty("constraints", error.detail) from None
            raise
        # When nothing fits, MAAS may compose a VM on a host in any pool. It goes back as a leak.
        return machine if self._access.reaches(machine) else None


def _added(member: Member, seen: Observation) -> Line:
    member.note(status=seen.machine.status_name)
    return Line(Action.ADD, member.key, member.state, seen)


def _urgency(error: PluginError) -> tuple[bool, bool]:
    """Nothing is concluded while an allocation may be unaccounted for."""
    return error.may_land_late, error.transient


def _text(value: Any) -> str:
    return "+".join(value) if isinstance(value, list) else str(value)
