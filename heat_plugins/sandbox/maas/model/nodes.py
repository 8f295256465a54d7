"""Machines, devices and controllers, with their interfaces."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from heat_plugins.sandbox.maas.model.disks import Storage
from heat_plugins.sandbox.maas.model.region import Domain, Label, Subnet, Tag, User, Vlan
from heat_plugins.sandbox.maas.model.status import Status

MACHINE, DEVICE, CONTROLLER = 0, 1, 4


@dataclass(eq=False)
class Link:
    id: int
    mode: str
    subnet: Subnet | None = None
    ip: str | None = None


@dataclass(eq=False)
class Lease:
    """What commissioning saw on a NIC. It is stored among the links, but not shown there."""

    id: int
    subnet: Subnet
    ip: str | None = None


@dataclass(eq=False)
class Interface:
    id: int
    node: Node
    name: str
    mac: str
    type: str = "physical"
    vlan: Vlan | None = None
    parents: list[Interface] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    lease: Lease | None = None
    enabled: bool = True
    link_connected: bool = True
    inventoried: bool = False
    # A bridge made while the machine is allocated lasts only until release.
    acquired: bool = False

    @property
    def children(self) -> list[Interface]:
        return [other for other in self.node.interfaces if self in other.parents]

    @property
    def subnets(self) -> list[Subnet]:
        """What constraints match: the subnet seen at commissioning counts, linked or not."""
        linked = [link.subnet for link in self.links if link.subnet]
        return [*linked, self.lease.subnet] if self.lease else linked

    @property
    def effective_mtu(self) -> int:
        own = self.params.get("mtu") or (self.vlan.mtu if self.vlan else 1500)
        return max([own, *(child.effective_mtu for child in self.children)])


@dataclass(frozen=True)
class Inventory:
    """The hardware that commissioning will find."""

    cpu_count: int = 4
    memory: int = 8192
    #: Each a size, or a map of ``size`` and any of ``rotational``, ``model`` and ``serial``.
    disks: tuple[int | dict[str, Any], ...] = (100_000_000_000, 500_000_000_000)
    nics: int = 2


@dataclass(eq=False)
class Drive:
    """A disk that is in the machine, whether or not MAAS's record has it."""

    name: str
    size: int
    rotational: bool
    model: str
    serial: str
    #: How often an install or an erase has written to it.
    cleared: int = 0


@dataclass(eq=False)
class ScriptResult:
    id: int
    name: str
    script_id: int | None
    status: str = "Pending"
    output: str = ""


@dataclass(eq=False)
class ScriptSet:
    id: int
    type: str
    created: float
    results: list[ScriptResult]
    ended: float | None = None


@dataclass(eq=False)
class Event:
    id: int
    node: Node
    time: float
    level: str
    type: str
    description: str
    username: str
    action: str


@dataclass(eq=False)
class Node:
    """``status``, ``hostname`` and ``agent_name`` are indexed: change them through the Fleet."""

    serial: int
    system_id: str
    hostname: str
    domain: Domain
    zone: Label
    pool: Label
    type: int = MACHINE
    status: Status = Status.NEW
    agent_name: str = ""
    owner: User | None = None
    parent: Node | None = None
    description: str = ""
    architecture: str = ""
    cpu_count: int = 0
    memory: int = 0
    min_hwe_kernel: str = ""
    power_type: str = ""
    power_parameters: dict[str, Any] = field(default_factory=dict)
    power_state: str = "unknown"
    locked: bool = False
    netboot: bool = True
    osystem: str = ""
    distro_series: str = ""
    hwe_kernel: str | None = None
    ephemeral_deploy: bool = False
    enable_hw_sync: bool = False
    enable_kernel_crash_dump: bool = False
    license_key: str = ""
    #: A VM that MAAS made for one allocation, and deletes on release.
    composed: bool = False
    error_description: str = ""
    tags: list[Tag] = field(default_factory=list)
    annotations: dict[str, str] = field(default_factory=dict)
    interfaces: list[Interface] = field(default_factory=list)
    gateway_links: dict[int, Link] = field(default_factory=dict)
    storage: Storage = field(default_factory=Storage)
    script_sets: list[ScriptSet] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    # The rest is hidden from the API.
    inventory: Inventory = field(default_factory=Inventory)
    drives: list[Drive] = field(default_factory=list)
    cabled: list[tuple[str, str]] = field(default_factory=list)
    bmc: str = "ok"
    bmc_reached: bool = False
    #: The true power. ``power_state`` is what MAAS last read.
    power: str = "unknown"
    booted: bool = False
    shutting_down: bool = False
    #: Why a machine that has booted does not work.
    fault: str = ""
    #: The status that it returns to after Broken, or after rescue mode.
    earlier_status: Status = Status.NEW
    power_ons: int = 0
    skip_networking: bool = False
    skip_storage: bool = False
    user_data: str | None = None
    user_data_served: bytes | None = None
    last_release: dict[str, Any] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    holds_data: bool = False
    freed_unerased: bool = False
    # Advances with each change of status, which calls off whatever the hardware was to report.
    epoch: int = 0

    @property
    def fqdn(self) -> str:
        return f"{self.hostname}.{self.domain.name}"

    @property
    def boot_interface(self) -> Interface | None:
        return next((nic for nic in self.interfaces if nic.type == "physical"), None)

    @property
    def links(self) -> list[Link]:
        return [link for nic in self.interfaces for link in nic.links]

    @property
    def addresses(self) -> list[str]:
        assigned = [link.ip for link in self.links if link.ip]
        return assigned or [nic.lease.ip for nic in self.interfaces if nic.lease and nic.lease.ip]

    def current_set(self, kind: str) -> ScriptSet | None:
        return next((found for found in reversed(self.script_sets) if found.type == kind), None)

    def visible_to(self, user: User) -> bool:
        return user.is_superuser or self.owner in (None, user)
