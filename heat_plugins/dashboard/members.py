"""How a member looks, and which requests make sense for it."""

import collections
import dataclasses
import functools
import urllib.parse
from collections.abc import Iterable, Sequence

from heat_plugins.client.members import Row
from heat_plugins.core.status import Health, Kind, Wait


@dataclasses.dataclass(frozen=True)
class Look:
    """Each has a sign and words of its own, so that no meaning rests on colour."""

    key: str
    label: str
    icon: str
    #: Whether a large grid shows the member's name.
    stands_out: bool = True

    @property
    def rank(self) -> int:
        return LOOKS.index(self)


#: The most urgent first.
LOOKS = (
    FAILED := Look("failed", "failed or unhealthy", "times"),
    ASKING := Look("asking", "awaiting approval", "exclamation"),
    WORKING := Look("working", "being worked on", "cog"),
    HELD := Look("held", "held", "pause"),
    UNKNOWN := Look("unknown", "health unknown", "question", stands_out=False),
    BEHIND := Look("behind", "not up to date", "arrow-up", stands_out=False),
    GOOD := Look("good", "healthy and up to date", "check", stands_out=False),
)
_SETTLED = tuple(kind.goal for kind in Kind)
_BROKEN = ("failed", "lost")


@dataclasses.dataclass(frozen=True)
class Member:
    row: Row
    #: Whether its resource could start on a request now.
    at_rest: bool

    @property
    def name(self) -> str:
        return self.row["hostname"]

    @property
    def key(self) -> str:
        """A machine that could not be enlisted has no system id."""
        return self.row["system_id"] or self.name

    @property
    def zone(self) -> str:
        return self.row.get("zone") or ""

    @property
    def is_deployment(self) -> bool:
        return self.row.get("kind") != Kind.MACHINE

    @functools.cached_property
    def query(self) -> str:
        return urllib.parse.urlencode({"resource": self.row["resource"], "member": self.key})

    @functools.cached_property
    def look(self) -> Look:
        row = self.row
        if row.get("held"):
            return HELD
        if row["phase"] in _BROKEN or row.get("health") == Health.UNHEALTHY:
            return FAILED
        if row.get("waiting_for") == Wait.APPROVE:
            return ASKING
        if row["phase"] not in _SETTLED:
            return WORKING
        if row.get("health") != Health.HEALTHY:
            return UNKNOWN
        return GOOD if row.get("up_to_date") else BEHIND

    @functools.cached_property
    def condition(self) -> str:
        """Its phase, and whatever else explains its look."""
        row = self.row
        extra = {
            HELD: "held",
            FAILED: "unhealthy" if row["phase"] not in _BROKEN else "",
            UNKNOWN: UNKNOWN.label,
            BEHIND: BEHIND.label,
            GOOD: "healthy",
        }.get(self.look)
        return ", ".join(dict.fromkeys(filter(None, [row["phase"], extra])))

    @property
    def age(self) -> str:
        if (seconds := self.row.get("seconds")) is None:
            return ""
        units = ((86400, "d"), (3600, "h"), (60, "min"))
        size, unit = next((each for each in units if seconds >= 2 * each[0]), (1, "s"))
        return f"{seconds // size} {unit}"

    @property
    def requests(self) -> list[str]:
        if not self.is_deployment or self.row.get("adopted"):
            return []
        if self.row.get("waiting_for") == Wait.APPROVE:
            return ["approve"]
        if not self.at_rest:
            return []
        return ["unhold"] if self.row.get("held") else ["hold", "reboot", "reinstall", "replace"]

    def matches(self, words: Sequence[str]) -> bool:
        """``words`` are in lower case."""
        names = ("hostname", "system_id", "resource", "zone", "first_address", "distro_series")
        text = " ".join([self.condition, *(self.row.get(name) or "" for name in names)]).lower()
        return all(word in text for word in words)


@dataclasses.dataclass(frozen=True)
class Tally:
    look: Look
    count: int


def in_order(hostname: str) -> tuple[str, int, str]:
    """A key that sorts web-9 before web-10."""
    return hostname.rstrip("0123456789"), len(hostname), hostname


def tally(members: Iterable[Member]) -> list[Tally]:
    """In the order of a progress bar, which fills from the left."""
    counts = collections.Counter(member.look for member in members)
    return [Tally(look, counts[look]) for look in reversed(LOOKS) if counts[look]]
