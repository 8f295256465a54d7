"""heat-plugins members list|log|reboot|reinstall|replace|approve"""

import argparse
import collections
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from heat_plugins.cli import cloud, output
from heat_plugins.cli.stack import print_failure
from heat_plugins.cli.stacks import resources
from heat_plugins.cli.stacks.operations import Operator
from heat_plugins.cli.stacks.progress import Progress
from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError
from heat_plugins.core.protocol import (
    AWAITING_APPROVAL,
    IN_SERVICE,
    LOG_ATTRIBUTE,
    MEMBERS_ATTRIBUTE,
)

Row = dict[str, Any]

WATCH_INTERVAL = 2.0
BAR_WIDTH = 30
#: An engine notices an approval within a few seconds.
APPROVAL_SECONDS = 60
REQUESTS = {
    "reboot": "drain the members, and switch them off and on",
    "reinstall": "drain the members, wipe them and install them again",
    "replace": "install other machines, then drain and release these",
    "approve": "let the members past before_release",
}


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    listing = commands.add_parser("list", help="each member's phase and last MAAS event")
    log = commands.add_parser("log", help="the log of a member's last install")
    asking = [commands.add_parser(name, help=what) for name, what in REQUESTS.items()]
    for each in (listing, log, *asking):
        each.add_argument("stack", metavar="STACK")
        cloud.add_options(each)
    listing.add_argument("--watch", action="store_true", help="follow until the stack is at rest")
    output.add_format_option(listing)
    log.add_argument("name", metavar="NAME", help="a hostname or a system id")
    for each in asking:
        each.add_argument("names", nargs="+", metavar="NAME", help="hostnames or system ids")
        each.add_argument("-q", "--quiet", action="store_true", help="print no events")


def run(args: argparse.Namespace) -> int:
    heat = cloud.Heat(args)
    stack = heat.require(args.stack)
    path = cloud.path_of(stack)
    if args.action == "log":
        return _print_log(heat, path, args.name)
    if args.action in REQUESTS:
        return _request(heat, path, args)
    if args.watch:
        _watch(heat, path, quiet=args.format == "json")
    rows = [row for _, row in _members(heat, path)] if heat.show(path) else []
    if args.format == "json":
        output.print_json(rows)
    elif not args.watch:
        _print_table(rows)
    return 0


def _members(heat: cloud.Heat, path: str) -> Iterator[tuple[Row, Row]]:
    """Each member, after Heat's record of its resource."""
    for name, resource in resources.deployments(heat, path):
        rows = resources.attribute(heat, resource, MEMBERS_ATTRIBUTE)
        known = resource["resource_type"] in resources.DEPLOYMENTS
        if rows is None and known and not resource["resource_status"].startswith("DELETE"):
            output.warn(f"the engine could not read the members of {name}")
        yield from ((resource, {"resource": name, **row}) for row in rows or ())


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


def _watch(heat: cloud.Heat, path: str, *, quiet: bool) -> None:
    """On a terminal the table is redrawn. Elsewhere each change of phase is a line."""
    phases: dict[str, str] = {}
    while stack := heat.show(path):
        busy = resources.is_busy(heat, stack)
        rows = [row for _, row in _members(heat, path)]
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


def _named(heat: cloud.Heat, path: str, names: list[str]) -> list[tuple[Row, Row]]:
    known = {
        key: (resource, row)
        for resource, row in _members(heat, path)
        for key in (row["hostname"].lower(), row["system_id"])
    }
    for name in names:
        if name.lower() not in known:
            raise PluginError(
                f"the stack has no member {name}; `heat-plugins members list` names them"
            )
    return [known[name.lower()] for name in names]


def _print_log(heat: cloud.Heat, path: str, name: str) -> int:
    [(resource, row)] = _named(heat, path, [name])
    reply = resources.attribute(heat, resource, LOG_ATTRIBUTE + row["system_id"])
    if reply is None or "error" in reply:
        cause = reply["error"] if reply else "the engine could not reach MAAS"
        raise PluginError(f"cannot read the log of {name}: {cause}")
    if not reply["log"]:
        output.warn(f"MAAS has no log of {name} yet")
    for line in reply["log"].splitlines():
        output.print_line(output.printable(line))
    return 0


def _request(heat: cloud.Heat, path: str, args: argparse.Namespace) -> int:
    """Every name is looked up first. Then each resource gets one request, one after another."""
    named, progress = _named(heat, path, args.names), Progress(heat, args.quiet)
    operator = Operator(heat, progress, args.stack, WATCH_INTERVAL, dry_run=False)
    for name, resource in {row["resource"]: each for each, row in named}.items():
        ids = [row["system_id"] for _, row in named if row["resource"] == name]
        request = {"action": args.action, "machines": ids}
        if args.action == "approve":
            resources.signal(heat, resource, request)
            _await_approved(heat, path, ids)
            continue
        try:
            outcome = operator.request(resource, request)
        finally:
            progress.clear()
        if outcome.failed:
            print_failure(outcome)
            return 1
    for _, row in named:
        output.print_line(f"{args.action} {row['hostname']}: done")
    return 0


def _await_approved(heat: cloud.Heat, path: str, system_ids: list[str]) -> None:
    end = clock.now() + APPROVAL_SECONDS
    while waiting := [
        row["hostname"]
        for _, row in _members(heat, path)
        if row["system_id"] in system_ids and row["phase"] == AWAITING_APPROVAL
    ]:
        if clock.now() >= end:
            raise PluginError(f"{waiting[0]} is approved, but no engine is working on its stack")
        clock.sleep(WATCH_INTERVAL)
