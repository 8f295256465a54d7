"""What one member that has a place needs. The first rule that gives a line decides."""

import dataclasses
import functools
import operator
from collections.abc import Callable

from heat_plugins.core import ownership
from heat_plugins.core.fleet.plan import Action, Cause, Reason
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.core.status import Health
from heat_plugins.deployment.plan.amending import amended
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.machine_spec import IMAGE, MachineSpec
from heat_plugins.deployment.plan.observation import Holder
from heat_plugins.deployment.plan.phases import Phase, phase_of
from heat_plugins.deployment.plan.spec import GroupSpec, OnChange
from heat_plugins.deployment.plan.state import MemberState, Ownership, Signal, Stage
from heat_plugins.maas.api.status import Progress, Status, Transition

NOT_THIS_UPDATES = Reason(
    "the update that is being rolled back did not install it", Cause.POSTPONED
)
POWER_IS_CUT = "its power is cut, as it has neither IPMI nor Heat's agent"


def is_installed(line: Line) -> bool:
    seen = line.observation
    return seen.status in (Status.DEPLOYING, Status.DEPLOYED) and seen.ours


def is_running(line: Line) -> bool:
    return is_installed(line) and line.state.stage is not Stage.RELEASING


def stays_adopted(state: MemberState, if_exists: IfExists) -> bool:
    """Whether the member is only used, once ``if_exists`` has had its effect."""
    if state.adopted:
        return if_exists is not IfExists.TAKE_OVER
    found = state.ownership is Ownership.TAKEN_OVER
    return found and ownership.is_handed_back(Relation.TAKEN, if_exists)


def changes(spec: GroupSpec, line: Line) -> list[str]:
    """The properties whose change needs a reinstall of this member."""
    state, machine = line.state, line.observation.found
    if state.revision is None or machine is None:
        return []
    wanted = spec.machine(state)
    if not machine.distro_series and state.distro_series and not line.observation.assumed:
        # MAAS forgets the image of a machine that is marked Broken, and then fixed.
        system = (spec.props["distro_series"] or "").rpartition("/")[0]
        machine = dataclasses.replace(machine, osystem=system, distro_series=state.distro_series)
    taking_over = state.adopted and spec.if_exists is IfExists.TAKE_OVER
    changed = wanted.changes(wanted.as_found() if taking_over else state.revision, machine)
    return [name for name in changed if name not in spec.ignored]


def needs(spec: GroupSpec, line: Line) -> Line:
    """A plan is made again once a few more machines have been read, and the rest are the same."""
    if line.key is None:
        return _needs_unless_held(spec, line)
    known = spec.judged.get(line.key)
    if not (known and all(map(operator.is_, vars(known[0]).values(), vars(line).values()))):
        known = spec.judged[line.key] = line, _needs_unless_held(spec, line)
    return known[1]


def _needs_unless_held(spec: GroupSpec, line: Line) -> Line:
    """A change that the template may not make is refused for a held member too."""
    judged = _needs(spec, line)
    if line.hold and not line.inherited and (judged.action is not Action.REFUSE or spec.request):
        return line.but(Action.HOLD, Reason(line.hold, Cause.POSTPONED))
    return _unless_address_is_taken(spec, judged) if judged.action is Action.REPLACE else judged


def address_in_the_way(wanted: MachineSpec, state: MemberState) -> str | None:
    """A static address that the member has, and that its successor would need beside it."""
    return next((it for it in wanted.static_addresses() if it in (state.ip_addresses or ())), None)


def _unless_address_is_taken(spec: GroupSpec, line: Line) -> Line:
    if not (address := address_in_the_way(spec.machine(line.state), line.state)):
        return line
    remedy = "reinstall it instead" + ("" if spec.single else ", or name it in remove")
    cause = f"{line.state} keeps {address} until its replacement serves, which needs that address"
    return line.refused(cause, remedy)


def _needs(spec: GroupSpec, line: Line) -> Line:
    case = _Case(spec, amended(spec, line))
    line = next(found for rule in _RULES if (found := rule(case)))
    state = line.state
    serving = state.stage in (Stage.IN_SERVICE, Stage.DRAINING) and is_running(line)
    if not (line.action is Action.KEEP and state.agent and serving) or spec.request:
        return line
    changed = state.is_configuring or list(spec.configs_of(state)) != list(state.configs_in_order)
    return line.but(Action.CONFIGURE, "software_configs changed") if changed else line


class _Case:
    """The facts that the rules ask for."""

    def __init__(self, spec: GroupSpec, line: Line) -> None:
        self.spec, self.found, self.seen = spec, line, line.observation
        self.phase = phase_of(line.state, self.seen)
        self.progress = Transition.DEPLOY.progress(self.seen.status)
        self.adopted = stays_adopted(line.state, spec.if_exists)
        self.undone = line.state.operation in spec.undoing
        if line.state.repair and spec.rollback:
            line = line.with_state(repair=False)
        #: The line of a member that needs no reinstall.
        self.line = line.but(Action.TAKE_OVER) if line.state.adopted and not self.adopted else line
        self.state = line.state

    @functools.cached_property
    def changes(self) -> list[str]:
        return changes(self.spec, self.line)

    @property
    def reasons(self) -> list[Reason]:
        return [
            Reason(f"{name} changed", Cause.IMAGE if name in IMAGE else Cause.OTHER)
            for name in self.changes
        ]

    @property
    def goes_back(self) -> bool:
        """It returns to what it had before, whatever ``on_change`` says."""
        installed = self.undone and self.state.ownership is not Ownership.TAKEN_OVER
        return self.spec.restoring and installed and bool(self.changes)


