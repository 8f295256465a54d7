"""Which of a machine's disks each name in a ``storage`` value stands for, and which are kept."""

import collections
import dataclasses
import fnmatch

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.listing import first_few
from heat_plugins.maas.api import names
from heat_plugins.maas.api.models import Machine, Record
from heat_plugins.maas.storage import kept, sizes, spec
from heat_plugins.maas.storage.spec import Match, Pick, Storage

#: A disk is never exactly the size on its label: one of "4 TB" has 4,000,787,030,016 bytes.
TOLERANCE = 0.01
DISKS_SHOWN = 24


@dataclasses.dataclass(frozen=True)
class Selection:
    #: Without its kept disks. Each matched disk has its entry's name as an ``alias``.
    machine: Machine
    #: With a boot disk, if MAAS's own choice would not do.
    storage: Storage
    kept: kept.Kept
    #: The kept disks that are still in MAAS's record, or are back in it.
    exposed: list[Record]


def block_devices(machine: Machine) -> list[Record]:
    return sorted(machine.record.get("blockdevice_set") or [], key=lambda device: device["id"])


def find_disk(machine: Machine, reference: str) -> Record:
    known = [{k: v for k, v in disk.items() if v is not None} for disk in _physical(machine)]
    for key in ("alias", "name", "serial", "id_path", "id"):
        if any(str(disk.get(key, "")) == reference for disk in known):
            return names.pick("disk", reference, known, key)
    have = ", ".join(f"{disk['name']} ({sizes.spell(disk['size'])})" for disk in known) or "none"
    raise InvalidProperty("storage", f"{machine} has no disk {reference!r}; it has {have}")


def select(machine: Machine, wanted: Storage) -> Selection:
    """A disk that was kept once stays kept, for as long as ``wanted`` keeps any."""
    if not wanted.picks:
        return Selection(machine, wanted, {}, [])
    keeping = kept.on(machine) if wanted.keeps else {}
    picked = {pick.name for pick in wanted.picks}
    named = {find_disk(machine, name)["id"] for name in wanted.used if name not in picked}
    free = [it for it in _physical(machine) if it["id"] not in named]
    free = sorted((it for it in free if it["serial"] not in keeping), key=lambda it: it["size"])
    aliases: dict[int, str] = {}
    for pick in wanted.picks:
        for disk in _take(machine, pick, free, keeping):
            free.remove(disk)
            if pick.keep:
                keeping[disk["serial"]] = pick.name
            else:
                aliases[disk["id"]] = pick.name
    if keeping:
        _require_serial_numbers(machine)
    exposed = [disk for disk in _physical(machine) if disk["serial"] in keeping]
    for disk in exposed:
        if disk["id"] in named:
            raise InvalidProperty("storage", f"{disk['name']} of {machine} is a kept disk")
    devices = [
        device | {"alias": aliases.get(device["id"])}
        for device in block_devices(machine)
        if device not in exposed
    ]
    view = dataclasses.replace(machine, record=machine.record | {"blockdevice_set": devices})
    booting = dataclasses.replace(wanted, boot_disk=wanted.boot_disk or _boot_disk(view, wanted))
    return Selection(view, booting, keeping, exposed)


def _physical(machine: Machine) -> list[Record]:
    return [device for device in block_devices(machine) if device["type"] == "physical"]


def _take(machine: Machine, pick: Pick, free: list[Record], keeping: kept.Kept) -> list[Record]:
    """``free`` has the smallest disk first."""
    if pick.match is None:
        # Device names change between boots, so a name is only looked up the first time.
        if pick.name in keeping or pick.name in keeping.values():
            return []
        wanted = find_disk(machine, pick.name)
        if found := [disk for disk in free if disk["id"] == wanted["id"]]:
            return found
        raise InvalidProperty(pick.where, f"{pick.name} of {machine} is taken by another entry")
    found = [disk for disk in free if _fits(disk, pick.match)]
    if not (found or pick.keep):
        have = [_described(disk, taken=disk not in free) for disk in _physical(machine)]
        listed = first_few(have, DISKS_SHOWN) or "none"
        cause = f"no disk of {machine} is left that fits {pick.name}; it has {listed}"
        raise InvalidProperty(f"{pick.where}.match", cause)
    return found if pick.keep else found[:1]


def _fits(disk: Record, match: Match) -> bool:
    def is_like(key: str, pattern: str | None) -> bool:
        text = (disk.get(key) or "").strip().casefold()
        return pattern is None or fnmatch.fnmatchcase(text, pattern.casefold())

    return (
        (match.min_size is None or disk["size"] >= match.min_size * (1 - TOLERANCE))
        and (match.max_size is None or disk["size"] <= match.max_size * (1 + TOLERANCE))
        and match.rotational in (None, _rotates(disk))
        and is_like("model", match.model)
        and is_like("serial", match.serial)
    )


def _rotates(disk: Record) -> bool:
    return "rotary" in disk["tags"]


def _described(disk: Record, *, taken: bool) -> str:
    facts = [sizes.spell(disk["size"]), "rotational" if _rotates(disk) else "solid-state"]
    facts += [disk["model"], disk["serial"], "taken" if taken else ""]
    return f"{disk['name']} ({', '.join(filter(None, facts))})"


def _require_serial_numbers(machine: Machine) -> None:
    """Without one, the installer finds a disk by its device name, which a kept disk may get."""
    serials = collections.Counter(disk["serial"] for disk in _physical(machine))
    for disk in _physical(machine):
        if not disk["serial"] or serials[disk["serial"]] > 1:
            raise InvalidProperty(
                "storage.disks",
                f"cannot keep a disk of {machine}: {disk['name']} has no serial number of its own, "
                "so an install could mistake one disk for another",
            )


def _boot_disk(machine: Machine, wanted: Storage) -> str | None:
    """MAAS boots from the first disk that it found, which is chance on mixed hardware."""
    if wanted.layout not in spec.SIZED:
        return next(iter(wanted.disks_under("/boot/efi") + wanted.disks_under("/")), None)
    if root := wanted.options.get("root_device"):
        return root
    used = {find_disk(machine, name)["id"] for name in wanted.used}
    matched = [find_disk(machine, pick.name) for pick in wanted.picks if not pick.keep]
    present = (machine.record.get("boot_disk") or {}).get("id")
    others = sorted(_physical(machine), key=lambda disk: disk["id"] != present)
    for disk in (*matched, *others):
        if disk["id"] not in used:
            return disk.get("alias") or disk["name"]
    raise InvalidProperty("storage", f"{machine} has no disk left for layout {wanted.layout}")
