"""Block devices and partitions."""

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.api import access
from heat_plugins.sandbox.maas.model import layouts, lookup
from heat_plugins.sandbox.maas.model.disks import (
    ALIGNMENT,
    BlockDevice,
    Partition,
    Volume,
    aligned,
)
from heat_plugins.sandbox.maas.model.nodes import Node
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.replies import Refusal, Reply, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import storage as views
from heat_plugins.sandbox.maas.views.region import View

DEVICES = "nodes/{node}/blockdevices/"
DEVICE = DEVICES + "{id}/"
PARTITION = DEVICE + "partition/{partition}"


def ready(call: Call, action: str, subject: str = "machine") -> Node:
    node = access.administrable(call)
    if node.status is not Status.READY:
        raise Refusal(409, f"Cannot {action} because the {subject} is not Ready.")
    return node


def check_name_is_free(node: Node, name: str, own: BlockDevice | None = None) -> None:
    if lookup.first(node.storage.devices, own_name=name) not in (None, own):
        raise unsaveable("__all__", "Block device with this Node config and Name already exists.")


def volume(call: Call, node: Node) -> Volume:
    """The partition in the path, or else the block device."""
    return _partition(call, node) if "partition" in call.args else _device(call, node)


@route("GET", DEVICES)
def devices(call: Call) -> list[View]:
    node = access.viewable(call)
    found = [views.block_device(node, device) for device in node.storage.devices]
    for view in found:
        view.pop("firmware_version", None)
    return found


@route("GET", DEVICE)
@route("GET", PARTITION)
def read(call: Call) -> View:
    node = access.viewable(call)
    return views.volume(node, volume(call, node))


@route("POST", DEVICES, admin=True)
def create(call: Call) -> View:
    form, node = call.form, ready(call, "create block device")
    form.require("name", "size", "block_size")
    size, block_size = form.size("size", ALIGNMENT), form.integer("block_size", low=512)
    if not form.text("id_path") and not (form.text("model") and form.text("serial")):
        form.error("__all__", "serial/model are required if id_path is not provided.")
    form.check()
    assert size and block_size
    check_name_is_free(node, form.text("name"))
    device = BlockDevice(
        id=call.world.next_id("block device"),
        own_name=form.text("name"),
        size=size,
        block_size=block_size,
        model=form.text("model"),
        serial=form.text("serial"),
        id_path=form.text("id_path"),
    )
    node.storage.devices.append(device)
    return views.block_device(node, device)


@route("PUT", DEVICE)
def update(call: Call) -> View:
    form, node = call.form, ready(call, "update block device")
    device, size = _device(call, node), form.size("size", ALIGNMENT)
    form.check()
    name = form.text("name") or device.own_name
    check_name_is_free(node, name, device)
    device.own_name, device.size = name, size or device.size
    for field in ("model", "serial", "id_path"):
        if field in form:
            setattr(device, field, form.text(field))
    return views.block_device(node, device)


@route("DELETE", DEVICE)
def delete(call: Call) -> Reply:
    node = ready(call, "delete block device")
    node.storage.remove_device(_device(call, node))
    return replies.deleted()


@route("POST", DEVICE, "add_tag")
@route("POST", DEVICE, "remove_tag")
@route("POST", PARTITION, "add_tag")
@route("POST", PARTITION, "remove_tag")
def tag(call: Call) -> View:
    node = ready(call, "update block device")
    tagged = volume(call, node)
    tagged.tags = call.retagged(tagged.tags)
    return views.volume(node, tagged)


@route("POST", DEVICE, "set_boot_disk")
def set_boot_disk(call: Call) -> Reply:
    node = ready(call, "set as boot disk")
    if (device := _device(call, node)).source:
        raise Refusal(400, "Cannot set a virtual block device as the boot disk.")
    if device.lasting and (group := device.lasting.group):
        where = f"{'RAID' if group.is_raid else 'volume group'} '{group.name}'"
        raise unsaveable("boot_disk", f"Cannot be set as the boot disk; already in-use in {where}.")
    node.storage.chosen_boot_disk, device.lasting = device, None
    return replies.ok()


@route("GET", DEVICE + "partitions/")
def partitions(call: Call) -> list[View]:
    node = access.viewable(call)
    return [views.partition(node, each) for each in _device(call, node).partitions]


@route("POST", DEVICE + "partitions/")
def create_partition(call: Call) -> View:
    form, node = call.form, ready(call, "create partition", "node")
    device = _device(call, node)
    size = form.size("size", ALIGNMENT, device.size)
    form.check()
    if device.source and not device.source.is_raid:
        raise unsaveable("block_device", "Cannot create a partition table on a logical volume.")
    if not size and not device.room:
        raise unsaveable("size", f"Ensure this value is greater than or equal to {ALIGNMENT}.")
    # MAAS forgives one block too many.
    if size and (not device.room or aligned(size) - ALIGNMENT > device.room):
        text = "Partition cannot be saved; not enough free space on the block device."
        raise unsaveable("size", text)
    partition = layouts.add_partition(call.world, device, size)
    partition.bootable = form.checkbox("bootable")
    return views.partition(node, partition)


@route("DELETE", PARTITION)
def delete_partition(call: Call) -> Reply:
    node = ready(call, "delete block device", "node")
    node.storage.remove_partition(_partition(call, node))
    return replies.deleted()


def _device(call: Call, node: Node) -> BlockDevice:
    return lookup.get(node.storage.devices, call.args["id"], "BlockDevice")


def _partition(call: Call, node: Node) -> Partition:
    if not (found := lookup.find(_device(call, node).partitions, call.args["partition"])):
        raise Refusal(404, "", replies.BARE_TEXT)
    return found
