"""Every private part of Heat that the package leans on. A test pins each."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from heat.common import context as heat_context
from heat.common import exception, service_utils
from heat.common import policy as heat_policy
from heat.db import api as db_api
from heat.db import models
from heat.engine import function, resource, stk_defn
from heat.engine import stack as heat_stack
from heat.objects import event as event_objects
from heat.objects import resource as resource_objects
from heat.objects import stack as stack_objects
from heat.policies import resource_types

#: Events that one action of a resource adds.
MOST_EVENTS = 60


def register_rules(rules: Iterable[Any]) -> None:
    """Heat ignores a policy for a type whose rule is not in this list when enforcers are made."""
    known = {rule.name for rule in resource_types.resource_types_policies}
    resource_types.resource_types_policies.extend(r for r in rules if r.name not in known)


def new_enforcer() -> Any:
    """An oslo.policy enforcer with Heat's rules, ours, and the operator's policy file."""
    return heat_policy.ResourceEnforcer().enforcer


def stack_exists(stack_id: str) -> bool:
    """Whether this Heat has a live stack with that id, in any project."""
    return stack_objects.Stack.get_by_id(heat_context.get_admin_context(), stack_id) is not None


@dataclasses.dataclass(frozen=True)
class StackRow:
    id: str
    name: str
    project: str
    action: str
    status: str
    reason: str
    #: Changes with each operation, and when one is cancelled or fails.
    traversal: str | None
    template: int
    #: During an operation, the template before it; during a rollback, the one being undone.
    previous_template: int | None
    parent: str | None
    #: The name of the parent's resource that stands for this stack.
    name_in_parent: str | None

    @property
    def in_progress(self) -> bool:
        return self.status == "IN_PROGRESS"

    @property
    def newest_template(self) -> int:
        return max(self.template, self.previous_template or 0)


def stack_and_parents(stack_id: str) -> list[StackRow]:
    """As the database has them now, from the stack up to its root."""
    context, rows = heat_context.get_admin_context(), list[StackRow]()
    next_id: str | None = stack_id
    while next_id:
        row = stack_objects.Stack.get_by_id(context, next_id, show_deleted=True, eager_load=False)
        next_id = row.owner_id
        rows.append(
            StackRow(
                id=row.id,
                name=row.name,
                project=row.tenant,
                action=row.action,
                status=row.status,
                reason=row.status_reason or "",
                traversal=row.current_traversal,
                template=row.raw_template_id,
                previous_template=row.prev_raw_template_id,
                parent=row.owner_id,
                name_in_parent=row.parent_resource_name,
            )
        )
    return rows


def _resource_in_parent(stack: StackRow) -> Any:
    rows = resource_objects.Resource.get_all_by_physical_resource_id(
        heat_context.get_admin_context(), stack.id
    )
    return next((row for row in rows if row.stack_id == stack.parent), None)


def is_awaited_by_parent(stack: StackRow) -> bool:
    """Whether the nested stack's operation is part of one of its parent's."""
    row = _resource_in_parent(stack)
    # The parent stores the stack's id only after it has asked for the create.
    return row is None or row.status == "IN_PROGRESS"


def failed_a_check_in_parent(stack: StackRow) -> bool:
    """Whether a check of the parent, and not ``mark unhealthy``, found this stack at fault."""
    row = _resource_in_parent(stack)
    failed = row is not None and (row.action, row.status) == ("CHECK", "FAILED")
    return failed and "CHECK failed" in row.status_reason


def adoption_failed(root_stack_id: str) -> bool:
    """Whether ``stack adopt`` failed, and no update has completed since. Only events remember."""
    events = event_objects.Event.get_all_by_stack(
        heat_context.get_admin_context(),
        root_stack_id,
        filters={"physical_resource_id": root_stack_id, "resource_action": ["ADOPT", "UPDATE"]},
    )
    states = {(event.resource_action, event.resource_status) for event in events}
    return ("ADOPT", "FAILED") in states and ("UPDATE", "COMPLETE") not in states


def tree_has_data(stack_id: str, key: str) -> bool:
    """Whether any resource of the stack's whole tree has this data value."""
    root, context = stack_and_parents(stack_id)[-1].id, heat_context.get_admin_context()
    with db_api.context_manager.reader.using(context) as session:
        found = session.query(models.ResourceData.id).filter_by(key=key).join(models.Resource)
        return found.filter_by(root_stack_id=root).first() is not None


def resource_rows(stack_id: str) -> list[Any]:
    """Without properties and data: Heat's own query decodes the first anew for each value."""
    names = [
        "id",
        "name",
        "action",
        "status",
        "current_template_id",
        "replaced_by",
        "created_at",
        "updated_at",
    ]
    columns = [getattr(models.Resource, name) for name in names]
    with db_api.context_manager.reader.using(heat_context.get_admin_context()) as session:
        return session.query(*columns).filter_by(stack_id=stack_id).all()


