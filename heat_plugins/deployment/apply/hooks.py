"""What happens to a member between Deployed and in service, and on its way back.

Hooks run in order on the way into service, and in reverse on the way out. Each can be started over
at any point.
"""

import functools

from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan.state import Stage
from heat_plugins.maas.api.models import Machine


def after_deploy(machine: MemberMachine, deployed: Machine) -> Steps[None]:
    for hook in machine.context.hooks:
        yield from machine.context.retry(functools.partial(hook.after_deploy, machine, deployed))


def withdraw(machine: MemberMachine, *, leaving: bool = True) -> Steps[None]:
    """A member that is only being suspended is not ``leaving``, and still counts as in service."""
    if leaving and machine.state.in_service:
        yield from machine.member.save(stage=Stage.DRAINING)
    for hook in reversed(machine.context.hooks):
        yield from hook.withdraw(machine)


def drain(machine: MemberMachine, found: Machine, before: Action) -> Steps[None]:
    """All that comes before an install is ended or a machine is rebooted."""
    yield from withdraw(machine)
    for hook in reversed(machine.context.hooks):
        yield from hook.after_drain(machine, found, before)


def before_forgetting(machine: MemberMachine) -> Steps[None]:
    for hook in reversed(machine.context.hooks):
        yield from machine.context.retry(functools.partial(hook.before_forgetting, machine))


def put_back(machine: MemberMachine, deployed: Machine) -> Steps[None]:
    yield from after_deploy(machine, deployed)
    yield from machine.member.save(stage=Stage.IN_SERVICE)


def reconfigure(machine: MemberMachine, deployed: Machine) -> Steps[None]:
    for hook in machine.context.hooks:
        yield from machine.context.retry(functools.partial(hook.reconfigure, machine, deployed))


def health(machine: MemberMachine, deployed: Machine) -> Steps[list[str]]:
    found = []
    for hook in machine.context.hooks:
        found += yield from machine.context.retry(functools.partial(hook.health, machine, deployed))
    return found
