"""The plan that an engine adds to Heat's dry run: asking for it, and showing it."""

import collections
import dataclasses
from collections.abc import Iterable
from typing import Any

from heat_plugins.core.fleet.plan import Action, Cause
from heat_plugins.core.permit import Permit
from heat_plugins.core.protocol import PLAN_KEY, REQUEST_FILE

Line = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Plan:
    #: Wipes first, then refusals.
    machines: list[Line]
    #: Why there is no plan, if there is none.
    error: str | None = None
    #: The engine has no plugins, and so no machines.
    is_missing: bool = False
    #: A request has run since the last update, so even the same inputs may have work to do.
    follows_a_request: bool = False

    @classmethod
    def of(cls, carriers: Iterable[Any], *, expected: bool = True) -> "Plan":
        """``carriers`` are the parts of Heat's reply that may hold some of it."""
        parts = [each[PLAN_KEY] for each in carriers if each and PLAN_KEY in each]
        if expected and not parts:
            return cls([], "the engine made none; it needs this release of heat-plugins", True)
        if error := next((part["error"] for part in parts if "error" in part), None):
            return cls([], error)
        lines = [line for part in parts for line in part["machines"]]
        lines.sort(key=lambda it: (not it["wipes"], it["action"] != Action.REFUSE, it["resource"]))
        return cls(lines, follows_a_request=any(part.get("requested") for part in parts))

    def having(self, *actions: Action) -> list[Line]:
        return [line for line in self.machines if line["action"] in actions]

    def wiped(self, *, certain: bool = False) -> dict[str, str]:
        """The names of the machines, by system id. Possible wipes count unless ``certain``."""
        return {
            line.get("system_id") or line["machine"]: line["machine"]
            for line in self.machines
            if line["wipes"] and line["action"] != Action.UNSEEN
            if line["certain"] or not certain
        }

    @property
    def wipes(self) -> int | None:
        """How many machines, possible ones included. None stands for any number."""
        return None if self.error or self.having(Action.UNSEEN) else len(self.wiped())

    @property
    def releases(self) -> bool:
        """Whether it may release or delete a machine, as opposed to installing it again."""
        return any(it["wipes"] for it in self.having(Action.RELEASE, Action.REPLACE, Action.UNSEEN))

    @property
    def permit(self) -> Permit:
        return Permit.for_plan(self.wiped())

    @property
    def refusal(self) -> str | None:
        return _first_refusal(self.having(Action.REFUSE))

    @property
    def final_refusal(self) -> str | None:
        """One that is not for want of a machine, which other work may yet free."""
        refused = self.having(Action.REFUSE)
        return _first_refusal([it for it in refused if it.get("cause") != Cause.UNAVAILABLE])

    def text(self) -> list[str]:
        if self.error:
            return [f"No plan: {self.error}"]
        counted = collections.Counter(map(_sentence, self.machines))
        lines = [
            text + (f" ({count} times)" if count > 1 else "") for text, count in counted.items()
        ]
        seen = len(self.wiped())
        possible = seen - len(self.wiped(certain=True))
        actions = collections.Counter(line["action"] for line in self.machines)
        totals = f"Plan: {seen} machine{'s' * (seen != 1)} wiped"
        totals += f", {possible} of them possibly" if possible else ""
        totals += ", and any number where it cannot see" if self.wipes is None else ""
        details = ", ".join(f"{count} {action}" for action, count in actions.items())
        return [*lines, totals + (f" ({details})." if details else ".")]


def _first_refusal(lines: list[Line]) -> str | None:
    certain = (line for line in lines if line["certain"])
    return next((f"{line['resource']}: {'; '.join(line['reasons'])}" for line in certain), None)


def _sentence(line: Line) -> str:
    sign = "!" if line["wipes"] else " "
    sure = line["certain"] or line["action"] == Action.UNSEEN
    action = line["action"] if sure else f"possibly {line['action']}"
    subject = f"{action} {line['machine']}".strip()
    return f"{sign} {line['resource']}: {', '.join([subject, *line['reasons']])}"


def asking(request: dict[str, Any], what: str) -> dict[str, Any]:
    """The request of a dry run, such that the engine answers even where no machine is involved."""
    return request | {"files": request.get("files", {}) | {REQUEST_FILE: what}}
