"""heat-plugins machines status|wait|orphans"""

import argparse
import dataclasses
from collections.abc import Callable
from typing import Any

from heat_plugins.cli import arguments, cloud, maas_login, output
from heat_plugins.cli.fleet import listing, waiting
from heat_plugins.cli.fleet.orphans import Judge, State
from heat_plugins.cli.fleet.release import Release
from heat_plugins.core.errors import PluginError
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status

TIMEOUT = 3600.0
LONGEST_WAIT = 10_000_000
#: Failures whose last events are fetched, at a request each.
MOST_EXPLAINED = 10
ERASE = {
    "erase": "with --release: erase the disks in full",
    "quick_erase": "with --release: wipe only the start and the end of each disk",
    "secure_erase": "with --release: use the disks' own secure erase, where they have it",
}


def _status_name(text: str) -> Status:
    try:
        return Status.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{error}; try Ready or Deployed") from None


def _word(text: str) -> str:
    # An unset shell variable must not turn into "the whole fleet".
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text.strip()


def _system_id(text: str) -> str:
    if not machines.is_system_id(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a system id, such as 4y3h7n")
    return text


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, act: Callable[..., int], summary: str) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(act=act, usage_error=command.error, poll=None)
        output.add_format_option(command)
        maas_login.add_options(command)
        return command

    status = action("status", _status, "list machines with their stacks, and count each status")
    status.add_argument("--summary", action="store_true", help="print only the counts")
    wait = action("wait", _wait, "wait until machines have a status")
    wait.add_argument("--status", type=_status_name, default=Status.READY, help="default: Ready")
    for command in (status, wait):
        command.add_argument(
            "names",
            nargs="*",
            type=_word,
            metavar="NAME",
            help="a hostname, system id or MAC address (default: every machine)",
        )
        command.add_argument(
            "--ignore",
            type=lambda text: text.replace(",", " ").split(),
            action="extend",
            default=[],
            metavar="A,B",
            help="leave these out; may be repeated",
        )
        for name in ("pool", "zone", "tag"):
            command.add_argument(f"--{name}", type=_word, help=f"only machines with this {name}")

    orphans = action("orphans", _orphans, "list machines whose stack is gone, or release some")
    orphans.add_argument(
        "--release",
        nargs="+",
        type=_system_id,
        action="extend",
        metavar="SYSTEM_ID",
        help="release these orphans, which destroys what runs on them",
    )
    for name, meaning in ERASE.items():
        orphans.add_argument(f"--{name.replace('_', '-')}", action="store_true", help=meaning)
    arguments.add_cloud_option(orphans)
    for command in (wait, orphans):
        command.add_argument(
            "--timeout",
            type=arguments.seconds(0, LONGEST_WAIT),
            default=TIMEOUT,
            metavar="SECONDS",
            help=f"how long to wait (default: {TIMEOUT:g})",
        )
        command.add_argument(
            "--poll",
            type=arguments.seconds(0.1, LONGEST_WAIT),
            metavar="SECONDS",
            help="the time between questions to MAAS (default: poll_interval, 5)",
        )


def run(args: argparse.Namespace) -> int:
    maas = maas_login.connect(args)
    if args.poll:
        maas = Maas(dataclasses.replace(maas.settings, poll_interval=args.poll))
    return args.act(maas, args)


def _chosen(maas: Maas, args: argparse.Namespace) -> list[Machine]:
    filters = {"pool": args.pool, "zone": args.zone, "tags": args.tag}
    return listing.choose(maas, args.names, {k: v for k, v in filters.items() if v})


def _status(maas: Maas, args: argparse.Namespace) -> int:
    rows = [listing.row(each) for each in listing.without(maas, _chosen(maas, args), args.ignore)]
    if args.format == "json":
        listed = {} if args.summary else {"machines": rows}
        output.print_json({**listed, "summary": listing.summary(rows)})
        return 0
    if not args.summary:
        keys = ("hostname", "system_id", "status", "power", "pool", "zone", "owner", "stack")
        listing.print_rows(rows, *keys, "resource")
        output.print_line()
    listing.print_summary(rows)
    return 0


def _wait(maas: Maas, args: argparse.Namespace) -> int:
    if not (chosen := _chosen(maas, args)):
        raise PluginError("no machine matches, so there is nothing to wait for")
    outcome = waiting.follow(
        maas,
        listing.without(maas, chosen, args.ignore),
        frozenset(each for each in Status if each is not args.status and not each.failed),
        args.timeout,
        fatal=lambda machine: machine is None or machine.status is not args.status,
    )
    failed = [machine for machine in outcome.ended if machine.status is not args.status]
    rows = sorted(
        map(listing.row, outcome.ended + outcome.stragglers), key=lambda row: row["hostname"]
    )
    amiss = {"failed": failed, "deleted": outcome.deleted, "stragglers": outcome.stragglers}
    if args.format == "json":
        names = {key: sorted(each.hostname for each in group) for key, group in amiss.items()}
        output.print_json({"machines": rows, "summary": listing.summary(rows), **names})
    else:
        listing.print_summary(rows)

    for index, machine in enumerate(failed):
        brief = f"{machine} is {machine.status_name}"
        output.warn(machines.explain(maas, machine) if index < MOST_EXPLAINED else brief)
    for machine in outcome.deleted:
        output.warn(f"{machine} was deleted from MAAS, or taken by another MAAS user")
    if outcome.stragglers:
        late = ", ".join(f"{each.hostname} is {each.status_name}" for each in outcome.stragglers)
        why = "stopped" if failed or outcome.deleted else "timed out"
        output.warn(
            f"{why} waiting for {args.status.filter_name.replace('_', ' ').capitalize()}: {late}"
        )
    if outcome.outage:
        output.warn(f"those statuses may be out of date: {outcome.outage}")
    return int(any(amiss.values()))


def _orphans(maas: Maas, args: argparse.Namespace) -> int:
    erase = [name for name in ERASE if getattr(args, name)]
    if erase and not args.release:
        args.usage_error("erasing needs --release and the system ids")
    judge = Judge(cloud.heat(args))
    if args.release:
        conf = None if maas_login.given_url(args) else maas_login.heat_conf(args)
        return _release(Release(maas, judge, erase, args.region, conf), args)

    in_use = listing.choose(maas, (), {"not_status": ["new", "ready"]})
    findings = judge.judge_with(maas, in_use)
    unlisted = (State.UNMARKED, State.ELSEWHERE, State.HELD)
    rows: list[dict[str, Any]] = [
        listing.row(each.machine) | {"state": each.state, "reason": each.reason}
        for each in findings
        if each.state not in unlisted
    ]
    states = [finding.state for finding in findings]
    if args.format == "json":
        counts = {state: states.count(state) for state in State}
        output.print_json({"heat": judge.endpoint, "machines": rows, "summary": counts})
    else:
        keys = ("hostname", "system_id", "status", "state", "stack", "resource", "reason")
        listing.print_rows(rows, *keys)
    if others := states.count(State.ELSEWHERE):
        output.warn(f"not judged: {others} marked by a Heat other than {judge.endpoint}")
    if unknown := states.count(State.UNKNOWN):
        output.warn(f"could not tell for {unknown} of the marked machines")
    return int(bool(unknown))


def _release(release: Release, args: argparse.Namespace) -> int:
    rows = release.run(args.release, args.timeout)
    if args.format == "json":
        output.print_json({"machines": rows})
    else:
        listing.print_rows(rows, *rows[0])
    return int(any(row["reason"] for row in rows))
