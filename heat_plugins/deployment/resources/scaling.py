"""``scaling``: Heat's ScalingPolicy resizes a counted group, by a request that needs no update."""

import dataclasses
from collections.abc import Sequence

from heat.engine.resource import NoActionRequired
from heat.scaling import scalingutil

from heat_plugins.core import clock, ledger, retry, schema
from heat_plugins.core.engine import askers
from heat_plugins.core.engine.siblings import Row
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet.moves import Move
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.fleet.request import Busy, Request, Result
from heat_plugins.core.permit import EDIT
from heat_plugins.core.properties import Properties
from heat_plugins.deployment.apply import observe
from heat_plugins.deployment.plan.spec import SCALE, Asked
from heat_plugins.deployment.resources.requests import RequestableGroup

#: The ``size`` that alarms have made of a ``count``, the size ``before`` the last of them, when its
#: cooldown is ``over``, and the operation that has ``superseded`` that count.
KEY = "heat_plugins.size"
LARGEST = 10_000

PROPERTY = schema.mapping(
    "Lets an OS::Heat::ScalingPolicy resize a counted group. The group keeps that size through "
    "updates, until count changes.",
    {
        "min_size": schema.integer("The fewest members.", least=0, most=LARGEST, required=True),
        "max_size": schema.integer("The most members.", least=0, most=LARGEST, required=True),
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


class ScalingGroup(RequestableGroup):
    #: While an alarm is being judged: the size that it asks for.
    _proposed: int | None = None
    _cooldown = 0.0

    @property
    def _memory(self) -> ledger.ResourceLedger:
        return ledger.ResourceLedger(self, KEY)

    def scaled_count(self, props: Properties) -> int:
        size = props["count"] or 0
        if not (limits := props["scaling"]):
            return size
        memory = self._memory.entries()
        # Going back from an update that changed count also goes back to the size before it.
        superseded = memory.get("superseded")
        if memory.get("count") == size and (not superseded or self.is_unsettled(superseded)):
            size = memory["size"]
        if self.foreseen_moves and self.foreseen_moves.arriving:
            size = max(size, len(self.places()))
        size = size if self._proposed is None else self._proposed
        return min(max(size, limits["min_size"]), limits["max_size"])

    def note_size(self) -> None:
        """Call it once an update's plan is accepted."""
        props, memory = self.wanted, self._memory.entries()
        if props["scaling"] and memory.get("count") == props["count"]:
            self._memory.put(size=self.scaled_count(props), superseded=None)
        elif memory and not memory.get("superseded"):
            self._memory.put(superseded=self.operation.id)

    def members_moved(self, row: Row, arrived: Sequence[Move]) -> None:
        """It has room for ``max_size``, so that a rename keeps what alarms have added."""
        super().members_moved(row, arrived)
        if arrived and self.wanted["scaling"]:
            size = max(self.scaled_count(self.wanted), len(self.places(self.store_of(row))))
            memory = ledger.ResourceLedger(row, KEY)
            memory.put(count=self.wanted["count"], size=size, superseded=None)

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
        seen = self._memory.entries()
        self._proposed = wanted
        try:
            leaving = retry.read(lambda: self._surplus(request))
        finally:
            self._proposed = None
        with self.starting(request):
            if self._memory.entries() != seen:
                raise Busy(f"another alarm has resized {self.name} meanwhile")
            self._memory.put(count=self.wanted["count"], size=wanted, before=size, superseded=None)
            for member in (store := self._store()).members:
                member.note(asked=Action.RELEASE if member.key in leaving else None)
            store.flush()
        self.report_signal(f"scale from {size} to {wanted}")

    def _surplus(self, request: Request) -> set[int | None]:
        """The keys of the members that go. They become the request's permit."""
        self.verify_service()
        context = self._context(with_configs=True)
        for member in context.store.members:
            member.note(asked=None)
        asked = Asked(request.id, is_resize=True, picks=True)
        context.spec = dataclasses.replace(context.spec, request=asked, permit=EDIT)
        plan, _ = self._plan(context, observe.differing(context))
        if plan.refusal:
            raise plan.refusal
        return {line.key for line in plan.having(Action.RELEASE, Action.FORGET)}

    def _note_result(self, request: Request, result: Result, reason: str) -> None:
        """A resize that falls short leaves the size that was reached, for no update to chase."""
        if request.action == SCALE:
            least, most = sorted([self._memory.get("size"), self._memory.get("before")])
            size = min(max(len(self.places()), least), most)
            if size != self._memory.get("before"):
                self._memory.put(over=clock.now() + self._cooldown)
            if result is not Result.COMPLETE:
                self._memory.put(size=size)
        super()._note_result(request, result, reason)
