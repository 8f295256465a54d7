"""Machines that were deployed before we came: ADOPT leaves them be, TAKE_OVER marks them."""

from heat_plugins.core import heat_internals, marks
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.custody import Sighting
from heat_plugins.deployment.job import Job
from heat_plugins.deployment.order import Order
from heat_plugins.deployment.roster import Member
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.provenance import Provenance
from heat_plugins.maas.resource import IfExists


def is_adopted(member: Member, if_exists: IfExists) -> bool:
    """Whether the member is adopted once ``if_exists`` has had its effect."""
    if member.get("adopted"):
        return if_exists is not IfExists.TAKE_OVER
    return bool(member.get("found")) and if_exists is IfExists.ADOPT


def other_holder(machine: Machine, own: Provenance) -> Provenance | None:
    """The Heat resource that holds the machine. One that this Heat knows to be gone does not.

    It reads Heat's database.
    """
    noted = Provenance.on(machine)
    if noted.mark in ("", own.mark):
        return None
    if noted.endpoint != own.endpoint or not marks.is_mark(noted.mark):
        return noted
    alive = heat_internals.resource_exists(
        marks.stack_of(noted.mark), marks.resource_of(noted.mark)
    )
    return noted if alive else None


def refuse_if_held(machine: Machine, own: Provenance) -> None:
    if holder := other_holder(machine, own):
        whose = holder if holder.project == own.project else "another project's stack"
        raise PluginError(
            f"{machine} is {machine.status_name} and belongs to {whose}; release it there or "
            "choose another machine"
        )


def follow(job: Job, member: Member, seen: Sighting, order: Order) -> Steps[Sighting]:
    """Go from adopted to ours, or back, as ``if_exists`` now says."""
    settled = bool(member.get("adopted")) == is_adopted(member, order.if_exists)
    if settled or seen.status is not Status.DEPLOYED:
        return seen
    if not member.get("adopted"):
        yield from member.save(adopted=True, taken=None)
        yield from unmark(job, member)
        return seen
    yield from member.save(found=True)
    machine = machines.read(job.maas, member.system_id)
    before = Provenance.on(seen.machine).mark
    if machine is None or Provenance.on(machine).mark not in (before, job.mark):
        raise PluginError(f"{member} was taken by someone else a moment ago")
    machine = mark(job, machine)
    yield from member.save(
        adopted=None,
        taken=True,
        owner=machine.owner,
        installation=machine.installation,
        installed=order.recipe(member).as_found(),
    )
    return job.custody.after_change(member, machine)


def mark(job: Job, machine: Machine) -> Machine:
    annotations = job.annotations | job.provenance.annotations()
    try:
        return machines.act(job.maas, machine.system_id, "set_workload_annotations", annotations)
    except RemoteError as error:
        if error.status != 409 or error.transient:
            raise
        raise PluginError(
            f"cannot take over {machine}: MAAS lets only its owner, {machine.owner}, mark it. "
            "Use a region section with that user's key, or if_exists: ADOPT"
        ) from None


def unmark(job: Job, member: Member) -> Steps[None]:
    """Remove the annotations of a take-over that was undone or never finished."""
    if member.get("found"):
        machine = machines.read(job.maas, member.system_id)
        if machine and Provenance.on(machine).mark == job.mark:
            blank = Provenance().annotations()
            machines.act(job.maas, machine.system_id, "set_workload_annotations", blank)
        yield from member.save(found=None)
