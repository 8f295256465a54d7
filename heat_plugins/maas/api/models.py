"""What MAAS says of a machine or device and of its network, as typed records."""

import dataclasses
import functools
import ipaddress
from collections.abc import Mapping
from typing import Any

from typing_extensions import Self

from heat_plugins.core.errors import RemoteError, Verdict
from heat_plugins.maas.api.layout import Layout
from heat_plugins.maas.api.status import Status

#: An object as MAAS's JSON has it.
Record = dict[str, Any]

AUTO, DHCP, STATIC, LINK_UP = "AUTO", "DHCP", "STATIC", "LINK_UP"
#: The ways in which a release can erase the disks.
ERASE_OPTIONS = ("erase", "secure_erase", "quick_erase")
#: The status of a set of scripts.
SCRIPTS_PASSED = 2
LARGEST_VID = 4094
LEAST_MTU, MOST_MTU = 552, 65535


@dataclasses.dataclass(frozen=True, slots=True)
class Vlan:
    id: int
    vid: int
    fabric: str
    fabric_id: int

    @classmethod
    def parse(cls, record: Record) -> Self:
        return _one_copy(cls(record["id"], record["vid"], record["fabric"], record["fabric_id"]))

    def __str__(self) -> str:
        return f"vid {self.vid} of {self.fabric}"


@dataclasses.dataclass(frozen=True, slots=True)
class Subnet:
    id: int
    cidr: str
    name: str
    gateway_ip: str | None
    vlan: Vlan

    @classmethod
    def parse(cls, record: Record) -> Self:
        names = (record["id"], record["cidr"], record["name"], record.get("gateway_ip"))
        return _one_copy(cls(*names, Vlan.parse(record["vlan"])))

    @property
    def ip_version(self) -> int:
        return ipaddress.ip_network(self.cidr).version


@dataclasses.dataclass(frozen=True, slots=True)
class Link:
    id: int
    mode: str
    subnet: Subnet | None
    ip_address: str | None

    @classmethod
    def parse(cls, record: Record) -> Self:
        subnet = Subnet.parse(record["subnet"]) if record.get("subnet") else None
        return cls(record["id"], record["mode"].upper(), subnet, record.get("ip_address"))

    @property
    def cidr(self) -> str | None:
        return self.subnet.cidr if self.subnet else None

    @property
    def ip_version(self) -> int | None:
        """A machine has one default gateway for each version."""
        return self.subnet.ip_version if self.subnet else None


@dataclasses.dataclass(frozen=True, slots=True)
class Interface:
    id: int
    name: str
    type: str
    mac: str | None
    vlan: Vlan | None
    tags: tuple[str, ...]
    #: The MTU, and the options of a bond or bridge.
    params: Mapping[str, Any]
    parents: tuple[str, ...]
    children: tuple[str, ...]
    links: tuple[Link, ...]
    #: Addresses that DHCP has given it, as links with the id 0.
    leases: tuple[Link, ...]

    @classmethod
    def parse(cls, record: Record) -> Self:
        leases = record.get("discovered") or ()
        return cls(
            id=record["id"],
            name=record["name"],
            type=record["type"],
            mac=record["mac_address"],
            vlan=Vlan.parse(record["vlan"]) if record.get("vlan") else None,
            tags=tuple(record.get("tags") or ()),
            # MAAS sends an empty string for an interface that never had any.
            # A request says accept_ra where a record says accept-ra.
            params={k.replace("-", "_"): v for k, v in (record.get("params") or {}).items()},
            parents=tuple(record["parents"]),
            children=tuple(record["children"]),
            links=tuple(map(Link.parse, record["links"])),
            leases=tuple(Link.parse(each | {"id": 0, "mode": DHCP}) for each in leases),
        )

    @property
    def vlan_id(self) -> int | None:
        return self.vlan.id if self.vlan else None

    @property
    def real_links(self) -> list[Link]:
        """Without the LINK_UP that MAAS gives a bare interface."""
        return [link for link in self.links if link.mode != LINK_UP]


