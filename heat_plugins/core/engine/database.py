"""Reading Heat's database, for what a resource is not told."""

import collections
import contextlib
import copy
import dataclasses
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from heat.common import context as heat_context
from heat.common import identifier
from heat.db import api as db_api
from heat.db import models
from heat.engine import resource, template_files
from heat.objects import event as event_objects
from heat.objects import resource as resource_objects
from heat.objects import stack as stack_objects

#: Heat ends the name of what a resource makes in a short id.
_MADE_BY_A_RESOURCE = re.compile(r"-[a-z2-7]{12}$")


_open = threading.local()


def admin() -> Any:
    """Heat's own admin context would replace the thread's, which names the request in the log.

    Inside ``transaction`` it joins that one. On a second connection it would not see what the first
    has written, and could wait for the first's locks for ever.
    """
    if (context := getattr(_open, "context", None)) is None:
        return heat_context.RequestContext(is_admin=True, overwrite=False)
    joined = copy.copy(context)
    joined.is_admin = True
    return joined


@contextlib.contextmanager
def transaction(context: Any) -> Iterator[Any]:
    """A session that writes, and that whatever uses this context or ``admin`` joins."""
    outer = getattr(_open, "context", None)
    with db_api.context_manager.writer.using(context) as session:
        _open.context = context
        try:
            yield session
        finally:
            _open.context = outer


def stack_exists(stack_id: str) -> bool:
    """Whether this Heat has a live stack with that id, in any project."""
    return stack_objects.Stack.get_by_id(admin(), stack_id) is not None


@dataclasses.dataclass(frozen=True)
class StackRow:
    id: str
    name: str
    project: str
    action: str
    status: str
    reason: str | None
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
    def is_complete(self) -> bool:
        return self.status == "COMPLETE"

    @property
    def identity(self) -> dict[str, str]:
        """As Heat's RPC names a stack."""
        return dict(identifier.HeatIdentifier(self.project, self.name, self.id))

    @property
    def may_have_a_caller(self) -> bool:
        """Whether it is named like the stack of an ``OS::Heat::Stack``."""
        return bool(_MADE_BY_A_RESOURCE.search(self.name))

    @property
    def newest_template(self) -> int:
        return max(self.template, self.previous_template or 0)


def stack_rows(stack_ids: Sequence[str]) -> list[StackRow]:
    """As the database has them now, in the same order."""
    names = (
        "id name tenant action status status_reason current_traversal raw_template_id "
        "prev_raw_template_id owner_id parent_resource_name"
    )
    with query(*(getattr(models.Stack, name) for name in names.split())) as stacks:
        found = {row.id: StackRow(*row) for row in stacks.filter(models.Stack.id.in_(stack_ids))}
    return [found[each] for each in stack_ids]


def stack_and_parents(stack_id: str) -> list[StackRow]:
    """From the stack up to its root."""
    rows = stack_rows([stack_id])
    while parent := rows[-1].parent:
        rows += stack_rows([parent])
    return rows


def caller_of(root: StackRow) -> StackRow | None:
    """The stack whose ``OS::Heat::Stack`` is waiting for this one, which Heat takes for a root."""
    # The column has no index, so stacks with other names are spared the search.
    if not root.may_have_a_caller:
        return None
    with query(models.Resource.stack_id) as rows:
        rows = rows.filter_by(physical_resource_id=root.id, status="IN_PROGRESS")
        rows = rows.join(models.Stack, models.Stack.id == models.Resource.stack_id)
        row = rows.filter_by(tenant=root.project).filter(models.Stack.id != root.id).first()
    return stack_rows([row.stack_id])[0] if row else None


def resource_in_parent(stack: StackRow) -> Any:
    rows = resource_objects.Resource.get_all_by_physical_resource_id(admin(), stack.id)
    return next((row for row in rows if row.stack_id == stack.parent), None)


def is_awaited_by_parent(stack: StackRow, parent: StackRow) -> bool:
    """Whether the nested stack's operation is part of one of its parent's."""
    row = resource_in_parent(stack)
    # The parent stores the stack's id only after it has asked for the create.
    return not parent.is_complete if row is None else row.status == "IN_PROGRESS"


