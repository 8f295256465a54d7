"""Whether someone's work is on a machine. MAAS itself lets an admin delete or rewire it anyway."""

from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import UNUSED, Status, Transition
from heat_plugins.maas.provenance import Provenance


def in_use(machine: Machine) -> bool:
    if machine.status is Status.BROKEN:
        return machine.owner is not None
    if machine.status in (Status.TESTING, Status.FAILED_TESTING):
        # Tests can be run on a deployed machine, and commissioning sets an owner too.
        return bool(machine.osystem or machine.annotations)
    return machine.status not in UNUSED | Transition.COMMISSION.working


def describe(machine: Machine) -> str:
    """Such as "node-07 (4y3h7n) is Deployed and belongs to MAAS user ops"."""
    story = f"{machine} is {machine.status_name}"
    if (holder := Provenance.on(machine)).mark:
        return f"{story} and belongs to {holder}"
    if machine.owner and in_use(machine):
        return f"{story} and belongs to MAAS user {machine.owner}"
    return story