@dataclasses.dataclass(frozen=True, slots=True)
class Gateway:
    address: str | None
    #: Set only if someone has chosen the link.
    link_id: int | None


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    """A device, or what a machine has in common with one."""

    system_id: str
    hostname: str
    fqdn: str = ""
    #: In the order of their ids.
    interfaces: tuple[Interface, ...] = ()
    #: For IPv4, then for IPv6.
    gateways: tuple[Gateway, ...] = ()

    @classmethod
    def parse(cls, record: Record) -> "Node":
        return Machine.parse(record) if "status" in record else Node(**_node_fields(record))

    def __str__(self) -> str:
        return f"{self.hostname} ({self.system_id})"


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class Machine(Node):
    status: Status
    status_name: str
    owner: str | None = None
    pool: str | None = None
    zone: str | None = None
    domain: str | None = None
    description: str = ""
    tags: tuple[str, ...] = ()
    annotations: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: The annotations that its allocation promised. Only ``provenance.with_promises`` sets them.
    promised: Mapping[str, str] | None = None
    locked: bool = False
    power_type: str = ""
    power_state: str | None = None
    architecture: str = ""
    cpu_count: int = 0
    memory: int = 0
    min_hwe_kernel: str = ""
    osystem: str = ""
    distro_series: str = ""
    hwe_kernel: str = ""
    ephemeral: bool = False
    ip_addresses: tuple[str, ...] = ()
    boot_interface_id: int | None = None
    disk_serials: tuple[str, ...] = ()
    #: None if its record was not read.
    layout: Layout | None = None
    bios_boot_method: str = ""
    #: Whether the latest run of each commissioning script has passed.
    passed_commissioning: bool = True
    #: It outlives the failure that it describes.
    error_description: str = ""
    #: Ids that are new for each deployment, each commissioning and each run of tests.
    installation: int | None = None
    commissioning: int | None = None
    testing: int | None = None
    #: The whole record, for ``show`` and for storage.
    record: Record = dataclasses.field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def parse(cls, record: Record) -> "Machine":
        try:
            plain = _node_fields(record)
            plain |= {key: record.get(key) or "" for key in _TEXTS}
            plain |= {
                key: (record.get(key) or {}).get("name") for key in ("pool", "zone", "domain")
            }
            return cls(
                **plain,
                status=Status(record["status"]),
                status_name=record["status_name"],
                owner=record.get("owner"),
                tags=tuple(record.get("tag_names") or ()),
                annotations=record.get("workload_annotations") or {},
                locked=bool(record.get("locked")),
                power_state=record.get("power_state"),
                cpu_count=record.get("cpu_count") or 0,
                memory=record.get("memory") or 0,
                ephemeral=bool(record.get("ephemeral_deploy")),
                ip_addresses=tuple(record.get("ip_addresses") or ()),
                boot_interface_id=(record.get("boot_interface") or {}).get("id"),
                disk_serials=tuple(
                    it["serial"] for it in record.get("blockdevice_set") or () if it.get("serial")
                ),
                layout=_one_copy(Layout.parse(record)),
                passed_commissioning=record.get("commissioning_status") == SCRIPTS_PASSED,
                installation=record.get("current_installation_result_id"),
                commissioning=record.get("current_commissioning_result_id"),
                testing=record.get("current_testing_result_id"),
                record=record,
            )
        except (KeyError, TypeError, AttributeError):
            message = "MAAS sent something else where a machine should be"
            raise RemoteError(message, Verdict.UNCLEAR, status=200, patience=4) from None

    @property
    def has_power_control(self) -> bool:
        """Whether MAAS can read and switch its power."""
        return self.power_type != "manual"

    @property
    def boot_mac(self) -> str | None:
        return next((i.mac for i in self.interfaces if i.id == self.boot_interface_id), None)

    def without_record(self) -> "Machine":
        """A small part of the memory, for those who keep thousands."""
        return dataclasses.replace(self, record={})

    def interface_summary(self) -> list[Record]:
        """The ``interfaces`` attribute."""
        return [
            {
                "name": interface.name,
                "type": interface.type,
                "mac_address": interface.mac,
                "links": [
                    {"mode": link.mode, "subnet": link.cidr, "ip_address": link.ip_address}
                    for link in interface.links
                ],
            }
            for interface in self.interfaces
        ]

    def shown(self) -> Record:
        """For ``show``. ``resource show`` prints its keys in place of attributes of those names."""
        return self.record | {"status": self.status_name, "interfaces": self.interface_summary()}


_TEXTS = (
    *("description", "power_type", "architecture", "min_hwe_kernel", "error_description"),
    *("osystem", "distro_series", "hwe_kernel", "bios_boot_method"),
)


def _node_fields(record: Record) -> dict[str, Any]:
    interfaces = map(Interface.parse, record.get("interface_set") or ())
    gateways = record.get("default_gateways") or {}
    return {
        "system_id": record["system_id"],
        "hostname": record["hostname"],
        "fqdn": record.get("fqdn") or "",
        "interfaces": tuple(sorted(interfaces, key=lambda interface: interface.id)),
        "gateways": tuple(
            Gateway(each.get("gateway_ip"), each.get("link_id"))
            for each in filter(None, map(gateways.get, ("ipv4", "ipv6")))
        ),
    }


@functools.lru_cache(maxsize=4096)
def _one_copy(value: Any) -> Any:
    """Thousands of machines have the same few subnets, VLANs and layouts."""
    return value
