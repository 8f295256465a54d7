"""The plain fields of a machine: names, placement, architecture and power."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.api import names
from heat_plugins.maas.api.client import Maas, form_fields
from heat_plugins.maas.api.models import Machine, Record
from heat_plugins.maas.network.spec import mac_address

_LABEL = r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
#: Fields that name another object, and where those are listed.
REFERENCES = {"domain": "domains", "zone": "zones", "pool": "resourcepools"}
_PLAIN = ("hostname", "architecture", "power_type", "min_hwe_kernel")
FIELDS = (*_PLAIN, *REFERENCES)
POWER_PREFIX = "power_parameters_"
MOST_POWER_PARAMETERS = 64
#: Room for a certificate and its chain.
LONGEST_POWER_PARAMETER = 32_768
MAC_IS_NEEDED = "is needed unless power_type is ipmi"


@dataclasses.dataclass(frozen=True)
class Settings:
    #: By MAAS's field names. What the template leaves out is absent.
    fields: dict[str, str]
    mac: str | None
    power: dict[str, Any] = dataclasses.field(repr=False)

    @classmethod
    def parse(cls, props: Mapping[str, Any]) -> "Settings":
        fields = {key: props[key].strip() for key in FIELDS if props.get(key) is not None}
        for key, value in fields.items():
            if not value.isprintable() or (not value and key != "min_hwe_kernel"):
                raise InvalidProperty(key, f"{props[key]!r} is not a name")
        if "hostname" in fields:
            fields |= _split_hostname(fields["hostname"], fields.get("domain"))
        if "/" not in fields.get("architecture", "/"):
            fields["architecture"] += "/generic"
        mac = props.get("pxe_mac") and mac_address(props["pxe_mac"], "pxe_mac")
        return cls(fields, mac or None, _power_fields(props.get("power_parameters") or {}))

    @property
    def hostname(self) -> str | None:
        return self.fields.get("hostname")

    def names(self, machine: Machine) -> bool:
        if self.mac:
            return has_mac(machine, self.mac)
        return (self.hostname or "").lower() == machine.hostname.lower()

    def differing(self, machine: Machine | None) -> dict[str, str]:
        record = machine.record if machine else {}

        def same(key: str, value: str) -> bool:
            if key in REFERENCES:
                present = record.get(key) or {}
                return value in (present.get("name"), str(present.get("id", "")))
            return value == (record.get(key) or "")

        return {key: value for key, value in self.fields.items() if not same(key, value)}

    def changes(
        self, maas: Maas, machine: Machine | None, listings: Mapping[str, list[Record]]
    ) -> dict[str, Any]:
        """The fields to send. MAAS takes zones and pools by name only."""
        changes = self.differing(machine)
        for key in changes.keys() & REFERENCES.keys():
            known = listings.get(REFERENCES[key]) or maas.get(REFERENCES[key])
            found = names.pick(key, changes[key], known, "name", "id")
            changes[key] = found["name"]
        return changes

    def differences(self, machine: Machine) -> list[str]:
        found = []
        for key, value in self.differing(machine).items():
            present = machine.record.get(key)
            present = present.get("name") if isinstance(present, dict) else present
            found.append(f"{key} is {present or ''!r}, not {value!r}")
        if self.mac and not has_mac(machine, self.mac):
            found.append(f"no interface has the address {self.mac}")
        return found

    def power_changes(self, present: Mapping[str, Any]) -> list[str]:
        """The keys of MAAS's power parameters that sending ours would change. Never their values,
        as any of them may be a secret."""
        given = {key.removeprefix(POWER_PREFIX): value for key, value in self.power.items()}
        # skip_check is an option of the request, and an empty list is not sent.
        sent = {key for key, _ in form_fields(given)} - {"skip_check"}
        return sorted(it for it in sent if _stored(it, given[it]) != _stored(it, present.get(it)))

    def power_digest(self, salt: str) -> str:
        """What was last sent. MAAS's copy says nothing: commissioning changes the BMC account."""
        text = json.dumps(self.power, sort_keys=True).encode()
        return hashlib.pbkdf2_hmac("sha256", text, salt.encode(), 10_000, 8).hex()


def has_mac(machine: Machine, mac: str) -> bool:
    return any(interface.mac == mac for interface in machine.interfaces)


def _split_hostname(text: str, domain: str | None) -> dict[str, str]:
    if not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", text):
        raise InvalidProperty(
            "hostname", f"{text!r} must be at most 63 ASCII letters, digits and inner hyphens"
        )
    hostname, _, suffix = text.partition(".")
    if suffix and domain not in (None, suffix):
        raise InvalidProperty("hostname", f"ends in {suffix}, but domain is {domain}")
    return {"hostname": hostname} | ({"domain": suffix} if suffix else {})


def _power_fields(parameters: Mapping[Any, Any]) -> dict[str, Any]:
    """No error repeats a value, or a key that could be a mistyped ``key:value``."""
    if len(parameters) > MOST_POWER_PARAMETERS:
        raise InvalidProperty("power_parameters", f"has more than {MOST_POWER_PARAMETERS} keys")
    for key, value in parameters.items():
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", str(key)):
            cause = "each key must be one of MAAS's, such as power_address"
            raise InvalidProperty("power_parameters", cause)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict | list) or len(str(item)) > LONGEST_POWER_PARAMETER:
                raise InvalidProperty(
                    f"power_parameters.{key}",
                    f"must be text of at most {LONGEST_POWER_PARAMETER} characters, or a list",
                )
    return {f"{POWER_PREFIX}{key}": v for key, v in parameters.items() if v is not None}


def _stored(key: str, value: Any) -> set[str]:
    """A power parameter in a form to compare: MAAS keeps it as text, without outer spaces."""
    texts = {text.strip() for _, text in form_fields({key: value})} - {""}
    return {names.as_mac(text) or text for text in texts} if key == "mac_address" else texts


def needs_mac(power_type: str | None) -> bool:
    """Whether MAAS enlists a machine only with the address of one of its interfaces."""
    return power_type != "ipmi"
