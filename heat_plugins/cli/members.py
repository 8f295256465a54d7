"""heat-plugins members list|log|reboot|reinstall|replace|approve|readmit"""

import argparse
import collections
import shutil
import sys
from typing import Any

from heat_plugins.cli import arguments, cloud, output, terminal
from heat_plugins.client import api, asking, resources
from heat_plugins.client.members import Members, Row
from heat_plugins.core import clock
from heat_plugins.core.protocol import IN_SERVICE

WATCH_INTERVAL = 2.0
BAR_WIDTH = 30
#: The requests that take time, and have a plan.
STEPS = ("reboot", "reinstall", "replace")
REQUESTS = {
    "reboot": "drain the members, and switch them off and on",
    "reinstall": "drain the members, wipe them and install them again",
    "replace": "install other machines, then drain and release these",
    "approve": "let the members past before_release",
    "readmit": "let machines that remove once named be picked again",
}


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    listing = commands.add_parser("list", help="each member's phase and last MAAS event")
    log = commands.add_parser("log", help="the log of a member's last install")
    asked = {name: commands.add_parser(name, help=what) for name, what in REQUESTS.items()}
    for each in (listing, log, *asked.values()):
        each.add_argument("stack", metavar="STACK")
        each.add_argument(
            "--resource",
            metavar="NAME",
            help="only this resource, as `members list` names it, or those inside it",
        )
        each.set_defaults(usage_error=each.error)
        cloud.add_options(each)
    listing.add_argument("--watch", action="store_true", help="follow until the stack is at rest")
    output.add_format_option(listing)
    log.add_argument("name", metavar="NAME", help="a hostname or a system id")
    for name, each in asked.items():
        count = "*" if name in STEPS else "+"
        each.add_argument("names", nargs=count, metavar="NAME", help="hostnames or system ids")
        each.add_argument("-q", "--quiet", action="store_true", help="print no events")
    for each in (asked[name] for name in STEPS):
        each.add_argument("--all", action="store_true", help="every member, in place of names")
        each.add_argument(
            "--timeout",
            type=arguments.whole("a number of seconds", 60, 30 * 86400),
            metavar="SECONDS",
            help="for each resource's request (default: the stack's timeout)",
        )
        each.add_argument("--dry-run", action="store_true", help="only say what would be done")


def run(args: argparse.Namespace) -> int:
    if args.action in STEPS and bool(args.names) == args.all:
        args.usage_error("give either names or --all")
    heat = cloud.heat(args)
    members = Members(heat, api.path_of(heat.require(args.stack)), args.resource)
    actions = {"list": _list, "log": _print_log, "approve": _approve, "readmit": _readmit}
    return actions.get(args.action, _ask)(members, args)


def _list(members: Members, args: argparse.Namespace) -> int:
    if args.watch:
        _watch(members, quiet=args.format == "json")
    rows = members.rows() if members.heat.show(members.path) else []
    if args.format == "json":
        output.print_json(rows)
    elif not args.watch:
        _print_table(rows)
    return 0


def _print_table(rows: list[Row]) -> None:
    def age(seconds: int | None) -> str:
        if seconds is None:
            return ""
        units = ((86400, "d"), (3600, "h"), (60, "min"))
        size, unit = next((each for each in units if seconds >= 2 * each[0]), (1, "s"))
        return f"{seconds // size} {unit}"

    output.print_table(
        ("RESOURCE", "MEMBER", "PHASE", "FOR", "ADDRESS", "LAST EVENT"),
        (
            (
                r["resource"],
                r["hostname"],
                r["phase"],
                age(r["seconds"]),
                r["first_address"],
                r["last_event"],
            )
            for r in rows
        ),
    )


def _watch(members: Members, *, quiet: bool) -> None:
    """On a terminal the table is redrawn. Elsewhere each change of phase is a line."""
    heat, path = members.heat, members.path
    phases: dict[str, str] = {}
    while stack := heat.show(path):
        busy = resources.is_busy(heat, stack) or bool(asking.running(heat, path))
        rows = members.rows()
        if not quiet and sys.stdout.isatty():
            _draw(stack, rows)
        for row in () if quiet or sys.stdout.isatty() else rows:
            if phases.get(row["system_id"]) != row["phase"]:
                phases[row["system_id"]] = row["phase"]
                output.print_line(output.one_line("{resource}: {hostname} {phase}".format_map(row)))
        if not busy:
            return
        clock.sleep(WATCH_INTERVAL)


def _draw(stack: dict[str, Any], rows: list[Row]) -> None:
    counts = collections.Counter(row["phase"] for row in rows)
    filled = BAR_WIDTH * counts[IN_SERVICE] // max(len(rows), 1)
    totals = ", ".join(f"{count} {phase}" for phase, count in counts.most_common())
    print("\x1b[H\x1b[J", end="")
    output.print_line(f"[{'#' * filled:{BAR_WIDTH}}] {stack['stack_status']}: {totals}")
    room = max(shutil.get_terminal_size().lines - 3, 1)
    # Where not all fit, those that are being worked on come first.
    if len(rows) > room:
        rows = sorted(rows, key=lambda row: row["phase"] == IN_SERVICE)[:room]
    _print_table(rows)


def _print_log(members: Members, args: argparse.Namespace) -> int:
    if not (log := members.log(args.name)):
        output.warn(f"MAAS has no log of {args.name} yet")
    for line in log.splitlines():
        output.print_line(output.printable(line))
    return 0


def _ask(members: Members, args: argparse.Namespace) -> int:
    """Every name is looked up first. Then each resource gets one request, one after another."""
    wiping = args.action != "reboot"
    chosen = members.everyone(wiping=wiping) if args.all else members.named(args.names)
    options = {"timeout": args.timeout}
    if args.dry_run:
        plan = members.plan(chosen, args.action, **options)
        for line in plan.text():
            output.print_line(output.printable(line))
        return int(plan.refusal is not None)
    heat, path = members.heat, members.path
    progress, failed = terminal.PrintedProgress(heat, args.quiet), False
    for each in chosen:
        left = set(each.members)
        if not failed:
            details = each.request(args.action, **options)
            try:
                ended = asking.carry_out(heat, progress, path, each.resource, details)
            finally:
                progress.clear()
            if failed := not ended or ended["result"] != "complete":
                unknown = "its resource was deleted, or has had another request since"
                output.warn(f"{each.name}: {ended['reason'] if ended else unknown}")
            left = left.intersection(ended["not_done"]) if ended else left
        for system_id, name in each.members.items():
            output.print_line(
                f"{args.action} {name}: {'not done' if system_id in left else 'done'}"
            )
    return int(failed)


def _approve(members: Members, args: argparse.Namespace) -> int:
    for each in members.named(args.names):
        members.approve(each)
        for name in each.members.values():
            output.print_line(f"approve {name}: done")
    return 0


def _readmit(members: Members, args: argparse.Namespace) -> int:
    for name in args.names:
        members.readmit(name)
        output.print_line(f"readmit {name}: done")
    return 0
