"""What a machine's record says of its storage, and how that departs from a ``storage`` value."""

from collections.abc import Iterator
from typing import Any

from heat_plugins.core.errors import PluginError
from heat_plugins.maas.api.models import Machine, Record
from heat_plugins.maas.storage import kept, sizes, spec
from heat_plugins.maas.storage.selection import block_devices, find_disk, select
from heat_plugins.maas.storage.spec import Device, Filesystem, Storage

#: MAAS rounds sizes down, and keeps a little for partition tables and LVM's own data.
SLACK = 4 * sizes.ALIGNMENT


def summary(machine: Machine) -> list[Record]:
    """The ``block_devices`` attribute."""

    def use(record: Record) -> Record:
        filesystem = record.get("filesystem") or {}
        return {
            "size": record["size"],
            "filesystem": filesystem.get("fstype"),
            "mount": filesystem.get("mount_point") or None,
        }

    return [
        {key: device.get(key) for key in ("id", "name", "type", "model", "serial", "tags")}
        | use(device)
        | {"partitions": [use(partition) for partition in _by_id(device.get("partitions"))]}
        for device in block_devices(machine)
    ]


def differences(machine: Machine, wanted: Storage) -> list[str]:
    found = layout_differences(machine, wanted)
    for name, tag in wanted.tags:
        try:
            if tag not in find_disk(select(machine, wanted).machine, name)["tags"]:
                found.append(f"disk {name} lacks the tag {tag}")
        except PluginError as error:
            found.append(str(error))
    return list(dict.fromkeys(found))


def layout_differences(machine: Machine, wanted: Storage) -> list[str]:
    """Of a layout, only where it puts / and how large can be told from the record."""
    try:
        chosen = select(machine, wanted)
        found = [f"the kept disk {it['name']} is in MAAS's record" for it in chosen.exposed]
        if kept.on(machine) and not wanted.keeps:
            found.append("it has kept disks, and storage keeps none")
        return found + list(_Comparison(chosen.machine, chosen.storage))
    except PluginError as error:
        return [str(error)]


def _by_id(records: list[Record] | None) -> list[Record]:
    return sorted(records or [], key=lambda record: record["id"])


def _identity(record: Record) -> tuple[bool, int]:
    """Partitions and block devices are numbered apart."""
    return record.get("type") == "partition", record["id"]


def _mount(record: Record) -> str | None:
    return (record.get("filesystem") or {}).get("mount_point") or None


