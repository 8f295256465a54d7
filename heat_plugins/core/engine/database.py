"""Reading Heat's database, for what a resource is not told."""

import collections
import contextlib
import dataclasses
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from heat.common import context as heat_context
from heat.common import service_utils
from heat.db import api as db_api
from heat.db import models, types
from heat.engine import template
from heat.objects import event as event_objects
from heat.objects import resource as resource_objects
from heat.objects import stack as stack_objects
from heat.objects import stack_lock

from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError

#: Seconds after which the holder of a stack's lock is taken to have died.
LOCK_LIFE = 180
_LOCK_HOLDER = "heat-plugins-"


def _admin() -> Any:
    """Heat's own admin context would replace the thread's, which names the request in the log."""
    return heat_context.RequestContext(is_admin=True, overwrite=False)


def stack_exists(stack_id: str) -> bool:
    """Whether this Heat has a live stack with that id, in any project."""
    return stack_objects.Stack.get_by_id(_admin(), stack_id) is not None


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
    def is_complete(self) -> bool:
        return self.status == "COMPLETE"

    @property
    def newest_template(self) -> int:
        return max(self.template, self.previous_template or 0)


def stack_and_parents(stack_id: str) -> list[StackRow]:
    """As the database has them now, from the stack up to its root."""
    context, rows = _admin(), list[StackRow]()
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
    rows = resource_objects.Resource.get_all_by_physical_resource_id(_admin(), stack.id)
    return next((row for row in rows if row.stack_id == stack.parent), None)


def is_awaited_by_parent(stack: StackRow, parent: StackRow) -> bool:
    """Whether the nested stack's operation is part of one of its parent's."""
    row = _resource_in_parent(stack)
    # The parent stores the stack's id only after it has asked for the create.
    return not parent.is_complete if row is None else row.status == "IN_PROGRESS"


def failed_a_check_in_parent(stack: StackRow) -> bool:
    """Whether a check of the parent, and not ``mark unhealthy``, found this stack at fault."""
    row = _resource_in_parent(stack)
    failed = row is not None and (row.action, row.status) == ("CHECK", "FAILED")
    # Heat 22 gives only the path of the resource that failed.
    signs = ("CHECK failed", f"resources.{stack.name_in_parent}.resources.")
    return failed and any(sign in row.status_reason for sign in signs)


def _own_events(root_stack_id: str, actions: list[str]) -> list[tuple[str, str]]:
    """The states that the stack itself has been in, oldest first."""
    events = event_objects.Event.get_all_by_stack(
        _admin(),
        root_stack_id,
        filters={"physical_resource_id": root_stack_id, "resource_action": actions},
    )
    return [(it.resource_action, it.resource_status) for it in sorted(events, key=lambda e: e.id)]


def adoption_failed(root_stack_id: str) -> bool:
    """Whether ``stack adopt`` failed, and no update has completed since. Only events remember."""
    states = _own_events(root_stack_id, ["ADOPT", "UPDATE"])
    return ("ADOPT", "FAILED") in states and ("UPDATE", "COMPLETE") not in states


def last_update_completed(root: StackRow) -> bool:
    """A check or a resume hides how the last change of the template ended."""
    changes, state = ["CREATE", "UPDATE", "ADOPT", "ROLLBACK", "DELETE"], (root.action, root.status)
    states = [state] if root.action in changes else _own_events(root.id, changes)
    return states[-1:] in ([(action, "COMPLETE")] for action in changes[:3])


def files_of(stack: StackRow) -> Mapping[str, str]:
    return template.Template.load(_admin(), stack.template).files


@contextlib.contextmanager
def locked_root(stack_id: str) -> Iterator[StackRow]:
    """The root of the stack's tree, with a lock that convergence does not use for updates."""
    context, root = _admin(), stack_and_parents(stack_id)[-1]
    ours = f"{_LOCK_HOLDER}{clock.now():.6f}"
    if holder := stack_lock.StackLock.create(context, root.id, ours):
        if holder.startswith(_LOCK_HOLDER):
            lives = clock.now() - float(holder.removeprefix(_LOCK_HOLDER)) < LOCK_LIFE
        else:
            lives = service_utils.engine_alive(context, holder)
        if lives or stack_lock.StackLock.steal(context, root.id, holder, ours) is not None:
            raise PluginError(f"stack {root.name} is busy with another request; try again")
    try:
        yield stack_and_parents(root.id)[0]
    finally:
        stack_lock.StackLock.release(context, root.id, ours)


