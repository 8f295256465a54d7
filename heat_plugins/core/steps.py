"""Work written as a generator that yields where it would otherwise sleep."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

from heat_plugins.core import clock

T = TypeVar("T")

#: What a step yields: a cheap condition to resume on, or None for Heat's next poll.
Wait = Callable[[], bool] | None
Steps = Generator[Wait, None, T]


def pause(seconds: float) -> Steps[None]:
    yield from pause_until(clock.now() + seconds)


def pause_until(moment: float) -> Steps[None]:
    yield lambda: clock.now() >= moment


def nothing() -> Steps[None]:
    """Steps that are over at once: ``yield from nothing()`` makes a function a generator."""
    yield from ()


class Run:
    """Drives steps from Heat's polls."""

    def __init__(self, steps: Steps[Any]) -> None:
        self._steps = steps
        self._wait: Wait = None

    def advance(self) -> bool:
        """Go as far as possible without waiting. True once the steps are over."""
        try:
            while self._wait is None or self._wait():
                self._wait = next(self._steps)
                if self._wait is None:
                    break
        except StopIteration:
            return True
        except BaseException:
            self.cancel()
            raise
        return False

    def cancel(self) -> None:
        """Stop, running the steps' ``finally`` blocks."""
        self._steps.close()


def finish(steps: Steps[Any], tick: float = 0.0) -> None:
    """Drive steps to their end outside an action, resting ``tick`` seconds at each wait."""
    run = Run(steps)
    while not run.advance():
        if tick:
            clock.sleep(tick)
