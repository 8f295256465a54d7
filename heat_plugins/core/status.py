"""The one status of a fleet and of its members, which engines compute and every client shows."""

import collections
import dataclasses
import shlex
from collections.abc import Sequence
from typing import Any

from heat_plugins.core.enums import StrEnum
from heat_plugins.core.listing import first_few
from heat_plugins.core.protocol import IN_SERVICE

NAMES_SHOWN = 3


class Kind(StrEnum):
    DEPLOYMENT = "deployment"
    #: A row of a MachineGroup, or a Machine.
    MACHINE = "machine"

    @property
    def goal(self) -> str:
        """The phase of a member that has arrived."""
        return IN_SERVICE if self is Kind.DEPLOYMENT else "ready"


class Health(StrEnum):
    """Worst first. Only unhealthy starts a repair, and only healthy counts for ``min_count``."""

    UNHEALTHY = "unhealthy"
    UNKNOWN = "unknown"
    HEALTHY = "healthy"


class Wait(StrEnum):
    """What a member waits for. The first three are commands that a person gives."""

    CONTINUE = "continue"
    APPROVE = "approve"
    UNHOLD = "unhold"
    COMMISSIONING = "commissioning"
    INSTALL = "install"
    BOOT = "boot"
    SIGNAL = "signal"
    CONFIG = "config"
    LOAD_BALANCER = "load balancer"
    DRAIN = "drain"
    RELEASE = "release"
    #: The operation that is running has yet to reach it.
    TURN = "its turn"
    UPDATE = "update"


class Need(StrEnum):
    """What a resource needs of a person."""

    CONTINUE = "continue"
    APPROVE = "approve"
    #: Its repair has given up, or is held back.
    REPAIR = "repair"
    #: Its engine has died. Only a client can tell.
    RESUME = "resume"

    def asking(self, text: str, *words: str) -> dict[str, str]:
        """``words`` follow heat-plugins in the command that the person should give."""
        return {"what": self.value, "text": text, "command": shlex.join(["heat-plugins", *words])}


@dataclasses.dataclass(frozen=True, kw_only=True)
class MemberStatus:
    """One row of ``members list``. It never holds a secret or user data."""

    kind: Kind
    index: int
    hostname: str
    system_id: str | None
    phase: str
    #: How long it has been in that phase.
    seconds: int | None = None
    health: Health = Health.UNKNOWN
    health_reason: str | None = None
    up_to_date: bool = False
    waiting_for: Wait | None = None
    held: bool = False
    held_reason: str | None = None
    #: It runs a system that the stack has installed or adopted.
    installed: bool = False
    adopted: bool = False
    #: These three are MAAS's.
    status: str | None = None
    power_state: str = "unknown"
    last_event: str | None = None
    first_address: str | None = None
    zone: str | None = None
    distro_series: str | None = None
    #: Why MAAS could not be asked, so that the row has only what Heat has stored.
    error: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {k: v.value if isinstance(v, StrEnum) else v for k, v in vars(self).items()}


COLUMNS = tuple(field.name for field in dataclasses.fields(MemberStatus))


@dataclasses.dataclass(frozen=True)
class FleetStatus:
    kind: Kind
    #: How many members the template asks for.
    size: int
    members: Sequence[MemberStatus]
    #: Whether an action or a request is running.
    at_work: bool
    #: As ``Need.asking`` makes them.
    needs: Sequence[dict[str, str]] = ()
    #: How many places it has beyond ``size`` while at rest, as after a shrink that a hold put off.
    surplus: int = 0

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind.value,
            "size": self.size,
            "members": len(self.members),
            **self._counts(),
            "phases": self._phases(),
            "at_work": self.at_work,
            "needs": list(self.needs),
            "summary": str(self),
        }

    def _phases(self) -> dict[str, int]:
        return dict(sorted(collections.Counter(each.phase for each in self.members).items()))

    def _counts(self) -> dict[str, int]:
        """A member and the one that replaces it count as one place."""
        return {
            "ready": len({it.index for it in self.members if it.phase == self.kind.goal}),
            "up_to_date": len({it.index for it in self.members if it.up_to_date}),
            "unhealthy": sum(it.health is Health.UNHEALTHY for it in self.members),
            "held": sum(it.held for it in self.members),
        }

    def __str__(self) -> str:
        """Such as "39 of 40 in service, 1 deploying, 12 up to date", and then what it needs."""
        counts, phases, goal = self._counts(), self._phases(), self.kind.goal
        parts = [f"{counts['ready']} of {self.size} {goal}"]
        parts += [f"{count} {phase}" for phase, count in phases.items() if phase != goal]
        arrived = [it for it in self.members if it.phase == goal]
        if not all(it.up_to_date for it in arrived):
            parts.append(f"{counts['up_to_date']} up to date")
        if unhealthy := sum(it.health is Health.UNHEALTHY for it in arrived):
            parts.append(f"{unhealthy} unhealthy")
        if counts["held"] and "held" not in phases:
            parts.append(f"{counts['held']} held")
        if self.surplus:
            parts.append(f"{self.surplus} left for an update to release")
        asked = [f"{need['text']} `{need['command']}`" for need in self.needs]
        return ". ".join([", ".join(parts), *asked])


def names_of(members: Sequence[MemberStatus]) -> str:
    return first_few([member.hostname for member in members], NAMES_SHOWN)
