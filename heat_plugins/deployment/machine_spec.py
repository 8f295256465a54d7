"""What is to be installed on one machine, and how that differs from what is."""

import base64
import collections
import dataclasses
import functools
import hashlib
import ipaddress
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from heat_plugins.core.resource import Properties
from heat_plugins.deployment.state import Revision
from heat_plugins.maas.api import images
from heat_plugins.maas.api.models import Machine

SIGNAL_URL = "%signal_url%"
BUILT_IN = ("index", "hostname", "system_id", "signal_url")
STAND_IN = "xxxxxx"
IMAGE = {"distro_series", "hwe_kernel"}
#: The properties that only an install can change.
INSTALLED = ("distro_series", "hwe_kernel", "user_data", "ephemeral", "interfaces")

#: The most bytes that each built-in placeholder can stand for.
_LONGEST = {"hostname": 63, "system_id": 41, "signal_url": 1024}


def substitute(value: Any, names: Mapping[str, str]) -> Any:
    """Replace each known ``%name%`` in one pass, so that a value is never read as a template."""
    if isinstance(value, str) and "%" in value:
        return re.sub(_pattern(names), lambda match: names[match[1]], value)
    if isinstance(value, list):
        return [substitute(item, names) for item in value]
    if isinstance(value, dict):
        return {key: substitute(item, names) for key, item in value.items()}
    return value


def _pattern(names: Iterable[str]) -> str:
    return "%({})%".format("|".join(map(re.escape, names)))


class Measure:
    """The size of a text after substitution, without building it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._size = len(text.encode())
        self._counts = functools.cache(self._count)

    def _count(self, names: frozenset[str]) -> Mapping[str, int]:
        return collections.Counter(re.findall(_pattern(names), self._text))

    def at_most(self, index: int, variables: Mapping[str, str]) -> int:
        sizes = _LONGEST | {"index": len(str(index))}
        sizes |= {name: len(value.encode(errors="replace")) for name, value in variables.items()}
        counts = self._counts(frozenset(sizes)).items()
        return self._size + sum(count * (sizes[name] - len(name) - 2) for name, count in counts)


def digest(value: Any) -> str:
    text = json.dumps(_without_blanks(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _without_blanks(value: Any) -> Any:
    # A key that a later release adds to a schema must not look like a change.
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if isinstance(value, dict):
        kept = {k: v for k, v in value.items() if v is not None and v is not False}
        return {key: _without_blanks(item) for key, item in kept.items()}
    return value


@dataclasses.dataclass(frozen=True)
class MachineSpec:
    props: Properties
    index: int
    variables: Mapping[str, str]

    def revision(self) -> Revision:
        """Leaves the machine's own names out, so that renaming it in MAAS reinstalls nothing.

        It is stored, and covers the defaults inside ``interfaces``: a new key there must default
        to null or false, or every machine would seem to have changed.
        """
        names = {"index": str(self.index), **self.variables}
        series = self.props["distro_series"]
        values = {
            "distro_series": series and images.series_name(series),
            "hwe_kernel": self.props["hwe_kernel"],
            "ephemeral": self.props["ephemeral"],
            "user_data": substitute(self.props["user_data"], names),
            "interfaces": substitute(self.props["interfaces"], names),
        }
        return {name: digest(value) for name, value in values.items() if value}

    def as_found(self) -> Revision:
        """For a take-over: the template is taken at its word, but MAAS knows the image."""
        return {name: each for name, each in self.revision().items() if name not in IMAGE}

    def changes(self, installed: Revision, machine: Machine) -> list[str]:
        """The properties that would need a reinstall."""
        wanted = self.revision()
        changed = {name for name in wanted | installed if wanted.get(name) != installed.get(name)}
        # Naming the image that is there already, or ceasing to name one, changes nothing.
        changed -= IMAGE - set(self.image_mismatches(machine))
        return sorted(changed)

    def image_mismatches(self, machine: Machine) -> dict[str, str]:
        """For each image property that the machine does not match, what it has instead."""
        mismatches = {}
        if (series := self.props["distro_series"]) and not images.has_series(machine, series):
            mismatches["distro_series"] = machine.distro_series
        if (kernel := self.props["hwe_kernel"]) and not images.has_kernel(machine, kernel):
            mismatches["hwe_kernel"] = machine.hwe_kernel
        return mismatches

    def interfaces(self, machine: Machine | None) -> list[dict[str, Any]]:
        """Without a machine, stand-ins take the place of its names."""
        return substitute(self.props["interfaces"] or [], self._names(machine))

    def static_addresses(self) -> list[str]:
        links = (link for interface in self.interfaces(None) for link in interface["links"] or [])
        given = (link["ip_address"] for link in links if link["ip_address"])
        return [str(ipaddress.ip_address(address.strip())) for address in given]

    def deploy_params(self, machine: Machine, signal_url: str) -> dict[str, Any]:
        names = self._names(machine) | {"signal_url": signal_url}
        user_data = substitute(self.props["user_data"] or "", names)
        return {
            "distro_series": self.props["distro_series"] or None,
            "hwe_kernel": self.props["hwe_kernel"] or None,
            # Always sent: MAAS keeps this one across releases.
            "ephemeral_deploy": bool(self.props["ephemeral"]),
            # MAAS decodes whatever happens to be valid base64, so everything is encoded.
            "user_data": base64.b64encode(user_data.encode()).decode() or None,
        }

    def _names(self, machine: Machine | None) -> dict[str, str]:
        own = {"hostname": STAND_IN, "system_id": STAND_IN}
        if machine:
            own = {"hostname": machine.hostname, "system_id": machine.system_id}
        return {"index": str(self.index), **own, **self.variables}
