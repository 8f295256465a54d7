"""Deciding when a machine's storage is laid out again.

The ledger key ``storage`` is a digest of the value that was last laid out in full; it is empty
while one is being laid out.
"""

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ledger import ResourceLedger
from heat_plugins.maas import occupancy
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.storage import build, disks
from heat_plugins.maas.storage.spec import Storage


def require_possible(machine: Machine, wanted: Storage, ledger: ResourceLedger) -> None:
    """Raise unless the machine is Ready, or needs no change."""
    laid_out = ledger.get("storage")
    if machine.status is Status.READY:
        build.vet(machine, wanted)
        return
    if laid_out == wanted.digest:
        return
    departures = disks.differences(machine, wanted) if laid_out is None else []
    if laid_out is None and not departures:
        return
    if occupancy.in_use(machine):
        detail = f" ({'; '.join(departures[:3])})" if departures else ""
        cause = f"cannot change while {occupancy.describe(machine)}{detail}; release it first"
    else:
        cause = f"needs a commissioned machine that is Ready, and {occupancy.describe(machine)}"
    raise InvalidProperty("storage", cause)


def reconcile(maas: Maas, machine: Machine, wanted: Storage, ledger: ResourceLedger) -> None:
    require_possible(machine, wanted, ledger)
    if machine.status is Status.READY and (
        ledger.get("storage") != wanted.digest or disks.differences(machine, wanted)
    ):
        ledger.put(storage="")
        build.lay_out(maas, machine, wanted)
    ledger.put(storage=wanted.digest)


def forget(ledger: ResourceLedger) -> None:
    """Commissioning puts MAAS's default layout back."""
    if ledger.get("storage"):
        ledger.put(storage="")
