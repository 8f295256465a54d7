"""Heat's types that hold a stack, and how the plan sees into each. It cannot see into any other."""

import dataclasses
import itertools
from typing import Any

from heat.common import grouputils, template_format
from heat.engine import environment, template
from heat.engine import stack as heat_stack
from heat.engine.resources import stack_resource, template_resource
from heat.engine.resources.openstack.heat import remote_stack

from heat_plugins.core.engine import database


@dataclasses.dataclass(frozen=True)
class Kind:
    #: The way to the map that becomes the inner stack's parameters, or its resources' properties.
    parameters: tuple[str, ...] | None = None
    properties: tuple[str, ...] | None = None
    #: The properties that decide which resources the inner stack has.
    shape: tuple[str, ...] = ()


TEMPLATE = Kind(parameters=())
SCALING = Kind(
    properties=("resource", "properties"),
    shape=("desired_capacity", "min_size", "max_size"),
)
RESOURCE_GROUP = Kind(
    properties=("resource_def", "properties"),
    shape=("count", "removal_policies", "removal_policies_mode"),
)
REMOTE = Kind(parameters=("parameters",), shape=("template", "context"))
#: Heat fills it with types of its own, unless an environment has mapped those.
STOCK = Kind()

#: By the name of Heat's class.
KINDS = {
    "AutoScalingResourceGroup": SCALING,
    "NestedStack": Kind(parameters=("Parameters",), shape=("TemplateURL",)),
    "RemoteStack": REMOTE,
    "ResourceChain": Kind(properties=("resource_properties",), shape=("resources",)),
    "ResourceGroup": RESOURCE_GROUP,
    **dict.fromkeys(("AutoScalingGroup", "InstanceGroup", "LoadBalancer"), STOCK),
    **dict.fromkeys(("SoftwareDeploymentGroup", "SoftwareDeployments"), STOCK),
    **dict.fromkeys(("StructuredDeploymentGroup", "StructuredDeployments"), STOCK),
}


def holds_a_stack(kind: type) -> bool:
    return issubclass(kind, stack_resource.StackResource | remote_stack.RemoteStack)


def kind_of(kind: type) -> Kind | None:
    if issubclass(kind, template_resource.TemplateResource):
        return TEMPLATE
    return KINDS.get(kind.__name__) if kind.__module__.startswith("heat.engine.") else None


def is_elsewhere(item: Any) -> bool:
    """Whether its stack is in another Heat."""
    if not isinstance(item, remote_stack.RemoteStack) or item.resource_id is None:
        return False
    named = any((item.properties["context"] or {}).get(key) for key in _ELSEWHERE)
    return named and stored_stack(item) is None


_ELSEWHERE = ("region_name", "credential_secret_id")


def stored_stack(item: Any) -> Any:
    """The stack that the container has in this Heat, or None."""
    if not isinstance(item, remote_stack.RemoteStack):
        return item.nested()
    if item.resource_id is None or not database.stack_exists(item.resource_id):
        return None
    [row] = database.stack_rows([item.resource_id])
    if row.project != item.stack.tenant_id:
        return None
    return heat_stack.Stack.load(item.context, stack_id=item.resource_id)


@dataclasses.dataclass(frozen=True)
class Resizing:
    """What an update does to a scaling group's members, beside changing them."""

    size: int
    #: It shrinks to a ``desired_capacity`` that the update does not change.
    is_unasked: bool
    #: The oldest members, which a rolling update drops in favour of those that it has added.
    displaced: tuple[str, ...]


def resizing(old: Any, new: Any) -> Resizing:
    new.reparse()
    before, after = old.frozen_definition().properties(old.properties_schema), new.properties
    present = grouputils.get_size(old)
    size = min(max(after["desired_capacity"] or present, after["min_size"]), after["max_size"])
    unasked = size < present and any(
        all(known[name] == after[name] for name in SCALING.shape)
        for known in (before, *_rolled_back_to(old))
    )
    names = [name for name, _ in grouputils.get_member_definitions(old, include_failed=True)]
    extra = 0
    if before["resource"] != after["resource"] and names:
        policy, target = after["rolling_updates"], min(size, len(names))
        batches = old._get_batches(
            target, len(names), policy["max_batch_size"], policy["min_in_service"]
        )
        capacities = [len(names), *(capacity for capacity, _ in batches)]
        extra = sum(max(later - earlier, 0) for earlier, later in itertools.pairwise(capacities))
    return Resizing(size, unasked, tuple(names[-size:][:extra]) if size else ())


def _rolled_back_to(group: Any) -> list[Any]:
    """The properties that Heat went back to, which a group that refused its part does not have."""
    if database.stack_and_parents(group.stack.id)[-1].action != "ROLLBACK":
        return []
    stack = heat_stack.Stack.load(group.context, stack_id=group.stack.id)
    same = stack.get(group.name)
    if same is None or type(same) is not type(group):
        return []
    return [{name: same.properties[name] for name in SCALING.shape}]


def child_stack(old: Any, new: Any, stored: Any, resized: Resizing | None) -> Any:
    """The inner stack as the update would define it."""
    new.reparse()
    kind, source = kind_of(type(new)), new
    name = f"{new.stack.name}-{new.name}" if stored is None else stored.name
    if kind is REMOTE:
        env = environment.get_child_environment(new.stack.env, new.properties["parameters"])
        parsed = template_format.parse(new.properties["template"])
        inner = template.Template(parsed, files=new.stack.t.files, env=env)
        child = heat_stack.Stack(new.context, name, inner, tenant_id=new.stack.tenant_id)
    else:
        if old is not None and kind in (SCALING, RESOURCE_GROUP):
            # Only the stored resource knows the names of the members.
            source, old.properties = old, new.properties
        if source is old and kind is RESOURCE_GROUP:
            # The names that it removes are stored as it goes, and a plan must store nothing.
            old.data_set = lambda key, value: setattr(old, "_data", old.data() | {key: value})
            old._update_name_skiplist(old.properties)
        inner = (
            old._create_template(resized.size, resized.size) if resized else source.child_template()
        )
        child = source._parse_nested_stack(name, inner, source.child_params())
    if stored is not None:
        child.parameters.set_stack_id(stored.identifier())
    return child
