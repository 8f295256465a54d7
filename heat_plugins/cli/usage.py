"""The options of the light client's commands. It imports little, so that --help is quick."""

import argparse
import re

from heat_plugins.cli import arguments, output

#: The requests that take time, and have a plan.
STEPS = ("reboot", "reinstall", "replace")
HOLDS = ("hold", "unhold")
REQUESTS = {
    "reboot": "drain the members, shut them down and power them on",
    "reinstall": "drain the members, wipe them and install them again",
    "replace": "install other machines, then drain and release these",
    "hold": "drain the members, and leave them alone for maintenance",
    "unhold": "bring held members back into service",
    "approve": "let the members past before_release",
    "readmit": "let machines that remove once named be picked again",
}
MEMBER_ACTIONS = {
    "list": "each member's phase and health, and what it waits for",
    "log": "the log of a member's last install",
    **REQUESTS,
}


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,254}", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a stack name: a letter, then up to 254 letters, digits, _ . or -"
        )
    return text


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        # What was typed may be a password, so it is not repeated.
        raise argparse.ArgumentTypeError("expected NAME=VALUE")
    return name, value


def stack(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "state",
        choices=("present", "absent", "stop", "continue"),
        help="present creates or updates the stack; absent deletes it; stop cancels a create or "
        "an update without rollback, and ends requests; continue lets a roll past its canary",
    )
    stack_name(parser)
    stack_inputs(parser)
    stack_consent(parser)
    _quiet(parser)
    arguments.add_cloud_option(parser)


def stack_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", type=_name, metavar="NAME")
    parser.add_argument(
        "--poll",
        type=arguments.seconds(0.1, 3600),
        nargs="?",
        default=2.0,
        const=2.0,
        metavar="SECONDS",
        help="the longest pause between looks at the stack (default: 2)",
    )
    output.add_format_option(parser)
    parser.set_defaults(usage_error=parser.error)


def stack_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-t", "--template", metavar="FILE", help="a path or a URL; present needs it"
    )
    parser.add_argument(
        "-e",
        "--environment",
        action="append",
        default=[],
        metavar="FILE",
        help="may be repeated; later files win",
    )
    for option, value in (("--parameter", "VALUE"), ("--parameter-file", "FILE")):
        parser.add_argument(
            option,
            action="append",
            default=[],
            type=_assignment,
            metavar=f"NAME={value}",
            help="may be repeated; wins over environment files",
        )
    parser.add_argument("--rollback", action="store_true", help="undo a failed create or update")
    parser.add_argument(
        "--timeout",
        type=arguments.whole("a whole number of minutes", 1, 999_999),
        metavar="MINUTES",
        help="the stack's timeout (default: as it is, or Heat's own)",
    )
    parser.add_argument(
        "--converge",
        action="store_true",
        help="update even if nothing has changed, and mend what differs from the template",
    )


def dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would be done")


def stack_plan(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-wipes",
        type=arguments.whole("a number of machines", 0, 999_999_999),
        metavar="N",
        help="send nothing if the plan wipes more machines than this",
    )
    parser.add_argument("--out", metavar="FILE", help="save a dry run's plan for --plan")


def stack_consent(parser: argparse.ArgumentParser) -> None:
    dry_run(parser)
    stack_plan(parser)
    parser.add_argument("--confirm", action="store_true", help="show the plan, and ask")
    parser.add_argument(
        "-y", "--yes", action="store_true", help="agree to the plan, and do not ask"
    )
    parser.add_argument(
        "--plan",
        metavar="FILE",
        help="send nothing unless the inputs and the wipes are those of this saved plan",
    )


def _quiet(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="print no events")


def members(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for action, what in MEMBER_ACTIONS.items():
        member_action(command := commands.add_parser(action, help=what), action)
        arguments.add_cloud_option(command)
        if action == "list":
            output.add_format_option(command, "ansible")
        elif action in REQUESTS:
            _quiet(command)


def member_action(parser: argparse.ArgumentParser, action: str) -> None:
    parser.add_argument("stack", metavar="STACK")
    parser.add_argument(
        "--resource",
        metavar="NAME",
        help="only this resource, as `members list` names it, or those inside it",
    )
    parser.set_defaults(usage_error=parser.error)
    if action == "list":
        parser.add_argument(
            "--watch", action="store_true", help="follow until the stack is at rest"
        )
    elif action == "log":
        parser.add_argument("name", metavar="NAME", help="a hostname or a system id")
    else:
        count = "*" if action in STEPS else "+"
        parser.add_argument("names", nargs=count, metavar="NAME", help="hostnames or system ids")
    parser.set_defaults(all=False, hard=None, reason=None)
    if action == "hold":
        parser.add_argument("--reason", metavar="TEXT", help="shown in `members list` and in plans")
    if action == "reboot":
        parser.add_argument(
            "--hard", action="store_true", default=None, help="cut the power, with no shutdown"
        )
    if action in STEPS:
        parser.add_argument("--all", action="store_true", help="every member, in place of names")
    if action in (*STEPS, *HOLDS):
        parser.add_argument(
            "--timeout",
            type=arguments.whole("a number of seconds", 60, 30 * 86400),
            metavar="SECONDS",
            help="for each resource's request (default: the stack's timeout)",
        )
        dry_run(parser)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if ":" in host and not (host.startswith("[") and host.endswith("]")):
        raise argparse.ArgumentTypeError("put an IPv6 address in brackets, as in [::1]:9464")
    return host.strip("[]") or "127.0.0.1", arguments.whole("a port", 0, 65535)(port)


def supervise(parser: argparse.ArgumentParser) -> None:
    once = parser.add_mutually_exclusive_group()
    once.add_argument("--once", action="store_true", help="look at every stack once, and end")
    once.add_argument(
        "--metrics",
        type=_address,
        metavar="[HOST:]PORT",
        help="serve Prometheus metrics, on loopback unless a host is given",
    )
    parser.add_argument(
        "--interval",
        type=arguments.whole("a number of seconds", 1, 86400),
        default=30,
        metavar="SECONDS",
        help="the pause between rounds (default: 30)",
    )
    arguments.add_cloud_option(parser)
