"""What happens to a member between Deployed and in service, and on its way back.

Hooks run in order on the way into service, and in reverse on the way out. Each can be started over
at any point.
"""

import functools

from heat_plugins.core import clock
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply.hook import HeldMeanwhile
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.apply.ownership import FRESH
from heat_plugins.deployment.plan.observation import Observation
from heat_plugins.deployment.plan.state import Stage
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status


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
    began = clock.now()
    yield from withdraw(machine)
    for hook in reversed(machine.context.hooks):
        yield from hook.after_drain(machine, found, before)
    if found.status is Status.DEPLOYED and clock.now() - began >= FRESH:
        _heed_new_hold(machine, before)


def _heed_new_hold(machine: MemberMachine, before: Action) -> None:
    """No filter shows a lock. MAAS refuses a release for one, but an agent would shut down."""
    context, member = machine.context, machine.member
    if before is Action.REBOOT:
        seen: Observation | None = machine.read()
    else:
        seen = context.ownership.unless_deployed(member, context.store)
    if seen and seen.hold:
        member.note(withdrawn=member.state.withdrawn or seen.status is not Status.DEPLOYED)
        raise HeldMeanwhile(f"{machine} was passed over, as {seen.hold}")


def before_forgetting(machine: MemberMachine) -> Steps[None]:
    for hook in reversed(machine.context.hooks):
        yield from machine.context.retry(functools.partial(hook.before_forgetting, machine))


def put_back(machine: MemberMachine, deployed: Machine) -> Steps[None]:
    """One that is withdrawn for a hold gets its place back, and no traffic."""
    if not machine.state.withdrawn:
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
