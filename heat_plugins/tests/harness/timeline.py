"""A virtual clock, and the tasks that sleep on it.

Each of the engine's threads is a greenlet. One runs at a time, until it sleeps or ends; the one
that has been due longest is next; and the clock moves only when all are asleep.
"""

import concurrent.futures
import datetime
import gc
import heapq
import itertools
import logging
import threading
import time

import greenlet
from heat.engine import scheduler
from oslo_utils import timeutils

LOG = logging.getLogger(__name__)

DAY = 24 * 3600


class Killed(BaseException):
    """Unwinds whatever was running in an engine that has died."""


class Timeline:
    def __init__(self, after_death):
        # Real time at the start, as a real service on loopback would judge expiry dates by it.
        self.started = float(int(time.time()))
        self._set(self.started)
        #: True from the engine's death until the next engine starts.
        self.dead = False
        #: The task that is running, or None while the test is.
        self.current = None
        #: Futures of the running task's thread pools.
        self.pool_work = []
        #: Whether to do what is given to a pool at once, in the task's own thread.
        self.serial_pools = False
        self._after_death = after_death
        self._thread = threading.get_ident()
        self._order = itertools.count()
        self._tasks = []
        self._aside = []
        self._timers = []
        self._tickers = []
        self._failure = None
        self._pinned = 0

    def now(self):
        return self._now

    def _set(self, now):
        self._now = now
        moment = datetime.datetime.fromtimestamp(now, datetime.timezone.utc).replace(tzinfo=None)
        timeutils.set_time_override(moment)

    @property
    def idle(self):
        return not self._tasks

    def spawn(self, function, first=False):
        """Start a task of the engine's, after those that are due now unless ``first``."""
        if not self.dead:
            order = next(self._order)
            heapq.heappush(self._tasks, (self._now, -order if first else order, function))

    def set_aside(self):
        """Take every task off the clock, as SIGSTOP does."""
        tasks, self._tasks = [task for _, _, task in self._tasks], []
        self._aside += tasks
        return tasks

    def take_back(self, tasks):
        for task in tasks:
            if task in self._aside:
                self._aside.remove(task)
                self.spawn(task)

    def later(self, seconds, function):
        """Call a function once, outside the engine, and whether or not the engine lives."""
        heapq.heappush(self._timers, (self._now + seconds, next(self._order), function))

    def each_tick(self, function):
        """Call a function whenever the clock has moved. Returns a function that stops it."""
        self._tickers.append(function)
        return lambda: function in self._tickers and self._tickers.remove(function)

    def fail(self, error):
        """Raise an error in the test, from a place where Heat would swallow it."""
        self._failure = self._failure or error

    def sleep(self, seconds=0):
        if self.dead:
            raise Killed
        if self._pinned or threading.get_ident() != self._thread:
            # A pool thread cannot hand over to another task, so the others just wake up late.
            self._set(self._now + seconds)
        elif self.current is None:
            self.advance(seconds)
        else:
            heapq.heappush(self._tasks, (self._now + seconds, next(self._order), self.current))
            self.current.parent.switch()

    def without_switching(self, function):
        if threading.get_ident() != self._thread:
            return function()
        self._pinned += 1
        try:
            return function()
        finally:
            self._pinned -= 1

    def await_another_task(self, predicate):
        """It switches also inside a request, as one to Heat's own API can wait for the engine."""
        pinned, self._pinned = self._pinned, 0
        try:
            while not predicate():
                self.sleep(0.01)
        finally:
            self._pinned = pinned

    def advance(self, seconds):
        end = self._now + seconds
        self._run(lambda: False, end)

    def run_until(self, predicate, limit=DAY):
        """Run until the predicate holds. It is asked whenever every task is asleep."""
        if not self._run(predicate, self._now + limit):
            raise AssertionError(f"still not so after {limit} virtual seconds: {predicate}")

    def call(self, function):
        """Run a function as a task, ahead of the others, and return its result."""
        if self.current is not None:
            return function()
        outcome = []

        def task():
            try:
                outcome.append((function(), None))
            except BaseException as error:
                outcome.append((None, error))

        self.spawn(task, first=True)
        self._step()
        if not outcome:
            self.run_until(lambda: outcome)
        result, error = outcome[0]
        if error is not None:
            raise error
        return result

    def _run(self, predicate, end):
        assert self.current is None, "the clock cannot be run from inside the engine"
        while True:
            while self._timers and self._timers[0][0] <= self._now:
                heapq.heappop(self._timers)[2]()
            while self._tasks and self._tasks[0][0] <= self._now:
                self._step()
            if predicate():
                return True
            if self._now >= end:
                return False
            due = [queue[0][0] for queue in (self._tasks, self._timers) if queue]
            self._set(max(self._now, min(self._now + 1, end, *due)))
            for ticker in list(self._tickers):
                ticker()

    def _step(self):
        task = heapq.heappop(self._tasks)[2]
        if isinstance(task, greenlet.greenlet):
            self._enter(task, task.switch)
        else:
            function, task = task, greenlet.greenlet(_guarded)
            self._enter(task, lambda: task.switch(function))
        if self.dead:
            self.bury()
        if self._failure is not None:
            failure, self._failure = self._failure, None
            raise failure

    def _enter(self, task, switch):
        self.current = task
        try:
            switch()
            # Real work takes no virtual time, however slow this machine is.
            if self.pool_work:
                concurrent.futures.wait(
                    [future for future in self.pool_work if not future.cancelled()], timeout=60
                )
                self.pool_work.clear()
        finally:
            self.current = None

    def unwind(self):
        """End every task of a dead engine."""
        assert self.dead
        self.set_aside()
        tasks, self._aside = self._aside, []
        for task in tasks:
            if isinstance(task, greenlet.greenlet):
                self._enter(task, lambda task=task: task.throw(Killed))
        # Generators caught in cycles run their ``finally`` now, not in the next engine's time.
        self._enter(greenlet.getcurrent(), gc.collect)
        # Or each later collection would walk all that earlier tests and imports have left.
        gc.freeze()

    def bury(self):
        self.unwind()
        self.dead = False
        self._after_death()


def _guarded(function):
    """An alarm that times out ends its thread with an error that Heat does not catch."""
    try:
        function()
    except (Killed, scheduler.Timeout):
        pass
    except Exception:
        LOG.exception("Unhandled exception in an engine thread")
