"""OS::MAAS::DHCPSnippet."""

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.properties import Properties
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values


class DHCPSnippet(RegionObject):
    """Text for the DHCP server's configuration: global, or for one subnet, range or node."""

    TYPE_NAME = "OS::MAAS::DHCPSnippet"
    NOUN = "DHCP snippet"
    ROUTE = "dhcp-snippets"
    MARK_IN = "description"
    FIELDS = {
        "name": fields.text("The snippet's name.", required=True, longest=255),
        "value": fields.text(
            "The text, which may hold keys and so is never shown.",
            required=True,
            longest=2**16,
            clean=fields.file_content,
            quiet=True,
            repeated=True,  # MAAS would store the number of a database row as the text.
        ),
        "description": fields.remark(),
        "enabled": fields.boolean("Whether it is in force.", unset=True),
        "subnet": fields.reference(refs.SUBNET, "The subnet that it is for.", unset=""),
        "iprange": fields.reference(
            refs.IP_RANGE,
            "The dynamic range of that subnet that it is for, which MAAS never returns.",
            use=Use.WRITE_ONLY,
        ),
        "node": fields.reference(refs.NODE, "The machine or device that it is for.", unset=""),
    }

    def vet_together(self, props: Properties) -> None:
        fields.at_most_one(props, "subnet", "node")
        if props.get("iprange") and fields.left_out(props, "subnet"):
            raise InvalidProperty("iprange", "needs the subnet too")

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        if "iprange" in self.ledger.get("managed", []) and "iprange" not in values:
            return {Change.REMAKE: "iprange"}  # MAAS cannot clear it.
        subnet = self.values_of(record)["subnet"]
        if "iprange" in values and subnet not in ("", values.get("subnet", subnet)):
            return {Change.REMAKE: "subnet"}  # MAAS offers only the ranges of the old subnet.
        return super().changes_needed(record, values)

    def complete(self, directory: Directory, values: Values) -> Values:
        if values.get("subnet") or values.get("node"):
            return {"subnet": "", "node": ""} | values
        return values

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        # MAAS ignores an empty scope, and drops the old one when it gets a new one.
        form = {k: v for k, v in self.form(changes).items() if v or k not in ("subnet", "node")}
        after = self.values_of(record) | changes
        if changes.keys() & {"subnet", "node"} and not (after["subnet"] or after["node"]):
            form["global_snippet"] = True
        directory.maas.put(self.route_to(self.id_of(record)), form)
