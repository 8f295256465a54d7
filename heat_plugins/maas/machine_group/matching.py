"""Which stored member each row is, and which machine each member has."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence

from heat_plugins.maas.enlistment import entry
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group.observe import Observed
from heat_plugins.maas.machine_group.state import RowState, bmc_digest


def settle(stored: Mapping[int, RowState], observed: Observed, mark: str) -> dict[int, RowState]:
    """The members, with the outcome of each create that was not stored.

    All members carry one mark, so a name that was once tried must not outlive this: it could
    lead to the machine of another row.
    """
    held = {state.system_id for state in stored.values()}
    settled = {}
    for key, state in stored.items():
        tried = [found for names in state.enlisting for found in observed.matching(*names)]
        ours = [m for m in tried if entry.mark_on(m) == mark and m.system_id not in held]
        if ours and state.system_id not in observed.by_id:
            state = dataclasses.replace(state, system_id=ours[0].system_id)
            held.add(state.system_id)
        settled[key] = state.without("enlisting") if state.enlisting else state
    return settled


def match(
    rows: Sequence[Row], stored: Mapping[int, RowState], observed: Observed
) -> dict[Row, int]:
    """By MAC address; where the row or the member has none, by BMC and then by hostname."""
    matched: dict[Row, int] = {}
    free = dict(stored)

    def macs(state: RowState) -> list[str | None]:
        machine = observed.by_id.get(state.system_id or "")
        return [each.mac for each in machine.interfaces] if machine else []

    def pair(
        of_row: Callable[[Row], str | None],
        of_member: Callable[[RowState], Iterable[str | None]],
        by_mac: bool = False,
    ) -> None:
        keys = {value: key for key, state in free.items() for value in of_member(state) if value}
        for row in rows:
            if row in matched or (key := keys.get(of_row(row) or "")) is None or key not in free:
                continue
            if by_mac or not (row.mac and free[key].pxe_mac):
                matched[row] = key
                del free[key]

    pair(lambda row: row.mac, lambda state: [state.pxe_mac], by_mac=True)
    pair(lambda row: row.mac, macs, by_mac=True)
    pair(lambda row: bmc_digest(row.bmc), lambda state: [state.bmc])
    pair(lambda row: (row.hostname or "").lower(), lambda state: [(state.hostname or "").lower()])
    return matched
