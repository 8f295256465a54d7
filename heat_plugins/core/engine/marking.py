"""Telling ``mark unhealthy`` from a failed check, which are one state to Heat.

Only a mark is a user's word that something should be replaced. It is noted with the count that Heat
raises whenever it locks the resource, so it lapses with the next check or update.
"""

from typing import Any

from heat.db import api as db_api

from heat_plugins.core.engine import database

KEY = "heat_plugins.marked"


def note(resource_id: int) -> None:
    count = database.resource_row(resource_id).atomic_key
    db_api.resource_data_set(database.admin(), resource_id, KEY, str(count))


def is_marked(resource_id: int) -> bool:
    row = database.resource_row(resource_id)
    failed = row is not None and (row.action, row.status) == ("CHECK", "FAILED")
    return failed and database.value_of(resource_id, KEY) == str(row.atomic_key)


def failed_a_check(resource: Any) -> bool:
    """For a resource or its row."""
    return (resource.action, resource.status) == ("CHECK", "FAILED") and not is_marked(resource.id)
