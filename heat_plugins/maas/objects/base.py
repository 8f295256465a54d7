"""The life of a resource that stands for one object of a region, driven by the type's table."""

import hashlib
import json
from typing import Any, ClassVar

from heat_plugins.core import ownership, schema
from heat_plugins.core.errors import InvalidProperty, PluginError, unless_gone
from heat_plugins.core.listing import first_few
from heat_plugins.core.ownership import Relation
from heat_plugins.core.properties import Properties
from heat_plugins.core.secrets import without_credentials
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values
from heat_plugins.maas.objects.owned import OwnedObject
from heat_plugins.maas.objects.table import with_mark
from heat_plugins.maas.resource import IF_EXISTS, REGION

#: Things named in a refusal to delete.
MOST_NAMED = 8


class RegionObject(OwnedObject):
    """A property that is left out is left alone; one that is taken out goes back.

    Ledger keys: managed (the properties that we have set) and sent (digests of those that MAAS
    never returns). In the vault: edits (for a built-in object, each earlier value and ours).
    """

    #: Attributes beside the fields, each a key of the record that ``shown`` gives.
    ATTRIBUTES: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "FIELDS" not in vars(cls):
            return
        own = {name: field.schema for name, field in cls.FIELDS.items()}
        # A null in one of these would have the object deleted and made anew.
        cls.NEVER_NULL = tuple(
            name
            for name, field in cls.FIELDS.items()
            if field.change in (Change.REPLACE, Change.REMAKE)
        )
        cls.SECRET_PROPERTIES = tuple(name for name, it in cls.FIELDS.items() if it.quiet)
        cls.properties_schema = own | {"if_exists": IF_EXISTS, "region": REGION}
        cls.attributes_schema = {
            name: schema.attribute(
                f"The {name} that MAAS has{', as an id' if field.refers else ''}.",
                field.schema.type,
            )
            for name, field in cls.FIELDS.items()
            if field.use is Use.READ_WRITE and not field.quiet
        } | cls.ATTRIBUTES

    # What a type may fill in.

    def vet_together(self, props: Properties) -> None:
        """Rules across properties. The values are cleaned; those not known yet are absent."""

    def complete(self, directory: Directory, values: Values) -> Values:
        """Add the values that follow from others."""
        return values

    def observe(self, record: Record, values: Values) -> Values:
        """What the record has, to compare with ``values``."""
        return self.values_of(record)

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        directory.maas.put(self.route_to(self.id_of(record)), self.form(changes))

    def finish(self, directory: Directory, record: Record, values: Values) -> Steps[None]:
        """What the table cannot say, once the fields are right."""
        yield from nothing()

    def faults(self, directory: Directory, record: Record, values: Values) -> list[str]:
        """How what ``finish`` sees to differs from the template."""
        return []

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        """What MAAS would delete or move with it. Ours are deleted before this is asked."""
        return []

    def tidy(self, directory: Directory) -> None:
        """Undo side effects, once the object is gone or put back. It may run again."""

    # Create and update.

    def vet(self, props: Properties) -> None:
        super().vet(props)
        self.vet_together(
            {
                name: self.FIELDS[name].cleaned(name, value)
                if name in self.FIELDS and value is not None
                else value
                for name, value in props.items()
            }
        )

    def values_in(self, directory: Directory, props: Properties) -> Values:
        values = {
            name: field.canonical(directory, name, props[name])
            for name, field in self.FIELDS.items()
            if props[name] is not None
        }
        return self.complete(directory, values)

    def reconcile(self) -> Steps[None]:
        directory = self.begin()
        record = self.recover(directory)
        values = self.values_in(directory, self.wanted)
        if record and ownership.is_handed_back(self.relation, self.wanted["if_exists"]):
            self.hand_back(directory, record)
            record = None
        record = record or self._start_afresh(directory, values)
        if self.relation is not Relation.ADOPTED and (name := self._needs_another(record, values)):
            self.before_destroying(f"delete {self.label(record)} and make another")
            self.let_go(directory, record)
            record = self._start_afresh(directory, values)
            if self.relation is not Relation.MADE and self._needs_another(record, values):
                raise InvalidProperty(name, f"MAAS cannot change it on {self.label(record)}")
        if self.relation is not Relation.ADOPTED:
            record = self.align(directory, record, values)
            yield from self.finish(directory, record, values)

    def _start_afresh(self, directory: Directory, values: Values) -> Record:
        """What was noted of an earlier object does not apply to the next."""
        self.ledger.put(managed=sorted(filter(self._is_edited, values)), sent=None)
        if self.vault.get("edits"):
            self.vault.put(edits=None)
        return self.obtain(directory, values)

    def finds_its_own(self) -> bool:
        """Ids are small numbers, so another MAAS has its own object under ours."""
        directory = Directory(self.maas)
        if (record := self.held(directory)) is None:
            return False
        if self.MARK_IN and not self.is_guest:
            return self.mark_on(record) == self.mark
        return self.has_key(record, self.key_in(self.values_in(directory, self.last_complete)))

    def needs_replacement(self, props: Properties) -> bool:
        fixed = any(field.change is Change.REPLACE for field in self.FIELDS.values())
        if not fixed or self.relation in (None, Relation.ADOPTED):
            return False
        directory = Directory(self.maas)
        record = self.held(directory)
        if record is None or (props["region"] or None) != self.region:
            return False
        return Change.REPLACE in self.changes_needed(record, self.values_in(directory, props))

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        found = self.observe(record, values)
        differing = [name for name in values if found.get(name, values[name]) != values[name]]
        return {self.FIELDS[name].change: name for name in differing}

    def _needs_another(self, record: Record, values: Values) -> str | None:
        """The property that no edit can change."""
        needed = self.changes_needed(record, values)
        if Change.REFUSE in needed:
            raise InvalidProperty(needed[Change.REFUSE], f"MAAS cannot change it on a {self.NOUN}")
        return needed.get(Change.REPLACE) or needed.get(Change.REMAKE)

    def align(self, directory: Directory, record: Record, values: Values) -> Record:
        own = {name: value for name, value in values.items() if self._is_edited(name)}
        goal = self._taken_out(own) | own
        for name in self.cannot_empty(record, values):
            if name in own:
                raise InvalidProperty(name, f"MAAS cannot empty it on {self.label(record)}")
            self.report(f"Left the {name} of {self.label(record)} as it is: MAAS cannot empty it")
            del goal[name]
        found = self.observe(record, values)
        sent = self.ledger.get("sent", {})
        digests = {name: _digest(goal[name]) for name in goal if name not in found}
        changes = {
            name: value
            for name, value in goal.items()
            if (found[name] != value if name in found else sent.get(name) != digests[name])
        }
        self.ledger.put(managed=sorted(goal))
        self._note_edits(found, changes)
        if self.MARK_IN and (self.MARK_IN in changes or self.mark_on(record) != self.mark):
            text = goal.get(self.MARK_IN, found[self.MARK_IN])
            changes[self.MARK_IN] = with_mark(text, self.mark)
        if changes:
            self.ledger.put(sent={name: sent[name] for name in sent.keys() - changes} or None)
            record = self._edit(directory, record, changes)
            if ignored := self._differences(directory, record, values | goal):
                # What MAAS made of our values is ours to undo too.
                stored = self.observe(record, values)
                self._note_edits(found, {name: stored[name] for name in stored.keys() & changes})
                raise PluginError(f"MAAS accepted the change, but {self._story(record, ignored)}")
        if self.settled:
            self.ledger.put(managed=sorted(own), sent=digests or None)
            self._settle_edits(own)
        return self.keep(record, self.relation or Relation.MADE)

    def cannot_empty(self, record: Record, values: Values) -> list[str]:
        """The properties that would have to lose their value, where no request does that."""
        found, goal = self.values_of(record), self._taken_out(values) | values
        return [
            name
            for name in goal
            if not self.FIELDS[name].clearable and found[name] and not goal[name]
        ]

    def _is_edited(self, name: str) -> bool:
        return self.FIELDS[name].use is not Use.LOCAL and self.FIELDS[name].change is Change.EDIT

    def _edit(self, directory: Directory, record: Record, changes: Values) -> Record:
        # Where the name is the id, a lost reply to a rename would lose the object.
        renamed = {self.ID: changes[self.ID]} if self.ID in changes else {}
        if renamed:
            self.intend(changes, self.relation or Relation.MADE)
        self.edit(directory, record, self._with_repeated(record, changes))
        return self.keep(self.reread(directory, record | renamed), self.relation or Relation.MADE)

    def _with_repeated(self, record: Record, changes: Values) -> Values:
        found = self.values_of(record)
        return {n: v for n, v in found.items() if v and self.FIELDS[n].repeated} | changes

    def _taken_out(self, own: Values) -> Values:
        """What the properties that the template no longer has go back to."""
        edits = self.vault.get("edits", {})
        gone = [name for name in self.ledger.get("managed", []) if name not in own]
        if self.relation is Relation.BORROWED:
            return {name: edits[name][0] for name in gone if name in edits}
        return {name: unset for name in gone if (unset := self.FIELDS[name].unset) is not None}

    def _note_edits(self, found: Values, changes: Values) -> None:
        """For each property: its earlier value, then the values of ours that it may have now."""
        if self.relation is Relation.BORROWED and changes:
            edits = self.vault.get("edits", {})
            for name, value in changes.items():
                seen = edits.setdefault(name, [found.get(name, self.FIELDS[name].unset)])
                seen += [] if value in seen[1:] else [value]
            self.vault.put(edits=edits)

    def _settle_edits(self, own: Values) -> None:
        if edits := self.vault.get("edits"):
            self.vault.put(edits={name: [edits[name][0], own[name]] for name in edits.keys() & own})

    # Delete.

    def dispose(self) -> Steps[None]:
        directory = self.begin()
        if record := self.recover(directory):
            self.let_go(directory, record)
        elif self.relation is not Relation.ADOPTED:
            self.tidy(directory)
        yield from nothing()

    def let_go(self, directory: Directory, record: Record) -> None:
        if ownership.is_deleted(self.relation, going_back=self.operation.is_rollback):
            self.discard(directory, record)
        else:
            self.put_back(directory, record)
        self.tidy(directory)

    def discard(self, directory: Directory, record: Record) -> None:
        if others := self.dependants(directory, record):
            named = first_few(others, MOST_NAMED)
            raise PluginError(
                f"{self.label(record)} is still used by {named}, which deleting it would "
                "remove or move; see to those first, or keep it with deletion_policy Retain"
            )
        with unless_gone():
            self.remove(directory, record)

    def put_back(self, directory: Directory, record: Record) -> None:
        """Undo our edits and our mark. A value that someone has changed since is theirs."""
        edits = self.vault.get("edits", {})
        found = self.observe(record, {name: seen[-1] for name, seen in edits.items()})
        changes = {
            name: earlier
            for name, (earlier, *ours) in edits.items()
            if name not in found or (found[name] in ours and found[name] != earlier)
            if earlier or self.FIELDS[name].clearable
        }
        if self.MARK_IN and self.mark_on(record) == self.mark:
            changes.setdefault(self.MARK_IN, found[self.MARK_IN])
        if changes:
            self.edit(directory, record, self._with_repeated(record, changes))

    def hand_back(self, directory: Directory, record: Record) -> None:
        """Back from TAKE_OVER to ADOPT, as a rollback goes: it must not be deleted later."""
        self.put_back(directory, record)
        if self.relation is Relation.BORROWED:
            self.tidy(directory)
        self.keep(record, Relation.ADOPTED)

    # Check and attributes.

    def inspect(self) -> Steps[None]:
        directory = Directory(self.maas)
        if self.external_id is not None:
            self.look_up(directory, self.external_id)  # It has no properties to compare.
            return
        record = self.held(directory)
        if record is None:
            raise PluginError(f"its {self.NOUN} is gone from MAAS, or is now someone else's")
        values = self.values_in(directory, self.wanted)
        found = self._differences(directory, record, values) + self.faults(
            directory, record, values
        )
        if self.MARK_IN and self.relation is Relation.MADE:
            found += [] if self.mark_on(record) else [f"has lost the mark in its {self.MARK_IN}"]
        if found:
            raise PluginError(self._story(record, found))
        yield from nothing()

    def verify_adoption(self) -> Steps[None]:
        """Drift is no reason to refuse; an object that another resource holds is."""
        record = self.held(Directory(self.maas))
        if record is None or (not self.is_guest and self.other_holder(record)):
            raise PluginError(f"its {self.NOUN} is gone from MAAS, or is someone else's")
        yield from nothing()

    def _differences(self, directory: Directory, record: Record, values: Values) -> list[str]:
        def prose(name: str, value: Any) -> str:
            refers = self.FIELDS[name].refers
            shown = refers.name_of(directory, value) if refers and value else value
            return without_credentials(json.dumps(shown, ensure_ascii=False))

        return [
            f"has another {name}"
            if self.FIELDS[name].quiet
            else f"has {name} {prose(name, value)}, not {prose(name, values[name])}"
            for name, value in self.observe(record, values).items()
            if values.get(name, value) != value
        ]

    def _story(self, record: Record, clauses: list[str]) -> str:
        return f"{self.label(record)} {'; '.join(clauses)}"

    def _current(self) -> Record | None:
        directory = Directory(self.maas)
        if self.external_id is not None:
            return self.look_up(directory, self.external_id)
        return self.held(directory)

    def describe(self) -> Any:
        record = self._current()
        return record and self.shown(record)

    def attribute(self, name: str) -> Any:
        if (record := self._current()) is None:
            return None
        if name in self.ATTRIBUTES:
            return self.shown(record).get(name)
        value = self.observe(record, {})[name]
        if value == "" and self.FIELDS[name].schema.type != "String":
            return None
        return without_credentials(value) if isinstance(value, str) else value


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
