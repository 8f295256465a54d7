"""What the members of a fleet share during one action."""

import collections
import dataclasses
import math
from collections.abc import Callable
from typing import Any, TypeVar

from heat_plugins.core import clock, retry
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.balancing import Balancing
from heat_plugins.deployment.custody import Custody
from heat_plugins.deployment.readiness import Readiness
from heat_plugins.deployment.roster import Roster
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.provenance import Provenance
from heat_plugins.maas.watch import Watch

T = TypeVar("T")

#: Failures that are shown with MAAS's events; the rest are counted.
EXPLAINED = 5


@dataclasses.dataclass
class Job:
    """Holds nothing of Heat's, so any thread may use it."""

    maas: Maas
    watch: Watch
    roster: Roster
    custody: Custody
    balancing: Balancing
    provenance: Provenance
    #: The user's annotations; an empty value removes one that the template no longer has.
    annotations: dict[str, str]
    #: The ``release`` property.
    release: dict[str, Any]
    timeout: float | None
    stack_deadline: float
    #: Set where the user data has a %signal_url%.
    readiness: Readiness | None = None
    #: For Heat's thread to pass on: texts for events, and whether a write went unanswered.
    notes: collections.deque[str] = dataclasses.field(default_factory=collections.deque)
    doubt: bool = False
    _explained: int = 0

    @property
    def mark(self) -> str:
        return self.provenance.mark

    def deadline(self) -> float:
        """For a wait that starts now."""
        return min(clock.now() + (self.timeout or math.inf), self.stack_deadline)

    def persist(self, attempt: Callable[[], Steps[T]]) -> Steps[T]:
        return retry.persist(attempt, self._note_doubt)

    def _note_doubt(self) -> None:
        self.doubt = True

    def explain(self, machine: Machine) -> str:
        self._explained += 1
        if self._explained > EXPLAINED:
            return f"{machine} is {machine.status_name}"
        return machines.explain(self.maas, machine)
