"""Machines that were deployed before we came: ADOPT leaves them be, TAKE_OVER marks them."""

import dataclasses
from typing import Any

from heat_plugins.core import holders, marks
from heat_plugins.core.digests import digest
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.ownership import Sibling
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan import configs
from heat_plugins.deployment.plan.identity import Identity
from heat_plugins.deployment.plan.machine_spec import TRANSPORT
from heat_plugins.deployment.plan.observation import Observation
from heat_plugins.deployment.plan.spec import GroupSpec
from heat_plugins.deployment.plan.state import MemberState, Ownership
from heat_plugins.maas import provenance
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.provenance import Provenance

POLLING = "POLL_TEMP_URL"


def other_holder(machine: Machine, own: Provenance) -> str | None:
    """The Heat resource that holds the machine, unless this Heat's database knows it is gone."""
    noted = Provenance.on(machine)
    if noted.mark in ("", own.mark):
        return None
    of_this_heat = noted.endpoint == own.endpoint and marks.is_mark(noted.mark)
    if of_this_heat and not holders.is_alive(noted.mark):
        return None
    if noted.stack == own.stack and noted.resource != own.resource:
        return Sibling(noted.resource)
    return str(noted) if noted.project == own.project else "another project's stack"


def handed_over(state: MemberState, mark: str) -> MemberState:
    """A member of another resource, whose nodes and interfaces have that resource's mark."""
    nodes = {}
    for key, node in (state.balancers or {}).items():
        # That resource may have died while it gave the node its mark in place of an earlier one.
        first, *later = dict.fromkeys([node.get("mark", mark), *node.get("later_marks", ()), mark])
        nodes[key] = node | {"mark": first} | ({"later_marks": later} if later else {})
    network = {"mark": mark} | state.network if state.network else None
    return dataclasses.replace(state, balancers=nodes or None, network=network)


def take(machine: MemberMachine, seen: Machine) -> Steps[Observation]:
    context, member = machine.context, machine.member
    if member.state.ownership is Ownership.ADOPTED:
        keys = machine.wanted_annotations(seen).keys() & seen.annotations.keys()
        found = {key: seen.annotations[key] for key in keys}
        if (before := Identity.parse(seen.annotations)).inbox in context.found_inboxes:
            member.note(agent=before.agent, inbox=before.inbox)
        yield from member.save(ownership=Ownership.TAKING_OVER, found_annotations=found or None)
    now = machines.read(context.maas, seen.system_id)
    if now is None or Provenance.on(now).mark not in (Provenance.on(seen).mark, context.mark):
        raise PluginError(f"{member} was taken by someone else a moment ago")
    marked = _annotate(machine, now)
    wanted = context.spec.machine(member.state)
    # It has an agent, whether or not the template has work for that yet.
    revision = wanted.as_found() | ({TRANSPORT: digest(POLLING)} if member.state.agent else {})
    yield from member.save(
        ownership=Ownership.TAKEN_OVER,
        owner=marked.owner,
        installation=marked.installation,
        operation=context.operation.id,
        revision=revision,
        **_configs_as_found(context.spec, member.state),
    )
    return context.ownership.after_change(member, marked)


def _configs_as_found(spec: GroupSpec, state: MemberState) -> dict[str, Any]:
    """The template is taken at its word that each has had its CREATE, and any ONCE its run."""
    if not state.agent:
        return {}
    wanted = enumerate(spec.configs_of(state).items())
    done = {key: {"position": at, "outputs": {}} for at, (key, config) in wanted if config.once}
    identities = configs.numbered(config.identity for config in spec.configs)
    return {"configs": done or None, "configured": identities}


def mark(machine: MemberMachine, seen: Machine) -> Observation:
    """``agent_name`` cannot change on a deployed machine, so the annotations become the mark."""
    marked = _annotate(machine, seen)
    machine.member.note(owner=marked.owner, installation=marked.installation)
    return machine.context.ownership.after_change(machine.member, marked)


def _annotate(machine: MemberMachine, seen: Machine) -> Machine:
    if provenance.is_locked_by_hand(seen):
        raise PluginError(f"cannot take over {seen}: it is locked in MAAS")
    machine.unlock(seen)
    wanted = machine.wanted_annotations(seen)
    try:
        return machines.act(
            machine.context.maas.as_owner(seen.owner),
            seen.system_id,
            "set_workload_annotations",
            wanted,
        )
    except RemoteError as error:
        if error.status != 409 or error.transient:
            raise
        raise PluginError(
            f"cannot take over {seen}: MAAS lets only its owner, {seen.owner}, mark it. "
            "Heat needs that user's key, in deploy_key_file or in a region section of its own; "
            "or use if_exists: ADOPT"
        ) from None


def note_hold(machine: MemberMachine) -> Steps[None]:
    """Tell whoever takes the machine over that it is held, if MAAS lets us write to it."""
    seen = yield from machine.look()
    if seen.ours and seen.status is Status.DEPLOYED and not (seen.hold or machine.state.adopted):
        machine.annotate(seen.machine)
        if machine.context.spec.props["protect"] and not machine.is_locked(seen.machine):
            machine.set_lock(True)


def hand_back(machine: MemberMachine) -> Steps[None]:
    """Put back the annotations and the lock that a take-over found, if there was one."""
    context, member = machine.context, machine.member
    if member.state.ownership is Ownership.ADOPTED:
        return
    yield from member.save(ownership=Ownership.TAKING_OVER)
    now = machines.read(context.maas, member.state.system_id)
    if now and Provenance.on(now).mark == context.mark:
        found = member.state.found_annotations or {}
        blank = dict.fromkeys(machine.wanted_annotations(now), "")
        machine.unlock(now)
        as_owner = context.maas.as_owner(now.owner)
        machines.act(as_owner, now.system_id, "set_workload_annotations", blank | found)
        if provenance.PROTECT in found:
            machine.set_lock(True)
    yield from member.save(
        ownership=Ownership.ADOPTED,
        found_annotations=None,
        agent=None,
        inbox=None,
        configs=None,
        configured=None,
    )
