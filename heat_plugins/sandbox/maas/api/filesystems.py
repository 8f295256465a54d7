"""Formatting and mounting, which an owner may also do to an Allocated machine."""

from heat_plugins.sandbox.maas.api import access
from heat_plugins.sandbox.maas.api.block_devices import DEVICE, PARTITION, volume
from heat_plugins.sandbox.maas.model import lookup
from heat_plugins.sandbox.maas.model.disks import BlockDevice, Filesystem
from heat_plugins.sandbox.maas.model.nodes import Node
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.replies import Refusal, invalid, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as node_views
from heat_plugins.sandbox.maas.views import storage as views
from heat_plugins.sandbox.maas.views.region import View

_TYPES = ("ext2", "ext4", "xfs", "fat32", "vfat", "swap", "btrfs", "zfsroot")


@route("POST", DEVICE, "format")
@route("POST", PARTITION, "format")
def format_volume(call: Call) -> View:
    form, (node, acquired) = call.form, _changeable(call)
    target = volume(call, node)
    if (old := target.filesystem(acquired)) and old.group:
        raise Refusal(
            400, f"Cannot format a {_noun(call)} that has a filesystem type of {old.fstype}."
        )
    form.require("fstype")
    fstype = form.choice("fstype", _TYPES)
    if isinstance(target, BlockDevice) and target.has_table:
        form.error("__all__", "Cannot format block device with a partition table.")
    form.check()
    target.set_filesystem(acquired, Filesystem(fstype, form.text("label")))
    return views.volume(node, target)


@route("POST", DEVICE, "unformat")
@route("POST", PARTITION, "unformat")
def unformat(call: Call) -> View:
    node, acquired = _changeable(call)
    target, noun = volume(call, node), _noun(call)
    if not (old := target.filesystem(acquired)):
        raise Refusal(400, f"{noun.capitalize()} is not formatted.")
    if old.mount_point:
        advice = f"Unmount the filesystem before unformatting the {noun}."
        raise Refusal(400, f"Filesystem is mounted and cannot be unformatted. {advice}")
    if old.group:
        raise Refusal(400, f"Filesystem is part of {old.group.name}, and cannot be unformatted.")
    target.set_filesystem(acquired, None)
    return views.volume(node, target)


@route("POST", DEVICE, "mount")
@route("POST", PARTITION, "mount")
def mount(call: Call) -> View:
    node, acquired = _changeable(call)
    target = volume(call, node)
    if not (filesystem := target.filesystem(acquired)):
        raise invalid("__all__", "Cannot mount an unformatted partition or block device.")
    if filesystem.group:
        raise invalid("__all__", "Filesystem is part of a filesystem group, and cannot be mounted.")
    _mount(call, node, acquired, filesystem)
    return views.volume(node, target)


@route("POST", DEVICE, "unmount")
@route("POST", PARTITION, "unmount")
def unmount(call: Call) -> View:
    node, acquired = _changeable(call)
    target = volume(call, node)
    if not (filesystem := target.filesystem(acquired)):
        raise Refusal(400, f"{_noun(call).capitalize()} is not formatted.")
    if not filesystem.mount_point:
        raise Refusal(400, "Filesystem is already unmounted.")
    filesystem.mount_point = filesystem.mount_options = None
    return views.volume(node, target)


@route("POST", "machines/{node}/", "mount_special")
def mount_special(call: Call) -> View:
    node, acquired = _changeable(call)
    call.form.require("fstype")
    filesystem = Filesystem(call.form.choice("fstype", ("tmpfs", "ramfs")))
    _mount(call, node, acquired, filesystem)
    node.storage.specials(acquired).append(filesystem)
    return node_views.node(call.world, node)


@route("POST", "machines/{node}/", "unmount_special")
def unmount_special(call: Call) -> View:
    node, acquired = _changeable(call)
    specials = node.storage.specials(acquired)
    if not (filesystem := lookup.first(specials, mount_point=call.form.text("mount_point"))):
        raise invalid("mount_point", "No special filesystem is mounted at this path.")
    specials.remove(filesystem)
    return node_views.node(call.world, node)


def _noun(call: Call) -> str:
    return "partition" if "partition" in call.args else "block device"


def _changeable(call: Call) -> tuple[Node, bool]:
    """The machine, and whether changes go to its owner's copy of the filesystems."""
    node, cannot = access.editable(call), f"Cannot {call.request.op} {_noun(call)} because"
    if node.status not in (Status.READY, Status.ALLOCATED):
        raise Refusal(409, f"{cannot} the machine is not Ready or Allocated.")
    if node.status is Status.READY and not call.user.is_superuser:
        raise Refusal(403, f"{cannot} you don't have the permissions on a Ready machine.")
    return node, node.status is Status.ALLOCATED


def _mount(call: Call, node: Node, acquired: bool, filesystem: Filesystem) -> None:
    form, point = call.form, "none"
    if filesystem.fstype != "swap":
        form.require("mount_point")
        if (point := form.text("mount_point")) and not point.startswith("/"):
            form.error("mount_point", "Enter a valid value.")
    form.check()
    if point not in ("none", filesystem.mount_point) and point in node.storage.mount_points(
        acquired
    ):
        raise unsaveable("__all__", f"Another filesystem is already mounted at {point}.")
    filesystem.mount_point, filesystem.mount_options = point, form.text("mount_options")
