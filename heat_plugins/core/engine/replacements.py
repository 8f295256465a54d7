"""One replacement for a resource in one operation.

When an operation follows another closely, Heat can send two messages for the same resource. It
takes no lock to replace one, so each message would make a replacement, and the stack would complete
with machines that it does not show. The first replacement that is entered in the stack's note goes
on, and the others are removed before they start.
"""

from typing import Any

from heat.common import exception

from heat_plugins.core.engine import database, notes, patches, workers

_KEY = "replacements"


def _entered(note: dict[str, Any], resource: Any) -> dict[str, int]:
    """The rows that the resource's operation has replaced, each with its replacement."""
    return note.get(_KEY, {}).get(resource.stack.current_traversal, {})


def _first(resource: Any) -> int | None:
    return _entered(notes.read(resource.stack.id), resource).get(str(resource.id))


def _enter(resource: Any, made: int) -> int | None:
    """The replacement that goes on, or None if a newer operation has taken over."""
    with notes.editing(resource.stack.id) as note:
        [stack] = database.stack_rows([resource.stack.id])
        if stack.traversal != resource.stack.current_traversal:
            return None
        entered = {str(resource.id): made} | _entered(note, resource)
        note[_KEY] = {stack.traversal: entered}
    return entered[str(resource.id)]


def _update(original: Any, resource: Any, *args: Any, **kwargs: Any) -> None:
    """A resource that has handed its work to its replacement must not look at it again."""
    if resource.replaced_by and workers.is_at_work() and _first(resource):
        raise exception.UpdateReplace(resource.name)
    original(resource, *args, **kwargs)


def _replace(original: Any, resource: Any, template_id: int, *args: Any) -> int | None:
    if not workers.is_at_work():
        return original(resource, template_id, *args)
    made, first = None, _first(resource)
    if first is None:
        made = original(resource, template_id, *args)
        first = made and _enter(resource, made)
    if first:
        database.keep_one_replacement(resource.id, template_id, first)
        if first != made:
            raise exception.UpdateInProgress(resource.name)
    return made


def install() -> None:
    from heat.engine import resource

    patches.wrap(resource.Resource, "update_convergence", _update)
    patches.wrap(resource.Resource, "make_replacement", _replace)
