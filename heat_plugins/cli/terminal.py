"""Following an operation, and asking for consent, on standard error."""

import shutil
import sys

from heat_plugins.cli import output
from heat_plugins.client.api import Heat
from heat_plugins.client.plan import Plan
from heat_plugins.client.progress import Progress


class PrintedProgress(Progress):
    """A terminal has a line of totals at the bottom."""

    def __init__(self, heat: Heat, quiet: bool) -> None:
        self._quiet = quiet
        self._on_terminal = not quiet and sys.stderr.isatty()
        super().__init__(heat)

    def say(self, text: str) -> None:
        if not self._quiet:
            self.clear()
            print(output.one_line(text), file=sys.stderr, flush=True)

    def show_totals(self, line: str) -> None:
        if self._on_terminal:
            self.clear()
            width = shutil.get_terminal_size().columns - 1
            print(line[:width], end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def show_plan(plan: Plan) -> None:
    print(*map(output.printable, plan.text()), sep="\n", file=sys.stderr)


def go_ahead() -> bool:
    print("Go ahead? Type yes: ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() == "yes"
