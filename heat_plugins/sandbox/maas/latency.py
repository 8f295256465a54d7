"""What requests would cost a real MAAS in time.

The times are fitted to one region process of MAAS 3.7 on two cores. Nearly all of a request is
Python's work, so requests overlap little within one process, and freely across several.
"""

import dataclasses
import heapq
import itertools
from typing import NamedTuple

from heat_plugins.sandbox.maas.journal import Entry

#: ``parallel`` is a region so large that no request waits for another, and each write takes 1 s.
PROFILES = ("none", "real", "parallel")
PARALLEL_WRITE = 1.0
MOST_PROCESSES = 64

#: Requests that a region process works on at a time.
WORKERS = 4
#: The other requests in a crowd.
CROWD = 7
#: An allocation collides once with each other that is under way. So many make one conflict.
COLLISIONS = 190
#: The part of a read during which the process does nothing else.
BUSY_READING = 0.25 / 0.3


class Cost(NamedTuple):
    """Seconds for each request: sent one after another, and sent eight at a time."""

    alone: float
    crowded: float


_WRITES = {
    "allocate": Cost(9 / 32, 13 / 32),
    "set_workload_annotations": Cost(9 / 32, 7 / 32),
    "deploy": Cost(0.63, 0.62),
    "release": Cost(0.32, 0.26),
}
#: An administrator's deploy goes through a form that validates every power driver's schema.
_ADMINS_DEPLOY = Cost(1.31, 1.42)
#: It was measured only alone.
_ENLISTMENT = Cost(1.19, 1.19)
#: An estimate.
_OTHER_WRITE = Cost(1.0, 7 / 32)


def _cost(entry: Entry, by_admin: bool) -> Cost:
    if entry["method"] == "GET":
        seconds = 0.2 * entry["records"] or 0.025
        if entry["path"] == "machines/":
            seconds = 0.3 + 0.035 * entry["records"]
        return Cost(seconds, seconds * BUSY_READING)
    if entry["op"] == "deploy" and by_admin:
        return _ADMINS_DEPLOY
    if (entry["method"], entry["path"]) == ("POST", "machines/") and not entry["op"]:
        return _ENLISTMENT
    return _WRITES.get(entry["op"], _OTHER_WRITE)


@dataclasses.dataclass
class _Queue:
    """Something that requests hold one after another."""

    free_at: float = 0.0
    #: When each request that is under way ends.
    ends: list[float] = dataclasses.field(default_factory=list)

    def rivals(self, now: float) -> int:
        self.ends = [end for end in self.ends if end > now]
        return min(len(self.ends), CROWD)


class Region:
    """Books each request's turn. One thread at a time may use it."""

    def __init__(self, profile: str, processes: int = 1) -> None:
        if not (isinstance(processes, int) and 1 <= processes <= MOST_PROCESSES):
            raise ValueError(f"region_processes must be a whole number from 1 to {MOST_PROCESSES}")
        self.profile = profile
        #: Each process's interpreter, and when its workers are free. MAAS's nginx takes turns.
        self._processes = itertools.cycle([(_Queue(), [0.0] * WORKERS) for _ in range(processes)])
        #: One lock in the database covers the allocations of every process.
        self._allocations = _Queue()
        self._collisions = 0

    def conflicts(self, entry: Entry) -> bool:
        """Whether this request collides so often that MAAS gives up on it, and answers 409."""
        if entry["op"] != "allocate":
            return False
        self._collisions += self._allocations.rivals(entry["time"])
        conflicts, self._collisions = divmod(self._collisions, COLLISIONS)
        return bool(conflicts)

    def seconds(self, entry: Entry, now: float, *, by_admin: bool = False) -> float:
        """From now to the reply."""
        alone, crowded = _cost(entry, by_admin)
        if self.profile != "real":
            return alone if entry["method"] == "GET" else PARALLEL_WRITE
        interpreter, workers = next(self._processes)
        held = [interpreter, self._allocations] if entry["op"] == "allocate" else [interpreter]
        start = max(now, heapq.heappop(workers), *(each.free_at for each in held))
        busy = min(crowded, alone + (crowded - alone) * held[-1].rivals(now) / CROWD)
        end = start + max(busy, alone)
        for each in held:
            each.free_at = start + busy
            each.rivals(now)
            each.ends.append(end)
        heapq.heappush(workers, end)
        return end - now
