"""OS::MAAS::VLAN."""

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.properties import Properties
from heat_plugins.maas.api.models import LARGEST_VID, LEAST_MTU, MOST_MTU, Record
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values


class VLAN(RegionObject):
    """A VLAN of a fabric. With vid 0 it edits the fabric's untagged VLAN, until it is deleted."""

    TYPE_NAME = "OS::MAAS::VLAN"
    NOUN = "VLAN"
    ROUTE = "vlans"
    KEY = ("fabric", "vid")
    FIELDS = {
        "fabric": fields.reference(
            refs.FABRIC,
            "Its fabric.",
            required=True,
            read=lambda record: record["fabric_id"],
            change=Change.REPLACE,
        ),
        "vid": fields.integer("The tag; 0 is untagged.", required=True, least=0, most=LARGEST_VID),
        "name": fields.text("A name. The untagged VLAN cannot have one.", unset="", longest=256),
        "description": fields.remark("Free text, which MAAS never returns.", use=Use.WRITE_ONLY),
        "mtu": fields.integer("The MTU.", least=LEAST_MTU, most=MOST_MTU, unset=1500),
        "space": fields.reference(
            refs.SPACE,
            "Its space.",
            unset="",
            read=lambda record: None if record["space"] == "undefined" else record["space"],
        ),
    }

    def vet_together(self, props: Properties) -> None:
        if props.get("vid") == 0 and props.get("name") not in (None, "untagged"):
            raise InvalidProperty("name", "MAAS always calls the VLAN with vid 0 'untagged'")

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        return [vlan for fabric in directory.maas.get("fabrics") for vlan in fabric["vlans"]]

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        return refs.VLAN.find(directory, text)

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return directory.default_vlan(record["fabric_id"])["id"] == record["id"]

    def always_there(self, directory: Directory, record: Record) -> bool:
        return record["vid"] == 0

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        if (record["vid"] == 0) != (values["vid"] == 0):
            return {Change.REPLACE: "vid"}
        return super().changes_needed(record, values)

    def make(self, directory: Directory, values: Values) -> Record:
        form = self.form(values)
        return directory.maas.post(("fabrics", form.pop("fabric"), "vlans"), form)

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        # A controller's interfaces do not count: it reports them again by itself.
        subnets = [s for s in directory.listed("subnets") if s["vlan"]["id"] == record["id"]]
        nodes = directory.nodes("machines", "devices", vlans=f"id:{record['id']}")
        return [
            *(f"subnet {subnet['cidr']}" for subnet in subnets),
            *(f"an interface of {node['hostname']}" for node in nodes),
            *directory.relays_to(record),
        ]
