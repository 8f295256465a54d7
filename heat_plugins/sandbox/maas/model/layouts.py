"""Storage layouts, and the making of partitions and logical volumes."""

from dataclasses import dataclass

from heat_plugins.sandbox.maas.model.disks import (
    BlockDevice,
    Filesystem,
    Group,
    Partition,
    Volume,
    aligned,
    new_uuid,
)
from heat_plugins.sandbox.maas.model.nodes import Node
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
    if not node.storage.physical:
        for index, size in enumerate(node.inventory.disks):
            name = f"sd{chr(ord('a') + index)}"
            disk = BlockDevice(id=world.next_id("block device"), own_name=name, size=size)
            disk.model, disk.serial = "EXAMPLE DISK", f"{node.hostname}-{name}"
            disk.id_path = f"/dev/{name}"
            disk.tags = ["rotary", "7200rpm", "sata"] if index else ["ssd", "sata"]
            node.storage.devices.append(disk)
    restore(world, node)
