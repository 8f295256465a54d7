"""What Heat's AutoScalingGroup does with its members."""

from collections.abc import Callable, Mapping
from typing import Any

from heat.common import grouputils
from heat.engine import function, stk_defn
from heat.engine import stack as heat_stack
from heat.engine.resources.openstack.heat import instance_group

from heat_plugins.core.engine import database, patches

#: A question about the unencrypted data of a resource of any type.
DataTest = Callable[[Mapping[str, str]], bool]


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


def _has_data(row: Any, test: DataTest) -> bool:
    """Whether the test is true of this resource, or of one inside it."""
    if test(database.plain_data(row.id)):
        return True
    inner = row.physical_resource_id
    return bool(inner) and any(_has_data(it, test) for it in database.resource_rows(inner))


def _members(stack_id: str | None) -> list[Any]:
    rows = database.resource_rows(stack_id) if stack_id else []
    return [row for row in rows if row.action != "DELETE" or row.status == "FAILED"]


def members_with(stack_id: str | None, test: DataTest) -> set[str]:
    """The names of a group's members that have a resource of whose data the test is true."""
    return {row.name for row in _members(stack_id) if _has_data(row, test)}


def min_size(stack: Any) -> int:
    """Of the scaling group whose members are the stack's resources."""
    parent = heat_stack.Stack.load(stack.context, stack_id=stack.owner_id)
    group = parent[stack.parent_resource_name]
    stored = group.frozen_definition().properties(group.properties_schema)
    return int(stored[group.MIN_SIZE]) if hasattr(group, "MIN_SIZE") else 0


def spare_members(holds_a_machine: DataTest, is_held: DataTest) -> None:
    """A scaling group leaves FAILED members out of its size, and so drops them when it is resized.

    A failed check is enough for that. It also forgets a member that it has failed to delete, which
    no update then reaches. Keep those that have a resource of whose data ``holds_a_machine`` is
    true, so that they are mended in place. Those of which ``is_held`` is true are dropped last.
    """

    def holds(row: Any) -> bool:
        return _has_data(row, holds_a_machine)

    def get_size(original: Any, group: Any, include_failed: bool = False) -> int:
        size: int = original(group, include_failed)
        if include_failed:
            return size
        rows = _members(group.resource_id)
        working = {row.name for row in rows if row.status != "FAILED" and not row.replaced_by}
        kept = {row.name for row in rows if row.name not in working and holds(row)}
        return min(size + len(kept), original(group, True)) if kept else size

    def get_definitions(original: Any, group: Any, include_failed: bool = False) -> list[Any]:
        defined = dict(original(group, include_failed))
        if not (include_failed and isinstance(group, instance_group.InstanceGroup)):
            return list(defined.items())
        rows = _members(group.resource_id)
        failed = {row.name for row in rows if row.status == "FAILED"}
        kept = {row.name for row in rows if row.name in failed and holds(row)}
        forgotten = {row.name for row in rows if row.name not in defined and holds(row)}
        revived = [(name, group._get_resource_definition()) for name in sorted(forgotten)]
        left_out, held = failed - kept, members_with(group.resource_id, is_held)
        # A group shrinks from the front, so those that its size leaves out must come first.
        return sorted(
            [*revived, *defined.items()], key=lambda it: (it[0] in held, it[0] not in left_out)
        )

    patches.wrap(grouputils, "get_size", get_size)
    patches.wrap(grouputils, "get_member_definitions", get_definitions)


def is_scaling_group(stack: Any) -> bool:
    """Whether the stack's resources are the members of a scaling group."""
    if not stack.owner_id:
        return False
    parent = heat_stack.Stack.load(stack.context, stack_id=stack.owner_id)
    name, registry = stack.parent_resource_name, parent.env.registry
    if name not in parent.defn.enabled_rsrc_names():
        return False
    kind = registry.get_class_to_instantiate(
        parent.defn.resource_definition(name).resource_type, name
    )
    return issubclass(kind, instance_group.InstanceGroup)
