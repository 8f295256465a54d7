"""The names of operating systems and kernels, and whether MAAS has them."""

import re

from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.machines import Machine

#: Deploy takes a version for a name, and the machine reads back the name.
_UBUNTU = {
    "16.04": "xenial",
    "18.04": "bionic",
    "20.04": "focal",
    "22.04": "jammy",
    "24.04": "noble",
    "26.04": "resolute",
}
_VERSION = re.compile(r"\d\d\.\d\d")


def series_name(series: str) -> str:
    """One spelling for ``jammy``, ``ubuntu/jammy`` and ``22.04``."""
    name = series.removeprefix("ubuntu/")
    return _UBUNTU.get(name, name)


def has_series(machine: Machine, series: str) -> bool:
    name, record = series_name(series), machine.record
    if _VERSION.fullmatch(name):
        return name in (record["hwe_kernel"] or "")
    return name in (record["distro_series"], f"{record['osystem']}/{record['distro_series']}")


def has_kernel(machine: Machine, kernel: str) -> bool:
    return kernel in ("generic", machine.record["hwe_kernel"])


def require(maas: Maas, series: str | None, kernel: str | None) -> None:
    """Refuse a misspelt image while the machines are untouched. In doubt, deploy decides."""
    if not series and not kernel:
        return
    try:
        resources = maas.get("boot-resources")
    except RemoteError as error:
        if error.transient:
            raise
        return
    if series and not _VERSION.fullmatch(name := series_name(series)):
        short = name.rpartition("/")[2]
        known = sorted({resource["name"] for resource in resources})
        resources = [each for each in resources if each["name"].rpartition("/")[2] == short]
        if not resources:
            raise InvalidProperty(
                "distro_series",
                f"MAAS has no image {series!r}; it has {', '.join(known) or 'none'}",
            )
    kernels = {resource["architecture"].partition("/")[2] for resource in resources}
    if kernel and kernel != "generic" and kernel not in kernels:
        raise InvalidProperty(
            "hwe_kernel",
            f"MAAS has no kernel {kernel!r} for this image; it has {', '.join(sorted(kernels))}",
        )
