"""How many allocations to send at a time.

MAAS takes one lock for all allocations. Those that overlap collide and are repeated inside it, so
on a small region eight at a time take longer than one after another. A large region may differ, so
the width follows what the replies show.
"""

import collections
import contextlib
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from heat_plugins.core import clock
from heat_plugins.core.errors import RemoteError

T = TypeVar("T")

#: Overlap pays while a reply takes at most this many times as long as one to a lone request.
SLOW = 1.5
#: Seconds below which the time of a reply is only noise.
NOISE = 0.1
#: Replies to wait for after narrowing, before a wider try. Each try in vain makes it longer.
FIRST_REST, LONGEST_REST = 8, 256
#: Real seconds without any reply after which the requests under way no longer hold others back.
STUCK = 30.0


class Throttle:
    """Admits requests in the order of their arrival. Any thread may use it.

    Each is sent within ``slot``. The wait for that is the client's own, and is not timed.
    """

    def __init__(
        self, widest: int, slot: contextlib.AbstractContextManager[Any] | None = None
    ) -> None:
        self._slot = slot or contextlib.nullcontext()
        self.width = 1
        self._widest = widest
        self._changed = threading.Condition()
        self._queue: collections.deque[object] = collections.deque()
        #: For each request under way, the most that have been under way at once in its time.
        self._crowds: dict[object, int] = {}
        self._alone = NOISE
        self._rest, self._next_rest = 0, FIRST_REST

    def send(self, request: Callable[[], T]) -> T:
        """A conflict stores nothing, so one that our own overlap may have caused is sent again."""
        while True:
            turn = self._enter()
            started, refused = clock.now(), False
            try:
                with self._slot:
                    started = clock.now()
                    return request()
            except RemoteError as error:
                refused = error.transient
                was_alone = self._crowds.get(turn) == 1
                if was_alone or not (refused and error.status == 409):
                    raise
            finally:
                self._leave(turn, clock.now() - started, refused)

    def _enter(self) -> object:
        with self._changed:
            self._queue.append(turn := object())
            try:
                while self._queue[0] is not turn or len(self._crowds) >= self.width:
                    if not self._changed.wait(STUCK) and self._queue[0] is turn:
                        self._crowds.clear()
            finally:
                self._queue.remove(turn)
                self._changed.notify_all()
            crowd = len(self._crowds) + 1
            self._crowds = {it: max(most, crowd) for it, most in self._crowds.items()}
            self._crowds[turn] = crowd
        return turn

    def _leave(self, turn: object, seconds: float, refused: bool) -> None:
        with self._changed:
            if (crowd := self._crowds.pop(turn, None)) is None:
                return  # It was stuck, so its time says nothing about the width.
            if crowd == 1 and not refused:
                self._alone = max(seconds, NOISE)
            if refused or seconds > SLOW * self._alone:
                # A wider crowd than today's width was let in before the last narrowing.
                if refused or crowd <= self.width:
                    self._narrow(1 if refused else max(crowd // 2, 1))
            elif self._rest:
                self._rest -= 1
            elif self._queue:
                self.width = min(self.width + 1, self._widest)
            self._changed.notify_all()

    def _narrow(self, width: int) -> None:
        self.width = width
        self._rest, self._next_rest = self._next_rest, min(self._next_rest * 4, LONGEST_REST)
