"""Each row of an inventory as the properties of one Machine, checked without asking MAAS."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.properties import Properties
from heat_plugins.core.secrets import holds_a_secret, names_a_secret
from heat_plugins.core.spelling import plain
from heat_plugins.maas.enlistment import properties, tags
from heat_plugins.maas.enlistment.bmc import ADDRESSED, SLOTS, Bmc
from heat_plugins.maas.enlistment.settings import MAC_IS_NEEDED, Settings, needs_mac
from heat_plugins.maas.inventory import cells, columns, dialects, sheet
from heat_plugins.maas.inventory.columns import Column
from heat_plugins.maas.network import spec as network_spec
from heat_plugins.maas.storage import spec as storage_spec

#: The group's properties that may hold a placeholder.
TEMPLATED = (
    *("hostname", "domain", "architecture", "power_type", "power_parameters", "zone", "pool"),
    *("tags", "description", "min_hwe_kernel", "storage", "interfaces"),
)
#: The properties without which the rows cannot be read.
READ_WITH = ("inventory", "columns", "inventory_encoding", "inventory_worksheet")
#: Two hex digits between percent signs are part of a URL.
_PLACEHOLDER = re.compile(r"%(?![0-9A-F]{2}%)([^\W\d][\w.-]*)%")
_QUOTED = re.compile(r"""(?<!\w)('.*'|".*")""")


@dataclasses.dataclass(frozen=True, eq=False)
class Row:
    #: Its place in the sheet, or 0 for the one row that a Machine stands for.
    number: int
    #: Machine's properties and ``interfaces``, and those of them that the user gives.
    wanted: Properties = dataclasses.field(repr=False)
    given: Properties = dataclasses.field(repr=False)
    #: The heading of the column that a property or a power parameter came from.
    sources: Mapping[str, str]
    #: Its password cell is empty, so the password may have slipped into another.
    is_suspect: bool
    #: Its other cells, for a deployment's ``vars``.
    variables: Mapping[str, str] = dataclasses.field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return self.hostname or self.mac or (f"row {self.number}" if self.number else "a machine")

    @property
    def hostname(self) -> str | None:
        return (self.wanted["hostname"] or "").strip().partition(".")[0] or None

    @property
    def mac(self) -> str | None:
        return self.wanted["pxe_mac"]

    @property
    def bmc(self) -> str | None:
        """Its BMC's address and its place behind it, without any login."""
        power = self.wanted["power_parameters"] or {}
        address = re.sub(r"^\w+://|.*@|/+$", "", str(power.get("power_address") or "")).lower()
        slots = [f"{key}={power[key]}" for key in SLOTS if power.get(key)]
        return " ".join([address, *slots]) if address else None

    @property
    def power_at(self) -> Bmc | None:
        """For the drivers whose address and slots are known to name one server."""
        known = self.wanted["power_type"] in ADDRESSED
        return Bmc.of(self.wanted["power_parameters"]) if known else None

    def mistake(self, name: str, cause: str) -> str:
        """``name`` is a property, with or without the path into it, or a power parameter."""
        if not self.number:
            return f"{name}: {cause}"
        heading = self.sources.get(name) or self.sources.get(re.split(r"[.\[]", name)[0])
        if heading and name.startswith(("storage", "interfaces")):
            cause = f"{name}: {cause}"
        if self.is_suspect:
            cause = _QUOTED.sub("(not shown)", cause)
        return f"row {self.number}, {f'column {heading}' if heading else name}: {cause}"

    def explain(self, error: Exception) -> str:
        if not self.number:
            return str(error)
        if isinstance(error, InvalidProperty):
            return self.mistake(error.name.removeprefix("power_parameters."), error.cause)
        return f"row {self.number}: {error}"


def parse(props: Properties, given: Collection[str] = ()) -> list[Row]:
    """Raises one error for all the mistakes. ``given`` names the properties in the template.

    At validation, a property whose value is not known yet is absent.
    """
    complete = props.keys() >= set(TEMPLATED)
    used = {plain(name): (where, name) for where, name in _placeholders(props)}
    filled = {where.removeprefix("power_parameters.") for where, _ in _placeholders(props)}
    renamed, power = props["columns"] or {}, props.get("power_parameters") or {}
    headings = columns.Headings(renamed, power, used, filled)
    encoding, worksheet = props["inventory_encoding"], props["inventory_worksheet"]
    sheet.vet_encoding(encoding)
    how = sheet.Reading(headings.is_heading, list(map(str, renamed)), encoding, worksheet)
    table = sheet.read(props["inventory"], how)
    if not table.rows:
        return []
    found = headings.resolve(table, complete=complete)
    reader = _Reader(props, given, found, complete)
    rows = [
        reader.row(number, dialects.respelled(table.headings, values))
        for number, values in table.rows.items()
    ]
    if reader.mistakes:
        raise sheet.refusal(*reader.mistakes)
    return rows


