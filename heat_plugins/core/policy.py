"""Who may use a type. Heat checks only the name in the template, so resources check too."""

from collections.abc import Iterable
from typing import Any

from oslo_policy import policy

from heat_plugins.core import shared
from heat_plugins.core.engine import rules
from heat_plugins.core.errors import Denied

ADMIN_ONLY = "role:admin"
ANYONE = "@"


def may_replace(resource: Any) -> bool:
    return "replace" not in resource.stack.env.registry.get_rsrc_restricted_actions(resource.name)


def rule(name: str, default: str, description: str) -> Any:
    return policy.RuleDefault(name, default, description=description)


def type_rules(type_name: str, default: str) -> list[Any]:
    """The type's own rule and its family's wildcard; Heat wants both to pass."""
    family = type_name.rpartition("::")[0] + "::*"
    return [
        rule(f"resource_types:{type_name}", default, f"Use {type_name}."),
        rule(f"resource_types:{family}", ANYONE, f"Use any of {family}, besides its own rule."),
    ]


def allows(context: Any, name: str, project_id: str | None = None) -> bool:
    """Judge by roles and project alone: Heat sets ``is_admin`` for reasons of its own."""
    enforcer = shared.get("policy", rules.new_enforcer)
    credentials = dict(context.to_policy_values()) | {"is_admin": False}
    target = {"project_id": project_id or context.project_id}
    try:
        return bool(enforcer.authorize(name, target, credentials))
    except policy.PolicyNotRegistered:
        return False


def require(context: Any, rules: Iterable[Any], what: str, project_id: str | None = None) -> None:
    for each in rules:
        if not allows(context, each.name, project_id):
            raise Denied(f"you are not authorized to use {what} (policy rule {each.name})")