def adoption_failed_by_events(root_stack_id: str) -> bool:
    """For a stack that an earlier release adopted, which has no note of how that ended."""
    filters = {"physical_resource_id": root_stack_id, "resource_action": ["ADOPT", "UPDATE"]}
    events = event_objects.Event.get_all_by_stack(admin(), root_stack_id, filters=filters)
    states = {(it.resource_action, it.resource_status) for it in events}
    return ("ADOPT", "FAILED") in states and ("UPDATE", "COMPLETE") not in states


def files_of(template_id: int) -> Mapping[str, str]:
    """Empty for a template that Heat has purged."""
    with query(models.RawTemplate.files_id) as templates:
        return template_files.TemplateFiles(templates.filter_by(id=template_id).scalar())


# A group's properties and data are large, so these read only the columns that they need.


@contextlib.contextmanager
def query(*columns: Any) -> Iterator[Any]:
    with db_api.context_manager.reader.using(admin()) as session:
        yield session.query(*columns)


def tree_has_data(stack_id: str, key: str) -> bool:
    """Whether any resource of the stack's whole tree has this data value.

    The tree includes the stacks that an ``OS::Heat::Stack`` in it has made in this Heat.
    """
    roots, seen = {stack_and_parents(stack_id)[-1].id}, set[str]()
    while roots:
        in_trees = models.Resource.root_stack_id.in_(roots)
        with query(models.ResourceData.id) as data:
            if data.filter_by(key=key).join(models.Resource).filter(in_trees).first():
                return True
        seen |= roots
        with query(models.Stack.id) as stacks:
            made = models.Stack.id == models.Resource.physical_resource_id
            stacks = stacks.filter_by(owner_id=None).join(models.Resource, made).filter(in_trees)
            roots = {row.id for row in stacks} - seen
    return False


def has_data_below(stack_id: str, key: str) -> bool:
    """Whether a resource of this stack, or of one inside it, has this data value."""
    return any(
        value_of(row.id, key) is not None
        or (row.physical_resource_id and has_data_below(row.physical_resource_id, key))
        for row in resource_rows(stack_id)
    )


def values_in_tree(root_stack_id: str, key: str) -> list[Any]:
    """The ``stack_id``, ``name`` and ``value`` of each resource that has this data value."""
    columns = models.Resource.stack_id, models.Resource.name, models.ResourceData.value
    with query(*columns) as rows:
        rows = rows.select_from(models.ResourceData).filter_by(key=key).join(models.Resource)
        return rows.filter_by(root_stack_id=root_stack_id).all()


def resource_row(resource_id: int) -> Any:
    """Its state and its lock as they are now, or None if it is gone."""
    names = "action status engine_id atomic_key physical_resource_id attr_data_id"
    with query(*(getattr(models.Resource, name) for name in names.split())) as rows:
        return rows.filter_by(id=resource_id).one_or_none()


def value_of(resource_id: int, key: str) -> str | None:
    """One unencrypted data value, as it is now."""
    with query(models.ResourceData.value) as data:
        return data.filter_by(resource_id=resource_id, key=key).limit(1).scalar()


def plain_data(resource_id: int) -> dict[str, str]:
    """A resource's unencrypted data, as it is now."""
    data = models.ResourceData
    with query(data.key, data.value, data.redact) as rows:
        return {it.key: it.value for it in rows.filter_by(resource_id=resource_id) if not it.redact}


def overwrite(context: Any, resource_id: int, key: str, value: str) -> bool:
    """Replace a data value with an unencrypted one. False if the resource has no such value."""
    with transaction(context) as session:
        rows = session.query(models.ResourceData).filter_by(resource_id=resource_id, key=key)
        return bool(rows.update({"value": value, "redact": False, "decrypt_method": ""}))


def forget_attributes(resource_id: int) -> None:
    """Drop the values that Heat has stored for a resource's attributes."""
    if (row := resource_row(resource_id)) and row.attr_data_id:
        resource_objects.Resource.attr_data_delete(admin(), resource_id, row.attr_data_id)


