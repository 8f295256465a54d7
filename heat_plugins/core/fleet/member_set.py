"""A set of members as one resource: their work side by side, their state saved, their events."""

import collections
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from oslo_db import exception as db_errors
from oslo_log import log

from heat_plugins.core import clock, retry, tasks
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.history import History
from heat_plugins.core.fleet.members import MemberStore, S
from heat_plugins.core.fleet.reporting import Reporting
from heat_plugins.core.listing import summarize
from heat_plugins.core.steps import Steps

LOG = log.getLogger(__name__)

T = TypeVar("T")

#: Progress is an event at most this often, and at most once for each such share of the work.
PROGRESS_SECONDS = 10.0
PROGRESS_SHARE = 0.2


class MemberSet(Generic[S]):
    """Members work in a pool of ``width`` threads, which may call ``report`` and ``retry``.

    Only Heat's thread may use the database. It saves for the members while it runs them.
    """

    def __init__(
        self,
        resource: Reporting,
        store: MemberStore[S],
        width: int,
        on_saved: Callable[[], None] = lambda: None,
    ) -> None:
        self.store = store
        self.operation = resource.operation
        self._resource = resource
        self._width = width
        self._on_saved = on_saved
        self._events: collections.deque[str] = collections.deque()
        self._history = History()
        self._unanswered = False

    def report(self, text: str) -> None:
        self._events.append(text)

    def record(
        self,
        what: str,
        name: str,
        system_id: str,
        reasons: Iterable[str] = (),
        *,
        wipes: bool = False,
    ) -> None:
        """Name a machine in the engine's log now, and in an event once others have gathered."""
        why, resource = ", ".join(reasons), self._resource
        where = f"stack {resource.stack.name} ({resource.stack.id}), resource {resource.name}"
        who = f"; asked by {self.operation.asker}" if wipes else ""
        details = (why and f": {why}") + who
        LOG.info("%s: %s %s (%s)%s", where, what.lower(), name, system_id, details)
        self._history.add(f"{what} ({why})" if why else what, name, who)

    def retry(self, attempt: Callable[[], Steps[T]]) -> Steps[T]:
        """``retry.repeat``, which tells the resource of each write that got no reply."""
        return retry.repeat(attempt, self._note_unanswered)

    def _note_unanswered(self) -> None:
        self._unanswered = True

    def save(self, gathering: int = 0) -> None:
        """Names wait for others while a group of ``gathering`` members is at work."""
        if changed := self.store.flush():
            self._on_saved()
        if self._unanswered:
            self._resource.note_unanswered()
            self._unanswered = False
        self._events.extend(self._history.events(gathering))
        self._resource.note_progress(self.store, changed=changed, urgent=bool(self._events))
        while self._events:
            self._resource.report(self._events.popleft())

    def run(self, work: Iterable[Steps[object]], outcome: str | None = None) -> Steps[None]:
        """With an ``outcome``, such as "deployed", events count the steps that return true."""
        done: list[None] = []
        ended: list[None] = []

        def counted(steps: Steps[object]) -> Steps[None]:
            try:
                if (yield from steps):
                    done.append(None)
            finally:
                ended.append(None)

        group = [counted(steps) for steps in work]
        told, told_at = 0, clock.now()

        def heartbeat() -> None:
            nonlocal told, told_at
            self._resource.confirm_if_late()
            due = len(done) - told >= max(len(group) * PROGRESS_SHARE, 1)
            if outcome and len(group) > 1 and due and clock.now() - told_at >= PROGRESS_SECONDS:
                told, told_at = len(done), clock.now()
                self.report(f"{told} of {len(group)} {outcome}")
            # A lone member loses nothing by waiting for the answer when it needs one.
            if len(group) > 1:
                self.operation.poll()
            # No member acts before its intent is saved, so without a database they simply wait.
            try:
                self.save(len(group) if len(ended) < len(group) else 0)
            except db_errors.DBConnectionError:
                LOG.warning("%s waits for the database", self._resource)

        yield from tasks.run_group(group, self._width, heartbeat)

    def run_all(
        self, work: Iterable[Steps[object]], outcome: str | None, failure: str | None = None
    ) -> Steps[None]:
        """Let all of ``work`` end, and then raise for what failed: "2 of 8 machines FAILURE"."""
        reasons: list[str] = []

        def guarded(steps: Steps[object]) -> Steps[bool]:
            try:
                yield from steps
            except PluginError as error:
                reasons.append(str(error))
                return False
            return True

        group = [guarded(steps) for steps in work]
        yield from self.run(group, outcome)
        if reasons:
            what = failure or f"could not be {outcome}"
            lead = f"{len(reasons)} of {len(group)} machines {what}: " if len(group) > 1 else ""
            raise PluginError(lead + summarize(sorted(reasons)))
