"""Laying out the disks of a Ready machine.

This edits MAAS's plan for the next install; no disk is written. It always starts by clearing
that plan, so an interrupted run is mended by running it again.
"""

from typing import Any, NamedTuple

from heat_plugins.core import marks
from heat_plugins.core.errors import InvalidProperty, PluginError, RemoteError, unless_gone
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine, Record
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.storage import kept, sizes, spec
from heat_plugins.maas.storage.selection import find_disk, select
from heat_plugins.maas.storage.spec import Device, Filesystem, Storage


class _Made(NamedTuple):
    id: int
    #: For a partition, the id of the block device that it is on.
    partition_of: int | None = None


def vet(machine: Machine, wanted: Storage) -> None:
    """What can be known to fail before the present configuration is cleared."""
    chosen = select(machine, wanted)
    machine, wanted = chosen.machine, chosen.storage
    for reference in (wanted.boot_disk, *map(wanted.options.get, ("root_device", "cache_device"))):
        if reference:
            find_disk(machine, reference)
    for reference, _ in wanted.tags:
        find_disk(machine, reference)
    seen: dict[int, str] = {}
    for reference in wanted.disks:
        disk = find_disk(machine, reference)
        if seen.setdefault(disk["id"], reference) != reference:
            raise InvalidProperty("storage", f"{seen[disk['id']]} and {reference} are one disk")
        needed = sum(each.size or 0 for each in wanted.slices if each.on == (reference,))
        if needed > disk["size"]:
            raise InvalidProperty(
                "storage.partitions",
                f"{sizes.spell(needed)} do not fit {reference} of {machine}, which has "
                f"{sizes.spell(disk['size'])}",
            )
    if wanted.layout in spec.SIZED:
        root = wanted.options.get("root_device") or wanted.boot_disk
        disk = find_disk(machine, root) if root else machine.record.get("boot_disk") or {}
        if disk.get("id") in seen:
            cause = f"layout {wanted.layout} takes {disk['name']}, so nothing else can use it"
            raise InvalidProperty("storage", cause)


def lay_out(maas: Maas, machine: Machine, wanted: Storage) -> None:
    chosen = select(machine, wanted)
    machine, wanted = chosen.machine, chosen.storage
    builder = _Builder(maas, machine, wanted)
    steps: list[tuple[str, Any, Any]] = [
        ("storage.disks", builder.note_kept, chosen.kept),
        ("storage.disks", builder.hide, chosen.exposed),
        ("storage", builder.start, wanted),
    ]
    steps += [(device.where, builder.make, device) for device in wanted.devices]
    if wanted.filesystems:
        steps.append(("storage", builder.require_ready, machine))
    steps += [(each.where, builder.put_filesystem, each) for each in wanted.filesystems]
    for where, step, argument in steps:
        try:
            step(argument)
        except RemoteError as error:
            error.args = (f"{where} of {machine}: {error}",)
            raise


class _Builder:
    def __init__(self, maas: Maas, machine: Machine, wanted: Storage) -> None:
        self._maas = maas
        self._machine = machine
        self._node = ("nodes", machine.system_id)
        self._made = {name: _Made(self._disk(name)) for name in wanted.disks}

    def note_kept(self, keeping: kept.Kept) -> None:
        """Before the disks leave the record, after which nothing else would tell of them."""
        if keeping != kept.on(self._machine):
            present = self._machine.description
            description = kept.describe(present, keeping, marks.find(present))
            self._maas.put(("machines", self._machine.system_id), {"description": description})

    def hide(self, exposed: list[Record]) -> None:
        """Out of the record, a disk is not in the configuration that MAAS gives the installer."""
        if exposed:
            self._clear()
        for disk in exposed:
            with unless_gone():
                self._maas.delete((*self._node, "blockdevices", disk["id"]))

    def _clear(self) -> None:
        blank = {"storage_layout": "blank"}
        machines.act(self._maas, self._machine.system_id, "set_storage_layout", blank)

    def start(self, wanted: Storage) -> None:
        boot_disk = (self._machine.record.get("boot_disk") or {}).get("id")
        if wanted.boot_disk and (disk := self._disk(wanted.boot_disk)) != boot_disk:
            # MAAS refuses a disk that is in an array or a volume group.
            self._clear()
            self._maas.post((*self._node, "blockdevices", disk), op="set_boot_disk")
        params = {
            key: self._disk(value) if key.endswith("_device") else value
            for key, value in wanted.options.items()
        }
        params["storage_layout"] = wanted.layout or "blank"
        machines.act(self._maas, self._machine.system_id, "set_storage_layout", params)

    def make(self, device: Device) -> None:
        under = self._made[device.on[0]].id
        params: dict[str, Any]
        if device.kind == spec.PARTITION:
            route = (*self._node, "blockdevices", under, "partitions")
            reply = self._maas.post(
                route, {"size": device.size, "bootable": device.bootable or None}
            )
            self._made[device.name] = _Made(reply["id"], under)
            return
        if device.kind == spec.VOLUME:
            params = {"name": device.name.removeprefix(f"{device.on[0]}-"), "size": device.size}
            route_to_group = (*self._node, "volume-group", under)
            reply = self._maas.post(route_to_group, params, op="create_logical_volume")
        else:
            params = {"name": device.name, "level": device.level}
            params["block_devices"], params["partitions"] = self._split(device.on)
            params["spare_devices"], params["spare_partitions"] = self._split(device.spares)
            if device.kind == spec.RAID:
                reply = self._maas.post((*self._node, "raids"), params)["virtual_device"]
            else:
                reply = self._maas.post((*self._node, "volume-groups"), params)
        self._made[device.name] = _Made(reply["id"])

    def require_ready(self, machine: Machine) -> None:
        """MAAS refuses the other edits once someone allocates the machine, but not these."""
        now = machines.read(self._maas, machine.system_id)
        if now is None or now.status is not Status.READY:
            raise PluginError(f"{machine} was taken while its storage was being laid out")

    def put_filesystem(self, filesystem: Filesystem) -> None:
        mount = {"mount_point": filesystem.mount, "mount_options": filesystem.options}
        if filesystem.device is None:
            mount["fstype"] = filesystem.kind
            machines.act(self._maas, self._machine.system_id, "mount_special", mount)
            return
        made = self._made[filesystem.device]
        whole = made.partition_of is None
        place = (
            (made.id,) if made.partition_of is None else (made.partition_of, "partition", made.id)
        )
        route = (*self._node, "blockdevices", *place)
        params = {"fstype": filesystem.kind, "label": filesystem.label}
        self._maas.post(route, params, op="format", slash=whole)
        if filesystem.mount:
            if filesystem.kind == "swap":
                mount["mount_point"] = None
            self._maas.post(route, mount, op="mount", slash=whole)

    def _disk(self, reference: str) -> int:
        return find_disk(self._machine, reference)["id"]

    def _split(self, members: tuple[str, ...]) -> tuple[list[int], list[int]]:
        made = [self._made[name] for name in members]
        return (
            [each.id for each in made if each.partition_of is None],
            [each.id for each in made if each.partition_of is not None],
        )
