"""The lines of a MachineGroup's plan."""

import dataclasses
from collections.abc import Mapping

from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet import plan
from heat_plugins.core.fleet.plan import Action, Change
from heat_plugins.core.ownership import Relation
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.enlistment import rules
from heat_plugins.maas.inventory import sheet
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group.state import RowState

WORKING = (Action.ADD, Action.TAKE_OVER, Action.CONFIGURE)
LEAVING = (Action.RELEASE, Action.RETAIN, Action.FORGET)


@dataclasses.dataclass(frozen=True, eq=False)
class Line(plan.Line[RowState]):
    row: Row | None = None
    machine: Machine | None = None
    #: Working on it replaces the storage of a machine that is Ready.
    lays_out: bool = False
    #: Working on it commissions the machine again, which ``mark unhealthy`` has asked for.
    recommissions: bool = False
    #: What to send before any row is worked on, as another row needs its hostname or its BMC.
    gives_up: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        shown = self.change()
        return ", ".join([f"{shown.action} {shown.machine}", *shown.reasons])

    @property
    def system_id(self) -> str:
        return self.machine.system_id if self.machine else ""

    @property
    def wipes(self) -> bool:
        redone = self.action in WORKING and (self.lays_out or self.recommissions)
        return redone or self.action is Action.RELEASE

    @property
    def loses_data(self) -> bool:
        return self.wipes and not self.is_being_enlisted

    @property
    def is_being_enlisted(self) -> bool:
        """It has never been ready, so a commissioning and a layout are part of adding it."""
        if self.action not in WORKING or self.recommissions or self.state.ready:
            return False
        first_layout = self._is_our_own and not self.state.ledger.get("storage")
        return not self.lays_out or (first_layout and self.action is not Action.TAKE_OVER)

    @property
    def _is_our_own(self) -> bool:
        return rules.relation_in(self.state.ledger) is Relation.MADE

    @property
    def made_by(self) -> int | None:
        if self.action is Action.RELEASE:
            return self.state.operation if self._is_our_own else None
        return None if self.recommissions else self.state.ledger.get("laid_out_by")

    def change(self) -> Change:
        if self.action is Action.LEAVE:
            return self.shown(str(self.state))
        named = self.row is not None and (self.row.hostname or not self.state.hostname)
        shown = self.shown(str(self.row if named else self.state))
        if self.action is Action.RELEASE or not self.wipes:
            return shown
        why = rules.COMMISSIONED_AGAIN if self.recommissions else rules.STORAGE_IS_REPLACED
        return dataclasses.replace(shown, action=Action.REINSTALL, reasons=(why, *shown.reasons))


class Plan(plan.Plan[Line]):
    @property
    def refusal(self) -> PluginError | None:
        """A sheet has many mistakes at once, and whoever mends it wants them all."""
        refused = self.having(Action.REFUSE)
        remedies = "".join(dict.fromkeys(f"; {line.remedy}" for line in refused if line.remedy))
        if reasons := [words for line in refused for words in line.words]:
            return PluginError(f"{sheet.listed(reasons)}. This resource was not changed{remedies}")
        return None

    def changes(self) -> list[Change]:
        return [it.change() for it in self.lines if it.action not in (Action.KEEP, Action.FORGET)]
