"""The one way to a wipe, and a member's way out of its group."""

import contextlib
from collections.abc import Sequence
from typing import Any

from heat_plugins.core import retry
from heat_plugins.core.engine.operation import Stopped
from heat_plugins.core.errors import Overdue, PluginError, RemoteError
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import hook, hooks, observe, power, strays, takeover
from heat_plugins.deployment.apply.context import Context, Unreleasable
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.apply.pace import Part
from heat_plugins.deployment.plan import erasing
from heat_plugins.deployment.plan.lines import DESTRUCTIVE, Line
from heat_plugins.deployment.plan.observation import GONE, Holder, Lost, Observation
from heat_plugins.deployment.plan.phases import Phase, require_transition
from heat_plugins.deployment.plan.state import RELEASED, MemberState, Stage
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status, Transition
from heat_plugins.maas.network import plan as network
from heat_plugins.maas.provenance import is_locked_by_hand
from heat_plugins.maas.storage import kept


class ReleaseFailed(PluginError):
    """MAAS could not free the machine."""


class Locked(ReleaseFailed, hook.HeldMeanwhile):
    """It was locked after it was last read. A machine that is only locked goes on serving."""


def release(machine: MemberMachine, line: Line, seen: Observation) -> Steps[Observation]:
    """Run the hooks, release the machine, and follow it until it is not ours any more.

    If that ends an install, the plan's line must say so. The operation must also have a permit, and
    be current, both before the drain and at the request. Otherwise the member stays in service.
    """
    context, member, before = machine.context, machine.member, machine.state
    if not seen.holds_install:
        yield from hooks.withdraw(machine)
    elif line.action not in DESTRUCTIVE:
        raise PluginError(f"{machine} has changed since the plan was made; try again")
    elif is_locked_by_hand(seen.machine):
        raise ReleaseFailed(f"cannot release {seen.machine}: it is locked in MAAS")
    else:
        machine.require_permit(seen)
        parts = _parts(machine) if line.action is Action.REINSTALL else ()
        if parts:
            context.require_time(machine, *parts, draining=True)
        # A release that finds the BMC dead has already made MAAS forget the install.
        if parts or seen.machine.power_state == "error":
            yield from power.require_bmc(machine, seen.machine)
        try:
            _prove_reinstall(machine, line, seen)
            drain = hooks.drain(machine, seen.machine, line.action)
            yield from context.operation.while_current(drain)
            if parts:
                context.require_time(machine, *parts)
            seen = yield from _request(machine, line, seen)
        except (Stopped, hook.HeldBack):
            member.note(repair=False, returning=False)
            # A release that an earlier try has sent may still land.
            if (
                before.stage in (Stage.IN_SERVICE, Stage.DRAINING)
                and seen.status is Status.DEPLOYED
            ):
                member.note(stage=Stage.DRAINING, sent=before.sent)
                yield from hooks.put_back(machine, seen.machine)
            raise
        with context.pace.timing(parts[0]) if parts else contextlib.nullcontext():
            return (yield from _follow(machine, line, seen, requested=True))
    return (yield from _follow(machine, line, seen, requested=False))


def _parts(machine: MemberMachine) -> tuple[Part, ...]:
    """Of a reinstall."""
    return Part.ERASE if machine.context.spec.erases else Part.RELEASE, Part.DEPLOY, Part.JOIN


def _follow(
    machine: MemberMachine, line: Line, seen: Observation, *, requested: bool
) -> Steps[Observation]:
    context = machine.context
    deadline = context.deadline()
    while seen.ours:
        if seen.status in Transition.RELEASE.working:
            seen = yield from _await_release(machine, line, deadline)
            # Someone else's release that fell back to Deployed is no order to wipe it.
            requested |= seen.holds_install
        elif seen.status is Status.FAILED_DISK_ERASING and not machine.state.erase_owed:
            # A second release would free it with its data on it.
            raise ReleaseFailed(
                f"{context.explain(seen.machine)}. Its disks are not erased, so it is not "
                "freed; erase and release it in MAAS, then try again"
            )
        elif requested:
            raise ReleaseFailed(f"the release failed: {context.explain(seen.machine)}")
        else:
            seen, requested = (yield from _request(machine, line, seen)), True
    if seen.holder is Holder.UNMARKED:
        raise ReleaseFailed(str(seen.loss(machine)))
    for each in context.hooks:
        each.after_release(machine)
    yield from machine.member.save(**RELEASED)
    return seen


def _is_leaving(line: Line) -> bool:
    return line.action not in (Action.REINSTALL, Action.RESUME, Action.KEEP, Action.ADD)


