"""Whose a machine is. An admin's key can deploy or release anyone's, so we ask before each."""

import dataclasses
import enum
import itertools
import math
import threading
from collections.abc import Sequence
from typing import Any

from heat_plugins.core import clock, marks
from heat_plugins.core.errors import PluginError
from heat_plugins.deployment.state import UNLISTED, Member, MemberState, Ownership, Stage
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Progress, Status, Transition
from heat_plugins.maas.provenance import Provenance

#: Seconds for which MAAS's word that a machine is ours is acted on.
FRESH = 5.0
CONFIRMED_TOGETHER = 100


class Holder(enum.Enum):
    US = enum.auto()
    NOBODY = enum.auto()
    #: It is deleted, or the key cannot see it.
    GONE = enum.auto()
    OTHER = enum.auto()
    #: Our release failed and our marks are gone, yet it still holds our install.
    UNMARKED = enum.auto()


class Lost(PluginError):
    """The machine is not ours any more."""


@dataclasses.dataclass(frozen=True, slots=True)
class Observation:
    holder: Holder
    found: Machine | None = None
    #: Its record was not read: the machine is taken to be as the stored state says.
    assumed: bool = False

    @property
    def machine(self) -> Machine:
        assert self.found is not None
        return self.found

    @property
    def ours(self) -> bool:
        return self.holder is Holder.US

    @property
    def status(self) -> Status:
        return self.found.status if self.found else Status.UNKNOWN

    @property
    def holds_install(self) -> bool:
        """Whether a release would put an end to something on our machine."""
        releasing = Transition.RELEASE.progress(self.status) is not Progress.FOREIGN
        return self.ours and self.status is not Status.ALLOCATED and not releasing

    def has_moved(self, state: MemberState) -> bool:
        """Whether another Heat resource has taken the machine on, with our install running."""
        if self.holder is not Holder.OTHER or state.adopted:
            return False
        marked = marks.is_mark(Provenance.on(self.machine).mark)
        return marked and self.machine.installation == state.installation

    def loss(self, member: object) -> Lost:
        if self.found is None:
            return Lost(f"{member} was deleted from MAAS, or taken by another MAAS user")
        if self.holder is Holder.UNMARKED:
            return Lost(
                f"{self.found} is still {self.found.status_name} after a failed release, but has "
                "lost our marks; if it is still this stack's, release it in MAAS and try again"
            )
        return Lost(f"{self.found} is no longer ours: it is {self.found.status_name}")


GONE = Observation(Holder.GONE)


def assumed(state: MemberState, status: Status = Status.DEPLOYED) -> Observation:
    machine = Machine(
        system_id=state.system_id,
        hostname=str(state),
        status=status,
        status_name=state.status or "",
        installation=state.installation,
        ip_addresses=tuple(state.ip_addresses or ()),
    )
    return Observation(Holder.OTHER if state.adopted else Holder.US, machine, assumed=True)


def holder_of(state: MemberState, machine: Machine, mark: str, *, by_agent: bool) -> Holder:
    """``by_agent`` says that MAAS has just matched the machine's ``agent_name`` to the mark."""
    status, noted = machine.status, Provenance.on(machine).mark
    if Transition.RELEASE.progress(status) is Progress.DONE:
        return Holder.NOBODY
    if by_agent:
        # Marking a machine broken can leave an earlier holder's annotations on it.
        taken_over = noted not in ("", mark) and status is not Status.ALLOCATED
        return Holder.OTHER if taken_over else Holder.US
    if machine.owner != state.owner or status is Status.BROKEN:
        return Holder.OTHER
    # Release erases agent_name first and the annotations last, and can fail in between.
    releasing = state.stage is Stage.RELEASING
    same_install = machine.installation == state.installation
    if noted == mark and (releasing or same_install):
        return Holder.US
    untouched = status is Status.DEPLOYED and (same_install or machine.installation is None)
    return Holder.UNMARKED if releasing and not noted and untouched else Holder.OTHER


class OwnershipCheck:
    """Asks MAAS, for any thread."""

    def __init__(self, maas: Maas, mark: str) -> None:
        self._maas = maas
        self._mark = mark
        self._asking = threading.Lock()
        self._confirmed: dict[str, float] = {}
        self._expected: dict[str, Member] = {}

    def survey(
        self, members: Sequence[Member], leaked: list[Machine] | None = None
    ) -> dict[int, Observation]:
        """By member key, reading each machine once. Others under our mark join ``leaked``."""
        by_id = {member.state.system_id: member for member in members}
        seen = {member.key: GONE for member in members}
        asked = clock.now()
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
                elif leaked is not None:
                    leaked += self._if_ours(machine, asked)
        return seen

    def leaked(self, members: Sequence[Member], status: Status | None = None) -> list[Machine]:
        """Machines under our mark that no member has, such as one whose allocation got no reply."""
        asked, known = clock.now(), {member.state.system_id for member in members}
        name = status and status.filter_name
        found = machines.select(self._maas, agent_name=self._mark, status=name)
        return [
            m for each in found if each.system_id not in known for m in self._if_ours(each, asked)
        ]

    def _if_ours(self, machine: Machine, asked: float) -> list[Machine]:
        seen = self._judge(MemberState(UNLISTED), machine, True, asked)
        return [seen.machine] if seen.ours else []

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

    def _is_fresh(self, system_id: str) -> bool:
        return clock.now() - self._confirmed.get(system_id, -math.inf) < FRESH

    def _judge(
        self, state: MemberState, machine: Machine, by_agent: bool, when: float
    ) -> Observation:
        holder = holder_of(state, machine, self._mark, by_agent=by_agent)
        self._confirmed[machine.system_id] = when if holder is Holder.US else -math.inf
        return Observation(holder, machine.without_record())
