"""Each machine's block devices, arrays, groups and volumes, as its ``storage`` property."""

import collections
from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import present
from heat_plugins.cli.importing.terraform.attributes import Attributes, BadState
from heat_plugins.cli.importing.terraform.conversion import Conversion
from heat_plugins.cli.importing.terraform.state import Instance
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.resources.machine import MaasMachine
from heat_plugins.maas.storage import spec

TYPES = (
    *("maas_block_device", "maas_raid", "maas_volume_group", "maas_logical_volume"),
    "maas_block_device_tag",
)
#: What ``size_gigabytes`` may count.
UNITS = ("GB", "GiB")
_WHICH_UNIT = (
    "it does not say whether size_gigabytes counts GiB, as the provider did until November 2025, "
    "or GB. Compare a disk's size_gigabytes with the GB that MAAS shows for it: give --size-unit "
    "GB if they are the same, and --size-unit GiB if the state's is 7% less"
)
_HARDWARE = ("size_gigabytes", "block_size", "model", "serial", "id_path", "path", "uuid")


def convert(job: Conversion, unit: str | None) -> dict[str, dict[str, Any]]:
    """By system id. Storage that a template cannot describe in whole stays as it is in MAAS."""
    by_machine = collections.defaultdict(list)
    for each in job.managed(*TYPES):
        by_machine[job.system_id(each.attributes.required("machine"))].append(each)
    listed = {each.id for each in job.managed("maas_machine")}
    found, chosen = {}, unit or _evident_unit(job)
    for system_id, parts in by_machine.items():
        try:
            if system_id not in listed:
                raise InvalidProperty("storage", "its machine is no maas_machine of this state")
            found[system_id] = _Layout(chosen or "GB").of(parts)
            job.handed_over.update(parts)
        except InvalidProperty as error:
            for each in parts:
                job.leave_to_maas(each, str(error))
    if unit is None and any(map(_has_sizes, found.values())):
        if chosen is None:
            raise BadState(_WHICH_UNIT)
        job.draft.note("storage", f"size_gigabytes is read as {chosen}; --size-unit changes that")
    return found


def _evident_unit(job: Conversion) -> str | None:
    """The provider gave partitions their ids some months before it went from GiB to GB."""
    disks = job.managed("maas_block_device")
    partitions = [each for disk in disks for each in disk.attributes.blocks("partitions")]
    return "GiB" if partitions and not any("id" in each.values for each in partitions) else None


def _has_sizes(storage: dict[str, Any]) -> bool:
    volumes = any("volumes" in group for group in storage.get("volume_groups", []))
    return volumes or "partitions" in storage


class _Layout:
    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._boot_disk: str | None = None
        self._lists: dict[str, list[dict[str, Any]]] = collections.defaultdict(list)
        #: Names by id. MAAS numbers partitions apart from block devices.
        self._disks: dict[str, str] = {}
        self._partitions: dict[str, str] = {}
        #: Each group's volumes, by its id and by its name.
        self._groups: dict[str, dict[str, Any]] = {}
        self._tags: dict[str, set[str]] = collections.defaultdict(set)

    def of(self, parts: list[Instance]) -> dict[str, Any]:
        """``parts`` are in the order of TYPES. Raises InvalidProperty."""
        named = (self._disk, self._raid, self._group, self._volume)
        readers = dict(zip(TYPES, named, strict=False))
        for part in parts:
            if part.sensitive:
                raise InvalidProperty("storage", f"Terraform marks a value of {part} as sensitive")
            part.attributes.dismiss("machine")
            if part.type in readers:
                readers[part.type](part, part.attributes.required("name"))
            else:
                number = part.attributes.required("block_device_id")
                self._tag(self._disks.get(number, number), part.attributes)
        if not any(each.get("mount") == "/" for each in self._lists["filesystems"]):
            raise InvalidProperty("storage", "it must be whole, and the state mounts nothing at /")
        self._lists["disks"] = [{"name": k, "tags": sorted(v)} for k, v in self._tags.items() if v]
        order = ("disks", "partitions", "raids", "volume_groups", "filesystems")
        storage = present({"boot_disk": self._boot_disk} | {key: self._lists[key] for key in order})
        spec.parse(vetting.cleaned(MaasMachine, "storage", storage))
        return storage

    def _disk(self, part: Instance, name: str) -> None:
        values = part.attributes
        values.dismiss(*_HARDWARE)
        self._disks[part.id] = name
        self._tag(name, values)
        if values.flag("is_boot_device"):
            self._boot_disk = name
        for number, block in enumerate(values.blocks("partitions"), 1):
            block.dismiss("path")
            partition = f"{name}-part{number}"
            self._partitions[block.text("id") or partition] = partition
            entry = {"name": partition, "disk": name, "size": self._size(block)}
            self._lists["partitions"].append(
                present(entry | {"bootable": block.flag("bootable") or None})
            )
            self._format(block, partition)

    def _tag(self, disk: str, values: Attributes) -> None:
        self._tags[disk].update(values.texts("tags"))

    def _raid(self, part: Instance, name: str) -> None:
        values = part.attributes
        values.dismiss("size_gigabytes")
        entry = {
            "name": name,
            "level": values.required("level"),
            "members": self._members(values, "block_devices", "partitions"),
            "spares": self._members(values, "spare_devices", "spare_partitions"),
        }
        self._lists["raids"].append(present(entry))
        self._format(values, name)

    def _group(self, part: Instance, name: str) -> None:
        values = part.attributes
        values.dismiss("size_gigabytes", "uuid")
        group = {"name": name, "members": self._members(values, "block_devices", "partitions")}
        self._lists["volume_groups"].append(group)
        self._groups |= {name: group, part.id: group}

    def _volume(self, part: Instance, name: str) -> None:
        values = part.attributes
        if (group := self._groups.get(values.required("volume_group"))) is None:
            raise InvalidProperty("storage", f"the volume group of {part} is not in the state")
        group.setdefault("volumes", []).append({"name": name, "size": self._size(values)})
        self._format(values, f"{group['name']}-{name}")

    def _members(self, values: Attributes, disks: str, partitions: str) -> list[str]:
        found = []
        for key, known in ((disks, self._disks), (partitions, self._partitions)):
            for number in values.texts(key):
                if number not in known:
                    raise InvalidProperty("storage", f"{number} of {key} is not in the state")
                found.append(known[number])
        return sorted(found)

    def _size(self, values: Attributes) -> str:
        return values.required("size_gigabytes") + self._unit

    def _format(self, values: Attributes, device: str) -> None:
        names = {"type": "fs_type", "mount": "mount_point", "options": "mount_options"}
        found = {ours: values.text(theirs) for ours, theirs in names.items()}
        found["label"] = values.text("label")
        # MAAS reports the member of an array or a group as having a filesystem of that kind.
        if found["type"] not in (None, "raid", "raid-spare", "lvm-pv"):
            self._lists["filesystems"].append(present({"device": device, **found}))
