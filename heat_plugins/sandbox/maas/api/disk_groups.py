"""RAID and LVM."""

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.api import access
from heat_plugins.sandbox.maas.api.block_devices import check_name_is_free, ready
from heat_plugins.sandbox.maas.forms import BLANK, not_a_choice
from heat_plugins.sandbox.maas.model import layouts, lookup
from heat_plugins.sandbox.maas.model.disks import (
    ALIGNMENT,
    BlockDevice,
    Group,
    Volume,
    aligned,
    is_unused,
)
from heat_plugins.sandbox.maas.model.nodes import Node
from heat_plugins.sandbox.maas.replies import Refusal, Reply, invalid, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import storage as views
from heat_plugins.sandbox.maas.views.region import View

RAID = "nodes/{node}/raid/{raid}/"
GROUP = "nodes/{node}/volume-group/{group}/"

_FEWEST = {"raid-0": 2, "raid-1": 2, "raid-5": 3, "raid-6": 4, "raid-10": 3}
_MEMBERS = ("block_devices", "partitions")
_SPARES = ("spare_devices", "spare_partitions")
_LOGICAL_VOLUME_FIELDS = "id name uuid size available_size used_size system_id resource_uri"


@route("GET", "nodes/{node}/raids/")
@route("GET", "nodes/{node}/volume-groups/")
def groups(call: Call) -> list[View]:
    node, raid = access.viewable(call), call.request.path.endswith("/raids/")
    return [views.group(node, group) for group in lookup.having(node.storage.groups, is_raid=raid)]


@route("GET", RAID)
@route("GET", GROUP)
def read(call: Call) -> View:
    node = access.viewable(call)
    return views.group(node, _group(call, node))


@route("POST", "nodes/{node}/raids/")
def create_raid(call: Call) -> View:
    form, node = call.form, ready(call, "create RAID")
    form.require("level")
    level, name = form.choice("level", _FEWEST), form.text("name")
    members, spares = _unused(call, node, *_MEMBERS), _unused(call, node, *_SPARES)
    form.check()
    if not members:
        raise invalid(
            "__all__", "At least one block device or partition must be added to the array."
        )
    if not name:
        raise unsaveable("name", BLANK)
    group = Group(call.world.next_id("group"), name, level)
    _check_raid(level, len(members), len(spares))
    check_name_is_free(node, name)
    if node.storage.boot_disk in members + spares:
        # MAAS then gives every whole disk a partition, so that they are alike.
        members, spares = (
            [_partitioned(call, each) for each in role] for role in (members, spares)
        )
    _join(call, node, group, members, spares)
    node.storage.groups.append(group)
    layouts.add_virtual_device(call.world, node, group, name, group.size)
    return views.group(node, group)


@route("POST", "nodes/{node}/volume-groups/")
def create_volume_group(call: Call) -> View:
    form, node = call.form, ready(call, "create volume group")
    form.require("name")
    members = _unused(call, node, *_MEMBERS)
    form.check()
    if not members:
        raise invalid("__all__", "At least one valid block device or partition is required.")
    group = Group(call.world.next_id("group"), form.text("name"), "lvm-vg")
    _join(call, node, group, members, [])
    node.storage.groups.append(group)
    return views.group(node, group)


@route("PUT", RAID)
@route("PUT", GROUP)
def update(call: Call) -> View:
    form, node = call.form, ready(call, f"update {_noun(call)}")
    group = _group(call, node)
    members = _unused(call, node, *(f"add_{name}" for name in _MEMBERS))
    spares = _unused(call, node, *(f"add_{name}" for name in _SPARES if group.is_raid))
    leaving = [
        volume
        for names, held in ((_MEMBERS, group.members), (_SPARES, group.spares))
        for name in names
        for volume in _chosen(call, f"remove_{name}", held)
    ]
    form.check()
    if group.is_raid:
        _check_raid(
            group.level,
            len({*group.members, *members} - {*leaving}),
            len({*group.spares, *spares} - {*leaving}),
        )
    _join(call, node, group, members, spares)
    for volume in leaving:
        group.leave(volume)
    group.name = form.text("name") or group.name
    if group.is_raid:
        device = node.storage.made_from(group)[0]
        device.own_name, device.size = group.name, group.size
    return views.group(node, group)


@route("DELETE", RAID)
@route("DELETE", GROUP)
def delete(call: Call) -> Reply:
    node = ready(call, f"delete {_noun(call)}")
    group = _group(call, node)
    if not group.is_raid and node.storage.made_from(group):
        raise Refusal(400, "This volume group has logical volumes; it cannot be deleted.")
    node.storage.remove_group(group)
    return replies.deleted()


@route("POST", GROUP, "create_logical_volume")
def create_logical_volume(call: Call) -> View:
    form, node = call.form, ready(call, "create logical volume")
    group = _group(call, node)
    free = node.storage.free_in(group)
    form.require("name")
    size = form.size("size", ALIGNMENT, free)
    if free < ALIGNMENT:
        form.error("__all__", f"Volume group ({group.name}) cannot hold any more logical volumes.")
    form.check()
    check_name_is_free(node, form.text("name"))
    made = layouts.add_virtual_device(
        call.world, node, group, form.text("name"), aligned(size or free)
    )
    view = views.block_device(node, made)
    return {name: view[name] for name in _LOGICAL_VOLUME_FIELDS.split()}


@route("POST", GROUP, "delete_logical_volume")
def delete_logical_volume(call: Call) -> Reply:
    node = ready(call, "delete logical volume")
    if device := lookup.by_id(node.storage.made_from(_group(call, node)), call.form.demand("id")):
        node.storage.remove_device(device)
    return replies.deleted()


def _noun(call: Call) -> str:
    return "RAID" if "raid" in call.args else "volume group"


def _group(call: Call, node: Node) -> Group:
    raid = "raid" in call.args
    key, kind = (call.args["raid"], "RAID") if raid else (call.args["group"], "VolumeGroup")
    return lookup.get(lookup.having(node.storage.groups, is_raid=raid), key, kind)


def _chosen(call: Call, name: str, offered: list[Volume]) -> list[Volume]:
    whole = name.endswith("devices")
    offered = [volume for volume in offered if isinstance(volume, BlockDevice) == whole]
    chosen = []
    for key in dict.fromkeys(filter(None, call.form.many(name))):
        if not (volume := lookup.find(offered, key)):
            call.form.error(name, not_a_choice(key))
            return []
        chosen.append(volume)
    return chosen


def _unused(call: Call, node: Node, *names: str) -> list[Volume]:
    offered = list(filter(is_unused, node.storage.volumes))
    return [volume for name in names for volume in _chosen(call, name, offered)]


def _partitioned(call: Call, volume: Volume) -> Volume:
    return layouts.add_partition(call.world, volume) if isinstance(volume, BlockDevice) else volume


def _join(
    call: Call, node: Node, group: Group, members: list[Volume], spares: list[Volume]
) -> None:
    for volume in members + spares:
        spare, boot_disk = volume in spares, node.storage.boot_disk
        # The boot disk needs a partition table, so MAAS gives it one partition and uses that.
        if boot_disk and volume is boot_disk:
            group.join(layouts.add_partition(call.world, boot_disk), spare)
        else:
            group.join(volume, spare)


def _check_raid(level: str, members: int, spares: int) -> None:
    no_spares = level == "raid-0"
    if members < _FEWEST[level] or (no_spares and spares):
        raise unsaveable(
            "__all__",
            f"RAID level {level.removeprefix('raid-')} must have at least {_FEWEST[level]} raid "
            f"devices and {'no' if no_spares else 'any number of'} spares.",
        )
