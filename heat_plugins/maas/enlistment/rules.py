"""What may be destroyed of an enlisted machine. Dry runs, plans and actions all ask here."""

from heat_plugins.core import errors, ownership
from heat_plugins.core.errors import InUse, PluginError, Unavailable
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.maas import occupancy
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Transition
from heat_plugins.maas.enlistment import entry
from heat_plugins.maas.storage.spec import Storage

STORAGE_IS_REPLACED = "its storage is replaced"
COMMISSIONED_AGAIN = "it is marked unhealthy, and is commissioned again"


def relation_in(ledger: Ledger) -> Relation:
    if ledger.get("adopted"):
        return Relation.ADOPTED
    return Relation.MADE if ledger.get("taken") is None else Relation.TAKEN


def stays_adopted(ledger: Ledger, if_exists: str) -> bool:
    """Such a machine is only used, so it does not matter who has marked it since."""
    return relation_in(ledger) is Relation.ADOPTED and if_exists == IfExists.ADOPT


def is_ours(ledger: Ledger, machine: Machine, mark: str) -> bool:
    """One that is adopted, or whose take-over is unfinished, need not carry the mark."""
    unmarked = ledger.get("adopted") or ledger.get("taken") is False
    return bool(unmarked) or entry.mark_on(machine) == mark


def is_deleted(ledger: Ledger, *, going_back: bool) -> bool:
    """Whether letting go of the machine deletes it. An unfinished take-over is only undone."""
    going_back = going_back or ledger.get("taken") is False
    return ownership.is_deleted(relation_in(ledger), going_back=going_back)


def is_too_busy_to_delete(machine: Machine) -> bool:
    """A release that is under way is waited for."""
    return occupancy.in_use(machine) and machine.status not in Transition.RELEASE.working


def require_commissioning_allowed(machine: Machine, *, may_replace: bool) -> None:
    """``restricted_actions`` forbids commissioning a machine again."""
    if not may_replace:
        raise errors.restricted(f"commission {machine} again")


def too_busy_to_commission(machine: Machine) -> PluginError:
    return Unavailable(f"cannot commission it again: {occupancy.describe(machine)}")


def require_storage_allowed(
    machine: Machine, storage: Storage, ledger: Ledger, *, may_replace: bool
) -> None:
    """``restricted_actions`` forbids replacing a layout of ours, but not making the first."""
    if not may_replace and ledger.get("storage") not in (None, "", storage.digest):
        raise errors.restricted(f"replace the storage of {machine}")


def too_busy_to_delete(machine: Machine, *, with_resource: bool = False) -> PluginError:
    """``deletion_policy`` helps only where the machine goes because its resource does."""
    otherwise = "keep it in MAAS with deletion_policy: Retain"
    if not with_resource:
        otherwise = "have the stack that deploys it let it go"
    return InUse(f"{occupancy.describe(machine)}; release it first, or {otherwise}")
