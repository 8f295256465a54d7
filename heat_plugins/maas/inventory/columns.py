"""What each heading of a sheet stands for."""

import dataclasses
import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.secrets import may_name_a_secret, names_a_secret
from heat_plugins.core.spelling import plain
from heat_plugins.maas.enlistment.bmc import SLOTS
from heat_plugins.maas.inventory import cells, dialects, sheet

FIELDS = (
    *("hostname", "pxe_mac", "power_type", "zone", "pool", "tags", "architecture"),
    "description",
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
_PASSWORD = re.compile("passw|pwd|kennwort|motdepasse")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")
#: The placeholders that a deployment fills in by itself.
_RESERVED = ("hostname", "index", "signal_url", "system_id")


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

    @property
    def variable(self) -> str | None:
        """Its name among a deployment's ``vars``, such as rack_no for the heading Rack No."""
        if self.is_ours or any(map(may_name_a_secret, (self.name, self.heading))):
            return None
        name = self.name
        if name == self.heading or not _VARIABLE.fullmatch(name):
            name = re.sub(r"[^\w.-]+", "_", name.lower()).strip("_.")
        return name if _VARIABLE.fullmatch(name) and name not in _RESERVED else None


class Headings:
    """``renamed`` is the property ``columns``; ``used`` the template's placeholders, made plain;
    and ``filled`` the columns for which the template has such a placeholder."""

    def __init__(
        self,
        renamed: Mapping[Any, Any],
        power_keys: Iterable[str],
        used: Collection[str],
        filled: Collection[str],
    ) -> None:
        for heading, name in renamed.items():
            if not isinstance(name, str) or not plain(name):
                cause = "must be a column's name, such as pxe_mac, or a placeholder's"
                raise InvalidProperty(f"columns.{heading}", cause)
        self._renamed = {plain(key): (str(key), name) for key, name in renamed.items()}
        self._power = {plain(key): key for key in (*_POWER, *power_keys)}
        self._used = used
        self._filled = filled

    def is_heading(self, text: str) -> bool:
        if re.search("[,;\t]", text) and plain(text) not in self._renamed:
            return False
        column = self._column(0, text)
        wanted = plain(text) in self._renamed or plain(text) in self._used
        return column.is_ours or wanted or text in dialects.HEADINGS or bool(_nearest(text))

    def resolve(self, table: sheet.Table, *, complete: bool) -> list[Column]:
        """Unless ``complete``, the template has placeholders that are not known yet."""
        headings = table.headings
        found = [self._column(at, text) for at, text in enumerate(headings) if plain(text)]
        for key in sorted(self._renamed.keys() - set(map(plain, headings))):
            cause = f"the sheet has no such heading; it has {', '.join(filter(None, headings))}"
            raise InvalidProperty(f"columns.{self._renamed[key][0]}", cause)
        if complete:
            found = self._translated(found)
        present = {column.name for column in found if column.is_ours}
        first: dict[str, Column] = {}
        mistakes = []
        for column in found:
            used = not column.placeholders.isdisjoint(self._used)
            other = first.setdefault(plain(column.name), column)
            if other is not column and (column.is_ours or used):
                mistakes.append(f"columns {other.heading} and {column.heading} are the same")
            if not complete or used:
                continue
            if meant := self._meant(column, present) or self._holds(column, table, present):
                mistakes.append(
                    f"column {column.heading}: is it {meant}? Say so with columns: "
                    f"{{{column.heading}: {meant}}}, or map it to a name of your own, such as note"
                )
        if complete and "pxe_mac" not in present:
            mistakes += [
                f"column {at + 1} holds MAC addresses, and has no heading; head it pxe_mac"
                for at, text in enumerate(headings)
                if not plain(text) and all(cells.holds_a_mac(it[at]) for it in table.rows.values())
            ]
        if mistakes:
            raise sheet.refusal(*mistakes)
        return found

    def _translated(self, found: list[Column]) -> list[Column]:
        """Another tool's column is ours, unless the template or the sheet says otherwise."""
        known = dialects.translations([column.heading for column in found])
        taken = {*self._filled, *(column.name for column in found if column.is_ours)}
        translated = list(found)
        for at, column in enumerate(found):
            name, heading = known.get(column.heading), plain(column.heading)
            if (
                name
                and name not in taken
                and not (heading in self._renamed or heading in self._used)
            ):
                taken.add(name)
                translated[at] = Column(column.position, column.heading, name, name not in FIELDS)
        return translated

    def _holds(self, column: Column, table: sheet.Table, present: Collection[str]) -> str | None:
        """The column of ours that the sheet lacks, and whose kind of cells this one has."""
        if column.is_ours or plain(column.heading) in self._renamed:
            return None
        values = [value for row in table.rows.values() if (value := row[column.position])]
        if "pxe_mac" not in present and sum(map(cells.holds_a_mac, values)) * 2 > len(values):
            return "pxe_mac"
        has_password = "power_pass" in present or "power_pass" in self._filled
        is_password = values and _PASSWORD.search(plain(column.heading))
        return "power_pass" if is_password and not has_password else None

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
    # The server's own "IP address" is nearly power_address, and must never be taken for it.
    if not re.match("[power]{3}", word):
        known = {key: name for key, name in known.items() if not key.startswith("power")}
    # Every power parameter starts alike, so the rest must be nearer.
    cutoff = 0.85 if word.startswith("power") else 0.75
    close = difflib.get_close_matches(word[:100], known, 1, cutoff)
    return known[close[0]].replace("power_parameters", "power_parameters.KEY") if close else None
