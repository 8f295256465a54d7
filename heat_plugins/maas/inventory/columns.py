"""What each heading of a sheet stands for."""

import dataclasses
import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.secrets import names_a_secret
from heat_plugins.core.spelling import plain
from heat_plugins.maas.inventory import sheet

FIELDS = (
    *("hostname", "pxe_mac", "power_type", "zone", "pool", "tags", "architecture"),
    "description",
)
#: Power parameters that tell the machines behind one address apart.
SLOTS = (
    *("power_id", "node_id", "node_outlet", "outlet_id", "blade_id", "instance_name", "lpar"),
    *("power_vm_name", "power_uuid", "power_port", "power_partition_name"),
)
_LOGIN = ("power_address", "power_user", "power_pass")
_POWER = (
    *_LOGIN,
    *SLOTS,
    *("power_driver", "power_boot_type", "power_off_mode", "cipher_suite_id", "privilege_level"),
    *("workaround_flags", "k_g", "mac_address", "power_verify_ssl", "power_protocol"),
    *("power_token", "power_token_name", "power_token_secret", "power_on_delay"),
    *("power_on_uri", "power_off_uri", "power_query_uri", "power_on_regex", "power_off_regex"),
)
_ANY_POWER = re.compile(r"power[ _]?parameters[._ ]+(\w+)", re.IGNORECASE)
#: What vendors call our columns. They are never taken for them, as "MAC" may be the BMC's.
_BMC = "(bmc|ipmi|ilo|idrac|power)"
_OTHER_NAMES = {
    "hostname": "host|name|fqdn|(server|node|machine)name",
    "pxe_mac": r"(pxe|boot|nic\d?|eth\d)?mac(addr|address)?",
    "power_address": f"bmc|ipmi|{_BMC}(ip|ipaddress|addr|address)",
    "power_user": f"username|{_BMC}user(name)?",
    "power_pass": f"{_BMC}?(pass|passwd|password|pwd)",
    "architecture": "arch",
    "pool": "resourcepool",
    "zone": "availabilityzone",
}


@dataclasses.dataclass(frozen=True)
class Column:
    position: int
    heading: str
    #: One of FIELDS, a power parameter, or else the name of a placeholder.
    name: str
    is_power: bool = False

    @property
    def is_ours(self) -> bool:
        return self.is_power or self.name in FIELDS

    @property
    def is_secret(self) -> bool:
        return names_a_secret(self.name) or names_a_secret(self.heading)

    @property
    def placeholders(self) -> set[str]:
        return {plain(self.name), plain(self.heading)}


class Headings:
    """``renamed`` is the property ``columns``; ``used`` the template's placeholders, made plain."""

    def __init__(
        self, renamed: Mapping[Any, Any], power_keys: Iterable[str], used: Collection[str]
    ) -> None:
        for heading, name in renamed.items():
            if not isinstance(name, str) or not plain(name):
                cause = "must be a column's name, such as pxe_mac, or a placeholder's"
                raise InvalidProperty(f"columns.{heading}", cause)
        self._renamed = {plain(key): (str(key), name) for key, name in renamed.items()}
        self._power = {plain(key): key for key in (*_POWER, *power_keys)}
        self._used = used

    def is_heading(self, text: str) -> bool:
        if re.search("[,;\t]", text) and plain(text) not in self._renamed:
            return False
        column = self._column(0, text)
        wanted = plain(text) in self._renamed or plain(text) in self._used
        return column.is_ours or wanted or bool(_nearest(text))

    def resolve(self, headings: list[str], *, complete: bool) -> list[Column]:
        """Unless ``complete``, the template has placeholders that are not known yet."""
        found = [self._column(at, text) for at, text in enumerate(headings) if plain(text)]
        for key in sorted(self._renamed.keys() - set(map(plain, headings))):
            cause = f"the sheet has no such heading; it has {', '.join(filter(None, headings))}"
            raise InvalidProperty(f"columns.{self._renamed[key][0]}", cause)
        present = {column.name for column in found if column.is_ours}
        first: dict[str, Column] = {}
        mistakes = []
        for column in found:
            used = not column.placeholders.isdisjoint(self._used)
            other = first.setdefault(plain(column.name), column)
            if other is not column and (column.is_ours or used):
                mistakes.append(f"columns {other.heading} and {column.heading} are the same")
            if complete and not used and (meant := self._meant(column, present)):
                mistakes.append(
                    f"column {column.heading}: is it {meant}? Say so with columns: "
                    f"{{{column.heading}: {meant}}}, or map it to a name of your own, such as note"
                )
        if mistakes:
            raise sheet.refusal(*mistakes)
        return found

    def _column(self, position: int, heading: str) -> Column:
        _, name = self._renamed.get(plain(heading), ("", heading))
        if match := _ANY_POWER.fullmatch(name.strip()):
            return Column(position, heading, match[1].lower(), is_power=True)
        for field in FIELDS:
            if plain(field) == plain(name):
                return Column(position, heading, field)
        power = self._power.get(plain(name))
        return Column(position, heading, power or name, is_power=bool(power))

    def _meant(self, column: Column, present: Collection[str]) -> str | None:
        """The column of ours that the sheet lacks, and that this one is nearly."""
        # To MAAS this key is the BMC's address, and to a vendor the server's.
        if column.is_ours and (column.name != "mac_address" or _ANY_POWER.match(column.heading)):
            return None
        if column.is_ours and plain(column.heading) in self._renamed:
            return None
        meant = _nearest(column.name)
        return None if meant in present else meant


def _nearest(text: str) -> str | None:
    word = plain(text)
    for name, pattern in _OTHER_NAMES.items():
        if re.fullmatch(pattern, word):
            return name
    known = {plain(name): name for name in (*FIELDS, *_LOGIN, "power_parameters")}
    # Every power parameter starts alike, so the rest must be nearer.
    cutoff = 0.85 if word.startswith("power") else 0.75
    close = difflib.get_close_matches(word[:100], known, 1, cutoff)
    return known[close[0]].replace("power_parameters", "power_parameters.KEY") if close else None
