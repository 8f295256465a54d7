"""Loading a resource that has many members.

Heat's queries join a resource to both its data and its properties, so the properties come once for
each data value. Both grow with a group, and the reply would grow with its square. So the members'
values are left out of the join, and read in the same transaction by a query of their own. Other
resources have no such values, and need no further query.
"""

import threading
from collections.abc import Mapping
from typing import Any

from heat.db import api as db_api
from heat.db import models
from sqlalchemy import orm

from heat_plugins.core import ledger
from heat_plugins.core.engine import patches

#: Each returns one row, None, or a dictionary of rows.
_QUERIES = (
    "_resource_get",
    "resource_get_by_name_and_stack",
    "resource_get_all_by_stack",
    "resource_get_all_active_by_stack",
    "resource_get_all_by_root_stack",
)
_thread = threading.local()


def install() -> None:
    patches.wrap(orm, "joinedload", _join)
    for name in _QUERIES:
        patches.wrap(db_api, name, _query)


def _join(original: Any, *path: Any, **options: Any) -> Any:
    """It changes nothing outside ``_query``, so no caller is left with a part of the data."""
    if getattr(_thread, "completes", False) and len(path) == 1 and path[0] is models.Resource.data:
        others = ~models.ResourceData.key.startswith(ledger.MEMBERS_PREFIX, autoescape=True)
        return original(models.Resource.data.and_(others), **options)
    return original(*path, **options)


def _query(original: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
    with db_api.context_manager.reader.using(context) as session:
        _thread.completes = True
        try:
            found = original(context, *args, **kwargs)
        finally:
            _thread.completes = False
        rows = found.values() if isinstance(found, Mapping) else filter(None, [found])
        _complete(session, [row for row in rows if _is_ours(row)])
        return found


def _is_ours(row: Any) -> bool:
    """A resource writes its ledger before its first member. Some queries load no data at all."""
    return any(value.key == ledger.KEY for value in vars(row).get("data", ()))


def _complete(session: Any, rows: list[Any]) -> None:
    data: dict[int, list[Any]] = {row.id: [] for row in rows}
    values = models.ResourceData
    for value in session.query(values).filter(values.resource_id.in_(data)) if data else ():
        data[value.resource_id].append(value)
    for row in rows:
        orm.attributes.set_committed_value(row, "data", data[row.id])
