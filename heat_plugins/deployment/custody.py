"""Whose a machine is. An admin's key can deploy or release anyone's, so we ask before each."""

import dataclasses
import enum
import itertools
import math
import threading

from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError
from heat_plugins.deployment.roster import Member
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Goal, Progress, Status
from heat_plugins.maas.provenance import Provenance

#: Seconds for which MAAS's word that a machine is ours is acted on.
FRESH = 5.0
CONFIRMED_TOGETHER = 100


class Tenure(enum.Enum):
    OURS = enum.auto()
    FREE = enum.auto()
    GONE = enum.auto()
    FOREIGN = enum.auto()
    #: Our release failed and our marks are gone, yet it still holds our install.
    UNMARKED = enum.auto()


class Lost(PluginError):
    """The machine is not ours any more."""


@dataclasses.dataclass(frozen=True)
class Sighting:
    tenure: Tenure
    found: Machine | None = None

    @property
    def machine(self) -> Machine:
        assert self.found is not None
        return self.found

    @property
    def ours(self) -> bool:
        return self.tenure is Tenure.OURS

    @property
    def status(self) -> Status:
        return self.found.status if self.found else Status.UNKNOWN

    def loss(self, member: Member) -> Lost:
        if self.found is None:
            return Lost(f"{member} was deleted from MAAS, or taken by another MAAS user")
        if self.tenure is Tenure.UNMARKED:
            return Lost(
                f"{self.found} is still {self.found.status_name} after a failed release, but has "
                "lost our marks; if it is still this stack's, release it in MAAS and try again"
            )
        return Lost(f"{self.found} is no longer ours: it is {self.found.status_name}")


class Custody:
    def __init__(self, maas: Maas, mark: str) -> None:
        self._maas = maas
        self._mark = mark
        self._asking = threading.Lock()
        self._confirmed: dict[str, float] = {}
        self._expected: dict[str, Member] = {}

    def survey(self, members: list[Member]) -> dict[Member, Sighting]:
        """Reads each machine once."""
        by_id = {member.system_id: member for member in members}
        sightings = dict.fromkeys(members, Sighting(Tenure.GONE))
        asked = clock.now()
        likely = [m.system_id for m in members if not m.get("adopted") and not m.get("taken")]
        # No record says whether it has our agent_name, so that takes two questions; and a late
        # allocation or release can slip between them. Nothing is asked twice of a machine found.
        for turn, by_agent in enumerate((True, False, True, False)):
            question = {"agent_name" if by_agent else "not_agent_name": self._mark}
            for machine in machines.by_ids(self._maas, by_id if turn else likely, **question):
                member = by_id.pop(machine.system_id)
                sightings[member] = self._judge(member, machine, by_agent, asked)
        return sightings

    def look(self, member: Member) -> Sighting:
        return self.survey([member])[member]

    def after_change(self, member: Member, machine: Machine | None) -> Sighting:
        """Judge a record from the watch or from a reply, asking again only if it is unclear."""
        if machine is None:
            return Sighting(Tenure.GONE)
        seen = self._judge(member, machine, False, -math.inf)
        return seen if seen.tenure in (Tenure.OURS, Tenure.FREE) else self.look(member)

    def allocated(self, member: Member, machine: Machine) -> Sighting:
        """MAAS has just given us this machine, and a write to it will follow."""
        self.expect(member)
        return self._judge(member, machine, True, clock.now())

    def expect(self, member: Member) -> None:
        """``confirm`` will follow, so another member's question can cover this one."""
        self._expected[member.system_id] = member

    def confirm(self, member: Member) -> None:
        """Raise Lost unless the machine was ours a moment ago. The usual answer is empty."""
        with self._asking:
            self._expected.pop(member.system_id, None)
            if self._is_fresh(member.system_id):
                return
            due = (m for m in list(self._expected.values()) if not self._is_fresh(m.system_id))
            batch = {m.system_id: m for m in itertools.islice(due, CONFIRMED_TOGETHER)}
            batch[member.system_id] = member
            suspects = list(machines.by_ids(self._maas, batch, not_agent_name=self._mark))
            answered = clock.now()
            self._confirmed |= dict.fromkeys(
                batch.keys() - {m.system_id for m in suspects}, answered
            )
            verdicts = {
                machine.system_id: self._judge(batch[machine.system_id], machine, False, answered)
                for machine in suspects
            }
        if (seen := verdicts.get(member.system_id)) and not seen.ours:
            raise seen.loss(member)

    def _is_fresh(self, system_id: str) -> bool:
        return clock.now() - self._confirmed.get(system_id, -math.inf) < FRESH

    def _judge(self, member: Member, machine: Machine, by_agent: bool, when: float) -> Sighting:
        tenure = self._tenure(member, machine, by_agent)
        self._confirmed[machine.system_id] = when if tenure is Tenure.OURS else -math.inf
        return Sighting(tenure, machine.without_hardware())

    def _tenure(self, member: Member, machine: Machine, by_agent: bool) -> Tenure:
        status, noted = machine.status, Provenance.on(machine).mark
        if Goal.RELEASE.progress(status) is Progress.DONE:
            return Tenure.FREE
        if by_agent:
            # Marking a machine broken can leave an earlier holder's annotations on it.
            taken_over = noted not in ("", self._mark) and status is not Status.ALLOCATED
            return Tenure.FOREIGN if taken_over else Tenure.OURS
        if machine.owner != member.get("owner") or status is Status.BROKEN:
            return Tenure.FOREIGN
        # Release erases agent_name first and the annotations last, and can fail in between.
        releasing = member.get("releasing")
        same_install = machine.installation == member.get("installation")
        if noted == self._mark and (releasing or same_install):
            return Tenure.OURS
        untouched = status is Status.DEPLOYED and (same_install or machine.installation is None)
        return Tenure.UNMARKED if releasing and not noted and untouched else Tenure.FOREIGN
