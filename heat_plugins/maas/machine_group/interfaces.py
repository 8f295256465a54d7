"""A row's permanent bonds, bridges and VLANs, which are set up while its machine is Ready.

The ledger key ``interfaces`` is a digest of the list that was last set up in full; it is empty
while one is being set up.
"""

from collections.abc import Sequence
from typing import Any

from heat_plugins.core.engine.operation import Operation
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.steps import Steps
from heat_plugins.maas import occupancy
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.network import plan, spec
from heat_plugins.maas.network.editor import Editor

ADVICE = "release it first"


def digest(wanted: Sequence[Any] | None) -> str | None:
    return spec.digest(spec.parse(wanted)) if wanted else None


def differences(machine: Machine, wanted: Sequence[Any] | None, ledger: Ledger) -> list[str]:
    if ledger.get("adopted"):
        return plan.differences(machine, wanted)
    changed = ledger.get("interfaces") != digest(wanted)
    if changed and plan.pending(ledger):
        return ["interfaces has changed"]
    # A deployment may have put interfaces of its own on top, until its release.
    if not changed and occupancy.in_use(machine):
        return []
    return plan.differences(machine, wanted)


def reconcile(
    maas: Maas,
    system_id: str,
    wanted: Sequence[Any] | None,
    mark: str,
    ledger: Ledger,
    operation: Operation,
) -> Steps[None]:
    if wanted or plan.pending(ledger):
        yield from operation.require_current()
        if (machine := machines.read(maas, system_id)) is None:
            raise machines.no_such_machine(system_id)
        if differences(machine, wanted, ledger):
            Editor(maas, machine, advice=ADVICE).require_editable()
            yield from ledger.save(interfaces="")
            yield from plan.apply(maas, machine, wanted, mark, ledger)
    yield from ledger.save(interfaces=digest(wanted))
