"""How a resource comes by its object, and finds it again whatever was interrupted."""

from typing import Any, ClassVar

from heat_plugins.core import holders, ledger, ownership, pending
from heat_plugins.core.errors import PluginError, RemoteError, Verdict
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Values
from heat_plugins.maas.objects.table import Table, with_mark
from heat_plugins.maas.resource import MaasResource

VAULT_KEY = "heat_plugins_vault"


class _Encrypted:
    def __init__(self, store: ledger.DataStore) -> None:
        self._store = store
        self.data = store.data
        self.data_delete = store.data_delete

    def data_set(self, key: str, value: str, redact: bool = True) -> None:
        self._store.data_set(key, value, redact=True)


class OwnedObject(Table, MaasResource):
    """Ledger keys: hold, claim, name and old_mark. In the vault: intents.

    An intent says "nothing had this key, and we are giving it to an object". It is saved before
    the request, and dropped once that request can no longer land.
    """

    #: False where the mark takes a second request, so that a new object may be without it.
    MARKED_AT_ONCE: ClassVar[bool] = True
    #: Whether ``get_resource`` gives the name, which is all that MAAS takes in some requests.
    KNOWN_BY_NAME: ClassVar[bool] = False

    #: Whether this attempt began after every unanswered write had had its time to land.
    settled = True

    # What a type may fill in.

    def make(self, directory: Directory, values: Values) -> Record:
        """One request: whatever it leaves out is then made up for by ``edit``."""
        return directory.maas.post(self.ROUTE, self.form(values))

    def remove(self, directory: Directory, record: Record) -> None:
        directory.maas.delete(self.route_to(self.id_of(record)))

    def always_there(self, directory: Directory, record: Record) -> bool:
        """Whether naming it can only mean editing it, so that it needs no ``if_exists``."""
        return False

    def may_share(self, record: Record) -> bool:
        """Whether another resource's hold on it is no obstacle.

        Without a mark an importer cannot see that it is held, and ADOPT changes nothing.
        """
        return self.wanted["if_exists"] == IfExists.ADOPT and self.mark_on(record) is None

    def is_same(self, record: Record) -> bool:
        """Whether the object at our id is still the one that we hold. MAAS reuses no number."""
        return self.mark_on(record) in (self.mark, None, self.ledger.get("old_mark"))

    # State.

    @property
    def vault(self) -> ledger.ResourceLedger:
        """A second ledger, which Heat encrypts, for values that may be secret."""
        return ledger.ResourceLedger(_Encrypted(self), VAULT_KEY)

    @property
    def relation(self) -> Relation | None:
        saved = self.ledger.get("hold")
        return saved and Relation(saved)

    @property
    def is_guest(self) -> bool:
        """Whether the object may be another resource's, and carry its mark."""
        return self.relation is Relation.ADOPTED

    def begin(self) -> Directory:
        self.settled = pending.is_settled(self.unanswered_at)
        return Directory(self.maas)

    def keep(self, record: Record, relation: Relation) -> Record:
        identity = self.id_of(record)
        if self.resource_id != identity:
            self.resource_id_set(identity)
        self.ledger.put(
            hold=relation,
            claim=None if relation is Relation.ADOPTED else self._claim(),
            name=record["name"] if self.KNOWN_BY_NAME else None,
        )
        return record

    def get_reference_id(self) -> Any:
        return self.ledger.get("name") or super().get_reference_id()

    def _claim(self) -> str:
        return f"{self.TYPE_NAME} {self.region or ''}".strip()

    def other_holder(self, record: Record) -> str | None:
        """Many objects carry no mark, so the ledgers of this Heat's resources count too."""
        mark = self.mark_on(record)
        if mark == self.mark:
            return None
        by_mark = holders.holder_by_mark(mark, self.mark)
        holder = by_mark or holders.holder_by_claim(self, self.id_of(record), self._claim())
        return holder and f"another Heat resource ({holder})"

    # Finding ours.

    def held(self, directory: Directory) -> Record | None:
        if self.relation is None or self.resource_id is None:
            return None
        record = self.fetch(directory, self.resource_id)
        return record if record and (self.is_guest or self.is_same(record)) else None

    def recover(self, directory: Directory) -> Record | None:
        """What we hold, or made without hearing of it. Whatever else we made is removed."""
        record = None if self.relation is Relation.ADOPTED else self.held(directory)
        for intent in self.vault.get("intents", []):
            for found in self.candidates(directory, intent["key"]):
                if record and self.id_of(found) == self.id_of(record):
                    continue
                if not self._came_of(intent, found):
                    continue
                if record is None:
                    record = self.keep(found, Relation(intent["hold"]))
                else:
                    self.remove(directory, found)
        self._drop_intents()
        return record

    def _came_of(self, intent: dict[str, Any], record: Record) -> bool:
        if self.mark_on(record) or (self.MARK_IN and self.MARKED_AT_ONCE):
            return self.mark_on(record) == self.mark
        return self.has_key(record, intent["key"]) and not self.other_holder(record)

    def intend(self, values: Values, relation: Relation) -> None:
        intent = {"key": self.key_in(values), "hold": relation}
        intents = self.vault.get("intents", [])
        if intent not in intents:
            self.vault.put(intents=[*intents, intent])

    def _drop_intents(self) -> None:
        if self.settled and self.vault.get("intents"):
            self.vault.put(intents=None)

    def key_in(self, values: Values) -> Values:
        """What ``candidates`` and ``has_key`` are given."""
        return {name: values[name] for name in self.KEY if name in values}

    # Coming by one.

    def obtain(self, directory: Directory, values: Values) -> Record:
        policy = IfExists(self.wanted["if_exists"])
        key = self.key_in(values)
        found = [each for each in self.candidates(directory, key) if self.has_key(each, key)]
        if found and not self.settled and (record := self.recover(directory)):
            return record  # Our own request has landed since the last look.
        if self.relation is Relation.ADOPTED:
            # What was adopted stays the one that is meant, unless the template names another.
            adopted = self.held(directory)
            if adopted and (not found or self.id_of(adopted) in map(self.id_of, found)):
                found = [adopted]
            if not found and policy is IfExists.ADOPT:
                raise PluginError(
                    f"the adopted {self.NOUN} is gone; to have it made, set if_exists to FAIL"
                )
        if not found:
            return self._make(directory, values)
        if len(found) > 1:
            labels = " and ".join(map(self.label, found))
            raise PluginError(f"MAAS has both {labels}; it is not clear which is meant")
        [record] = found
        relation = ownership.acquire(
            f"{self.label(record)} exists already",
            policy,
            holder=None if self.may_share(record) else self.other_holder(record),
            always_there=policy is IfExists.FAIL and self.always_there(directory, record),
        )
        if relation is not Relation.ADOPTED:
            self.ledger.put(old_mark=self.mark_on(record))
            relation = Relation.BORROWED if self.built_in(directory, record) else Relation.TAKEN
        return self.keep(record, relation)

    def _make(self, directory: Directory, values: Values) -> Record:
        self.ledger.put(hold=None, claim=None)
        self.intend(values, Relation.MADE)
        if self.MARK_IN and self.MARKED_AT_ONCE:
            given = values.get(self.MARK_IN, self.FIELDS[self.MARK_IN].unset)
            values = values | {self.MARK_IN: with_mark(given, self.mark)}
        try:
            made = self.make(directory, values)
        except PluginError as error:
            if error.may_land_late:
                raise
            # A 5xx may have made it. A refusal may be of a duplicate of our own late request.
            unclear = isinstance(error, RemoteError) and error.verdict is Verdict.UNCLEAR
            if (unclear or not self.settled) and (record := self.recover(directory)):
                return record
            self._drop_intents()
            raise
        self.keep(made, Relation.MADE)
        self._drop_intents()
        return self.reread(directory, made)

    def reread(self, directory: Directory, record: Record) -> Record:
        if (current := self.fetch(directory, self.id_of(record))) is None:
            raise PluginError(f"the {self.NOUN} was deleted from MAAS while it was being set up")
        return current
