"""What a plan does to the attributes, so that a dry run can follow references to them."""

import dataclasses
from collections.abc import Mapping

from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.fleet.wiping import Outlook
from heat_plugins.maas import occupancy
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.enlistment.settings import Settings
from heat_plugins.maas.machine_group.plan import WORKING, Line, Plan
from heat_plugins.maas.machine_group.state import RowState

#: For the attributes of a Machine and of a group, the settings of a machine that each shows.
FIELDS = {
    **dict.fromkeys(("system_id", "system_ids", "size"), ()),
    **dict.fromkeys(("hostname", "hostnames"), ("hostname",)),
    "fqdn": ("hostname", "domain"),
    "machines": ("hostname", "domain", "zone", "pool", "pxe_mac"),
}


def dropped(plan: Plan) -> set[int | None]:
    """The keys of the members that no attribute lists once the update has completed."""
    return {line.key for line in plan.lines if not line.row and line.action is not Action.LEAVE}


def with_those_found(plan: Plan) -> tuple[Plan, dict[int, RowState]]:
    """As if the new rows whose machines need no commissioning were members, and those members."""
    lines, found = [], {}
    for line in plan.lines:
        machine = line.machine if line.key is None and line.action in WORKING else None
        if machine and (machine.status is Status.READY or occupancy.in_use(machine)):
            key = -1 - line.state.index
            found[key] = dataclasses.replace(line.state.showing(machine), ready=True)
            action = Action.KEEP if line.action is Action.ADD else line.action
            line = dataclasses.replace(line, action=action, key=key, state=found[key])
        lines.append(line)
    return Plan(lines), found


def of(attribute: str, plan: Plan, stored: Mapping[int, RowState]) -> Outlook:
    """Beyond the loss of the members that are not in ``stored``, which the attribute shows."""
    listed = {key: state for key, state in stored.items() if state.ready}
    for line in plan.lines:
        if line.key in listed and not _stays(line, listed[line.key], FIELDS[attribute]):
            return Outlook.UNKNOWN
    if not any(line.row and line.key not in listed for line in plan.lines):
        return Outlook.SAME
    # New rows may or may not make up for the dropped ones.
    grows = attribute in ("system_ids", "hostnames") or (attribute == "size" and not dropped(plan))
    return Outlook.GROWING if grows else Outlook.UNKNOWN


def _stays(line: Line, before: RowState, fields: tuple[str, ...]) -> bool:
    if not (line.row and line.machine and line.state.ready):
        return False
    differing = {
        name for name in fields if getattr(before, name, None) != getattr(line.state, name, None)
    }
    if line.action in WORKING:
        differing |= Settings.parse(line.row.given).differing(line.machine).keys()
    same_machine = line.action is not Action.ADD and line.system_id == before.system_id
    return same_machine and differing.isdisjoint(fields)
