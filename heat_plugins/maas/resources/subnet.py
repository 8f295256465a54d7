"""OS::MAAS::Subnet."""

import ipaddress
from typing import Any

from heat_plugins.core.properties import Properties
from heat_plugins.maas.api.assignable import DISCOVERED
from heat_plugins.maas.api.models import LARGEST_VID, Record
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Use, Values
from heat_plugins.maas.resources.reserved_ip import ReservedIP


def _cidr(text: str) -> str:
    try:
        if "/" not in text or "%" in text:
            raise ValueError(text)
        given = ipaddress.ip_interface(text.strip())
    except ValueError:
        raise ValueError(f"{text!r} is not a network such as 192.0.2.0/24") from None
    return str(given.network)


def _boot_method(text: str) -> str:
    if text.startswith(("00:", "0x")):
        raise ValueError(f"MAAS would store {text!r} as a name; give the name, such as pxe")
    return fields.word(text)


class Subnet(RegionObject):
    """An IPv4 or IPv6 subnet on a VLAN."""

    TYPE_NAME = "OS::MAAS::Subnet"
    NOUN = "subnet"
    ROUTE = "subnets"
    KEY = ("cidr",)
    MARK_IN = "description"
    FIELDS = {
        "cidr": fields.text("The network, such as 192.0.2.0/24.", required=True, clean=_cidr),
        "name": fields.text("A name. Default: the CIDR.", longest=255),
        "description": fields.remark(),
        "vlan": fields.reference(refs.VLAN, "Its VLAN. Default: the first fabric's untagged one."),
        "fabric": fields.reference(refs.FABRIC, "Instead of vlan, with vid.", use=Use.LOCAL),
        "vid": fields.integer(
            "Instead of vlan, with fabric. Default: untagged.",
            least=0,
            most=LARGEST_VID,
            use=Use.LOCAL,
        ),
        "gateway_ip": fields.address("The router's address.", unset=""),
        "dns_servers": fields.words(
            "dns_servers", "Name servers to hand out.", each=fields.ip_address, ordered=True
        ),
        "rdns_mode": fields.integer(
            "Reverse DNS: 0 none, 1 a zone, 2 a zone with RFC 2317 glue.", least=0, most=2, unset=2
        ),
        "allow_dns": fields.boolean("Whether it may use MAAS's name server.", unset=True),
        "allow_proxy": fields.boolean("Whether it may use MAAS's proxy.", unset=True),
        "managed": fields.boolean(
            "True: MAAS assigns addresses outside reserved ranges. False: only inside them.",
            unset=True,
        ),
        "active_discovery": fields.boolean("Whether MAAS scans it.", unset=False),
        "disabled_boot_architectures": fields.words(
            "disabled_boot_architectures",
            "Boot methods not to offer, by name, such as pxe.",
            each=_boot_method,
            repeated=True,  # MAAS would keep only the last.
        ),
    }

    def vet_together(self, props: Properties) -> None:
        fields.at_most_one(props, "vlan", "fabric")
        fields.at_most_one(props, "vlan", "vid")

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        return refs.SUBNET.find(directory, text)

    @classmethod
    def to_properties(cls, directory: Directory, record: Record) -> dict[str, Any]:
        props = super().to_properties(directory, record)
        return {k: v for k, v in props.items() if (k, v) != ("name", record["cidr"])}

    def complete(self, directory: Directory, values: Values) -> Values:
        if "vid" in values:
            label = f"{values.get('fabric', 0)}:{values['vid']}"
            return values | {"vlan": self.FIELDS["vlan"].canonical(directory, "vid", label)}
        if "fabric" in values:
            return values | {"vlan": str(directory.default_vlan(values["fabric"])["id"])}
        return values

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        def on_it(each: Record, *keys: str) -> bool:
            return any((each.get(key) or {}).get("id") == record["id"] for key in keys)

        def attached(route: str, *keys: str) -> list[Record]:
            return [each for each in directory.listed(route) if on_it(each, *keys)]

        found = [f"the range from {each['start_ip']}" for each in attached("ipranges", "subnet")]
        reserved = [each for each in ReservedIP.live(directory) if on_it(each, "subnet")]
        found += [f"reserved IP {each['ip']}" for each in reserved]
        found += [f"DHCP snippet {each['name']}" for each in attached("dhcp-snippets", "subnet")]
        routes = attached("static-routes", "source", "destination")
        found += [f"the static route via {each['gateway_ip']}" for each in routes]
        # MAAS leaves a link_up link behind wherever the last real one is removed.
        found += [
            f"a link of {node['hostname']}"
            for node in directory.nodes("machines", subnets=f"id:{record['id']}")
            for interface in node["interface_set"]
            for link in interface["links"]
            if on_it(link, "subnet") and link["mode"] != "link_up"
        ]
        addresses = directory.maas.get(self.route_to(self.id_of(record)), op="ip_addresses")
        return found + [f"address {a['ip']}" for a in addresses if a["alloc_type"] != DISCOVERED]
