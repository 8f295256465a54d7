"""Telling which machine a BMC belongs to. MAAS objects only if the password is the same too."""

import collections
import contextlib
import dataclasses
import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from heat_plugins.core import clock, shared
from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.enlistment import entry
from heat_plugins.maas.enlistment.settings import POWER_PREFIX

#: Seconds for which a listing of all BMCs is shared.
SHARED_FOR = 10
#: Drivers for which MAAS refuses a machine without a power_address.
ADDRESSED = ("ipmi", "redfish", "openbmc", "amt", "virsh")
#: Power parameters that tell the machines behind one address apart.
SLOTS = (
    *("power_id", "node_id", "node_outlet", "outlet_id", "blade_id", "instance_name", "lpar"),
    *("power_vm_name", "power_uuid", "power_port", "power_partition_name"),
)


@dataclasses.dataclass(frozen=True)
class Bmc:
    """Where a machine's power is switched, without any login."""

    host: str
    slots: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, power: Mapping[str, Any] | None) -> "Bmc | None":
        power = power or {}
        address = str(power.get("power_address") or "").strip().lower()
        host = re.sub(r"^[\w+]+://|.*@|/.*", "", address)
        host = re.sub(r"^(\[.*\]|[^:]*):(443|623)$", r"\1", host).strip("[].")
        slots = tuple((key, str(power[key])) for key in SLOTS if power.get(key))
        return cls(host, slots) if host else None

    def may_be(self, other: "Bmc | None") -> bool:
        """MAAS fills in a slot that was left out, so only two different ones tell them apart."""
        if other is None or other.host != self.host:
            return False
        return all(dict(other.slots).get(key, value) == value for key, value in self.slots)

    def parked(self, system_id: str) -> dict[str, str]:
        """Fields that point a machine at nothing, so that another can have its BMC."""
        if self.slots:
            return {POWER_PREFIX + self.slots[0][0]: f"heat-{system_id}"}
        # Routers drop whatever is sent to 100::/64.
        own = hashlib.sha256(system_id.encode()).digest()[:8].hex(":", 2)
        return {POWER_PREFIX + "power_address": f"100::{own}"}


class Directory:
    """The BMC of every machine. No filter reads them, so this is one request for the fleet."""

    def __init__(self, found: Mapping[str, Any] | None = None) -> None:
        self.by_id = {key: bmc for key, power in (found or {}).items() if (bmc := Bmc.of(power))}
        self._by_host = collections.defaultdict(list)
        for system_id, bmc in self.by_id.items():
            self._by_host[bmc.host].append(system_id)

    @classmethod
    def read(cls, maas: Maas, system_ids: list[str] | None = None) -> "Directory":
        return cls(maas.get("machines", {"id": system_ids}, op="power_parameters"))

    @classmethod
    def around(cls, maas: Maas, bmc: Bmc | None) -> "Directory":
        """Of the machines at one BMC. Hundreds of Machines that start together share a listing."""
        recent = shared.get(("bmcs", maas), _Recent)
        if clock.now() >= recent.until:
            recent.directory, recent.until = cls.read(maas), clock.now() + SHARED_FOR
        suspects = recent.directory.machines_at(bmc)
        return cls.read(maas, suspects) if suspects else cls()

    def machines_at(self, bmc: Bmc | None) -> list[str]:
        found = self._by_host.get(bmc.host, []) if bmc else []
        return [system_id for system_id in found if self.by_id[system_id].may_be(bmc)]


@dataclasses.dataclass
class _Recent:
    directory: Directory = dataclasses.field(default_factory=Directory)
    until: float = -math.inf


@contextlib.contextmanager
def naming_duplicates(
    maas: Maas, access: Access, form: Mapping[str, Any], mark: str, system_id: str | None = None
) -> Iterator[None]:
    """Around the request that sends ``form``, for the machine with this mark or id."""
    try:
        yield
    except RemoteError as error:
        ours = {
            k.removeprefix(POWER_PREFIX): v for k, v in form.items() if k.startswith(POWER_PREFIX)
        }
        if error.status != 409 or not error.transient or "power_address" not in ours:
            raise
        for other, theirs in maas.get("machines", op="power_parameters").items():
            if other == system_id or any(str(theirs.get(k)) != str(v) for k, v in ours.items()):
                continue
            twin = machines.read(maas, other)
            if twin and entry.mark_on(twin) != mark:
                named = twin if access.reaches(twin) else "another machine"
                cause = f"{named} has the same BMC settings, which MAAS allows only once"
                raise InvalidProperty("power_parameters", cause) from None
        raise
