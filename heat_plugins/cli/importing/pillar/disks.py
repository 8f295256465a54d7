"""A machine's ``disk_layout``, as the ``storage`` property."""

import collections
import re
from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import present
from heat_plugins.cli.importing.pillar.conversion import Conversion
from heat_plugins.cli.importing.pillar.entry import Entry
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.resources.machine import MaasMachine
from heat_plugins.maas.storage import sizes, spec

_Lists = dict[str, list[dict[str, Any]]]
_LVM_OPTIONS = {"volume_group": "vg_name", "volume_name": "lv_name", "volume_size": "lv_size"}
_ROOT_OPTIONS = {"root_device": "root_device", "root_size": "root_size"}


def storage(job: Conversion, entry: Entry) -> dict[str, Any]:
    if not entry:
        return {}
    lists: _Lists = collections.defaultdict(list)
    for disk in entry["disk"].entries():
        _disk(lists, disk)
    layout = _layout(job, entry, any(each.get("mount") == "/" for each in lists["filesystems"]))
    found: dict[str, Any] = {"layout": layout, "boot_disk": entry["bootable_device"].text()}
    for key, name in (_ROOT_OPTIONS | _LVM_OPTIONS).items():
        if layout != "lvm" and (layout != "flat" or key in _LVM_OPTIONS):
            job.skip(entry[key], "it does not apply to this layout")
        else:
            found[name] = _gibibytes(job, entry[key]) if "size" in key else entry[key].text()
    job.skip(entry["physical_device"], "the formula never read it")
    found |= {key: lists[key] for key in ("partitions", "raids", "volume_groups", "filesystems")}
    try:
        spec.parse(vetting.cleaned(MaasMachine, "storage", present(found)))
    except InvalidProperty as error:
        raise entry.refuse(str(error)) from None
    return present(found)


def _layout(job: Conversion, entry: Entry, has_root: bool) -> str | None:
    kind = entry["type"].choice("flat", "lvm", "custom")
    if has_root:
        if kind in ("flat", "lvm"):
            job.draft.skip(entry["type"], "its disks mount something else at /")
        return None
    if kind == "custom":
        job.draft.note(entry, "nothing is mounted at /, so MAAS cannot install the machine")
        return "blank"
    if kind is None:
        job.draft.note(entry, "it has no type and mounts nothing at /, so it gets the flat layout")
    return kind or "flat"


def _gibibytes(job: Conversion, entry: Entry) -> str | None:
    if (text := entry.text()) and re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return _size(Entry(f"{text}GiB", entry.path))
    if size := _size(entry):
        job.draft.note(entry, f"the formula took only a number of GiB; {size} is kept as it is")
    return size


def _size(entry: Entry) -> str | None:
    if text := entry.text():
        try:
            sizes.parse(text)
        except ValueError as error:
            raise entry.refuse(str(error)) from None
    return text


def _disk(lists: _Lists, disk: Entry) -> None:
    name, kind = disk.key.strip(), disk["type"].required().choice("physical", "raid", "lvm")
    if kind != "physical":
        members = disk["devices"].words() + disk["partitions"].words()
        if not members:
            raise disk.refuse("needs devices or partitions")
    if kind == "raid":
        level = str(disk["level"].required().number())
        lists["raids"].append({"name": name, "level": level, "members": members})
    if kind == "lvm":
        volumes = [
            _slice(lists, each, each.key.strip(), f"{name}-{each.key.strip()}")
            for each in disk["volume"].required().entries()
        ]
        lists["volume_groups"].append({"name": name, "members": members, "volumes": volumes})
        return
    # By length first, so that part10 follows part9.
    for each in sorted(disk["partition_schema"].entries(), key=lambda each: len(each.key)):
        partition = f"{name}-{each.key.strip()}"
        lists["partitions"].append(_slice(lists, each, partition, partition) | {"disk": name})


def _slice(lists: _Lists, entry: Entry, name: str, device: str) -> dict[str, Any]:
    kind, mount = entry["type"].text(), entry["mount"].text()
    if kind and not kind.isalnum():
        raise entry["type"].refuse(f"{kind!r} is not a type of filesystem, such as ext4")
    if kind or mount:
        lists["filesystems"].append(present({"device": device, "type": kind, "mount": mount}))
    # The formula's own samples have this, though it takes no percentage.
    rest = entry["size"].word() == "100%"
    return present({"name": name, "size": None if rest else _size(entry["size"])})
