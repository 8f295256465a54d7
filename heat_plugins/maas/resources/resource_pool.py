"""OS::MAAS::ResourcePool."""

from heat_plugins.maas.api.client import Route
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory


class ResourcePool(RegionObject):
    """A pool of machines. ``get_resource`` gives its name."""

    TYPE_NAME = "OS::MAAS::ResourcePool"
    NOUN = "resource pool"
    ROUTE = "resourcepools"
    MARK_IN = "description"
    KNOWN_BY_NAME = True
    FIELDS = {"name": fields.name("The pool's name.", spaces=True), "description": fields.remark()}

    @classmethod
    def route_to(cls, identity: str) -> Route:
        return ("resourcepool", identity)

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return record["id"] == 0

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        return [node["hostname"] for node in directory.nodes("machines", pool=record["name"])]
