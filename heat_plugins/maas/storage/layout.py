"""Deciding when a machine's storage is laid out again.

The ledger key ``storage`` is a digest of the value that was last laid out in full; it is empty
while one is being laid out. ``keeps`` says that the machine was found to have disks to keep.
"""

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.listing import first_few
from heat_plugins.core.steps import Steps
from heat_plugins.maas import occupancy
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.storage import build, disks, kept, selection, tags
from heat_plugins.maas.storage.spec import Storage


def require_possible(machine: Machine, wanted: Storage, ledger: Ledger) -> None:
    """Raise unless the machine is Ready, or needs no change."""
    laid_out = ledger.get("storage")
    if machine.status is Status.READY:
        build.vet(machine, wanted)
        return
    if laid_out == wanted.digest:
        return
    departures = disks.layout_differences(machine, wanted) if laid_out is None else []
    if laid_out is None and not departures:
        return
    if occupancy.in_use(machine):
        detail = f" ({first_few(departures, 3, '; ')})" if departures else ""
        cause = f"cannot change while {occupancy.describe(machine)}{detail}; release it first"
    else:
        cause = f"needs a commissioned machine that is Ready, and {occupancy.describe(machine)}"
    raise InvalidProperty("storage", cause)


def is_due(machine: Machine, wanted: Storage, ledger: Ledger) -> bool:
    return machine.status is Status.READY and bool(
        ledger.get("storage") != wanted.digest or disks.layout_differences(machine, wanted)
    )


def reconcile(maas: Maas, machine: Machine, wanted: Storage, ledger: Ledger) -> Steps[None]:
    require_possible(machine, wanted, ledger)
    if is_due(machine, wanted, ledger):
        yield from ledger.save(storage="")
        build.lay_out(maas, machine, wanted)
        keeps = wanted.keeps and (ledger.get("keeps") or selection.select(machine, wanted).kept)
        yield from ledger.save(keeps=bool(keeps) or None)
    yield from ledger.save(storage=wanted.digest)
    yield from tags.reconcile(maas, machine, wanted, ledger)


def lost_notes(machine: Machine, ledger: Ledger) -> list[str]:
    """For a check. Only a commissioning can find the kept disks again."""
    lost = ledger.get("keeps") and not kept.on(machine)
    return ["its description has lost the list of its kept disks"] if lost else []


def forget(ledger: Ledger) -> Steps[None]:
    """Commissioning puts MAAS's default layout back."""
    if ledger.get("storage"):
        yield from ledger.save(storage="")
