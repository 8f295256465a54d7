"""Refusing an operation before Heat stores anything of it.

A resource that refuses its own update is left FAILED, the stack keeps the refused template, and a
scaling group drops the member. So the plan is made first, and what it is sure of is refused here.
Whatever gets past is still judged by each resource.
"""

from typing import Any

from heat.common import exception
from oslo_log import log

from heat_plugins.core import clock, consent, ledger
from heat_plugins.core.engine import (
    containers,
    database,
    heat_preview,
    past,
    removals,
    scaling,
    verbs,
)
from heat_plugins.core.engine.operation import with_those_waiting
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.plan import Action, Cause
from heat_plugins.core.fleet.wiping import Wiping, has_a_held_member, holds_a_machine
from heat_plugins.core.listing import summarize
from heat_plugins.core.permit import Permit
from heat_plugins.preview.walk import Entry, plan_stack

LOG = log.getLogger(__name__)

#: Seconds that the plan may take. Heat's API waits 60 for the engine's answer by default.
PATIENCE = 25.0


def install() -> None:
    verbs.before_each_operation(_admit)
    verbs.note_outcomes_before_checks()
    verbs.refuse_to_finish_restores()
    removals.forget_those_withdrawn()


def _admit(stack: Any, template: Any, action: str) -> None:
    own, *above = with_those_waiting(database.stack_rows([stack.id])[0])
    if own.parent is None:
        past.note_outcome(stack, action)
    if any(it.action == "ROLLBACK" for it in above):
        return
    if own.parent is not None:
        if action == "UPDATE" and scaling.is_scaling_group(stack):
            if not above:
                _spare_held_members(stack, template)
            _refuse(_plan(stack, template), None)
    elif action == "DELETE":
        if _has_protect(stack.id):
            _refuse(_plan(stack, template, deleting=True), None)
        consent.begin_delete(stack.id)
    elif action == "RESTORE":
        _refuse(_plan(stack, template), consent.for_verb(action))
    elif action == "UPDATE":
        sent = consent.newly_sent(template.files, database.files_of(own.template))
        # Whoever sends a permit has just seen the plan.
        planned = sent is not None and sent.machines is not None
        dropped = [] if planned or above else past.dropped_parameters(stack, template)
        if not planned:
            _refuse(_plan(stack, template), consent.for_edit(dropped))
        past.note_update(stack, dropped)


def _spare_held_members(stack: Any, template: Any) -> None:
    """An alarm shrinks Heat's own scaling group only if that leaves those and min_size others."""
    if not (held := scaling.members_with(stack.id, has_a_held_member)):
        return
    staying = set(template[template.RESOURCES])
    dropped = scaling.members_with(stack.id, holds_a_machine) - staying
    if dropped and (dropped & held or len(staying - held) < scaling.min_size(stack)):
        raise exception.StackValidationFailed(
            message=f"Not scaling to {len(staying)}: a shrink leaves the held members "
            f"({summarize(sorted(held), ', ')}) and min_size others. Nothing was changed"
        )


def _has_protect(stack_id: str) -> bool:
    ledgers = database.values_in_tree(stack_id, ledger.KEY)
    try:
        return any(ledger.decode(row.value).get("protect") for row in ledgers)
    except PluginError:
        return False  # The resource itself refuses data that it cannot read.


def _may_hold_machines(item: Any) -> bool:
    return isinstance(item, Wiping) or containers.holds_a_stack(type(item))


def _plan(stack: Any, template: Any, *, deleting: bool = False) -> list[Entry]:
    with verbs.taking_time(stack):
        return _entries(stack, template, deleting=deleting)


def _entries(stack: Any, template: Any, *, deleting: bool) -> list[Entry]:
    try:
        if not any(map(_may_hold_machines, heat_preview.Stored(stack).rest())):
            return []
        new = heat_preview.copy_for(stack, template)
        plan = plan_stack(stack, new, deleting=deleting, deadline=clock.now() + PATIENCE)
    except PluginError as error:
        LOG.info("Stack %s goes on without a plan: %s", stack.name, error)
        return []
    except Exception:
        LOG.exception("Could not plan stack %s", stack.name)
        return []
    return [entry for entry in plan.entries if entry.can_wipe]


def _refuse(entries: list[Entry], permit: Permit | None) -> None:
    """``permit`` is given for an operation of Heat's own clients."""
    objections = [(it, words) for it in entries if (words := _objection(it, permit))]
    if not objections:
        return
    (first, words), *others = objections
    if names := [it.change.machine or it.resource for it, other in others if other != words]:
        words += f" (likewise {summarize(names, ', ')})"
    raise exception.StackValidationFailed(message=f"{first.resource}: {words}. Nothing was changed")


def _objection(entry: Entry, permit: Permit | None) -> str | None:
    change = entry.change
    if change.action is Action.REFUSE:
        # Another resource of the same update may free what is unavailable now.
        final = change.certain and change.cause is not Cause.UNAVAILABLE
        return "; ".join(change.reasons) if final else None
    if permit is None or not change.wipes:
        return None
    if change.cause is Cause.HOUSEKEEPING:
        return (
            f"{change.machine} would be released, which nobody has asked for: {change.reasons[0]}"
        )
    if change.certain and not permit.covers(change.system_id):
        return f"{permit.objection(change.machine)}; {permit.remedy}"
    return None
