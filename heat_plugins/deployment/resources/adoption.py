"""``stack adopt``: the members come from the caller, so MAAS must bear out each of them."""

from heat_plugins.core import ownership
from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import takeover
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.hooks.lock import Lock
from heat_plugins.deployment.plan.state import Member, Ownership, Stage
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Progress, Status, Transition
from heat_plugins.maas.provenance import Provenance, with_promises


def adopt(context: Context) -> Steps[None]:
    members = {m.state.system_id: m for m in context.store.members if m.state.system_id}
    if len(members) < sum(bool(m.state.system_id) for m in context.store.members):
        raise PluginError("the adopt data lists a machine twice")
    listed = (machine.without_record() for machine in machines.by_ids(context.maas, members))
    found = {machine.system_id: machine for machine in with_promises(context.maas, listed)}
    work = []
    for system_id, member in members.items():
        machine = found.get(system_id)
        if not member.state.in_service and not _is_installed_by_heat(machine):
            # The next update makes up for it, as it would have in the stack that it comes from.
            context.store.remove(member)
            continue
        if machine is None or not context.spec.access.reaches(machine):
            raise context.spec.access.unknown(system_id)
        _verify(context, member, machine)
        if not member.state.adopted:
            work.append(_mark(MemberMachine(context, member), machine))
    yield from context.members.run_all(work, "adopted")


def _is_installed_by_heat(machine: Machine | None) -> bool:
    if machine is None or machine.status is Status.BROKEN:
        return False
    installing = Transition.DEPLOY.progress(machine.status) is not Progress.FOREIGN
    return installing and bool(Provenance.on(machine).mark)


def _verify(context: Context, member: Member, machine: Machine) -> None:
    subject = f"{machine} is {machine.status_name}"
    ownership.refuse_if_held(subject, takeover.other_holder(machine, context.provenance))
    if member.state.in_service and machine.status is not Status.DEPLOYED:
        raise PluginError(f"{subject}; only a deployed one can be adopted")
    noted = Provenance.on(machine)
    foreign = context.spec.access.pools is not None and noted.project != context.provenance.project
    if not member.state.adopted and (not noted.mark or foreign):
        raise PluginError(f"{machine} was not deployed by a stack of this project")


def _mark(machine: MemberMachine, seen: Machine) -> Steps[None]:
    member = machine.member

    def attempt() -> Steps[None]:
        if member.state.ownership is Ownership.ALLOCATED:
            member.note(ownership=Ownership.ANNOTATED)
        if member.state.stage is Stage.RELEASING:
            member.note(stage=Stage.PREPARING)
        member.note(operation=None)
        marked = takeover.mark(machine, seen)
        if marked.status is Status.DEPLOYED:
            yield from Lock().after_deploy(machine, marked.machine)
        yield from machine.context.store.flushed()

    yield from machine.context.retry(attempt)
