"""Whose a machine is. An admin's key can deploy or release anyone's, so we ask before each."""

import itertools
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from heat_plugins.core import clock
from heat_plugins.deployment.plan.observation import GONE, Holder, Observation, holder_of
from heat_plugins.deployment.plan.state import (
    UNLISTED,
    Member,
    MemberState,
    Ownership,
    Stage,
    Store,
)
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status

#: Seconds for which MAAS's word that a machine is ours is acted on.
FRESH = 5.0
CONFIRMED_TOGETHER = 100


class OwnershipCheck:
    """Asks MAAS, for any thread."""

    def __init__(self, maas: Maas, mark: str, elsewhere: Sequence[MemberState] = ()) -> None:
        #: Members of other resources, which may still have our mark as they have moved there.
        self.elsewhere = {state.system_id: state for state in elsewhere}
        self._maas = maas
        self._mark = mark
        self._asking = threading.Lock()
        self._confirmed: dict[str, float] = {}
        self._expected: dict[str, Member] = {}
        #: When the draining members were last asked about, and those that were not Deployed.
        self._drained: tuple[float, dict[str, Machine]] = -math.inf, {}

    def survey(
        self, members: Sequence[Member], leaked: list[Machine] | None = None
    ) -> dict[int, Observation]:
        """By member key, reading each machine once. Others under our mark join ``leaked``."""
        by_id = {member.state.system_id: member for member in members}
        known = set(by_id)
        seen = {member.key: GONE for member in members}
        asked = clock.now()
        for moved, observation in self._under_former_marks(members, asked):
            seen[by_id.pop(moved.state.system_id).key] = observation
        if leaked is not None:
            first = iter(machines.select(self._maas, agent_name=self._mark))
        else:
            likely = [i for i, m in by_id.items() if m.state.ownership is Ownership.ALLOCATED]
            first = machines.by_ids(self._maas, likely, agent_name=self._mark)
        # No record says whether it has our agent_name, so that takes two questions; and a late
        # allocation or release can slip between them. Nothing is asked twice of a machine found.
        for turn, by_agent in enumerate((True, False, True, False)):
            question = {"agent_name" if by_agent else "not_agent_name": self._mark}
            for machine in machines.by_ids(self._maas, by_id, **question) if turn else first:
                if member := by_id.pop(machine.system_id, None):
                    seen[member.key] = self._judge(member.state, machine, by_agent, asked)
                elif leaked is not None and machine.system_id not in known:
                    leaked += self._if_ours(machine, asked)
        return seen

    def _under_former_marks(
        self, members: Sequence[Member], asked: float
    ) -> Iterator[tuple[Member, Observation]]:
        """Those that have moved here, and whose machines have an earlier holder's agent_name."""
        moved = {it.state.system_id: it for it in members if it.state.former_marks}
        for mark in {mark for it in moved.values() for mark in it.state.former_marks or ()}:
            for machine in machines.by_ids(self._maas, list(moved), agent_name=mark):
                member = moved[machine.system_id]
                if holder_of(member.state, machine, mark, by_agent=True) is Holder.US:
                    self._confirmed[machine.system_id] = asked
                    yield (
                        moved.pop(machine.system_id),
                        Observation(Holder.US, machine.without_record()),
                    )

    def leaked(
        self, members: Sequence[Member], status: Status | None = None, **filters: Any
    ) -> list[Machine]:
        """Machines under our mark that no member has, such as one whose allocation got no reply."""
        asked, known = clock.now(), {member.state.system_id for member in members}
        name = status and status.filter_name
        found = machines.select(self._maas, agent_name=self._mark, status=name, **filters)
        return [
            m for each in found if each.system_id not in known for m in self._if_ours(each, asked)
        ]

    def ours_among(self, marked: Sequence[Machine]) -> list[Machine]:
        """Of machines that have our ``agent_name``, and that no member has."""
        return [machine for each in marked for machine in self._if_ours(each, -math.inf)]

    def _if_ours(self, machine: Machine, asked: float) -> list[Machine]:
        seen = self._judge(MemberState(UNLISTED), machine, True, asked)
        return [seen.machine] if seen.ours and machine.system_id not in self.elsewhere else []

    def look(self, member: Member) -> Observation:
        return self.survey([member])[member.key]

    def after_change(self, member: Member, machine: Machine | None) -> Observation:
        """Judge a record from the watch or from a reply, asking again only if it is unclear."""
        if machine is None:
            return GONE
        seen = self._judge(member.state, machine, False, -math.inf)
        return seen if seen.holder in (Holder.US, Holder.NOBODY) else self.look(member)

    def allocated(self, member: Member, machine: Machine) -> Observation:
        """MAAS has given us this machine, and a write to it will follow."""
        self.expect(member)
        return Observation(Holder.US, machine.without_record())

    def allocate(self, params: dict[str, Any]) -> Machine:
        asked = clock.now()
        machine = machines.allocate(self._maas, params | {"agent_name": self._mark})
        self._confirmed[machine.system_id] = asked
        return machine

    def expect(self, member: Member) -> None:
        """``confirm`` will follow, so another member's question can cover this one."""
        self._expected[member.state.system_id] = member

    def confirm(self, member: Member) -> None:
        """Raise Lost unless the machine was ours a moment ago. The usual answer is empty."""
        system_id = member.state.system_id
        with self._asking:
            self._expected.pop(system_id, None)
            if self._is_fresh(system_id):
                return
            # Other threads add to it. A garbage collection can let them in while its items are
            # listed, but not while it is copied.
            due = ((i, m) for i, m in self._expected.copy().items() if not self._is_fresh(i))
            batch = dict(itertools.islice(due, CONFIRMED_TOGETHER)) | {system_id: member}
            suspects = list(machines.by_ids(self._maas, batch, not_agent_name=self._mark))
            answered = clock.now()
            self._confirmed |= dict.fromkeys(
                batch.keys() - {m.system_id for m in suspects}, answered
            )
            verdicts = {
                each.system_id: self._judge(batch[each.system_id].state, each, False, answered)
                for each in suspects
            }
        if (seen := verdicts.get(system_id)) and not seen.ours:
            raise seen.loss(member)

    def unless_deployed(self, member: Member, store: Store) -> Observation | None:
        """For a member that is draining. One question covers all of those."""
        with self._asking:
            if clock.now() - self._drained[0] >= FRESH:
                ids = [m.state.system_id for m in store.members if m.state.stage is Stage.DRAINING]
                found = machines.by_ids(self._maas, ids, not_status=Status.DEPLOYED.filter_name)
                self._drained = clock.now(), {machine.system_id: machine for machine in found}
        changed = self._drained[1].get(member.state.system_id)
        return self._judge(member.state, changed, False, -math.inf) if changed else None

    def _is_fresh(self, system_id: str) -> bool:
        return clock.now() - self._confirmed.get(system_id, -math.inf) < FRESH

    def _judge(
        self, state: MemberState, machine: Machine, by_agent: bool, when: float
    ) -> Observation:
        holder = holder_of(state, machine, self._mark, by_agent=by_agent)
        for mark in state.former_marks or ():
            if holder_of(state, machine, mark, by_agent=False) is Holder.US:
                holder = Holder.US
        self._confirmed[machine.system_id] = when if holder is Holder.US else -math.inf
        return Observation(holder, machine.without_record())
