"""Who may be disturbed next: one answer for rolls, shrinks, requests and repairs."""

from collections.abc import Collection, Iterable, Mapping

from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.status import Health
from heat_plugins.deployment.plan.health import Finding
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.spec import Size
from heat_plugins.deployment.plan.state import MemberState

_WORTH: dict[str | None, int] = {Health.UNHEALTHY: 1, Health.UNKNOWN: 2}
HEALTHY_WORTH = 3


def worth(state: MemberState) -> int:
    """What the group loses with this member, by its last health. The lowest goes first."""
    return _WORTH.get(state.health, HEALTHY_WORTH) if state.takes_traffic else 0


def takes_away(line: Line) -> bool:
    """A config leaves its member serving, and a replacement serves before the old one goes."""
    return line.action in (Action.REINSTALL, Action.REBOOT)


def floor(size: Size, members: int) -> int:
    """How many must stay healthy. A ``min_count`` of all the members leaves room for one."""
    return min(size.min_count or 0, members - 1)


def next_turns(
    waiting: Iterable[Line], busy: Collection[Line], findings: Mapping[int, Finding], size: Size
) -> list[Line]:
    """Those of ``waiting``, which is in order of worth, that may start beside ``busy``.

    ``findings`` has each member of the group by key. One that is sick costs nothing. One whose
    health is unknown is not counted on, but goes only alone if the group would be short without it.
    """
    least, away = floor(size, len(findings)), {line.key for line in busy if takes_away(line)}
    perhaps = {key for key, it in findings.items() if it.may_serve and key not in away}
    sure = {key for key in perhaps if findings[key].serves}
    chosen: list[Line] = []
    for line in waiting:
        if len(busy) + len(chosen) >= size.max_in_flight:
            break
        if takes_away(line) and line.key in perhaps:
            if line.key in sure:
                allowed = len(sure) > least
            else:
                allowed = len(sure) >= least or (len(perhaps) > least and not (busy or chosen))
            if not allowed:
                continue
            sure.discard(line.key)
            perhaps.discard(line.key)
        chosen.append(line)
    return chosen
