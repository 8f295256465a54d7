"""Running one phase of an action over many members, and telling Heat how it goes."""

from collections.abc import Callable, Iterable

from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps
from heat_plugins.deployment import crew
from heat_plugins.deployment.custody import Sighting
from heat_plugins.deployment.hold import Hold
from heat_plugins.deployment.job import Job
from heat_plugins.deployment.roster import Member

#: Progress is an event at most this often, and at most once for each such share of the work.
PROGRESS_SECONDS = 10.0
PROGRESS_SHARE = 0.2
REASONS_SHOWN = 3


class Shift:
    def __init__(self, job: Job, beat: Callable[[], None]) -> None:
        self.job = job
        self._beat = beat
        # Two of the process's requests are left for other stacks.
        self._width = max(job.maas.settings.max_concurrent_requests - 2, 1)

    def run(self, work: Iterable[Steps[object]], outcome: str | None = None) -> Steps[None]:
        """With an ``outcome``, such as "deployed", events count the steps that return true."""
        done: list[None] = []

        def counted(steps: Steps[object]) -> Steps[None]:
            if (yield from steps):
                done.append(None)

        tasks = [counted(steps) for steps in work]
        told, told_at = 0, clock.now()

        def beat() -> None:
            nonlocal told, told_at
            due = len(done) - told >= max(len(tasks) * PROGRESS_SHARE, 1)
            if outcome and len(tasks) > 1 and due and clock.now() - told_at >= PROGRESS_SECONDS:
                told, told_at = len(done), clock.now()
                self.job.notes.append(f"{told} of {len(tasks)} {outcome}")
            self._beat()

        yield from crew.together(tasks, self._width, beat)

    def each(self, work: Iterable[Steps[object]], outcome: str) -> Steps[None]:
        """Let every one of ``work`` end, and then raise for those that failed."""
        reasons: list[str] = []

        def guarded(steps: Steps[object]) -> Steps[bool]:
            try:
                yield from steps
            except PluginError as error:
                reasons.append(str(error))
                return False
            return True

        tasks = [guarded(steps) for steps in work]
        yield from self.run(tasks, outcome)
        if reasons:
            lead = f"{len(reasons)} of {len(tasks)} machines could not be {outcome}: "
            raise PluginError((lead if len(tasks) > 1 else "") + summarize(reasons))

    def give_back(
        self, members: Iterable[Member], sightings: dict[Member, Sighting] | None = None
    ) -> Steps[None]:
        holds = (Hold(self.job, m, (sightings or {}).pop(m, None)) for m in members)
        yield from self.each((hold.give_back() for hold in holds), "released")


def summarize(reasons: list[str]) -> str:
    distinct = list(dict.fromkeys(reasons))
    more = len(distinct) - REASONS_SHOWN
    return "; ".join(distinct[:REASONS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
