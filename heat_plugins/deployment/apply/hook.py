"""What a hook can do for a member. Each step can be started over at any point."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment.plan.health import Finding
from heat_plugins.deployment.plan.state import Member
from heat_plugins.maas.api.models import Machine


class NotReady(PluginError):
    """The machine is deployed but does not work, so another attempt may help."""


class HeldBack(PluginError):
    """The member may not go after all, and returns to service."""


class PassedOver(PluginError):
    """The member is left as it was, which is no reason to stop a roll."""


class HeldMeanwhile(HeldBack, PassedOver):
    """Someone has put the machine on hold in MAAS while it drained."""


#: The member and its machine.
M = TypeVar("M")


class Hook(Generic[M]):
    def before_power_on(self, machine: M) -> Steps[None]:
        yield from nothing()

    def after_deploy(self, machine: M, deployed: Machine) -> Steps[None]:
        yield from nothing()

    def withdraw(self, machine: M) -> Steps[None]:
        yield from nothing()

    def after_drain(self, machine: M, found: Machine, before: Action) -> Steps[None]:
        """The last word before a wipe or a reboot. It may raise HeldBack."""
        yield from nothing()

    def after_release(self, machine: M) -> None:
        """The state still describes the install that has gone."""

    def before_forgetting(self, machine: M) -> Steps[None]:
        """Finish what ``withdraw`` put off. The machine may be someone else's by now."""
        yield from nothing()

    def reconfigure(self, machine: M, deployed: Machine) -> Steps[None]:
        """It is the turn of a member in service to take a change in place."""
        yield from nothing()

    def findings(self, members: Sequence[Member]) -> dict[int, list[Finding]]:
        """By member key, what monitors say. A service that does not answer knows nothing."""
        return {}

    def health(self, machine: M, deployed: Machine) -> Steps[list[str]]:
        """How a member in service differs from what this hook makes of it."""
        yield from nothing()
        return []
