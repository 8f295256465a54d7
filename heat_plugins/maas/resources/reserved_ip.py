"""OS::MAAS::ReservedIP."""

from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Values


class ReservedIP(RegionObject):
    """An address that DHCP and AUTO links always give to one MAC address."""

    TYPE_NAME = "OS::MAAS::ReservedIP"
    NOUN = "reserved IP"
    ROUTE = "reservedips"
    KEY = ("ip",)
    MARK_IN = "comment"
    # MAAS changes none of the three, and takes neither the address nor the MAC twice.
    FIELDS = {
        "ip": fields.address("The address.", required=True, change=Change.REMAKE),
        "mac_address": fields.text(
            "Whom it is for.", required=True, clean=fields.mac_address, change=Change.REMAKE
        ),
        "subnet": fields.reference(
            refs.SUBNET, "Its subnet. Default: the one that holds it.", change=Change.REMAKE
        ),
        "comment": fields.remark(longest=fields.LONGEST_COMMENT),
    }

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        try:
            return super().live(directory)
        except RemoteError as error:
            if error.status != 404:
                raise
            return []  # MAAS has had them since 3.6.

    def make(self, directory: Directory, values: Values) -> Record:
        try:
            return super().make(directory, values)
        except RemoteError as error:
            if error.status != 404:
                raise
            raise PluginError("this MAAS has no reserved IPs, which came with MAAS 3.6") from None

    def complete(self, directory: Directory, values: Values) -> Values:
        return values | {"subnet": fields.subnet_of(directory, values, "ip")}
