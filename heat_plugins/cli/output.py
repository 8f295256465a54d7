"""What commands print: tables for people, JSON for programs."""

import argparse
import json
import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f", "--format", choices=("table", "json"), default="table", help="default: table"
    )


def print_line(line: str = "") -> None:
    """A reader that has seen enough, such as ``head``, is no failure."""
    try:
        print(line, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def print_json(document: Any) -> None:
    print_line(json.dumps(document, indent=2))


def one_line(value: Any) -> str:
    """A value as text that cannot move a terminal's cursor. Services pass on what users wrote."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return printable(text).strip()


def printable(text: str) -> str:
    return "".join(" " if unicodedata.category(each) == "Cc" else each for each in text)


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(each) else 2 if unicodedata.east_asian_width(each) in "WF" else 1
        for each in text
    )


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [[one_line(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    # Under cron the locale may be unable to spell a name.
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        cells = (
            cell + " " * (wide - _width(cell)) for cell, wide in zip(line, widths, strict=True)
        )
        print_line("  ".join(cells).rstrip().encode(encoding, "backslashreplace").decode(encoding))
