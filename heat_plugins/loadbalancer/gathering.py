"""How long changes wait for company before they are written."""

import math
from collections.abc import Sequence

FIRST_WINDOW = 0.5
LONGEST_WINDOW = 8.0
#: A change that comes this long after the last write starts afresh.
LULL = 6.0
#: A waiter that has been answered goes on at Heat's next poll, a second later.
RESUMING = 1.5


class Window:
    """Short for a lone change, and doubled by each write while more keep coming."""

    def __init__(self) -> None:
        self._next_length = FIRST_WINDOW
        self._last_write = self._expected = -math.inf

    def expect(self, now: float) -> None:
        """Someone has just had the look that goes before a change."""
        self._expected = now + RESUMING

    def closes(self, arrivals: Sequence[float]) -> float:
        """When to write: once arrivals pause, or the first has waited the whole window."""
        length = self._length(arrivals)
        closing = min(min(arrivals) + length, max(arrivals) + length / 2)
        return max(closing, min(self._expected, min(arrivals) + LONGEST_WINDOW))

    def written(self, arrivals: Sequence[float], now: float) -> None:
        self._next_length = min(self._length(arrivals) * 2, LONGEST_WINDOW)
        self._last_write = now

    def _length(self, arrivals: Sequence[float]) -> float:
        return self._next_length if min(arrivals) - self._last_write < LULL else FIRST_WINDOW
