"""Waiters that share one question to a service.

There is no thread: the waiter whose poll finds a round due asks for all, so a poller is silent
when nobody waits.
"""

import dataclasses
import threading
from typing import Generic, TypeVar

from heat_plugins.core import clock, retry
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.steps import Steps


@dataclasses.dataclass(eq=False, kw_only=True)
class Waiter:
    #: It has its answer or its error, and takes part in no further round.
    done: bool = False
    error: PluginError | None = None

    def fail(self, error: PluginError) -> None:
        if not self.done:
            self.error, self.done = error, True


W = TypeVar("W", bound=Waiter)


class Poller(Generic[W]):
    """Any thread may wait."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._asking = threading.Lock()
        self._waiters: dict[W, None] = {}
        self._next_round = clock.now()
        #: Rounds in a row that have failed. ``ask`` resets it.
        self._failures = 0

    def ask(self, waiters: list[W]) -> float:
        """Make one round, and set ``done`` on those it answers. Returns seconds until the next."""
        raise NotImplementedError

    def is_due(self, asker: W) -> bool:
        return clock.now() >= self._next_round

    def back_off(self, error: RemoteError) -> float:
        """For ``ask``: the seconds to wait after a round that failed."""
        self._failures += 1
        return retry.delay_after(error, self._failures)

    def wait(self, waiter: W, deadline: float, first_delay: float = 0.0) -> Steps[None]:
        """Resumes once the waiter is done, or at the deadline. Raises the waiter's error."""
        with self._lock:
            if first_delay and not self._waiters:
                self._next_round = max(self._next_round, clock.now() + first_delay)
            self._waiters[waiter] = None

        def ready() -> bool:
            if not waiter.done:
                self._ask_if_due(waiter)
            return waiter.done or clock.now() >= deadline

        try:
            yield ready
        finally:
            with self._lock:
                del self._waiters[waiter]
        if waiter.error is not None:
            raise waiter.error.with_traceback(None)  # Many waiters can share one error.

    def _ask_if_due(self, asker: W) -> None:
        if not self.is_due(asker) or not self._asking.acquire(blocking=False):
            return
        try:
            # An answer counts only for those who were waiting before the question was put.
            with self._lock:
                waiters = [waiter for waiter in self._waiters if not waiter.done]
            if waiters and self.is_due(asker):
                rest = self.ask(waiters)
                self._next_round = clock.now() + rest
        finally:
            self._asking.release()
