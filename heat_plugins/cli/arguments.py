"""What several commands take: the cloud, and numbers."""

import argparse
import contextlib
from collections.abc import Callable


def add_cloud_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--os-cloud",
        metavar="NAME",
        help="an entry of clouds.yaml (default: OS_CLOUD, or else the other OS_* variables)",
    )


def whole(what: str, least: int, most: int) -> Callable[[str], int]:
    """``what`` completes "is not", as in "a number of machines"."""

    def number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not {what}, {least} to {most}")
        return int(text)

    return number


def seconds(least: float, most: int) -> Callable[[str], float]:
    def number(text: str) -> float:
        with contextlib.suppress(ValueError):
            if least <= (value := float(text)) <= most:
                return value
        cause = f"{text!r} is not a number of seconds, {least:g} to {most}"
        raise argparse.ArgumentTypeError(cause)

    return number


SIMULATED_MACHINES = whole("a number of machines", 0, 60_000)
