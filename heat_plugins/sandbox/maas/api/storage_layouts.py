"""Laying out, and restoring, a machine's whole storage."""

from heat_plugins.sandbox.maas.api import access
from heat_plugins.sandbox.maas.api.machines import ONE
from heat_plugins.sandbox.maas.model import layouts, lookup, networking
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.replies import Refusal
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as views
from heat_plugins.sandbox.maas.views.region import View

_SMALLEST_ROOT = 3 * 1024**3
_SMALLEST_BOOT = 512 * 1024**2
_KEPT_FOR_BOOT = 1024**3
_IMPOSSIBLE = {
    "bcache": "Node doesn't have an available cache device to setup bcache.",
    "custom": "No custom storage layout configuration found",
    "vmfs6": "The simulator has no VMFS.",
    "vmfs7": "The simulator has no VMFS.",
}


@route("POST", ONE, "set_storage_layout")
def set_storage_layout(call: Call) -> View:
    form, node = call.form, access.administrable(call)
    if node.status is not Status.READY:
        raise Refusal(409, "Cannot change the storage layout on a machine that is not Ready.")
    form.require("storage_layout")
    layout = form.listed_choice("storage_layout", layouts.LAYOUTS)
    disks = node.storage.physical
    chosen = form.listed_choice("root_device", [str(disk.id) for disk in disks])
    form.check()
    root = lookup.by_id(disks, chosen) or node.storage.boot_disk
    if problem := _IMPOSSIBLE.get(layout):
        raise Refusal(400, f"Failed to configure storage layout '{layout}': {problem}")
    if root is None:
        raise Refusal(400, "Machine is missing a boot disk; no storage layout can be applied.")
    boot_size = _size(call, "boot_size", root.size, _SMALLEST_BOOT, root.size - _SMALLEST_ROOT)
    largest = root.size - (boot_size or _KEPT_FOR_BOOT)
    root_size = _size(call, "root_size", root.size, _SMALLEST_ROOT, largest)
    space = root_size or root.size
    options = layouts.Options(
        root,
        root_size,
        boot_size,
        form.text("vg_name") or layouts.Options.vg_name,
        form.text("lv_name") or layouts.Options.lv_name,
        _size(call, "lv_size", space, _SMALLEST_ROOT, space),
    )
    form.check()
    layouts.apply(call.world, node, layout, options)
    return views.node(call.world, node)


@route("POST", ONE, "restore_storage_configuration")
@route("POST", ONE, "restore_default_configuration")
def restore(call: Call) -> View:
    what = (call.request.op or "").split("_")[1]
    node = access.restorable(call, f"{what} configuration.")
    layouts.restore(call.world, node)
    if what == "default":
        networking.rediscover(call.world, node)
    return views.node(call.world, node)


def _size(call: Call, name: str, whole: int, low: int, high: int) -> int | None:
    form, text = call.form, call.form.text(name)
    is_share = text.endswith("%") and text[:-1].isdecimal()
    size = whole * int(text[:-1]) // 100 if is_share else form.size(name)
    if size is not None and size < low:
        form.error(name, f"Size is too small. Minimum size is {low}.")
    elif size is not None and size > high:
        form.error(name, f"Size is too large. Maximum size is {high}.")
    return size
