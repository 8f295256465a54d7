"""What Heat asks of a plugin module. An exception from here would keep the engine from starting."""

from typing import Any

from oslo_log import log

from heat_plugins import catalog, patch_table
from heat_plugins.core.engine import patches

LOG = log.getLogger(__name__)


def resource_mapping() -> dict[str, Any]:
    types, broken = catalog.load()
    for module, error in broken.items():
        LOG.error("heat-plugins could not load %s, so its types are off: %r", module, error)
    patches.install(patch_table.PATCHES)
    return {name: kind for name, kind in types.items() if patches.allow_type(name)}


def constraint_mapping() -> dict[str, Any]:
    try:
        from heat_plugins.maas import constraints
    except Exception as error:
        LOG.error("heat-plugins could not load its constraints, so they are off: %r", error)
        return {}
    return constraints.MAPPING
