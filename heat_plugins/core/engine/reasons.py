"""Setting a resource's status reason, which Heat itself sets only with a new status."""

from typing import Any

from heat.db import models

from heat_plugins.core.engine import database

#: The reason that Heat gives when it has nothing to say.
PLAIN = "state changed"


def replace(resource: Any, reason: str) -> None:
    """It does nothing if the resource has left the state that this copy of it has."""
    with database.transaction(resource.context) as session:
        rows = session.query(models.Resource)
        rows = rows.filter_by(id=resource.id, action=resource.action, status=resource.status)
        rows.update({"status_reason": reason}, synchronize_session=False)
    resource.status_reason = reason
