"""What requests would cost a real MAAS in time.

The times are fitted to one region process of MAAS 3.7 on two cores. There a list of 100 machines
took 3.7 s, and one of 500 took 18 s. For 32 machines, allocating took 9 s one at a time and 13 s
eight at a time, with one conflict; annotating took 9 s and 7 s.
"""

import heapq

from heat_plugins.sandbox.maas.journal import Entry

#: ``parallel`` is a region so large that no request waits for another, and each write takes 1 s.
PROFILES = ("none", "real", "parallel")

#: Requests that a region process works on at a time.
WORKERS = 4
#: Seconds for an allocation or an annotation alone, and an estimate for any other write.
SHORT_WRITE, WRITE = 9 / 32, 1.0
#: Seconds of each write during which no other write gets on.
EXCLUSIVE = 7 / 32
#: Seconds for an allocation among ``CROWD`` others.
COLLIDING, CROWD = 13 / 32, 7
#: An allocation collides once with each other that is under way. So many make one conflict.
COLLISIONS = 190


def read_seconds(entry: Entry) -> float:
    if entry["path"] == "machines/":
        return 0.3 + 0.035 * entry["records"]
    return 0.2 * entry["records"] or 0.025


class Region:
    """Books each request's turn. One thread at a time may use it."""

    def __init__(self, profile: str) -> None:
        self.profile = profile
        #: When each worker, and the part that writes take in turn, is free again.
        self._workers = [0.0] * WORKERS
        self._writer = 0.0
        #: When each allocation that is under way ends.
        self._allocations: list[float] = []
        self._collisions = 0

    def conflicts(self, entry: Entry) -> bool:
        """Whether this request collides so often that MAAS gives up on it, and answers 409."""
        if entry["op"] != "allocate":
            return False
        self._collisions += self._rivals(entry["time"])
        conflicts, self._collisions = divmod(self._collisions, COLLISIONS)
        return bool(conflicts)

    def seconds(self, entry: Entry, now: float) -> float:
        """From now to the reply."""
        reading = entry["method"] == "GET"
        if self.profile != "real":
            return read_seconds(entry) if reading else WRITE
        start = max(now, heapq.heappop(self._workers))
        end = start + read_seconds(entry) if reading else self._write(entry, now, start)
        heapq.heappush(self._workers, end)
        return end - now

    def _write(self, entry: Entry, now: float, start: float) -> float:
        start = max(start, self._writer)
        if entry["op"] == "allocate":
            self._writer = start + SHORT_WRITE
            self._writer += (COLLIDING - SHORT_WRITE) * self._rivals(now) / CROWD
            self._allocations.append(self._writer)
            return self._writer
        self._writer = start + EXCLUSIVE
        return start + (SHORT_WRITE if entry["op"] == "set_workload_annotations" else WRITE)

    def _rivals(self, now: float) -> int:
        self._allocations = [end for end in self._allocations if end > now]
        return min(len(self._allocations), CROWD)
