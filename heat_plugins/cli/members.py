"""heat-plugins members list|log|reboot|reinstall|replace|approve|readmit"""

import argparse
import collections
import dataclasses
import json
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from heat_plugins.cli import arguments, cloud, output
from heat_plugins.cli.stacks import asking, resources
from heat_plugins.cli.stacks.plan import Plan
from heat_plugins.cli.stacks.progress import Progress
from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError
from heat_plugins.core.listing import first_few
from heat_plugins.core.protocol import (
    AWAITING_APPROVAL,
    FIND_ATTRIBUTE,
    IN_SERVICE,
    LOG_ATTRIBUTE,
    MEMBERS_ATTRIBUTE,
    REQUEST_PLAN_ATTRIBUTE,
)

Row = dict[str, Any]

WATCH_INTERVAL = 2.0
BAR_WIDTH = 30
#: An engine notices an approval within a few seconds.
APPROVAL_SECONDS = 60
#: Names in one question, which is part of a URL.
NAMES_AT_ONCE = 20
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
    heat = cloud.Heat(args)
    stack = heat.require(args.stack)
    path = cloud.path_of(stack)
    if args.action == "log":
        return _print_log(heat, path, args)
    if args.action in REQUESTS:
        return {"approve": _approve, "readmit": _readmit}.get(args.action, _ask)(heat, path, args)
    if args.watch:
        _watch(heat, path, args.resource, quiet=args.format == "json")
    rows = list(_members(heat, path, args.resource)) if heat.show(path) else []
    if args.format == "json":
        output.print_json(rows)
    elif not args.watch:
        _print_table(rows)
    return 0


def _resources(heat: cloud.Heat, path: str, only: str | None) -> dict[str, Row]:
    """Heat's record of each resource that has members, by its name."""
    found = {
        name: resource
        for name, resource in resources.deployments(heat, path)
        if only is None or f"{name}/".startswith(f"{only}/")
    }
    if only is not None and not found:
        raise PluginError(f"the stack has no deployment {only}; `members list` names them")
    return found


def _members(heat: cloud.Heat, path: str, only: str | None) -> Iterator[Row]:
    for name, resource in _resources(heat, path, only).items():
        yield from _members_of(heat, name, resource)


def _members_of(heat: cloud.Heat, name: str, resource: Row) -> list[Row]:
    rows = resources.attribute(heat, resource, MEMBERS_ATTRIBUTE)
    known = resource["resource_type"] in resources.DEPLOYMENTS
    if rows is None and known and not resource["resource_status"].startswith("DELETE"):
        output.warn(f"the engine could not read the members of {name}")
    return [{"resource": name, **row} for row in rows or ()]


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


def _watch(heat: cloud.Heat, path: str, only: str | None, *, quiet: bool) -> None:
    """On a terminal the table is redrawn. Elsewhere each change of phase is a line."""
    phases: dict[str, str] = {}
    while stack := heat.show(path):
        busy = resources.is_busy(heat, stack) or bool(asking.running(heat, path))
        rows = list(_members(heat, path, only))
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


@dataclasses.dataclass(frozen=True)
class Chosen:
    """Members of one resource."""

    name: str
    resource: Row
    #: What the user called each, by system id.
    members: dict[str, str]


def _named(heat: cloud.Heat, path: str, names: list[str], only: str | None) -> list[Chosen]:
    """A name means the machine that has it now. One that fits several members is refused."""
    chosen, places = [], collections.defaultdict[str, list[str]](list)
    for where, resource in _resources(heat, path, only).items():
        members: dict[str, str] = {}
        for start in range(0, len(names), NAMES_AT_ONCE):
            question = FIND_ATTRIBUTE + ",".join(names[start : start + NAMES_AT_ONCE])
            found = resources.attribute(heat, resource, question)
            if found is None and resource["resource_type"] in resources.DEPLOYMENTS:
                raise PluginError(f"the engine could not read the members of {where}")
            for name, system_ids in (found or {}).items():
                places[name] += [f"{each} in {where}" for each in system_ids]
                members |= dict.fromkeys(system_ids, name)
        chosen += [Chosen(where, resource, members)] * bool(members)
    for name in names:
        if not (found := sorted(set(places[name]))):
            cause = f"the stack has no member {name}; `heat-plugins members list` names them"
            raise PluginError(cause)
        if len(found) > 1:
            raise PluginError(f"{name} is {' and '.join(found)}; give --resource or a system id")
    return chosen


