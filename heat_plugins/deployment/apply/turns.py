"""Handing out the turns of a roll as the budget allows, by the members' health at that moment."""

from collections.abc import Callable, Sequence

from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError
from heat_plugins.core.listing import summarize
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment.apply import health
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import budget
from heat_plugins.deployment.plan.health import OUT_OF_SERVICE, Finding
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.state import Member, Stage

#: Seconds between looks while the budget allows no turn, and for which the roll bears that.
LOOK_EVERY, PATIENCE = 10.0, 120.0


class Turns:
    """For one wave. Whichever waiting member is woken first decides for all.

    ``counted`` gives the members that make up the group, and ``is_over`` says that it must stop.
    """

    def __init__(
        self,
        context: Context,
        lines: Sequence[Line],
        counted: Callable[[], list[Member]],
        is_over: Callable[[], bool],
    ) -> None:
        self._context, self._counted, self._is_over = context, counted, is_over
        self._size = context.spec.size
        self._has_floor = bool(self._size.min_count) and any(map(budget.takes_away, lines))
        self._waiting = dict.fromkeys(lines)
        self._busy: set[Line] = set()
        self._decider: Line | None = None
        self._next_decision = 0.0
        self._blocked_since: float | None = None

    def take(self, line: Line) -> Steps[bool]:
        """False if the roll has stopped. Whatever happens, ``give_back`` must follow."""
        while line not in self._busy and not self._is_left_out(line):
            yield lambda: line in self._busy or self._is_left_out(line) or self._elect(line)
            if self._decider is line:
                try:
                    yield from self._context.retry(self._decide)
                finally:
                    self._decider = None
        return not self._is_left_out(line)

    def give_back(self, line: Line) -> None:
        self._waiting.pop(line, None)
        self._busy.discard(line)
        self._next_decision = 0.0

    def _is_left_out(self, line: Line) -> bool:
        """One that an earlier action left drained must end in service or reinstalled."""
        return self._is_over() and line.state.stage is not Stage.DRAINING

    def _elect(self, line: Line) -> bool:
        """Only Heat's thread asks, so no other can come between the test and the choice."""
        full = len(self._busy) >= self._size.max_in_flight
        if self._decider or full or clock.now() < self._next_decision:
            return False
        self._decider, self._next_decision = line, clock.now() + LOOK_EVERY
        return True

    def _decide(self) -> Steps[None]:
        yield from nothing()
        context, busy = self._context, self._busy.copy()
        waiting = [line for line in self._waiting.copy() if not self._is_left_out(line)]
        findings: dict[int, Finding] = {}
        sights: dict[int, health.Sight] = {}
        if self._has_floor:
            members, away = self._counted(), {it.key for it in busy if budget.takes_away(it)}
            sights = health.look(context, [it for it in members if it.key not in away])
            findings = dict.fromkeys((it.key for it in members), OUT_OF_SERVICE)
            findings |= {key: sight.finding for key, sight in sights.items()}
            worth = {it.key: budget.worth(it.state) for it in members}
            waiting.sort(key=lambda line: worth.get(line.key or 0, 0))
        chosen = budget.next_turns(waiting, busy, findings, self._size)
        for line in chosen:
            self._waiting.pop(line, None)
            self._busy.add(line)
        if chosen or busy or not waiting:
            self._blocked_since = None
            return
        yield from context.operation.require_current()
        self._blocked_since = self._blocked_since or clock.now()
        if clock.now() - self._blocked_since >= PATIENCE:
            lacking = summarize(str(it) for it in sights.values() if not it.finding.serves)
            raise PluginError(
                f"the roll stopped, as it would leave fewer than min_count "
                f"({self._size.min_count}) healthy: {lacking}. Mend that first, or lower min_count"
            )
