"""Going on with a create, an update or a request whose engine has died."""

from typing import Any

from heat_plugins.core import clock, consent
from heat_plugins.core.engine import database, lease, notes
from heat_plugins.core.engine.operation import with_those_waiting
from heat_plugins.core.errors import PluginError
from heat_plugins.core.protocol import PERMIT_FILE
from heat_plugins.core.requests import RESUME, NotApplicable

#: Seconds for which a resumed update is left alone, as its resource may still look stalled.
RESUMED_FOR = 90


def resume(resource: Any) -> None:
    """The operation that the resource is stalled in, or else any request in its whole stack."""
    # On Heat 22 the owner's context has no roles until something asks for its domain.
    resource.context.to_policy_values()
    if resource.status == resource.IN_PROGRESS:
        _resume_operation(resource)
    elif not _resume_requests(resource):
        raise NotApplicable(f"stack {resource.stack.name} has nothing to resume")


def _resume_operation(resource: Any) -> None:
    """As an update with the same template, under the same permit."""
    root = with_those_waiting(database.stack_and_parents(resource.stack.id)[-1])[-1]
    if not (root.in_progress and root.action in ("CREATE", "UPDATE")):
        state = f"{root.action}_{root.status}"
        raise NotApplicable(f"stack {root.name} is {state}, so it has nothing to resume")
    # A busy engine can miss one question.
    if not (resource.is_stalled() and resource.is_stalled()):
        raise NotApplicable(f"no engine has died while it worked on {resource.name}")
    with notes.editing(root.id) as note:
        if clock.now() - note.get("resumed_at", 0) < RESUMED_FOR:
            raise PluginError(f"stack {root.name} has just been resumed")
        note["resumed_at"] = clock.now()
    files = {PERMIT_FILE: consent.for_resuming(root).dump()}
    resource.rpc_client().update_stack(
        resource.context, root.identity, None, {}, files, {"existing": True}
    )


def _resume_requests(resource: Any) -> bool:
    """Pass the signal on to each resource whose request has lost its engine."""
    stalled = [
        row
        for row in database.values_in_tree(resource.root_stack_id, lease.KEY)
        if (row.stack_id, row.name) != (resource.stack.id, resource.name)
        and (held := lease.Lease.load(row.value))
        and not held.is_live(resource.context)
    ]
    for row in stalled:
        [stack] = database.stack_rows([row.stack_id])
        resource.rpc_client().resource_signal(
            resource.context, stack.identity, row.name, {"action": RESUME, "alone": True}
        )
    return bool(stalled)
