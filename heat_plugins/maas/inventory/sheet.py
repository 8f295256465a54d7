"""CSV text as people save it, a workbook, or a list of maps, as one table.

No error here repeats a cell, as any of them could be a password.
"""

import contextlib
import csv
import dataclasses
import io
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from heat_plugins.core import files
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.listing import first_few
from heat_plugins.core.spelling import plain
from heat_plugins.maas.api import names
from heat_plugins.maas.inventory import workbook
from heat_plugins.maas.inventory.cells import FAILED_FORMULA

MOST_ROWS = 20_000
MISTAKES_SHOWN = 20
#: The header is looked for in this many rows.
HEADER_WITHIN = 100

_DELIMITERS = ",;\t"
#: A byte-order mark, NUL as padding, and what comes along when text is pasted from a web page.
_INVISIBLE = re.compile("[\x00\ufeff\u200b\u200e\u200f\u2060]")
_IPV4 = re.compile(r"\d{1,3}(\.\d{1,3}){3}(/\d{1,2})?")
_TOTALS = ("total", "totals", "grandtotal", "sum", "summe", "gesamt")
_POSITION = re.compile("[1-9][0-9]{0,2}|[A-Z]")
#: How the files of Office 2003 begin, and encrypted ones of any version.
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"

#: A row's number, and its cells.
_Record = tuple[int, list[str]]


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


@dataclasses.dataclass(frozen=True)
class Reading:
    """How to read a sheet."""

    #: Tells the header from a title above it.
    is_heading: Callable[[str], bool]
    #: The keys of the property ``columns``.
    renamed: Sequence[str] = ()
    encoding: str | None = None
    worksheet: str | None = None


def read(inventory: Any, how: Reading) -> Table:
    if isinstance(inventory, str):
        table = _from_file(files.original(inventory), how)
    elif isinstance(inventory, list):
        table = _from_maps(inventory)
    elif isinstance(inventory, Mapping) and isinstance(inventory.get("nodes"), list):
        table = _from_maps(inventory["nodes"])
    else:
        raise refusal("must be CSV text or a workbook, as get_file gives it, or a list of maps")
    if len(table.rows) > MOST_ROWS:
        raise refusal(f"has {len(table.rows):,} rows, and the limit is {MOST_ROWS:,}; split it")
    return table


