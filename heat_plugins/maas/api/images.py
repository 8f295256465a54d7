"""The names of operating systems and kernels, and whether MAAS can install them."""

import dataclasses
import re
from collections.abc import Sequence

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine, Record

#: Deploy takes a version for a name, and the machine reads back the name. The stored digest of
#: ``distro_series`` depends on this table, so a new row would look like a change.
_UBUNTU = {
    "16.04": "xenial",
    "18.04": "bionic",
    "20.04": "focal",
    "22.04": "jammy",
    "24.04": "noble",
    "26.04": "resolute",
}
_VERSION = re.compile(r"\d\d\.\d\d")
_KERNEL = re.compile(r"(ga|hwe)-(\d\d\.\d\d)(-.*)?")
#: The files that MAAS can deploy to memory.
_ROOT_FILESYSTEMS = ("squashfs", "root-tgz", "root-txz")
#: The deploy options that MAAS takes only for some operating systems.
_SYSTEMS = {
    "enable_hw_sync": ("ubuntu", "centos", "rhel", "ol", "custom"),
    "license_key": ("windows",),
}


def series_name(series: str) -> str:
    """One spelling for ``jammy``, ``ubuntu/jammy`` and ``22.04``."""
    name = series.removeprefix("ubuntu/")
    return _UBUNTU.get(name, name)


def has_series(machine: Machine, series: str) -> bool:
    name = series_name(series)
    if _VERSION.fullmatch(name):
        return name in machine.hwe_kernel
    return name in (machine.distro_series, f"{machine.osystem}/{machine.distro_series}")


def has_kernel(machine: Machine, kernel: str) -> bool:
    return kernel in ("generic", machine.hwe_kernel)


@dataclasses.dataclass(frozen=True)
class Image:
    """One boot resource: an operating system's release, for one architecture and kernel."""

    #: As OS/RELEASE.
    name: str
    architecture: str
    kernel: str
    #: The image whose kernels a custom one boots with.
    base: str | None = None
    id: int = 0
    #: False for a disk image. Only ``with_file_types`` finds that out.
    runs_in_memory: bool = True

    @classmethod
    def parse(cls, record: Record) -> "Image":
        name = record["name"] if "/" in record["name"] else f"custom/{record['name']}"
        architecture, _, kernel = record["architecture"].partition("/")
        return cls(name, architecture, kernel, record.get("base_image") or None, record["id"])

    def is_called(self, series: str) -> bool:
        system, _, release = self.name.partition("/")
        name = series_name(series)
        if _VERSION.fullmatch(name):
            return system == "ubuntu" and self.kernel.split("-")[1:2] == [name]
        return series in (release, self.name) or f"ubuntu/{name}" == self.name


def available(maas: Maas) -> list[Image]:
    return [Image.parse(record) for record in maas.get("boot-resources")]


def with_file_types(maas: Maas, images: Sequence[Image], series: str) -> list[Image]:
    """The list does not say what an image is made of. Ubuntu's own all run in memory."""

    def examined(image: Image) -> Image:
        if image.name.startswith("ubuntu/") or not image.is_called(series):
            return image
        sets = maas.get(("boot-resources", image.id))["sets"].values()
        kinds = {file["filetype"] for each in sets for file in each["files"].values()}
        return dataclasses.replace(image, runs_in_memory=not kinds.isdisjoint(_ROOT_FILESYSTEMS))

    return list(map(examined, images))


def default_series(maas: Maas) -> str:
    """What MAAS installs when no image is named."""
    settings = ("default_osystem", "default_distro_series")
    return "/".join(map(maas.get_config, settings))


def commissioning_series(maas: Maas) -> str:
    """What a machine runs while a system other than Ubuntu is written to its disk."""
    return f"ubuntu/{maas.get_config('commissioning_distro_series')}"


def require(
    images: Sequence[Image], series: str | None, kernel: str | None, machine: Machine | None = None
) -> None:
    """Raise InvalidProperty unless MAAS has that image and kernel, for the machine if given."""
    matching = [image for image in images if not series or image.is_called(series)]
    if series and not matching:
        known = ", ".join(sorted({image.name for image in images})) or "none"
        cause = f"MAAS has no image {series!r}"
        if _VERSION.fullmatch(series_name(series)):
            cause = f"{series!r} is not a valid distro_series: MAAS has no image of that version"
        raise InvalidProperty("distro_series", f"{cause}; it has {known}")
    bases = {image.base for image in matching}
    booting = matching + [image for image in images if image.name in bases]
    if machine is not None:
        architecture = machine.architecture.partition("/")[0]
        booting = [image for image in booting if image.architecture == architecture]
        if series and not any(image.architecture == architecture for image in matching):
            cause = f"MAAS has no image {series!r} for {machine}, which is {architecture}"
            raise InvalidProperty("distro_series", cause)
    kernels = {image.kernel for image in booting}
    if kernel and kernel != "generic" and kernel not in kernels:
        raise InvalidProperty(
            "hwe_kernel",
            f"MAAS has no kernel {kernel!r} for this image; it has {', '.join(sorted(kernels))}",
        )
    if machine is not None:
        _require_recent(kernels, kernel, machine)


def _age(kernel: str) -> tuple[str, int] | None:
    """Later for a newer kernel, as MAAS ranks them. None for a name of another form."""
    if not (parts := _KERNEL.fullmatch(kernel)):
        return None
    return parts[2], (parts[1] == "hwe") + kernel.endswith("-edge")


def _require_recent(kernels: set[str], kernel: str | None, machine: Machine) -> None:
    named = bool(kernel and _age(kernel))
    ages = [age for age in map(_age, [kernel] if kernel and named else kernels) if age]
    if (least := _age(machine.min_hwe_kernel)) and ages and max(ages) < least:
        name, what = ("hwe_kernel", "it is") if named else ("distro_series", "its kernels are")
        cause = f"{what} older than {machine.min_hwe_kernel}, the min_hwe_kernel of {machine}"
        raise InvalidProperty(name, cause)


def system_of(images: Sequence[Image], series: str) -> str:
    """Such as ubuntu, rhel or custom. Empty if MAAS has no such image."""
    return next((it.name.partition("/")[0] for it in images if it.is_called(series)), "")


def require_installer(images: Sequence[Image], series: str, machine: Machine) -> None:
    """``series`` is the commissioning image."""
    architecture = machine.architecture.partition("/")[0]
    if not any(it.is_called(series) and it.architecture == architecture for it in images):
        cause = f"MAAS installs it from its commissioning image, and has no {series} for {machine}"
        raise InvalidProperty("distro_series", f"{cause}, which is {architecture}")


def runs_in_memory(images: Sequence[Image], series: str) -> bool:
    return any(image.runs_in_memory for image in images if image.is_called(series))


def require_in_memory(images: Sequence[Image], series: str) -> None:
    if not runs_in_memory(images, series):
        raise InvalidProperty(
            "ephemeral", f"{series!r} is a disk image, which cannot run in memory"
        )


def require_options(images: Sequence[Image], series: str, options: Sequence[str]) -> None:
    systems = {image.name.partition("/")[0] for image in images if image.is_called(series)}
    for option in options:
        if systems.isdisjoint(_SYSTEMS[option]):
            raise InvalidProperty(option, f"MAAS does not take it for the image {series!r}")


def has_cloud_init(images: Sequence[Image], series: str) -> bool:
    """False where it may not: Windows, ESXi and custom images can read user data their own way."""
    systems = {image.name.partition("/")[0] for image in images if image.is_called(series)}
    return bool(systems) and systems <= {"ubuntu", "centos", "rhel", "ol", "suse"}
