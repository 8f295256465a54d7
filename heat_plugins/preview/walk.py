"""Walking a stack and the stacks inside it as an update would, and asking each of our resources."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from heat.common import exception
from heat.engine import function

from heat_plugins.core import clock, errors, ledger, nulls, policy
from heat_plugins.core.engine import containers, database, heat_preview, marking, past
from heat_plugins.core.engine.siblings import Template
from heat_plugins.core.fleet.movable import Movable
from heat_plugins.core.fleet.plan import Action, Cause, Change
from heat_plugins.core.fleet.wiping import Outlook, Wiping
from heat_plugins.core.resource import Reconciler, asks_to_converge
from heat_plugins.maas.resource import MaasResource
from heat_plugins.preview import foresight, renames
from heat_plugins.preview.references import Unknowns

#: The properties of a group that can take a growing list of machines, or its size.
_MAY_GROW = ("machines", "count")
#: The lines of a new resource that does not get all of its machines by moves.
_SHORT_OF_MACHINES = (Action.ADD, Action.REFUSE)


@dataclasses.dataclass(frozen=True)
class Entry:
    #: The way down to the resource, as in "outer/workers".
    resource: str
    change: Change
    #: The resource is of a type that can wipe a machine.
    can_wipe: bool = True
    #: The id of the resource's row in Heat's database.
    row: int | None = None

    def with_change(self, change: Change) -> "Entry":
        return dataclasses.replace(self, change=change)


@dataclasses.dataclass(frozen=True)
class StackPlan:
    entries: list[Entry]
    #: A request has run since the last update, so even the same template may have work to do.
    has_had_a_request: bool


def plan_stack(
    stored: Any, new: Any, *, deleting: bool = False, deadline: float = math.inf
) -> StackPlan:
    """Raises Overdue at the deadline."""
    why = "the stack is deleted" if deleting else "the template no longer has its resource"
    walk = _Walk(deadline)
    walk.stack(stored, new, Unknowns(), _release(why))
    walk.mind_renames()
    # A machine that passes from a resource to its replacement is not released with the first.
    kept = {(e.resource, e.change.machine) for e in walk.entries if _passes_on(e.change)}
    entries = [
        e for e in walk.entries if not (e.change.wipes and (e.resource, e.change.machine) in kept)
    ]
    entries = [e for e in entries if (e.row, e.change.system_id) not in walk.moved]
    entries = list(_minding_releases(entries, deleting))
    if any(entry.change.action is Action.REFUSE for entry in entries):
        # A refusal fails the stack, and the other resources stop wherever they have got to.
        entries = [e.with_change(e.change.possibly()) if e.change.wipes else e for e in entries]
    return StackPlan(entries, walk.has_had_a_request)


def _minding_releases(entries: list[Entry], deleting: bool) -> Iterator[Entry]:
    """A machine that is in use may yet be freed by an earlier step, or by any step of a delete."""
    released: set[str] = set()
    anything = deleting
    for entry in entries:
        change = entry.change
        if change.cause is Cause.IN_USE and (anything or change.system_id in released):
            yield entry.with_change(dataclasses.replace(change, cause=Cause.UNAVAILABLE))
        else:
            yield entry
        anything |= change.action is Action.UNSEEN
        if change.wipes:
            released.add(change.system_id)


def _passes_on(change: Change) -> bool:
    return change.action is Action.TAKE_OVER and change.cause is Cause.INHERITED


def _release(reason: str, action: Action = Action.RELEASE, cause: Cause = Cause.OTHER) -> Change:
    """What the lines of a resource that is deleted look like."""
    return Change("", action, True, (reason,), cause=cause)


def _unknown(attribute: str) -> Outlook:
    return Outlook.UNKNOWN


def _is_ours(item: Any) -> bool:
    return item is not None and item.external_id is None and isinstance(item, Reconciler | Wiping)


class _Walk:
    def __init__(self, deadline: float) -> None:
        self.entries: list[Entry] = []
        self.has_had_a_request = False
        #: By its source's row and its system id: the heir of each machine that moves.
        self.moved: dict[tuple[int | None, str], str] = {}
        #: The resources that the edit adds and that are short of machines, and those it removes.
        self._added: list[renames.Found] = []
        self._removed: list[renames.Found] = []
        self._deadline = deadline
        #: A resource that changes MAAS before later ones look there, such as a new image.
        self._changes_maas: str | None = None

    def stack(
        self, stored: Any, new: Any, unknowns: Unknowns, deleted_like: Change, *, named: bool = True
    ) -> bool:
        """Whether anything in the stack changes. Heat's groups have no ``named`` resources.

        A member that such a group gains or loses is therefore no part of a rename.
        """
        if stored is not None:
            new.id = stored.id
            self.has_had_a_request |= not stored.owner_id and past.has_had_a_request(stored.id)
        rows, order = heat_preview.Stored(stored), heat_preview.in_order(new)
        Template.of(new).will_change = lambda snippet: any(unknowns.references(snippet))
        for item in order:
            first = len(self._added)
            self._resource(old := rows.take(item.name, new), item, unknowns)
            if not named and old is None and stored is not None:
                del self._added[first:]
        deleted = False
        for old in rows.rest():
            old.stack.defn = new.defn
            # What is left of a replacement has the name and the type of a resource that stays.
            stays = old.name in new and heat_preview.is_same_type(old, new[old.name])
            self._delete(old, unknowns.path, deleted_like, removed=named and not stays)
            deleted = True
        return bool(deleted or unknowns.made or unknowns.changed)

    def mind_renames(self) -> None:
        """Call it at the end of the walk."""
        suspected = {}
        for old in self._removed:
            self._keep_time()
            suspected[old.item.id] = renames.suspicion(old, self._added)
        self.entries = [
            e.with_change(renames.as_unasked(e.change, why)) if (why := suspected.get(e.row)) else e
            for e in self.entries
        ]

    def _add(self, path: str, item: Any, changes: Iterable[Change]) -> None:
        can_wipe = not isinstance(item, Reconciler) or isinstance(item, Wiping)
        self.entries += [Entry(path + item.name, change, can_wipe, item.id) for change in changes]

    def _keep_time(self) -> None:
        if clock.now() >= self._deadline:
            raise errors.Overdue("the plan took too long")

    def _resource(self, old: Any, new: Any, unknowns: Unknowns) -> None:
        self._keep_time()
        snippets = nulls.given(new.t.properties(new.properties_schema))
        unknown = unknowns.among(snippets) | dict(unknowns.properties)
        growing = {
            name: unknown.pop(name)
            for name in (_MAY_GROW if old is not None and isinstance(new, Wiping) else ())
            if name in unknown and unknowns.only_grows(snippets.get(name))
        }
        after = _with_stand_ins(old, new, snippets, unknown)
        if _is_ours(old):
            old.begin_preview()
            old.converge = asks_to_converge(new.stack) and isinstance(old, Reconciler)
        is_retyped = old is not None and not heat_preview.is_same_type(old, new)
        try:
            if is_retyped:
                raise exception.UpdateReplace(new.name)
            updated = old is None or heat_preview.is_updated(old, after)
        except exception.UpdateReplace:
            self._replace(old, after, unknowns.path, is_retyped)
            old, updated = None, True

        outlook: Callable[[str], Outlook] | None = _unknown if updated else None
        if containers.holds_a_stack(type(new)) and new.external_id is None:
            outlook = _unknown if self._container(old, new, unknowns, unknown) else None
        elif _is_ours(new) and (updated or unknown):
            item, first = new if old is None else old, len(self.entries)
            outlook = self._ours(item, after, unknowns.path, unknown, grows=bool(growing))
            short = any(it.change.action in _SHORT_OF_MACHINES for it in self.entries[first:])
            if old is None and short and isinstance(new, Movable):
                self._added.append(renames.Found(unknowns.path, new, unknown))
        for name, reference in growing.items():
            reasons = (f"{name} depends on {reference}, which grows",)
            self._add(unknowns.path, new, [Change("", Action.ADD, False, reasons, False)])
        _publish(old, new, unknowns, _unknown if unknown or growing else outlook, not unknown)

    def _ours(
        self, item: Any, after: Any, path: str, unknown: Mapping[str, str], *, grows: bool
    ) -> Callable[[str], Outlook]:
        changes = foresight.of_update(item, after, unknown, self._changes_maas, grows=grows)
        self._add(path, item, [*changes, *self._note_moves(item)])
        wiping = isinstance(item, Wiping)
        working = any(change.action is not Action.MOVE for change in changes)
        if isinstance(item, MaasResource) and item.CHANGES_REGION and (working or not wiping):
            self._changes_maas = path + item.name
        return functools.partial(item.outlook, changes) if wiping else _unknown

    def _note_moves(self, heir: Any) -> Iterator[Change]:
        """Yields a refusal for each machine that another resource takes too."""
        moves = heir.foreseen_moves if isinstance(heir, Movable) else None
        for move in moves.arriving if moves else ():
            first = self.moved.setdefault((move.source.row.id, move.state.system_id), heir.name)
            if first != heir.name:
                yield Change.refusal(f"{first} takes {move.state} too", str(move.state))

    def _replace(self, old: Any, after: Any, path: str, is_retyped: bool) -> None:
        if not policy.may_replace(old):
            self._add(path, old, [Change.refusal(errors.restricted("replace the resource"))])
            return
        reason, cause = "Heat replaces its resource", Cause.OTHER
        if isinstance(old, Reconciler) and (changed := old.changed_properties(after)):
            reason = f"{', '.join(changed)} changed"
        elif old.state == (old.CHECK, old.FAILED):
            reason = f"{path}{old.name} is CHECK_FAILED, so Heat replaces it"
            if containers.holds_a_stack(type(old)) and marking.failed_a_check(old):
                reason += "; check the stack again, or run `resource mark unhealthy --reset`"
                cause = Cause.HOUSEKEEPING
        self._delete(old, path, _release(reason, Action.REPLACE, cause), removed=is_retyped)

    def _delete(
        self, old: Any, path: str, like: Change, *, retained: bool = False, removed: bool = False
    ) -> None:
        """It is ``removed`` if an edit takes its definition, or its container's, away."""
        self._keep_time()
        retained = retained or old.t.deletion_policy() == old.t.RETAIN
        if _is_ours(old):
            self._add(path, old, foresight.of_delete(old, like, retained=retained))
            if removed and isinstance(old, Movable):
                self._removed.append(renames.Found(path, old))
        elif not containers.holds_a_stack(type(old)) or old.external_id is not None:
            return
        elif containers.is_elsewhere(old):
            if not retained:
                self._unseen(path, old, "its stack is in another region or cloud")
        else:
            for inner in heat_preview.Stored(containers.stored_stack(old)).rest():
                inner.stack.action = inner.DELETE
                self._delete(inner, f"{path}{old.name}/", like, retained=retained, removed=removed)

    def _possibly_delete(self, resources: Iterable[Any], path: str, reason: str) -> None:
        first = len(self.entries)
        for old in resources:
            old.stack.action = old.DELETE
            self._delete(old, path, _release(reason))
        self.entries[first:] = [e.with_change(e.change.possibly()) for e in self.entries[first:]]

    def _unseen(self, path: str, item: Any, why: str) -> None:
        reasons = (f"the plan cannot see into it, as {why}",)
        self._add(path, item, [Change("", Action.UNSEEN, True, reasons, certain=False)])

    def _container(self, old: Any, new: Any, outer: Unknowns, unknown: dict[str, str]) -> bool:
        """Whether its attributes may change."""
        kind = containers.kind_of(type(new))
        stored = None if old is None else containers.stored_stack(old)
        if old is not None and containers.is_elsewhere(old):
            self._unseen(outer.path, old, "its stack is in another region or cloud")
            return True
        if kind in (None, containers.STOCK):
            if stored is not None and (
                kind is None or database.has_data_below(stored.id, ledger.KEY)
            ):
                self._unseen(outer.path, old, f"it does not know what {new.type()} does")
            return True
        assert kind is not None
        inner, reshaped = _inner_unknowns(kind, new, outer, unknown)
        if reshaped:
            reason = f"its container depends on {reshaped}, which changes"
            self._possibly_delete([] if old is None else [old], outer.path, reason)
            return True
        resized = containers.resizing(old, new) if old and kind is containers.SCALING else None
        child = containers.child_stack(old, new, stored, resized)
        named = kind not in (containers.SCALING, containers.RESOURCE_GROUP)
        changed = self.stack(stored, child, inner, _leaving(resized), named=named)
        if resized and resized.displaced:
            members = heat_preview.Stored(stored).rest()
            displaced = (member for member in members if member.name in resized.displaced)
            self._possibly_delete(
                displaced, inner.path, "min_in_service adds a member in its place"
            )
        return changed or stored is None or _inputs(kind, old, stored) != _inputs(kind, new, child)


