"""A machine that is off is powered on before it serves."""

import dataclasses

from heat_plugins.core import clock
from heat_plugins.core.errors import Overdue, PluginError
from heat_plugins.core.steps import Steps, nothing, pause
from heat_plugins.deployment.hooks import Hook
from heat_plugins.deployment.machine import MemberMachine
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine

#: Seconds between questions about a machine's power.
POLL_INTERVAL = 5.0


class Power(Hook):
    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        if not _is_wrongly_off(machine, deployed):
            return
        if machine.state.adopted:
            raise PluginError(f"{deployed} is powered off, and ADOPT never changes a machine")
        yield from switch(machine, deployed, True, machine.context.deadline())

    def health(self, machine: MemberMachine, deployed: Machine) -> Steps[list[str]]:
        yield from nothing()
        return ["it is powered off"] if _is_wrongly_off(machine, deployed) else []


def _is_wrongly_off(machine: MemberMachine, deployed: Machine) -> bool:
    """The power of an adopted machine is its owner's affair, unless it is to take traffic."""
    matters = not machine.state.adopted or bool(machine.context.spec.props["load_balancers"])
    # MAAS neither reads nor switches manual power.
    return matters and deployed.power_state == "off" and deployed.has_power_control


def switch(machine: MemberMachine, deployed: Machine, on: bool, deadline: float) -> Steps[Machine]:
    """Returns the machine with its new power state."""
    context, system_id = machine.context, deployed.system_id
    wanted, opposite = ("on", "off") if on else ("off", "on")
    machine.confirm()
    machine.unlock(deployed)
    params = {"user_data": _user_data(machine, deployed)} if on else {}
    context.maas.post(("machines", system_id), params, op=f"power_{wanted}")
    # A machine without power control reads "unknown", and there is nothing to wait for.
    while any(machines.by_ids(context.maas, [system_id], power_state=opposite)):
        if clock.now() >= deadline:
            raise Overdue(f"{machine} is still powered {opposite}")
        yield from pause(POLL_INTERVAL)
    return dataclasses.replace(deployed, power_state=wanted)


def _user_data(machine: MemberMachine, deployed: Machine) -> str | None:
    """MAAS deletes a machine's user data if ``power_on`` comes without it."""
    context, state = machine.context, machine.state
    if not context.spec.machine(state).has_its_user_data(state.revision or {}):
        return None
    return context.deploy_params(state, deployed)["user_data"]