def _lost(case: _Case) -> Line | None:
    """Its install fails it, which min_count may excuse."""
    return case.found if case.phase is Phase.LOST or case.seen.holder is Holder.UNMARKED else None


def _half_way(case: _Case) -> Line | None:
    if case.state.adopted or case.seen.holds_install:
        return None
    return case.found.but(Action.RESUME, f"it is {case.phase}")


def _requested(case: _Case) -> Line | None:
    spec, line, state = case.spec, case.found, case.state
    if not (step := spec.requested(state)):
        return None
    action = Action(step)
    # A repair that is resumed may find that its member has recovered.
    recovered = spec.is_repair and state.takes_traffic and state.health != Health.UNHEALTHY
    if action is Action.KEEP or recovered:
        return line.with_state(asked=Action.KEEP.value)
    if state.adopted:
        return line.refused(f"{state} is adopted, so it is never changed", "use TAKE_OVER")
    if action is Action.REPLACE and spec.by_name:
        return line.refused(f"the template names {state}, so no other can take its place")
    if action is Action.REBOOT and (other := _instead_of_a_reboot(case)):
        return other
    if spec.is_repair:
        return dataclasses.replace(line.but(action, "it is unhealthy"), gives_up="it is unhealthy")
    cuts = action is Action.REBOOT and spec.cuts_power_unasked(state, case.seen.machine)
    return line.but(action, "it was asked for", *[POWER_IS_CUT] * cuts)


def _instead_of_a_reboot(case: _Case) -> Line | None:
    line, state, machine = case.found, case.state, case.seen.machine
    if machine.status is not Status.DEPLOYED:
        return line.refused(f"{state} is {machine.status_name}, so it cannot be rebooted")
    if not machine.has_power_control:
        return line.refused(f"MAAS cannot switch the power of {state}")
    if not machine.ephemeral:
        return None
    if case.spec.reboot_reinstalls(state):
        return line.but(Action.REINSTALL, "it runs in memory, so a reboot installs it again")
    cause = f"{state} runs in memory, so a reboot would install it again"
    return line.refused(cause, "ask for that with `heat-plugins members reinstall`")


def _marked_unhealthy(case: _Case) -> Line | None:
    spec, line = case.spec, case.line
    if spec.unhealthy and (spec.single or case.phase is not Phase.IN_SERVICE):
        if case.adopted:
            cause = f"{case.state} is adopted, so it is never reinstalled"
            return line.refused(cause, "use TAKE_OVER")
        line = line.with_state(repair=True)
    return line.but(Action.REINSTALL, "it is marked unhealthy") if line.state.repair else None


def _failed(case: _Case) -> Line | None:
    failed = case.progress is Progress.FAILED
    return case.line.but(Action.REINSTALL, "its install failed") if failed else None


def _take_over_undone(case: _Case) -> Line | None:
    if case.undone and case.state.ownership is Ownership.TAKEN_OVER and case.adopted:
        return case.line.with_state(revision=case.spec.machine(case.state).revision())
    return None


def _not_this_rollbacks(case: _Case) -> Line | None:
    if not case.spec.rollback or case.undone:
        return None
    return case.line.but(case.line.action, *case.reasons, *[NOT_THIS_UPDATES] * bool(case.changes))


def _ignored(case: _Case) -> Line | None:
    ignoring = case.spec.on_change is OnChange.IGNORE or case.spec.request
    return case.line if ignoring and not case.goes_back else None


def _refused(case: _Case) -> Line | None:
    if case.goes_back or not (case.adopted or case.spec.on_change is OnChange.REFUSE):
        return None
    if not case.changes:
        return case.line
    remedy = "set on_change to REDEPLOY, REPLACE or IGNORE"
    if case.adopted or case.state.adopted:
        remedy = "an adopted machine needs if_exists: TAKE_OVER and on_change: REDEPLOY"
    cause = f"changing {', '.join(case.changes)} needs a reinstall of {case.state}"
    return case.line.refused(cause, f"{remedy}, or undo the change")


def _changed(case: _Case) -> Line | None:
    spec, state = case.spec, case.state
    reasons = [*case.reasons, *[Reason("its signal failed")] * (state.signal is Signal.FAILED)]
    if not reasons or case.progress is Progress.FOREIGN:
        return None
    replacing = spec.single and spec.on_change is OnChange.REPLACE and state.in_service
    # Heat replaces a Deployment, unless its address is in the way.
    if replacing and address_in_the_way(spec.machine(state), state):
        return _unless_address_is_taken(spec, case.line)
    by_another = spec.on_change is OnChange.REPLACE and not (spec.by_name or spec.single)
    action = Action.REPLACE if by_another and state.in_service else Action.REINSTALL
    return case.line.but(action, *reasons)


_RULES: tuple[Callable[[_Case], Line | None], ...] = (
    _lost,
    _half_way,
    _requested,
    _marked_unhealthy,
    _failed,
    _take_over_undone,
    _not_this_rollbacks,
    _ignored,
    _refused,
    _changed,
    lambda case: case.line,
)
