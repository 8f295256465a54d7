"""Putting our mark on the machines of members that have moved here from another resource."""

import functools

from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import release, takeover
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.maas.api.status import Status


def mark_all(context: Context) -> Steps[None]:
    members = [member for member in context.store.members if member.state.former_marks]
    seen = context.ownership.survey(members)
    work = (
        context.retry(functools.partial(_mark, MemberMachine(context, member, seen[member.key])))
        for member in members
    )
    yield from context.members.run_all(work, None, "could not be marked")


def _mark(machine: MemberMachine) -> Steps[None]:
    seen = yield from machine.look()
    if seen.hold:
        return  # It is ours by its former mark, until an update can write to it.
    if seen.ours and not machine.state.adopted:
        marked = takeover.mark(machine, seen.machine)
        if not marked.holds_install:
            # Only a new allocation gives it our agent_name, which an install needs.
            line = Line(Action.RESUME, machine.member.key, machine.state, marked)
            yield from release.release(machine, line.but(line.action, "it has moved"), marked)
        elif machine.context.spec.props["protect"] and marked.status is Status.DEPLOYED:
            machine.set_lock(True)
    yield from machine.member.save(former_marks=None)