def _prove_reinstall(machine: MemberMachine, line: Line, seen: Observation) -> None:
    """Again, as hours may have passed since the plan, and a drain may take hours more."""
    if not _is_leaving(line) and kept.on(seen.machine) and (now := machine.read().found):
        erases = observe.erases_always(machine.context.maas)
        try:
            erasing.prove_reinstall(machine.context.spec.props, now, maas_erases=erases)
        except PluginError as error:
            raise hook.HeldBack(str(error)) from None


def _request(machine: MemberMachine, line: Line, seen: Observation) -> Steps[Observation]:
    context, found = machine.context, seen.machine
    machine.require_permit(seen)
    require_transition(machine.state, seen, Phase.RELEASING)
    params: dict[str, Any] = {"comment": _comment(context, line)}
    _prove_reinstall(machine, line, seen)
    is_leaving = _is_leaving(line)
    has_data = _has_data(machine.state, found) or (is_leaving and _is_left_unerased(machine, found))
    if has_data and erasing.applies(context.release, final=is_leaving):
        params |= machines.erase_params(_erase_options(machine, found, is_leaving=is_leaving))
        params["scripts"] = ",".join(context.release.get("scripts") or []) or None
    if machine.state.erase_owed:
        params["erase"] = True
    try:
        # If the release fails halfway, the annotations are all that shows the machine is ours.
        if context.mark not in found.annotations.values():
            machine.annotate(found)
        machine.unlock(found)
        reply = yield from machine.send(
            "release",
            lambda: params,
            wipes=seen.holds_install,
            stage=Stage.RELEASING,
            owner=found.owner,
        )
    except Lost:
        return machine.read()
    except RemoteError as error:
        if error.gone:
            return GONE
        if error.transient:
            raise
        if not (seen := machine.read()).ours:
            return seen
        if seen.machine.locked:
            raise Locked(f"cannot release {found}: it is locked in MAAS") from None
        raise ReleaseFailed(f"cannot release {found}: {error}") from None
    what = "Wiping" if seen.holds_install else "Giving back"
    if line.action is not Action.REINSTALL:
        what = "Releasing" if seen.holds_install else what
    context.members.record(
        what, found.hostname, found.system_id, line.words, wipes=seen.holds_install
    )
    machine.member.note(status=reply.status_name)
    if is_leaving:
        machine.member.note(returning=False)
    if reply.status in Transition.RELEASE.working:
        return Observation(Holder.US, reply.without_record())
    return context.ownership.after_change(machine.member, reply)


def _has_data(state: MemberState, found: Machine) -> bool:
    return state.revision is not None or found.status is not Status.ALLOCATED


def _is_left_unerased(machine: MemberMachine, found: Machine) -> bool:
    """Whether it was released for a reinstall, and must be erased before a stranger gets it."""
    context = machine.context
    is_shared = context.spec.least_erase(machine.state, found) is not None
    return machine.state.returning and (is_shared or erasing.is_put_off(context.release))


def _erase_options(machine: MemberMachine, found: Machine, *, is_leaving: bool) -> Sequence[str]:
    own = [key for key in machines.ERASE_OPTIONS if machine.context.release.get(key)]
    least = machine.context.spec.least_erase(machine.state, found) if is_leaving else None
    return machines.erase_at_least(own, least)


def _comment(context: Context, line: Line) -> str:
    why = "".join(f", {words}" for words in line.words)
    return f"Released by Heat: {context.provenance}{why}; asked by {context.operation.asker}"


def _await_release(machine: MemberMachine, line: Line, deadline: float) -> Steps[Observation]:
    # Whoever started this release, agent_name will be gone before it ends.
    yield from machine.member.save(stage=Stage.RELEASING, erase_owed=False)
    try:
        return (yield from machine.wait_while(Transition.RELEASE.working, deadline))
    except Overdue:
        if not (seen := machine.read()).ours:
            return seen
        story = machine.context.explain(seen.machine)
        if seen.status is Status.DISK_ERASING and line.action in (Action.REINSTALL, Action.RESUME):
            # At the end of the erase MAAS would free the machine, with nobody there to take it.
            yield from machine.member.save(erase_owed=True)
            machine.act("abort")
            story += ". The erase was aborted so that it stays ours; update with a longer timeout"
        raise ReleaseFailed(f"the release timed out: {story}") from None


def let_go(machine: MemberMachine, line: Line) -> Steps[None]:
    """Out of the balancers, released or handed back, with its network as it was found."""
    context, member = machine.context, machine.member
    if line.action is Action.RETAIN:
        yield from context.retry(lambda: _leave_running(machine))
        yield from hooks.before_forgetting(machine)
    elif not (line.seen and line.seen.has_moved(member.state)):
        try:
            yield from context.retry(lambda: _free(machine, line))
        except (ReleaseFailed, retry.GaveUp, power.DeadBmc) as error:
            if (yield from _is_kept(machine, error)):
                return
        yield from hooks.before_forgetting(machine)
    context.store.remove(member)
    yield from context.store.flushed()


