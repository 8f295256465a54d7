"""A ``storage`` value, checked as far as it can be without the machine."""

import collections
import dataclasses
import graphlib
import hashlib
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.storage import sizes
from heat_plugins.maas.storage.property import RAID_LEVELS, SPECIAL

PARTITION, RAID, GROUP, VOLUME = "partition", "RAID", "volume group", "volume"

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")
_NAME_RULE = "must be ASCII letters, digits, '_', '.', '+' and '-'"
#: The layouts that take a root device and its size.
SIZED = ("flat", "lvm", "bcache", "vmfs6", "vmfs7")
#: The layouts that each option applies to. MAAS ignores it for the others.
_LAYOUT_OPTIONS = {
    **dict.fromkeys(("root_device", "root_size", "boot_size"), SIZED),
    **dict.fromkeys(("vg_name", "lv_name", "lv_size"), ("lvm",)),
    **dict.fromkeys(("cache_device", "cache_mode", "cache_size", "cache_no_part"), ("bcache",)),
}


@dataclasses.dataclass(frozen=True)
class Device:
    where: str = dataclasses.field(repr=False)
    kind: str
    #: A volume's is GROUP-NAME, as in MAAS.
    name: str
    #: A partition's disk, a volume's group, or the members of an array or a group.
    on: tuple[str, ...]
    size: int | None = None
    bootable: bool = False
    level: str | None = None
    spares: tuple[str, ...] = ()

    @property
    def is_slice(self) -> bool:
        return self.kind in (PARTITION, VOLUME)


@dataclasses.dataclass(frozen=True)
class Filesystem:
    where: str = dataclasses.field(repr=False)
    device: str | None
    kind: str
    #: "none" for swap, as in MAAS.
    mount: str | None
    options: str | None
    label: str | None


@dataclasses.dataclass(frozen=True)
class Match:
    min_size: int | None
    max_size: int | None
    rotational: bool | None
    model: str | None
    serial: str | None


@dataclasses.dataclass(frozen=True)
class Pick:
    """An entry of ``disks`` that chooses a disk, or keeps some."""

    where: str = dataclasses.field(repr=False)
    name: str
    #: None if ``name`` is the disk's own.
    match: Match | None
    keep: bool


@dataclasses.dataclass(frozen=True)
class Storage:
    layout: str | None
    boot_disk: str | None
    options: dict[str, Any]
    #: Each after what it is built on.
    devices: list[Device]
    filesystems: list[Filesystem]
    #: Each disk as the template names it, with one tag. They are no part of the digest.
    tags: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    #: In the order in which they choose.
    picks: list[Pick] = dataclasses.field(default_factory=list)

    @property
    def digest(self) -> str:
        """It is stored, so the values that are hashed and their order never change."""
        entries: list[list[Any]] = [
            [it.kind, it.name, it.on, it.size, it.bootable, it.level, it.spares]
            for it in self.devices
        ]
        entries += [[it.device, it.kind, it.mount, it.options, it.label] for it in self.filesystems]
        values: list[Any] = [
            self.layout,
            self.boot_disk,
            sorted(self.options.items()),
            sorted(map(str, entries)),
        ]
        values += [
            [it.name, it.keep, it.match and dataclasses.astuple(it.match)] for it in self.picks
        ]
        order = [device.name for device in sorted(self.slices, key=lambda device: device.on)]
        return hashlib.sha256(ascii([values, order]).encode()).hexdigest()[:16]

    @property
    def slices(self) -> list[Device]:
        return [device for device in self.devices if device.is_slice]

    @property
    def disks(self) -> list[str]:
        """What is built on or formatted without being defined here."""
        used = [name for device in self.devices for name in (*device.on, *device.spares)]
        used += [filesystem.device for filesystem in self.filesystems if filesystem.device]
        defined = {device.name for device in self.devices}
        return [name for name in dict.fromkeys(used) if name not in defined]

    @property
    def used(self) -> list[str]:
        """``disks``, and those that the layout is told to use."""
        return self.disks + [name for key, name in self.options.items() if key.endswith("_device")]

    @property
    def keeps(self) -> bool:
        return any(pick.keep for pick in self.picks)

    def disks_under(self, mount: str) -> list[str]:
        devices = {device.name: device for device in self.devices}

        def under(name: str) -> list[str]:
            if name not in devices:
                return [name]
            return [disk for member in devices[name].on for disk in under(member)]

        mounted = [it.device for it in self.filesystems if it.mount == mount and it.device]
        return [disk for name in mounted for disk in under(name)]


