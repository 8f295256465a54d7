"""The other resources of a stack: as the new template has them, and as they are stored."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from heat.common import exception, service_utils
from heat.db import api as db_api
from heat.db import models
from heat.engine import function

from heat_plugins.core import nulls, validation
from heat_plugins.core.engine import database, lease

MOVED_FROM = "moved_from"


class Template:
    """The stack's newest template. It is read once for each copy of the stack."""

    def __init__(self, definition: Any) -> None:
        self._definition = definition
        self.names: set[str] = definition.enabled_rsrc_names()
        #: In a dry run: whether a snippet refers to something that the update changes.
        self.will_change: Callable[[Any], bool] = lambda snippet: False
        #: Once the order of its resources is worked out: whose members each of them may take.
        self.links: dict[str, list[str]] | None = None

    @classmethod
    def of(cls, stack: Any) -> "Template":
        kept = vars(stack.defn)
        if "heat_plugins" not in kept:
            kept["heat_plugins"] = cls(stack.defn)
        return kept["heat_plugins"]

    def kind(self, name: str) -> Any:
        """Its class. None if there is no such resource, or if it only has an ``external_id``."""
        if name not in self.names:
            return None
        definition = self._definition.resource_definition(name)
        with contextlib.suppress(exception.HeatException):
            if definition.external_id() is None:
                registry = self._definition.env.registry
                return registry.get_class_to_instantiate(definition.resource_type, name)
        return None

    def snippets(self, name: str, keys: Iterable[str]) -> dict[str, Any]:
        given = nulls.given(self._definition.resource_definition(name).properties({}))
        return {key: given[key] for key in keys if key in given}

    @functools.cached_property
    def sources(self) -> dict[str, list[str]]:
        """The ``moved_from`` of each resource that has one, by its name in alphabetical order."""
        found = {}
        for name in sorted(self.names):
            # Validation says what is wrong with it.
            with contextlib.suppress(ValueError, TypeError, exception.HeatException):
                snippet = self.snippets(name, [MOVED_FROM]).get(MOVED_FROM)
                if snippet and not validation.needs_a_resource(snippet):
                    found[name] = list(map(str, function.resolve(snippet) or ()))
        return found

    def values(self, name: str, keys: Collection[str]) -> dict[str, Any] | None:
        """Those properties of the resource, unless one needs a resource that has not answered."""
        snippets = self.snippets(name, keys)
        if self.will_change(snippets) or any(
            self._definition[it.name].action == "INIT" for it in function.dependencies(snippets)
        ):
            return None
        schema = self.kind(name).properties_schema
        properties = self._definition.resource_definition(name).properties(schema)
        return {key: properties[key] for key in keys if key in schema}


@dataclasses.dataclass
class Row:
    """A resource as Heat's database has it, with its unencrypted data."""

    id: int
    name: str
    action: str
    status: str
    physical_id: str | None
    template: int | None
    engine: str | None
    values: dict[str, str] = dataclasses.field(default_factory=dict)
    #: Set while the row is locked, and so may be written.
    context: Any = None

    def data(self) -> dict[str, str]:
        return self.values

    def data_set(self, key: str, value: str, redact: bool = False) -> None:
        db_api.resource_data_set(self.context, self.id, key, value, redact)
        self.values[key] = value

    def data_delete(self, key: str) -> bool:
        if found := self.values.pop(key, None) is not None:
            db_api.resource_data_delete(self.context, self.id, key)
        return found

    @property
    def holders(self) -> tuple[str | None, str | None]:
        """The engine of the action that holds it, and the lease of a request."""
        return self.engine, self.values.get(lease.KEY)

    def is_at_work(self, context: Any) -> bool:
        if self.engine and any(service_utils.engine_alive(context, self.engine) for _ in range(2)):
            return True
        held = lease.Lease.load(self.values.get(lease.KEY))
        return held is not None and held.is_live(context)

    def fence(self) -> None:
        """End the hold of an engine that was taken for dead, in case it wakes."""
        self.data_delete(lease.KEY)
        if self.engine:
            with database.transaction(self.context) as session:
                rows = session.query(models.Resource).filter_by(id=self.id)
                rows.update({"atomic_key": models.Resource.atomic_key + 1})


_COLUMNS = "id name action status physical_resource_id current_template_id engine_id"


def _read(select: Any) -> list[Row]:
    """In one statement, so that a member that is moving is seen in exactly one place."""
    data, found = models.ResourceData, dict[int, Row]()
    columns = [getattr(models.Resource, name) for name in _COLUMNS.split()]
    select = select.with_entities(*columns, data.key, data.value, data.redact)
    for *fields, key, value, redacted in select.outerjoin(data).order_by(models.Resource.id):
        row = found.setdefault(fields[0], Row(*fields))
        if key is not None and not redacted:
            row.values[key] = value
    return list(found.values())


def rows(stack_id: str | None, names: Collection[str] | None = None) -> list[Row]:
    """Oldest first. One that was deleted in the stack's present operation is still among them."""
    if stack_id is None:
        return []
    with database.query(models.Resource) as select:
        select = select.filter_by(stack_id=stack_id)
        return _read(select if names is None else select.filter(models.Resource.name.in_(names)))


def values_by_name(stack_id: str | None, key: str) -> list[tuple[str, str]]:
    """That data value of each resource that has it."""
    with database.query(models.Resource.name, models.ResourceData.value) as select:
        select = select.select_from(models.Resource).filter_by(stack_id=stack_id)
        return list(select.join(models.ResourceData).filter_by(key=key))


@contextlib.contextmanager
def locked(context: Any, row_ids: Collection[int]) -> Iterator[Mapping[int, Row]]:
    """One transaction, in which no action and no request can begin on these resources."""
    with database.transaction(context) as session:
        chosen = models.Resource.id.in_(row_ids)
        # In a fixed order, as two resources may take members from each other.
        in_order = session.query(models.Resource.id).filter(chosen).order_by(models.Resource.id)
        in_order.with_for_update().all()
        found = _read(session.query(models.Resource).filter(chosen))
        yield {row.id: dataclasses.replace(row, context=context) for row in found}
