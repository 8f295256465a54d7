"""heat-plugins members list|log|reboot|reinstall|replace|hold|unhold|approve|readmit"""

import argparse
import collections
import shutil
import sys
from typing import Any

from heat_plugins.cli import ansible, cloud, output, terminal, usage
from heat_plugins.client import asking, resources
from heat_plugins.client.members import Members, Row
from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError
from heat_plugins.core.status import Wait

WATCH_INTERVAL = 2.0
BAR_WIDTH = 30
HEADINGS = (
    *("RESOURCE", "MEMBER", "PHASE", "FOR", "HEALTH", "UP TO DATE", "WAITING FOR", "ADDRESS"),
    "NOTE",
)


def run(args: argparse.Namespace, connect: cloud.Connect = cloud.heat) -> int:
    if args.action in usage.STEPS and bool(args.names) == args.all:
        args.usage_error("give either names or --all")
    heat = connect(args)
    members = Members.of(heat, args.stack, args.resource)
    actions = {"list": _list, "log": _print_log, "approve": _approve, "readmit": _readmit}
    return actions.get(args.action, _ask)(members, args)


def _list(members: Members, args: argparse.Namespace) -> int:
    rows = listed(members, watch=args.watch, quiet=args.format != "table")
    if args.format == "json":
        output.print_json(rows)
    elif args.format == "ansible":
        # Any gap would pass for a smaller fleet, or for a machine that is still the stack's.
        if members.unread:
            raise PluginError(f"no inventory, as {members.unread[0]} could not be read")
        output.print_line(ansible.inventory(rows))
    elif not args.watch:
        output.print_table(HEADINGS, map(cells, rows))
    return 0


def listed(members: Members, *, watch: bool, quiet: bool) -> list[Row]:
    if watch:
        _watch(members, quiet=quiet)
    return members.rows(machines=True) if members.heat.show(members.path) else []


def cells(row: Row) -> tuple[Any, ...]:
    """Under ``HEADINGS``."""
    return (
        *(row["resource"], row["hostname"], row["phase"], _age(row["seconds"]), row["health"]),
        *("yes" if row["up_to_date"] else "no", row["waiting_for"], row["first_address"]),
        row["held_reason"] or row["health_reason"] or row["last_event"],
    )


def _age(seconds: int | None) -> str:
    if seconds is None:
        return ""
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    size, unit = next((each for each in units if seconds >= 2 * each[0]), (1, "s"))
    return f"{seconds // size} {unit}"


def _watch(members: Members, *, quiet: bool) -> None:
    """On a terminal the table is redrawn. Elsewhere each change of phase is a line."""
    heat, path = members.heat, members.path
    phases: dict[tuple[str, str], str] = {}
    while stack := heat.show(path):
        busy = resources.is_busy(heat, stack) or bool(asking.running(heat, path))
        rows = members.rows(machines=True)
        if not quiet and sys.stdout.isatty():
            _draw(stack, rows)
        for row in () if quiet or sys.stdout.isatty() else rows:
            key = row["resource"], row["system_id"] or row["hostname"]
            if phases.get(key) != row["phase"]:
                phases[key] = row["phase"]
                output.print_line(output.one_line("{resource}: {hostname} {phase}".format_map(row)))
        if not busy:
            return
        clock.sleep(WATCH_INTERVAL)


def _draw(stack: dict[str, Any], rows: list[Row]) -> None:
    counts = collections.Counter(row["phase"] for row in rows)
    filled = BAR_WIDTH * sum(map(_is_done, rows)) // max(len(rows), 1)
    totals = ", ".join(f"{count} {phase}" for phase, count in counts.most_common())
    print("\x1b[H\x1b[J", end="")
    output.print_line(f"[{'#' * filled:{BAR_WIDTH}}] {stack['stack_status']}: {totals}")
    room = max(shutil.get_terminal_size().lines - 3, 1)
    # Where not all fit, those that are being worked on come first.
    if len(rows) > room:
        rows = sorted(rows, key=lambda row: (_is_done(row), row["waiting_for"] == Wait.TURN))[:room]
    output.print_table(HEADINGS, map(cells, rows))


def _is_done(row: Row) -> bool:
    return row["waiting_for"] is None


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
    options = {"timeout": args.timeout, "hard": args.hard, "reason": args.reason}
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
