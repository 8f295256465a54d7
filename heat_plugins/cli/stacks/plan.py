"""The plan that an engine adds to Heat's dry run: asking for it, showing it, and holding to it."""

import collections
import dataclasses
import sys
from collections.abc import Iterable
from typing import Any

from heat_plugins.cli import output
from heat_plugins.core.errors import PluginError
from heat_plugins.core.protocol import PLAN_KEY, REQUEST_FILE

Line = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Plan:
    #: Wipes first, then refusals.
    machines: list[Line]
    #: Why there is no plan, if there is none.
    error: str | None = None

    @classmethod
    def of(cls, carriers: Iterable[Any], *, expected: bool = True) -> "Plan":
        """``carriers`` are the parts of Heat's reply that may hold some of it."""
        parts = [each[PLAN_KEY] for each in carriers if each and PLAN_KEY in each]
        if expected and not parts:
            return cls([], "the engine made none; it needs this release of heat-plugins")
        if error := next((part["error"] for part in parts if "error" in part), None):
            return cls([], error)
        lines = [line for part in parts for line in part["machines"]]
        lines.sort(key=lambda it: (not it["wipes"], it["action"] != "REFUSE", it["resource"]))
        return cls(lines)

    def _wiped(self, *, certain: bool) -> set[str]:
        wipes = (line for line in self.machines if line["wipes"])
        return {line["machine"] for line in wipes if line["certain"] or not certain}

    @property
    def wipes(self) -> int | None:
        """How many machines, possible ones included."""
        return None if self.error else len(self._wiped(certain=False))

    @property
    def refusal(self) -> str | None:
        for line in self.machines:
            if line["action"] == "REFUSE" and line["certain"]:
                return f"{line['resource']}: {'; '.join(line['reasons'])}"
        return None

    def text(self) -> list[str]:
        if self.error:
            return [f"No plan: {self.error}"]
        counted = collections.Counter(map(_sentence, self.machines))
        lines = [
            text + (f" ({count} times)" if count > 1 else "") for text, count in counted.items()
        ]
        possible = (self.wipes or 0) - len(self._wiped(certain=True))
        actions = collections.Counter(line["action"] for line in self.machines)
        totals = f"Plan: {self.wipes} machine{'s' * (self.wipes != 1)} wiped"
        totals += f", {possible} of them possibly" if possible else ""
        details = ", ".join(f"{count} {action}" for action, count in actions.items())
        return [*map(output.printable, lines), totals + (f" ({details})." if details else ".")]


def _sentence(line: Line) -> str:
    sign = "!" if line["wipes"] else " "
    action = line["action"] if line["certain"] else f"possibly {line['action']}"
    subject = f"{action} {line['machine']}".strip()
    return f"{sign} {line['resource']}: {', '.join([subject, *line['reasons']])}"


def asking(request: dict[str, Any], what: str) -> dict[str, Any]:
    """The request of a dry run, such that the engine answers even where no machine is involved."""
    return request | {"files": request.get("files", {}) | {REQUEST_FILE: what}}


@dataclasses.dataclass(frozen=True)
class Guards:
    max_wipes: int | None = None
    confirm: bool = False

    def __bool__(self) -> bool:
        return self.confirm or self.max_wipes is not None

    def objection(self, plan: Plan) -> str | None:
        if self and plan.error:
            return f"no plan could be had: {plan.error}"
        if plan.refusal:
            return f"it would be refused: {plan.refusal}"
        if self.max_wipes is not None and (plan.wipes or 0) > self.max_wipes:
            return f"the plan wipes {plan.wipes}, and --max-wipes allows {self.max_wipes}"
        return None

    def enforce(self, plan: Plan) -> None:
        """Raise unless the operation may be sent."""
        objection = self.objection(plan)
        if objection or self.confirm:
            print(*plan.text(), sep="\n", file=sys.stderr)
        if self.confirm and not objection:
            print("Go ahead? Type yes: ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() != "yes":
                objection = "it was not confirmed"
        if objection:
            raise PluginError(f"nothing was sent, as {objection}")