def _leaving(resized: containers.Resizing | None) -> Change:
    if resized and resized.is_unasked:
        reason = (
            "Heat shrinks the group to desired_capacity at every update; set that to the size "
            "that you want, or leave it out"
        )
        return _release(reason, cause=Cause.HOUSEKEEPING)
    return _release("the template no longer has its resource")


def _with_stand_ins(old: Any, new: Any, snippets: Mapping[str, Any], unknown: Iterable[str]) -> Any:
    """The plan is made with the values as they are, and then widened."""
    if not (unknown and _is_ours(new)):
        return new.t
    known = old.last_complete if isinstance(old, Reconciler) else {}
    if isinstance(old, Wiping) and not isinstance(old, Reconciler):
        known = dict(old.frozen_definition().properties({}).data)  # type: ignore[attr-defined]
    kept = {name: snippet for name, snippet in snippets.items() if name not in unknown}
    kept |= {name: known[name] for name in unknown if known.get(name) is not None}
    return new.t.freeze(properties=kept)


def _publish(
    old: Any, new: Any, unknowns: Unknowns, outlook: Callable[[str], Outlook] | None, known: bool
) -> None:
    """Let the resources that follow refer to this one."""
    if known and new.has_interface("OS::Heat::Value"):
        heat_preview.publish_as_made(new, new.name)
        return
    if old is None and known and outlook and isinstance(new, Movable) and new.foreseen_id:
        heat_preview.publish_as_made(new, new.foreseen_id)
        unknowns.changed[new.name] = outlook
        return
    if old is None:
        unknowns.made.add(new.name)
        return
    heat_preview.publish(old, new.stack)
    if outlook:
        unknowns.changed[new.name] = outlook
    schemas = new.properties_schema.values()
    if not known and not all(getattr(each, "update_allowed", False) for each in schemas):
        unknowns.made.add(new.name)


def _inner_unknowns(
    kind: containers.Kind, new: Any, outer: Unknowns, unknown: Mapping[str, str]
) -> tuple[Unknowns, str | None]:
    """What is unknown inside a container, and the reference that leaves even its shape unknown."""
    path, way = f"{outer.path}{new.name}/", kind.parameters or kind.properties
    if not way:
        return Unknowns(path, parameters=unknown), None
    values: Any = nulls.given(new.t.properties(new.properties_schema))
    for key in way:
        values = values.get(key) if isinstance(values, Mapping) else None
    found = outer.among(values)
    shape = kind.shape if found else (*kind.shape, way[0])
    inner = (
        Unknowns(path, parameters=found) if kind.parameters else Unknowns(path, properties=found)
    )
    return inner, next((unknown[name] for name in shape if name in unknown), None)


def _inputs(kind: containers.Kind, item: Any, nested: Any) -> Any:
    """What an inner stack's outputs are made of, beside its resources."""
    properties = function.resolve(item.frozen_definition().render_hot().get("properties"))
    return properties if kind.properties else (properties, nested.t.t, nested.env.param_defaults)
