"""Check, suspend and resume, for the members that are in service."""

from collections.abc import Sequence

from heat_plugins.core.errors import PluginError
from heat_plugins.core.listing import first_few
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import attributes, hooks, power
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.hooks.load_balancer import LoadBalancers
from heat_plugins.deployment.hooks.lock import Lock
from heat_plugins.deployment.plan import planner
from heat_plugins.deployment.plan.observation import Observation, Observed
from heat_plugins.deployment.plan.spec import OnChange
from heat_plugins.deployment.plan.state import UNLISTED, MemberState
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.network import plan as network


def check(context: Context, observed: Observed, balancers: LoadBalancers) -> Steps[None]:
    """Members that ``min_count`` excused, and held ones, are not checked."""
    members = context.store.members
    work = (
        _check(MemberMachine(context, member), observed.members[member.key])
        for member in members
        if member.state.in_service
        and not _is_left_alone(member.state, observed.members[member.key])
    )
    yield from context.members.run_all(work, None, "differ from the template")
    unlisted = [*(observed.leaked or ()), *(m for m in members if m.state.index == UNLISTED)]
    if unlisted:
        raise PluginError(unlisted_story(unlisted))
    if nodes := (yield from balancers.unrecorded(members)):
        raise PluginError(f"the node {nodes[0][1].endpoint} has our mark, and belongs to no member")


def _is_left_alone(state: MemberState, seen: Observation) -> bool:
    """A machine that is Broken or in rescue mode is held too, but fails the check."""
    return bool(state.held or (seen.hold and seen.status is Status.DEPLOYED))


def unlisted_story(machines: Sequence[object]) -> str:
    names = first_few(list(map(str, machines)), 10)
    return (
        f"found {names} again: {planner.FOUND_AGAIN}. It keeps "
        "running until the template gives it a place, remove names it, or the resource is deleted"
    )


def _deployed(machine: MemberMachine, seen: Observation) -> Machine:
    if seen.found is None or not (seen.ours or machine.state.adopted):
        raise seen.loss(machine)
    machine.member.note(status=seen.machine.status_name)
    if seen.status is not Status.DEPLOYED:
        raise PluginError(machine.context.explain(seen.machine))
    return seen.machine


def _check(machine: MemberMachine, seen: Observation) -> Steps[None]:
    context, state = machine.context, machine.state
    deployed, wanted, found = _deployed(machine, seen), context.spec.machine(state), []
    known = attributes.of(deployed)
    machine.member.note(
        **{it: known[it] for it in ("zone", "mac_address", "distro_series") if it in known}
    )
    # Under IGNORE the template describes later installs, not this one.
    if "interfaces" not in wanted.changes(state.revision or {}, deployed):
        found += network.differences(deployed, wanted.interfaces(deployed))
    if state.adopted and context.spec.on_change is not OnChange.IGNORE:
        # A take-over would refuse the machine for these, or reinstall it.
        found += [
            f"{name} is {present!r}, not {context.spec.props[name]!r}"
            for name, present in wanted.image_mismatches(deployed).items()
            if present and name not in context.spec.ignored
        ]
    for key, value in context.annotations.items():
        if deployed.annotations.get(key, "") != value and (value or not state.adopted):
            found.append(f"its annotation {key} {'differs' if state.adopted else 'was changed'}")
    found += yield from hooks.health(machine, deployed)
    if found:
        raise PluginError(f"{deployed}: {', '.join(found)}")


def set_power(context: Context, *, on: bool) -> Steps[None]:
    """An adopted machine is left running, and in its load balancers. A held one is left alone."""
    members = [m for m in context.store.members if m.state.in_service and not m.state.adopted]
    seen = context.ownership.survey(members)
    members = [it for it in members if not (it.state.held or seen[it.key].hold)]
    in_memory = [it for it in members if seen[it.key].ours and seen[it.key].machine.ephemeral]
    if in_memory and not on:
        names = first_few(list(map(str, in_memory)), 5)
        context.members.report(f"Left {names} running, as what runs in memory would be lost")
    members = [it for it in members if it not in in_memory]
    for member in members:
        context.ownership.expect(member)
    work = (_set_power(MemberMachine(context, m), seen[m.key], on) for m in members)
    yield from context.members.run_all(work, "powered on" if on else "powered off")


def _set_power(machine: MemberMachine, seen: Observation, on: bool) -> Steps[None]:
    # Powering on a machine that is only Allocated would deploy it.
    context, deployed = machine.context, _deployed(machine, seen)
    if not on:
        yield from context.retry(lambda: hooks.withdraw(machine, leaving=False))
        off = yield from power.shut_down(machine, deployed)
        yield from context.retry(lambda: Lock().after_deploy(machine, off))
        return
    deadline = context.deadline()
    deployed = yield from context.retry(lambda: power.switch(machine, seen.machine, on, deadline))
    yield from hooks.after_deploy(machine, deployed)
