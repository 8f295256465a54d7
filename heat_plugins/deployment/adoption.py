"""``stack adopt``: the roster comes from the caller, so MAAS must bear out each line of it."""

from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps
from heat_plugins.deployment import takeover
from heat_plugins.deployment.job import Job
from heat_plugins.deployment.roster import Member
from heat_plugins.deployment.shift import Shift
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.provenance import Provenance


def take_in(shift: Shift, access: Access) -> Steps[None]:
    job = shift.job
    members = [member for member in job.roster.members if member.system_id]
    if len({member.system_id for member in members}) < len(members):
        raise PluginError("the adopt data lists a machine twice")
    found = {
        machine.system_id: machine.without_hardware()
        for machine in machines.by_ids(job.maas, [member.system_id for member in members])
    }
    for member in members:
        machine = found.get(member.system_id)
        if machine is None or not access.reaches(machine):
            raise access.unknown(member.system_id)
        _verify(job, access, member, machine)
    own = [member for member in members if not member.get("adopted")]
    yield from shift.each((_remark(job, m, found[m.system_id]) for m in own), "adopted")


def _verify(job: Job, access: Access, member: Member, machine: Machine) -> None:
    takeover.refuse_if_held(machine, job.provenance)
    if machine.status is not Status.DEPLOYED:
        raise PluginError(f"{machine} is {machine.status_name}; only a deployed one can be adopted")
    if member.get("adopted"):
        return
    noted = Provenance.on(machine)
    if not noted.mark or (access.pools is not None and noted.project != job.provenance.project):
        raise PluginError(f"{machine} was not deployed by a stack of this project")


def _remark(job: Job, member: Member, machine: Machine) -> Steps[None]:
    """``agent_name`` cannot change, so from here on the annotations are the mark."""

    def attempt() -> Steps[None]:
        takeover.mark(job, machine)
        yield from member.save(
            taken=True, owner=machine.owner, installation=machine.installation, releasing=None
        )

    yield from job.persist(attempt)
