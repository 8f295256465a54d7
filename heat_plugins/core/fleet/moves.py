"""``moved_from``: which members pass between the resources of a stack. It only reads.

The resource that gives a member is its *source*, and the one that takes it its *heir*. Heat runs
the two in any order, so each works the answer out for itself, from the new template and from what
both have stored.

A resource that has given members is from then on an heir of the one that took them, so that the
earlier template takes them back although nothing there says ``moved_from``.

A move is *unsettled* until an update of the whole stack completes. Until then a rollback returns
the member, and no update releases it while the resource that it came from is in the template.
"""

import collections
import dataclasses
import functools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from heat_plugins.core import ledger
from heat_plugins.core.engine import siblings
from heat_plugins.core.engine.operation import Operation
from heat_plugins.core.engine.siblings import MOVED_FROM, Row, Template
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.fleet import members
from heat_plugins.core.fleet.shares import Bid, Division
from heat_plugins.core.listing import summarize

#: For a resource that has had part in a move. docs/develop/stored-data.md has its keys.
KEY = "heat_plugins.moves"
_ASIDE = "heat_plugins.leaving."

#: A member's state, which has a ``system_id``, ``origins`` and ``former_marks``.
State = Any


class Aside:
    """The data in which a source keeps the members that it has set aside for their heirs."""

    def __init__(self, store: ledger.DataStore) -> None:
        self._store = store

    def data(self) -> dict[str, str]:
        found = self._store.data().items()
        return {k.replace(_ASIDE, members.PREFIX): v for k, v in found if k.startswith(_ASIDE)}

    def data_set(self, key: str, value: str, redact: bool = False) -> None:
        self._store.data_set(key.replace(members.PREFIX, _ASIDE), value)

    def data_delete(self, key: str) -> bool:
        return self._store.data_delete(key.replace(members.PREFIX, _ASIDE))


@dataclasses.dataclass(frozen=True)
class Wish:
    """Which machines a resource asks for."""

    #: In its family's own terms. None if any will do.
    names: Sequence[Any] | None
    #: The most members that it can have, unless its names say.
    most: int | None = None
    #: How many it asks for, if one machine is as good as another.
    count: int | None = None
    #: The fewest members that it can have, if alarms resize it.
    least: int | None = None
    #: The names of the members that it lets go of in any case.
    removed: Sequence[Any] = ()


class Family(Protocol):
    """The types whose members can pass between them, as one resource of them sees it."""

    name: str
    id: int | None
    stack: Any

    @property
    def operation(self) -> Operation: ...

    def wish_of(self, name: str) -> Wish | None:
        """None if the resource is not of the family and the region, or if that is not known yet."""

    def is_kin(self, name: str) -> bool: ...

    def store_of(self, row: Row) -> members.MemberStore[Any]: ...

    def pick(
        self, names: Sequence[Any], own: Sequence[State], offered: Sequence[State]
    ) -> list[State]:
        """Those on offer that the names mean, apart from the names that mean one of ``own``."""

    def choose(self, offered: Sequence[State]) -> list[State]:
        """Those of one source that a resource without names could use, the best first."""

    def spare_first(self, states: Sequence[State]) -> list[State]:
        """The members of a counted resource, in the order in which it parts with them."""

    def size_of(self, name: str, wish: Wish, holding: "Holding | None") -> int:
        """How many members an update leaves a resource without names."""

    def is_unsettled(self, operation: int) -> bool: ...

    def is_rolled_back(self, operation: int) -> bool: ...


@dataclasses.dataclass(eq=False)
class Holding:
    """What one row of Heat's database holds."""

    row: Row
    kept: list[State]
    aside: list[State]

    @property
    def states(self) -> list[State]:
        return self.kept + self.aside

    @functools.cached_property
    def ledger(self) -> dict[str, Any]:
        return ledger.decode(self.row.values.get(ledger.KEY))

    @functools.cached_property
    def notes(self) -> dict[str, Any]:
        return ledger.decode(self.row.values.get(KEY))


@dataclasses.dataclass(frozen=True, eq=False)
class Move:
    state: State
    source: Holding


@dataclasses.dataclass(frozen=True)
class Moves:
    arriving: Sequence[Move] = ()
    #: System ids.
    leaving: frozenset[str] = frozenset()
    #: Those of them that only wait to be taken back by where they came from.
    returning: frozenset[str] = frozenset()
    #: In a dry run: the heirs that may take more, as their machines are not known yet.
    undecided: Sequence[str] = ()


def _ids(states: Iterable[State]) -> set[str]:
    return {state.system_id for state in states}


def notes_by_name(stack_id: str | None) -> list[tuple[str, dict[str, Any]]]:
    return [(name, ledger.decode(text)) for name, text in siblings.values_by_name(stack_id, KEY)]


