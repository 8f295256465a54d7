"""OS::MAAS::IPRange."""

import ipaddress

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.properties import Properties
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Values


class IPRange(RegionObject):
    """A range of a subnet's addresses: dynamic, for DHCP to lease, or reserved."""

    TYPE_NAME = "OS::MAAS::IPRange"
    NOUN = "IP range"
    ROUTE = "ipranges"
    KEY = ("start_ip", "end_ip")
    MARK_IN = "comment"
    FIELDS = {
        "type": fields.text("What it is for.", required=True, choices=["dynamic", "reserved"]),
        "start_ip": fields.address("The first address.", required=True),
        "end_ip": fields.address("The last address.", required=True),
        "subnet": fields.reference(
            refs.SUBNET, "Its subnet. Default: the one that holds it.", change=Change.REPLACE
        ),
        "comment": fields.remark(longest=fields.LONGEST_COMMENT),
    }

    def vet_together(self, props: Properties) -> None:
        if props.get("start_ip") and props.get("end_ip"):
            start, end = (ipaddress.ip_address(props[key]) for key in self.KEY)
            if start.version != end.version or int(end) < int(start):
                raise InvalidProperty("end_ip", f"{end} does not come after {start}")

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        return refs.IP_RANGE.find(directory, text)

    def complete(self, directory: Directory, values: Values) -> Values:
        return values | {"subnet": fields.subnet_of(directory, values, "start_ip")}

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        # MAAS cannot empty the comment, and would keep the mark that is to go.
        blank = {"comment": "-"} if changes.get("comment") == "" else {}
        super().edit(directory, record, changes | blank)
