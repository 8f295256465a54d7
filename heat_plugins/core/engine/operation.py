"""The stack operation that a resource is working for, and whether it is still wanted.

Heat lets a running resource run on after a cancel, a newer update or a sibling's failure. So
whatever destroys something asks here first.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from oslo_db import exception as db_errors

from heat_plugins.core import clock
from heat_plugins.core.engine import askers, database, patches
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
#: Heat's actions that change nothing, and so leave a request to go on.
_LOOKING = ("CHECK", "SNAPSHOT")


class Stopped(PluginError):
    """The operation was cancelled, superseded, has failed elsewhere or is out of time."""


class Operation:
    """Make it in Heat's thread. Only ``poll`` and ``check`` need that thread afterwards."""

    #: The stack, and those that are waiting for it, as they were at the start.
    stacks: Sequence[StackRow] = ()
    #: Each create, update and delete stores a template of its own, so that id names it. A
    #: rollback has the id of the operation that it undoes, and a request has one below zero.
    id = 0
    is_rollback = False
    #: Who has asked for it, such as "user alice".
    asker = "Heat"
    #: The time by which it must have ended.
    deadline = math.inf
    #: It has stopped only because this engine is stopping, so another engine can go on with it.
    is_interrupted = False

    _reason: str | None = None
    _read_at = _asked_at = -math.inf

    @property
    def has_stopped(self) -> bool:
        """As of the last look."""
        return self._reason is not None

    def poll(self) -> None:
        """Keep the answer fresh for the threads that have been asking."""
        if clock.now() - self._asked_at < WATCHED_FOR:
            self._refresh()

    def check(self) -> None:
        """In Heat's thread: raise Stopped unless the operation is current."""
        self._reason = self._reason or self._look()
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
                self._reason = self._look()
            except db_errors.DBConnectionError:
                return False  # Without an answer nothing is destroyed.
            self._read_at = clock.now()
        return True

    def _look(self) -> str | None:
        if reason := self._why_stopped():
            return reason
        self.is_interrupted = patches.engine_is_stopping()
        return "its engine is stopping" if self.is_interrupted else None

    def _why_stopped(self) -> str | None:
        raise NotImplementedError


class StackOperation(Operation):
    """One operation of a stack, with those of the stacks that are waiting for it."""

    def __init__(self, stack: Any) -> None:
        [own] = database.stack_rows([stack.id])
        # The resource was dispatched for this traversal, whatever the row says by now.
        own = dataclasses.replace(own, traversal=stack.current_traversal, action=stack.action)
        self.stacks = with_those_waiting(own)
        root = self.stacks[-1]
        # A worker that lost the race for a nested stack's lock tries again, and can repeat that
        # stack's update after the parent's operation has ended.
        ended = [parent for parent in self.stacks[1:] if parent.is_complete]
        self.is_rollback = any(
            it.action == "ROLLBACK" and (it.in_progress or it in ended) for it in self.stacks
        )
        self.id = (root.action == "ROLLBACK" and root.previous_template) or root.template
        self.deadline = clock.now() + stack.time_remaining()
        self.asker = askers.of_stack(stack.context, root)
        self._reason = f"the operation of stack {ended[0].name} has ended" if ended else None

    def _why_stopped(self) -> str | None:
        now = database.stack_rows([stack.id for stack in self.stacks])
        for began, row in zip(self.stacks, now, strict=True):
            if reason := _why_over(began, row):
                return f"stack {row.name} {reason}"
        for child, parent in itertools.pairwise(self.stacks):
            # A parent stores its child's template after its own.
            if parent.newest_template > child.newest_template:
                return f"stack {parent.name} has a newer operation"
        # A stack that is being deleted has nothing to put back.
        own = self.stacks[0]
        if own.action != "DELETE" and clock.now() >= self.deadline - WIND_DOWN:
            return f"stack {own.name} has timed out; give it a longer timeout"
        return None


class RequestOperation(Operation):
    """An operation of one resource. ``is_withdrawn`` says whether ``stack stop`` has ended it."""

    def __init__(
        self, resource: Any, request_id: int, deadline: float, is_withdrawn: Callable[[], bool]
    ) -> None:
        self.id, self.deadline = request_id, deadline
        self.stacks = database.stack_and_parents(resource.stack.id)
        self._resource_id, self._is_withdrawn = resource.id, is_withdrawn

    def _why_stopped(self) -> str | None:
        now = database.stack_rows([stack.id for stack in self.stacks])
        for began, row in zip(self.stacks, now, strict=True):
            if row.template != began.template:
                return f"stack {row.name} has a newer operation"
        own = database.resource_row(self._resource_id)
        if own is None or (own.status == "IN_PROGRESS" and own.action not in _LOOKING):
            return f"stack {now[0].name} has a newer operation"
        if self._is_withdrawn():
            return "`stack stop` has withdrawn the request"
        if clock.now() >= self.deadline - WIND_DOWN:
            return "the request has timed out; give it a longer timeout"
        return None

    def is_being_deleted(self) -> bool:
        own = database.resource_row(self._resource_id)
        return own is None or (own.action, own.status) == ("DELETE", "IN_PROGRESS")


class Foreseen(Operation):
    """The update that a dry run asks about. It never runs, and so is never current."""

    _reason = "this is a dry run"


def with_those_waiting(own: StackRow) -> list[StackRow]:
    """The stack, and each stack above it whose operation this one's is a part of."""
    stacks = [own]
    while (above := _waiting_for(stacks[-1])) and above.id not in {it.id for it in stacks}:
        stacks.append(above)
    return stacks


def _waiting_for(stack: StackRow) -> StackRow | None:
    if stack.parent is None:
        return database.caller_of(stack)
    [parent] = database.stack_rows([stack.parent])
    # A scaling group is also resized by signal, whatever state its parent rests in.
    return parent if parent.in_progress or database.is_awaited_by_parent(stack, parent) else None


def _why_over(began: StackRow, now: StackRow) -> str | None:
    if now.status == "FAILED":
        return "has failed or was cancelled"
    if (now.traversal, now.action) != (began.traversal, began.action):
        return "is rolling back" if now.action == "ROLLBACK" else "has a newer operation"
    return None
