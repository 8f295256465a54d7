"""Entry point of the heat-plugins command.

A subcommand is a module with ``configure(parser)`` and ``run(args) -> exit status``. Only the
chosen one is imported: some need the sandbox extra, and Heat itself is slow to import.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence

from heat_plugins.cli import output
from heat_plugins.core.errors import PluginError

COMMANDS = {
    "demo": ("demo", "run a stack from enlistment to a load balancer in a sandbox"),
    "doctor": ("doctor", "check an installation"),
    "import": ("import_", "write a live MAAS, a Terraform state or a Salt pillar as a template"),
    "machines": ("machines", "show, wait for, or find orphans among MAAS machines"),
    "members": (
        "members",
        "watch a stack's machines, read their logs, and reboot or reinstall them",
    ),
    "plugin-dir": ("plugin_dir", "print the value for plugin_dirs in heat.conf"),
    "sandbox": ("sandbox", "run real OpenStack services on loopback"),
    "simulate": ("simulate", "run the MAAS simulator"),
    "stack": ("stack", "make a stack present or absent, or stop it, and wait"),
    "supervise": ("supervise", "resume stacks whose engine died, and have machines repaired"),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="heat-plugins")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"heat_plugins.cli.{module_name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(words)
    try:
        return int(args.run(args))
    except PluginError as error:
        output.warn(*str(error).split("\n"))
    except KeyboardInterrupt:
        output.warn("interrupted")
    return 1
