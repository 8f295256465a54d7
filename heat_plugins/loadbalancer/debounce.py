"""How long a change waits for others that could share its write."""

import math
from collections.abc import Sequence

#: For each write in a row: the pause in arrivals that ends its window, and the window's length.
#: The first pause is shorter than Heat's poll, so a lone change loses no time.
WINDOWS = ((0.9, 2.0), (0.9, 2.0), (2.0, 4.0), (4.0, 8.0))
#: A change that comes this long after the last write starts afresh.
IDLE_AFTER = 6.0
#: A waiter that has been answered goes on at Heat's next poll, a second later.
RESUMING = 1.5


class Window:
    """Short for a lone change, and longer with each write while more keep coming."""

    def __init__(self) -> None:
        self._in_a_row = 0
        self._last_write = self._expected = -math.inf

    def expect(self, now: float) -> None:
        """A waiter has just read the balancer, and will probably ask for a change next."""
        self._expected = now + RESUMING

    def closes(self, arrivals: Sequence[float]) -> float:
        """When to write: once arrivals pause, or the first has waited the whole window."""
        pause, length = WINDOWS[self._stage(arrivals)]
        closing = min(min(arrivals) + length, max(arrivals) + pause)
        return max(closing, min(self._expected, min(arrivals) + WINDOWS[-1][1]))

    def written(self, arrivals: Sequence[float], now: float) -> None:
        self._in_a_row = min(self._stage(arrivals) + 1, len(WINDOWS) - 1)
        self._last_write = now

    def _stage(self, arrivals: Sequence[float]) -> int:
        return self._in_a_row if min(arrivals) - self._last_write < IDLE_AFTER else 0
