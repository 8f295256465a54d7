"""What enlistment would do to one machine, found by reading alone."""

from heat_plugins.core import holders, ownership
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.core.protocol import Change
from heat_plugins.maas import occupancy
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status, Transition
from heat_plugins.maas.enlistment import commissioning, entry, rules
from heat_plugins.maas.enlistment.lifecycle import Enlistment, found_unmarked
from heat_plugins.maas.enlistment.settings import Settings
from heat_plugins.maas.provenance import Provenance
from heat_plugins.maas.storage import layout
from heat_plugins.maas.storage import spec as storage_spec


def bring_up(it: Enlistment) -> list[Change]:
    """Raises what the update would be refused with."""
    settings = Settings.parse(it.wanted)
    machine = machines.read(it.maas, it.system_id) if it.system_id else None
    if machine is None:
        if not (found := entry.matching(it.maas, [[settings.hostname, settings.mac]])):
            return [
                Change(settings.hostname or settings.mac or "", "ADD", False, ("it is enlisted",))
            ]
        machine = entry.the_one(found, settings.mac, it.access)
    ours = entry.mark_on(machine) == it.mark
    if machine.system_id == it.system_id and rules.stays_adopted(it.ledger, it.wanted["if_exists"]):
        return []
    if not ours:
        holder = holders.holder_by_mark(entry.mark_on(machine), it.mark)
        ownership.acquire(found_unmarked(machine), it.wanted["if_exists"], holder=holder)
    if it.wanted["if_exists"] == IfExists.ADOPT and not (ours and it.relation is Relation.MADE):
        return []
    if wipes := _wipes(it, machine):
        return [Change(machine.hostname, "REINSTALL", True, wipes)]
    if not ours:
        return [Change(machine.hostname, "TAKE_OVER", False)]
    differences = tuple(it.differences(machine))
    return [Change(machine.hostname, "CONFIGURE", False, differences)] if differences else []


def _wipes(it: Enlistment, machine: Machine) -> tuple[str, ...]:
    if it.unhealthy:
        rules.require_commissioning_allowed(machine, may_replace=it.may_replace)
        if occupancy.in_use(machine):
            raise rules.too_busy_to_commission(machine)
        return ("it is marked unhealthy, and is commissioned again",)
    if machine.status in (Status.NEW, *commissioning.FAILED) or not it.wanted["storage"]:
        return ()
    storage = storage_spec.parse(it.wanted["storage"])
    assert storage is not None
    if machine.status in Transition.COMMISSION.working:
        # The update waits for it, and lays the storage out if it is not as it should be.
        changed = it.ledger.get("storage") != storage.digest
        return (rules.STORAGE_IS_REPLACED,) if changed else ()
    layout.require_possible(machine, storage, it.ledger)
    rules.require_storage_allowed(machine, storage, it.ledger, may_replace=it.may_replace)
    return (rules.STORAGE_IS_REPLACED,) if layout.is_due(machine, storage, it.ledger) else ()


def take_down(it: Enlistment) -> list[Change]:
    machine = machines.read(it.maas, it.system_id) if it.system_id else None
    if machine is None:
        return []
    if entry.mark_on(machine) != it.mark or not rules.is_deleted(it.ledger, going_back=False):
        return [Change(machine.hostname, "RETAIN", False)]
    deleted = Change(machine.hostname, "RELEASE", True, ("it is deleted from MAAS",))
    if not rules.is_too_busy_to_delete(machine):
        return [deleted]
    if Provenance.on(machine).mark:
        return [deleted.possibly("if its deployment is deleted first")]
    return [Change(machine.hostname, "REFUSE", False, (occupancy.describe(machine),))]
