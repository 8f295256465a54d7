"""A member's power. A machine's record has only the state that MAAS last read from its BMC."""

import dataclasses

from heat_plugins.core import clock
from heat_plugins.core.errors import Overdue, PluginError, RemoteError
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.apply import boots
from heat_plugins.deployment.apply.hook import PassedOver
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine

#: Seconds between questions about a machine's power.
POLL_INTERVAL = 5.0
#: A BMC counts as dead once it has failed so many questions in a row.
TRIES = 3
#: Seconds for an agent to take the order to shut down.
AGENT_PATIENCE = 45


class DeadBmc(PassedOver):
    """Nothing has been done to the machine, as its BMC does not answer."""

    def __init__(self, machine: object) -> None:
        super().__init__(f"the BMC of {machine} does not answer")


def query(maas: Maas, system_id: str) -> str:
    """Have MAAS ask the BMC now, which also brings the record up to date."""
    try:
        return maas.get(("machines", system_id), op="query_power_state")["state"]
    except RemoteError as error:
        if not _is_of_the_bmc(error):
            raise
        return "error"


def _is_of_the_bmc(error: RemoteError) -> bool:
    """MAAS has no status of its own for it. Its 503 for a rack that is down asks for a retry."""
    return error.status in (500, 503) and error.patience is not None


def read(machine: MemberMachine) -> Steps[str]:
    for _ in range(TRIES):
        if (state := query(machine.context.maas, machine.state.system_id)) != "error":
            break
        yield from pause(POLL_INTERVAL)
    else:
        machine.read()  # A MAAS that fails every request says nothing of the BMC.
    machine.member.note(power_state=state)
    return state


def require_bmc(machine: MemberMachine, found: Machine) -> Steps[Machine]:
    """The machine with its true power state. Raises DeadBmc."""
    if not found.has_power_control:
        return found
    if (state := (yield from read(machine))) == "error":
        raise DeadBmc(machine)
    return dataclasses.replace(found, power_state=state)


def switch(machine: MemberMachine, deployed: Machine, on: bool, deadline: float) -> Steps[Machine]:
    """Returns the machine with its new power state. Switching it off cuts the power."""
    wanted = "on" if on else "off"
    try:
        _send(machine, deployed, wanted, {"user_data": _user_data(machine, deployed)} if on else {})
    except RemoteError as error:
        if _is_of_the_bmc(error) and (yield from read(machine)) == "error":
            raise PluginError(f"cannot power it {wanted}: {DeadBmc(machine)}") from None
        raise
    if deployed.has_power_control and not (yield from _await(machine, wanted, deadline)):
        raise Overdue(f"{machine} is still powered {'off' if on else 'on'}")
    return dataclasses.replace(deployed, power_state=wanted)


def shut_down(machine: MemberMachine, deployed: Machine, *, hard: bool = False) -> Steps[Machine]:
    """Have the system halt, and cut the power only if it has not in time."""
    context = machine.context
    seconds = context.spec.shutdown_timeout
    due = clock.now() + seconds
    deadline = min(due, context.stack_deadline)

    def cleanly() -> Steps[bool]:
        if not (yield from _ask_to_halt(machine, deployed, deadline)):
            why = "only IPMI or Heat's agent can shut it down"
        elif not (yield from _await(machine, "off", deadline)):
            why = f"it has not shut down within {seconds} s"
        else:
            return True
        if deadline <= clock.now() < due:
            raise Overdue(f"timed out while {machine} shuts down; its power was not cut")
        context.members.record("Cutting the power", deployed.hostname, deployed.system_id, [why])
        return False

    running = deployed.has_power_control and deployed.power_state != "off"
    if running and seconds and not hard and (yield from context.retry(cleanly)):
        return dataclasses.replace(deployed, power_state="off")
    return (yield from context.retry(lambda: switch(machine, deployed, False, context.deadline())))


def _ask_to_halt(machine: MemberMachine, deployed: Machine, deadline: float) -> Steps[bool]:
    """MAAS takes ``soft`` for any power type, and cuts the power of all but IPMI."""
    if deployed.power_type == "ipmi":
        try:
            _send(machine, deployed, "off", {"stop_mode": "soft"})
        except RemoteError as error:
            # It reports a failure if the machine is still on after half a minute.
            if not _is_of_the_bmc(error):
                raise
        return True
    if not boots.can_ask(machine):
        return False
    machine.confirm()
    patience = min(deadline, clock.now() + AGENT_PATIENCE)
    return (yield from boots.shut_down(machine, patience)) is not None


def _send(
    machine: MemberMachine, deployed: Machine, state: str, params: dict[str, str | None]
) -> None:
    machine.confirm()
    machine.unlock(deployed)
    machine.maas.post(("machines", deployed.system_id), params, op=f"power_{state}")


def _await(machine: MemberMachine, wanted: str, deadline: float) -> Steps[bool]:
    """MAAS says "unknown" of a power type that it can switch and cannot read."""
    while (state := (yield from read(machine))) not in (wanted, "unknown"):
        if state == "error":
            raise PluginError(f"cannot power it {wanted}: {DeadBmc(machine)}")
        if clock.now() >= deadline:
            return False
        yield from pause(POLL_INTERVAL)
    return True


def _user_data(machine: MemberMachine, deployed: Machine) -> str | None:
    """MAAS deletes a machine's user data if ``power_on`` comes without it."""
    context, state = machine.context, machine.state
    if not context.spec.machine(state).has_its_user_data(state.revision or {}):
        return None
    return context.deploy_params(state, deployed)()["user_data"]
