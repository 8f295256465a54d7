"""The stack and members commands as an OpenStackClient plugin.

``openstack --help`` loads every class here, so what a command needs is imported when it runs.
"""

import argparse
import importlib
import operator
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from osc_lib.command import command

from heat_plugins.cli import main, output, usage


def _run(app: Any, module: str, args: argparse.Namespace) -> int:
    from heat_plugins.cli import cloud

    # The shell takes -q for itself.
    args.quiet = app.options.verbose_level == 0
    run = importlib.import_module(f"heat_plugins.cli.{module}").run
    return main.reporting_errors(lambda: run(args, lambda _: cloud.heat_of(app.client_manager)))


class _Stack(command.Command):
    STATE: ClassVar[str]

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        usage.stack_name(parser)
        # The options that this state has no use for keep their defaults.
        usage.stack(whole := argparse.ArgumentParser())
        self.add_options(parser)
        own = {action.dest for action in parser._actions} | {"usage_error"}
        defaults = vars(whole.parse_args([self.STATE, "any"]))
        parser.set_defaults(**{name: it for name, it in defaults.items() if name not in own})
        return parser

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        pass

    def take_action(self, parsed_args: argparse.Namespace) -> int:
        return _run(self.app, "stack", parsed_args)


class Plan(_Stack):
    """Show what a create, an update or a delete would do to each machine."""

    STATE = "present"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        usage.stack_inputs(parser)
        usage.stack_plan(parser)
        parser.add_argument("--delete", action="store_true", help="plan the stack's delete")

    def take_action(self, parsed_args: argparse.Namespace) -> int:
        if parsed_args.delete == bool(parsed_args.template):
            parsed_args.usage_error("give either -t FILE or --delete")
        parsed_args.state = "absent" if parsed_args.delete else "present"
        parsed_args.dry_run = True
        return super().take_action(parsed_args)


class Present(_Stack):
    """Create or update a stack, wiping only the machines of its plan, and wait."""

    STATE = "present"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        usage.stack_inputs(parser)
        usage.stack_consent(parser)


class Absent(_Stack):
    """Delete a stack, wiping only the machines of its plan, and wait."""

    STATE = "absent"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        usage.stack_consent(parser)


class Stop(_Stack):
    """End a stack's create, update or requests without a rollback, and wait."""

    STATE = "stop"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        usage.dry_run(parser)


class Continue(_Stack):
    """Let a roll past its canary."""

    STATE = "continue"


class _Member(command.Command):
    ACTION: ClassVar[str]

    def get_description(self) -> str:
        what = usage.MEMBER_ACTIONS[self.ACTION]
        return f"{what[0].upper()}{what[1:]}."

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        usage.member_action(parser, self.ACTION)
        parser.set_defaults(action=self.ACTION)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        return _run(self.app, "members", parsed_args)


class MemberList(_Member, command.Lister):
    """It has the shell's own formats and --column, as well as ``-f ansible``."""

    ACTION = "list"

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        formats = next(action for action in parser._actions if action.dest == "formatter")
        formats.choices = ["ansible", *(formats.choices or ())]
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        if parsed_args.formatter == "ansible":
            parsed_args.format = "ansible"
            return _run(self.app, "members", parsed_args)
        return super().run(parsed_args)

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Sequence[str], Iterable[Any]]:
        from heat_plugins.cli import cloud, members
        from heat_plugins.client.members import COLUMNS, Members

        as_text = parsed_args.formatter not in ("json", "yaml")
        as_table = parsed_args.formatter == "table"
        heat = cloud.heat_of(self.app.client_manager)
        of_stack = Members.of(heat, parsed_args.stack, parsed_args.resource)
        rows = members.listed(of_stack, watch=parsed_args.watch, quiet=not as_table)
        if as_table and not parsed_args.columns:
            headings, lines = [it.title() for it in members.HEADINGS], map(members.cells, rows)
        else:
            headings, lines = list(COLUMNS), map(operator.itemgetter(*COLUMNS), rows)
        return headings, [[_shown(it) if as_text else it for it in line] for line in lines]


def _shown(cell: Any) -> Any:
    return output.one_line(cell) if cell is None or isinstance(cell, str) else cell


class MemberLog(_Member):
    ACTION = "log"


class MemberReboot(_Member):
    ACTION = "reboot"


class MemberHold(_Member):
    ACTION = "hold"


class MemberUnhold(_Member):
    ACTION = "unhold"


class MemberReinstall(_Member):
    ACTION = "reinstall"


class MemberReplace(_Member):
    ACTION = "replace"


class MemberApprove(_Member):
    ACTION = "approve"


class MemberReadmit(_Member):
    ACTION = "readmit"
