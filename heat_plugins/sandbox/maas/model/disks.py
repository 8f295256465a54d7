"""Block devices and what is built on them, with MAAS's arithmetic of sizes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from uuid import uuid4

ALIGNMENT = 4 * 1024**2
TABLE_OVERHEAD = 6 * 1024**2
RAID_OVERHEAD = 128 * 1024


def aligned(size: int) -> int:
    return max(0, size // ALIGNMENT * ALIGNMENT)


def new_uuid() -> str:
    return str(uuid4())


@dataclass(eq=False)
class Filesystem:
    fstype: str
    label: str | None = None
    mount_point: str | None = None
    mount_options: str | None = None
    group: Group | None = None
    uuid: str = field(default_factory=new_uuid)


@dataclass(eq=False, kw_only=True)
class Volume:
    """Something that can be formatted. An owner works on a copy that release throws away."""

    id: int
    size: int
    tags: list[str] = field(default_factory=list)
    lasting: Filesystem | None = None
    acquired: Filesystem | None = None

    def filesystem(self, acquired: bool) -> Filesystem | None:
        if not acquired or (self.lasting and self.lasting.group):
            return self.lasting
        return self.acquired

    def set_filesystem(self, acquired: bool, filesystem: Filesystem | None) -> None:
        if acquired:
            self.acquired = filesystem
        else:
            self.lasting = filesystem


@dataclass(eq=False, kw_only=True)
class Partition(Volume):
    device: BlockDevice
    bootable: bool = False
    uuid: str = field(default_factory=new_uuid)

    @property
    def name(self) -> str:
        # The first number is kept for the boot loader's own partition.
        return f"{self.device.name}-part{self.device.partitions.index(self) + 2}"


@dataclass(eq=False, kw_only=True)
class BlockDevice(Volume):
    own_name: str
    block_size: int = 512
    model: str | None = None
    serial: str | None = None
    id_path: str | None = None
    uuid: str | None = None
    has_table: bool = False
    partitions: list[Partition] = field(default_factory=list)
    # The RAID or volume group that a virtual device comes from.
    source: Group | None = None

    @property
    def name(self) -> str:
        if self.source is None:
            return self.own_name
        return self.source.name if self.source.is_raid else f"{self.source.name}-{self.own_name}"

    @property
    def partitioned_size(self) -> int:
        return TABLE_OVERHEAD + sum(partition.size for partition in self.partitions)

    @property
    def room(self) -> int:
        return aligned(self.size - self.partitioned_size)


@dataclass(eq=False)
class Group:
    """A RAID (``level`` is raid-0, raid-1...) or a volume group (``level`` is lvm-vg)."""

    id: int
    name: str
    level: str
    members: list[Volume] = field(default_factory=list)
    spares: list[Volume] = field(default_factory=list)
    uuid: str = field(default_factory=new_uuid)

    @property
    def is_raid(self) -> bool:
        return self.level != "lvm-vg"

    @property
    def size(self) -> int:
        sizes = [member.size for member in self.members]
        if not self.is_raid:
            return sum(aligned(size - ALIGNMENT) for size in sizes)
        count = len(sizes)
        shares = {"raid-0": count, "raid-1": 1, "raid-5": count - 1, "raid-6": count - 2}
        return max(
            0, int(min(sizes, default=0) * shares.get(self.level, count / 2)) - RAID_OVERHEAD
        )

    def join(self, volume: Volume, spare: bool = False) -> None:
        fstype = "raid-spare" if spare else "raid" if self.is_raid else "lvm-pv"
        volume.lasting = Filesystem(fstype, group=self)
        (self.spares if spare else self.members).append(volume)

    def leave(self, volume: Volume) -> None:
        for role in (self.members, self.spares):
            if volume in role:
                role.remove(volume)
                volume.lasting = None


@dataclass(eq=False)
class Storage:
    devices: list[BlockDevice] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    special: list[Filesystem] = field(default_factory=list)
    acquired_special: list[Filesystem] = field(default_factory=list)
    chosen_boot_disk: BlockDevice | None = None

    @property
    def physical(self) -> list[BlockDevice]:
        return [device for device in self.devices if device.source is None]

    @property
    def boot_disk(self) -> BlockDevice | None:
        if self.chosen_boot_disk in self.devices:
            return self.chosen_boot_disk
        return next(iter(self.physical), None)

    @property
    def volumes(self) -> list[Volume]:
        return [volume for device in self.devices for volume in (device, *device.partitions)]

    def specials(self, acquired: bool) -> list[Filesystem]:
        return self.acquired_special if acquired else self.special

    def mount_points(self, acquired: bool) -> list[str]:
        found = [volume.filesystem(acquired) for volume in self.volumes] + self.specials(acquired)
        return [each.mount_point for each in found if each and each.mount_point]

    def made_from(self, group: Group) -> list[BlockDevice]:
        return [device for device in self.devices if device.source is group]

    def free_in(self, group: Group) -> int:
        return group.size - sum(device.size for device in self.made_from(group))

    def acquire(self) -> None:
        for volume in self.volumes:
            if volume.lasting and not volume.lasting.group:
                volume.acquired = replace(volume.lasting)
        self.acquired_special = [replace(each) for each in self.special]

    def give_back(self) -> None:
        for volume in self.volumes:
            volume.acquired = None
        self.acquired_special = []

    def clear(self) -> None:
        self.devices, self.groups, self.special = self.physical, [], []
        for device in self.devices:
            device.lasting, device.has_table, device.partitions = None, False, []

    def remove_partition(self, partition: Partition) -> None:
        self._withdraw(partition)
        partition.device.partitions.remove(partition)
        partition.device.has_table = bool(partition.device.partitions)

    def remove_device(self, device: BlockDevice) -> None:
        self.devices.remove(device)
        for volume in (device, *device.partitions):
            self._withdraw(volume)
        if device.source in self.groups and device.source and device.source.is_raid:
            self.remove_group(device.source)

    def remove_group(self, group: Group) -> None:
        self.groups.remove(group)
        for volume in group.members + group.spares:
            volume.lasting = None
        for device in self.made_from(group):
            self.remove_device(device)

    def _withdraw(self, volume: Volume) -> None:
        if volume.lasting and (group := volume.lasting.group):
            group.leave(volume)
            if not group.members:
                self.remove_group(group)


def is_unused(volume: Volume) -> bool:
    return not volume.lasting and not (isinstance(volume, BlockDevice) and volume.has_table)
