"""References between a region's objects: from what people type to an id, and back."""

import dataclasses
from collections.abc import Callable
from typing import Any

from heat_plugins.maas import resolve
from heat_plugins.maas.api import machines, names
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Record


class Directory:
    """One MAAS, for one look at it: each list that references need is fetched once."""

    def __init__(self, maas: Maas) -> None:
        self.maas = maas
        self._lists: dict[str, list[Record]] = {}

    def listed(self, route: str) -> list[Record]:
        if route not in self._lists:
            self._lists[route] = self.maas.get(route)
        return self._lists[route]

    def vlans(self) -> list[Record]:
        """Each with a ``label``, FABRIC:VID."""
        return [
            vlan | {"label": f"{fabric['name']}:{vlan['vid']}"}
            for fabric in self.listed("fabrics")
            for vlan in fabric["vlans"]
        ]

    def default_vlan(self, fabric_id: object) -> Record:
        return vlans_of(FABRIC.find(self, str(fabric_id)))[0]

    def relays_to(self, vlan: Record) -> list[str]:
        relayed = [v for v in self.vlans() if (v["relay_vlan"] or {}).get("id") == vlan["id"]]
        return [f"the DHCP relay of VLAN {each['label']}" for each in relayed]

    def nodes(self, *routes: str, **filters: Any) -> list[Record]:
        return [node for route in routes for node in self.maas.get(route, filters)]

    def members(self, key: str, name: str) -> list[Record]:
        """The machines, devices and rack controllers with this zone, domain or one of ``tags``."""
        racks = [
            rack
            for rack in self.listed("rackcontrollers")
            if name in (rack["tag_names"] if key == "tags" else [rack[key]["name"]])
        ]
        return self.nodes("machines", "devices", **{key: name}) + racks


@dataclasses.dataclass(frozen=True)
class Reference:
    """A kind of object that a property can name."""

    #: The resource type that stands for such objects, if there is one.
    type_name: str | None
    #: How people may name one, for a property's description.
    spelling: str
    find: Callable[[Directory, str], Record]
    #: The keys of a record that MAAS takes in a request, and that people know it by.
    id_key: str = "id"
    name_key: str = "name"

    def id_of(self, directory: Directory, text: str) -> str:
        return str(self.find(directory, text)[self.id_key])

    def name_of(self, directory: Directory, identity: str) -> str:
        return str(self.find(directory, identity)[self.name_key])


def _in(route: str, noun: str, *keys: str) -> Callable[[Directory, str], Record]:
    return lambda directory, text: names.pick(noun, text, directory.listed(route), *keys)


def _vlan(directory: Directory, text: str) -> Record:
    fabric, colon, vid = text.partition(":")
    if colon and vid.isdigit():
        text = f"{FABRIC.name_of(directory, fabric)}:{vid}"
    return names.pick("VLAN", text, directory.vlans(), "id", "label", "name")


def _subnet(directory: Directory, text: str) -> Record:
    return names.pick_subnet(text, directory.listed("subnets"))


def _domain(directory: Directory, text: str) -> Record:
    domains = [each | {"folded": each["name"].lower()} for each in directory.listed("domains")]
    return names.pick("domain", text.lower().rstrip("."), domains, "id", "folded")


def _rack(directory: Directory, text: str) -> Record:
    racks = directory.listed("rackcontrollers")
    return names.pick("rack controller", text, racks, "system_id", "hostname", "fqdn")


def _machine(directory: Directory, text: str) -> Record:
    return machines.resolve(directory.maas, text).record


def _node(directory: Directory, text: str) -> Record:
    if machine := machines.resolve_all(directory.maas, [text]).get(text):
        return machine.record
    if device := resolve.device(directory.maas, text):
        return device
    raise names.NoSuchObject(f"MAAS has no machine or device {text!r}")


FABRIC = Reference("OS::MAAS::Fabric", "name or id", _in("fabrics", "fabric", "id", "name"))
VLAN = Reference("OS::MAAS::VLAN", "FABRIC:VID, name or id", _vlan, name_key="label")
# A VLAN's record has only the name of its space.
SPACE = Reference("OS::MAAS::Space", "name or id", _in("spaces", "space", "name", "id"), "name")
SUBNET = Reference("OS::MAAS::Subnet", "CIDR, name or id", _subnet, name_key="cidr")
IP_RANGE = Reference(
    "OS::MAAS::IPRange",
    "first address or id",
    _in("ipranges", "IP range", "id", "start_ip"),
    name_key="start_ip",
)
DOMAIN = Reference("OS::MAAS::Domain", "name or id", _domain)
ZONE = Reference("OS::MAAS::Zone", "name or id", _in("zones", "zone", "name", "id"), "name")
BOOT_SOURCE = Reference(
    "OS::MAAS::BootSource",
    "URL or id",
    _in("boot-sources", "boot source", "id", "url"),
    name_key="url",
)
RACK = Reference(None, "hostname or system id", _rack, "system_id", "hostname")
_NODE_SPELLING = "hostname, MAC address or system id"
MACHINE = Reference("OS::MAAS::Machine", _NODE_SPELLING, _machine, "system_id", "hostname")
NODE = Reference("OS::MAAS::Machine", _NODE_SPELLING, _node, "system_id", "hostname")


def vlans_of(fabric: Record) -> list[Record]:
    """The default one first: that is the oldest, whatever its tag is now."""
    return sorted(fabric["vlans"], key=lambda vlan: vlan["id"])
