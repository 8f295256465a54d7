"""What Heat's AutoScalingGroup does with its members."""

from typing import Any

from heat.engine import function, stk_defn
from heat.engine import stack as heat_stack


def is_stale_in_scaling_group(stack: Any, name: str) -> bool:
    """Whether an AutoScalingGroup above this resource asks for other properties than it has.

    The group keeps a member's definition from an update that failed, even once that is undone.
    """
    while stack.owner_id:
        parent = heat_stack.Stack.load(stack.context, stack_id=stack.owner_id)
        group = parent.get(stack.parent_resource_name)
        if group is None:
            return False
        if group.has_interface("OS::Heat::AutoScalingGroup"):
            for other in group.t.required_resource_names():
                stk_defn.update_resource_data(parent.defn, other, parent[other].node_data())
            given = stack.defn.resource_definition(name).render_hot().get("properties")
            wanted = group.properties["resource"].get("properties")
            return bool(function.resolve(given or {}) != (wanted or {}))
        stack, name = parent, group.name
    return False
