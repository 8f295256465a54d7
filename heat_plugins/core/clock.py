"""The one source of time, so that tests can run hours of waiting in an instant.

Call it as ``clock.now()``; a name imported from here would escape the tests' substitute.
"""

import time


def now() -> float:
    """Seconds since the epoch: comparable across engines, so deadlines can be saved."""
    return time.time()


def sleep(seconds: float) -> None:
    """Block. For commands and reads outside an action; steps wait by yielding."""
    time.sleep(seconds)