def parse(given: dict[str, Any] | None) -> Storage | None:
    """None if nothing is asked for. Raises InvalidProperty."""
    given = {key: value for key, value in (given or {}).items() if value not in (None, [])}
    if not given:
        return None
    devices = list(_devices(given))
    aliases = _aliases(devices)
    filesystems = [_filesystem(*entry, aliases) for entry in _entries(given, "filesystems")]
    layout = given.get("layout")
    options = _layout_options(given)
    _vet_uses(devices, filesystems)
    _vet_mounts(filesystems, layout)
    tags, picks = list(_tags(given)), list(_picks(given))
    boot_disk = given.get("boot_disk")
    storage = Storage(layout, boot_disk, options, _ordered(devices), filesystems, tags, picks)
    _vet_picks(storage)
    return storage


def _picks(given: dict[str, Any]) -> Iterator[Pick]:
    for where, entry in _entries(given, "disks"):
        match, keep = entry.get("match"), bool(entry.get("keep"))
        if match is not None:
            yield Pick(where, _name(where, entry), _match(f"{where}.match", match), keep)
        elif keep:
            yield Pick(where, entry["name"], None, keep)
        elif entry.get("tags") is None and entry.get("keep") is None:
            raise InvalidProperty(where, "needs match, keep or tags")


def _match(where: str, given: dict[str, Any]) -> Match:
    least, most = _size(where, given, "min_size"), _size(where, given, "max_size")
    if least and most and least > most:
        raise InvalidProperty(f"{where}.min_size", "is more than max_size")
    model, serial = ((given.get(key) or "").strip() or None for key in ("model", "serial"))
    return Match(least, most, given.get("rotational"), model, serial)


def _vet_picks(storage: Storage) -> None:
    defined = {device.name for device in storage.devices}
    for pick in storage.picks:
        if pick.name in defined:
            raise InvalidProperty(f"{pick.where}.name", f"{pick.name} is defined twice")
        defined.add(pick.name)
        if pick.keep and pick.name in (*storage.used, storage.boot_disk):
            cause = f"{pick.name} is kept, so nothing else in storage can use it"
            raise InvalidProperty(f"{pick.where}.keep", cause)
        if pick.keep and pick.name in dict(storage.tags):
            cause = "a kept disk is not in MAAS's record, so it cannot have any"
            raise InvalidProperty(f"{pick.where}.tags", cause)


