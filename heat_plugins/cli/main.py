"""Entry point of the heat-plugins command.

A subcommand is a module with ``configure(parser)`` and ``run(args) -> exit status``. Only the
chosen one is imported: some need an extra, and Heat itself is slow to import. The commands of the
light client have their options in ``usage``, and are imported only to run.
"""

import argparse
import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence

from heat_plugins.cli import output, usage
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
LIGHT = {"members": usage.members, "stack": usage.stack, "supervise": usage.supervise}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        return reporting_errors(lambda: _run(words))
    except ModuleNotFoundError:
        if words[0] in LIGHT or importlib.util.find_spec("heat"):
            raise
        extra = "sandbox" if words[0] in ("demo", "sandbox", "simulate") else "engine"
        output.warn(
            f"{words[0]} needs Heat; run it beside an engine, or install heat-plugins[{extra}]"
        )
        return 1


def _run(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="heat-plugins")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            chosen = f"heat_plugins.cli.{module_name}"
            (LIGHT.get(name) or importlib.import_module(chosen).configure)(command)
    args = parser.parse_args(words)
    return int(importlib.import_module(chosen).run(args))


def reporting_errors(command: Callable[[], int]) -> int:
    try:
        return command()
    except PluginError as error:
        output.warn(*str(error).split("\n"))
    except KeyboardInterrupt:
        output.warn("interrupted")
    return 1
