"""heat-plugins plugin-dir"""

import argparse

from heat_plugins import catalog


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: argparse.Namespace) -> int:
    print(catalog.PLUGIN_DIR)
    return 0
