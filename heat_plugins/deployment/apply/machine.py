"""The requests about one member's machine. Each write first makes sure that it is still ours."""

from collections.abc import Callable
from typing import Any

from heat_plugins.core import clock, pending
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan.observation import Lost, Observation
from heat_plugins.deployment.plan.state import Member, MemberState, Sent
from heat_plugins.maas import provenance
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status, Transition
from heat_plugins.maas.watch import Watch


class MemberMachine:
    """``seen`` is an observation from a moment ago, which saves the first look."""

    def __init__(self, context: Context, member: Member, seen: Observation | None = None) -> None:
        self.context = context
        self.member = member
        self._seen = seen
        self._answered = False
        #: Whether we have locked or unlocked it since it was last read.
        self._locked: bool | None = None

    def __str__(self) -> str:
        return str(self.member)

    @property
    def state(self) -> MemberState:
        return self.member.state

    @property
    def maas(self) -> Maas:
        """The client for a write to this machine."""
        return self.context.maas.as_owner(self.state.owner)

    def look(self) -> Steps[Observation]:
        """The machine as it is, once no earlier request of ours can still change it."""
        seen, self._seen = self._seen or self.read(), None
        op, sent = self.state.sent or (None, None)
        took_effect = {
            "deploy": seen.status is not Status.ALLOCATED,
            "release": not seen.ours or seen.status in Transition.RELEASE.working,
        }.get(op or "", True)
        if not (took_effect or self._answered or pending.is_settled(sent)):
            yield from pending.wait_out(sent)
            seen = self.read()
        return self._noting_owner(seen)

    def _noting_owner(self, seen: Observation) -> Observation:
        """The owner is not known after an allocation whose reply was lost."""
        if seen.ours and seen.machine.owner:
            self.member.note(owner=seen.machine.owner)
        return seen

    def read(self) -> Observation:
        self._locked = None
        return self._noting_owner(self.context.ownership.look(self.member))

    def wait_while(self, statuses: frozenset[Status], deadline: float) -> Steps[Observation]:
        """Raises Overdue at the deadline."""
        watch = Watch.of(self.context.maas)
        machine = yield from watch.until(self.state.system_id, statuses, deadline, records=False)
        return self.context.ownership.after_change(self.member, machine)

    def confirm(self) -> None:
        self.context.ownership.confirm(self.member)

    def require_permit(self, seen: Observation) -> None:
        """Raise unless the operation may end this install. One that has failed needs no permit."""
        if seen.holds_install and seen.status is not Status.FAILED_DEPLOYMENT:
            self.context.spec.permit.require(self, self.state.system_id, self.state.installed_by)

    def act(self, op: str, params: dict[str, Any] | None = None) -> Machine:
        self.confirm()
        return machines.act(self.maas, self.state.system_id, op, params)

    def send(
        self, op: str, params: Callable[[], dict[str, Any]], *, wipes: bool, **intent: Any
    ) -> Steps[Machine]:
        """Save the intent, and deploy or release. One that ``wipes`` needs a current operation."""
        self.context.ownership.expect(self.member)
        yield from self.member.save(sent=Sent(op, round(clock.now())), **intent)
        self._answered = True
        self.confirm()
        # Neither answer may have grown old while the other was waited for.
        while wipes and not (yield from self.context.operation.require_current()):
            self.confirm()
        try:
            return machines.act(self.maas, self.state.system_id, op, params())
        except RemoteError as error:
            if error.may_land_late:
                self._answered = False
                self.member.note(sent=Sent(op, round(clock.now())))
            raise

    def allocate_for_install(self, constraints: dict[str, Any] | None = None) -> Observation:
        spec = self.context.spec
        options = {"pool": sorted(spec.access.pools or ()), **spec.allocation_options}
        return self.allocate(options | (constraints or {}))

    def allocate(self, options: dict[str, Any] | None = None) -> Observation:
        """Take the member's own machine, which was free a moment ago."""
        context = self.context
        try:
            machine = context.allocate((options or {}) | {"system_id": self.state.system_id})
        except RemoteError as error:
            if error.transient or error.status != 409:
                raise
            # An earlier request of ours that landed late is refused in the same words.
            if (seen := self.read()).ours:
                return seen
            state = f"is {seen.machine.status_name}" if seen.found else "is gone"
            if seen.status is Status.READY and context.spec.props["constraints"]:
                state += " but may not match the constraints"
            raise Lost(f"{self} {state}, and MAAS will not allocate it") from None
        self.member.note(owner=machine.owner)
        return context.ownership.allocated(self.member, machine)

    def annotate(self, machine: Machine) -> None:
        wanted = self.wanted_annotations(machine)
        changes = {k: v for k, v in wanted.items() if machine.annotations.get(k, "") != v}
        if not changes:
            return
        self.unlock(machine)
        try:
            self.act("set_workload_annotations", changes)
        except RemoteError as error:
            if error.status != 409 or error.transient or not self.read().ours:
                raise
            raise PluginError(
                f"cannot annotate {machine}: MAAS lets only its owner, {machine.owner}, do that. "
                "Restore that user's key in heat.conf, or reinstall the machine"
            ) from None

    def wanted_annotations(self, machine: Machine) -> dict[str, str]:
        """An empty value removes one."""
        context = self.context
        wanted = context.annotations | context.provenance.annotations()
        if not provenance.is_locked_by_hand(machine):
            wanted |= context.identity(self.state, machine).annotations()
        if context.spec.props["protect"] and not provenance.is_locked_by_hand(machine):
            return wanted | {provenance.PROTECT: "true"}
        return wanted | ({provenance.PROTECT: ""} if provenance.is_protected(machine) else {})

    def is_locked(self, machine: Machine) -> bool:
        return machine.locked if self._locked is None else self._locked

    def unlock(self, machine: Machine) -> None:
        """MAAS refuses every change to a locked machine. Only a lock of ``protect`` is lifted."""
        if self.is_locked(machine) and not provenance.is_locked_by_hand(machine):
            self.set_lock(False)

    def set_lock(self, locked: bool) -> None:
        try:
            machines.act(self.maas, self.state.system_id, "lock" if locked else "unlock")
        except RemoteError as error:
            # A repeat after a lost reply is refused.
            if error.transient or not (found := self.read().found) or found.locked != locked:
                raise
        self._locked = locked
