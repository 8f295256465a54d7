"""The stack operation that a resource is working for, and whether it is still wanted.

Heat lets a running resource run on after a cancel, a newer update or a sibling's failure. So
whatever destroys something asks here first.
"""

import dataclasses
import itertools
import math
from typing import Any, TypeVar

from oslo_db import exception as db_errors

from heat_plugins.core import clock
from heat_plugins.core.engine import database
from heat_plugins.core.engine.database import StackRow
from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps

T = TypeVar("T")

#: Seconds between reads of the stacks' rows, and for which a read is acted on.
READ_EVERY = 0.25
FRESH_FOR = 1.5
#: Seconds after the last question for which ``poll`` keeps the answer fresh.
WATCHED_FOR = 10.0
#: Seconds before the stack's timeout in which nothing new starts, to put back what has drained.
WIND_DOWN = 20.0


class Stopped(PluginError):
    """The operation was cancelled, superseded, has failed elsewhere or is out of time."""


class Operation:
    """Make it in Heat's thread. Only ``poll`` and ``check`` need that thread afterwards."""

    def __init__(self, stack: Any) -> None:
        self._stack_id = stack.id
        own, *parents = database.stack_and_parents(stack.id)
        # The resource was dispatched for this traversal, whatever the row says by now.
        own = dataclasses.replace(own, traversal=stack.current_traversal, action=stack.action)
        #: The stack, and the parents that are waiting for it, as they were at the start.
        self._stacks = [own]
        for parent in parents:
            # A scaling group is also resized by signal, whatever state its parent rests in.
            child = self._stacks[-1]
            if not (parent.in_progress or database.is_awaited_by_parent(child, parent)):
                break
            self._stacks.append(parent)
        root = self._stacks[-1]
        # A worker that lost the race for a nested stack's lock tries again, and can repeat that
        # stack's update after the parent's operation has ended.
        ended = [parent for parent in self._stacks[1:] if parent.is_complete]
        self.is_rollback = any(
            it.action == "ROLLBACK" and (it.in_progress or it in ended) for it in self._stacks
        )
        #: Each create, update and delete stores a template of its own, so that id names it. A
        #: rollback has the id of the operation that it undoes.
        self.id = (root.action == "ROLLBACK" and root.previous_template) or root.template
        # A stack that is being deleted has nothing to put back.
        margin = -math.inf if own.action == "DELETE" else WIND_DOWN
        self._ends = clock.now() + stack.time_remaining() - margin
        self._reason = f"the operation of stack {ended[0].name} has ended" if ended else None
        self._read_at = self._asked_at = -math.inf

    def poll(self) -> None:
        """Keep the answer fresh for the threads that have been asking."""
        if clock.now() - self._asked_at < WATCHED_FOR:
            self._refresh()

    def check(self) -> None:
        """In Heat's thread: raise Stopped unless the operation is current."""
        self._reason = self._reason or self._why_stopped()
        self._raise_if_stopped()

    def require_current(self) -> Steps[bool]:
        """In any thread: raise Stopped unless it is current. True if that took no waiting."""
        self._asked_at, at_once = clock.now(), True
        while not self._is_fresh():
            at_once = False
            yield self._refresh
        self._raise_if_stopped()
        return at_once

    def while_current(self, steps: Steps[T]) -> Steps[T]:
        """Run the steps, and end them with Stopped at whichever wait the operation stops."""

        def stopped() -> bool:
            self._refresh()
            if self._reason:
                # At once, so that a shared batch does not go on to send what they have queued.
                steps.close()
            return bool(self._reason)

        try:
            yield from self.require_current()
            wait = next(steps)
            while True:
                yield wait and (lambda wait=wait: stopped() or wait())  # type: ignore[misc]
                self._raise_if_stopped()
                wait = next(steps)
        except StopIteration as end:
            return end.value
        finally:
            steps.close()

    def _raise_if_stopped(self) -> None:
        if self._reason:
            raise Stopped(f"stopped, as {self._reason}")

    def _is_fresh(self) -> bool:
        return bool(self._reason) or clock.now() - self._read_at < FRESH_FOR

    def _refresh(self) -> bool:
        if not self._reason and clock.now() - self._read_at >= READ_EVERY:
            try:
                self._reason = self._why_stopped()
            except db_errors.DBConnectionError:
                return False  # Without an answer nothing is destroyed.
            self._read_at = clock.now()
        return True

    def _why_stopped(self) -> str | None:
        now = database.stack_and_parents(self._stack_id)
        for began, row in zip(self._stacks, now, strict=False):
            if reason := _why_over(began, row):
                return f"stack {row.name} {reason}"
        for child, parent in itertools.pairwise(self._stacks):
            # A parent stores its child's template after its own.
            if parent.newest_template > child.newest_template:
                return f"stack {parent.name} has a newer operation"
        if clock.now() >= self._ends:
            return f"stack {self._stacks[0].name} has timed out; give it a longer timeout"
        return None


class Foreseen(Operation):
    """The update that a dry run asks about. It never runs, and so is never current."""

    def __init__(self) -> None:
        self.id, self.is_rollback = 0, False
        self._reason = "this is a dry run"
        self._read_at = self._asked_at = -math.inf


def _why_over(began: StackRow, now: StackRow) -> str | None:
    if now.status == "FAILED":
        return "was cancelled" if now.reason.endswith(" cancelled") else "has failed"
    if (now.traversal, now.action) != (began.traversal, began.action):
        return "is rolling back" if now.action == "ROLLBACK" else "has a newer operation"
    return None
