"""OS::MAAS::Space."""

from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory


class Space(RegionObject):
    """A named group of VLANs whose subnets can reach each other."""

    TYPE_NAME = "OS::MAAS::Space"
    NOUN = "space"
    ROUTE = "spaces"
    MARK_IN = "description"
    FIELDS = {"name": fields.name("The space's name."), "description": fields.remark()}

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        # The list also has a stand-in, "undefined", for VLANs without a space.
        return [space for space in super().live(directory) if space["id"] >= 0]

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        return [f"VLAN {vlan['fabric']}:{vlan['vid']}" for vlan in record["vlans"]]
