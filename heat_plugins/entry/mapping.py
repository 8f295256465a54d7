"""What Heat asks of a plugin module."""

from typing import Any

from oslo_log import log

from heat_plugins import catalog
from heat_plugins.core.engine import patches, rules
from heat_plugins.maas import constraints
from heat_plugins.preview import dry_run

LOG = log.getLogger(__name__)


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
        dry_run.install()
        patches.remember_signallers()
    return types


def constraint_mapping() -> dict[str, Any]:
    return constraints.MAPPING
