"""Switching a member's machine on or off."""

import dataclasses

from heat_plugins.core import clock
from heat_plugins.core.errors import Overdue
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine

#: Seconds between questions about a machine's power.
POLL_INTERVAL = 5.0


def switch(machine: MemberMachine, deployed: Machine, on: bool, deadline: float) -> Steps[Machine]:
    """Returns the machine with its new power state."""
    context, system_id = machine.context, deployed.system_id
    wanted, opposite = ("on", "off") if on else ("off", "on")
    machine.confirm()
    machine.unlock(deployed)
    params = {"user_data": _user_data(machine, deployed)} if on else {}
    machine.maas.post(("machines", system_id), params, op=f"power_{wanted}")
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
