"""OS::MAAS::Fabric."""

from heat_plugins.core import schema
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory, vlans_of
from heat_plugins.maas.objects.fields import Use


class Fabric(RegionObject):
    """A set of VLANs that are trunked together. MAAS gives each new fabric an untagged VLAN."""

    TYPE_NAME = "OS::MAAS::Fabric"
    NOUN = "fabric"
    ROUTE = "fabrics"
    FIELDS = {
        "name": fields.name("The fabric's name."),
        "description": fields.remark("Free text, which MAAS never returns.", use=Use.WRITE_ONLY),
        "class_type": fields.text(
            "A class for constraints, such as 10g. MAAS can change it, but not empty it.",
            unset="",
            longest=256,
            clearable=False,
        ),
    }
    ATTRIBUTES = {"default_vlan": schema.attribute("The id of its untagged VLAN.")}

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return record["id"] == 0

    @classmethod
    def shown(cls, record: Record) -> Record:
        return super().shown(record) | {"default_vlan": str(vlans_of(record)[0]["id"])}

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        # MAAS itself refuses while there are subnets or interfaces.
        default, *others = vlans_of(record)
        return [f"VLAN {vlan['vid']}" for vlan in others] + directory.relays_to(default)
