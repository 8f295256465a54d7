"""Storage layouts, and the making of partitions and logical volumes."""

from dataclasses import dataclass
from typing import Any

from heat_plugins.sandbox.maas.model.disks import (
    BlockDevice,
    Filesystem,
    Group,
    Partition,
    Volume,
    aligned,
    new_uuid,
)
from heat_plugins.sandbox.maas.model.nodes import Drive, Node
from heat_plugins.sandbox.maas.model.world import World

LAYOUTS = ("custom", "vmfs7", "vmfs6", "bcache", "blank", "lvm", "flat")
ARM_BOOT_SIZE = 512 * 1024**2


@dataclass
class Options:
    root_device: BlockDevice | None = None
    root_size: int | None = None
    boot_size: int | None = None
    vg_name: str = "vgroot"
    lv_name: str = "lvroot"
    lv_size: int | None = None


def add_partition(world: World, device: BlockDevice, size: int | None = None) -> Partition:
    size = min(aligned(size), device.room) if size else device.room
    partition = Partition(id=world.next_id("partition"), size=size, device=device)
    device.has_table = True
    device.partitions.append(partition)
    return partition


def add_virtual_device(world: World, node: Node, group: Group, name: str, size: int) -> BlockDevice:
    device = BlockDevice(
        id=world.next_id("block device"),
        own_name=name,
        size=size,
        block_size=512 if group.is_raid else 4096,
        source=group,
        uuid=new_uuid(),
    )
    node.storage.devices.append(device)
    return device


def apply(world: World, node: Node, layout: str, options: Options) -> None:
    """Lay out ``flat`` or ``lvm``; any other name leaves the disks blank."""
    storage = node.storage
    storage.clear()
    boot_disk = storage.boot_disk
    if boot_disk is None or layout not in ("flat", "lvm"):
        return
    boot_disk.has_table = True
    boot_size = options.boot_size or (ARM_BOOT_SIZE if node.architecture.startswith("arm64") else 0)
    if boot_size:
        boot = add_partition(world, boot_disk, boot_size)
        boot.bootable, boot.lasting = True, Filesystem("ext4", "boot", "/boot")
    root: Volume = add_partition(world, options.root_device or boot_disk, options.root_size)
    if layout == "lvm":
        group = Group(world.next_id("group"), options.vg_name, "lvm-vg")
        group.join(root)
        storage.groups.append(group)
        size = min(aligned(options.lv_size or group.size), group.size)
        root = add_virtual_device(world, node, group, options.lv_name, size)
    root.lasting = Filesystem("ext4", "root", "/")


def restore(world: World, node: Node) -> None:
    apply(world, node, world.config["default_storage_layout"], Options())


def discover(world: World, node: Node) -> None:
    find_drives(world, node)
    restore(world, node)


def find_drives(world: World, node: Node) -> None:
    """A commissioning or a hardware sync adds each disk that the record lacks."""
    if not (node.drives or node.storage.physical):
        for index, given in enumerate(node.inventory.disks):
            name = f"sd{chr(ord('a') + index)}"
            serial = f"{node.hostname}-{name}"
            usual: dict[str, Any] = {
                "rotational": index > 0,
                "model": "EXAMPLE DISK",
                "serial": serial,
            }
            facts: dict[str, Any] = given if isinstance(given, dict) else {"size": given}
            node.drives.append(Drive(name, **usual | facts))
    known = recorded_drives(node)
    for drive in node.drives:
        if drive not in known:
            number = world.next_id("block device")
            disk = BlockDevice(id=number, own_name=drive.name, size=drive.size)
            disk.model, disk.serial, disk.id_path = drive.model, drive.serial, f"/dev/{drive.name}"
            disk.tags = ["rotary", "7200rpm", "sata"] if drive.rotational else ["ssd", "sata"]
            node.storage.devices.append(disk)


def recorded_drives(node: Node) -> list[Drive]:
    serials = {disk.serial for disk in node.storage.physical}
    return [drive for drive in node.drives if drive.serial in serials]
