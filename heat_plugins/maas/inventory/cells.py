"""One cell's value, as a spreadsheet or a person spells it. Each function raises ValueError."""

import ipaddress
import re
from typing import Any

from heat_plugins.maas.api import names

_NUMBER = re.compile(r"\d+([.,]\d+)?e[+-]\d+|\d+[.,]\d+(e\d+)?|\d{1,11}|\d{1,3}(,\d{3})+(\.\d+)?")
#: What a spreadsheet shows in place of a formula's result.
FAILED_FORMULA = re.compile(r"#(N/A|NV|[A-Z/0]{3,12}[!?])|Err:\d{3}")
#: What people write in a cell that they cannot fill yet. Each would pass for a hostname.
_NOT_KNOWN = {"na", "n/a", "nan", "none", "null", "tba", "tbc", "tbd", "todo", "unknown", "dhcp"}
_HOST = re.compile(r"(?![\d.]+$)\w[\w-]*(\.\w[\w-]*)*\.?", re.ASCII)
_ADDRESS = re.compile(r"(\w+://)?(.*@)?(?P<host>\[[^\]]+\]|[^:/]+)(:\d{1,5})?(?P<path>/\S*)?")


def text(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool) or not isinstance(cell, str | int):
        raise ValueError("must be text; put it in quotes")
    value = str(cell).strip()
    if FAILED_FORMULA.fullmatch(value):
        raise ValueError("is a formula that has no result; mend it, and save the sheet again")
    # A formula that keeps a spreadsheet from reading the value as a number.
    return value[2:-1] if re.fullmatch(r'="[^"]*"', value) else value


def words(cell: Any) -> list[str]:
    items = map(text, cell if isinstance(cell, list) else [cell])
    return [word for item in items for word in re.split(r"[\s,;|]+", item) if word]


def bmc_address(value: str) -> str:
    """Without the prefix length that NetBox adds. The error never repeats the value."""
    bare = re.sub(r"/\d{1,3}$", "", value)
    if _is_ip(bare):
        return bare
    found = _ADDRESS.fullmatch(value)
    if found and value.lower() not in _NOT_KNOWN:
        host = found["host"].strip("[]")
        if _is_ip(host) or _HOST.fullmatch(host):
            return value
    raise ValueError("is not an IP address, a host name or a URL")


def _is_ip(value: str) -> bool:
    try:
        ipaddress.ip_address(value)
    except ValueError:
        return False
    return True


def first_mac(cell: Any) -> str:
    """Of a list, which may also be Ironic's list of ports."""
    if isinstance(cell, list):
        cell = next((it.get("address") if isinstance(it, dict) else it for it in cell), None)
    if isinstance(cell, str) and all(map(names.as_mac, found := words(cell))):
        cell = next(iter(found), "")
    return mac(cell)


def holds_a_mac(cell: Any) -> bool:
    """Twelve digits with nothing between them are as likely to be a serial number."""
    try:
        return bool(first_mac(cell)) and not str(cell).isdigit()
    except ValueError:
        return False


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
