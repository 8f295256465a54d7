"""The attribute ``by_tag``: a DeploymentGroup's ``machines`` for each tag of the rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from heat_plugins.core.fleet.wiping import Outlook
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group import matching
from heat_plugins.maas.machine_group.observe import Observed
from heat_plugins.maas.machine_group.plan import Plan
from heat_plugins.maas.machine_group.state import RowState

ByTag = dict[str, list[dict[str, Any]]]


def of(rows: Sequence[Row], stored: Mapping[int, RowState]) -> ByTag:
    keys = matching.match(rows, stored, Observed())
    states = {row: stored[key] for row, key in keys.items() if stored[key].ready}
    return _listed(rows, states)


def _listed(rows: Sequence[Row], states: Mapping[Row, RowState]) -> ByTag:
    """A tag none of whose machines is ready has an empty list."""
    found: ByTag = {tag: [] for row in rows for tag in row.wanted["tags"]}
    for row, state in sorted(states.items(), key=lambda pair: pair[1].index):
        for tag in row.wanted["tags"]:
            found[tag].append({"machine": state.system_id, "vars": dict(row.variables)})
    return found


def outlook(before: ByTag, plan: Plan) -> Outlook:
    """What the plan does to the lists, if every row becomes ready."""
    states = {line.row: line.state for line in plan.lines if line.row}
    after = _listed(list(states), states)
    if after == before:
        return Outlook.SAME
    grows = all(after.get(tag, [None])[: len(old)] == old for tag, old in before.items())
    return Outlook.GROWING if grows and before.keys() <= after.keys() else Outlook.UNKNOWN
