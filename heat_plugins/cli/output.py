"""What commands print: tables for people, JSON for programs."""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import prettytable


def add_format_option(parser: argparse.ArgumentParser, *more: str) -> None:
    parser.add_argument(
        "-f", "--format", choices=("table", "json", *more), default="table", help="default: table"
    )


def print_line(line: str = "") -> None:
    """A reader that has seen enough, such as ``head``, is no failure."""
    try:
        print(line, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def warn(*lines: str) -> None:
    print("heat-plugins:", "\n".join(map(printable, lines)).strip(), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print_line(json.dumps(document, indent=2))


def one_line(value: Any) -> str:
    """A value as text that cannot move a terminal's cursor. Services pass on what users wrote."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return printable(text).strip()


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Under cron the locale may be unable to spell a name.
    encoding = sys.stdout.encoding or "utf-8"
    table = prettytable.PrettyTable(header=False, border=False, padding_width=0)
    for row in (headings, *rows):
        cells = (one_line(cell).encode(encoding, "backslashreplace") for cell in row)
        table.add_row([cell.decode(encoding) for cell in cells])
    table.align = "l"
    for line in table.get_string(right_padding_width=2).split("\n"):
        print_line(line.rstrip())
