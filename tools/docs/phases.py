"""The diagram of a member's phases, and the table that they are derived by."""

import enum
from collections.abc import Iterable

from heat_plugins.deployment.plan.phases import TABLE, TRANSITIONS, Row
from tools.docs import markdown


def with_diagram(page: str) -> str:
    return markdown.fill(page, "phases", f"{_diagram()}\n\n{_table()}")


def _diagram() -> str:
    phases = dict.fromkeys(row.phase for row in TABLE)
    lines = [f'state "{phase}" as {phase.name}' for phase in phases]
    lines.append(f"[*] --> {TRANSITIONS[0][0].name}")
    lines += [f"{start.name} --> {end.name}: {cause}" for start, end, cause in TRANSITIONS]
    return "\n".join(["```mermaid", "stateDiagram-v2", *(f"  {line}" for line in lines), "```"])


def _table() -> str:
    def names(values: Iterable[enum.Enum]) -> str:
        return ", ".join(sorted(it.name.lower().replace("_", " ") for it in values))

    def cells(row: Row) -> list[str]:
        hook = "a config runs" if row.configuring else row.clearances and "no approval yet"
        hook = "it is held" if row.held else hook
        hook = "it could not be released" if row.aside else hook
        known = (row.holders, row.statuses, row.stages, row.signals)
        return [*map(names, known), hook or "", row.phase]

    headings = ("Held by", "Status in MAAS", "Stored stage", "Signal", "Hook", "Phase")
    return markdown.table(headings, map(cells, TABLE))
