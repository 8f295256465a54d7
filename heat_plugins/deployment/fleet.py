"""A set of deployed machines, brought to what the template asks for, phase by phase."""

from collections.abc import Callable, Container

from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.steps import Steps
from heat_plugins.deployment import picking, preflight, takeover
from heat_plugins.deployment import plan as planning
from heat_plugins.deployment.custody import Sighting
from heat_plugins.deployment.order import Order
from heat_plugins.deployment.picking import Picker
from heat_plugins.deployment.plan import Plan
from heat_plugins.deployment.recruiting import Recruiting
from heat_plugins.deployment.rollout import Outcome, Rollout
from heat_plugins.deployment.roster import STRAY, Member
from heat_plugins.deployment.shift import Shift, summarize
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Status


class Fleet:
    def __init__(
        self, shift: Shift, order: Order, outcome: Outcome, before_allocating: Callable[[], None]
    ) -> None:
        self._shift = shift
        self._job = shift.job
        self._order = order
        self._outcome = outcome
        self._picker = Picker(self._job, order, outcome.avoid)
        self._recruiting = Recruiting(shift, order, before_allocating)
        self._rollout = Rollout(self._job, order, self._picker, outcome)
        self._sightings: dict[Member, Sighting] = {}

    def prepare(self, *, unhealthy: bool) -> Plan:
        """Read and decide. It raises before anything in MAAS has changed."""
        job, order = self._job, self._order
        for member in job.roster.members:
            if not member.system_id:
                job.roster.remove(member)
        self._sightings = job.custody.survey(job.roster.members)
        named = self._resolve_names()
        plan = planning.make(order, self._sightings, named, unhealthy=unhealthy)
        if enrolled := self._recruiting.adopt_deployed(plan.vacancies):
            self._sightings |= enrolled
            plan = planning.make(order, self._sightings, named, unhealthy=unhealthy)
        for member, name in plan.staying.items():
            seen = self._sightings[member]
            taking = member.get("adopted") and not takeover.is_adopted(member, order.if_exists)
            if taking and seen.found:
                if not order.access.reaches(seen.machine):
                    raise order.access.unknown(str(member))
                takeover.refuse_if_held(seen.machine, job.provenance)
            member.note(name=name, forced=member.get("forced") or member in plan.forced or None)
        unfinished = any(not member.get("complete") for member in plan.staying)
        if plan.vacancies or plan.wipe or plan.replace or unfinished:
            preflight.require(job.maas, order, plan)
        return plan

    def _resolve_names(self) -> dict[str, Machine | Member]:
        """A name keeps meaning the machine that it first meant, whatever is renamed in MAAS."""
        names = list(self._order.shape.named or ())
        bound = {m.get("name"): m for m, seen in self._sightings.items() if seen.found}
        unbound = [name for name in names if name not in bound]
        found = self._order.access.resolve_all(self._job.maas, unbound) if unbound else {}
        return {name: bound.get(name) or found[name].without_hardware() for name in names}

    def carry_out(self, plan: Plan) -> Steps[None]:
        shift, outcome = self._shift, self._outcome
        least = self._order.shape.min_count
        needed = plan.size if least is None else min(least, plan.size)
        yield from shift.give_back(plan.lost, self._sightings)
        yield from self._recruit(plan, needed)
        if self._addresses_pass_on():
            yield from shift.give_back(self._dispensable(plan), self._sightings)

        rolling = self._rolling(plan)
        others = [m for m in (*plan.staying, *self._recruiting.newcomers) if m not in rolling]
        self._sightings |= self._recruiting.newcomers
        self._recruiting.newcomers.clear()
        work = [
            self._rollout.mend(member, self._sightings.pop(member), wipe=member in plan.wipe)
            for member in others
            if member.index not in outcome.failures
        ]
        self._sightings.clear()
        yield from shift.run(work, "deployed")
        if not outcome.fatal and self._complete(plan, rolling) >= needed:
            turns = (self._rollout.roll(m, replace=m in plan.replace) for m in rolling)
            yield from shift.run(turns, "reinstalled")
        if outcome.fatal or self._complete(plan) < needed:
            yield from sweep(shift, Status.ALLOCATED)
            raise self._failure(plan, needed)

        yield from shift.give_back(self._dispensable(plan))
        yield from sweep(shift, Status.ALLOCATED)
        if missing := [*outcome.failures.values(), *self._recruiting.shortfall]:
            self._job.notes.append(
                f"{self._complete(plan)} of {plan.size} deployed, which min_count allows: "
                + summarize(missing)
            )

    def _rolling(self, plan: Plan) -> dict[Member, None]:
        """Those that may be serving and must take turns; any that is already out goes first."""
        due = [
            member
            for member in plan.staying
            if (member in plan.wipe or member in plan.replace)
            and member.get("served")
            and self._sightings[member].status is Status.DEPLOYED
        ]
        return dict.fromkeys(sorted(due, key=lambda member: bool(member.get("complete"))))

    def _recruit(self, plan: Plan, needed: int) -> Steps[None]:
        recruiting = self._recruiting
        vacancies = [each for each in plan.vacancies if each.index not in self._outcome.failures]
        if not vacancies:
            return
        try:
            if self._order.by_name:
                yield from recruiting.by_name(vacancies, plan.size - needed)
            else:
                yield from recruiting.by_constraints(vacancies, self._picker)
            if (have := plan.size - len(recruiting.shortfall)) < needed:
                lead = f"only {have} of the {needed} machines needed can be had: "
                raise PluginError(
                    ("" if self._order.single else lead) + summarize(recruiting.shortfall)
                )
        except PluginError as error:
            if isinstance(error, RemoteError) and error.transient:
                raise
            unused = [m for m in self._job.roster.members if _is_unused(m)]
            yield from self._shift.give_back(unused, recruiting.newcomers)
            if recruiting.shortfall:
                yield from sweep(self._shift, Status.ALLOCATED)
            raise

    def _addresses_pass_on(self) -> bool:
        """A newcomer cannot have a static address while the member that it follows has it."""
        interfaces = self._order.props["interfaces"] or []
        return any(link["ip_address"] for each in interfaces for link in each["links"] or [])

    def _dispensable(self, plan: Plan) -> list[Member]:
        """The surplus, but for machines that still serve for a successor that does not yet."""
        members = self._job.roster.members
        present = set(members)
        waiting = {m.index for m in plan.staying if m in present and not m.get("complete")}
        return [
            member
            for member in plan.surplus
            if member in present
            and (self._order.by_name or not member.get("complete") or member.index not in waiting)
        ]

    def _complete(self, plan: Plan, expected: Container[Member] = ()) -> int:
        surplus = set(plan.surplus)
        members = (m for m in self._job.roster.members if m not in surplus)
        return len({m.index for m in members if m.get("complete") or m in expected})

    def _failure(self, plan: Plan, needed: int) -> PluginError:
        outcome = self._outcome
        reasons = summarize(
            [*outcome.fatal, *outcome.failures.values(), *self._recruiting.shortfall]
        )
        if self._order.single:
            return PluginError(reasons)
        state = f"{self._complete(plan)} of {plan.size} machines are in service"
        state += (
            ", and the rest were left as they were" if outcome.fatal else f"; {needed} are needed"
        )
        return PluginError(f"{state}: {reasons}")


def _is_unused(member: Member) -> bool:
    return member.get("installed") is None and not member.get("served")


def sweep(shift: Shift, status: Status | None = None) -> Steps[None]:
    """Give back the machines that carry our mark and belong to no member."""
    job = shift.job
    found = picking.strays(job, status=status and status.filter_name)
    strays = [
        job.roster.add(STRAY, id=each.system_id, hostname=each.hostname, owner=each.owner)
        for each in found
    ]
    yield from shift.give_back(strays)
