"""Deciding when a machine is commissioned: at most once in an action, and never while in use.

The ledger key ``recommission`` is the run that ``mark unhealthy`` wants superseded.
"""

from typing import Any

from heat_plugins.core.errors import PluginError
from heat_plugins.core.ledger import ResourceLedger
from heat_plugins.core.steps import Steps
from heat_plugins.maas import occupancy
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Goal, Status
from heat_plugins.maas.enlistment import commissioning


class Commissioner:
    """Lives for one action, through each time that the action starts over."""

    def __init__(
        self, wanted: dict[str, Any], ledger: ResourceLedger, machine: Machine, unhealthy: bool
    ) -> None:
        self.wanted = wanted
        self._ledger = ledger
        self._earlier_run = commissioning.run_of(machine)
        if unhealthy:
            ledger.put(recommission=self._earlier_run)

    def is_due(self, machine: Machine) -> bool:
        run = commissioning.run_of(machine)
        superseded = self._ledger.get("recommission")
        # A commission request that fails half-way leaves the machine Ready, with an owner.
        half_started = machine.status is Status.READY and machine.owner is not None
        if superseded == run or (superseded is not None and half_started):
            if occupancy.in_use(machine):
                self._ledger.put(recommission=None)
                raise PluginError(f"cannot commission it again: {occupancy.describe(machine)}")
            return machine.status not in Goal.COMMISSION.working
        failed_earlier = machine.status in commissioning.FAILED and run == self._earlier_run
        return (machine.status is Status.NEW or failed_earlier) and self._concerns_us(machine)

    def start(self, maas: Maas, machine: Machine) -> Machine:
        return commissioning.start(maas, machine, self.wanted["commissioning"], again=self._again)

    def finish(self, maas: Maas, machine: Machine, deadline: float) -> Steps[Machine]:
        unfinished = machine.status in Goal.COMMISSION.working | commissioning.FAILED
        if unfinished and self._concerns_us(machine):
            machine = yield from commissioning.finish(maas, machine, deadline)
        self._ledger.put(recommission=None)
        return machine

    @property
    def _again(self) -> bool:
        return self._ledger.get("recommission") is not None

    def _concerns_us(self, machine: Machine) -> bool:
        return (self._again or self.wanted["commission"]) and not occupancy.in_use(machine)
