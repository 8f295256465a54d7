"""A resource whose members can pass to another of its stack, as they are.

Each member is stored in exactly one place at any time. An heir moves it there in one transaction:
out of a source that is at rest, or out of those that a source at work has set aside for it. No
update waits for another to begin, so the two may depend on each other either way.
"""

import contextlib
import dataclasses
import difflib
import functools
import itertools
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from heat.engine import function

from heat_plugins.core import ledger, schema, validation
from heat_plugins.core.engine import past, siblings
from heat_plugins.core.engine.siblings import MOVED_FROM, Row, Template
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet import moves
from heat_plugins.core.fleet.members import Loaded, MemberStore, loaded_for
from heat_plugins.core.fleet.moves import Aside, Holding, Move, Moves, State, Survey, Wish
from heat_plugins.core.fleet.plan import Action, Cause, Change, L, Reason
from heat_plugins.core.fleet.resource import FleetResource
from heat_plugins.core.listing import summarize
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, pause

#: Seconds between looks at another resource.
LOOK_EVERY = 1.0
#: A member remembers this many of the resources that it has been in.
MOST_ORIGINS = 8

PROPERTY = schema.listing(
    "Resources of this stack whose machines this one takes as they are: those that it names, or "
    "else as many as it has room for of those that the other drops. It may stay in the template.",
    schema.text(longest=255),
)


def _near_misses(name: str, names: Sequence[str]) -> list[tuple[str, str]]:
    return [(name, it) for it in difflib.get_close_matches(name, names, n=1)]


