"""The one rule for a write that got no reply: it may still land, so look again once it cannot.

Whoever sends a write stores the time at which it went unanswered. Until ``LANDS_WITHIN`` seconds
after that, a read that shows no effect proves nothing.
"""

import math
from collections.abc import Callable

from heat_plugins.core import clock
from heat_plugins.core.steps import Steps, pause_until

#: Seconds between an unanswered write and the first look for its effect.
FIRST_LOOK = 10.0
#: Seconds after which an unanswered write is taken not to land any more.
LANDS_WITHIN = 30.0


def settles_at(unanswered_at: float | None) -> float:
    return -math.inf if unanswered_at is None else unanswered_at + LANDS_WITHIN


def is_settled(unanswered_at: float | None) -> bool:
    return clock.now() >= settles_at(unanswered_at)


def wait_out(unanswered_at: float | None) -> Steps[None]:
    yield from pause_until(settles_at(unanswered_at))


def until_settled(
    attempt: Callable[[], Steps[object]], unanswered_at: Callable[[], float | None]
) -> Steps[None]:
    """Run ``attempt`` until one run of it has begun after the last unanswered write settled."""
    while True:
        started = clock.now()
        yield from attempt()
        if started >= settles_at(unanswered_at()):
            return
        yield from wait_out(unanswered_at())
