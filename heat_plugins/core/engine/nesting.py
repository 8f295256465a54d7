"""What a resource in a nested stack must mend in the stacks above it."""

import contextlib
import itertools
from typing import Any

from heat.common import exception
from heat.engine import function
from heat.engine import stack as heat_stack

from heat_plugins.core.engine import database, marking


def clear_failed_checks_above(resource: Any) -> None:
    """Clear what a failed check left on the parents' resources that stand for this stack.

    A parent's next update replaces such a resource, machines and all, unless the nested stack
    itself is still CHECK_FAILED; and an action on the nested stack alone ends that state.
    """
    if not resource.stack.owner_id:
        return
    for stack, parent in itertools.pairwise(database.stack_and_parents(resource.stack.id)):
        if (row := database.resource_in_parent(stack)) and marking.failed_a_check(row):
            # A sibling may be doing the same.
            with contextlib.suppress(exception.ActionInProgress):
                resource.rpc_client().resource_mark_unhealthy(
                    resource.context,
                    parent.identity,
                    stack.name_in_parent,
                    False,
                    "its nested stack has been checked or updated since",
                )


def forget_attributes(resource: Any) -> None:
    """Heat stores attributes until a resource's next action, and those of its containers too."""
    database.forget_attributes(resource.id)
    stacks = database.stack_and_parents(resource.stack.id)
    for stack in stacks[:-1]:
        if row := database.resource_in_parent(stack):
            database.forget_attributes(row.id)


def dependants(resource: Any, *, by_id: bool) -> list[str]:
    """The names of the resources that refer to this one, or to a container that it is in.

    Those that use only its id, and no attribute, count only with ``by_id``.
    """
    found: list[str] = []
    stack, name = resource.stack, resource.name
    while True:
        for other in stack.defn.enabled_rsrc_names():
            given = stack.defn.resource_definition(other).properties({}).data
            refers = by_id and any(it.name == name for it in function.dependencies(given))
            found += [other] * (refers or any(True for _ in function.dep_attrs(given, name)))
        if not stack.owner_id:
            return found
        name = stack.parent_resource_name
        stack = heat_stack.Stack.load(stack.context, stack_id=stack.owner_id)
