"""Who has asked for an operation, in the words of events, logs and MAAS's comments."""

from typing import Any

from heat.engine import stack as heat_stack

from heat_plugins.core.engine import scaling
from heat_plugins.core.engine.database import StackRow

ALARM = "an alarm"


def user_of(context: Any) -> str:
    name = context.user_name or context.username or context.trustor_user_id or context.user_id
    return f"user {name}"


def of_stack(context: Any, top: StackRow) -> str:
    """Only an alarm updates the members of a scaling group while the group's own stack rests."""
    on_its_own = top.parent is not None and top.action == "UPDATE"
    if on_its_own and scaling.is_scaling_group(heat_stack.Stack.load(context, stack_id=top.id)):
        return ALARM
    return user_of(context)
