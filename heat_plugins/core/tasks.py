"""Running several steps side by side, as the steps of one resource."""

import concurrent.futures as futures
import functools
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from heat_plugins.core import clock
from heat_plugins.core.steps import Steps, Wait

T = TypeVar("T")

#: Real seconds for which one of Heat's polls is kept while members have work to do. No new
#: step starts in the second that Heat then sleeps.
SLICE = 5.0
#: Real seconds between saves, and the same while a member could use a thread that is spare.
HEARTBEAT, QUICK_HEARTBEAT = 0.25, 0.05
#: Real seconds after which a step is taken to be waiting for a reply, and the next one starts.
HEAD_START = 0.025
#: How many of the newest steps a heartbeat waits for.
WAITED_ON = 64
#: How the names of the members' threads start.
THREAD_NAME = "heat-plugins"
#: For ``for_each``: calls at a time, and seconds of them before Heat gets a chance to cancel.
WORKERS = 8
WORKERS_SLICE = 10.0


class _Task:
    def __init__(self, steps: Steps[None]) -> None:
        self.steps = steps
        self.wait: Wait = None
        self.fault: Exception | None = None
        self.over = False

    def step(self) -> None:
        fault, self.fault = self.fault, None
        try:
            self.wait = self.steps.throw(fault) if fault else next(self.steps)
        except StopIteration:
            self.over = True

    def is_due(self, new_poll: bool) -> bool:
        try:
            return new_poll if self.wait is None else self.wait()
        except Exception as fault:
            self.fault = fault
            return True


class _Pacer:
    """Overlaps steps only while they wait.

    Threads that compute at once gain nothing, and crowd other stacks out of the interpreter.
    """

    def __init__(self) -> None:
        self._queue = threading.Lock()
        self._newest_over = threading.Event()
        self._newest_over.set()

    def run(self, step: Callable[[], None]) -> None:
        with self._queue:
            self._newest_over.wait(HEAD_START)
            over = self._newest_over = threading.Event()
        try:
            step()
        finally:
            over.set()


def run_group(
    work: Sequence[Steps[None]], width: int, heartbeat: Callable[[], None]
) -> Steps[None]:
    """Resume each of ``work`` in a pool of ``width`` threads, until all are over.

    Their conditions, and ``heartbeat``, run in the caller's thread: the only one that may use
    Heat's database. However this ends, it first waits for the requests that are under way, so
    that none lands after a delete has swept.
    """
    idle = [_Task(steps) for steps in work]
    busy: dict[futures.Future[None], _Task] = {}
    new_pool = functools.partial(futures.ThreadPoolExecutor, width, THREAD_NAME)
    pool, pacer = new_pool(), _Pacer()
    try:
        while idle or busy:
            slice_ends, new_poll = time.monotonic() + SLICE, True
            while time.monotonic() < slice_ends:
                for future in [future for future in busy if future.done()]:
                    task = busy.pop(future)
                    future.result()
                    if not task.over:
                        idle.append(task)
                heartbeat()
                waiting = []
                for task in idle:
                    if task.is_due(new_poll):
                        busy[pool.submit(pacer.run, task.step)] = task
                    else:
                        waiting.append(task)
                idle, new_poll = waiting, False
                if not busy:
                    break
                beat = QUICK_HEARTBEAT if len(work) > 1 and len(busy) <= width else HEARTBEAT
                # The pool takes them in order, and waiting on thousands costs more than their work.
                futures.wait(list(busy)[-WAITED_ON:], timeout=beat)
            if not busy:
                # Members wait for minutes, and an idle thread would keep its stack all that time.
                pool.shutdown()
                pool = new_pool()
            if idle or busy:
                yield None
    finally:
        pool.shutdown(cancel_futures=True)
        for steps in work:
            steps.close()
        heartbeat()


def interleave(work: Sequence[Steps[None]]) -> Steps[None]:
    """Interleave a few steps as the steps of one member, so that their waits overlap."""
    tasks = [_Task(steps) for steps in work]
    due = list(tasks)

    def any_due() -> bool:
        due[:] = [task for task in tasks if task.is_due(new_poll=False)]
        return bool(due)

    try:
        while True:
            for task in due:
                task.step()
            if not (tasks := [task for task in tasks if not task.over]):
                return
            if polling := [task for task in tasks if task.wait is None]:
                yield None
                due[:] = polling
            else:
                yield any_due
    finally:
        for steps in work:
            steps.close()


class Semaphore:
    """Admits a limited number of steps at a time. Unlike a lock, it may be held across a yield."""

    def __init__(self, limit: int) -> None:
        self._free = [None] * limit

    def acquire(self) -> Steps[None]:
        yield self._take

    def release(self) -> None:
        self._free.append(None)

    def _take(self) -> bool:
        # Only Heat's thread takes, so no other can come between the test and the pop.
        return bool(self._free) and self._free.pop() is None


def for_each(work: Callable[[T], None], items: Sequence[T]) -> Steps[None]:
    """Call ``work`` for each item, several at a time.

    It stops at the first failure. No request is under way at a yield, or after the end.
    """
    waiting = list(reversed(items))

    def drain(until: float) -> None:
        while clock.now() < until:
            try:
                item = waiting.pop()
            except IndexError:
                return
            try:
                work(item)
            except BaseException:
                waiting.clear()
                raise

    while waiting:
        workers = min(WORKERS, len(waiting))
        with futures.ThreadPoolExecutor(workers) as pool:
            list(pool.map(drain, [clock.now() + WORKERS_SLICE] * workers))
        if waiting:
            yield None


def in_heat_thread(function: Callable[[], T]) -> Steps[T]:
    """Call a function that reads Heat's database, from steps that may run in any thread."""
    results: list[T] = []

    def call() -> bool:
        results.append(function())
        return True

    yield call
    return results[0]