def _fill(value: Any, where: str, lookup: Callable[[str, str], str]) -> Any:
    """Replace each placeholder by ``lookup(where, name)``. A cell is never read as a template."""
    if isinstance(value, list):
        return [_fill(item, where, lookup) for item in value]
    if isinstance(value, Mapping):
        return {key: _fill(item, f"{where}.{key}", lookup) for key, item in value.items()}
    if not isinstance(value, str) or "%" not in value:
        return value
    # A password may have percent signs of its own.
    if _is_secret(where) and not _PLACEHOLDER.fullmatch(value):
        return value
    return _PLACEHOLDER.sub(lambda match: lookup(where, match[1]), value)


def _is_secret(where: str) -> bool:
    name, _, key = where.partition(".")
    return name == "power_parameters" and names_a_secret(key)


def _placeholders(props: Properties) -> list[tuple[str, str]]:
    """Each with the path of the property that holds it."""
    found = []

    def note(where: str, name: str) -> str:
        found.append((where, name))
        return ""

    for name in TEMPLATED:
        _fill(props.get(name), name, note)
    return found


class _Reader:
    def __init__(
        self, props: Properties, given: Collection[str], found: list[Column], complete: bool
    ) -> None:
        self.mistakes: list[str] = []
        self._complete = complete
        self._defaults = {key: props.get(key) for key in (*properties.PROPERTIES, "interfaces")}
        self._given = {key for key in given if key in self._defaults}
        self._ours = [column for column in found if column.is_ours]
        self._by_name = {name: column for column in found for name in column.placeholders}
        self._secret = {column for column in found if column.is_secret}
        #: The first row with each value that no two rows may share.
        self._taken: dict[tuple[str, str], int] = {}
        placeholders = _placeholders(props)
        self._templated = {where.partition(".")[0] for where, _ in placeholders}
        self._vet_placeholders(placeholders)
        shared = [column for column in found if column not in self._secret]
        self._variables = {name: column for column in shared if (name := column.variable)}
        for name, check in _CHECKS.items():
            if name not in self._templated and self._defaults[name]:
                check({name: self._defaults[name]})

    def _vet_placeholders(self, placeholders: list[tuple[str, str]]) -> None:
        for where, name in placeholders:
            column = self._by_name.get(plain(name))
            if column is None:
                shown = "its placeholder" if _is_secret(where) else f"%{name}%"
                raise InvalidProperty(where, f"{shown} is not a column of the inventory")
            if _is_secret(where):
                self._secret.add(column)
        for where, name in placeholders:
            if self._by_name[plain(name)] in self._secret and not _is_secret(where):
                cause = f"%{name}% holds a secret, which only a key such as power_pass may take"
                raise InvalidProperty(where, cause)

    def row(self, number: int, values: list[Any]) -> Row:
        sources: dict[str, str] = {}
        suspect = any(not values[column.position] for column in self._secret)
        row = Row(number, dict(self._defaults), {}, sources, suspect, self._shared(values))
        #: The cause, by the heading of each cell that cannot be used.
        unreadable: dict[str, str] = {}
        own: dict[str, Any] = {}
        power: dict[str, Any] = {}
        for column in self._ours:
            try:
                if value := _read(column, values[column.position]):
                    (power if column.is_power else own)[column.name] = value
                if value or not self._defaults.get(column.name):
                    sources[column.name] = column.heading
            except ValueError as error:
                unreadable[column.heading] = str(error)

        def lookup(where: str, name: str) -> str:
            column, (top, _, key) = self._by_name[plain(name)], where.partition(".")
            if key in power if top == "power_parameters" else top in own and top != "tags":
                return ""  # The row has a value of its own.
            sources.setdefault(key if top == "power_parameters" else top, column.heading)
            try:
                if not (value := cells.text(values[column.position])) and top != "description":
                    raise ValueError(f"is empty, and {where} needs it")
            except ValueError as error:
                unreadable[column.heading], value = str(error), ""
            return value

        wanted = row.wanted
        wanted |= {name: _fill(wanted[name], name, lookup) for name in self._templated}
        all_tags = list(dict.fromkeys([*(wanted["tags"] or []), *own.get("tags", [])]))
        wanted |= own | {"tags": all_tags}
        # MAAS refuses any parameter for a machine without a BMC.
        manual = wanted["power_type"] == "manual"
        wanted["power_parameters"] = {} if manual else (wanted["power_parameters"] or {}) | power
        self.mistakes += _clean_bmc_address(row, skip=unreadable)
        given = {*self._given, *own, "power_parameters"}
        row.given.update({key: wanted[key] for key in given})
        for heading, cause in unreadable.items():
            self.mistakes.append(dataclasses.replace(row, sources={"": heading}).mistake("", cause))
        self.mistakes += [*self._invalid(row, skip=unreadable), *self._repeated(row)]
        if not unreadable:
            self.mistakes += self._lacking(row)
        return row

    def _shared(self, values: list[Any]) -> dict[str, str]:
        """A cell that holds no text, such as #N/A, counts as empty."""
        found = dict.fromkeys(self._variables, "")
        for name, column in self._variables.items():
            with contextlib.suppress(ValueError):
                found[name] = cells.text(values[column.position])
        return {name: value for name, value in found.items() if not holds_a_secret(value)}

    def _invalid(self, row: Row, skip: Collection[str]) -> Iterator[str]:
        for name, check in _CHECKS.items():
            varies = row.wanted[name] != self._defaults[name] or name in self._templated
            if varies and row.sources.get(name) not in skip:
                # A hostname's suffix must agree with the domain.
                beside = {"domain": row.wanted["domain"]} if name == "hostname" else {}
                try:
                    check({name: row.wanted[name], **beside})
                except InvalidProperty as error:
                    yield row.explain(error)

    def _lacking(self, row: Row) -> Iterator[str]:
        if row.mac or not self._complete:
            return
        if not row.hostname:
            yield row.mistake("pxe_mac", "is empty, and the row has no hostname either")
        elif row.wanted["if_exists"] == IfExists.FAIL and needs_mac(row.wanted["power_type"]):
            yield row.mistake("pxe_mac", MAC_IS_NEEDED)

    def _repeated(self, row: Row) -> Iterator[str]:
        unique = [
            ("pxe_mac", "MAC address", row.mac),
            ("hostname", "hostname", row.hostname),
            ("power_address", "BMC", row.bmc if self._complete else None),
            *(
                ("interfaces", "static address", link.get("ip_address"))
                for interface in row.wanted["interfaces"] or []
                for link in (interface or {}).get("links") or []
                if link
            ),
        ]
        for name, what, value in unique:
            first = value and self._taken.setdefault((name, value.lower()), row.number)
            if first and first != row.number:
                yield row.mistake(name, f"repeats the {what} of row {first}")


