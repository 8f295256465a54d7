"""Keeping an operation from cancelling the nested stack that it has itself begun to update.

A new operation that finds a container locked tries for a few seconds, and then cancels its nested
stack. If the old operation lets go meanwhile, Heat sends a second message for the container, which
takes the lock, and the first then cancels the new work. Our resources stop within those seconds,
so that would be the usual end of a cancel.
"""

from typing import Any

from heat_plugins.core.engine import database, notes, patches, workers

_KEY = "updated_in"


def _update(original: Any, container: Any, *args: Any, **kwargs: Any) -> Any:
    nested = container.resource_id
    if nested and workers.is_at_work() and database.stack_exists(nested):
        with notes.editing(nested) as note:
            note[_KEY] = container.stack.current_traversal
    return original(container, *args, **kwargs)


def _preempt(original: Any, container: Any) -> None:
    if container.resource_id and workers.is_at_work():
        [parent] = database.stack_rows([container.stack.id])
        if notes.read(container.resource_id).get(_KEY) == parent.traversal:
            return
    original(container)


def install() -> None:
    from heat.engine.resources import stack_resource

    patches.wrap(stack_resource.StackResource, "update_with_template", _update)
    patches.wrap(stack_resource.StackResource, "handle_preempt", _preempt)
