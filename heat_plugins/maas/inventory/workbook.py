"""The worksheets of an .xlsx file, with each cell as the text that a spreadsheet shows."""

import datetime
import functools
import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from heat_plugins.core.errors import InvalidProperty

SIGNATURE = b"PK\x03\x04"
LARGEST_UNPACKED = 32 * 2**20
#: Empty cells count too, and so does each row.
MOST_CELLS = 1_500_000
#: Stands for a formula that no program has calculated, as #N/A does for one that failed.
UNCALCULATED = "#UNCALCULATED!"

Grid = list[list[str]]

_FORMULA = re.compile(rb"<(\w+:)?f[ >]")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')


def _refusal(cause: str) -> InvalidProperty:
    return InvalidProperty("inventory", cause)


@functools.lru_cache(maxsize=2)
def read(content: bytes) -> dict[str, Grid]:
    """The visible worksheets, by name. One operation reads its inventory several times."""
    try:
        # openpyxl refuses XML entities, which can expand without bound, only with defusedxml.
        import defusedxml  # noqa: F401
        import openpyxl  # noqa: F401
    except ModuleNotFoundError as error:
        cause = f"is a workbook, and this engine lacks the Python package {error.name}"
        raise _refusal(cause) from None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # No more than a part's stated size is ever unpacked.
            if sum(part.file_size for part in archive.infolist()) > LARGEST_UNPACKED:
                limit = f"{LARGEST_UNPACKED // 2**20} MiB"
                raise _refusal(f"unpacks to more than {limit}; save the sheet by itself, or as CSV")
            return _Workbook(content, archive).grids()
    except InvalidProperty:
        raise
    except Exception:
        # openpyxl lets through whatever a damaged part raises, and the text may quote a cell.
        raise _refusal("is not an .xlsx workbook, or is damaged; save it as .xlsx or CSV") from None


class _Workbook:
    def __init__(self, content: bytes, archive: zipfile.ZipFile) -> None:
        self._content = content
        self._archive = archive
        self._room = MOST_CELLS

    def grids(self) -> dict[str, Grid]:
        sheets = self._open(values=True).worksheets
        return {it.title: self._grid(it) for it in sheets if it.sheet_state == "visible"}

    def _open(self, *, values: bool) -> Any:
        import openpyxl

        file = io.BytesIO(self._content)
        return openpyxl.load_workbook(file, read_only=True, data_only=values, keep_links=False)

    def _spend(self, cells: int) -> None:
        self._room -= cells
        if self._room < 0:
            raise _refusal(f"has more than {MOST_CELLS:,} cells; save the sheet as CSV")

    def _rows(self, worksheet: Any) -> Iterator[Any]:
        # Some programs state a size that is too small, and the rows after it would be lost.
        worksheet.reset_dimensions()
        for row in worksheet.iter_rows():
            self._spend(1 + len(row))
            yield row

    def _grid(self, worksheet: Any) -> Grid:
        source = self._archive.read(worksheet._worksheet_path)
        formulas = set()
        if _FORMULA.search(source):
            rows = self._rows(self._open(values=False)[worksheet.title])
            formulas = {(it.row, it.column) for row in rows for it in row if it.data_type == "f"}
        grid = [[_text(cell, formulas) for cell in row] for row in self._rows(worksheet)]
        for letters, first, last in _MERGED.findall(source):
            column = functools.reduce(lambda number, it: number * 26 + it - 64, letters, 0) - 1
            self._fill_down(grid[int(first) - 1 : int(last)], column)
        return grid

    def _fill_down(self, rows: Grid, column: int) -> None:
        """A cell that is merged over several rows holds for each of them."""
        self._spend(len(rows) * (column + 1))
        if rows and column < len(rows[0]):
            for row in filter(any, rows[1:]):
                row += [""] * (column + 1 - len(row))
                row[column] = rows[0][column]


def _text(cell: Any, formulas: set[tuple[int, int]]) -> str:
    value = cell.value
    if value is None:
        place = (getattr(cell, "row", 0), getattr(cell, "column", 0))
        return UNCALCULATED if place in formulas and cell.data_type == "n" else ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if value != int(value):
            return f"{value:.15g}"
        # The format 00 shows unit 1 as 01.
        padded = re.fullmatch("0{1,32}", cell.number_format or "")
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
