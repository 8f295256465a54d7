"""The status of a Deployment or a group, from what Heat has stored."""

import functools
from collections.abc import Callable, Sequence

from heat_plugins.core import ledger
from heat_plugins.core.engine import gates
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.request import Requestable
from heat_plugins.core.properties import Properties
from heat_plugins.core.status import (
    NAMES_SHOWN,
    FleetStatus,
    Kind,
    MemberStatus,
    Need,
    Wait,
    names_of,
)
from heat_plugins.deployment.apply import waves
from heat_plugins.deployment.plan import repair, standing
from heat_plugins.deployment.plan.spec import GroupSpec, OnChange
from heat_plugins.deployment.plan.state import UNLISTED, MemberState
from heat_plugins.deployment.resources import watching
from heat_plugins.deployment.resources.base import GroupResource


class _Accepted:
    """What the accepted template asks for. It serves a whole action."""

    def __init__(self, reader: GroupResource) -> None:
        self._reader = reader
        #: By the identity of a state, which is kept so that no other gets it.
        self._rows: dict[int, tuple[MemberState, MemberStatus]] = {}
        self._situation: standing.Situation | None = None
        self.props: Properties = reader.wanted
        size = reader.size(self.props)
        self.size = size.count if size.named is None else len(size.named)

    @functools.cached_property
    def _spec(self) -> GroupSpec | None:
        """None if a software config that it names has been deleted."""
        try:
            return standing.following_changes(self._reader._spec(deleting=False, with_configs=True))
        except PluginError:
            return None

    def is_current(self, state: MemberState) -> bool:
        return self._spec is not None and standing.is_current(self._spec, state)

    def rows(
        self, states: Sequence[MemberState], situation: standing.Situation
    ) -> list[MemberStatus]:
        """A row is made again only after a change, so its ``seconds`` may be old."""
        known = self._rows if situation == self._situation else {}
        self._situation = situation
        self._rows = {
            id(it): known.get(id(it)) or (it, standing.row(it, standing.as_stored(it), situation))
            for it in states
            if it.system_id
        }
        return [row for _, row in self._rows.values()]


class ReportingGroup(Requestable, GroupResource):
    #: With the digests of the specs that were accepted when it was made.
    _accepted: tuple[object, _Accepted] | None = None

    @property
    def left_out(self) -> int:
        """How many of the machines that the template names it also removes."""
        return 0

    def leaving(self, states: Sequence[MemberState]) -> list[MemberState]:
        """Those that wait in ``before_release`` in a resource that this one replaces."""
        own = {state.system_id for state in states}
        waiting = watching.in_before_release(self) if self.SINGLE else []
        return [state for state in waiting if state.system_id not in own]

    def _asked_for(self) -> _Accepted:
        specs = self.ledger.get("specs")
        if self._accepted is None or self._accepted[0] != specs:
            self._accepted = specs, _Accepted(self.reader())
        return self._accepted[1]

    def situation(self, *, at_work: bool) -> standing.Situation:
        accepted, acting = self._asked_for(), at_work and self.status == self.IN_PROGRESS
        follows = accepted.props["on_change"] != OnChange.IGNORE
        is_current: Callable[[MemberState], bool] = accepted.is_current
        # An update that has left nothing undone has had the planner's word on every member.
        is_settled = follows and not (self.is_unfinished or self.ledger.get("outstanding"))
        if is_settled or self.action == self.DELETE:
            is_current = bool
        canary = self.ledger.get(waves.CANARY if acting else waves.REQUEST_CANARY, {})
        rolling = self.action in (self.CREATE, self.UPDATE) if acting else at_work
        waits = rolling and "gate" in canary and not gates.Gates(self).is_open(canary["gate"])
        places = frozenset(canary["places"] if waits else ())
        return standing.Situation(acting, at_work and not acting, places, is_current, follows)

    def fleet_status(self, states: Sequence[MemberState], *, at_work: bool) -> FleetStatus:
        situation = self.situation(at_work=at_work)
        rows = self._asked_for().rows(states, situation)
        # The status reason is stored, and so would go on naming a machine that has left.
        if self._operation is None and self.status == self.COMPLETE:
            rows += watching.rows_of_leaving(self.leaving(states), situation)
        size = len(rows) if self.action == self.DELETE else self._asked_for().size - self.left_out
        places = {it.index for it in states if it.system_id and not it.aside} - {UNLISTED}
        surplus = 0 if at_work else max(len(places) - size, 0)
        needs = self._needs(rows, situation)
        return FleetStatus(Kind.DEPLOYMENT, size, rows, at_work, needs, surplus)

    def _needs(
        self, rows: Sequence[MemberStatus], situation: standing.Situation
    ) -> list[dict[str, str]]:
        needs = []
        if situation.canary:
            names = names_of([row for row in rows if row.index in situation.canary])
            text = f"The canary is done ({names}), and the roll waits for"
            needs.append(Need.CONTINUE.asking(text, "stack", "continue", self.root_name))
        if waiting := [row for row in rows if row.waiting_for is Wait.APPROVE]:
            first = [row.hostname for row in waiting[:NAMES_SHOWN]]
            text = f"{names_of(waiting)} {'waits' if len(waiting) == 1 else 'wait'} for"
            needs.append(Need.APPROVE.asking(text, "members", "approve", self.root_name, *first))
        stalled = ledger.ResourceLedger(self, repair.KEY).get("stalled")
        if stalled and self._asked_for().props["repair"] is not None:
            text = f"Not repairing the unhealthy, as {stalled}; see"
            needs.append(Need.REPAIR.asking(text, "members", "list", self.root_name))
        return needs