_reading = threading.local()
#: Characters of JSON from which decoding costs more than comparing.
_LARGE = 50_000


@contextlib.contextmanager
def reading_only() -> Iterator[None]:
    """Decode a large value once, for resources that are loaded here and never changed.

    Heat's query repeats a resource's properties beside each data value, and decodes every copy.
    """
    types.loads = _loads
    _reading.decoded = {}
    try:
        yield
    finally:
        _reading.decoded = None


def _loads(text: str, original: Any = types.loads) -> Any:
    decoded = getattr(_reading, "decoded", None)
    if decoded is None or len(text) < _LARGE:
        return original(text)
    if text not in decoded:
        decoded[text] = original(text)
    return decoded[text]


# For the same reason, these read only the columns that they need.


@contextlib.contextmanager
def _query(*columns: Any) -> Iterator[Any]:
    with db_api.context_manager.reader.using(_admin()) as session:
        yield session.query(*columns)


def tree_has_data(stack_id: str, key: str) -> bool:
    """Whether any resource of the stack's whole tree has this data value."""
    root = stack_and_parents(stack_id)[-1].id
    with _query(models.ResourceData.id) as data:
        found = data.filter_by(key=key).join(models.Resource).filter_by(root_stack_id=root)
        return found.first() is not None


def resource_rows(stack_id: str) -> list[Any]:
    names = "id uuid name action status current_template_id replaced_by created_at updated_at"
    with _query(*(getattr(models.Resource, name) for name in names.split())) as rows:
        return rows.filter_by(stack_id=stack_id).all()


def updated_rows(stack: Any) -> set[int]:
    """The ids of the resources that the stack's operation keeps or replaces."""
    edges = (stack.current_deps or {}).get("edges", ())
    return {node[0] for edge in edges for node in edge if node and node[1]}


def unsettled_resources(root_stack_id: str) -> dict[int, str]:
    """By row id, the names of the tree's resources that are failed or in progress."""
    with _query(models.Resource.id, models.Resource.name) as rows:
        rows = rows.filter_by(root_stack_id=root_stack_id)
        return dict(rows.filter(models.Resource.status != "COMPLETE").all())


def keys_of_namesakes(stack_id: str, name: str, prefix: str) -> set[str]:
    with _query(models.ResourceData.key) as keys:
        keys = keys.filter(models.ResourceData.key.startswith(prefix)).join(models.Resource)
        return {key for (key,) in keys.filter_by(stack_id=stack_id, name=name)}


def data_in_project(project: str, prefix: str) -> dict[int, dict[str, str]]:
    """By row id, the unencrypted values under this prefix of every live resource of a project."""
    data, found = models.ResourceData, collections.defaultdict[int, dict[str, str]](dict)
    with _query(data.resource_id, data.key, data.value, data.redact) as rows:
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
    return {row.uuid: data for row, data in namesakes(stack_id, name, _admin())}


def resource_exists(stack_id: str, resource_uuid: str) -> bool:
    """Whether a live stack of this Heat, in any project, still has that resource."""
    if not stack_exists(stack_id):
        return False
    rows = resource_objects.Resource.get_all_active_by_stack(_admin(), stack_id)
    return any(row.uuid == resource_uuid for row in rows.values())


def data_of_holders(physical_id: str, key: str) -> dict[str, str]:
    """By uuid, that data value of each live resource with this id, in any project."""
    rows = resource_objects.Resource.get_all_by_physical_resource_id(_admin(), physical_id)
    return {
        row.uuid: entry.value
        for row in rows
        if (row.action, row.status) != ("DELETE", "COMPLETE")
        for entry in row.data
        if entry.key == key and not entry.redact
    }
