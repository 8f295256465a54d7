"""``rolling_update``: a canary first, then zone by zone, with each member watched for a while."""

import itertools
import math
from collections.abc import Callable, Sequence

from heat_plugins.core import clock, tasks
from heat_plugins.core.engine import gates
from heat_plugins.core.engine.gates import Gates
from heat_plugins.core.errors import PluginError
from heat_plugins.core.ledger import ResourceLedger
from heat_plugins.core.listing import summarize
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment.apply import health
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import budget
from heat_plugins.deployment.plan.lines import Line

#: The ledger key of the canary: the ``update`` that it is for, its ``places``, the ``gate`` at
#: which the update waits, and whether it has ``passed``. It outlives a crash.
CANARY = "canary"
#: The same for a request, which leaves the canary of an unfinished update as it is.
REQUEST_CANARY = "request_canary"
#: Seconds between looks at the health of a member that is being watched.
LOOK_EVERY = 10.0

#: Takes the lines of one wave, and the seconds for which to watch each.
Roll = Callable[[Sequence[Line], float], Steps[bool]]


class Waves:
    """``update`` tells this update's properties from those of another. It runs in Heat's thread."""

    def __init__(
        self, context: Context, ledger: ResourceLedger, passes: Gates, update: str
    ) -> None:
        self._context, self._ledger, self._passes, self._update = context, ledger, passes, update
        self._options = context.spec.rolling_update
        self._key = CANARY
        if request := context.spec.request:
            self._key, self._update = REQUEST_CANARY, str(request.id)

    def roll(self, lines: list[Line], roll: Roll) -> Steps[None]:
        """Raises if the canary is unhealthy. ``roll`` returns False once the roll must stop."""
        pause = self._options.get("pause_time") or 0
        if self._options.get("by_zone"):
            lines = sorted(lines, key=lambda line: (budget.worth(line.state), line.zone or ""))
        if places := self._canary_places(lines):
            first = [line for line in lines if line.state.index in places]
            lines = [line for line in lines if line.state.index not in places]
            if not (yield from roll(first, 0)):
                return
            if lines or pause:
                yield from self._context.members.run([self._hold(places, pause)])
            self._ledger.put(**{self._key: {"update": self._update, "passed": True}})
        by_zone = self._options.get("by_zone")
        for _, wave in itertools.groupby(lines, lambda line: by_zone and line.zone):
            if not (yield from roll(list(wave), pause)):
                return

    def _canary_places(self, lines: list[Line]) -> list[int]:
        saved = self._ledger.get(self._key, {})
        if not (count := self._options.get("canary")):
            return []
        if saved.get("update") != self._update:
            saved = {"update": self._update, "places": [line.state.index for line in lines[:count]]}
        self._ledger.put(**{self._key: saved if lines or saved.get("places") else None})
        return saved.get("places", [])

    def _hold(self, places: list[int], pause: float) -> Steps[None]:
        context = self._context

        def enter() -> str:
            saved = {"gate": gates.new_token()} | self._ledger.get(self._key)
            self._ledger.put(**{self._key: saved})
            return saved["gate"]

        token = yield from tasks.in_heat_thread(enter)
        names = summarize((str(m) for m in context.store.members if m.state.index in places), ", ")
        wait = f"for {pause} s, or until" if pause else "for"
        context.members.report(f"The canary is done ({names}); waiting {wait} `stack continue`")
        yield from watch(context, places, pause or math.inf, lambda: self._passes.is_open(token))


def watch(
    context: Context, places: Sequence[int], seconds: float, until: Callable[[], bool] = bool
) -> Steps[None]:
    """Raise unless these places stay healthy for so long, or ``until`` (in Heat's thread) holds."""
    end, over = clock.now() + seconds, False

    def look() -> Steps[None]:
        yield from nothing()
        watched = [m for m in context.store.members if m.state.index in places]
        sights = health.look(context, [it for it in watched if it.state.in_service]).values()
        if sick := [str(it) for it in sights if it.is_unhealthy]:
            raise PluginError(f"the roll stopped, as {summarize(sick)}")

    def rest(next_look: float) -> Steps[None]:
        def due() -> bool:
            nonlocal over
            over = until() or clock.now() >= end
            return over or clock.now() >= next_look

        yield due

    while not over:
        yield from context.operation.while_current(rest(clock.now() + LOOK_EVERY))
        yield from context.retry(look)
