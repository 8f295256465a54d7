"""What a resource in a nested stack must mend in the stacks above it."""

import contextlib
import itertools
from typing import Any

from heat.common import exception, identifier

from heat_plugins.core.engine import database


def clear_failed_checks_above(resource: Any) -> None:
    """Clear what a failed check left on the parents' resources that stand for this stack.

    A parent's next update replaces such a resource, machines and all, unless the nested stack
    itself is still CHECK_FAILED; and an action on the nested stack alone ends that state.
    """
    if not resource.stack.owner_id:
        return
    for stack, parent in itertools.pairwise(database.stack_and_parents(resource.stack.id)):
        if database.failed_a_check_in_parent(stack):
            identity = dict(identifier.HeatIdentifier(parent.project, parent.name, parent.id))
            # A sibling may be doing the same.
            with contextlib.suppress(exception.ActionInProgress):
                resource.rpc_client().resource_mark_unhealthy(
                    resource.context,
                    identity,
                    stack.name_in_parent,
                    False,
                    "its nested stack has been checked or updated since",
                )
