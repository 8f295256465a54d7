"""Which releases erase the disks, and the proof that an install spares the kept ones."""

from collections.abc import Mapping
from typing import Any

from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.listing import first_few
from heat_plugins.core.properties import Properties
from heat_plugins.maas.api.models import ERASE_OPTIONS, Machine
from heat_plugins.maas.storage import kept

ALWAYS, FINAL = "ALWAYS", "FINAL"
#: MAAS's setting that erases every machine at every release, whatever the request says.
SETTING = "enable_disk_erasing_on_release"

#: The ``release`` property.
Release = Mapping[str, Any]


def applies(release: Release, *, final: bool) -> bool:
    """``final`` says that the machine leaves, and is not to be reinstalled."""
    return final or release.get("when") != FINAL


def is_put_off(release: Release) -> bool:
    """Whether a reinstall leaves out something that the last release must do."""
    return _touches_disks(release) and not applies(release, final=False)


def _erases(release: Release) -> bool:
    return any(map(release.get, ERASE_OPTIONS))


def _touches_disks(release: Release) -> bool:
    """What a release script does to the disks cannot be known."""
    return _erases(release) or bool(release.get("scripts"))


def notes(
    release: Release, machine: Machine | None, *, final: bool, maas_erases: bool, is_shared: bool
) -> list[str]:
    """What the plan says of the disks of a machine that is wiped."""
    count = len(kept.on(machine)) if machine else 0
    if maas_erases or (is_shared and final) or (_erases(release) and applies(release, final=final)):
        why = f", as MAAS has {SETTING} on" if maas_erases else ""
        return [f"its disks are erased{', the kept ones too' if count else ''}{why}"]
    if count and not final:
        return [
            "its kept disk is not written"
            if count == 1
            else f"its {count} kept disks are not written"
        ]
    return []


def prove_install(props: Properties, machine: Machine) -> None:
    """Raise if installing the machine would write to a kept disk."""
    if back := kept.in_record(machine):
        raise PluginError(
            f"cannot install {machine}: that would clear its kept disks {first_few(back, 3)}, "
            "which a commissioning or a hardware sync has put back in MAAS's record. Release it "
            "without an erase, unless it is Ready, and update the stack of its Machine or "
            "MachineGroup with `heat-plugins stack present --converge`"
        )
    if props["enable_hw_sync"] and kept.on(machine):
        cause = f"would put the kept disks of {machine} back in MAAS's record"
        raise InvalidProperty("enable_hw_sync", cause)


def prove_reinstall(props: Properties, machine: Machine, *, maas_erases: bool) -> None:
    """Likewise, with the release that comes first."""
    if not kept.on(machine):
        return
    prove_install(props, machine)
    if maas_erases:
        raise PluginError(
            f"cannot reinstall {machine}: MAAS would erase its kept disks, as {SETTING} is on"
        )
    release = props["release"] or {}
    if _touches_disks(release) and applies(release, final=False):
        raise InvalidProperty(
            "release",
            f"an erase or a script before the reinstall of {machine} would reach its kept disks; "
            f"set release.when to {FINAL}",
        )
