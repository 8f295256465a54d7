"""``moved_from`` between Deployments and DeploymentGroups."""

import dataclasses
from collections.abc import Container, Mapping, Sequence
from typing import Any

from heat_plugins.core import ledger, retry
from heat_plugins.core.engine.siblings import Row
from heat_plugins.core.fleet.movable import Movable
from heat_plugins.core.fleet.moves import Holding, Move
from heat_plugins.deployment.apply import takeover
from heat_plugins.deployment.hooks import inboxes
from heat_plugins.deployment.plan.state import UNLISTED, MemberState, Ownership, Signal
from heat_plugins.deployment.resources import naming
from heat_plugins.maas.resource import MaasResource

#: The constraints by which two resources ask for different hardware, if they share no value.
_KINDS = ("tags", "pool", "zone", "arch")


def _values(constraint: Any) -> set[str]:
    return set(map(str, constraint if isinstance(constraint, list) else filter(None, [constraint])))


class MovingGroup(Movable, MaasResource):
    STATE = MemberState

    def pick(
        self, names: Sequence[Any], own: Sequence[MemberState], offered: Sequence[MemberState]
    ) -> list[MemberState]:
        """A name keeps meaning the machine that it first meant, as it does within a resource."""
        held, bound = {state.name for state in own}, {state.name: state for state in offered}
        new = [name for name in names if name not in held]
        unbound = [name for name in new if name not in bound]
        found: dict[str, list[MemberState]] = {name: [bound[name]] for name in new if name in bound}
        if offered and unbound:
            found |= retry.read(lambda: naming.members_named(self.maas, unbound, offered))
        return list({it.system_id: it for name in new for it in found.get(name, ())}.values())

    def choose(self, offered: Sequence[MemberState]) -> list[MemberState]:
        """One for each place, as an interrupted replacement leaves two. Held ones first."""
        places: dict[int, MemberState] = {}
        for state in sorted(offered, key=lambda it: (it.held is None, not it.in_service, it.index)):
            if state.index != UNLISTED and not state.adopted:
                places.setdefault(state.index, state)
        return list(places.values())

    def spare_first(self, states: Sequence[MemberState]) -> list[MemberState]:
        """The last that serve. Held ones stay, as do those that a shrink would release first."""
        placed = self.choose([state for state in states if not state.aside])
        return sorted(placed, key=lambda it: (it.is_held, not it.in_service, -it.index))

    def could_replace(
        self, old: Movable, given: Mapping[str, Any], unknown: Container[str]
    ) -> bool:
        if given.get("machine") is not None or given.get("machines") is not None:
            return False
        ours, theirs = (it.get("constraints") or {} for it in (given, old.stored_properties))
        pairs = ((_values(ours.get(key)), _values(theirs.get(key))) for key in _KINDS)
        return not any(one and other and one.isdisjoint(other) for one, other in pairs)

    def received(self, state: MemberState, source: Holding) -> MemberState:
        if state.ownership is Ownership.ALLOCATED and not state.may_be_free:
            state = dataclasses.replace(state, ownership=Ownership.ANNOTATED)
        listens = state.agent or (state.nonce and state.signal is not Signal.RECEIVED)
        inbox = (state.inbox or source.ledger.get("inbox")) if listens else None
        return dataclasses.replace(
            takeover.handed_over(state, source.ledger["mark"]),
            inbox=None if inbox == inboxes.own(self) else inbox,
            name=state.name if state.name in (self.wish(self.wanted).names or ()) else None,
            former_marks=None if state.ownership is Ownership.ADOPTED else state.former_marks,
            asked=None,
        )

    def members_moved(self, row: Row, arrived: Sequence[Move]) -> None:
        super().members_moved(row, arrived)
        entries = ledger.ResourceLedger(row)
        used = [member.state.inbox for member in self.store_of(row).members]
        inboxes.share(row, [entries.get("inbox"), *used])
        # The annotations that the source's template gave are removed unless this one has them.
        if keys := {key for it in arrived for key in it.source.ledger.get("annotations", ())}:
            entries.put(annotations=sorted(keys.union(entries.get("annotations", ()))))
