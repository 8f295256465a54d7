"""A member's phase: one table, over its stored state and what MAAS says of its machine."""

import dataclasses
from collections.abc import Collection

from heat_plugins.core import protocol
from heat_plugins.core.enums import StrEnum
from heat_plugins.core.errors import PluginError
from heat_plugins.deployment.plan.observation import Holder, Observation
from heat_plugins.deployment.plan.state import Clearance, MemberState, Signal, Stage
from heat_plugins.maas.api.status import Status, Transition


class Phase(StrEnum):
    ALLOCATED = "allocated"
    DEPLOYING = "deploying"
    WAITING_FOR_SIGNAL = "waiting for signal"
    CONFIGURING = "configuring"
    JOINING = "joining"
    IN_SERVICE = protocol.IN_SERVICE
    HELD = "held"
    DRAINING = "draining"
    AWAITING_APPROVAL = protocol.AWAITING_APPROVAL
    SET_ASIDE = "set aside"
    RELEASING = "releasing"
    RESTORING = "restoring"
    FAILED = "failed"
    LOST = "lost"


@dataclasses.dataclass(frozen=True)
class Row:
    """A condition that is left out fits anything."""

    phase: Phase
    holders: Collection[Holder] = (Holder.US,)
    statuses: Collection[Status] = ()
    stages: Collection[Stage] = ()
    signals: Collection[Signal] = ()
    clearances: Collection[Clearance] = ()
    #: Only while a software config runs.
    configuring: bool = False
    #: Only while it is held, here or in MAAS.
    held: bool = False
    #: Only once a dead BMC has kept it from being released.
    aside: bool = False


_ON_THE_WAY_UP = (Phase.DEPLOYING, Phase.WAITING_FOR_SIGNAL, Phase.CONFIGURING, Phase.JOINING)
_DEPLOYED = (Status.DEPLOYED,)

#: The first row that fits gives the phase.
TABLE = (
    Row(Phase.RELEASING, (Holder.NOBODY,), stages=(Stage.RELEASING, Stage.RELEASED)),
    Row(Phase.LOST, (Holder.NOBODY, Holder.GONE, Holder.OTHER)),
    Row(Phase.RELEASING, statuses=Transition.RELEASE.working),
    Row(Phase.RESTORING, statuses=(Status.ALLOCATED,), stages=(Stage.RELEASED,)),
    Row(Phase.ALLOCATED, statuses=(Status.ALLOCATED,)),
    Row(Phase.DEPLOYING, statuses=Transition.DEPLOY.working),
    Row(Phase.AWAITING_APPROVAL, statuses=_DEPLOYED, clearances=(Clearance.AWAITED,)),
    Row(Phase.SET_ASIDE, statuses=_DEPLOYED, aside=True),
    Row(Phase.DRAINING, statuses=_DEPLOYED, stages=(Stage.DRAINING, Stage.RELEASING)),
    Row(Phase.HELD, held=True),
    Row(Phase.CONFIGURING, statuses=_DEPLOYED, configuring=True),
    Row(Phase.IN_SERVICE, statuses=_DEPLOYED, stages=(Stage.IN_SERVICE,)),
    Row(Phase.WAITING_FOR_SIGNAL, statuses=_DEPLOYED, signals=(Signal.AWAITED,)),
    Row(Phase.JOINING, statuses=_DEPLOYED, signals=(Signal.RECEIVED,)),
    Row(Phase.FAILED, (Holder.US, Holder.UNMARKED)),
)

#: Where the lifecycle takes a member from each phase, and on what. Any phase can turn to lost.
#: ``require_transition`` holds each deploy and release to this table.
TRANSITIONS = (
    (Phase.ALLOCATED, Phase.DEPLOYING, "deploy"),
    (Phase.DEPLOYING, Phase.WAITING_FOR_SIGNAL, "deployed"),
    (Phase.DEPLOYING, Phase.FAILED, "the install fails"),
    (Phase.WAITING_FOR_SIGNAL, Phase.CONFIGURING, "the signal comes"),
    (Phase.CONFIGURING, Phase.JOINING, "every config has succeeded"),
    (Phase.IN_SERVICE, Phase.CONFIGURING, "a config changes"),
    (Phase.WAITING_FOR_SIGNAL, Phase.FAILED, "FAILURE, or ready_timeout"),
    (Phase.JOINING, Phase.IN_SERVICE, "in every balancer"),
    (Phase.IN_SERVICE, Phase.DRAINING, "the plan wipes it"),
    (Phase.DRAINING, Phase.JOINING, "the operation stops"),
    (Phase.DRAINING, Phase.RELEASING, "release"),
    (Phase.DRAINING, Phase.AWAITING_APPROVAL, "before_release has no script"),
    (Phase.AWAITING_APPROVAL, Phase.RELEASING, "approve"),
    (Phase.AWAITING_APPROVAL, Phase.JOINING, "nobody approves"),
    (Phase.DRAINING, Phase.SET_ASIDE, "its BMC does not answer"),
    (Phase.SET_ASIDE, Phase.RELEASING, "its BMC answers"),
    (Phase.ALLOCATED, Phase.RELEASING, "it is given back"),
    *((it, Phase.RELEASING, "it goes before it has served") for it in _ON_THE_WAY_UP),
    (Phase.FAILED, Phase.RELEASING, "another attempt"),
    (Phase.RELEASING, Phase.FAILED, "the release fails"),
    (Phase.RELEASING, Phase.RESTORING, "allocated again"),
    (Phase.RESTORING, Phase.DEPLOYING, "reinstall"),
    (Phase.RESTORING, Phase.RELEASING, "its interfaces are put back"),
    (Phase.IN_SERVICE, Phase.HELD, "hold"),
    (Phase.HELD, Phase.JOINING, "unhold"),
    (Phase.HELD, Phase.RELEASING, "the template drops it by name"),
    (Phase.IN_SERVICE, Phase.LOST, "someone releases or deletes it"),
)


def phase_of(state: MemberState, seen: Observation) -> Phase:
    holder = seen.holder
    if state.adopted:
        holder = Holder.US if seen.status is Status.DEPLOYED else Holder.OTHER
    # An install without a %signal_url% has no signal to wait for.
    signal = state.signal if state.nonce else Signal.RECEIVED
    stage = Stage.PREPARING if state.in_service and state.withdrawn else state.stage
    return next(
        row.phase
        for row in TABLE
        if holder in row.holders
        and (not row.statuses or seen.status in row.statuses)
        and (not row.stages or stage in row.stages)
        and (not row.signals or signal in row.signals)
        and (not row.clearances or state.clearance in row.clearances)
        and (not row.configuring or state.is_configuring)
        and (not row.aside or state.aside)
        and (not row.held or state.held or seen.hold)
    )


def require_transition(state: MemberState, seen: Observation, to: Phase) -> None:
    """Above all, a member that is in service is never released before it has drained."""
    now = phase_of(state, seen)
    if now is not to and not any(step[:2] == (now, to) for step in TRANSITIONS):
        raise PluginError(f"{state} is {now}, and cannot go on to {to} from there")
