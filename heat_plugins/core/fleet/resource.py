"""A resource that holds machines. It works from the properties that it last accepted.

Heat stores a resource's properties when an update completes. These types have it do so as soon as
their plan is accepted, so the stored properties are never those of a template that was refused, nor
older than the work that has begun.
"""

import contextlib
from collections.abc import Iterator, Set
from typing import Any

from heat_plugins.core.digests import digest
from heat_plugins.core.engine import past
from heat_plugins.core.fleet.reporting import Reporting
from heat_plugins.core.fleet.wiping import Wiping
from heat_plugins.core.steps import Run, Steps, nothing

#: Unfinished operations whose installs an update back to the last complete template undoes.
MOST_UNDONE = 50
#: Every update of a group up to this size reads every member.
ALWAYS_READ_WHOLE = 12


class FleetResource(Reporting, Wiping):
    """The ledger keys specs, complete, operations, protect and retain belong to this class."""

    @property
    def has_accepted_spec(self) -> bool:
        """An earlier release stored only the properties of an update that had completed."""
        return bool(self.ledger.get("specs")) or not self.is_unfinished

    @property
    def is_protected(self) -> bool:
        return bool(self.ledger.get("protect"))

    @property
    def is_retained(self) -> bool:
        return bool(self.ledger.get("retain")) or self.is_from_a_failed_adoption()

    @property
    def deletion_policy(self) -> str:
        """The new one during a create or an update, and else the one that was accepted."""
        if self._wanted is None and self.ledger.get("specs"):
            return self.t.RETAIN if self.ledger.get("retain") else self.t.DELETE
        return self.definition.deletion_policy()

    @property
    def is_undoing(self) -> bool:
        """Whether an update returns to the last complete properties, after one that stopped."""
        complete = self.ledger.get("complete") or digest(self.stored_properties)
        return self.was_unfinished and digest(self._given()) == complete

    @property
    def undone_operations(self) -> frozenset[int]:
        if self.operation.is_rollback:
            return frozenset([self.operation.id])
        return frozenset(self.ledger.get("operations", []) if self.is_undoing else [])

    def is_narrow(self, members: int, properties: Set[str]) -> bool:
        """Whether the update may leave unread the members that it does not change.

        That takes a large group, and an edit of these properties as its only reason. An update
        that starts over has accepted its properties already, and so sees no edit.
        """
        if members <= ALWAYS_READ_WHOLE or not self.is_only_edited:
            return False
        before, after = self.stored_properties, self._given()
        edited = {name for name in {*before, *after} if before.get(name) != after.get(name)}
        return bool(edited) and edited <= properties

    def _given(self) -> dict[str, Any]:
        return (
            self.stored_properties
            if self.stale or self._wanted is None
            else self.resolved(self.definition)
        )

    @contextlib.contextmanager
    def accepting(self) -> Iterator[None]:
        """For the planning of a create or an update. Unless it raises, the spec is accepted."""
        with self.planning():
            yield
        given, entries = self._given(), self.ledger.entries()
        stored = digest(self.stored_properties)
        earlier = entries.get("specs") or [stored] * (not self.was_unfinished)
        with self.writing():
            self.ledger.put(
                specs=list(dict.fromkeys([digest(given), *earlier]))[:2],
                complete=entries.get("complete") or stored,
                protect=self.wanted.get("protect") or None,
                retain=self.deletion_policy == self.t.RETAIN or None,
            )
            self.note_operation()
            self.store_properties(given)

    def note_operation(self) -> None:
        """Going back to the last complete template undoes what this operation installs."""
        operations = dict.fromkeys([*self.ledger.get("operations", []), self.operation.id])
        self.ledger.put(operations=list(operations)[-MOST_UNDONE:])

    def converge_now(self, after: Any = None) -> Steps[None]:
        if self._rolls_back_to_a_stranger(self.definition):
            self.keeps_properties = True
            self.work_for(self.operation)
            self.ledger.put(outstanding=True)
            self.report(
                "Left for the next update: the template that Heat rolls back to was never accepted"
            )
            return
        yield from super().converge_now(after)
        self.ledger.put(complete=digest(self.stored_properties), operations=None)

    def _rolls_back_to_a_stranger(self, definition: Any) -> bool:
        """Heat rolls back to the previous template even if that one was refused."""
        if not self.operation.is_rollback or self.stale:
            return False
        known = digest(self.resolved(definition)) in self.ledger.get("specs", [])
        return not (known or past.template_was_complete(self.operation.stacks[-1].id))

    def update_is_due(self, after: Any, after_props: Any, changed: bool) -> bool:
        if changed and self._rolls_back_to_a_stranger(after):
            return True  # It is not replaced, and the update only notes what is left.
        return super().update_is_due(after, after_props, changed)

    def refuse_nulls(self, after: Any) -> None:
        """A rollback returns to properties that were in force, nulls and all."""
        if not self.operation.is_rollback:
            super().refuse_nulls(after)

    def handle_delete(self) -> Run:
        return Run(nothing()) if self.ledger.get("retain") else super().handle_delete()
