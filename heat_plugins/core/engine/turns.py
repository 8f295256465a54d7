"""Turns at computing, for the many threads of one project."""

import threading
import time

#: Seconds between looks at a turn that has not ended, and the most for which it is waited for.
LOOK_EVERY, LONGEST = 0.05, 1.0
#: A process that uses less than this share of a core is taken to be waiting for a reply.
IDLE = 0.1


class Turns:
    """One thread computes at a time, and the next goes ahead when that one waits for a service.

    Threads that compute at once gain nothing, and crowd other projects out of the interpreter and
    of the database's connections.
    """

    def __init__(self) -> None:
        self._newcomers = threading.Lock()
        self._queue = threading.Lock()
        self._newest_over = threading.Event()
        self._newest_over.set()

    def take_first(self) -> threading.Event:
        """Newcomers queue one at a time, so that a thousand do not delay the work under way."""
        with self._newcomers:
            return self.take()

    def take(self) -> threading.Event:
        """Set the event to end the turn."""
        with self._queue:
            for _ in range(round(LONGEST / LOOK_EVERY)):
                used = time.process_time()
                if self._newest_over.wait(LOOK_EVERY):
                    break
                if time.process_time() - used < IDLE * LOOK_EVERY:
                    break
            over = self._newest_over = threading.Event()
        return over
