"""Trying again: by starting over, so that every repeat begins with a look."""

import random
from collections.abc import Callable
from typing import TypeVar

import tenacity

from heat_plugins.core import clock, pending
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.steps import Steps, pause

T = TypeVar("T")

#: The same failure is given up on once it has lasted this long and been tried this often.
OUTAGE = 120.0
LEAST_TRIES = 4
LONGEST_BACKOFF = 15.0


class GaveUp(PluginError):
    """A failure that could have passed, and did not."""


def backoff(failures: int) -> float:
    """Seconds to wait after so many failures in a row, jittered to part competing clients."""
    return min(2.0 ** min(failures - 1, 10), LONGEST_BACKOFF) * random.uniform(0.75, 1.25)


def delay_after(error: RemoteError, failures: int) -> float:
    """The back-off, or as long as the service has asked for."""
    return max(backoff(failures), error.retry_after or 0)


def repeat(
    attempt: Callable[[], Steps[T]], on_unanswered: Callable[[], None] = lambda: None
) -> Steps[T]:
    """Run ``attempt``, from its start again after each failure that may pass.

    ``attempt`` must read before it writes. ``on_unanswered`` hears of each lost reply.
    """
    streaks: dict[tuple[int | None, str], tuple[float, int]] = {}
    while True:
        started = clock.now()
        try:
            return (yield from attempt())
        except RemoteError as error:
            if not error.transient:
                raise
            if error.may_land_late:
                on_unanswered()
            now = clock.now()
            if now - started > OUTAGE and not error.may_land_late:
                streaks.clear()
            kind = (error.status, error.request)
            since, tries = streaks.get(kind, (now, 0))
            streaks[kind] = (since, tries := tries + 1)
            outlasted = tries >= LEAST_TRIES and now - since >= OUTAGE
            if outlasted or (error.patience is not None and tries >= error.patience):
                raise GaveUp(f"{error} (tried {tries} times)") from None
            delay = max(delay_after(error, tries), error.may_land_late * pending.FIRST_LOOK)
        yield from pause(delay)


def read(request: Callable[[], T]) -> T:
    """A read outside any action (validation, attributes, commands), with a few quick tries."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda e: isinstance(e, RemoteError) and e.transient),
        stop=tenacity.stop_after_attempt(3),
        wait=tenacity.wait_incrementing(start=0.5, increment=1),
        sleep=clock.sleep,
        reraise=True,
    )(request)
