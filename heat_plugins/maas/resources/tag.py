"""OS::MAAS::Tag."""

from heat_plugins.core import holders
from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine, Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values


class Tag(RegionObject):
    """A tag, set by hand or by an XPath definition. ``get_resource`` gives its name.

    If others have put it on machines of theirs, deleting the resource leaves it to them. With
    ``if_exists: TAKE_OVER`` and ``machines``, several resources can share one tag.
    """

    # A resource that shares the tag with its holder has it as BORROWED.
    # Ledger keys: marked, and tagged (the machines that we may have put it on).

    TYPE_NAME = "OS::MAAS::Tag"
    NOUN = "tag"
    ROUTE = "tags"
    ID = "name"
    MARK_IN = "comment"
    FIELDS = {
        "name": fields.name("The tag's name."),
        "comment": fields.remark(),
        "definition": fields.text("An XPath over the hardware, to tag by.", unset=""),
        "kernel_opts": fields.text("Kernel options for machines that have it.", unset=""),
        "machines": fields.words(
            "machines",
            "Machines to put it on, by hostname, MAC address or system id. Others that have it "
            "are left alone.",
            use=Use.LOCAL,
        ),
    }

    def vet_together(self, props: Properties) -> None:
        if props.get("definition") and props.get("machines"):
            raise InvalidProperty("machines", "MAAS picks them for a tag that has a definition")

    @property
    def is_guest(self) -> bool:
        return self.relation in (Relation.ADOPTED, Relation.BORROWED)

    def may_share(self, record: Record) -> bool:
        return self.wanted["if_exists"] == IfExists.ADOPT

    def obtain(self, directory: Directory, values: Values) -> Record:
        if self.wanted["if_exists"] != IfExists.TAKE_OVER or "machines" not in values:
            return super().obtain(directory, values)
        record = self.fetch(directory, values["name"])
        if record and self.other_holder(record):
            return self.keep(record, Relation.BORROWED)
        try:
            return super().obtain(directory, values)
        except RemoteError as error:
            if record or "already exists" not in error.detail:
                raise
            return self.obtain(directory, values)  # Another stack has made it since we looked.

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        if values["name"] != record["name"] and (self.is_guest or self._sharers(record)):
            return {Change.REMAKE: "name"}  # A new name would reach the others' machines too.
        return super().changes_needed(record, values)

    def align(self, directory: Directory, record: Record, values: Values) -> Record:
        if self.relation is Relation.BORROWED and (holder := self.other_holder(record)):
            for name, value in self.values_of(record).items():
                if values.get(name, value) != value:
                    cause = f"differs from that of {self.label(record)}, which is shared with"
                    raise InvalidProperty(name, f"{cause} {holder}")
            return record
        if self.relation is Relation.BORROWED:
            self.ledger.put(old_mark=self.mark_on(record))
            self.keep(record, Relation.TAKEN)
        return super().align(directory, record, values)

    def _sharers(self, record: Record) -> list[list[str]]:
        """For each other resource that holds or shares the tag, the machines that it lists."""
        claim = self.ledger.get("claim")
        others = holders.claimants(self, record["name"], claim) if claim else []
        return [each.get("tagged", []) for each in others]

    def is_same(self, record: Record) -> bool:
        # A tag has no number, so without our mark it may be another one of the same name.
        return (
            self.mark_on(record) == self.mark
            if self.ledger.get("marked")
            else super().is_same(record)
        )

    def keep(self, record: Record, relation: Relation) -> Record:
        self.ledger.put(marked=self.mark_on(record) == self.mark or None)
        return super().keep(record, relation)

    def _listed(self, directory: Directory, values: Values) -> list[Machine]:
        found = machines.resolve_all(directory.maas, values.get("machines", []))
        for reference in values.get("machines", []):
            if reference not in found:
                raise InvalidProperty("machines", str(machines.no_such_machine(reference)))
        return list(found.values())

    def finish(self, directory: Directory, record: Record, values: Values) -> Steps[None]:
        listed = self._listed(directory, values)
        wanted = {machine.system_id for machine in listed}
        missing = {m.system_id for m in listed if record["name"] not in m.tags}
        earlier = set(self.ledger.get("tagged", []))
        self.ledger.put(tagged=sorted(earlier | wanted) or None)
        self._retag(directory, record, add=missing, remove=earlier - wanted)
        if self.settled:
            self.ledger.put(tagged=sorted(wanted) or None)
        yield from nothing()

    def _retag(self, directory: Directory, record: Record, add: set[str], remove: set[str]) -> None:
        remove = remove.difference(*self._sharers(record))
        if add or remove:
            form = {"add": sorted(add), "remove": sorted(remove)}
            directory.maas.post(self.route_to(record["name"]), form, op="update_nodes")

    def faults(self, directory: Directory, record: Record, values: Values) -> list[str]:
        listed = self._listed(directory, values)
        return [f"is not on {m}" for m in listed if record["name"] not in m.tags]

    def let_go(self, directory: Directory, record: Record) -> None:
        if self.relation is not Relation.BORROWED:
            super().let_go(directory, record)
        elif self.operation.is_rollback or self.other_holder(record):
            self._untag(directory, record)
        else:
            self.discard(directory, record)

    def _untag(self, directory: Directory, record: Record) -> None:
        if not record["definition"]:
            self._retag(directory, record, add=set(), remove=set(self.ledger.get("tagged", [])))

    def discard(self, directory: Directory, record: Record) -> None:
        self._untag(directory, record)
        if self._sharers(record):
            self.put_back(directory, record)
            self.report(f"Left tag {record['name']} in MAAS: another resource shares it")
        elif not record["definition"] and (others := directory.members("tags", record["name"])):
            self.put_back(directory, record)
            self.report(f"Left tag {record['name']} in MAAS: {others[0]['hostname']} has it")
        else:
            super().discard(directory, record)