class Movable(FleetResource):
    """A type calls ``move_members`` before it plans an update, and ``await_heirs`` in a delete."""

    #: Members pass between the types that have the same class of state.
    STATE: ClassVar[Any]
    #: It has one machine, whose system id is its own id.
    SINGLE: ClassVar[bool]
    #: The properties that ``wish`` reads.
    WISHED_BY: ClassVar[tuple[str, ...]]

    #: While a plan is made for moves that have not happened: those moves.
    foreseen_moves: Moves | None = None

    # What a family of types fills in, beside ``pick`` and ``choose``.

    @classmethod
    def wish(cls, props: Properties) -> Wish:
        raise NotImplementedError

    def pick(
        self, names: Sequence[Any], own: Sequence[State], offered: Sequence[State]
    ) -> list[State]:
        raise NotImplementedError

    def choose(self, offered: Sequence[State]) -> list[State]:
        return list(offered)

    def spare_first(self, states: Sequence[State]) -> list[State]:
        return self.choose(states)[::-1]

    @staticmethod
    def resized(count: int, holding: Holding, is_unsettled: Callable[[int], bool]) -> int:
        """The size that alarms have given that resource, if it is to have this ``count``."""
        return count

    def could_replace(
        self, old: "Movable", given: Mapping[str, Any], unknown: Container[str]
    ) -> bool:
        """Whether these properties may mean the other's machines, although they name none.

        ``given`` has them as the template does, apart from those that are ``unknown`` as yet.
        """
        raise NotImplementedError

    def received(self, state: State, source: Holding) -> State:
        """The member of another resource as one of ours."""
        raise NotImplementedError

    def store_of(self, row: Row) -> MemberStore[Any]:
        return MemberStore(row, self.STATE)

    def members_moved(self, row: Row, arrived: Sequence[Move]) -> None:
        """Store what else follows from a change of the row's members, in the same transaction."""

    # The template.

    def is_kin(self, name: str) -> bool:
        return getattr(Template.of(self.stack).kind(name), "STATE", None) is self.STATE

    def wish_of(self, name: str) -> Wish | None:
        if name == self.name:
            return self.wish(self.wanted)
        template = Template.of(self.stack)
        # What is wrong with another resource is for that one to say.
        with contextlib.suppress(PluginError, ValueError):
            if self.is_kin(name):
                kind = template.kind(name)
                props = template.values(name, (*kind.WISHED_BY, "region"))
                if props and (props["region"] or None) == (self.wanted["region"] or None):
                    return kind.wish(props)
        return None

    def size_of(self, name: str, wish: Wish, holding: Holding | None) -> int:
        most = wish.most or 0
        if wish.count is None or wish.least is None:
            return most
        kind = Template.of(self.stack).kind(name)
        size = kind.resized(wish.count, holding, self.is_unsettled) if holding else wish.count
        return min(max(size, wish.least), most)

    def _references_of_others(self, links: Mapping[str, list[str]]) -> Iterator[tuple[str, str]]:
        """Each resource whose wish this one reads, with each resource that the wish refers to."""
        template = Template.of(self.stack)
        own = set(links.get(self.name, ()))
        counted = own and not template.snippets(self.name, ["machine", "machines", "inventory"])
        others = {
            name
            for name, sources in links.items()
            if self.name in sources or (counted and own.intersection(sources))
        }
        for name in filter(self.is_kin, sorted((others | own) - {self.name})):
            snippets = template.snippets(name, template.kind(name).WISHED_BY)
            yield from ((name, it.name) for it in function.dependencies(snippets))

    def add_dependencies(self, deps: Any) -> None:
        """Heat tells a resource the attributes of only those that it depends on."""
        template = Template.of(self.stack)
        if template.links is None and self.stack.id:
            template.links = moves.sources_by_heir(template, moves.notes_by_name(self.stack.id))
        references = list(self._references_of_others(template.links or template.sources))
        if self.external_id is None and references:
            later, pending = {self}, [self]
            while pending:
                fresh = set(deps.required_by(pending.pop())) - later
                later |= fresh
                pending += fresh
            for _, name in references:
                if self.stack[name] not in later:
                    deps += (self, self.stack[name])
        super().add_dependencies(deps)

    def validate(self) -> None:
        super().validate()
        template = Template.of(self.stack)
        with validation.checking(self):
            if validation.needs_a_resource(template.snippets(self.name, [MOVED_FROM])):
                raise InvalidProperty(MOVED_FROM, "takes the names of resources, as plain text")
            for name in template.sources.get(self.name, ()):
                if name == self.name:
                    raise InvalidProperty(MOVED_FROM, "names this resource itself")
                if name in template.names and not self.is_kin(name):
                    cause = f"{name} is of a type whose machines a {self.TYPE_NAME} cannot take"
                    raise InvalidProperty(MOVED_FROM, cause)
            for name, reference in self._references_of_others(template.sources):
                if self.stack[reference] not in set(self.stack.dependencies.requires(self)):
                    cause = f"{self.name} must know which machines {name} has, and so those"
                    raise InvalidProperty(MOVED_FROM, f"{cause} cannot depend on {reference}")

    # Planning.

    @functools.cached_property
    def _last_complete_operation(self) -> int:
        return past.last_complete_operation(self.stack.id)

    def is_unsettled(self, operation: int) -> bool:
        return operation > self._last_complete_operation

    def is_rolled_back(self, operation: int) -> bool:
        return self.operation.is_rollback and operation == self.operation.id

    @property
    def _notes(self) -> ledger.ResourceLedger:
        return ledger.ResourceLedger(self, moves.KEY)

    def foresee_moves(self, *, deleting: bool = False) -> Moves:
        """From now on ``as_foreseen`` shows the members as they will be after their moves."""
        survey = Survey(self)
        found = Moves(undecided=survey.undecided()) if deleting else survey.moves()
        for source in {move.source for move in found.arriving}:
            if (source.ledger.get("region") or None) != (self.wanted["region"] or None):
                raise InvalidProperty(MOVED_FROM, f"{source.row.name} is in another region")
        if not deleting:
            self._refuse_misspelt_source(survey)
        self.foreseen_moves = found
        return found

    def _refuse_misspelt_source(self, survey: Survey) -> None:
        """A name that means nothing is harmless, unless the one that was meant drops machines."""
        template = Template.of(self.stack)
        if not (sources := template.sources.get(self.name)):
            return
        known = {*template.names, *(it.row.name for it in survey.holdings)}
        known.update(
            self.stored_properties.get(MOVED_FROM) or () if self.ledger.get("specs") else ()
        )
        if not (unknown := [name for name in sources if name not in known]):
            return
        named = {self.name}.union(*template.sources.values())
        rows = (row for row in siblings.rows(self.stack.id) if row.name not in named)
        holdings = (moves.holding_of(self, row) for row in rows)
        if dropping := sorted({it.row.name for it in holdings if survey.drops_members(it)}):
            near = (it for name in unknown for it in _near_misses(name, dropping))
            name, meant = next(near, (unknown[0], None))
            advice = f"did you mean {meant!r}?" if meant else "correct or drop the name."
            loss = f"This update drops machines of {summarize(dropping, ', ')}"
            raise InvalidProperty(
                MOVED_FROM, f"the stack has no resource {name!r}; {advice} {loss}"
            )

    def as_foreseen(self, store: MemberStore[Any]) -> MemberStore[Any]:
        """It must not be flushed while there are foreseen moves."""
        if (found := self.foreseen_moves) is not None:
            for state in self.members_aside():
                store.add(state)
            for member in store.members:
                if member.state.system_id in found.leaving:
                    store.remove(member)
            self._add(store, found.arriving)
        return store

    def _add(self, store: MemberStore[Any], arriving: Sequence[Move]) -> None:
        """Each gets the index that it had here before, or else keeps its own, if that is free."""
        used = {member.state.index for member in store.members}
        wanted = [self._index_for(move.state, used) for move in arriving]
        reserved = set(wanted)
        free = (it for it in itertools.count() if it not in used and it not in reserved)
        for move, wish in zip(arriving, wanted, strict=True):
            state, source = move.state, move.source
            index = next(free) if wish in used else wish
            used.add(index)
            origins = dict(state.origins or {})
            if self.name in origins and self.is_unsettled(origins[self.name]):
                del origins[self.name]
            elif source.row.name != self.name:
                origins[source.row.name] = self.operation.id
            origins = dict(sorted(origins.items(), key=lambda it: it[1])[-MOST_ORIGINS:])
            indexes = (state.former_indexes or {}) | {source.row.name: state.index}
            marks = [*(state.former_marks or ()), source.ledger.get("mark")]
            state = dataclasses.replace(
                state,
                index=index,
                origins=origins or None,
                former_indexes={k: v for k, v in indexes.items() if k in origins} or None,
                former_marks=[it for it in dict.fromkeys(marks) if it and it != self.mark] or None,
            )
            store.add(self.received(state, source))

    def _index_for(self, state: State, used: Container[int]) -> int:
        former: int = (state.former_indexes or {}).get(self.name, state.index)
        return state.index if former in used else former

    @property
    def takes_protected_members(self) -> bool:
        """A move can lift ``protect``, but like any update that does, it then wipes nothing."""
        arriving = self.foreseen_moves.arriving if self.foreseen_moves else ()
        return any(move.source.ledger.get("protect") for move in arriving)

    def with_moves(self, changes: list[Change]) -> list[Change]:
        """The lines of a dry run, with those of the foreseen moves."""
        found = self.foreseen_moves or Moves()
        if found.undecided:
            why = f"unless {summarize(found.undecided, ', ')} takes it"
            doubtful = (Action.RELEASE, Action.REFUSE)
            changes = [it.possibly(why) if it.action in doubtful else it for it in changes]
        arrivals = [
            Change(str(it.state), Action.MOVE, False, (why,), system_id=it.state.system_id)
            for it in found.arriving
            for why in [f"from {it.source.row.name}"]
        ]
        return arrivals + changes

    def sparing_those_wanted(self, lines: Sequence[L]) -> list[L]:
        """A machine that another resource of the template names is never wiped on its way there."""
        leaving = [it.state for it in lines if it.action is Action.RELEASE and it.loses_data]
        if not leaving or self.operation.is_rollback or self.stack.action == self.DELETE:
            return list(lines)
        wanted = moves.wanted_elsewhere(self, leaving)
        if wanted and self.action == self.DELETE and not self.is_previewing:
            self._note_waiting()

        def judged(line: L) -> L:
            if line.action is not Action.RELEASE or not (heir := wanted.get(line.system_id)):
                return line
            why = f"{line.state} would be wiped on its way from {self.name} to {heir}"
            remedy = f"give {heir} moved_from: [{self.name}], or free it in an update of its own"
            return line.refused(Reason(why, Cause.NOT_MOVED), remedy)

        return list(map(judged, lines))

    def update_is_due(self, after: Any, after_props: Any, changed: bool) -> bool:
        if not changed and self.action != self.INIT and (survey := Survey(self)).is_involved:
            try:
                found, own = survey.moves(), survey.own
                changed = bool(found.arriving or found.leaving or found.undecided)
                changed |= bool(own and (own.aside or own.notes.get("behind")))
            except PluginError:
                changed = True  # The update meets it again, where Heat expects a failure.
        return super().update_is_due(after, after_props, changed)

    # Moving.

    def converge_now(self, after: Any = None) -> Steps[None]:
        if self._notes.get("behind"):
            self._notes.put(behind=None)
        yield from super().converge_now(after)

    def move_members(self, refusal: Callable[[], PluginError | None]) -> Steps[None]:
        """Give and take members, unless ``refusal`` objects to the plan that would follow."""
        try:
            with self._refusing():
                found = self.foresee_moves()
            if not (found.arriving or found.leaving or Aside(self).data()):
                return
            with self.accepting():
                if error := refusal():
                    raise error
        finally:
            self.foreseen_moves = None
        self.operation.check()
        self._set_aside(found.leaving.__contains__, parting=bool(found.leaving))
        while not self._take(found.arriving):
            yield from self.operation.while_current(pause(LOOK_EVERY))
            if self.wish(self.wanted).names is None:
                # A source that is at work chooses for itself which members it drops.
                found = Survey(self).moves()

    def _set_aside(self, is_leaving: Callable[[str], bool], *, parting: bool = False) -> None:
        """Exactly those members are aside afterwards."""
        with siblings.locked(self.context, [self.id]) as rows, self.writing():
            row = rows[self.id]
            kept, aside = self.store_of(row), MemberStore(Aside(row), self.STATE)
            for here, there, leaving in ((aside, kept, False), (kept, aside, True)):
                for member in here.members:
                    if member.state.system_id and is_leaving(member.state.system_id) == leaving:
                        here.remove(member)
                        there.add(member.state)
            if any([kept.flush(), aside.flush()]):
                ledger.ResourceLedger(row, moves.KEY).put(gave=True)
                self.members_moved(row, ())
            if parting:
                ledger.ResourceLedger(row, moves.KEY).put(parted=self.operation.id)
        self.reload()

    def _take(self, arriving: Sequence[Move]) -> bool:
        """False, with nothing changed, if a source is still at work on one of them."""
        if not arriving:
            return True
        wanted = {move.state.system_id for move in arriving}
        sources = {move.source.row.id: move.source.row.name for move in arriving}
        idle = {
            row.id: row.holders
            for row in siblings.rows(self.stack.id, set(sources.values()))
            if row.id in sources and not row.is_at_work(self.context)
        }
        self.operation.check()
        with siblings.locked(self.context, [self.id, *sources]) as rows, self.writing():
            holdings = [moves.holding_of(self, rows[it]) for it in sources if it in rows]
            robbed = [it for it in holdings if any(s.system_id in wanted for s in it.kept)]
            if any(idle.get(it.row.id) != it.row.holders for it in robbed):
                return False
            for holding in holdings:
                self._remove_from(holding.row, wanted, at_rest=holding in robbed)
            fresh = {s.system_id: Move(s, it) for it in holdings for s in it.states}
            arrived = [fresh[i] for it in arriving if (i := it.state.system_id) in fresh]
            self._add(store := self.store_of(row := rows[self.id]), arrived)
            store.flush()
            self._note_origins(row, store)
            self.members_moved(row, arrived)
        self.reload()
        for name, group in itertools.groupby(arrived, lambda move: move.source.row.name):
            self.report(f"Moved from {name}: {summarize((str(it.state) for it in group), ', ')}")
        return True

    def _note_origins(self, row: Row, store: MemberStore[Any]) -> None:
        """A resource of the template stays noted, as it may have yet to fetch what is set aside."""
        notes, present = ledger.ResourceLedger(row, moves.KEY), Template.of(self.stack).names
        origins = [it for it in notes.get("took", {}).items() if it[0] in present]
        origins += (it for member in store.members for it in (member.state.origins or {}).items())
        notes.put(took=dict(sorted(origins, key=lambda it: it[1])) or None)

    def _remove_from(self, row: Row, system_ids: set[str], *, at_rest: bool) -> None:
        stores = [MemberStore(Aside(row), self.STATE), *[self.store_of(row)] * at_rest]
        for store in stores:
            for member in store.members:
                if member.state.system_id in system_ids:
                    store.remove(member)
            store.flush()
        if at_rest:
            row.fence()
            ledger.ResourceLedger(row, moves.KEY).put(gave=True, behind=True)
            self.members_moved(row, ())

    def await_heirs(self) -> Steps[None]:
        """In a delete: let the heirs take their members. What is left is this resource's again."""
        survey = Survey(self)
        if not (survey.is_involved and survey.own and survey.own.states):
            return
        heirs = {*survey.heirs, *(it for s in survey.own.states for it in survey.origins(s))}
        heirs.discard(self.name)
        try:
            if heirs:
                self._note_waiting()
                self._set_aside(lambda system_id: True)
            while heirs and not self._have_ended(heirs):
                yield from self.operation.while_current(pause(LOOK_EVERY))
            self._notes.put(waiting=None)
        finally:
            self._set_aside(lambda system_id: False)

    def _note_waiting(self) -> None:
        """If this delete fails and the template gets the resource back, so do its members."""
        self._notes.put(waiting=True)

    def _have_ended(self, heirs: set[str]) -> bool:
        rows = siblings.rows(self.stack.id, {*heirs, self.name})
        if not any(Aside(row).data() for row in rows if row.id == self.id):
            return True
        return heirs <= {
            row.name
            for row in rows
            if (row.template, row.status) == (self.stack.t.id, self.COMPLETE)
            # One that a rollback has yet to make is ROLLBACK_COMPLETE, and has no ledger.
            if row.action != self.DELETE and ledger.KEY in row.values
            if not ledger.ResourceLedger(row, moves.KEY).get("behind")
        }

    def members_aside(self) -> list[State]:
        """Those that their heirs have yet to take."""
        return [member.state for member in MemberStore(Aside(self), self.STATE).members]

    def members_elsewhere(self) -> list[State]:
        """Those that it may have given away. Their machines and nodes can still have its mark."""
        if not (self._notes.get("gave") or (self.foreseen_moves and self.foreseen_moves.leaving)):
            return []
        holdings = [moves.holding_of(self, row) for row in siblings.rows(self.stack.id)]
        own = {member.state.system_id for member in self._store().members}
        return [state for it in holdings for state in it.states if state.system_id not in own]

    def forget_moves(self) -> None:
        """For ``stack adopt``, whose data comes from the caller and must not vouch for a mark."""
        self._set_aside(lambda system_id: False)
        self.data_delete(moves.KEY)
        for member in (store := self._store()).members:
            member.note(origins=None, former_marks=None, former_indexes=None)
        store.flush()

    @functools.cached_property
    def _loaded(self) -> Loaded[Any]:
        return loaded_for(self.uuid, self.STATE)

    def _store(self) -> MemberStore[Any]:
        return self.as_foreseen(MemberStore(self, self.STATE, self._loaded))

    @property
    def foreseen_id(self) -> str | None:
        """In a dry run, for a resource that is still to be made: an id, if it takes members."""
        if not (self.foreseen_moves and self.foreseen_moves.arriving):
            return None
        return self.foreseen_moves.arriving[0].state.system_id if self.SINGLE else self.name
