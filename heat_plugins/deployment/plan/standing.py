"""One member's row of the status, from its stored state and what is known of its machine."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection

from heat_plugins.core import clock
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.status import Health, Kind, MemberStatus, Wait
from heat_plugins.deployment.plan import judge
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.observation import Observation, assumed
from heat_plugins.deployment.plan.phases import Phase, phase_of
from heat_plugins.deployment.plan.spec import GroupSpec, OnChange
from heat_plugins.deployment.plan.state import MemberState, Stage
from heat_plugins.maas.api.status import Status

#: What a member waits for in each phase, while an operation is at work.
_WAITS = {
    Phase.ALLOCATED: Wait.INSTALL,
    Phase.RESTORING: Wait.INSTALL,
    Phase.DEPLOYING: Wait.INSTALL,
    Phase.WAITING_FOR_SIGNAL: Wait.SIGNAL,
    Phase.CONFIGURING: Wait.CONFIG,
    Phase.DRAINING: Wait.DRAIN,
    Phase.AWAITING_APPROVAL: Wait.APPROVE,
    Phase.RELEASING: Wait.RELEASE,
}
#: In these the machine has no system of ours to run.
_BARE = (
    *(Phase.ALLOCATED, Phase.DEPLOYING, Phase.RELEASING, Phase.RESTORING),
    *(Phase.FAILED, Phase.LOST),
)


@dataclasses.dataclass(frozen=True)
class Situation:
    """What the members of a resource have in common."""

    #: Whether an action of Heat's is running, and whether a request is.
    acting: bool
    requesting: bool
    #: The places of the canary, while the roll waits at it.
    canary: Collection[int]
    #: Whether a member has what the accepted template asks for.
    is_current: Callable[[MemberState], bool]
    #: Whether an update would mend one that has not.
    follows_changes: bool


def as_stored(state: MemberState) -> Observation:
    status = Status.ALLOCATED
    if state.stage is not Stage.RELEASED:
        with contextlib.suppress(ValueError):
            status = Status.parse(state.status or "")
    return assumed(state, status)


def following_changes(spec: GroupSpec) -> GroupSpec:
    """For ``is_current``: the spec as if ``on_change`` let every change through."""
    return dataclasses.replace(spec, props=spec.props | {"on_change": OnChange.REDEPLOY})


def is_current(spec: GroupSpec, state: MemberState) -> bool:
    """Whether the planner would leave it as it is."""
    if state.revision is None:
        return state.adopted
    if state.has_old_addresses:
        return False
    seen = assumed(state, series=state.distro_series or "")
    unheld = dataclasses.replace(state, held=None) if state.is_held else state
    return judge.needs(spec, Line(Action.KEEP, None, unheld, seen)).action is Action.KEEP


def row(
    state: MemberState, seen: Observation, situation: Situation, last_event: str | None = None
) -> MemberStatus:
    phase = phase_of(state, seen)
    installed = phase not in _BARE and (phase is not Phase.HELD or state.in_service)
    arrived = installed and phase not in (Phase.WAITING_FOR_SIGNAL, Phase.CONFIGURING)
    up_to_date = arrived and situation.is_current(state)
    # A machine that has passed to someone else is none of this stack's business.
    lost, hold = phase is Phase.LOST, state.held or seen.hold
    status = state.status if seen.assumed or seen.found is None else seen.machine.status_name
    return MemberStatus(
        kind=Kind.DEPLOYMENT,
        index=state.index,
        hostname=str(state),
        system_id=state.system_id,
        phase=phase.value,
        seconds=_seconds(state, phase),
        health=Health(state.health or Health.UNKNOWN),
        health_reason=state.health_reason and f"it {state.health_reason}",
        up_to_date=up_to_date,
        waiting_for=Wait.UNHOLD if hold else _wait(state, phase, up_to_date, situation),
        held=bool(hold),
        held_reason=hold,
        installed=installed,
        adopted=state.adopted,
        status=None if lost else status,
        power_state=(None if lost else state.power_state) or "unknown",
        last_event=last_event,
        first_address=state.first_address,
        zone=state.zone,
        distro_series=state.distro_series,
    )


def _seconds(state: MemberState, phase: Phase) -> int | None:
    """None for a phase that began outside Heat, at a time that nobody has noted."""
    if phase in (Phase.HELD, Phase.LOST, Phase.FAILED) and phase is not phase_of(
        state, as_stored(state)
    ):
        return None
    return state.since and max(round(clock.now() - state.since), 0)


def _wait(state: MemberState, phase: Phase, up_to_date: bool, situation: Situation) -> Wait | None:
    worked_on = situation.acting or (situation.requesting and state.asked is not None)
    if phase is Phase.JOINING and worked_on:
        joining = Wait.LOAD_BALANCER if state.balancers else Wait.TURN
        return Wait.BOOT if state.booting else joining
    if phase is not Phase.IN_SERVICE:
        return _WAITS.get(phase, Wait.UPDATE) if worked_on else Wait.UPDATE
    if state.index in situation.canary:
        return Wait.CONTINUE
    if situation.requesting and worked_on:
        return Wait.TURN
    if up_to_date or not situation.follows_changes:
        return None
    return Wait.TURN if situation.acting else Wait.UPDATE
