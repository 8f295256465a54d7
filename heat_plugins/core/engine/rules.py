"""Our policy rules among Heat's own."""

from collections.abc import Iterable
from typing import Any

from heat.common import policy as heat_policy
from heat.policies import resource_types


def register_rules(rules: Iterable[Any]) -> None:
    """Heat ignores a policy for a type whose rule is not in this list when enforcers are made."""
    known = {rule.name for rule in resource_types.resource_types_policies}
    resource_types.resource_types_policies.extend(r for r in rules if r.name not in known)


def new_enforcer() -> Any:
    """An oslo.policy enforcer with Heat's rules, ours, and the operator's policy file."""
    return heat_policy.ResourceEnforcer().enforcer