def reopen(stack_id: str) -> None:
    """Turn a failed delete into a failed update. Heat updates no stack that is being deleted."""
    with transaction(admin()) as session:
        failed = session.query(models.Stack).filter_by(id=stack_id, action="DELETE")
        failed.filter_by(status="FAILED").update({"action": "UPDATE"})


def keep_one_replacement(replaced: int, template_id: int, kept: int) -> None:
    """Remove the others that have not started. Heat also leaves one for each try that failed."""
    with query(models.Resource.id) as rows:
        rows = rows.filter_by(replaces=replaced, current_template_id=template_id, action="INIT")
        others = [row.id for row in rows if row.id != kept]
    # By id, so that no other row is locked.
    with transaction(admin()) as session:
        session.query(models.Resource).filter_by(id=replaced).update({"replaced_by": kept})
        for other in others:
            session.query(models.Resource).filter_by(id=other).delete()


def resource_rows(stack_id: str) -> list[Any]:
    names = (
        "id uuid name action status physical_resource_id current_template_id replaced_by "
        "created_at updated_at"
    )
    with query(*(getattr(models.Resource, name) for name in names.split())) as rows:
        return rows.filter_by(stack_id=stack_id).all()


@contextlib.contextmanager
def loaded(context: Any, resource_id: int) -> Iterator[Any]:
    """A copy of a resource, as Heat's worker loads it. It holds its stack only weakly."""
    found, *kept_alive = resource.Resource.load(context, resource_id, None, False, {})
    yield found
    del kept_alive


def updated_rows(stack: Any) -> set[int]:
    """The ids of the resources that the stack's operation keeps or replaces."""
    edges = (stack.current_deps or {}).get("edges", ())
    return {node[0] for edge in edges for node in edge if node and node[1]}


def keys_of_namesakes(stack_id: str, name: str, prefix: str) -> set[str]:
    with query(models.ResourceData.key) as keys:
        keys = keys.filter(models.ResourceData.key.startswith(prefix)).join(models.Resource)
        return {key for (key,) in keys.filter_by(stack_id=stack_id, name=name)}


def data_in_project(project: str, prefix: str) -> dict[int, dict[str, str]]:
    """By row id, the unencrypted values under this prefix of every live resource of a project."""
    data, found = models.ResourceData, collections.defaultdict[int, dict[str, str]](dict)
    with query(data.resource_id, data.key, data.value, data.redact) as rows:
        rows = rows.filter(data.key.startswith(prefix)).join(models.Resource)
        rows = rows.filter(
            (models.Resource.action != "DELETE") | (models.Resource.status != "COMPLETE")
        )
        rows = rows.join(models.Stack, models.Stack.id == models.Resource.stack_id)
        for row in rows.filter_by(tenant=project, deleted_at=None):
            found[row.resource_id] |= {} if row.redact else {row.key: row.value}
    return found


def namesakes(stack_id: str, name: str, context: Any) -> list[tuple[Any, dict[str, str]]]:
    """The rows of a resource and of those that it replaces, each with its unencrypted data."""
    rows = resource_objects.Resource.get_all_active_by_stack(context, stack_id)
    return [
        (row, {entry.key: entry.value for entry in row.data if not entry.redact})
        for row in rows.values()
        if row.name == name
    ]


def data_of_namesakes(stack_id: str, name: str) -> dict[str, dict[str, str]]:
    """By uuid."""
    return {row.uuid: data for row, data in namesakes(stack_id, name, admin())}


def resource_exists(stack_id: str, resource_uuid: str) -> bool:
    """Whether a live stack of this Heat, in any project, still has that resource."""
    if not stack_exists(stack_id):
        return False
    rows = resource_objects.Resource.get_all_active_by_stack(admin(), stack_id)
    return any(row.uuid == resource_uuid for row in rows.values())


def data_of_holders(physical_id: str, key: str) -> dict[str, str]:
    """By uuid, that data value of each live resource with this id, in any project."""
    rows = resource_objects.Resource.get_all_by_physical_resource_id(admin(), physical_id)
    return {
        row.uuid: entry.value
        for row in rows
        if (row.action, row.status) != ("DELETE", "COMPLETE")
        for entry in row.data
        if entry.key == key and not entry.redact
    }
