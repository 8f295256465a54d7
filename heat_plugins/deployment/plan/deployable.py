"""What MAAS would refuse to deploy because of the machine itself. Nothing here makes a request.

These are asked only before a wipe. Until then, another resource may still set the machine up.
"""

from collections.abc import Sequence

from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.deployment.plan.observation import Catalog
from heat_plugins.maas.api import images
from heat_plugins.maas.api.layout import BCACHE
from heat_plugins.maas.api.models import LINK_UP, Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.network.plan import Wiring

#: The systems that MAAS installs on the machine's own storage layout.
_LAID_OUT = ("ubuntu", "centos", "rhel")


def prove(machine: Machine, series: str, catalog: Catalog, *, ephemeral: bool) -> None:
    if machine.system_id in catalog.uncommissioned:
        raise PluginError(
            f"MAAS could not deploy {machine} again: it has not passed commissioning, so a release "
            "makes it New. Release and commission it in MAAS"
        )
    system = images.system_of(catalog.images or (), series)
    if system != "ubuntu" and catalog.commissioning_series:
        images.require_installer(catalog.images or (), catalog.commissioning_series, machine)
    if ephemeral or machine.layout is None:
        return
    if not machine.layout.has_disks:
        # MAAS deploys it to memory without being asked.
        if not images.runs_in_memory(catalog.images or (), series):
            cause = f"{series!r} is a disk image, and MAAS knows no disk of {machine}"
            raise InvalidProperty("distro_series", cause)
    elif fault := _storage_fault(machine, system, series):
        raise PluginError(
            f"MAAS could not install {series} on {machine}: {fault}. Release it, and change its "
            "storage"
        )


def _storage_fault(machine: Machine, system: str, series: str) -> str | None:
    layout = machine.layout
    assert layout
    if not layout.has_boot_disk:
        return "it has no boot disk"
    if system not in _LAID_OUT:
        return None
    if not layout.has_root:
        return None if _hides_filesystems(machine) else "no file system is mounted at /"
    if layout.root_on_bcache and not layout.has_boot:
        return "/ is on bcache, and there is no /boot elsewhere"
    # Where the boot method is not known, MAAS goes by the BMC's parameters.
    not_uefi = machine.bios_boot_method not in ("", "uefi")
    if machine.architecture.startswith("arm64/") and not_uefi and not layout.has_boot:
        return "without UEFI, an arm64 machine needs a /boot of its own"
    if unsupported := layout.fstypes & _unsupported(system, series):
        return f"that system does not support {', '.join(sorted(unsupported))}"
    return None


def _hides_filesystems(machine: Machine) -> bool:
    """A machine in use shows only the copies of its file systems that its allocation made.

    Marking it Broken deletes those, with its ``osystem``, and a release shows the originals again.
    """
    assert machine.layout
    return machine.status is Status.DEPLOYED and not (machine.osystem or machine.layout.is_blank)


def _unsupported(system: str, series: str) -> set[str]:
    if system == "ubuntu":
        return {"vmfs6"}
    return {"vmfs6", "zfsroot", *BCACHE, *["btrfs"] * ("8" in series.rpartition("/")[2])}


def prove_reaches_rack(machine: Machine, wired: Sequence[Wiring], catalog: Catalog) -> None:
    # None stands for a subnet that DHCP is left to find.
    subnets = {link.subnet for wiring in wired for link in wiring.links if link.mode != LINK_UP}
    versions = {it.ip_version for it in catalog.subnets if it.id in subnets}
    racks = catalog.rack_ip_versions
    if versions and racks and None not in subnets and versions.isdisjoint(racks):
        cause = f"{machine} would have only IPv{min(versions)}, which no rack controller has"
        raise InvalidProperty("interfaces", cause)
