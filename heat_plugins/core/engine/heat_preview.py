"""The private parts of Heat that the plan leans on. The tests of the plan pin each.

Every stored resource here is a copy of our own, so changing one in memory affects nothing.
"""

from collections.abc import Callable, Iterator
from typing import Any

from heat.common import exception
from heat.engine import api, resource, stk_defn, update
from heat.engine import stack as heat_stack

from heat_plugins.core.engine import database, patches
from heat_plugins.core.errors import PluginError


def on_update_preview(extend: Callable[[Any, Any, Callable[[str, Any], None]], None]) -> None:
    """Call ``extend(stored, new, attach)`` once in each dry run of an update."""

    def preview(original: Any, task: Any) -> Any:
        try:
            actions = original(task)
        except PluginError as error:
            # Heat's API answers an error that it does not know with a bare 500.
            raise exception.StackValidationFailed(message=str(error)) from None
        stored, new = task.existing_stack, task.new_stack

        def attach(name: str, entries: dict[str, Any]) -> None:
            shown = stored if name in actions["updated"] + actions["deleted"] else new
            item = shown.resources[name]
            metadata = {**(item.metadata_get() or {}), **entries}
            item.metadata_get = lambda refresh=False: metadata

        # With show_nested Heat comes here again for each nested stack.
        if not getattr(stored.context, "heat_plugins_planned", False):
            stored.context.heat_plugins_planned = True
            extend(stored, new, attach)
        return actions

    patches.wrap(update.StackUpdate, "preview", preview)


def on_create_preview(extend: Callable[[Any], dict[str, Any]]) -> None:
    patches.wrap(api, "format_stack_preview", lambda original, new: original(new) | extend(new))


class Stored:
    """The resources that Heat's database has for one stack, those that await deletion included."""

    def __init__(self, stack: Any) -> None:
        self._stack = stack
        # A stack whose template is empty is false, and can still have resources.
        rows = [] if stack is None else database.resource_rows(stack.id)
        self._rows = {row.id: row for row in rows}
        #: A resource holds its stack only weakly.
        self._stacks: list[Any] = []

    def take(self, name: str, new_stack: Any) -> Any:
        """The resource that an update would go on with, loaded as Heat's worker loads it."""

        # Heat's own ranking, as it is once the present template has become the previous one.
        def rank(row: Any) -> tuple[int, Any]:
            score = 5 * (row.current_template_id == self._stack.t.id) - bool(row.replaced_by)
            score -= 30 * (row.status == "FAILED") + 50 * (row.action == "DELETE")
            return score, row.updated_at or row.created_at

        rows = [row for row in self._rows.values() if row.name == name]
        if not rows:
            return None
        found = self._load(self._rows.pop(max(rows, key=rank).id))
        if found is not None:
            found.stack.defn = new_stack.defn
        return found

    def rest(self) -> Iterator[Any]:
        return filter(lambda each: each is not None, map(self._load, self._rows.values()))

    def _load(self, row: Any) -> Any:
        if row.action == "INIT" or (row.action, row.status) == ("DELETE", "COMPLETE"):
            return None
        found, definition, stack = resource.Resource.load(
            self._stack.context, row.id, None, False, {}
        )
        self._stacks += [stack, definition]
        return found


def in_order(stack: Any) -> list[Any]:
    """Each resource after those that it depends on."""
    return list(stack.dependencies)


def is_same_type(old: Any, new: Any) -> bool:
    kind = new.stack.env.registry.get_class_to_instantiate(new.t.resource_type, new.name)
    return type(old) is kind


def is_updated(old: Any, after: Any) -> bool:
    """As Heat decides it. Raises UpdateReplace."""
    before = old.frozen_definition()
    after_props, before_props = (
        each.properties(old.properties_schema, old.context) for each in (after, before)
    )
    return bool(old.preview_update(after, before, after_props, before_props, None))


def publish(source: Any, new_stack: Any) -> None:
    """Let references in the new template resolve to what this resource gives now."""
    data = source.node_data(stk_defn=new_stack.defn)
    stk_defn.update_resource_data(new_stack.defn, source.name, data)


def publish_as_made(new: Any, physical_id: str) -> None:
    """For a resource that knows its attributes before it is made, as an OS::Heat::Value does."""
    state = new.action, new.status, new.resource_id
    new.action, new.status, new.resource_id = new.CREATE, new.COMPLETE, physical_id
    new.reparse()
    try:
        publish(new, new.stack)
    finally:
        new.action, new.status, new.resource_id = state


def copy_for(stack: Any, template: Any) -> Any:
    """The stack as this template would define it, for a plan that leaves the real one alone."""
    copy = heat_stack.Stack(stack.context, stack.name, template, **stack.get_kwargs_for_cloning())
    copy.parameters.set_stack_id(stack.identifier())
    copy.converge = stack.converge
    copy._update_all_resource_data(for_resources=True, for_outputs=True)
    return copy
