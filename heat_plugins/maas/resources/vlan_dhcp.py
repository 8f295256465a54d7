"""OS::MAAS::VLANDHCP."""

from heat_plugins.core.errors import InvalidProperty, PluginError, RemoteError
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.properties import Properties
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Values

_SERVERS = ("primary_rack", "secondary_rack", "relay_vlan")


class VLANDHCP(RegionObject):
    """DHCP on a VLAN, served by rack controllers or relayed to another VLAN.

    It exists while either is on. In one stack it waits for the subnets and their ranges.
    """

    TYPE_NAME = "OS::MAAS::VLANDHCP"
    NOUN = "DHCP service"
    ROUTE = "vlans"
    KEY = ("vlan",)
    FIELDS = {
        "vlan": fields.reference(
            refs.VLAN,
            "The VLAN to serve.",
            required=True,
            read=lambda record: record["id"],
            change=Change.REPLACE,
        ),
        "primary_rack": fields.reference(
            refs.RACK,
            "The rack controller that serves it, which needs an interface on the VLAN. Default, "
            "without relay_vlan: the only one that has.",
            unset="",
        ),
        "secondary_rack": fields.reference(refs.RACK, "A second rack controller.", unset=""),
        "relay_vlan": fields.reference(refs.VLAN, "The VLAN that serves it instead.", unset=""),
    }

    def vet_together(self, props: Properties) -> None:
        fields.at_most_one(props, "relay_vlan", "primary_rack")
        fields.at_most_one(props, "relay_vlan", "secondary_rack")
        if props.get("secondary_rack") and fields.left_out(props, "primary_rack"):
            raise InvalidProperty("secondary_rack", "needs a primary_rack")

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        fabrics = directory.maas.get("fabrics")
        return [vlan for fabric in fabrics for vlan in fabric["vlans"] if _served(vlan)]

    @classmethod
    def fetch(cls, directory: Directory, identity: str) -> Record | None:
        vlan = super().fetch(directory, identity)
        return vlan if vlan and _served(vlan) else None

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        return super().look_up(directory, refs.VLAN.id_of(directory, text))

    @classmethod
    def label(cls, record: Record) -> str:
        return f"DHCP on VLAN {record['fabric']}:{record['vid']}"

    @classmethod
    def values_of(cls, record: Record) -> Values:
        # Racks stay on record while DHCP is off.
        idle = {} if record["dhcp_on"] else {"primary_rack": "", "secondary_rack": ""}
        return super().values_of(record) | idle

    def complete(self, directory: Directory, values: Values) -> Values:
        if values.get("secondary_rack") and values["secondary_rack"] == values.get("primary_rack"):
            raise InvalidProperty("secondary_rack", "is the same as primary_rack")
        if values.get("relay_vlan") == values["vlan"]:
            raise InvalidProperty("relay_vlan", "is the VLAN itself")
        if values.get("primary_rack") or values.get("relay_vlan"):
            both = ("primary_rack", "relay_vlan")
            return dict.fromkeys(_SERVERS if values.get("relay_vlan") else both, "") | values
        vlan = refs.VLAN.find(directory, values["vlan"])
        if self.wanted["if_exists"] == IfExists.ADOPT and _served(vlan):
            return values
        rack = vlan["primary_rack"] or _only_rack(directory, vlan)
        return values | {"primary_rack": rack, "relay_vlan": ""}

    def make(self, directory: Directory, values: Values) -> Record:
        vlan = directory.maas.get(self.route_to(values["vlan"]))
        if self.ledger.get("racks") is None:
            self.ledger.put(racks=[vlan["primary_rack"], vlan["secondary_rack"]])
        return self._serve(directory, vlan, dict.fromkeys(_SERVERS, "") | values)

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        self._serve(directory, record, self.values_of(record) | changes)

    def _serve(self, directory: Directory, vlan: Record, values: Values) -> Record:
        route = self.route_to(self.id_of(vlan))
        form = {name: values[name] for name in _SERVERS} | {"dhcp_on": not values["relay_vlan"]}
        racks = (values["primary_rack"], values["secondary_rack"])
        if vlan["secondary_rack"] and racks != (vlan["primary_rack"], vlan["secondary_rack"]):
            # MAAS would promote it, rather than clear the primary.
            directory.maas.put(route, {"secondary_rack": ""})
        if values["relay_vlan"] and vlan["dhcp_on"]:
            # While it serves, MAAS offers no VLAN to relay to.
            directory.maas.put(route, {"dhcp_on": False})
        elif racks[1] and racks[1] == vlan["primary_rack"]:
            # Nor does it take the present primary as the secondary.
            directory.maas.put(route, form | {"secondary_rack": ""})
        try:
            return directory.maas.put(route, form)
        except RemoteError as error:
            if "rack: Select a valid choice" not in error.detail:
                raise
            raise PluginError(
                f"the rack controller needs an interface on VLAN {vlan['fabric']}:{vlan['vid']}; "
                f"give it one, or use relay_vlan ({error})"
            ) from None

    def remove(self, directory: Directory, record: Record) -> None:
        route = self.route_to(self.id_of(record))
        if record["secondary_rack"]:
            directory.maas.put(route, {"secondary_rack": ""})
        directory.maas.put(route, dict.fromkeys(_SERVERS, "") | {"dhcp_on": False})

    def tidy(self, directory: Directory) -> None:
        """Put back the racks that were on record while DHCP was off."""
        racks = self.ledger.get("racks") or []
        if any(racks) and self.resource_id:
            vlan = directory.maas.find(self.route_to(self.resource_id))
            if vlan and not _served(vlan) and not vlan["primary_rack"]:
                form = dict(zip(_SERVERS, racks, strict=False))
                directory.maas.put(self.route_to(self.resource_id), form)


def _served(vlan: Record) -> bool:
    return bool(vlan["dhcp_on"] or vlan["relay_vlan"])


def _only_rack(directory: Directory, vlan: Record) -> str:
    racks = [
        rack
        for rack in directory.listed("rackcontrollers")
        if any((each["vlan"] or {}).get("id") == vlan["id"] for each in rack["interface_set"])
    ]
    if len(racks) != 1:
        which = " and ".join(rack["hostname"] for rack in racks) or "none"
        raise InvalidProperty(
            "primary_rack",
            f"is needed, or relay_vlan; the rack controllers on VLAN {vlan['label']} are {which}",
        )
    return racks[0]["system_id"]
