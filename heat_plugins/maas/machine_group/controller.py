"""Carrying out a plan: every row side by side, so that none waits for another."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence

from heat_plugins.core.engine.operation import Stopped
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.member_set import MemberSet
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.ledger import Ledger, Section
from heat_plugins.core.listing import summarize
from heat_plugins.core.ownership import Relation
from heat_plugins.core.permit import Permit
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.enlistment import tags
from heat_plugins.maas.enlistment.lifecycle import Enlistment
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group import interfaces
from heat_plugins.maas.machine_group.observe import Observed
from heat_plugins.maas.machine_group.plan import LEAVING, WORKING, Line, Plan
from heat_plugins.maas.machine_group.planner import Spec
from heat_plugins.maas.machine_group.state import Member, RowState

#: Characters that are stored of a row's failure.
LONGEST_FAILURE = 600


class Controller:
    """Making one stores the plan. ``failed`` has, by key, the errors of the rows that have had
    their one try in this action, which may start over."""

    def __init__(
        self,
        maas: Maas,
        members: MemberSet[RowState],
        enlistment: Callable[[Row | None, RowState, Ledger], Enlistment],
        plan: Plan,
        observed: Observed,
        failed: dict[int, PluginError],
        spec: Spec,
    ) -> None:
        self._spec = spec
        self._maas = maas
        self._members = members
        self._new_enlistment = enlistment
        self._plan = plan
        self._listings = observed.listings
        self._failed = failed
        self._tags = tags.Batch(maas)
        self._stopped: Stopped | None = None
        self._recorded: set[Line] = set()
        self._member_of = {line: self._store(line) for line in plan.lines}
        members.save()

    def _store(self, line: Line) -> Member:
        state = dataclasses.replace(line.state, due=line.action is not Action.KEEP)
        if line.key is None:
            return self._members.store.add(state)
        member = self._members.store[line.key]
        member.replace(state)
        return member

    def apply(self, needed: int) -> Steps[None]:
        """Machines are deleted last, and only if ``needed`` rows are ready."""
        plan, leaving = self._plan, self._plan.having(*LEAVING)
        yield from self.let_go([line for line in leaving if line.goes_first])
        freed = [self._give_way(line) for line in plan.having(*WORKING) if line.gives_up]
        yield from self._members.run_all(freed, None, "could not give up a hostname or a BMC")
        due = [
            self._bring_up(line, line.row)
            # A Machine is updated only when something is due, so it is always looked after.
            for line in plan.having(*WORKING, *[Action.KEEP] * self._spec.single)
            if line.row and self._member_of[line].key not in self._failed
        ]
        yield from self._members.run(due, "ready")
        if self._stopped:
            raise self._stopped
        self._judge([self._member_of[line].state for line in plan.lines if line.row], needed)
        yield from self.let_go([line for line in leaving if not line.goes_first])
        for line in plan.having(Action.LEAVE)[:1]:
            left = _names(each.state for each in plan.having(Action.LEAVE))
            self._members.report(f"Left {left} for the next update: {line.reasons[0]}")
        self._members.save()

    def _judge(self, states: Sequence[RowState], needed: int) -> None:
        if self._spec.single and self._failed:
            raise next(iter(self._failed.values()))
        failed = [state for state in states if state.failure]
        reasons = summarize(str(state.failure) for state in failed)
        story = f"{len(failed)} of {len(states)} machines failed: {reasons}"
        # A machine that was ready may carry a workload, so min_count does not excuse it.
        if sum(state.ready for state in states) < needed or any(state.ready for state in failed):
            raise PluginError(story)
        if failed:
            self._members.report(f"{story}. The next update tries them again")

    def let_go(self, lines: Sequence[Line]) -> Steps[None]:
        if deleted := [line.state for line in lines if line.action is Action.RELEASE]:
            self._members.operation.check()
            if not self._spec.single:
                self._members.report(f"Deleting {len(deleted)} from MAAS: {_names(deleted)}")
        yield from self._members.run_all(map(self._take_down, lines), "removed")

    # One row.

    def _run(self, attempt: Callable[[], Steps[None]]) -> Steps[None]:
        return self._members.retry(lambda: self._members.operation.while_current(attempt()))

    def _enlistment(self, line: Line) -> Enlistment:
        member = self._member_of[line]

        def identified(system_id: str) -> None:
            state = member.state.without("enlisting")
            if system_id != state.system_id:
                state = state.without("network", "interfaces")
            member.replace(dataclasses.replace(state, system_id=system_id))

        return dataclasses.replace(
            self._new_enlistment(line.row, member.state, Section(member, "enlistment")),
            identified=identified,
            require_permit=functools.partial(self._require_permit, line),
            known_absent=line.machine is None,
            listings=self._listings,
            tag_batch=self._tags,
        )

    def _require_permit(self, line: Line, machine: Machine) -> None:
        if not line.is_being_enlisted:
            unplanned = Permit(why="it has changed since the plan was made", remedy="try again")
            permit = self._spec.permit if line.wipes else unplanned
            permit.require(machine, machine.system_id, line.made_by)
            if line not in self._recorded:
                self._recorded.add(line)
                what = "Deleting" if line.action is Action.RELEASE else "Wiping"
                why = line.change().reasons
                self._members.record(what, machine.hostname, machine.system_id, why, wipes=True)

    def _give_way(self, line: Line) -> Steps[None]:
        system_id = str(line.state.system_id)

        def attempt() -> Steps[None]:
            yield from nothing()
            self._maas.put(("machines", system_id), dict(line.gives_up))

        yield from self._run(attempt)

    def _bring_up(self, line: Line, row: Row) -> Steps[bool]:
        member, enlistment = self._member_of[line], self._enlistment(line)

        def attempt() -> Steps[None]:
            machine = yield from enlistment.bring_up()
            member.replace(member.state.showing(machine))
            if enlistment.relation is not Relation.ADOPTED:
                yield from interfaces.reconcile(
                    self._maas,
                    machine.system_id,
                    row.wanted["interfaces"],
                    enlistment.mark,
                    enlistment.ledger,
                    enlistment.operation,
                )

        try:
            yield from self._run(attempt)
        except Stopped as stopped:
            self._stopped = stopped
            return False
        except PluginError as error:
            self._failed[member.key] = error
            member.note(failure=f"{row} (row {row.number}): {error}"[:LONGEST_FAILURE])
            return False
        member.note(ready=True, due=False, failure=None)
        return True

    def _take_down(self, line: Line) -> Steps[None]:
        enlistment = self._enlistment(line)
        yield from self._run(lambda: enlistment.take_down(keep=line.action is Action.RETAIN))
        self._members.store.remove(self._member_of[line])


def _names(states: Iterable[RowState]) -> str:
    return summarize(map(str, states), ", ")
