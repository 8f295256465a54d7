"""Waiting for machines from a command, with the watch that the engine uses."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable

from heat_plugins.core import clock, retry
from heat_plugins.core.errors import Overdue, RemoteError
from heat_plugins.core.steps import Steps, finish
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.watch import Changes, Watch

#: Seconds between looks at the watch, which decides for itself when to ask MAAS.
TICK = 0.25


@dataclasses.dataclass
class Outcome:
    """Each machine as it was last seen."""

    #: Those that have left the passing statuses.
    ended: list[Machine] = dataclasses.field(default_factory=list)
    deleted: list[Machine] = dataclasses.field(default_factory=list)
    stragglers: list[Machine] = dataclasses.field(default_factory=list)
    #: Why the stragglers' statuses may be out of date.
    outage: RemoteError | None = None


def follow(
    maas: Maas,
    awaited: Iterable[Machine],
    passing: frozenset[Status],
    timeout: float,
    fatal: Callable[[Machine | None], bool] = lambda machine: False,
) -> Outcome:
    """Until no machine has a ``passing`` status, one ends in a ``fatal`` way, or time is up."""
    outcome = Outcome()
    pending = {machine.system_id: machine for machine in awaited}
    watch, deadline = Watch(maas), clock.now() + timeout

    def take(news: Changes) -> bool:
        """Whether to go on."""
        go_on = True
        for system_id, machine in news.items():
            if machine is None:
                outcome.deleted.append(pending.pop(system_id))
            elif machine.status in passing or machine.status is Status.UNKNOWN:
                pending[system_id] = machine.without_record()
                continue
            else:
                del pending[system_id]
                outcome.ended.append(machine.without_record())
            go_on = go_on and not fatal(machine)
        return go_on and bool(pending)

    def steps() -> Steps[None]:
        # MAAS refuses a filter on a status that it does not have.
        asked = passing - {Status.UNKNOWN}
        while clock.now() < deadline:
            if not take((yield from watch.until_any(dict.fromkeys(pending, asked), deadline))):
                return

    if take(dict(pending)) and timeout:
        try:
            with contextlib.suppress(Overdue):
                finish(steps(), TICK)
            # The watch reports no move from one passing status to another.
            found = retry.read(lambda: list(machines.by_ids(maas, pending)))
            take({**dict.fromkeys(pending), **{each.system_id: each for each in found}})
        except RemoteError as error:
            if not error.transient:
                raise
            outcome.outage = error
    outcome.stragglers = list(pending.values())
    return outcome
