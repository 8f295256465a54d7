"""What a machine's record says of its storage layout, as far as a deploy depends on it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

BCACHE = frozenset({"bcache-cache", "bcache-backing"})


@dataclasses.dataclass(frozen=True, slots=True)
class Layout:
    has_disks: bool
    has_boot_disk: bool
    #: No disk has a partition, a file system or a part in another device.
    is_blank: bool
    has_root: bool
    #: Whether /boot is a file system of its own, and not on bcache.
    has_boot: bool
    root_on_bcache: bool
    fstypes: frozenset[str]

    @classmethod
    def parse(cls, machine: Mapping[str, Any]) -> "Layout":
        devices = machine.get("blockdevice_set") or ()
        formatted = [
            (device, volume["filesystem"])
            for device in devices
            for volume in device.get("partitions") or [device]
            if volume.get("filesystem")
        ]
        # The record does not say what a virtual device is made of, so only this case is sure.
        only_bcaches = machine.get("bcaches") and not (
            machine.get("raids") or machine.get("volume_groups")
        )
        on_bcache = {
            it.get("mount_point"): bool(only_bcaches) and device.get("type") == "virtual"
            for device, it in formatted
        }
        return cls(
            has_disks=bool(devices),
            has_boot_disk=bool(machine.get("boot_disk")),
            is_blank=not (formatted or any(device.get("partitions") for device in devices)),
            has_root="/" in on_bcache,
            has_boot=on_bcache.get("/boot") is False,
            root_on_bcache=on_bcache.get("/", False),
            fstypes=frozenset(it["fstype"] for _, it in formatted),
        )
