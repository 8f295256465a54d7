"""Requests by signal: who may make one, and how one is turned down."""

from typing import Any

from heat.common import exception

from heat_plugins.core import policy
from heat_plugins.core.engine import patches
from heat_plugins.core.errors import PluginError

RESUME = "resume"


class NotApplicable(PluginError):
    """The request has nothing to do in this resource. A command that asks several goes on."""


def as_heats(error: NotApplicable) -> Exception:
    """With a type that Heat's API passes on to the caller."""
    return exception.ResourceActionNotSupported(action=f"{error}, so this request")


def authorize(resource: Any) -> None:
    """Heat lets readers and a stack's own machines signal, and then acts as the stack's owner."""
    signaller, project = patches.signaller(), resource.stack.tenant_id
    if signaller is None:
        raise exception.Forbidden(action="requests whose sender is not known")
    caller = signaller.context
    rules = ["context_is_admin", *["stacks:update_patch"] * (caller.project_id == project)]
    if not any(policy.allows(caller, rule, project) for rule in rules):
        raise exception.Forbidden(action="requests to a stack that you may not update")