def data_of_namesakes(stack_id: str, name: str) -> dict[str, dict[str, str]]:
    """By uuid, the unencrypted data of a resource and of those that it replaces."""
    rows = resource_objects.Resource.get_all_active_by_stack(
        heat_context.get_admin_context(), stack_id
    )
    return {
        row.uuid: {entry.key: entry.value for entry in row.data if not entry.redact}
        for row in rows.values()
        if row.name == name
    }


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


def resource_exists(stack_id: str, resource_uuid: str) -> bool:
    """Whether a live stack of this Heat, in any project, still has that resource."""
    if not stack_exists(stack_id):
        return False
    rows = resource_objects.Resource.get_all_active_by_stack(
        heat_context.get_admin_context(), stack_id
    )
    return any(row.uuid == resource_uuid for row in rows.values())


def data_of_holders(physical_id: str, key: str) -> dict[str, str]:
    """By uuid, that data value of each live resource with this id, in any project."""
    rows = resource_objects.Resource.get_all_by_physical_resource_id(
        heat_context.get_admin_context(), physical_id
    )
    return {
        row.uuid: entry.value
        for row in rows
        if (row.action, row.status) != ("DELETE", "COMPLETE")
        for entry in row.data
        if entry.key == key and not entry.redact
    }


class Bridge(resource.Resource):
    """Gives public names to the private methods of Heat's resource that we call or override."""

    #: False for a type whose properties may hold passwords that no hidden parameter can carry.
    EVENTS_SHOW_PROPERTIES = True
    #: Events show no properties while one of these is set.
    SECRET_PROPERTIES: tuple[str, ...] = ()

    _outdated = False
    _events = 0

    def report(self, reason: str) -> None:
        """Add an event. Heat 27.0.1 stalls after about 1,000 in a stack, so the excess is lost."""
        self._events += 1
        if self._events <= MOST_EVENTS:
            self._add_event(self.action, self.status, reason)

    def is_stalled(self) -> bool:
        """Whether the engine that was working on the resource has died."""
        row = resource_objects.Resource.get_obj(
            self.context, self.id, refresh=True, fields=("engine_id",)
        )
        return bool(row.engine_id) and not service_utils.engine_alive(self.context, row.engine_id)

    def show(self) -> Any:
        """The ``show`` attribute."""
        raise NotImplementedError

    def update_is_due(self, after: Any, after_props: Any, changed: bool) -> bool:
        """Whether ``handle_update`` runs. Dry runs ask too. May raise UpdateReplace."""
        raise NotImplementedError

    def _add_event(self, action: str, status: str, reason: str) -> None:
        saved: tuple[Any, Any] = (self._rsrc_prop_data_id, self._stored_properties_data)
        secret = any(map((saved[1] or {}).get, self.SECRET_PROPERTIES))
        if secret or not self.EVENTS_SHOW_PROPERTIES:
            self._rsrc_prop_data_id: Any = None
            self._stored_properties_data: Any = None
        try:
            super()._add_event(action, status, reason)
        finally:
            self._rsrc_prop_data_id, self._stored_properties_data = saved

    def _show_resource(self) -> Any:
        return self.show()

    def _needs_update(
        self, after: Any, before: Any, after_props: Any, *args: Any, **kwargs: Any
    ) -> bool:
        changed = super()._needs_update(after, before, after_props, *args, **kwargs)
        return self.update_is_due(after, after_props, bool(changed))

    def _prepare_update_props(self, after: Any, before: Any) -> Any:
        # Under --converge Heat replaces a resource that has no id, though it may hold a machine.
        saved: str | None = self.resource_id
        self.resource_id: str | None = saved or "pending"
        try:
            return super()._prepare_update_props(after, before)
        finally:
            self.resource_id = saved

    # Heat tries a held lock again for some seconds. If the holder ends meanwhile, it starts the
    # waiting action anew, and the first attempt also goes on, with the state from before. These
    # three make that attempt give way, after which Heat loads the resource again.

    def update_convergence(self, *args: Any, **kwargs: Any) -> None:
        self._give_way(self.UPDATE)
        super().update_convergence(*args, **kwargs)

    def delete_convergence(self, template_id: int, *args: Any, **kwargs: Any) -> None:
        if self.current_template_id != template_id:
            self._give_way(self.DELETE)
        super().delete_convergence(template_id, *args, **kwargs)

    def _store_with_lock(self, rs: dict[str, Any], lock: Any) -> None:
        if self._outdated:
            raise exception.UpdateInProgress(self.name)
        try:
            super()._store_with_lock(rs, lock)
        except exception.UpdateInProgress:
            self._outdated = lock == self.LOCK_ACQUIRE
            raise

    def _give_way(self, action: str) -> None:
        if self.status != self.IN_PROGRESS:
            return
        row = resource_objects.Resource.get_obj(
            self.context, self.id, refresh=True, fields=("engine_id",)
        )
        if row.engine_id is not None:
            # If the holder is dead, Heat records a failure of this action. One of CHECK would
            # read as `mark unhealthy`.
            self.action: str = action
            raise exception.UpdateInProgress(self.name)
