"""heat-plugins demo"""

import argparse

from heat_plugins.sandbox.demo.tour import Tour
from heat_plugins.sandbox.sandbox import Sandbox


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: argparse.Namespace) -> int:
    with Sandbox.temporary() as sandbox:
        Tour(sandbox).run()
    return 0
