"""Carrying out a plan: what goes in which order, how many at a time, and when to stop."""

import dataclasses
from collections.abc import Iterable, Sequence

from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.listing import summarize
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment.apply import health, hooks, release, takeover
from heat_plugins.deployment.apply.allocator import Allocator
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.apply.rollout import Failures, Rollout
from heat_plugins.deployment.apply.turns import Turns
from heat_plugins.deployment.apply.waves import Waves
from heat_plugins.deployment.plan import budget, planner, safeguards
from heat_plugins.deployment.plan.lines import STAYING, Line, Plan
from heat_plugins.deployment.plan.observation import Catalog, Observed
from heat_plugins.deployment.plan.state import UNLISTED, Member
from heat_plugins.maas.api.status import Status


def store_plan(context: Context, plan: Plan) -> Plan:
    """Enter an accepted plan in the store. In the result, only an ADD has no key."""
    for member in context.store.members:
        if not member.state.system_id:
            context.store.remove(member)

    def stored(line: Line) -> Line:
        if line.key is not None:
            context.store[line.key].replace(line.state)
        elif line.action is not Action.ADD:
            return dataclasses.replace(line, key=context.store.add(line.state).key)
        return line

    return dataclasses.replace(plan, lines=[stored(line) for line in plan.lines])


def let_go(context: Context, lines: Iterable[Line], *, fresh: bool = True) -> Steps[None]:
    """``fresh`` says that the lines' observations are recent enough to act on."""
    work = (
        release.let_go(
            MemberMachine(context, context.store[key], line.seen if fresh else None), line
        )
        for line in lines
        if (key := line.key) is not None
    )
    yield from context.members.run_all(work, "released")


def release_leaked(context: Context, status: Status | None = None) -> Steps[None]:
    """Give back the machines that carry our mark and belong to no member."""
    leaked = map(planner.for_leaked, context.ownership.leaked(context.store.members, status))
    plan = Plan([planner.give_back(context.spec, line, "no member has it") for line in leaked])
    yield from let_go(context, store_plan(context, plan).lines)


