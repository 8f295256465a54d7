"""The schema of the ``storage`` property."""

from typing import Any

from heat_plugins.core import schema

#: The least number of members.
RAID_LEVELS = {"0": 2, "1": 2, "5": 3, "6": 4, "10": 3}
#: Filesystems that live in memory, on no device.
SPECIAL = ("tmpfs", "ramfs")


def _name(description: str, **options: Any) -> Any:
    return schema.text(description, longest=255, **options)


def _size(what: str) -> Any:
    return schema.text(
        f"The size of {what}, such as 500M, 40G (10^9 bytes each) or 40GiB (2^30).", longest=64
    )


def _devices(description: str, **options: Any) -> Any:
    return schema.listing(description, schema.text(longest=255), most=256, **options)


def _entries(description: str, **keys: Any) -> Any:
    return schema.listing(description, schema.mapping(keys=keys), most=256)


_MATCH = schema.mapping(
    "The entry stands for the smallest disk that fits and is not yet taken.",
    {
        "min_size": schema.text("The least size, such as 2T, give or take 1%.", longest=64),
        "max_size": schema.text("The greatest size, give or take 1%.", longest=64),
        "rotational": schema.boolean("True for a spinning disk, false for a solid-state one."),
        "model": _name("Its model, in any case. A * stands for any text."),
        "serial": _name("Its serial number, in any case. A * stands for any text."),
    },
)

STORAGE = schema.mapping(
    "How to lay out the disks at each install: one of MAAS's layouts, a list of devices, or a "
    "layout and devices on the other disks. It replaces the machine's whole storage configuration, "
    "and can change only while the machine is Ready. A disk is given by its name, serial number, "
    "id path or id, or by the name of an entry of disks.",
    {
        "layout": schema.text(
            "One of MAAS's own layouts.",
            choices=["flat", "lvm", "bcache", "vmfs6", "vmfs7", "custom", "blank"],
        ),
        "boot_disk": _name("The disk to boot from."),
        "root_device": _name("The disk that a layout puts / on. Default: the boot disk."),
        "root_size": _size("a layout's root partition"),
        "boot_size": _size("a layout's /boot partition"),
        "vg_name": _name("The name of the lvm layout's volume group."),
        "lv_name": _name("The name of the lvm layout's volume."),
        "lv_size": _size("the lvm layout's volume"),
        "cache_device": _name("The bcache layout's cache disk."),
        "cache_mode": schema.text(
            "The bcache layout's mode.", choices=["writeback", "writethrough", "writearound"]
        ),
        "cache_size": _size("the bcache layout's cache partition"),
        "cache_no_part": schema.boolean("Use the bcache layout's cache disk whole."),
        "disks": _entries(
            "Disks to choose by their kind, to keep, or to tag. The entries choose in order.",
            name=_name(
                "With match, what the rest of this property calls the disk. Otherwise the disk.",
                required=True,
            ),
            match=_MATCH,
            keep=schema.boolean(
                "No install writes to this disk or, with match, to any remaining disk that fits."
            ),
            tags=schema.listing(
                "Tags that a deployment's storage constraints can ask for. Other tags stay, and a "
                "change here leaves the layout alone.",
                schema.text(longest=255),
                most=64,
            ),
        ),
        "partitions": _entries(
            "Partitions, in their order on each disk. The last may leave out its size, and take "
            "the rest.",
            name=_name("What the rest of this property calls it.", required=True),
            disk=_name("A disk or a RAID.", required=True),
            size=_size("the partition"),
            bootable=schema.boolean("Set the boot flag."),
        ),
        "raids": _entries(
            "Software RAID arrays.",
            name=_name("The array's name, such as md0.", required=True),
            level=schema.text(
                "The RAID level.",
                choices=[*RAID_LEVELS, *(f"raid-{level}" for level in RAID_LEVELS)],
                required=True,
            ),
            members=_devices("Disks, partitions or other arrays.", required=True),
            spares=_devices("Spare disks or partitions."),
        ),
        "volume_groups": _entries(
            "LVM volume groups.",
            name=_name("The group's name.", required=True),
            members=_devices("Disks, partitions or arrays.", required=True),
            volumes=_entries(
                "Logical volumes. The last may leave out its size, and take the rest.",
                name=_name("Known elsewhere as NAME or GROUP-NAME.", required=True),
                size=_size("the volume"),
            ),
        ),
        "filesystems": _entries(
            "What to format and mount.",
            device=_name("A disk, partition, array or volume. None for tmpfs and ramfs."),
            type=_name("Such as ext4, xfs, btrfs, fat32, swap or tmpfs.", default="ext4"),
            mount=schema.text("The mount point. Swap needs none."),
            options=schema.text("Mount options, separated by commas."),
            label=_name("The filesystem's label."),
        ),
    },
)
