"""One status poll, one listing and one write for everyone who waits on a balancer.

Each write follows a look at its nodes in the same round, so other engines and people may write to
the balancer too.
"""

import collections
import dataclasses
import random
import threading
from collections.abc import Hashable, Iterable

from oslo_log import log

from heat_plugins.core import clock, shared
from heat_plugins.core.errors import Overdue, PluginError, RemoteError, Verdict
from heat_plugins.core.poller import Poller, Waiter
from heat_plugins.core.steps import Steps
from heat_plugins.loadbalancer import debounce, goals
from heat_plugins.loadbalancer.backend import (
    SECONDARY,
    Backend,
    BatchKind,
    Broken,
    Busy,
    Change,
    Endpoint,
    Full,
    Gone,
    Node,
    Refused,
    Stale,
)

LOG = log.getLogger(__name__)

#: A balancer that stays busy is polled less often: at this share of the time so far, up to a limit.
SLOWDOWN = 0.1
LONGEST_POLL = 10.0
#: While changes gather, the least time between the listings that answer newcomers.
SHORTEST_POLL = 0.5
#: While a balancer's nodes are removed one to a write, it is listed at most this many times.
MOST_LISTINGS = 50
#: Refusals that one round may spend on finding the bad nodes of a batch.
MOST_REFUSALS = 20
#: How long a cancelled waiter waits for the write that carries its change.
LONGEST_WRITE = 130.0
#: An idle batcher is kept this long, and with it any wait that the service asked for.
FORGOTTEN_AFTER = 600.0


@dataclasses.dataclass(eq=False)
class _Waiter(Waiter):
    goal: goals.Goal
    arrived: float
    change: Change | None = None
    #: It has been compared with a listing.
    seen: bool = False
    #: Set but for the time that a write carries its change.
    landed: threading.Event = dataclasses.field(default_factory=threading.Event)


