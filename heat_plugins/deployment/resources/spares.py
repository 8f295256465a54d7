"""The spare: a Deployment that Heat made as a replacement, and then passed over as it had failed.

Heat goes back to the resource before it, and deletes the spare as the next update starts, before
anyone has judged that update's template. So a spare waits until the resource that stands in its
place is complete, or has found that it needs the spare's machine and can install on it.
"""

from typing import Any

from heat_plugins.core import clock, ledger
from heat_plugins.core.engine import database
from heat_plugins.core.fleet import members
from heat_plugins.core.properties import Properties
from heat_plugins.core.resource import Reconciler
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.apply import allocator, observe
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import safeguards
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.provenance import Provenance, with_promises

#: The ledger key of a replacement that waits for a spare's machine. It holds the operation's id.
NEEDS_SPARE = "needs_spare"
#: Seconds between looks, and for Heat to begin the delete of a spare. It may have put that last.
LOOK_EVERY, DELETE_BEGINS_WITHIN = 1.0, 15.0


def await_turn(spare: Reconciler) -> Steps[bool]:
    """At once for any other delete. Returns whether the resource in its place has ``protect``."""
    updated = database.updated_rows(spare.stack)
    if spare.id in updated or not any(row.id in updated for row in _namesakes(spare)):
        return False
    while True:
        ledgers = {uuid: ledger.decode(it.get(ledger.KEY)) for uuid, it in _data(spare).items()}
        for row in _namesakes(spare):
            entries = ledgers.get(row.uuid, {})
            complete = row.status == spare.COMPLETE and row.action not in (spare.INIT, spare.DELETE)
            waiting = entries.get(NEEDS_SPARE) == spare.operation.id
            if row.current_template_id == spare.stack.t.id and (complete or waiting):
                return bool(entries.get("protect"))
        yield from spare.operation.while_current(pause(LOOK_EVERY))


def properties_in_its_place(replaced: Reconciler) -> Properties | None:
    """Those of the Deployment that the stack's operation has put in this one's place."""
    for row in _namesakes(replaced):
        if row.current_template_id == replaced.stack.t.id and row.action != replaced.INIT:
            with database.loaded(replaced.context, row.id) as other:
                if type(other) is type(replaced) and other.ledger.get("specs"):
                    return other.last_complete
    return None


def reclaim(replacement: Reconciler, context: Context) -> Steps[None]:
    """For a resource with no machine yet: have a spare released, if no other machine will do."""
    updated, data = database.updated_rows(replacement.stack), _data(replacement)
    holdings = {
        row.id: state
        for row in _namesakes(replacement)
        for state in members.states_in(data.get(row.uuid, {}), MemberState)
        if row.id not in updated and state.system_id and not state.adopted
    }
    for row_id, state in holdings.items():
        if machine := _needed(context, state):
            new = MemberState(0)
            catalog = observe.catalog(context.maas, context.spec, wiping=True, on=[(new, machine)])
            safeguards.prove_machine(context.spec, new, machine, catalog)
            replacement.ledger.put(**{NEEDS_SPARE: replacement.operation.id})
            yield from _await_delete(replacement, row_id)
            replacement.ledger.put(**{NEEDS_SPARE: None})


def _needed(context: Context, state: MemberState) -> Machine | None:
    maas, spec = context.maas, context.spec
    found = with_promises(maas, machines.by_ids(maas, [state.system_id]))
    if spec.protect or not found or Provenance.on(found[0]).stack != context.provenance.stack:
        return None
    if not spec.size.named:
        return None if allocator.free_machines(maas, spec, ()) else found[0]
    [name] = spec.size.named
    # One that has served passes to the replacement as it is.
    inherited = state.served and found[0].status is Status.DEPLOYED
    named = spec.access.resolve(maas, name).system_id == state.system_id
    return found[0] if named and not inherited else None


def _await_delete(replacement: Reconciler, row_id: int) -> Steps[None]:
    patience = clock.now() + DELETE_BEGINS_WITHIN
    while row := next((row for row in _namesakes(replacement) if row.id == row_id), None):
        deleting = row.action == replacement.DELETE
        if deleting and row.status == replacement.COMPLETE:
            return
        if not (deleting and row.status == replacement.IN_PROGRESS) and clock.now() >= patience:
            return
        yield from replacement.operation.while_current(pause(LOOK_EVERY))


def _namesakes(resource: Reconciler) -> list[Any]:
    rows = database.resource_rows(resource.stack.id)
    return [row for row in rows if row.name == resource.name and row.id != resource.id]


def _data(resource: Reconciler) -> dict[str, dict[str, str]]:
    return database.data_of_namesakes(resource.stack.id, resource.name)
