"""``moved_from``: which members pass between the resources of a stack. It only reads.

The resource that gives a member is its *source*, and the one that takes it its *heir*. Heat runs
the two in any order, so each works the answer out for itself, from the new template and from what
both have stored.

A move is *unsettled* until an update of the whole stack completes. Until then a rollback, or an
update back to the earlier template, returns the member although nothing there says ``moved_from``.
"""

import dataclasses
import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from heat_plugins.core import ledger
from heat_plugins.core.engine import siblings
from heat_plugins.core.engine.siblings import MOVED_FROM, Row, Template
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.fleet import members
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


class Family(Protocol):
    """The types whose members can pass between them, as one resource of them sees it."""

    name: str
    id: int | None
    stack: Any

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


class Survey:
    """The moves of one resource, as things stand."""

    def __init__(self, me: Family) -> None:
        self._me, self._template = me, Template.of(me.stack)
        self._wish = functools.cache(me.wish_of)
        all_sources = self._template.sources
        self.sources = all_sources.get(me.name, [])
        self.heirs = [it for it in all_sources if me.name in all_sources[it] and me.is_kin(it)]
        #: The heirs of this one's sources, itself included.
        self._coheirs = [it for it in all_sources if {*all_sources[it]} & {*self.sources}]
        noted = [
            (it, ledger.decode(text)) for it, text in siblings.values_by_name(me.stack.id, KEY)
        ]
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
        theirs = (name for it in self._coheirs for name in self._template.sources[it])
        names = {self._me.name, *self.heirs, *self._coheirs, *self._debtors, *theirs}
        return [holding_of(self._me, row) for row in siblings.rows(self._me.stack.id, names)]

    @functools.cached_property
    def own(self) -> Holding | None:
        return next((it for it in self.holdings if it.row.id == self._me.id), None)

    def _members_of(self, name: str) -> list[State]:
        if name == self._me.name:
            return self.own.states if self.own else []
        live = [it for it in self.holdings if it.row.name == name and it.row.action != "DELETE"]
        return live[-1].states if live else []

    def moves(self) -> Moves:
        """For a create or an update."""
        if not self.is_involved:
            return Moves()
        mine, wish = self._members_of(self._me.name), self._wish(self._me.name)
        taken = [state for heir in self.heirs for state in self._named_by(heir, mine)]
        self._refuse_if_still_named(self._me.name, taken)
        returning = _ids(self._given_back(self._me.name, mine)) - _ids(taken)
        leaving = frozenset(_ids(taken) | returning)
        staying = [state for state in mine if state.system_id not in leaving]
        arriving = self._arrivals(wish, staying) if wish else []
        return Moves(arriving, leaving, frozenset(returning), self.undecided())

    def undecided(self) -> list[str]:
        return [heir for heir in self.heirs if self._wish(heir) is None]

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

    def _given_back(self, holder: str, states: Sequence[State]) -> list[State]:
        """Of its members in unsettled moves, those that it has no place for any more."""
        movers = [state for state in states if self.origins(state)]
        if not movers or not self._me.is_kin(holder):
            return movers
        undone = [it for it in movers if any(map(self._me.is_rolled_back, it.origins.values()))]
        if undone or (wish := self._wish(holder)) is None:
            return undone
        if wish.names is None:
            return movers[::-1][: max(len(states) - (wish.most or 0), 0)]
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
            for state in holding.states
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
        share = [state for state in self._share(others) if state.system_id not in _ids(back)]
        return [offers[it.system_id] for it in back + share[: _room(wish, [*own, *back])]]

    def _returns(self, holding: Holding, wish: Wish) -> Iterator[Move]:
        name = self._me.name
        if holding.row.name == name:
            # Heat makes a new resource in place of one whose delete has failed.
            states = holding.states if holding.notes.get("waiting") else []
        else:
            states = holding.states
            if wish.names is None:
                given = _ids(self._given_back(holding.row.name, states)) | _ids(holding.aside)
                states = [state for state in states if state.system_id in given]
            states = [state for state in states if name in self.origins(state)]
        return (Move(state, holding) for state in states)

    def _share(self, holdings: Sequence[Holding]) -> list[State]:
        """Of the sources that are gone. Heirs with names come first, and then the rest in turn."""
        left = {
            state.system_id: (holding.row.name, state)
            for holding in holdings
            if not self._me.is_kin(holding.row.name)
            for state in self._me.choose(holding.states)
        }
        wishes = {heir: wish for heir in self._coheirs if left and (wish := self._wish(heir))}
        for heir in sorted(wishes, key=lambda heir: wishes[heir].names is None):
            offered = [it for name, it in left.values() if name in self._template.sources[heir]]
            if heir == self._me.name:
                return offered
            share = offered[: _room(wishes[heir], self._members_of(heir))]
            for state in share if wishes[heir].names is None else self._named_by(heir, offered):
                del left[state.system_id]
        return []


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
