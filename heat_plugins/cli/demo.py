"""heat-plugins demo"""

import argparse
import json
import os

from heat_plugins.cli import arguments
from heat_plugins.core.errors import PluginError
from heat_plugins.sandbox.demo import dashboard
from heat_plugins.sandbox.demo.live import LiveTour
from heat_plugins.sandbox.demo.tour import Tour
from heat_plugins.sandbox.sandbox import Sandbox

_MACHINES = 12
# Three are out of service at a time, and each of the others needs some memory and CPU.
_SIZE = arguments.whole("a number of guests", 4, 50)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--live", action="store_true", help="reinstall guests under real traffic; needs root")
    kind("--dashboard", action="store_true", help="leave Horizon running, with a fleet in mid-roll")
    add("--dir", help="its sandbox (default: $HEAT_PLUGINS_SANDBOX, else .sandbox)")
    add("--machines", type=_SIZE, metavar="N", help=f"how many guests (default {_MACHINES})")
    add("--record", type=argparse.FileType("w"), metavar="FILE", help="save every request as JSON")


def run(args: argparse.Namespace) -> int:
    if not args.live and (args.machines or args.record):
        raise PluginError("--machines and --record go with --live")
    if args.dashboard:
        dashboard.run(Sandbox(args.dir or os.environ.get("HEAT_PLUGINS_SANDBOX") or ".sandbox"))
        return 0
    if args.dir:
        raise PluginError("--dir goes with --dashboard")
    with Sandbox.temporary() as sandbox:
        if not args.live:
            Tour(sandbox).run()
            return 0
        record = LiveTour(sandbox, args.machines or _MACHINES).run()
    if args.record:
        with args.record:
            json.dump(record, args.record)
    return 1 if any(exchange["error"] for exchange in record["exchanges"]) else 0
