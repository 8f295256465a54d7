"""OS::MAAS::Tag."""

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ownership import Relation
from heat_plugins.core.resource import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine, Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Use, Values


class Tag(RegionObject):
    """A tag, set by hand or by an XPath definition. ``get_resource`` gives its name.

    If others have put it on machines of theirs, deleting the resource leaves it to them.
    """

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

    def _retag(self, directory: Directory, record: Record, **changes: set[str]) -> None:
        if any(changes.values()):
            form = {key: sorted(ids) for key, ids in changes.items()}
            directory.maas.post(self.route_to(record["name"]), form, op="update_nodes")

    def faults(self, directory: Directory, record: Record, values: Values) -> list[str]:
        listed = self._listed(directory, values)
        return [f"is not on {m}" for m in listed if record["name"] not in m.tags]

    def discard(self, directory: Directory, record: Record) -> None:
        if not record["definition"]:
            self._retag(directory, record, remove=set(self.ledger.get("tagged", [])))
            if others := directory.members("tags", record["name"]):
                self.put_back(directory, record)
                self.report(f"Left tag {record['name']} in MAAS: {others[0]['hostname']} has it")
                return
        super().discard(directory, record)
