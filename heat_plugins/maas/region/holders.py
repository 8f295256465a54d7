"""Which Heat resource holds an object, for the many on which MAAS keeps no mark."""

from typing import Any

from heat.common import context
from heat.objects import resource as resource_objects

from heat_plugins.core import ledger


def other_holder(resource: Any, physical_id: str, claim: str) -> str | None:
    """The mark of another resource of this Heat, in any project, whose ledger has the claim."""
    admin = context.get_admin_context()
    for row in resource_objects.Resource.get_all_by_physical_resource_id(admin, physical_id):
        if row.uuid == resource.uuid or (row.action, row.status) == ("DELETE", "COMPLETE"):
            continue
        for entry in row.data:
            if entry.key == ledger.KEY and not entry.redact:
                entries = ledger.decode(entry.value)
                if entries.get("claim") == claim and not entries.get("adopting"):
                    return str(entries["mark"])
    return None
