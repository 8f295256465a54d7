"""What is to be installed on one machine, and how that differs from what is."""

import base64
import dataclasses
import ipaddress
from collections.abc import Mapping
from typing import Any

from heat_plugins.core.digests import digest
from heat_plugins.core.properties import Properties
from heat_plugins.deployment.plan import cloud_init, user_data
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.placeholders import (
    interfaces_digest,
    substitute,
    user_data_digest,
)
from heat_plugins.deployment.plan.state import Revision
from heat_plugins.maas.api import images
from heat_plugins.maas.api.models import Machine

STAND_IN = "xxxxxx"
IMAGE = {"distro_series", "hwe_kernel"}
#: MAAS's own options of an install, under its names.
OPTIONS = ("enable_hw_sync", "enable_kernel_crash_dump", "license_key", "bridge_all")
TRANSPORT = "software_config_transport"
#: The properties that only an install can change.
INSTALLED = (
    *("distro_series", "hwe_kernel", "ephemeral", "interfaces", *OPTIONS),
    *("user_data", "user_data_encoding", "placeholders", TRANSPORT),
)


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
        series, crash_dump = self.props["distro_series"], self.props["enable_kernel_crash_dump"]
        names = self._stable_names()
        values = {
            "distro_series": series and images.series_name(series),
            "hwe_kernel": self.props["hwe_kernel"],
            "ephemeral": self.props["ephemeral"],
            **{name: self.props[name] for name in (*OPTIONS, TRANSPORT)},
            # False differs from MAAS's default, which may be true.
            "enable_kernel_crash_dump": None if crash_dump is None else str(crash_dump),
        }
        digests = {name: digest(value) for name, value in values.items() if value}
        filled = {
            "interfaces": interfaces_digest(self.props, names),
            "user_data": user_data_digest(self.props, names),
        }
        return digests | {name: each for name, each in filled.items() if each}

    def _stable_names(self) -> dict[str, str]:
        """A placeholder that stays as it is must differ from one that is filled in later."""
        kept = {name: f"%%{name}%%" for name in user_data.left_alone(self.props)}
        return {"index": str(self.index), **self.variables, **kept}

    def _user_data(self, names: Mapping[str, str]) -> str:
        return user_data.filled(self.props, lambda text: substitute(text, names))

    def has_its_user_data(self, installed: Revision) -> bool:
        """Format 1 has the digest of a text with its MIME boundary, or with its base64."""
        texts = [self._user_data(names := self._stable_names())]
        if not user_data.is_encoded(self.props):
            texts.append(substitute(self.props["user_data"] or "", names))
        spellings = {*texts, *map(user_data.without_boundary, texts)}
        return installed.get("user_data") in [digest(it) if it else None for it in spellings]

    def as_found(self) -> Revision:
        """For a take-over: the template is taken at its word, but MAAS knows the image."""
        return {name: each for name, each in self.revision().items() if name not in IMAGE}

    def changes(self, installed: Revision, machine: Machine) -> list[str]:
        """The properties that would need a reinstall."""
        wanted = self.revision()
        changed = {name for name in wanted | installed if wanted.get(name) != installed.get(name)}
        # Naming the image that is there already, or ceasing to name one, changes nothing.
        changed -= IMAGE - set(self.image_mismatches(machine))
        if TRANSPORT not in wanted:
            changed.discard(TRANSPORT)  # An agent that has no work does no harm.
        if "user_data" in changed:
            # Format 1 took a config's id for text, and reading it rightly is no change.
            config = self.props.get(user_data.CONFIG_ID)
            same_config = config and installed.get("user_data") == digest(config)
            if same_config or self.has_its_user_data(installed):
                changed.remove("user_data")
        return sorted(changed)

    def image_mismatches(self, machine: Machine) -> dict[str, str]:
        """For each image property that the machine does not match, what it has instead."""
        mismatches = {}
        if (series := self.props["distro_series"]) and not images.has_series(machine, series):
            mismatches["distro_series"] = machine.distro_series
        if (kernel := self.props["hwe_kernel"]) and not images.has_kernel(machine, kernel):
            mismatches["hwe_kernel"] = machine.hwe_kernel
        return mismatches

    def fill(self, values: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
        return substitute(dict(values), self._names(None, **names))

    def facts_in(self, config: Config) -> list[str]:
        """The placeholders for a config alone that are filled in, and that this one uses."""
        other = {*self.variables, *user_data.left_alone(self.props, user_data.FACTS)}
        return [name for name in user_data.FACTS if name not in other and config.mentions(name)]

    def digest_of(self, config: Config) -> str:
        return str(config.digests.with_names(self._stable_names()))

    def interfaces(self, machine: Machine | None) -> list[dict[str, Any]]:
        """Without a machine, stand-ins take the place of its names."""
        return substitute(self.props["interfaces"] or [], self._names(machine))

    def static_addresses(self) -> list[str]:
        links = (link for interface in self.interfaces(None) for link in interface["links"] or [])
        given = (link["ip_address"] for link in links if link["ip_address"])
        return [str(ipaddress.ip_address(address.strip())) for address in given]

    def deploy_params(
        self, machine: Machine, signal_url: str, agent_url: str = ""
    ) -> dict[str, Any]:
        content = user_data.to_bytes(self._user_data(self._names(machine, signal_url=signal_url)))
        if agent_url:
            content = cloud_init.with_agent(content, agent_url)
        return {
            "distro_series": self.props["distro_series"] or None,
            "hwe_kernel": self.props["hwe_kernel"] or None,
            # Always sent: MAAS keeps this one across releases.
            "ephemeral_deploy": bool(self.props["ephemeral"]),
            # MAAS decodes whatever happens to be valid base64, so everything is encoded.
            "user_data": base64.b64encode(content).decode() or None,
            "enable_hw_sync": self.props["enable_hw_sync"] or None,
            "enable_kernel_crash_dump": self.props["enable_kernel_crash_dump"],
            "license_key": self.props["license_key"] or None,
        }

    def _names(self, machine: Machine | None, **more: str) -> dict[str, str]:
        own = {"hostname": STAND_IN, "system_id": STAND_IN}
        if machine:
            own = {"hostname": machine.hostname, "system_id": machine.system_id}
        names = {"index": str(self.index), **own, **more, **self.variables}
        left_alone = user_data.left_alone(self.props)
        return {name: value for name, value in names.items() if name not in left_alone}
