"""Types for the numbers that options take."""

import argparse
import re
from collections.abc import Callable


def whole(what: str, least: int, most: int) -> Callable[[str], int]:
    """``what`` completes "is not", as in "a number of machines"."""

    def number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not {what}, {least} to {most}")
        return int(text)

    return number


def seconds(least: float, most: int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (re.fullmatch(r"[0-9]*\.?[0-9]+", text) and least <= float(text) <= most):
            cause = f"{text!r} is not a number of seconds, {least:g} to {most}"
            raise argparse.ArgumentTypeError(cause)
        return float(text)

    return number
