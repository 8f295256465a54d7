"""The objects of a region other than nodes. They refer to each other directly, not by id."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network
from typing import Any


@dataclass(eq=False)
class User:
    name: str
    email: str = ""
    is_superuser: bool = False


@dataclass(eq=False)
class Label:
    """A zone, a pool or a space."""

    id: int
    name: str
    description: str = ""


@dataclass(eq=False)
class Tag:
    id: int
    name: str
    comment: str = ""
    definition: str = ""
    kernel_opts: str = ""


@dataclass(eq=False)
class Fabric:
    id: int
    name: str
    class_type: str | None = None


@dataclass(eq=False)
class Vlan:
    id: int
    fabric: Fabric
    vid: int = 0
    name: str | None = "untagged"
    is_default: bool = False
    mtu: int = 1500
    space: Label | None = None
    dhcp_on: bool = False
    primary_rack: str | None = None
    secondary_rack: str | None = None
    relay_vlan: Vlan | None = None


@dataclass(eq=False)
class Subnet:
    id: int
    name: str
    network: IPv4Network | IPv6Network
    vlan: Vlan
    gateway_ip: str | None = None
    description: str = ""
    dns_servers: list[str] = field(default_factory=list)
    rdns_mode: int = 2
    managed: bool = True
    allow_dns: bool = True
    allow_proxy: bool = True
    active_discovery: bool = False
    disabled_boot_architectures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.name}:{self.network}(vid={self.vlan.vid})"


@dataclass(eq=False)
class IPRange:
    id: int
    subnet: Subnet
    type: str
    start_ip: str
    end_ip: str
    comment: str = ""
    user: User | None = None


@dataclass(eq=False)
class StaticRoute:
    id: int
    source: Subnet
    destination: Subnet
    gateway_ip: str
    metric: int = 0


@dataclass(eq=False)
class ReservedIP:
    id: int
    subnet: Subnet
    ip: str
    mac_address: str
    comment: str = ""


@dataclass(eq=False)
class UserAddress:
    """An address that a user reserved, by itself or for a DNS name."""

    ip: str
    subnet: Subnet | None
    owner: User
    created: float


@dataclass(eq=False)
class Domain:
    id: int
    name: str
    authoritative: bool = True
    ttl: int | None = None
    is_default: bool = False
    forwarders: set[str] = field(default_factory=set)


@dataclass(eq=False)
class DNSResource:
    id: int
    name: str
    domain: Domain
    address_ttl: int | None = None
    addresses: list[UserAddress] = field(default_factory=list)

    @property
    def fqdn(self) -> str:
        return self.domain.name if self.name == "@" else f"{self.name}.{self.domain.name}"


@dataclass(eq=False)
class DNSRecord:
    id: int
    resource: DNSResource
    rrtype: str
    rrdata: str
    ttl: int | None = None


@dataclass(eq=False)
class Revision:
    id: int
    text: str
    created: float
    comment: str | None = None


@dataclass(eq=False)
class Snippet:
    id: int
    name: str
    history: list[Revision]
    description: str = ""
    enabled: bool = True
    subnet: Subnet | None = None
    node: str | None = None


@dataclass(eq=False)
class Script:
    id: int
    name: str
    type: int
    tags: list[str]
    history: list[Revision]
    default: bool = False
    title: str = ""
    description: str = ""
    timeout: int = 0
    hardware_type: int = 0
    parallel: int = 0
    destructive: bool = False
    may_reboot: bool = False
    recommission: bool = False
    apply_configured_networking: bool = False
    for_hardware: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Repository:
    id: int
    name: str
    url: str
    arches: list[str]
    default: bool = False
    disable_sources: bool = False
    enabled: bool = True
    key: str = ""
    distributions: list[str] = field(default_factory=list)
    components: list[str] = field(default_factory=list)
    disabled_pockets: list[str] = field(default_factory=list)
    disabled_components: list[str] = field(default_factory=list)


@dataclass(eq=False)
class SSHKey:
    id: int
    user: User
    key: str


@dataclass(eq=False)
class BootSource:
    id: int
    url: str
    keyring_filename: str
    keyring_data: bytes
    created: float
    updated: float
    #: Whether MAAS has downloaded the list of what it offers.
    indexed: bool = True


@dataclass(eq=False)
class Selection:
    id: int
    source: BootSource
    os: str
    release: str
    arches: list[str]
    subarches: list[str]
    labels: list[str]


@dataclass(eq=False)
class BootFile:
    """Only the digest of an upload is kept, so images of any size cost no memory."""

    id: int
    name: str
    filetype: str
    sha256: str
    size: int
    received: int = 0
    digest: Any = field(default_factory=hashlib.sha256)

    def __reduce__(self) -> tuple[Any, ...]:
        """A running digest cannot be saved, so an unfinished upload starts again from nothing."""
        received = self.size if self.received == self.size else 0
        return BootFile, (self.id, self.name, self.filetype, self.sha256, self.size, received)


@dataclass(eq=False)
class BootResource:
    id: int
    name: str
    architecture: str
    subarches: str
    uploaded: bool = False
    title: str = ""
    base_image: str = ""
    sets: dict[str, list[BootFile]] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        return any(
            files and all(file.received == file.size for file in files)
            for files in self.sets.values()
        )
