"""Planning an edit of a large inventory without reading the machines of unchanged rows."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from heat_plugins.core.fleet.plan import Action
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group.observe import Observed
from heat_plugins.maas.machine_group.plan import Line, Plan
from heat_plugins.maas.machine_group.planner import Spec
from heat_plugins.maas.machine_group.state import RowState, bmc_digest

Stored = Mapping[int, RowState]
Planner = Callable[[Spec, Stored], tuple[Plan, Observed]]


def plan(
    spec: Spec, stored: Stored, before: Sequence[Row], planner: Planner
) -> tuple[Plan, Observed]:
    """``before`` has the rows of the last update, which completed."""
    spared = _as_they_were(spec.rows, before, stored)
    keys = set(spared.values())
    few = dataclasses.replace(
        spec,
        rows=[row for row in spec.rows if row not in spared],
        first_index=max((state.index for state in stored.values()), default=-1) + 1,
    )
    partial, observed = planner(few, {key: it for key, it in stored.items() if key not in keys})
    # An edited row that names a spared machine, or its BMC, must be judged beside that one's row.
    if any(stored[key].system_id in observed.by_id for key in keys):
        return planner(spec, stored)
    lines = {row: _kept(row, key, stored[key]) for row, key in spared.items()}
    lines |= {line.row: line for line in partial.lines if line.row}
    leaving = [line for line in partial.lines if not line.row]
    return Plan([*(lines[row] for row in spec.rows), *leaving]), observed


def _as_they_were(rows: Sequence[Row], before: Sequence[Row], stored: Stored) -> dict[Row, int]:
    """The rows that have not changed and have no work left, each with its member's key."""

    def name(row: Row) -> str | None:
        return row.mac or bmc_digest(row.bmc)

    earlier = {name(row): (row.wanted, row.given) for row in before if name(row)}
    keys = {
        state.pxe_mac or state.bmc: key
        for key, state in stored.items()
        if state.ready and state.system_id
        if not (state.due or state.failure or state.enlisting or state.former_marks)
    }
    unchanged = (row for row in rows if earlier.get(name(row)) == (row.wanted, row.given))
    return {row: keys[name(row)] for row in unchanged if name(row) in keys}


def _kept(row: Row, key: int, state: RowState) -> Line:
    unread = Machine(
        system_id=str(state.system_id), hostname=str(state), status=Status.UNKNOWN, status_name=""
    )
    return Line(Action.KEEP, key, state, row, unread)
