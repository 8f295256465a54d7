"""Actions on machines that are already in service: check, suspend and resume."""

from heat_plugins.core import clock
from heat_plugins.core.errors import Overdue, PluginError
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.custody import Sighting
from heat_plugins.deployment.job import Job
from heat_plugins.deployment.order import Order
from heat_plugins.deployment.roster import Member
from heat_plugins.deployment.shift import Shift
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.network import plan as network

#: Seconds between questions to a machine's BMC.
POWER_INTERVAL = 5.0


def check(shift: Shift, order: Order) -> Steps[None]:
    """Members that ``min_count`` excused are not checked."""
    job = shift.job
    sightings = job.custody.survey([m for m in job.roster.members if m.get("complete")])
    work = (_check(job, order, member, seen) for member, seen in sightings.items())
    yield from shift.each(work, "found in order")


def _check(job: Job, order: Order, member: Member, seen: Sighting) -> Steps[None]:
    adopted = member.get("adopted")
    if seen.found is None or not (seen.ours or adopted):
        raise seen.loss(member)
    machine, recipe = seen.machine, order.recipe(member)
    member.note(status=machine.status_name)
    if machine.status is not Status.DEPLOYED:
        raise PluginError(job.explain(machine))
    found = []
    # Under IGNORE the template describes later installs, not this one.
    if not adopted and not recipe.changes(member.get("installed"), machine):
        found += network.differences(machine, recipe.interfaces(machine))
    for key, value in {} if adopted else job.annotations.items():
        if machine.annotations.get(key, "") != value:
            found.append(f"its annotation {key} was changed")
    found += yield from job.persist(lambda: job.balancing.differences(member))
    if found:
        raise PluginError(f"{machine}: {', '.join(found)}")


def set_power(shift: Shift, *, on: bool) -> Steps[None]:
    """An adopted machine is left running, and in its load balancers."""
    job = shift.job
    members = [m for m in job.roster.members if m.get("complete") and not m.get("adopted")]
    sightings = job.custody.survey(members)
    work = (_set_power(job, member, seen, on) for member, seen in sightings.items())
    yield from shift.each(work, "powered on" if on else "powered off")


def _set_power(job: Job, member: Member, seen: Sighting, on: bool) -> Steps[None]:
    if not seen.ours:
        raise seen.loss(member)
    # Powering on a machine that is only Allocated deploys it.
    if seen.status is not Status.DEPLOYED:
        raise PluginError(job.explain(seen.machine))
    if not on:
        yield from job.persist(lambda: job.balancing.leave(member))
    deadline = job.deadline()
    yield from job.persist(lambda: _switch(job, member, "on" if on else "off", deadline))
    if on:
        yield from job.persist(lambda: job.balancing.join(member))


def _switch(job: Job, member: Member, wanted: str, deadline: float) -> Steps[None]:
    job.custody.confirm(member)
    job.maas.post(("machines", member.system_id), op=f"power_{wanted}")
    opposite = "off" if wanted == "on" else "on"
    # A machine without power control reads "unknown", and there is nothing to wait for.
    while any(machines.by_ids(job.maas, [member.system_id], power_state=opposite)):
        if clock.now() >= deadline:
            raise Overdue(f"{member} is still powered {opposite}")
        yield from pause(POWER_INTERVAL)