class Batcher(Poller[_Waiter]):
    def __init__(self) -> None:
        super().__init__()
        self._window = debounce.Window()
        self._gather_until = clock.now()
        self._busy: tuple[float, str] | None = None
        #: A smaller batch, while the service breaks down over large ones.
        self._most: int | None = None
        #: Rounds of removals that may yet pass before other waiters get a listing.
        self._rounds_unlisted = 0

    @classmethod
    def of(cls, backend: Backend) -> "Batcher":
        """The process's batcher for these nodes and credentials."""
        now = clock.now()
        with shared.get("lock of balancers", threading.Lock):
            known: dict[Hashable, Batcher] = shared.get("balancers", dict)
            for identity, batcher in list(known.items()):
                if not batcher._waiters and now - batcher._next_round > FORGOTTEN_AFTER:
                    del known[identity]
            return known.setdefault(backend.identity, cls())

    def reach(self, goal: goals.Goal, deadline: float) -> Steps[None]:
        """Resumes once a listing of the ACTIVE balancer shows the goal met."""
        waiter = _Waiter(goal, clock.now())
        waiter.landed.set()
        try:
            yield from self.wait(waiter, deadline)
        finally:
            # Otherwise a node could be added after the delete that follows has looked for it.
            waiter.landed.wait(LONGEST_WRITE)
        if not waiter.done:
            busy = self._busy
            raise Overdue(f"timed out waiting for {goal}" + (f": {busy[1]}" if busy else ""))

    def is_due(self, asker: _Waiter) -> bool:
        gathering = asker.seen and clock.now() < self._gather_until
        return super().is_due(asker) and not gathering

    def ask(self, waiters: list[_Waiter]) -> float:
        backend = waiters[0].goal.backend
        rest = backend.poll_interval
        try:
            try:
                backend.require_idle()
            except Broken as error:
                self._compare(waiters, backend.nodes(), error)
                raise
            seen = self._look(backend, waiters)
            if any(each.done and each.goal.precedes_change for each in seen):
                self._window.expect(clock.now())
            rest = self._write_if_due(backend, [each for each in seen if not each.done])
            self._failures, self._busy = 0, None
        except Busy as error:
            since = self._busy[0] if self._busy else clock.now()
            self._busy = (since, str(error))
            rest = max(rest, min((clock.now() - since) * SLOWDOWN, LONGEST_POLL))
        except (Gone, Broken) as error:
            _end(waiters, error)
        except RemoteError as error:
            LOG.warning("%d nodes of %s are held up: %s", len(waiters), backend.title, error)
            if error.transient:
                # The waiters whose changes an unanswered write carried have been told already.
                if error.verdict is Verdict.RETRY:
                    _end(waiters, error)
                return self.back_off(error)
            # Waiters with another token may still succeed.
            _end([w for w in waiters if w.goal.backend.login == backend.login], error)
        # The jitter parts engines that wait for the same balancer.
        return rest * random.uniform(0.8, 1.2)

    def _look(self, backend: Backend, waiters: list[_Waiter]) -> list[_Waiter]:
        """Returns the waiters whose nodes it has read.

        A listing for each removal would cost the square of the balancer's size. So such a round
        reads two nodes: the one that was removed last, and the next.
        """
        removals = [(it, node) for it in waiters if (node := _removed_alone(backend, it.change))]
        if removals and (self._rounds_unlisted > 0 or len(removals) == len(waiters)):
            self._rounds_unlisted -= 1
            waiters = [waiter for waiter, _ in removals[:2]]
            nodes = [found for _, node in removals[:2] if (found := backend.node(node.id))]
        else:
            nodes = backend.nodes()
            self._rounds_unlisted = len(nodes) // MOST_LISTINGS
        self._compare(waiters, nodes)
        return waiters

    def _compare(
        self, waiters: list[_Waiter], nodes: list[Node], broken: Broken | None = None
    ) -> None:
        at: dict[Endpoint, list[Node]] = collections.defaultdict(list)
        for node in nodes:
            at[node.endpoint].append(node)
        any_primary = any(node.settings.type != SECONDARY for node in nodes)
        for waiter in waiters:
            goal = waiter.goal
            goal.see(at, any_primary)
            waiter.seen, waiter.change = True, None
            if goal.node is not None and broken:
                waiter.error = broken
            elif goal.node is not None and goal.node.pending:
                continue
            else:
                try:
                    waiter.change = goal.next_change()
                except PluginError as error:
                    waiter.error = error
            waiter.done = waiter.change is None

    def _write_if_due(self, backend: Backend, waiters: list[_Waiter]) -> float:
        kinds: dict[BatchKind, dict[Endpoint, _Waiter]] = collections.defaultdict(dict)
        for waiter in waiters:
            if waiter.change is not None:
                # Of two who want one endpoint, the second meets the first's node next round.
                kinds[backend.batch_kind(waiter.change)].setdefault(waiter.goal.endpoint, waiter)
        closings = []
        # Kinds that take many go first: Octavia's removals, one to a write, would hold them up.
        for kind in sorted(kinds, key=lambda kind: -kind.most):
            batch = list(kinds[kind].values())
            arrivals = [waiter.arrived for waiter in batch]
            most = min(kind.most, self._most or kind.most)
            closings.append(self._window.closes(arrivals))
            if len(batch) >= most or clock.now() >= closings[-1]:
                self._gather_until = 0.0
                # Rackspace refuses a secondary node that comes before any primary.
                self._write(backend, sorted(batch, key=_is_secondary)[:most])
                if kind.most > 1:
                    self._window.written(arrivals, clock.now())
                return backend.poll_interval
        self._gather_until = min(closings, default=0.0)
        return min(backend.poll_interval, SHORTEST_POLL) if closings else backend.poll_interval

    def _write(self, backend: Backend, batch: list[_Waiter]) -> None:
        """Send the batch or, halving it at each refusal, the first part that is accepted."""
        parts = [batch]
        for _ in range(MOST_REFUSALS):
            if not parts:
                return
            part = parts.pop()
            try:
                if self._send(backend, part):
                    return
            except Stale as error:
                for waiter in part:
                    waiter.goal.misses += 1
                if len(part) > 1 and part[0].goal.misses >= goals.MOST_WRITES:
                    parts += _halves(part)
                    continue
                _end([w for w in part if w.goal.misses > goals.MOST_WRITES], error)
                return
            except Refused as error:
                rest = [waiter for waiter in part if not waiter.done]
                at_fault = _at_fault(batch, rest, error)
                for waiter in at_fault:
                    _end([waiter], PluginError(f"{waiter.goal} was refused: {error}"))
                parts += [rest] if at_fault else _halves(rest)

    def _send(self, backend: Backend, part: list[_Waiter]) -> bool:
        with self._lock:
            part = [waiter for waiter in part if waiter in self._waiters and not waiter.done]
            for waiter in part:
                waiter.landed.clear()
        if not part:
            return False
        try:
            ids = backend.write([waiter.change for waiter in part if waiter.change])
            for waiter in part:
                waiter.goal.accepted(ids.get(waiter.goal.endpoint))
            self._most = self._most and self._most * 2
        except RemoteError as error:
            if error.verdict is Verdict.UNCLEAR:
                for waiter in part:
                    waiter.goal.unanswered = True
                _end(part, error)
            if error.status == 500:
                self._most = (len(part) + 1) // 2
            raise
        finally:
            for waiter in part:
                waiter.landed.set()
        return True


def _end(waiters: Iterable[_Waiter], error: PluginError) -> None:
    for waiter in waiters:
        waiter.fail(error)


def _removed_alone(backend: Backend, change: Change | None) -> Node | None:
    """The node that the change removes, if that takes a write of its own."""
    if change is None or change.settings is not None:
        return None
    return change.node if backend.batch_kind(change).most == 1 else None


def _is_secondary(waiter: _Waiter) -> bool:
    settings = waiter.change.settings if waiter.change else None
    return settings is not None and settings.type == SECONDARY


def _halves(part: list[_Waiter]) -> list[list[_Waiter]]:
    """The second half first, as the parts are popped from the end."""
    return [part[len(part) // 2 :], part[: len(part) // 2]]


def _at_fault(batch: list[_Waiter], part: list[_Waiter], error: Refused) -> list[_Waiter]:
    """The waiters of the batch whose changes caused the refusal of ``part``."""
    additions = {w: w.change for w in batch if not w.done and w.change and not w.change.node}
    if len(part) == 1 and isinstance(error, Full):
        return list(additions) or part
    named = [
        waiter
        for waiter, change in additions.items()
        if error.culprit and error.culprit in (change.endpoint.address, change.subnet)
    ]
    return named or (part if len(part) == 1 else [])
