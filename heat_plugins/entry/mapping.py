"""What Heat asks of a plugin module."""

from typing import Any

from oslo_log import log

from heat_plugins import catalog
from heat_plugins.core.engine import patches, rules, scaling
from heat_plugins.core.engine.patches import Patch
from heat_plugins.core.fleet.wiping import holds_a_machine
from heat_plugins.maas import constraints
from heat_plugins.preview import admission, dry_run

LOG = log.getLogger(__name__)


PATCHES = (
    *patches.PATCHES,
    Patch("plans", dry_run.install),
    Patch("admission", admission.install, guards=True),
    Patch("scaling groups", lambda: scaling.count_failed_members(holds_a_machine), guards=True),
)


def types_under_policy() -> dict[str, Any]:
    """Every type, or none if Heat does not take the rules that restrict them."""
    types = catalog.resource_types()
    try:
        rules.register_rules(catalog.policy_rules())
    except Exception:
        LOG.exception("heat-plugins could not register its policy, so its types are disabled")
        return {}
    return types


def resource_mapping() -> dict[str, Any]:
    if types := types_under_policy():
        # These import Heat's engine, which needs eventlet unless heat-engine has chosen threads.
        patches.install(PATCHES)
    return types


def constraint_mapping() -> dict[str, Any]:
    return constraints.MAPPING
