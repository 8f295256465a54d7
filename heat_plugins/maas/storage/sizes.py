"""Sizes as people type them: G is 10^9, GiB is 2^30, and a bare number is bytes."""

import fractions
import re

#: MAAS aligns partitions and volumes to this, and makes none smaller.
ALIGNMENT = 4 * 2**20
LARGEST = 10**18

_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) ?(?:([kmgtp])(i)?)?b?", re.I | re.ASCII)


def parse(text: str) -> int:
    """Bytes. Raises ValueError."""
    found = _SIZE.fullmatch(text.strip())
    if not found:
        raise ValueError(f"{text!r} is not a size; write it like 500M, 1.5T or 40GiB")
    number, prefix, binary = found.groups()
    power = "kmgtp".index(prefix.lower()) + 1 if prefix else 0
    size = int(fractions.Fraction(number) * (1024 if binary else 1000) ** power)
    if size < ALIGNMENT:
        hint = "" if prefix else "; a number without a unit is bytes"
        raise ValueError(f"{text!r} is below MAAS's least size, 4MiB{hint}")
    if size > LARGEST:
        raise ValueError(f"{text!r} is above the limit of 1000P")
    return size


def spell(size: int) -> str:
    """To four figures, for messages."""
    power = min((len(str(size)) - 1) // 3, 5)
    return f"{size / 1000**power:.4g}{'BKMGTP'[power]}"
