"""heat-plugins plugin-dir"""

import argparse
from pathlib import Path

from heat_plugins import entry


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def plugin_dir() -> Path:
    return Path(entry.__file__).resolve().parent


def run(args: argparse.Namespace) -> int:
    print(plugin_dir())
    return 0
