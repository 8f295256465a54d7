"""Reading resource data across all projects, for what one stack must know of the others."""

from typing import Any

from heat.db import models

from heat_plugins.core.engine.database import query


def values_containing(prefix: str, text: str) -> list[Any]:
    """The data values under this prefix that hold the text, of resources that are not deleted."""
    data, row = models.ResourceData, models.Resource
    with query(data.resource_id, row.root_stack_id, data.key, data.value) as rows:
        rows = rows.filter(data.key.startswith(prefix), data.value.contains(text))
        rows = rows.join(row, row.id == data.resource_id)
        return rows.filter((row.action != "DELETE") | (row.status != "COMPLETE")).all()