def sources_by_heir(
    template: Template, noted: Iterable[tuple[str, dict[str, Any]]]
) -> dict[str, list[str]]:
    """Those in its ``moved_from``, and those that have taken members of its."""
    found = {heir: dict.fromkeys(sources) for heir, sources in template.sources.items()}
    for taker, notes in noted:
        for giver in notes.get("took", {}).keys() & template.names - {taker}:
            found.setdefault(giver, {})[taker] = None
    return {heir: list(found[heir]) for heir in sorted(found)}


class Survey:
    """The moves of one resource, as things stand."""

    def __init__(self, me: Family) -> None:
        self._me, self._template = me, Template.of(me.stack)
        self._wish = functools.cache(me.wish_of)
        self._claimed = functools.cache(self._named_by_heirs)
        noted = notes_by_name(me.stack.id)
        # A rollback undoes the moves of one operation, and no others.
        self._is_rollback = bool(noted or self._template.sources) and me.operation.is_rollback
        links = sources_by_heir(self._template, () if self._is_rollback else noted)
        self._sources = {heir: sources for heir, sources in links.items() if me.is_kin(heir)}
        self._heirs: dict[str, list[str]] = collections.defaultdict(list)
        for heir, sources in self._sources.items():
            for source in sources:
                self._heirs[source].append(heir)
        self.sources, self.heirs = self._sources.get(me.name, []), self._heirs[me.name]
        self._debtors = [
            name
            for name, notes in noted
            if me.name in notes.get("took", {}) and me.is_unsettled(notes["took"][me.name])
        ]
        self.is_involved = bool(
            self.sources or self.heirs or self._debtors or me.name in dict(noted)
        )

    @functools.cached_property
    def holdings(self) -> list[Holding]:
        """Of each resource that is linked to this one, directly or through others."""
        names, pending = {self._me.name}, [self._me.name]
        while pending:
            name = pending.pop()
            fresh = {*self._sources.get(name, ()), *self._heirs[name]} - names
            names |= fresh
            pending += fresh
        rows = siblings.rows(self._me.stack.id, names.union(self._debtors))
        return [holding_of(self._me, row) for row in rows]

    @functools.cached_property
    def own(self) -> Holding | None:
        return next((it for it in self.holdings if it.row.id == self._me.id), None)

    @functools.cached_property
    def _live(self) -> dict[str, Holding | None]:
        live = {it.row.name: it for it in self.holdings if it.row.action != "DELETE"}
        return {**live, self._me.name: self.own}

    def _members_of(self, name: str) -> list[State]:
        return holding.states if (holding := self._live.get(name)) else []

    def moves(self) -> Moves:
        """For a create or an update."""
        if not self.is_involved:
            return Moves()
        mine, wish = self._members_of(self._me.name), self._wish(self._me.name)
        taken = self._claimed(self.own) if self.own else []
        self._refuse_if_still_named(self._me.name, taken)
        may_exchange, shared = wish and wish.names is None and self.sources, set[str]()
        if self.own and self.heirs and (may_exchange or self._surplus(self.own)[1]):
            moves = (move for share in self._shares.values() for move in share)
            shared = _ids(move.state for move in moves if move.source is self.own)
        returning = _ids(self._given_back(self.own, shared) if self.own else ()) - _ids(taken)
        leaving = frozenset(_ids(taken) | shared | returning)
        staying = [state for state in mine if state.system_id not in leaving]
        arriving = self._arrivals(wish, staying) if wish else []
        return Moves(arriving, leaving, frozenset(returning), self.undecided())

    def undecided(self) -> list[str]:
        unknown = [heir for heir in self.heirs if self._wish(heir) is None]
        return [heir for heir in unknown if self.own and self._offered(self.own, heir)]

    def _is_asked(self, source: str, heir: str) -> bool:
        return source in self._template.sources.get(heir, ())

    def _offered(self, holding: Holding, heir: str) -> list[State]:
        """Without ``moved_from``, a resource that stays gives an heir only what came from there."""
        name = holding.row.name
        if self._is_asked(name, heir) or not self._me.is_kin(name):
            return holding.states
        return [state for state in holding.states if heir in (state.origins or ())]

    def _named_by_heirs(self, holding: Holding) -> list[State]:
        heirs = self._heirs[holding.row.name]
        return [it for heir in heirs for it in self._named_by(heir, self._offered(holding, heir))]

    def origins(self, state: State) -> list[str]:
        """The resources of the template that it has come from, in moves that are unsettled."""
        moved = (state.origins or {}).items()
        return [name for name, it in moved if self._me.is_kin(name) and self._me.is_unsettled(it)]

    def _named_by(self, heir: str, offered: Sequence[State]) -> list[State]:
        wish, own = self._wish(heir), self._members_of(heir)
        if not offered or wish is None or wish.names is None or _room(wish, own) == 0:
            return []
        return self._me.pick(wish.names, own, offered)

    def _refuse_if_still_named(self, source: str, taken: Sequence[State]) -> None:
        wish = self._wish(source)
        if taken and wish and wish.names is not None:
            others = [it for it in self._members_of(source) if it.system_id not in _ids(taken)]
            if both := self._me.pick(wish.names, others, taken):
                cause = f"{source} still names {summarize(map(str, both), ', ')}"
                raise InvalidProperty(MOVED_FROM, f"{cause}, which another resource takes from it")

    def _given_back(self, holding: Holding, shared: Collection[str] = ()) -> list[State]:
        """Of its members in unsettled moves, those that it has no place for any more."""
        holder = holding.row.name
        states = [state for state in holding.states if state.system_id not in shared]
        movers = [state for state in states if self.origins(state)]
        if not movers or not self._me.is_kin(holder):
            return movers
        undone = [it for it in movers if any(map(self._me.is_rolled_back, it.origins.values()))]
        if undone or (wish := self._wish(holder)) is None:
            return undone
        if wish.names is None:
            unclaimed = _ids(states) - _ids(self._claimed(holding))
            last_first = [state for state in reversed(movers) if state.system_id in unclaimed]
            return last_first[: max(len(unclaimed) - (wish.most or 0), 0)]
        settled = [state for state in states if not self.origins(state)]
        wanted = _ids(self._me.pick(wish.names, settled, movers))
        return [state for state in movers if state.system_id not in wanted]

    def _arrivals(self, wish: Wish, own: Sequence[State]) -> list[Move]:
        others = [it for it in self.holdings if it is not self.own and it.states]
        returns = [move for it in others for move in self._returns(it, wish)]
        offers = {
            state.system_id: Move(state, holding)
            for holding in others
            if holding.row.name in self.sources
            for state in self._offered(holding, self._me.name)
        } | {move.state.system_id: move for move in returns}
        if wish.names is not None:
            chosen = self._named_by(self._me.name, [move.state for move in offers.values()])
            for source in self.sources:
                theirs = [it for it in chosen if offers[it.system_id].source.row.name == source]
                self._refuse_if_still_named(source, theirs)
            return [offers[state.system_id] for state in chosen]
        # A rollback takes all of its own back, and then drops what the update had added.
        back = self._me.choose([move.state for move in returns])
        undone = (
            it for it in back if any(map(self._me.is_rolled_back, (it.origins or {}).values()))
        )
        back = list(undone) or back[: _room(wish, own)]
        room = _room(wish, [*own, *back])
        shared = self._shares.get(self._me.name, []) if room != 0 and others else []
        share = [move for move in shared if move.state.system_id not in _ids(back)]
        return [offers[it.system_id] for it in back] + sorted(share[:room], key=_position)

    def _returns(self, holding: Holding, wish: Wish) -> Iterator[Move]:
        name = self._me.name
        if holding.row.name == name:
            # Heat makes a new resource in place of one whose delete has failed.
            states = holding.states if holding.notes.get("waiting") else []
        else:
            states = holding.states
            if wish.names is None:
                given = _ids(self._given_back(holding)) | _ids(holding.aside)
                states = [state for state in states if state.system_id in given]
            states = [state for state in states if name in self.origins(state)]
            if states and wish.names is None and not self._is_rollback:
                shared = (
                    it for heir, share in self._shares.items() if heir != name for it in share
                )
                promised = _ids(self._claimed(holding)) | _ids(move.state for move in shared)
                states = [state for state in states if state.system_id not in promised]
        return (Move(state, holding) for state in states)

    def drops_members(self, holding: Holding) -> bool:
        if not self._me.is_kin(holding.row.name):
            return bool(holding.states)
        return bool(self._surplus(holding)[1])

    def _surplus(self, holding: Holding) -> tuple[list[State], int]:
        """The members that a resource could part with, the first first, and how many it drops.

        Those that an heir names are not among them.
        """
        name, claimed = holding.row.name, _ids(self._claimed(holding))
        states = [state for state in holding.states if state.system_id not in claimed]
        if not self._me.is_kin(name):
            spare = self._me.choose(states)
        elif self._is_rollback or not states or (wish := self._wish(name)) is None:
            spare = []
        elif holding.notes.get("parted") == self._me.operation.id:
            # It has made its choice, and may be releasing the others by now.
            spare = self._me.spare_first(
                [it for it in holding.aside if it.system_id not in claimed]
            )
        elif wish.names is not None:
            named = _ids(self._me.pick(wish.names, [], states))
            spare = self._me.choose([state for state in states if state.system_id not in named])
        else:
            return self._beyond_its_size(holding, wish, states)
        return spare, len(spare)

    def _beyond_its_size(
        self, holding: Holding, wish: Wish, states: list[State]
    ) -> tuple[list[State], int]:
        size = self._me.size_of(holding.row.name, wish, holding)
        if len(states) <= size:
            return [], 0
        removed = _ids(self._me.pick(wish.removed, [], states))
        spare = self._me.spare_first([it for it in states if it.system_id not in removed])
        first = _ids(holding.aside) | _ids(self._given_back(holding))
        spare.sort(key=lambda state: state.system_id not in first)
        return spare, max(len(spare) - size, 0)

    @functools.cached_property
    def _shares(self) -> dict[str, list[Move]]:
        """For each heir without names: what it gets of the members that its sources drop."""
        present = {it.row.id: it for it in self.holdings if it.states}
        heirs = {heir for it in present.values() for heir in self._heirs[it.row.name]}
        counted = {it for it in heirs if (wish := self._wish(it)) and wish.names is None}
        bids, surplus = list[Bid](), dict[int, int]()
        for row, holding in present.items():
            if counted.intersection(self._heirs[holding.row.name]):
                spare, surplus[row] = self._surplus(holding)
                bids += self._bids(holding, spare)
        filled = {heir: self._filled(heir) for heir in counted}
        names = {own.row.id: heir for heir in counted if (own := self._live.get(heir))}
        division = Division(surplus, filled, names, functools.cache(self._bids_to_undo))
        moves = {(row, s.system_id): Move(s, it) for row, it in present.items() for s in it.states}
        return {
            heir: [moves[bid.source, bid.system_id] for bid in share]
            for heir, share in division.settle(bids).items()
        }

    def _bids_to_undo(self, name: str, operation: int) -> list[Bid]:
        holding = self._live.get(name)
        if holding is None or self._is_rollback:
            return []
        claimed = _ids(self._claimed(holding))
        states = self._me.spare_first([it for it in holding.states if it.system_id not in claimed])
        return [bid for bid in self._bids(holding, states) if bid.undoes == operation]

    def _filled(self, name: str) -> int:
        holding = self._live.get(name)
        return len(_ids(holding.states) - _ids(self._claimed(holding))) if holding else 0

    def _bids(self, holding: Holding, spare: Sequence[State]) -> Iterator[Bid]:
        """The latest moves are undone first. Other members go to the heirs in turn."""
        source, row = holding.row.name, holding.row.id
        stays, owed = self._me.is_kin(source), _ids(self._given_back(holding))
        for heir in self._heirs[source] if spare else ():
            if (wish := self._wish(heir)) is None or wish.names is not None:
                continue
            asked = self._is_asked(source, heir)
            # Only a resource that takes another's place gets more than it would install by itself.
            succeeds = not stays and (asked or not self._members_of(heir))
            most = wish.most or 0
            limit = most if succeeds else self._me.size_of(heir, wish, self._live.get(heir))
            takes_any = (asked or not stays) if wish.count is not None else (asked and not stays)
            for state in spare:
                left = (state.origins or {}).get(heir)
                if state.system_id in owed and heir in self.origins(state):
                    yield Bid(state.system_id, row, heir, most, (-math.inf, stays), left)
                elif left or takes_any:
                    yield Bid(state.system_id, row, heir, limit, (-(left or 0), stays), left)


