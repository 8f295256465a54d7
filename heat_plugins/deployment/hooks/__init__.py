"""What happens to a member between Deployed and in service, and on its way back.

Hooks run in order on the way into service, and in reverse on the way out. Each can be started over
at any point.
"""

import functools
from collections.abc import Sequence

from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment.machine import MemberMachine
from heat_plugins.deployment.state import MemberState, Stage
from heat_plugins.maas.api.models import Machine


class NotReady(PluginError):
    """The machine is deployed but does not work, so another attempt may help."""


class HeldBack(PluginError):
    """The member may not go after all, and returns to service."""


class Hook:
    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        yield from nothing()

    def before_release(self, machine: MemberMachine) -> Steps[None]:
        yield from nothing()

    def after_drain(self, machine: MemberMachine, found: Machine) -> Steps[None]:
        """The last word before a wipe or a reboot. It may raise HeldBack."""
        yield from nothing()

    def after_release(self, machine: MemberMachine) -> None:
        """The state still describes the install that has gone."""

    def reconfigure(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        """It is the turn of a member in service to take a change in place."""
        yield from nothing()

    def unhealthy(self, states: Sequence[MemberState]) -> dict[int, str]:
        """By index, what is known to be wrong. A service that does not answer knows nothing."""
        return {}

    def health(self, machine: MemberMachine, deployed: Machine) -> Steps[list[str]]:
        """How a member in service differs from what this hook makes of it."""
        yield from nothing()
        return []


def after_deploy(machine: MemberMachine, deployed: Machine) -> Steps[None]:
    for hook in machine.context.hooks:
        yield from machine.context.retry(functools.partial(hook.after_deploy, machine, deployed))


def withdraw(machine: MemberMachine, *, leaving: bool = True) -> Steps[None]:
    """A member that is only being suspended is not ``leaving``, and still counts as in service."""
    if leaving and machine.state.in_service:
        yield from machine.member.save(stage=Stage.DRAINING)
    for hook in reversed(machine.context.hooks):
        yield from hook.before_release(machine)


def drain(machine: MemberMachine, found: Machine) -> Steps[None]:
    """All that comes before an install is ended or a machine is rebooted."""
    yield from withdraw(machine)
    for hook in reversed(machine.context.hooks):
        yield from hook.after_drain(machine, found)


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