def _clean_bmc_address(row: Row, skip: Collection[str]) -> list[str]:
    """Returns the mistake, if there is one. MAAS takes any text, and fails when it dials it."""
    power, source = row.wanted["power_parameters"], row.sources.get("power_address")
    address = power.get("power_address")
    if address and source and source not in skip and row.wanted["power_type"] in ADDRESSED:
        try:
            power["power_address"] = cells.bmc_address(str(address))
        except ValueError as error:
            return [row.mistake("power_address", str(error))]
    return []


def _read(column: Column, cell: Any) -> Any:
    if column.name == "pxe_mac":
        several = column.heading in dialects.LISTS_OF_MACS
        return cells.first_mac(cell) if several else cells.mac(cell)
    if column.name in ("tags", "workaround_flags"):
        return cells.words(cell)
    value = cells.text(cell)
    if column.name in dialects.VALUES:
        return dialects.VALUES[column.name].get(value.lower(), value.lower())
    return value


#: Each takes a map with that one property, and raises InvalidProperty.
_CHECKS: dict[str, Callable[[Properties], object]] = {
    **dict.fromkeys(TEMPLATED, Settings.parse),
    "tags": lambda props: tags.vet(props["tags"]),
    "storage": lambda props: storage_spec.parse(props["storage"]),
    "interfaces": lambda props: network_spec.parse(props["interfaces"]),
}
