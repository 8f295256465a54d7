"""How long a group's members take, so that none is started that the timeout would cut short."""

import contextlib
import math
import statistics
from collections.abc import Iterator, Mapping

from heat_plugins.core import clock
from heat_plugins.core.engine.operation import Stopped
from heat_plugins.core.enums import StrEnum

#: The ledger key of the last times.
KEY = "pace"
SAMPLES = 5
#: A member is expected to take this much longer than the others have.
MARGIN = 1.1


class Part(StrEnum):
    RELEASE = "release"
    #: A release that erases the disks.
    ERASE = "erase"
    DEPLOY = "deploy"
    #: From Deployed to in service.
    JOIN = "join"
    #: From drained to in service.
    REBOOT = "reboot"


#: Seconds that are assumed for a part that has not been timed yet.
_UNTIMED = {Part.RELEASE: 30, Part.ERASE: 30, Part.REBOOT: 30}


class Pace:
    """Any thread may use it."""

    def __init__(self, times: Mapping[str, list[int]] | None = None) -> None:
        #: The last few of each part, in seconds.
        self.times = dict(times or {})

    def usual(self, part: Part) -> int | None:
        times = self.times.get(part.value)
        return statistics.median_high(times) if times else None

    @contextlib.contextmanager
    def timing(self, part: Part) -> Iterator[None]:
        """A part that fails says nothing of how long it takes."""
        began = clock.now()
        yield
        self.note(part, began)

    def note(self, part: Part, began: float) -> None:
        times = [*self.times.get(part.value, ()), math.ceil(clock.now() - began)]
        self.times[part.value] = times[-SAMPLES:]

    def require_time(self, member: object, deadline: float, *parts: Part, more: float = 0) -> None:
        """Raise Stopped unless these parts, and ``more`` seconds, fit before the deadline."""
        usual = (self.usual(it) if it.value in self.times else _UNTIMED.get(it) for it in parts)
        needed, left = sum(filter(None, usual)) * MARGIN + more, deadline - clock.now()
        if needed > left:
            raise Stopped(
                f"stopped before {member}, which would have timed out: it takes about "
                f"{needed:.0f} s, and {max(left, 0):.0f} s are left; give it a longer timeout"
            )
