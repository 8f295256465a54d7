"""Every private part of Heat that the package leans on. A test pins each."""

from collections.abc import Iterable
from typing import Any

from heat.common import context as heat_context
from heat.common import exception
from heat.common import policy as heat_policy
from heat.engine import resource
from heat.objects import resource as resource_objects
from heat.objects import stack as stack_objects
from heat.policies import resource_types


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

    _outdated = False

    def report(self, reason: str) -> None:
        """Add an event. Heat 27.0.1 stalls after about 1,000 in a stack, so be sparing."""
        self._add_event(self.action, self.status, reason)

    def show(self) -> Any:
        """The ``show`` attribute."""
        raise NotImplementedError

    def update_is_due(self, after: Any, after_props: Any, changed: bool) -> bool:
        """Whether ``handle_update`` runs. Dry runs ask too. May raise UpdateReplace."""
        raise NotImplementedError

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
