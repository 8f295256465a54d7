"""OS::MAAS::Zone."""

from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Values


class Zone(RegionObject):
    """An availability zone. ``get_resource`` gives its name."""

    TYPE_NAME = "OS::MAAS::Zone"
    NOUN = "zone"
    ROUTE = "zones"
    MARK_IN = "description"
    KNOWN_BY_NAME = True
    FIELDS = {"name": fields.name("The zone's name.", spaces=True), "description": fields.remark()}

    @classmethod
    def fetch(cls, directory: Directory, identity: str) -> Record | None:
        # Its URL has the name, which can change.
        return next((zone for zone in cls.live(directory) if cls.id_of(zone) == identity), None)

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return record["id"] == min(zone["id"] for zone in directory.listed("zones"))

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        directory.maas.put(self.route_to(record["name"]), self.form(changes))

    def remove(self, directory: Directory, record: Record) -> None:
        directory.maas.delete(self.route_to(record["name"]))

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        return [node["hostname"] for node in directory.members("zone", record["name"])]
