"""A machine that is off is powered on before it serves."""

from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment.apply import power
from heat_plugins.deployment.apply.hook import Hook
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.maas.api.models import Machine


class Power(Hook[MemberMachine]):
    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        if machine.state.withdrawn:
            deployed = yield from power.require_bmc(machine, deployed)
        if not _is_wrongly_off(machine, deployed):
            return
        if machine.state.adopted:
            raise PluginError(f"{deployed} is powered off, and ADOPT never changes a machine")
        if deployed.ephemeral:
            cause = f"{deployed} is powered off, and ran in memory"
            raise PluginError(f"{cause}; install it again with `heat-plugins members reinstall`")
        for hook in machine.context.hooks:
            yield from hook.before_power_on(machine)
        yield from power.switch(machine, deployed, True, machine.context.deadline())

    def health(self, machine: MemberMachine, deployed: Machine) -> Steps[list[str]]:
        yield from nothing()
        return ["it is powered off"] if _is_wrongly_off(machine, deployed) else []


def _is_wrongly_off(machine: MemberMachine, deployed: Machine) -> bool:
    """The power of an adopted machine is its owner's affair, unless it is to take traffic."""
    matters = not machine.state.adopted or bool(machine.context.spec.props["load_balancers"])
    # MAAS neither reads nor switches manual power.
    return matters and deployed.power_state == "off" and deployed.has_power_control
