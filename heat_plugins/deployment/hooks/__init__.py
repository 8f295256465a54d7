"""What happens to a member between Deployed and in service, and on its way back.

Hooks run in order on the way into service, and in reverse on the way out. Each can be started over
at any point.
"""

import functools

from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment.machine import MemberMachine
from heat_plugins.deployment.state import Stage
from heat_plugins.maas.api.models import Machine


class NotReady(PluginError):
    """The machine is deployed but does not work, so another attempt may help."""


class Hook:
    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        yield from nothing()

    def before_release(self, machine: MemberMachine) -> Steps[None]:
        yield from nothing()

    def health(self, machine: MemberMachine, deployed: Machine) -> Steps[list[str]]:
        """How a member in service differs from what this hook makes of it."""
        yield from nothing()
        return []


def after_deploy(machine: MemberMachine, deployed: Machine) -> Steps[None]:
    for hook in machine.context.hooks:
        yield from machine.context.retry(functools.partial(hook.after_deploy, machine, deployed))


def before_release(machine: MemberMachine, *, leaving: bool = True) -> Steps[None]:
    """A member that is only being suspended is not ``leaving``, and still counts as in service."""
    if leaving and machine.state.in_service:
        yield from machine.member.save(stage=Stage.DRAINING)
    for hook in reversed(machine.context.hooks):
        yield from hook.before_release(machine)


def health(machine: MemberMachine, deployed: Machine) -> Steps[list[str]]:
    found = []
    for hook in machine.context.hooks:
        found += yield from machine.context.retry(functools.partial(hook.health, machine, deployed))
    return found
