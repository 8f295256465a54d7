"""What every wipe of a plan must pass: ``protect``, and the operation's permit."""

from collections.abc import Iterable

from heat_plugins.core.fleet.plan import Cause, L, Reason
from heat_plugins.core.permit import Permit

LIFT_PROTECT = "first lift protect, in an update that wipes nothing"


def apply(lines: Iterable[L], *, protect: bool, permit: Permit) -> list[L]:
    """The same lines, with the wipes that may not be carried out refused."""

    def judged(line: L) -> L:
        if not line.loses_data:
            return line
        if protect:
            reason = Reason(f"protect forbids this: {line}", Cause.PROTECTED)
            return line.refused(reason, LIFT_PROTECT)
        if not permit.covers(line.system_id, line.made_by):
            reason = Reason(permit.objection(line.state), Cause.NO_PERMIT)
            return line.refused(reason, permit.remedy)
        return line

    return list(map(judged, lines))
