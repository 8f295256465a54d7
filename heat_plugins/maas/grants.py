"""The pools that the operator's policy and heat.conf grant to a Heat user."""

from typing import Any

from heat_plugins.core import policy
from heat_plugins.maas import config
from heat_plugins.maas.access import Access

ANY_POOL = policy.rule(
    "maas:any_pool", policy.ADMIN_ONLY, "Use machines outside the project's project_pools."
)


def access_of(context: Any, region: str | None, project_id: str | None = None) -> Access:
    project_id = project_id or context.project_id
    if policy.allows(context, ANY_POOL.name, project_id):
        return Access(None)
    return Access(config.project_pools(region, project_id))
