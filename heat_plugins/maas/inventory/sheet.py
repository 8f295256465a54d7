"""CSV text as people save it, or a list of maps, as one table.

No error here repeats a cell, as any of them could be a password.
"""

import contextlib
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.listing import first_few
from heat_plugins.core.spelling import plain
from heat_plugins.maas.api import names

MOST_ROWS = 20_000
MISTAKES_SHOWN = 20
#: The header is looked for in this many rows.
HEADER_WITHIN = 100

_DELIMITERS = ",;\t"
#: A byte-order mark, and what comes along when text is pasted from a web page.
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u2060]")
_IPV4 = re.compile(r"\d{1,3}(\.\d{1,3}){3}")


@dataclasses.dataclass(frozen=True)
class Table:
    headings: list[str]
    #: A cell for each heading, by the row's number in a spreadsheet. Only a list has other cells
    #: than text.
    rows: dict[int, list[Any]] = dataclasses.field(repr=False)


def listed(mistakes: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(mistakes))
    return first_few(distinct, MISTAKES_SHOWN, ". ", rest=". And {more} more")


def refusal(*mistakes: str) -> InvalidProperty:
    return InvalidProperty("inventory", listed(mistakes))


def read(inventory: Any, is_heading: Callable[[str], bool]) -> Table:
    """``is_heading`` tells the header from a title above it."""
    if isinstance(inventory, str):
        table = _from_text(_INVISIBLE.sub("", inventory), is_heading)
    elif isinstance(inventory, list):
        table = _from_maps(inventory)
    else:
        raise refusal("must be CSV text, as get_file gives it, or a list of maps")
    if len(table.rows) > MOST_ROWS:
        raise refusal(f"has {len(table.rows):,} rows, and the limit is {MOST_ROWS:,}; split it")
    return table


def _from_maps(entries: list[Any]) -> Table:
    headings: dict[str, str] = {}
    rows: dict[int, dict[str, Any]] = {}
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, Mapping) or not entry:
            raise refusal(f"row {number} must be a map of columns, such as hostname and pxe_mac")
        cells = [(plain(key), str(key), value) for key, value in entry.items()]
        if isinstance(power := entry.get("power_parameters"), Mapping):
            cells = [cell for cell in cells if cell[1] != "power_parameters"]
            cells += [(plain(key), f"power_parameters.{key}", it) for key, it in power.items()]
        row = rows[number] = {}
        for key, heading, value in cells:
            if key in row:
                raise refusal(f"row {number} gives {heading} twice")
            headings.setdefault(key, heading)
            row[key] = value
    table = {number: list(map(row.get, headings)) for number, row in rows.items()}
    return Table(list(headings.values()), table)


def _from_text(text: str, is_heading: Callable[[str], bool]) -> Table:
    # Spaces after a closing quote, which the strict reader would refuse.
    lines = list(io.StringIO(re.sub(r'" +(?=[\r\n]|$)', '"', text), newline=""))
    delimiter, start = _find_header(lines, is_heading)
    _refuse_machines_in_title(lines[:start], delimiter)
    records = _records(lines[start:], delimiter, start + 1)
    headings = [cell.strip() for cell in next(records)[1]]
    while not headings[-1]:
        headings.pop()
    width, rows, mistakes, cells = len(headings), {}, [], headings
    for number, raw in records:
        cells = [cell.strip() for cell in raw]
        if not any(cells) or cells[:width] == headings:
            continue
        if any(cells[width:]):
            mistakes.append(
                f"row {number} has more cells than there are headings; put quotes around a cell "
                f"that holds {delimiter!r}"
            )
        mistakes += [
            f"row {number}, column {heading}: its quotes enclose the next row too"
            for heading, cell in zip(headings, raw, strict=False)
            if "\n" in cell and cell.count(delimiter) >= max(width - 1, 1)
        ]
        rows[number] = (cells + [""] * width)[:width]
    if any(cells) and len(cells) < width and not text.endswith(("\n", "\r")):
        mistakes.append(
            f"row {max(rows)} ends before column {headings[len(cells)]}, so the sheet looks cut "
            "short; if it is whole, end it with a line break"
        )
    if not rows:
        mistakes.append("has headings and no rows; for a group of no machines, write []")
    if mistakes:
        raise refusal(*mistakes)
    return Table(headings, rows)


def _records(lines: list[str], delimiter: str, first: int) -> Iterator[tuple[int, list[str]]]:
    """Strictly, as a stray quote would otherwise swallow the rows after it."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = first
    try:
        for cells in reader:
            yield number, [re.sub(r"\r\n?", "\n", cell) for cell in cells]
            number += 1
    except csv.Error:
        raise refusal(
            f"row {number} has a quote that does not close at the end of its cell, or the sheet "
            "is cut short there"
        ) from None


def _cells(line: str, delimiter: str) -> list[str]:
    with contextlib.suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    return []


def _is_machine(cells: Iterable[str]) -> bool:
    return any(names.as_mac(cell) or _IPV4.fullmatch(cell) for cell in cells)


def _find_header(lines: list[str], is_heading: Callable[[str], bool]) -> tuple[str, int]:
    """The delimiter and the line that give the most known headings."""
    best, found = (0, 0), None
    for (start, line), delimiter in itertools.product(
        enumerate(lines[:HEADER_WITHIN]), _DELIMITERS
    ):
        cells = set(_cells(line, delimiter)) - {""}
        if _is_machine(cells):
            continue
        score = (sum(map(is_heading, cells)), len(cells))
        # A title can be one of our words too, but it has no second cell.
        if score[0] > best[0] or (best[1] == 1 and score > best):
            best, found = score, (delimiter, start)
    if found:
        return found
    if not any(line.strip(f"{_DELIMITERS} \r\n") for line in lines):
        raise refusal("is empty; for a group of no machines, write []")
    if all(re.fullmatch(r"([A-Za-z0-9+/=]{4})+\n", line) for line in lines):
        # Heat's client sends a file that is not UTF-8 as base64.
        raise refusal("is not UTF-8 text; save the sheet as CSV UTF-8")
    raise refusal(
        "has no row of headings, such as hostname and pxe_mac, between commas, semicolons or "
        "tabs; give the sheet's text with get_file, and map its own headings with columns"
    )


def _refuse_machines_in_title(lines: list[str], delimiter: str) -> None:
    for number, line in enumerate(lines, 1):
        if _is_machine(_cells(line, delimiter)):
            raise refusal(
                f"row {number} looks like a machine, but the headings are below it, in row "
                f"{len(lines) + 1}; move them to the top"
            )