class _Comparison:
    def __init__(self, machine: Machine, wanted: Storage) -> None:
        self._machine = machine
        self._wanted = wanted
        self._blocks = {device["name"]: device for device in block_devices(machine)}
        self._found = {name: find_disk(machine, name) for name in wanted.disks}
        #: Members that were given whole, and on which MAAS has put a partition of its own.
        self._partitioned: list[Record] = []

    def __iter__(self) -> Iterator[str]:
        wanted, record = self._wanted, self._machine.record
        boot_disk = record.get("boot_disk") or {}
        if wanted.boot_disk and self._disk(wanted.boot_disk)["id"] != boot_disk.get("id"):
            yield f"the boot disk is {boot_disk.get('name')}, not {wanted.boot_disk}"
        yield from self._layout(boot_disk)
        for device in wanted.devices:
            if problem := self._device(device):
                yield f"{device.kind} {device.name} {problem}"
        for filesystem in wanted.filesystems:
            if not self._has(filesystem):
                at = f" at {filesystem.mount}" if (filesystem.mount or "").startswith("/") else ""
                yield f"{filesystem.device or 'memory'} has no {filesystem.kind}{at} as given"
        if wanted.layout in (None, "blank"):
            yield from self._extras()

    def _disk(self, reference: str) -> Record:
        return find_disk(self._machine, reference)

    def _everything(self) -> Iterator[tuple[Record, Record]]:
        """Each block device and partition, after the block device that it is or is on."""
        for device in self._blocks.values():
            for each in (device, *(device.get("partitions") or [])):
                yield device, each

    def _layout(self, boot_disk: Record) -> Iterator[str]:
        layout, options = self._wanted.layout, self._wanted.options
        if layout not in ("flat", "lvm"):
            return
        disk = self._disk(options["root_device"]) if "root_device" in options else boot_disk
        device, root = next((p for p in self._everything() if _mount(p[1]) == "/"), ({}, {}))
        if layout == "flat":
            placed, size = device.get("id") == disk.get("id"), options.get("root_size")
        else:
            placed, size = device.get("type") == "virtual", options.get("lv_size")
        if not root or not placed or (size and abs(root["size"] - size) > SLACK):
            yield f"/ is not as layout {layout} makes it"

    def _device(self, device: Device) -> str | None:
        if any(name not in self._found for name in (*device.on, *device.spares)):
            return "is missing"
        if device.is_slice:
            return self._slice(device)
        self._follow_own_partitions(device)
        # The record lists arrays and groups by id alone, so their members have to tell.
        if device.kind == spec.GROUP:
            uses = dict.fromkeys(device.on, "LVM volume")
        else:
            uses = dict.fromkeys(device.on, f"Active {device.level} device")
            uses |= dict.fromkeys(device.spares, f"Spare {device.level} device")
        absent = [m for m in uses if self._found[m]["used_for"] != f"{uses[m]} for {device.name}"]
        if len(absent) == len(uses) or (device.level and device.name not in self._blocks):
            return "is missing"
        if device.kind == spec.RAID:
            self._found[device.name] = self._blocks[device.name]
        else:
            sliced = [d for name, d in self._blocks.items() if name.startswith(f"{device.name}-")]
            room = sum(self._found[member]["size"] - SLACK for member in device.on)
            self._found[device.name] = {"available_size": room - sum(d["size"] for d in sliced)}
        return f"lacks {', '.join(absent)}" if absent else None

    def _follow_own_partitions(self, device: Device) -> None:
        """MAAS partitions a member that is the boot disk, and in an array the other disks too."""
        members = (*device.on, *device.spares)
        boot_disk = (False, (self._machine.record.get("boot_disk") or {}).get("id"))
        booting = [name for name in members if _identity(self._found[name]) == boot_disk]
        for name in members if booting and device.kind == spec.RAID else booting:
            if len(partitions := self._found[name].get("partitions") or []) == 1:
                self._partitioned.append(self._found[name])
                self._found[name] = partitions[0]

    def _slice(self, device: Device) -> str | None:
        under = self._found[device.on[0]]
        if device.kind == spec.VOLUME:
            record = self._blocks.get(device.name)
        else:
            position = [each for each in self._wanted.slices if each.on == device.on].index(device)
            record = next(iter(_by_id(under.get("partitions"))[position:]), None)
        if record is None:
            return "is missing"
        self._found[device.name] = record
        if device.size is None:
            return "does not take the rest" if under["available_size"] > SLACK else None
        if abs(record["size"] - device.size) > SLACK:
            return f"is {sizes.spell(record['size'])}, not {sizes.spell(device.size)}"
        return None

    def _has(self, filesystem: Filesystem) -> bool:
        candidates: list[Any] = self._machine.record.get("special_filesystems") or []
        if filesystem.device:
            candidates = [self._found.get(filesystem.device, {}).get("filesystem") or {}]
        return any(
            each.get("fstype") == filesystem.kind
            and (each.get("mount_point") or None) == filesystem.mount
            and (each.get("mount_options") or None) == filesystem.options
            and filesystem.label in (None, each.get("label"))
            for each in candidates
        )

    def _extras(self) -> Iterator[str]:
        groups = {device.name for device in self._wanted.devices if device.kind == spec.GROUP}
        ours = {_identity(record) for name, record in self._found.items() if name not in groups}
        ours.update(map(_identity, self._partitioned))
        for device, each in self._everything():
            unused_disk = each.get("type") == "physical" and not each.get("filesystem")
            if not unused_disk and _identity(each) not in ours:
                what = "a partition on " if each is not device else ""
                yield f"{what}{device['name']} is in use and not listed"
