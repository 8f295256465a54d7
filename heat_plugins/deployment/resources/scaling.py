"""``scaling``: Heat's ScalingPolicy resizes a counted group, by a request that needs no update."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from heat.engine.resource import NoActionRequired
from heat.scaling import scalingutil

from heat_plugins.core import clock, ledger, retry, schema
from heat_plugins.core.engine import askers
from heat_plugins.core.engine.siblings import Row
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet.moves import Holding, Move
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.fleet.request import Busy, Request, Result
from heat_plugins.core.listing import summarize
from heat_plugins.core.permit import EDIT
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import observe
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import standing
from heat_plugins.deployment.plan.lines import Line, Plan
from heat_plugins.deployment.plan.observation import Observed
from heat_plugins.deployment.plan.spec import SCALE, Asked
from heat_plugins.deployment.plan.state import MemberState, places_among
from heat_plugins.deployment.resources.requests import RequestableGroup

#: The ``size`` that alarms have made of a ``count``, the size ``before`` a resize that has yet to
#: end, when the cooldown is ``over``, and the operation that has ``superseded`` that count.
KEY = "heat_plugins.size"
LARGEST = 10_000

PROPERTY = schema.mapping(
    "Lets an OS::Heat::ScalingPolicy resize a counted group. The group keeps that size through "
    "updates, until count changes.",
    {
        "min_size": schema.integer(
            "The fewest members that an alarm leaves, not counting held ones.",
            least=0,
            most=LARGEST,
            required=True,
        ),
        "max_size": schema.integer(
            "The most members, held ones included.", least=0, most=LARGEST, required=True
        ),
    },
)


def vet(props: Properties) -> None:
    if not (limits := props.get("scaling")):
        return
    least, most = limits["min_size"], limits["max_size"]
    if props.get("machines") is not None:
        raise InvalidProperty("scaling", "it needs count, and machines names the members")
    if least > most:
        raise InvalidProperty("scaling", f"min_size {least} is more than max_size {most}")
    if (count := props.get("count")) is not None and not least <= count <= most:
        raise InvalidProperty("count", f"must be within scaling's {least} to {most}")


@dataclasses.dataclass(frozen=True)
class _Resize:
    size: int
    #: The keys of the members that go. They become the request's permit.
    leaving: set[int | None]
    #: What keeps a shrink from going further.
    limit: str


def _applying(
    data: ledger.DataStore, count: int, is_unsettled: Callable[[int], bool]
) -> dict[str, Any] | None:
    """What is stored of the alarms' size, if that stands in for this ``count``."""
    memory = ledger.ResourceLedger(data, KEY).entries()
    # Going back from an update that changed count also goes back to the size before it.
    superseded = memory.get("superseded")
    applies = memory.get("count") == count and (not superseded or is_unsettled(superseded))
    return memory if applies else None


def _reached(memory: dict[str, Any], places: Callable[[], Iterable[MemberState]]) -> int:
    """The stored size, as far as the resize that stored it has got."""
    least, most = sorted([memory["size"], memory.get("before", memory["size"])])
    if least == most:
        return int(most)
    shrinks = memory["size"] == least
    filled = sum(not (shrinks and _has_left(it)) for it in places())
    return int(min(max(filled, least), most))


