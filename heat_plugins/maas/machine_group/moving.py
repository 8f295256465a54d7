"""``moved_from`` between Machines and MachineGroups."""

import dataclasses
import uuid
from collections.abc import Container, Mapping, Sequence
from typing import Any

from heat_plugins.core import ledger, marks, retry
from heat_plugins.core.engine import siblings
from heat_plugins.core.fleet.member_set import MemberSet
from heat_plugins.core.fleet.members import MemberStore
from heat_plugins.core.fleet.movable import Movable
from heat_plugins.core.fleet.moves import Holding, Move
from heat_plugins.core.steps import Steps
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.enlistment import entry
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group import first_format, matching
from heat_plugins.maas.machine_group.observe import Observed
from heat_plugins.maas.machine_group.state import Member, RowState, Store, bmc_digest
from heat_plugins.maas.resource import MaasResource


class MovingRows(Movable, MaasResource):
    STATE = RowState

    @property
    def mark(self) -> str:
        """In a dry run a new resource has no uuid yet, and its members' machines need a mark."""
        return super().mark if self.uuid else marks.make(self.stack.id, str(uuid.UUID(int=0)))

    def pick(
        self, names: Sequence[Any], own: Sequence[RowState], offered: Sequence[RowState]
    ) -> list[RowState]:
        held = matching.match(names, dict(enumerate(own)), Observed())
        if not (rows := [row for row in names if row not in held]) or not offered:
            return []
        observed, ids = Observed(), [str(state.system_id) for state in offered]
        for machine in retry.read(lambda: list(machines.by_ids(self.maas, ids))):
            observed.add(machine.without_record())
        present = {
            at: state.showing(found) if (found := observed.by_id.get(ids[at])) else state
            for at, state in enumerate(offered)
        }
        return [offered[at] for at in sorted(matching.match(rows, present, observed).values())]

    def could_replace(
        self, old: Movable, given: Mapping[str, Any], unknown: Container[str]
    ) -> bool:
        """A Machine may be known by its BMC alone."""
        if any(key in unknown for key in self.NAMED_BY):
            return True
        if any(given.get(key) for key in self.NAMED_BY):
            return False
        bmc = Row(0, {"power_parameters": given.get("power_parameters")}, {}, {}, False).bmc
        theirs = {member.state.bmc for member in old._store().members}
        return "power_parameters" in unknown or bmc_digest(bmc) in theirs

    def received(self, state: RowState, source: Holding) -> RowState:
        """Its power digest and its interfaces keep the mark that they were made with."""
        mark = source.ledger["mark"]
        entries = {"salt": mark} | state.ledger.entries
        if "network" in entries:
            entries["network"] = {"mark": mark} | entries["network"]
        marks_ = None if entries.get("adopted") else state.former_marks
        return dataclasses.replace(state, enlistment=entries, former_marks=marks_)

    def store_of(self, row: siblings.Row) -> Store:
        entries = ledger.ResourceLedger(row).entries()
        if not first_format.is_a_machines(entries):
            return MemberStore(row, RowState)
        return first_format.with_its_row(MemberStore(row, RowState), entries, row.physical_id)

    def members_moved(self, row: siblings.Row, arrived: Sequence[Move]) -> None:
        ledger.ResourceLedger(row).put(**first_format.CONVERTED)

    def mark_arrivals(self) -> Steps[None]:
        store, maas, mark = MemberStore(self, RowState), self.maas, self.mark
        arrived = {str(it.state.system_id): it for it in store.members if it.state.former_marks}
        found = {machine.system_id: machine for machine in machines.by_ids(maas, arrived)}

        def remark(member: Member, machine: Machine | None) -> Steps[None]:
            former = machine and entry.mark_on(machine)
            if machine and former in (member.state.former_marks or ()):
                if machine.locked:
                    # MAAS refuses every edit, so it goes by that mark until a later update.
                    yield from member.save(former_marks=[former])
                    return
                description = marks.embed(machine.description, mark)
                maas.put(("machines", machine.system_id), {"description": description})
            yield from member.save(former_marks=None)

        if arrived:
            members = MemberSet(self, store, maas.settings.group_width)
            work = (
                members.retry(lambda it=it, key=key: remark(it, found.get(key)))  # type: ignore[misc]
                for key, it in arrived.items()
            )
            yield from members.run_all(work, None, "could not be marked")