class Controller:
    """Applies the stored plan of a create or an update."""

    def __init__(
        self, context: Context, plan: Plan, observed: Observed, failures: Failures, waves: Waves
    ) -> None:
        self._waves = waves
        self._context = context
        self._spec = context.spec
        self._plan = plan
        self._catalog = observed.catalog or Catalog()
        self._failures = failures
        failures.machines |= observed.excluded
        zones = {member.state.index: member.state.zone for member in context.store.members}
        for line in plan.having(Action.RELEASE, Action.RETAIN, Action.FORGET, Action.LEAVE):
            zones.pop(line.state.index, None)
        zones |= {line.state.index: line.zone for line in plan.having(*STAYING)}
        self._allocator = Allocator(
            context, failures.machines, observed.leaked, zones, observed.excluded
        )
        self._rollout = Rollout(context, self._allocator, failures)

    def apply(self) -> Steps[None]:
        context, plan, failures = self._context, self._plan, self._failures
        yield from let_go(context, plan.having(Action.FORGET))
        if held := plan.having(Action.HOLD):
            yield from context.members.run_all(map(self._hold, held), None, "could not be held")
        yield from self._allocate()

        rolling = [line for line in plan.lines if _must_take_turns(line)]
        others = [
            it
            for it in plan.having(*STAYING)
            if not (_must_take_turns(it) or it.action is Action.HOLD)
        ]
        work = (
            self._rollout.bring_up(line)
            for line in (*others, *self._allocator.allocated)
            if line.state.index not in failures.by_index and not line.observation.assumed
        )
        yield from context.members.run(work, "deployed")
        serving = len(self._places_in_service() | {line.state.index for line in rolling})
        if not self._must_stop() and serving >= plan.needed:
            yield from self._waves.roll((yield from self._in_order(rolling)), self._roll)
        unmet = self._spec.request and (failures.by_index or self._allocator.shortfall)
        if failures.fatal or unmet or len(self._places_in_service()) < plan.needed:
            yield from release_leaked(context, Status.ALLOCATED)
            raise self._failure()

        leaving = plan.having(Action.RELEASE, Action.RETAIN)
        yield from let_go(context, (line for line in leaving if not line.goes_first), fresh=False)
        yield from release_leaked(context, Status.ALLOCATED)
        if failures.passed_over:
            raise PluginError(
                f"{summarize(failures.passed_over)}. Nothing else is left to do; mend that and "
                "try again, or go on without it by `heat-plugins members replace` or `members hold`"
            )
        if missing := [*failures.by_index.values(), *self._allocator.shortfall]:
            context.members.report(
                f"{len(self._places_in_service())} of {plan.size} deployed, which min_count "
                f"allows: {summarize(missing)}"
            )

    def _hold(self, line: Line) -> Steps[None]:
        """A machine that is only locked in MAAS goes on serving."""
        assert line.key is not None
        machine = MemberMachine(self._context, self._context.store[line.key])
        if line.state.held or line.observation.status is not Status.DEPLOYED:
            yield from machine.member.save(withdrawn=True)
            yield from self._context.retry(lambda: hooks.withdraw(machine, leaving=False))
        if line.state.asked == Action.HOLD:
            yield from self._context.retry(lambda: takeover.note_hold(machine))
            yield from machine.member.save(asked=None)

    def _in_order(self, lines: list[Line]) -> Steps[list[Line]]:
        """The sick first. Each line has its member's state with the health that it has now."""
        context = self._context
        if len(lines) < 2:
            return lines
        members = {line.key: context.store[line.key] for line in lines if line.key is not None}
        known = {line.key: line.observation for line in lines if line.key is not None}

        def look() -> Steps[dict[int, health.Sight]]:
            yield from nothing()
            return health.look(context, list(members.values()), known)

        sights = (yield from context.retry(look)).values()
        context.watched = {it.member.state.index for it in sights if it.finding.answers}
        now = {it.member.key: it.member.state.health for it in sights}
        lines = [line.with_state(health=now[line.key or 0]) for line in lines]
        return sorted(lines, key=lambda line: budget.worth(line.state))

    def _roll(self, lines: Sequence[Line], pause: float) -> Steps[bool]:
        wipes = any(line.wipes for line in lines)
        turns = Turns(self._context, lines, self._counted, self._must_stop)
        work = (self._rollout.roll(line, turns, pause) for line in lines)
        yield from self._context.members.run(work, "reinstalled" if wipes else "done")
        return not self._must_stop()

    def _must_stop(self) -> bool:
        """One repair that fails is no reason to leave the other sick members as they are."""
        goes_on = self._spec.is_repair and not self._context.operation.has_stopped
        return bool(self._failures.fatal) and not goes_on

    def _counted(self) -> list[Member]:
        """The members that ``min_count`` is about: each has a place, and has served."""
        return [it for it in self._with_places() if it.state.served]

    def _with_places(self) -> list[Member]:
        placeless = self._plan.having(Action.RELEASE, Action.RETAIN, Action.LEAVE)
        keys = {line.key for line in placeless}
        return [it for it in self._context.store.members if not (it.key in keys or it.state.aside)]

    def _allocate(self) -> Steps[None]:
        """Fill the open slots, and release the members whose static addresses pass on."""
        context, plan, allocator = self._context, self._plan, self._allocator
        slots = [s for s in plan.having(Action.ADD) if s.state.index not in self._failures.by_index]
        try:
            taken = len(plan.having(Action.TAKE_OVER))
            if (yield from context.quota.claim(taken)) < taken:
                raise PluginError(f"cannot take over {taken} machines: {context.quota}")
            if slots:
                yield from allocator.fill(slots, beside=taken)
            if (have := plan.size - len(allocator.shortfall)) < plan.needed:
                raise PluginError(
                    planner.shortage(self._spec, have, plan.needed, allocator.shortfall)
                )
            if first := [line for line in plan.lines if line.goes_first]:
                for line in allocator.allocated:
                    if machine := line.seen.found if line.seen else None:
                        safeguards.prove_machine(self._spec, line.state, machine, self._catalog)
                    else:
                        safeguards.prove_install(self._spec, line.state, None, self._catalog)
                yield from let_go(context, first, fresh=False)
        except PluginError as error:
            if not error.transient:
                yield from self._give_back_unused()
            raise

    def _give_back_unused(self) -> Steps[None]:
        context, allocator = self._context, self._allocator
        seen = {line.key: line.seen for line in allocator.allocated}
        unused = [
            planner.give_back(
                self._spec,
                Line(Action.KEEP, m.key, m.state, seen.get(m.key)),
                "no install has begun on it",
            )
            for m in context.store.members
            if m.state.revision is None and not m.state.served and m.state.index != UNLISTED
            if m.state.asked or not self._spec.request
        ]
        yield from let_go(context, unused)
        if allocator.shortfall:
            yield from release_leaked(context, Status.ALLOCATED)

    def _places_in_service(self) -> set[int]:
        """A held member's place counts, as an update completes without it."""
        held = {line.state.index for line in self._plan.having(Action.HOLD)}
        return held | {it.state.index for it in self._with_places() if it.state.in_service}

    def _failure(self) -> PluginError:
        plan, failures = self._plan, self._failures
        in_order = (reason for _, reason in sorted(failures.by_index.items()))
        reasons = summarize(
            [*failures.fatal, *in_order, *failures.passed_over, *self._allocator.shortfall]
        )
        if self._spec.single or self._spec.request:
            return PluginError(reasons)
        serving = len(self._places_in_service())
        if serving == plan.size:
            return PluginError(
                f"the update is unfinished, with every machine in service: {reasons}"
            )
        state = f"{serving} of {plan.size} machines are in service"
        state += ", and no other was started" if failures.fatal else f"; {plan.needed} are needed"
        return PluginError(f"{state}: {reasons}")


def _must_take_turns(line: Line) -> bool:
    """Whether the line disturbs a member that may be serving."""
    deployed = line.seen is not None and line.seen.status is Status.DEPLOYED
    reinstall = line.action is Action.REINSTALL and line.state.served and deployed
    return reinstall or line.action in (Action.REPLACE, Action.REBOOT, Action.CONFIGURE)
