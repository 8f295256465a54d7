"""Whether someone's work is on a machine. MAAS itself lets an admin delete or rewire it anyway."""

from heat_plugins.core import marks
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import UNUSED, Goal, Status

#: The workload annotation in which a Deployment leaves its mark.
MARK_ANNOTATION = "heat-mark"


def in_use(machine: Machine) -> bool:
    if machine.status is Status.BROKEN:
        return machine.owner is not None
    if machine.status in (Status.TESTING, Status.FAILED_TESTING):
        # Tests can be run on a deployed machine, and commissioning sets an owner too.
        return bool(machine.record.get("osystem") or machine.annotations)
    return machine.status not in UNUSED | Goal.COMMISSION.working


def describe(machine: Machine) -> str:
    """Such as "node-07 (4y3h7n) is Deployed and belongs to stack 3f2a..."."""
    story = f"{machine} is {machine.status_name}"
    mark = machine.annotations.get(MARK_ANNOTATION)
    if mark and marks.is_mark(mark):
        return f"{story} and belongs to stack {marks.stack_of(mark)}"
    if machine.owner and in_use(machine):
        return f"{story} and belongs to MAAS user {machine.owner}"
    return story
