"""One cell's value, as a spreadsheet or a person spells it. Each function raises ValueError."""

import re
from typing import Any

from heat_plugins.maas.api import names

_NUMBER = re.compile(r"\d+([.,]\d+)?e[+-]\d+|\d+[.,]\d+(e\d+)?|\d{1,11}|\d{1,3}(,\d{3})+(\.\d+)?")


def text(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool) or not isinstance(cell, str | int):
        raise ValueError("must be text; put it in quotes")
    value = str(cell).strip()
    # A formula that keeps a spreadsheet from reading the value as a number.
    return value[2:-1] if re.fullmatch(r'="[^"]*"', value) else value


def words(cell: Any) -> list[str]:
    items = map(text, cell if isinstance(cell, list) else [cell])
    return [word for item in items for word in re.split(r"[\s,;|]+", item) if word]


def mac(cell: Any) -> str:
    if isinstance(cell, int | float):
        raise ValueError("YAML read this MAC address as a number; put it in quotes")
    if not (value := text(cell)):
        return ""
    bare = value.lower().removeprefix("'").removeprefix("0x")
    groups = re.split(r"\s*[:.\u2010-\u2015-]\s*|\s+", bare)
    if len(groups) == 6 and all(groups):
        groups = [group.zfill(2) for group in groups]
    even = len(set(map(len, groups))) == 1 and len(groups[0]) % 2 == 0
    if even and not (len(groups) == 2 and "." in bare) and (found := names.as_mac("".join(groups))):
        return found
    if _NUMBER.fullmatch(bare):
        raise ValueError(
            f"{value!r} is a MAC address that a spreadsheet has turned into a number; format the "
            "column as text, and enter the address again"
        )
    raise ValueError(f"{value!r} is not a MAC address")