def _is_kept(machine: MemberMachine, error: PluginError) -> Steps[bool]:
    """For a machine that MAAS could not release: set it aside, abandon it, or raise."""
    context, member, fate = machine.context, machine.member, Unreleasable.FAIL
    if isinstance(error, power.DeadBmc) or (
        yield from context.retry(lambda: _has_dead_bmc(machine))
    ):
        error, fate = (
            ReleaseFailed(f"cannot release it: {power.DeadBmc(machine)}"),
            context.unreleasable,
        )
    if context.spec.is_scaling_in and member.state.served:
        fate = Unreleasable.FAIL  # No later update may finish a wipe that an alarm has asked for.
    if context.release.get("on_failure") == "ABANDON":
        fate = Unreleasable.ABANDON
    if fate is Unreleasable.FAIL:
        raise error
    # An outage is no reason to give a machine up: MAAS and the balancers must answer.
    machine.read()
    yield from context.retry(lambda: hooks.withdraw(machine))
    if fate is Unreleasable.ABANDON:
        context.members.report(f"Abandoned {member}: {error}")
        return False
    yield from member.save(aside=True, asked=None, held=None)
    context.members.report(f"Set {member} aside for a later update: {error}")
    return True


def _has_dead_bmc(machine: MemberMachine) -> Steps[bool]:
    seen = machine.read()
    asks = seen.ours and seen.machine.has_power_control
    return asks and (yield from power.read(machine)) == "error"


def _leave_running(machine: MemberMachine) -> Steps[None]:
    nodes = machine.state.balancers or {}
    # Nodes that came with the machine stay with it.
    ours = {key: node for key, node in nodes.items() if not node.get("inherited")}
    machine.member.note(balancers=ours or None)
    yield from hooks.withdraw(machine)
    yield from takeover.hand_back(machine)


def _free(machine: MemberMachine, line: Line) -> Steps[None]:
    seen = yield from machine.look()
    marks_broken = machine.context.spec.props["failed_machines"] == "MARK_BROKEN"
    if marks_broken and (line.gives_up or seen.status is Status.FAILED_DEPLOYMENT) and seen.ours:
        _blame(machine, line.gives_up or "its install failed")
    if seen.ours and seen.status is Status.BROKEN:
        # A release would also take away an operator's mark.
        machine.member.note(broken=seen.machine.error_description[:200] or "it was Broken")
    if not (seen.ours and seen.status is Status.ALLOCATED):
        seen = yield from release(machine, line, seen)
    needs_more = network.pending(machine.member) or machine.state.broken
    if seen.status is Status.READY and (needs_more or _is_left_unerased(machine, seen.machine)):
        try:
            seen = machine.allocate()
        except Lost:
            seen = Observation(Holder.OTHER)
    if network.pending(machine.member):
        yield from _restore_network(machine, seen)
    if seen.ours and machine.state.broken:
        yield from _mark_broken(machine, seen.machine, machine.state.broken)
    elif seen.ours:
        yield from release(machine, line, seen)


def _blame(machine: MemberMachine, reason: str) -> None:
    """Have the machine marked Broken, unless its failure is the template's."""
    context, state = machine.context, machine.state
    if state.broken or context.blame.is_hardware(state, context.store):
        machine.member.note(broken=state.broken or reason[:200])
        return
    context.members.report(f"Not marking {machine} Broken: other machines have failed too")
    _acquit(machine)


def _acquit(machine: MemberMachine) -> None:
    context = machine.context
    for system_id in context.blame.take_acquitted():
        try:
            machines.act(context.maas, system_id, "mark_fixed")
        except RemoteError as error:
            context.members.report(f"Could not mark {system_id} fixed again: {error}")


def _mark_broken(machine: MemberMachine, allocated: Machine, reason: str) -> Steps[None]:
    """Only its owner may, and MAAS then skips the erase. So it has been released once before."""
    context = machine.context
    yield from hooks.withdraw(machine)
    comment = f"{strays.broken_by(context.provenance.project)}{context.provenance}: {reason}"
    machine.act("mark_broken", {"comment": comment})
    context.blame.note_marked(allocated.system_id)
    _acquit(machine)
    context.members.record("Marked broken", allocated.hostname, allocated.system_id)


def _restore_network(machine: MemberMachine, seen: Observation) -> Steps[None]:
    """MAAS keeps links and bonds across a release, and edits them only outside a deployment."""
    context, member = machine.context, machine.member
    if seen.ours:
        machine.confirm()
    if seen.ours or seen.status is Status.NEW:
        yield from network.restore(context.maas, member.state.system_id, context.mark, member)
    elif seen.holder is not Holder.GONE:
        context.members.report(
            f"{member} is someone else's now, so its interfaces were not put back"
        )
