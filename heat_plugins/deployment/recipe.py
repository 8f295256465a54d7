"""What is to be installed on one machine, and how that differs from what is."""

import base64
import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from heat_plugins.core.resource import Properties
from heat_plugins.maas.api import images
from heat_plugins.maas.api.machines import Machine

SIGNAL_URL = "%signal_url%"
BUILT_IN = ("index", "hostname", "system_id", "signal_url")
STAND_IN = "xxxxxx"
_IMAGE = {"distro_series", "hwe_kernel"}

#: A short digest of each property that only an install can change.
Fingerprint = dict[str, str]


def substitute(value: Any, names: Mapping[str, str]) -> Any:
    """Replace each known ``%name%`` in one pass, so that a value is never read as a template."""
    if isinstance(value, str) and "%" in value:
        pattern = "%({})%".format("|".join(map(re.escape, names)))
        return re.sub(pattern, lambda match: names[match[1]], value)
    if isinstance(value, list):
        return [substitute(item, names) for item in value]
    if isinstance(value, dict):
        return {key: substitute(item, names) for key, item in value.items()}
    return value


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
class Recipe:
    props: Properties
    index: int
    variables: Mapping[str, str]

    def fingerprint(self) -> Fingerprint:
        """Leaves the machine's own names out, so that renaming it in MAAS reinstalls nothing."""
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

    def as_found(self) -> Fingerprint:
        """For a take-over: the template is taken at its word, but MAAS knows the image."""
        return {name: each for name, each in self.fingerprint().items() if name not in _IMAGE}

    def changes(self, installed: Fingerprint, machine: Machine) -> list[str]:
        """The properties that would need a reinstall."""
        wanted = self.fingerprint()
        changed = {name for name in wanted | installed if wanted.get(name) != installed.get(name)}
        # Naming the image that is there already, or ceasing to name one, changes nothing.
        changed -= _IMAGE - set(self.image_mismatches(machine))
        return sorted(changed)

    def image_mismatches(self, machine: Machine) -> dict[str, str]:
        """For each image property that the machine does not match, what it has instead."""
        mismatches = {}
        if (series := self.props["distro_series"]) and not images.has_series(machine, series):
            mismatches["distro_series"] = machine.record["distro_series"]
        if (kernel := self.props["hwe_kernel"]) and not images.has_kernel(machine, kernel):
            mismatches["hwe_kernel"] = machine.record["hwe_kernel"]
        return mismatches

    def interfaces(self, machine: Machine | None) -> list[dict[str, Any]]:
        """Without a machine, stand-ins take the place of its names."""
        return substitute(self.props["interfaces"] or [], self._names(machine))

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