def _tags(given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for where, entry in _entries(given, "disks"):
        for tag in entry.get("tags") or []:
            if not _NAME.fullmatch(tag or ""):
                raise InvalidProperty(f"{where}.tags", f"{tag!r} {_NAME_RULE}")
            yield entry["name"], tag


def _entries(given: dict[str, Any], key: str, where: str = "storage") -> Iterator[tuple[str, Any]]:
    for index, entry in enumerate(given.get(key) or []):
        if not entry:
            raise InvalidProperty(f"{where}.{key}[{index}]", "is empty")
        yield f"{where}.{key}[{index}]", entry


def _size(where: str, entry: dict[str, Any], key: str = "size") -> int | None:
    try:
        return None if entry.get(key) is None else sizes.parse(str(entry[key]))
    except ValueError as error:
        raise InvalidProperty(f"{where}.{key}", str(error)) from None


def _name(where: str, entry: dict[str, Any], key: str = "name") -> str:
    if not _NAME.fullmatch(name := entry.get(key) or ""):
        raise InvalidProperty(f"{where}.{key}", f"{name!r} {_NAME_RULE}")
    return name


def _members(where: str, entry: dict[str, Any], key: str, least: int) -> tuple[str, ...]:
    members = tuple(entry.get(key) or ())
    if not all(members):
        raise InvalidProperty(f"{where}.{key}", "has an empty entry")
    if len(members) < least:
        raise InvalidProperty(f"{where}.{key}", f"needs at least {least}")
    return members


def _layout_options(given: dict[str, Any]) -> dict[str, Any]:
    options = {key: given[key] for key in _LAYOUT_OPTIONS if key in given}
    for key in options:
        if given.get("layout") not in _LAYOUT_OPTIONS[key]:
            raise InvalidProperty(
                f"storage.{key}", f"needs layout {' or '.join(_LAYOUT_OPTIONS[key])}"
            )
        if key.endswith("_size"):
            options[key] = _size("storage", given, key)
        elif key.endswith("_name"):
            _name("storage", given, key)
    return options


def _devices(given: dict[str, Any]) -> Iterator[Device]:
    for where, entry in _entries(given, "partitions"):
        name, size = _name(where, entry), _size(where, entry)
        yield Device(where, PARTITION, name, (entry["disk"],), size, bool(entry.get("bootable")))
    for where, entry in _entries(given, "raids"):
        level = str(entry["level"]).removeprefix("raid-")
        members = _members(where, entry, "members", RAID_LEVELS[level])
        spares = _members(where, entry, "spares", 0)
        if spares and level == "0":
            raise InvalidProperty(f"{where}.spares", "level 0 cannot use any")
        yield Device(
            where, RAID, _name(where, entry), members, level=f"raid-{level}", spares=spares
        )
    for where, entry in _entries(given, "volume_groups"):
        group = _name(where, entry)
        yield Device(where, GROUP, group, _members(where, entry, "members", 1))
        for inner, volume in _entries(entry, "volumes", where):
            name = f"{group}-{_name(inner, volume)}"
            yield Device(inner, VOLUME, name, (group,), _size(inner, volume))


def _aliases(devices: list[Device]) -> dict[str, list[str]]:
    """The devices that each name can stand for."""
    aliases = collections.defaultdict(list)
    for device in devices:
        if device.name in aliases:
            raise InvalidProperty(f"{device.where}.name", f"{device.name} is defined twice")
        aliases[device.name].append(device.name)
    for device in devices:
        if device.kind == VOLUME:
            aliases[device.name.removeprefix(f"{device.on[0]}-")].append(device.name)
    return dict(aliases)


def _filesystem(where: str, entry: dict[str, Any], aliases: dict[str, list[str]]) -> Filesystem:
    device, kind, mount = entry.get("device"), entry.get("type") or "ext4", entry.get("mount")
    if (device is None) != (kind in SPECIAL):
        raise InvalidProperty(f"{where}.device", "is needed for every type but tmpfs and ramfs")
    if device is not None:
        device, *others = aliases.get(device, [device])
        if others:
            cause = f"could be {device} or {others[0]}; rename one, or write GROUP-NAME"
            raise InvalidProperty(f"{where}.device", cause)
    for key in ("mount", "options", "label"):
        if not (entry.get(key) or "").isprintable():
            raise InvalidProperty(f"{where}.{key}", f"{entry[key]!r} has a control character")
    if kind == "swap":
        if mount not in (None, "none", "swap"):
            raise InvalidProperty(f"{where}.mount", "swap has no mount point")
        mount = "none"
    elif mount is not None:
        if not mount.startswith("/") or ".." in mount.split("/"):
            raise InvalidProperty(f"{where}.mount", f"{mount!r} must be an absolute path")
        mount = posixpath.normpath("/" + mount.strip().lstrip("/"))
    elif device is None or entry.get("options"):
        raise InvalidProperty(f"{where}.mount", "is needed for tmpfs, ramfs and options")
    options, label = ((entry.get(key) or "").strip() or None for key in ("options", "label"))
    return Filesystem(where, device, kind, mount, options, label)


def _vet_uses(devices: list[Device], filesystems: list[Filesystem]) -> None:
    """A device is sliced, or is a member, or is formatted: one of them."""
    kinds = {device.name: device.kind for device in devices}
    last_slice: dict[str, Device] = {}
    for device in devices:
        if device.is_slice:
            under = device.on[0]
            if device.kind == PARTITION and kinds.get(under, RAID) != RAID:
                raise InvalidProperty(f"{device.where}.disk", f"{under} is a {kinds[under]}")
            if (earlier := last_slice.get(under)) and earlier.size is None:
                cause = f"only the last {device.kind} of {under} can take the rest"
                raise InvalidProperty(f"{earlier.where}.size", cause)
            last_slice[under] = device
    users = {name: f"{device.kind} {device.name}" for name, device in last_slice.items()}
    whole = [
        (name, f"{device.where}.members", f"{device.kind} {device.name}")
        for device in devices
        if not device.is_slice
        for name in (*device.on, *device.spares)
    ]
    whole += [(f.device, f"{f.where}.device", "a filesystem") for f in filesystems if f.device]
    for name, where, user in whole:
        if kinds.get(name) == GROUP:
            raise InvalidProperty(where, f"{name} is a volume group; name one of its volumes")
        if name in users:
            raise InvalidProperty(where, f"{name} is already used by {users[name]}")
        users[name] = user


def _vet_mounts(filesystems: list[Filesystem], layout: str | None) -> None:
    taken = {"/"} if layout in ("flat", "lvm", "bcache") else set()
    for filesystem in filesystems:
        if filesystem.mount in taken:
            cause = f"something else is mounted at {filesystem.mount}"
            raise InvalidProperty(f"{filesystem.where}.mount", cause)
        if filesystem.mount and filesystem.kind != "swap":
            taken.add(filesystem.mount)
    if layout is None and "/" not in taken:
        raise InvalidProperty(
            "storage",
            "nothing is mounted at /, so the machine could not be installed; add a filesystem or "
            "a layout (blank, if that is meant)",
        )


def _ordered(devices: list[Device]) -> list[Device]:
    by_name = {device.name: device for device in devices}
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    previous: dict[tuple[str, ...], str] = {}
    for device in devices:
        sorter.add(device.name, *device.on, *device.spares)
        if device.is_slice:
            sorter.add(device.name, previous.get(device.on, device.on[0]))
            previous[device.on] = device.name
    try:
        return [by_name[name] for name in sorter.static_order() if name in by_name]
    except graphlib.CycleError as error:
        loop = error.args[1]
        cause = f"is built on itself: {' -> '.join(loop)}"
        raise InvalidProperty(by_name[loop[0]].where, cause) from None
