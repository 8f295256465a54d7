"""Asking one resource what an update or a delete would do to its machines."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from heat_plugins.core import retry
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.plan import Action, Cause, Change
from heat_plugins.core.fleet.wiping import Wiping
from heat_plugins.core.resource import Reconciler


def _or_refusal(read: Callable[[], list[Change]]) -> list[Change]:
    try:
        return retry.read(read)
    except (PluginError, ValueError) as error:
        if isinstance(error, PluginError) and error.transient:
            raise
        return [Change.refusal(error)]


def of_update(
    resource: Any, after: Any, unknown: Mapping[str, str], preceded_by: str | None, *, grows: bool
) -> list[Change]:
    """``preceded_by`` names a resource that changes MAAS first, and so may avert a refusal.

    If it ``grows``, it is planned without its new machines, so its ``min_count`` may seem too high.
    """
    exists, wiping = resource.action != resource.INIT, isinstance(resource, Wiping)

    def read() -> list[Change]:
        resource.take_up(after, {*unknown, "min_count"} if grows else unknown)
        if wiping and not exists and any(name in unknown for name in resource.NAMED_BY):
            return [Change("", Action.ADD, False, ("its machines are not known yet",), False)]
        return resource.foresee(deleting=False) if wiping else []

    changes = _or_refusal(read)
    causes = {change.cause for change in changes if change.action is Action.REFUSE}
    hidden = None
    if preceded_by and causes - {Cause.NOT_MOVED}:
        changes = [change.possibly(f"unless {preceded_by} sees to it") for change in changes]
        if not unknown:
            hidden = (f"what it does is not known if {preceded_by} averts its refusal",)
        unknown = dict.fromkeys(getattr(resource, "NEVER_NULL", ()), preceded_by) | dict(unknown)
    elif unknown:
        # The values that stand in for the unknown ones may be all that is wrong.
        changes = [it.possibly() if it.action is Action.REFUSE else it for it in changes]
    if not (wiping and exists and unknown and (possible := resource.foresee_unknown(unknown))):
        return changes
    named = {change.machine for change in changes if change.wipes}
    others = [
        dataclasses.replace(change, reasons=hidden or change.reasons)
        for change in possible
        if change.machine not in named
    ]
    return [change.possibly() for change in changes] + others


def of_delete(resource: Any, like: Change, *, retained: bool) -> list[Change]:
    """Each release takes its action, its first reason and its cause from ``like``."""

    def read() -> list[Change]:
        if isinstance(resource, Reconciler):
            resource.verify_service()
        return resource.foresee(deleting=True) if isinstance(resource, Wiping) else []

    resource.begin_preview()
    changes = _or_refusal(read)
    if retained or (isinstance(resource, Wiping) and resource.is_retained):
        kept = dataclasses.replace(like, action=Action.RETAIN, wipes=False)
        return [
            dataclasses.replace(kept, machine=it.machine, system_id=it.system_id)
            for it in changes
            if it.machine
        ]
    return [_explained(it, like) for it in changes]


def _explained(change: Change, like: Change) -> Change:
    reasons = (*like.reasons, *change.reasons)
    if change.action is Action.RELEASE:
        return dataclasses.replace(change, action=like.action, reasons=reasons, cause=like.cause)
    # Where the user has not asked for the delete, a refusal must also say where it comes from.
    unasked = like.action is Action.REPLACE or like.cause is Cause.HOUSEKEEPING
    if unasked and change.cause is Cause.PROTECTED:
        return dataclasses.replace(change, reasons=reasons)
    return change