def _everyone(heat: cloud.Heat, path: str, args: argparse.Namespace) -> list[Chosen]:
    found = _resources(heat, path, args.resource)
    if args.action != "reboot" and args.resource is None and len(found) > 1:
        names = first_few(list(found), 5)
        raise PluginError(f"--all would wipe the members of {names}; choose with --resource")
    listed = {name: _members_of(heat, name, resource) for name, resource in found.items()}
    return [
        Chosen(name, found[name], {it["system_id"]: it["hostname"] for it in own})
        for name, rows in listed.items()
        if (own := [row for row in rows if not row.get("adopted")])
    ]


def _print_log(heat: cloud.Heat, path: str, args: argparse.Namespace) -> int:
    [chosen], name = _named(heat, path, [args.name], args.resource), args.name
    [system_id] = chosen.members
    reply = resources.attribute(heat, chosen.resource, LOG_ATTRIBUTE + system_id)
    if reply is None or "error" in reply:
        cause = reply["error"] if reply else "the engine could not reach MAAS"
        raise PluginError(f"cannot read the log of {name}: {cause}")
    if not reply["log"]:
        output.warn(f"MAAS has no log of {name} yet")
    for line in reply["log"].splitlines():
        output.print_line(output.printable(line))
    return 0


def _ask(heat: cloud.Heat, path: str, args: argparse.Namespace) -> int:
    """Every name is looked up first. Then each resource gets one request, one after another."""
    chosen = (
        _everyone(heat, path, args) if args.all else _named(heat, path, args.names, args.resource)
    )
    common = {"action": args.action} | ({"timeout": args.timeout} if args.timeout else {})
    if args.dry_run:
        return _print_plan(heat, chosen, common, everyone=args.all)
    progress, failed = Progress(heat, args.quiet), False
    for each in chosen:
        left = set(each.members)
        if not failed:
            details = common | ({"all": True} if args.all else {"machines": list(each.members)})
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


def _print_plan(heat: cloud.Heat, chosen: list[Chosen], common: Row, *, everyone: bool) -> int:
    lines = []
    for each in chosen:
        ids = list(each.members)
        parts = [
            ids[start : start + 10 * NAMES_AT_ONCE]
            for start in range(0, len(ids), 10 * NAMES_AT_ONCE)
        ]
        for who in [{"all": True}] if everyone else [{"machines": part} for part in parts]:
            question = REQUEST_PLAN_ATTRIBUTE + json.dumps(common | who, separators=(",", ":"))
            if (found := resources.attribute(heat, each.resource, question)) is None:
                raise PluginError(f"the engine could not plan the request for {each.name}")
            lines += [{"resource": each.name, **line} for line in found]
    plan = Plan(lines)
    for line in plan.text():
        output.print_line(line)
    return int(plan.refusal is not None)


def _approve(heat: cloud.Heat, path: str, args: argparse.Namespace) -> int:
    for each in _named(heat, path, args.names, args.resource):
        resources.signal(heat, each.resource, {"action": "approve", "machines": list(each.members)})
        end = clock.now() + APPROVAL_SECONDS
        while waiting := [
            row["hostname"]
            for row in _members_of(heat, each.name, each.resource)
            if row["system_id"] in each.members and row["phase"] == AWAITING_APPROVAL
        ]:
            if clock.now() >= end:
                raise PluginError(f"{waiting[0]} is approved, but no engine is working on it")
            clock.sleep(WATCH_INTERVAL)
        for name in each.members.values():
            output.print_line(f"approve {name}: done")
    return 0


def _readmit(heat: cloud.Heat, path: str, args: argparse.Namespace) -> int:
    groups = _resources(heat, path, args.resource).values()
    for name in args.names:
        request = {"action": "readmit", "machines": [name]}
        if not [group for group in groups if resources.offer(heat, group, request)]:
            raise PluginError(f"no group of the stack keeps {name} out")
        output.print_line(f"readmit {name}: done")
    return 0
