"""Block devices, partitions, RAID and volume groups."""

from heat_plugins.sandbox.maas.model.disks import BlockDevice, Filesystem, Group, Partition, Volume
from heat_plugins.sandbox.maas.model.nodes import Node
from heat_plugins.sandbox.maas.model.status import ACQUIRED
from heat_plugins.sandbox.maas.views.region import View, fields


def filesystem(item: Filesystem) -> View:
    names = ("fstype", "label", "uuid", "mount_point", "mount_options")
    return {name: getattr(item, name) for name in names}


def partition(node: Node, item: Partition) -> View:
    uri = f"nodes/{node.system_id}/blockdevices/{item.device.id}/partition/{item.id}"
    found = item.filesystem(node.status in ACQUIRED)
    return fields(item, "id size uuid bootable tags", uri) | {
        "system_id": node.system_id,
        "device_id": item.device.id,
        "type": "partition",
        "path": f"/dev/disk/by-dname/{item.name}",
        "filesystem": filesystem(found) if found else None,
        "used_for": _used_for(found),
    }


def block_device(node: Node, item: BlockDevice) -> View:
    uri = f"nodes/{node.system_id}/blockdevices/{item.id}/"
    found = item.filesystem(node.status in ACQUIRED)
    view = fields(item, "id name size uuid tags block_size model serial id_path", uri) | {
        "system_id": node.system_id,
        "type": "virtual" if item.source else "physical",
        "path": f"/dev/disk/by-dname/{item.name}",
        "filesystem": filesystem(found) if found else None,
        "partition_table_type": "GPT" if item.has_table else None,
        "partitions": [partition(node, each) for each in item.partitions],
        "available_size": 0 if found else item.room,
        "used_size": item.size if found else item.partitioned_size if item.has_table else 0,
        "used_for": _used_for(found),
        "numa_node": None if item.source else 0,
        "storage_pool": None,
    }
    if item.has_table and not found:
        count = len(item.partitions)
        view["used_for"] = f"GPT partitioned with {count} partition{'s' if count > 1 else ''}"
    if not item.source:
        view["firmware_version"] = None
    return view


def volume(node: Node, item: Volume) -> View:
    if isinstance(item, Partition):
        return partition(node, item)
    assert isinstance(item, BlockDevice)
    return block_device(node, item)


def group(node: Node, item: Group) -> View:
    kind = "raid" if item.is_raid else "volume-group"
    made = [block_device(node, each) for each in node.storage.made_from(item)]
    view = fields(item, "id name uuid size", f"nodes/{node.system_id}/{kind}/{item.id}/") | {
        "system_id": node.system_id,
        "human_size": _human(item.size),
        "devices": [volume(node, each) for each in item.members],
    }
    if item.is_raid:
        spares = [volume(node, each) for each in item.spares]
        return view | {"level": item.level, "spare_devices": spares, "virtual_device": made[0]}
    free = node.storage.free_in(item)
    return view | {
        "logical_volumes": made,
        "available_size": free,
        "human_available_size": _human(free),
        "used_size": item.size - free,
        "human_used_size": _human(item.size - free),
    }


def _used_for(item: Filesystem | None) -> str:
    if item is None:
        return "Unused"
    if item.group and item.group.is_raid:
        role = "Spare" if item.fstype == "raid-spare" else "Active"
        return f"{role} {item.group.level} device for {item.group.name}"
    if item.group:
        return f"LVM volume for {item.group.name}"
    if item.mount_point:
        return f"{item.fstype} formatted filesystem mounted at {item.mount_point}"
    return f"Unmounted {item.fstype} formatted filesystem"


def _human(size: int) -> str:
    for power, unit in ((4, "TB"), (3, "GB"), (2, "MB"), (1, "kB")):
        if size >= 1000**power:
            return f"{size / 1000**power:.1f} {unit}"
    return f"{size} bytes"