def _position(move: Move) -> tuple[int, int]:
    return move.source.row.id, move.state.index


def _room(wish: Wish, own: Collection[State]) -> int | None:
    return None if wish.most is None else max(wish.most - len(own), 0)


def holding_of(me: Family, row: Row) -> Holding:
    """A row of another family seems to hold nothing, as its members' ids are under another key."""
    store = me.store_of(row)
    aside = members.states_in(Aside(row).data(), store.kind)
    kept = [member.state for member in store.members]
    return Holding(row, *([it for it in states if it.system_id] for states in (kept, aside)))


def wanted_elsewhere(me: Family, states: Sequence[State]) -> Mapping[str, str]:
    """By system id, the resource of the template that names it, and does not have it yet."""
    template, found = Template.of(me.stack), dict[str, str]()
    kin = [name for name in sorted(template.names - {me.name}) if me.is_kin(name)]
    wishes = {name: wish for name in kin if (wish := me.wish_of(name)) and wish.names}
    rows = {row.name: row for row in siblings.rows(me.stack.id, wishes)} if wishes else {}
    for name, wish in wishes.items():
        own = holding_of(me, rows[name]).states if name in rows else []
        if wish.names and _room(wish, own) != 0:
            found |= dict.fromkeys(_ids(me.pick(wish.names, own, states)), name)
    return found
