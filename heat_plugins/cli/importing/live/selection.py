"""The part of a region that the user has chosen."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from heat_plugins.cli.importing.draft import kind_name
from heat_plugins.core.errors import PluginError
from heat_plugins.core.listing import first_few
from heat_plugins.deployment.resources.group import DeploymentGroup
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.resources.boot_resource import BootResource
from heat_plugins.maas.resources.boot_source import BootSource
from heat_plugins.maas.resources.boot_source_selection import BootSourceSelection
from heat_plugins.maas.resources.config import Config
from heat_plugins.maas.resources.device import Device
from heat_plugins.maas.resources.dhcp_snippet import DHCPSnippet
from heat_plugins.maas.resources.dns_record import DNSRecord
from heat_plugins.maas.resources.domain import Domain
from heat_plugins.maas.resources.fabric import Fabric
from heat_plugins.maas.resources.ip_range import IPRange
from heat_plugins.maas.resources.machine import MaasMachine
from heat_plugins.maas.resources.package_repository import PackageRepository
from heat_plugins.maas.resources.reserved_ip import ReservedIP
from heat_plugins.maas.resources.resource_pool import ResourcePool
from heat_plugins.maas.resources.script import Script
from heat_plugins.maas.resources.space import Space
from heat_plugins.maas.resources.ssh_key import SSHKey
from heat_plugins.maas.resources.static_route import StaticRoute
from heat_plugins.maas.resources.subnet import Subnet
from heat_plugins.maas.resources.tag import Tag
from heat_plugins.maas.resources.user import User
from heat_plugins.maas.resources.vlan import VLAN
from heat_plugins.maas.resources.vlan_dhcp import VLANDHCP
from heat_plugins.maas.resources.zone import Zone

#: Each after those that it can refer to.
REGION_KINDS: tuple[Any, ...] = (
    *(Zone, ResourcePool, Tag, Domain, Space, Fabric, VLAN, Subnet, IPRange, ReservedIP),
    *(StaticRoute, VLANDHCP, Device, DHCPSnippet, DNSRecord, PackageRepository, Script),
    *(BootSource, BootSourceSelection, BootResource, User, SSHKey, Config),
)
MACHINE_KINDS: tuple[Any, ...] = (MaasMachine, DeploymentGroup)
KINDS = {kind_name(kind): kind for kind in (*REGION_KINDS, *MACHINE_KINDS)}


def kind_called(text: str) -> Any:
    """By ``ip_range``, ``ip-ranges``, ``IPRange`` or ``OS::MAAS::IPRange``. Raises KeyError."""
    known = {name.replace("_", ""): kind for name, kind in KINDS.items()}
    known |= {"deployment": DeploymentGroup, "pool": ResourcePool}
    word = text.strip().lower().removeprefix("os::maas::").replace("_", "").replace("-", "")
    return known.get(word.removesuffix("ies") + "y") or known[word.removesuffix("s")]


@dataclasses.dataclass(frozen=True)
class Selection:
    kinds: Sequence[Any] = ()
    excluded: Sequence[Any] = ()
    pools: Sequence[str] = ()
    zones: Sequence[str] = ()
    tags: Sequence[str] = ()
    #: Whether a deployed machine gets a Machine resource beside its place in a group.
    inventory: bool = False
    #: The tags that divide groups, in order of precedence. Empty for any tag, None for none.
    group_tags: Sequence[str] | None = None

    def wants(self, kind: Any) -> bool:
        narrowed = self.pools or self.zones or self.tags
        chosen = self.kinds or (MACHINE_KINDS if narrowed else KINDS.values())
        return kind in chosen and kind not in self.excluded

    def admits(self, kind: Any, record: Record) -> bool:
        if kind is Device:
            zoned = not self.zones or record["zone"]["name"] in self.zones
            return zoned and set(self.tags) <= set(record["tag_names"])
        named = {Zone: self.zones, ResourcePool: self.pools, Tag: self.tags}.get(kind)
        return not named or record["name"] in named

    def require_known(self, directory: Directory) -> None:
        """To MAAS a misspelt name may match nothing, which would look like an empty region."""
        tags = [*self.tags, *(self.group_tags or ())]
        for kind, names in ((ResourcePool, self.pools), (Zone, self.zones), (Tag, tags)):
            for name in names:
                known = sorted(each["name"] for each in directory.listed(kind.ROUTE))
                if name not in known:
                    some = first_few(known, 20)
                    raise PluginError(f"MAAS has no {kind.NOUN} {name!r}; it has {some or 'none'}")
