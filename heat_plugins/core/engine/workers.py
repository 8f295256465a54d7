"""Working on stacks that hold our types outside the thread pool that every project shares.

Heat gives each resource in progress a thread of that pool, and so does it for each resource that
waits for a nested stack. Hardware takes minutes, so a few dozen machines would stop all of Heat.
Here each gets a thread of its own, up to a bound for its project.
"""

import collections
import contextvars
import dataclasses
import threading
from collections.abc import Callable
from typing import Any

from heat.db import models
from oslo_log import log

from heat_plugins.core import clock, shared
from heat_plugins.core.engine import database, options, patches, trees, trust
from heat_plugins.core.engine.turns import Turns

LOG = log.getLogger(__name__)

#: Polls that one project's resources make in a second, until each is this many seconds apart.
POLLS_PER_SECOND, SLOWEST_POLL = 100, 3.0
#: Seconds for which the shared answer about nested stacks is used.
FRESH_FOR = 0.9


@dataclasses.dataclass(eq=False)
class _Job:
    place: trees.Place
    context: Any
    work: Callable[[], None]
    #: Sends it to another engine.
    hand_back: Callable[[], None]
    turn: threading.Event = dataclasses.field(default_factory=threading.Event)


@dataclasses.dataclass
class _Project:
    """Each level has its own bound, or parents could hold every place that their children need."""

    turns: Turns = dataclasses.field(default_factory=Turns)
    running: collections.Counter[Any] = dataclasses.field(default_factory=collections.Counter)
    waiting: dict[Any, collections.deque[_Job]] = dataclasses.field(default_factory=dict)


_current: contextvars.ContextVar[tuple[_Project, _Job]] = contextvars.ContextVar("job")


def is_at_work() -> bool:
    """Whether this thread works on a tree of stacks that holds our types."""
    return _current.get(None) is not None


def spawn(function: Callable[[], None]) -> None:
    threading.Thread(target=function, name="heat-plugins-worker", daemon=True).start()


class Workers:
    """Those of one engine."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._projects: dict[str, _Project] = {}
        self.is_stopping = False

    @classmethod
    def of(cls, worker_service: Any) -> "Workers":
        return vars(worker_service).setdefault("heat_plugins_workers", cls())

    def start(self, job: _Job) -> None:
        level, bound = job.place.level, options.threads_per_project()
        with self._lock:
            project = self._projects.setdefault(job.place.project, _Project())
            if project.running[level] >= bound:
                project.waiting.setdefault(level, collections.deque()).append(job)
                return
            project.running[level] += 1
        try:
            spawn(lambda: self._serve(project, job))
        except RuntimeError:
            LOG.warning("The system gives no more threads, so Heat's own pool is used")
            self._serve(project, job)

    def _serve(self, project: _Project, first: _Job) -> None:
        job: _Job | None = first
        while job:
            try:
                self._run(project, job)
            except Exception:
                LOG.exception("Could not work on a resource of stack %s", job.place.root_id)
            job = self._next(project, job.place)

    def _run(self, project: _Project, job: _Job) -> None:
        job.turn = project.turns.take_first()
        token = _current.set((project, job))
        try:
            if self.is_stopping:
                job.hand_back()
                return
            job.context.update_store()
            trust.outlast_token(job.context, job.place.root_id)
            trust.renew_if_expired(job.context)
            job.work()
        finally:
            _current.reset(token)
            job.turn.set()

    def _next(self, project: _Project, place: trees.Place) -> _Job | None:
        with self._lock:
            if waiting := project.waiting.get(place.level):
                return waiting.popleft()
            project.running[place.level] -= 1
            if not project.running.total():
                del self._projects[place.project]
        return None

    def hand_back_waiting(self) -> None:
        with self._lock:
            queues = [it for each in self._projects.values() for it in each.waiting.values()]
            jobs = [queue.popleft() for queue in queues for _ in range(len(queue))]
        for job in jobs:
            job.hand_back()

    def wait(self) -> None:
        while self._projects:
            clock.sleep(0.2)


def _check_resource(original: Any, service: Any, context: Any, **message: Any) -> None:
    workers, place = Workers.of(service), None
    if not workers.is_stopping and message.get("node_type", "resource") == "resource":
        try:
            place = trees.place_if_ours(message["resource_id"])
        except Exception:
            LOG.exception("Could not tell whose resource this is, so Heat's own pool is used")
    if place is None:
        original(service, context, **message)
        return
    workers.start(
        _Job(
            place,
            context,
            work=lambda: original(service, context, **message),
            hand_back=lambda: service._rpc_client.check_resource(context, **message),
        )
    )


def _stop(original: Any, service: Any) -> None:
    """As with its own threads, the engine ends once those that have begun are over."""
    workers = Workers.of(service)
    workers.is_stopping = True
    original(service)
    workers.hand_back_waiting()
    workers.wait()


def _sleep(original: Any, runner: Any, wait_time: float | None) -> None:
    if not wait_time or (current := _current.get(None)) is None:
        original(runner, wait_time)
        return
    project, job = current
    job.turn.set()
    original(runner, max(wait_time, min(project.running.total() / POLLS_PER_SECOND, SLOWEST_POLL)))
    job.turn = project.turns.take()


class _NestedStacks:
    """One question for all the parents that wait, where Heat asks one for each, every second."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._asked_at: dict[str, float] = {}
        self._in_progress: set[str] = set()
        self._read_at = 0.0

    def is_in_progress(self, stack_id: str) -> bool:
        """False is no proof of the opposite."""
        with self._lock:
            now = self._asked_at[stack_id] = clock.now()
            if now - self._read_at >= FRESH_FOR:
                lately = now - 10 * SLOWEST_POLL
                self._asked_at = {it: at for it, at in self._asked_at.items() if at > lately}
                with database.query(models.Stack.id) as rows:
                    rows = rows.filter(models.Stack.id.in_(list(self._asked_at)))
                    self._in_progress = {row.id for row in rows.filter_by(status="IN_PROGRESS")}
                self._read_at = now
            return stack_id in self._in_progress


def _check_nested(original: Any, parent: Any, expected_action: str, cookie: Any = None) -> bool:
    shares = cookie is None and parent.resource_id and is_at_work()
    if shares and shared.get(_NestedStacks, _NestedStacks).is_in_progress(parent.resource_id):
        return False
    return original(parent, expected_action, cookie)


def _remote_context(original: Any, remote: Any) -> Any:
    context = original(remote)
    if current := _current.get(None):
        trust.outlast_token(context, current[1].place.root_id)
    return context


def install() -> None:
    from heat.engine import scheduler, worker

    patches.wrap(scheduler.TaskRunner, "_sleep", _sleep)
    patches.wrap(worker.WorkerService, "stop", _stop)
    patches.wrap(worker.WorkerService, "check_resource", _check_resource)


def share_nested_checks() -> None:
    from heat.engine.resources import stack_resource

    patches.wrap(stack_resource.StackResource, "_check_status_complete", _check_nested)


def renew_remote_tokens() -> None:
    """``OS::Heat::Stack`` polls Heat's API with a copy of the context."""
    from heat.engine.resources.openstack.heat import remote_stack

    patches.wrap(remote_stack.RemoteStack, "_prepare_region_context", _remote_context)
