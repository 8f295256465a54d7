"""The rows of a MachineGroup or a Machine in the status."""

import dataclasses
from collections.abc import Sequence

from heat_plugins.core import retry
from heat_plugins.core.errors import PluginError
from heat_plugins.core.status import Health, Kind, MemberStatus, Wait
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import logs, machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import UNUSED, Status, Transition
from heat_plugins.maas.machine_group.state import RowState

#: Of a larger group, only the machines that MAAS has trouble with are read.
MOST_READ = 100
_NOT_IN_USE = UNUSED | Transition.COMMISSION.working
_TROUBLED = [status.filter_name for status in Status if status.failed]


def stored(state: RowState, *, at_work: bool) -> MemberStatus:
    waiting_for = Wait.UPDATE if state.due or state.failure or not state.ready else None
    if state.failure:
        phase = "failed"
    elif state.ready:
        phase = Kind.MACHINE.goal
        waiting_for = waiting_for and (Wait.TURN if at_work else Wait.UPDATE)
    else:
        phase = "commissioning" if state.system_id else "enlisting"
        waiting_for = Wait.COMMISSIONING if at_work else Wait.UPDATE
    return MemberStatus(
        kind=Kind.MACHINE,
        index=state.index,
        hostname=str(state),
        system_id=state.system_id,
        phase=phase,
        health=Health.UNHEALTHY if state.failure else Health.UNKNOWN,
        health_reason=state.failure,
        up_to_date=waiting_for is None,
        waiting_for=waiting_for,
        adopted=bool(state.ledger.get("adopted")),
        zone=state.zone,
    )


def with_maas(maas: Maas, access: Access, rows: Sequence[MemberStatus]) -> list[MemberStatus]:
    ids = [row.system_id for row in rows if row.system_id]
    filters = {} if len(ids) <= MOST_READ else {"status": _TROUBLED}
    try:
        listed = retry.read(lambda: list(machines.by_ids(maas, ids, **filters)))
        found = {machine.system_id: machine for machine in listed if access.reaches(machine)}
        # The events of a machine that is in use belong to whoever uses it.
        idle = [system_id for system_id, machine in found.items() if machine.status in _NOT_IN_USE]
        events = retry.read(lambda: logs.last_events(maas, idle))
    except PluginError as error:
        return [dataclasses.replace(row, error=str(error)) for row in rows]
    return [
        _as_seen(row, found.get(row.system_id), events.get(row.system_id), all_read=not filters)
        if row.system_id
        else row
        for row in rows
    ]


def _as_seen(
    row: MemberStatus, machine: Machine | None, event: str | None, *, all_read: bool
) -> MemberStatus:
    if machine is None and all_read:
        return dataclasses.replace(
            row,
            phase="lost",
            health=Health.UNHEALTHY,
            health_reason="is no longer in MAAS",
            up_to_date=False,
            waiting_for=Wait.UPDATE,
        )
    if machine:
        row = dataclasses.replace(
            row,
            status=machine.status_name,
            power_state=machine.power_state or "unknown",
            zone=machine.zone,
            last_event=event,
        )
    if row.health is Health.UNHEALTHY:
        return row
    if machine and machine.status.failed:
        reason = f"is {machine.status_name}"
        return dataclasses.replace(row, health=Health.UNHEALTHY, health_reason=reason)
    return dataclasses.replace(row, health=Health.HEALTHY) if row.phase == row.kind.goal else row
