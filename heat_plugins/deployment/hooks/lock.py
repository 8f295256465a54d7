"""Under ``protect``, a machine is locked in MAAS, so that nobody releases it there by mistake."""

from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment.apply.hook import Hook
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.maas.api.models import Machine


class Lock(Hook[MemberMachine]):
    """Each write unlocks the machine for itself, so there is nothing to do before a release."""

    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        if _lacks_its_lock(machine, deployed):
            machine.confirm()
            machine.set_lock(True)
        yield from nothing()

    def health(self, machine: MemberMachine, deployed: Machine) -> Steps[list[str]]:
        yield from nothing()
        return ["it is not locked, as protect asks"] if _lacks_its_lock(machine, deployed) else []


def _lacks_its_lock(machine: MemberMachine, deployed: Machine) -> bool:
    wanted = machine.context.spec.props["protect"] and not machine.state.adopted
    return wanted and not machine.is_locked(deployed)