def _from_file(content: bytes, how: Reading) -> Table:
    if content.startswith(workbook.SIGNATURE):
        return _from_grid(_worksheet(workbook.read(content), how), how)
    if content.startswith(_OLD_WORKBOOK):
        raise refusal("is an .xls workbook, or has a password; save it as plain .xlsx, or as CSV")
    text = _INVISIBLE.sub("", _decoded(content, how.encoding))
    if not re.match(r'\s*(\{\s*"|\[\s*[{\]])', text):
        return _from_text(text, how)
    try:
        return read(json.loads(text), how)
    except json.JSONDecodeError as error:
        raise refusal(f"is not JSON: line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise refusal("is JSON that is nested too deeply") from None


def vet_encoding(name: str | None) -> None:
    try:
        b"a".decode(name or "ascii", "ignore")
    except (LookupError, ValueError):
        cause = f"{name!r} is not a code page, such as cp1252 or shift_jis"
        raise InvalidProperty("inventory_encoding", cause) from None


def _decoded(content: bytes, code_page: str | None) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
    if not code_page:
        raise refusal(
            f"line {line} is not Unicode; save the sheet as CSV UTF-8, or name its code page in "
            "inventory_encoding, such as cp1252 for Excel in Western Europe and the Americas"
        )
    try:
        return content.decode(code_page)
    except ValueError:
        raise InvalidProperty("inventory_encoding", f"the sheet is not in {code_page}") from None


def _worksheet(grids: Mapping[str, workbook.Grid], how: Reading) -> workbook.Grid:
    if how.worksheet:
        if how.worksheet not in grids:
            cause = f"the workbook has no such worksheet; it has {first_few(list(grids), 10)}"
            raise InvalidProperty("inventory_worksheet", cause)
        return grids[how.worksheet]
    filled = {name: grid for name, grid in grids.items() if any(map(any, grid))}

    def lists_machines(grid: workbook.Grid) -> bool:
        known = any(sum(map(how.is_heading, row)) > 1 for row in grid[:HEADER_WITHIN])
        return known or any(names.as_mac(cell) for row in grid[:HEADER_WITHIN] for cell in row)

    likely = [name for name, grid in filled.items() if lists_machines(grid)] or list(filled)
    if likely[1:]:
        raise refusal(
            f"has the worksheets {first_few(likely, 10)}; name one in inventory_worksheet"
        )
    return filled[likely[0]] if likely else []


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


def _from_grid(grid: workbook.Grid, how: Reading) -> Table:
    rows = [[_INVISIBLE.sub("", cell).strip() for cell in row] for row in grid]
    _, start = _find_header({"": rows[:HEADER_WITHIN]}, how)
    records = list(enumerate(rows, 1))[start or 0 :]
    headings = _numbered(records, how) if start is None else records.pop(0)[1]
    # A workbook has no delimiter to misplace, so a cell under no heading is only a remark.
    return _table(headings, [(number, row[: len(headings)]) for number, row in records], None)


def _from_text(text: str, how: Reading) -> Table:
    # Spaces after a closing quote, which the strict reader would refuse.
    lines = list(io.StringIO(re.sub(r'" +(?=[\r\n]|$)', '"', text), newline=""))
    top = {each: [_cells(line, each) for line in lines[:HEADER_WITHIN]] for each in _DELIMITERS}
    delimiter, start = _find_header(top, how)
    records = list(_records(lines[start or 0 :], delimiter, (start or 0) + 1))
    headings = _numbered(records, how) if start is None else records.pop(0)[1]
    table = _table(headings, records, delimiter)
    number, cells = records[-1]
    if number in table.rows and len(cells) < len(table.headings) and text[-1] not in "\r\n":
        raise refusal(
            f"row {number} ends before column {table.headings[len(cells)]}, so the sheet looks cut "
            "short; if it is whole, end it with a line break"
        )
    return table


def _table(header: list[str], records: Iterable[_Record], delimiter: str | None) -> Table:
    headings = [cell.strip() for cell in header]
    while not headings[-1]:
        headings.pop()
    width, rows, mistakes = len(headings), {}, []
    for number, raw in records:
        cells = [cell.strip() for cell in raw]
        if not any(cells) or cells[:width] == headings or _is_comment(cells):
            continue
        if re.match(r"#(?!\d+$)", cells[0]) and not FAILED_FORMULA.fullmatch(cells[0]):
            mistakes.append(
                f"row {number}, column {headings[0]}: starts with #, as if the machine were "
                "commented out; take out the row, or the #"
            )
        elif delimiter and any(cells[width:]):
            mistakes.append(
                f"row {number} has more cells than there are headings; put quotes around a cell "
                f"that holds {delimiter!r}"
            )
        mistakes += [
            f"row {number}, column {heading}: its quotes enclose the next row too"
            for heading, cell in zip(headings, raw, strict=False)
            if delimiter and "\n" in cell and cell.count(delimiter) >= max(width - 1, 1)
        ]
        rows[number] = (cells + [""] * width)[:width]
    if len(rows) > 1 and _is_total(rows[max(rows)], above=rows[min(rows)]):
        del rows[max(rows)]
    if not rows:
        mistakes.append("has headings and no rows; for a group of no machines, write []")
    if mistakes:
        raise refusal(*mistakes)
    return Table(headings, rows)


def _is_total(cells: list[str], above: list[str]) -> bool:
    """Where rows have no addresses, Total could be a hostname."""
    label = plain(next(filter(None, cells)))
    return label in _TOTALS and _is_machine(above) and not _is_machine(cells)


def _is_comment(cells: list[str]) -> bool:
    if FAILED_FORMULA.fullmatch(cells[0]):
        return False
    prose = cells[0].startswith("# ") or (cells[0].startswith("#") and not any(cells[1:]))
    return prose and not _is_machine([cells[0].lstrip("# "), *cells[1:]])


def _records(lines: list[str], delimiter: str, first: int) -> Iterator[_Record]:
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


def _find_header(top: Mapping[str, list[list[str]]], how: Reading) -> tuple[str, int | None]:
    """The delimiter and the row that give the most known headings. ``top`` has the first rows as
    each delimiter would split them. There is no such row if ``columns`` goes by position."""
    if not any(cell.strip(_DELIMITERS) for rows in top.values() for row in rows for cell in row):
        raise refusal("is empty; for a group of no machines, write []")
    widest = max(top, key=lambda delimiter: sum(map(len, top[delimiter])))
    if _goes_by_position(top[widest], how):
        return widest, None
    best, found = (0, 0), None
    for start, delimiter in itertools.product(range(len(top[widest])), top):
        cells = set(top[delimiter][start]) - {""}
        if _is_machine(cells):
            continue
        score = (sum(map(how.is_heading, cells)), len(cells))
        # A title can be one of our words too, but it has no second cell.
        if score[0] > best[0] or (best[1] == 1 and score > best):
            best, found = score, (delimiter, start)
    if found is None:
        raise _no_known_heading(top[widest])
    delimiter, start = found
    for number, row in enumerate(top[delimiter][:start], 1):
        if _is_machine(row):
            raise refusal(
                f"row {number} looks like a machine, but the headings are below it, in row "
                f"{start + 1}; move them to the top"
            )
    return found


def _no_known_heading(rows: list[list[str]]) -> InvalidProperty:
    filled = [(number, row) for number, row in enumerate(rows, 1) if any(row)]
    first = next((at for at, (_, row) in enumerate(filled) if _is_machine(row)), 0)
    if first:
        number, row = filled[first - 1]
        return refusal(
            f"row {number}: none of the headings {first_few(list(filter(None, row)), 12)} is "
            "known; say which is hostname, pxe_mac and power_address with columns"
        )
    return refusal(
        "has no row of headings, such as hostname and pxe_mac, between commas, semicolons or "
        "tabs; give the sheet's text with get_file, and map its own headings with columns, or its "
        "positions, as {1: hostname}"
    )


def _goes_by_position(rows: list[list[str]], how: Reading) -> bool:
    positions = how.renamed and all(map(_POSITION.fullmatch, how.renamed))
    return bool(positions) and not any(set(how.renamed) <= set(row) for row in rows[:1])


def _numbered(records: list[_Record], how: Reading) -> list[str]:
    """Headings for a sheet that has none: each column's number, or the letter that names it."""
    filled = [(number, [it.strip() for it in row]) for number, row in records if any(row)]
    filled = [(number, row) for number, row in filled if not _is_comment(row)]
    if filled[1:] and _is_machine(filled[1][1]) and not _is_machine(filled[0][1]):
        raise refusal(
            f"row {filled[0][0]} looks like a title or headings, and columns goes by position; "
            "take the row out, or map the headings"
        )
    letters = {ord(key) - ord("A") + 1: key for key in how.renamed if key.isalpha()}
    width = max((len(row) for _, row in filled), default=1)
    return [letters.get(position, str(position)) for position in range(1, width + 1)]
