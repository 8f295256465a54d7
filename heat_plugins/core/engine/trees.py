"""Whether a resource is in a tree of stacks that holds our types. Other stacks are left alone."""

import dataclasses
import functools
import json
from collections.abc import Callable

from heat.db import models
from heat.engine import environment, resources

from heat_plugins.core import ledger, shared
from heat_plugins.core.engine import database

#: Answers that an engine process remembers.
REMEMBERED = 4096


@dataclasses.dataclass(frozen=True)
class Place:
    project: str
    root_id: str
    #: A resource that waits for a stack is never on the level of that stack's resources.
    level: tuple[int, bool]


def place_if_ours(resource_id: int) -> Place | None:
    stack, row = models.Stack, models.Resource
    columns = row.root_stack_id, stack.id, stack.nested_depth, stack.raw_template_id
    with database.query(*columns) as rows:
        found = rows.select_from(row).filter_by(id=resource_id)
        found = found.join(stack, stack.id == row.stack_id).first()
    if found is None:
        return None
    [root] = database.stack_rows([found.root_stack_id or found.id])
    names_ours = _remembered(_names_ours)
    if not (
        names_ours(root.template)
        or names_ours(found.raw_template_id)
        or _remembered(_has_ours)(root.id, found.raw_template_id)
    ):
        return None
    return Place(root.project, root.id, (found.nested_depth or 0, root.may_have_a_caller))


def _remembered(question: Callable[..., bool]) -> Callable[..., bool]:
    return shared.get(question, lambda: functools.lru_cache(REMEMBERED)(question))


def _has_ours(root_id: str, as_of_template: int) -> bool:
    """For a delete, or an update that drops our last resource."""
    return database.tree_has_data(root_id, ledger.KEY)


def _names_ours(template_id: int) -> bool:
    """A create has no data yet, and its nested stacks are still only text."""
    with database.query(models.RawTemplate.template, models.RawTemplate.environment) as rows:
        stored = rows.filter_by(id=template_id).first()
    files, names = database.files_of(template_id), _our_names()
    texts = json.dumps([*(stored or ())], default=str), *(files[it] or "" for it in files)
    return any(name in text for text in map(str, texts) for name in names)


def _our_names() -> set[str]:
    """The names of our types, and those that the operator's environment maps to them."""
    registry = resources.global_env().registry._registry
    entries = {
        name: it.value for name, it in registry.items() if isinstance(it, environment.ResourceInfo)
    }
    names = {name for name, it in entries.items() if hasattr(it, "TYPE_NAME")}
    # An environment can map a whole family with a wildcard.
    names |= {"OS::MAAS::"}
    aliases = (
        name for name, it in entries.items() if isinstance(it, str) and it.startswith(tuple(names))
    )
    return names | {name.rstrip("*") for name in aliases}