class ScalingGroup(RequestableGroup):
    _cooldown = 0.0
    #: The members that the running resize has picked, and that have been held since.
    _held_since: Sequence[Line] = ()

    @property
    def _memory(self) -> ledger.ResourceLedger:
        return ledger.ResourceLedger(self, KEY)

    def scaled_count(self, props: Properties) -> int:
        size = props["count"] or 0
        if not (limits := props["scaling"]):
            return size
        if memory := _applying(self, size, self.is_unsettled):
            size = memory["size"] if self.is_leased else _reached(memory, self.places)
        if self.foreseen_moves and self.foreseen_moves.arriving:
            size = max(size, len(self.places()))
        return min(max(size, limits["min_size"]), limits["max_size"])

    @staticmethod
    def resized(count: int, holding: Holding, is_unsettled: Callable[[int], bool]) -> int:
        memory = _applying(holding.row, count, is_unsettled)
        return _reached(memory, lambda: places_among(holding.kept)) if memory else count

    def note_size(self) -> None:
        """Call it once an update's plan is accepted."""
        props, memory = self.wanted, self._memory.entries()
        if props["scaling"] and memory.get("count") == props["count"]:
            self._memory.put(size=self.scaled_count(props), before=None, superseded=None)
        elif memory and not memory.get("superseded"):
            self._memory.put(superseded=self.operation.id)

    def members_moved(self, row: Row, arrived: Sequence[Move]) -> None:
        """It has room for ``max_size``, so that a rename keeps what alarms have added."""
        super().members_moved(row, arrived)
        if arrived and self.wanted["scaling"]:
            size = max(self.scaled_count(self.wanted), len(self.places(self.store_of(row))))
            memory = ledger.ResourceLedger(row, KEY)
            memory.put(count=self.wanted["count"], size=size, before=None, superseded=None)

    def adjust(
        self,
        adjustment: float,
        adjustment_type: str = scalingutil.CHANGE_IN_CAPACITY,
        min_adjustment_step: int | None = None,
        cooldown: float | None = None,
    ) -> None:
        """A ScalingPolicy calls it in the thread of its signal. It returns at the resize's end."""
        self.begin_preview()
        if not (limits := self.wanted["scaling"]):
            self.report_signal("Not scaling: the group has no scaling property")
            raise NoActionRequired
        try:
            self.require_at_rest()
        except PluginError:
            raise NoActionRequired from None  # An alarm repeats itself while its cause lasts.
        size, bounds = self.scaled_count(self.wanted), (limits["min_size"], limits["max_size"])
        wanted = scalingutil.calculate_new_capacity(
            size, adjustment, adjustment_type, min_adjustment_step, *bounds
        )
        if int(wanted) == size or clock.now() < self._memory.get("over", 0):
            raise NoActionRequired
        try:
            self._start_resizing(size, int(wanted))
        except PluginError as error:
            if not isinstance(error, Busy):
                self.report_signal(f"Not scaling from {size} to {int(wanted)}: {error}")
            raise NoActionRequired from None
        self._cooldown = cooldown or 0
        assert self.handle_signal
        self.handle_signal(None)

    def _start_resizing(self, size: int, wanted: int) -> None:
        request = Request.new({"action": SCALE}, self._default_timeout, askers.ALARM)
        seen = self._basis()
        resize = retry.read(lambda: self._plan_resize(request, size, wanted))
        with self.starting(request):
            if self._basis() != seen:
                raise Busy(f"another alarm or a hold has changed {self.name} meanwhile")
            count = self.wanted["count"]
            self._memory.put(count=count, size=resize.size, before=size, superseded=None)
            for member in (store := self._store()).members:
                member.note(asked=Action.RELEASE if member.key in resize.leaving else None)
            store.flush()
        short = f", not {wanted}: {resize.limit}" if resize.size != wanted else ""
        self.report_signal(f"scale from {size} to {resize.size}{short}")

    def _basis(self) -> object:
        return self._memory.entries(), [(it.system_id, it.is_held) for it in self.places()]

    def _plan_resize(self, request: Request, size: int, wanted: int) -> _Resize:
        self.verify_service()
        context, shrinks, limit = self._context(with_configs=True), wanted < size, ""
        for member in context.store.members:
            member.note(asked=None)
        if shrinks:
            # No filter shows that a machine is locked or deleted, so every member is read.
            observed, least = observe.held(context, leaks=False), self.wanted["scaling"]["min_size"]
            spared = self._spared(context, observed)
            wanted = max(wanted, least + len(spared))
            limit = f"min_size is {least}, and {_why_spared(spared)}"
            if wanted >= size:
                raise PluginError(limit)
        else:
            observed = observe.differing(context)
        context.spec = dataclasses.replace(
            context.spec,
            size=dataclasses.replace(context.spec.size, count=wanted),
            request=Asked(request.id, is_resize=True, shrinks=shrinks, picks=True),
            permit=EDIT,
        )
        plan, _ = self._plan(context, observed)
        if plan.refusal:
            raise plan.refusal
        return _Resize(wanted, {it.key for it in plan.having(Action.RELEASE, Action.FORGET)}, limit)

    def _spared(self, context: Context, observed: Observed) -> list[Line]:
        placed = {state.system_id for state in self.places(context.store)}
        lines = (
            Line(Action.KEEP, key, context.store[key].state, seen)
            for key, seen in observed.members.items()
        )
        return [line for line in lines if line.spared and line.system_id in placed]

    def _asked(self, request: Request) -> Asked:
        if request.action != SCALE:
            return super()._asked(request)
        size = self._memory.get("size")
        return Asked(request.id, is_resize=True, shrinks=size < self._memory.get("before", size))

    def _plan_request(self, context: Context, request: Request) -> tuple[Plan, Observed]:
        plan, observed = super()._plan_request(context, request)
        self._held_since = plan.having(Action.HOLD) if context.spec.is_scaling_in else ()
        return plan, observed

    def carry_out(self) -> Steps[None]:
        yield from super().carry_out()
        if self._held_since:
            raise PluginError(_why_spared(self._held_since))

    def _note_result(self, request: Request, result: Result, reason: str) -> None:
        """A resize leaves the size that was reached, so that no update chases the rest."""
        if request.action == SCALE:
            size, wanted = _reached(self._memory.entries(), self.places), self._memory.get("size")
            if size != self._memory.get("before"):
                self._memory.put(over=clock.now() + self._cooldown)
            self._memory.put(size=size, before=None)
            if size != wanted:
                reason = f"the size is {size}, not {wanted}: {reason}"
        super()._note_result(request, result, reason)


def _has_left(state: MemberState) -> bool:
    """Whether MAAS has taken its release, so that nothing is left to wipe."""
    return state.may_be_free and not standing.as_stored(state).holds_install


def _why_spared(lines: Iterable[Line]) -> str:
    return summarize(f"{line.state} {str(line.spared).removeprefix('it ')}" for line in lines)
