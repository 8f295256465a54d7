"""Boot images: those on offer, those imported, and what can be deployed with them."""

import hashlib

from heat_plugins.sandbox.maas.model import lookup
from heat_plugins.sandbox.maas.model.region import BootFile, BootResource
from heat_plugins.sandbox.maas.model.world import World

UBUNTU = {"focal": "20.04", "jammy": "22.04", "noble": "24.04"}
ARCHES = ("amd64", "arm64")


def sync(world: World, release: str, arch: str) -> None:
    name, version = f"ubuntu/{release}", UBUNTU[release]
    subarches = "generic"
    for kernel in (f"ga-{version}", f"hwe-{version}"):
        subarches += f",{kernel}"
        if lookup.first(world.boot_resources, name=name, architecture=f"{arch}/{kernel}"):
            continue
        resource = BootResource(world.next_id("boot resource"), name, f"{arch}/{kernel}", subarches)
        files = resource.sets["20260101"] = []
        for kind in ("boot-kernel", "boot-initrd", "squashfs"):
            sha256 = hashlib.sha256(f"{release}{arch}{kernel}{kind}".encode()).hexdigest()
            files.append(BootFile(world.next_id("boot file"), kind, kind, sha256, 1024, 1024))
        world.boot_resources.append(resource)


def start_import(world: World) -> None:
    if not world.importing:
        world.importing = True
        if (seconds := world.durations["import_seconds"]) is not None:
            world.later(seconds, lambda: finish_import(world))


def finish_import(world: World) -> None:
    if not world.importing:
        return
    world.importing = False
    for selection in world.selections:
        for arch in ARCHES:
            if arch in selection.arches or "*" in selection.arches:
                sync(world, selection.release, arch)


def architectures(world: World) -> list[str]:
    return sorted({each.architecture.split("/")[0] + "/generic" for each in world.boot_resources})


def deployable(world: World) -> list[str]:
    """Each usable image, as ``os/release``."""
    names = {each.name for each in world.boot_resources if each.complete}
    return sorted(name if "/" in name else f"custom/{name}" for name in names)


def kernels(world: World, image: str, architecture: str) -> list[str]:
    arch = architecture.split("/")[0]
    found = [each.architecture.split("/") for each in world.boot_resources if each.name == image]
    return [kernel for its_arch, kernel in found if its_arch == arch]


def age(kernel: str) -> tuple[str, bool]:
    """Newer kernels sort later: ga-22.04, hwe-22.04, ga-24.04."""
    channel, _, rest = kernel.partition("-")
    return rest[:5], channel == "hwe"


def runs_in_memory(world: World, osystem: str, series: str) -> bool:
    """A root filesystem does, and a disk image does not."""
    return any(
        file.filetype in ("squashfs", "root-tgz", "root-txz")
        for each in world.boot_resources
        if each.name in (f"{osystem}/{series}", series)
        for files in each.sets.values()
        for file in files
    )
