"""One member's way from wherever its machine is into service. ``release`` has the way out."""

from heat_plugins.core import clock
from heat_plugins.core.engine import gates
from heat_plugins.core.errors import InvalidProperty, Overdue, PluginError, RemoteError
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import attributes, hook, hooks, reboot, release, takeover
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.apply.pace import Part
from heat_plugins.deployment.plan import erasing, judge
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.machine_spec import TRANSPORT
from heat_plugins.deployment.plan.observation import Holder, Observation
from heat_plugins.deployment.plan.phases import Phase, require_transition
from heat_plugins.deployment.plan.state import Ownership, Stage
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Progress, Status, Transition
from heat_plugins.maas.network import plan as network
from heat_plugins.maas.provenance import Provenance


class Install:
    """One attempt on one machine. After a failure, it says what may be done about that."""

    def __init__(self, machine: MemberMachine, line: Line) -> None:
        self._machine = machine
        self._context, self._member = machine.context, machine.member
        self._line = line
        self._spec = self._context.spec.machine(machine.state)
        #: The machine is allocated, and no install has begun.
        self.not_started = False
        #: The machine holds nothing but this action's unfinished work.
        self.may_retry = False
        #: The machine vanished with its release, as a VM that MAAS has composed does.
        self.deleted = False
        #: When this attempt sent its deploy.
        self._deployed_at: float | None = None

    def run(self) -> Steps[None]:
        context = self._context
        deployed = yield from context.retry(self._install)
        self._member.note(**attributes.of(deployed, context), sent=None)
        rebooted = None
        if self._line.action is Action.REBOOT:
            deployed, rebooted = yield from reboot.take_down(self._machine, self._line, deployed)
        yield from self._join(deployed)
        if rebooted:
            context.pace.note(Part.REBOOT, rebooted)
        if self._line.action is Action.CONFIGURE:
            yield from context.operation.require_current()
            self._record("Configuring", deployed)
            yield from context.operation.while_current(hooks.reconfigure(self._machine, deployed))

    def _record(self, what: str, found: Machine) -> None:
        self._context.members.record(what, found.hostname, found.system_id, self._line.words)

    def _join(self, deployed: Machine) -> Steps[None]:
        context, member, began = self._context, self._member, clock.now()
        try:
            yield from hooks.after_deploy(self._machine, deployed)
        except PluginError as error:
            # Another machine does not help with a balancer that refuses this one.
            self.may_retry &= isinstance(error, hook.NotReady)
            silent = isinstance(error, Overdue) and member.state.is_configuring
            if isinstance(error, hook.NotReady) or (silent and not context.is_blind()):
                member.note(failed_at=round(clock.now()))
            raise
        if self._deployed_at:
            context.pace.note(Part.JOIN, began)
        asked = member.state.asked
        if context.spec.request and (
            asked == Action.KEEP or not context.spec.requested(member.state)
        ):
            asked = None
        member.note(after_failure=False)
        yield from member.save(
            stage=Stage.IN_SERVICE, served=True, asked=asked, withdrawn=False, failed_at=None
        )

    def _install(self) -> Steps[Machine]:
        machine, member = self._machine, self._member
        seen = yield from self._follow_if_exists((yield from machine.look()))
        if member.state.adopted:
            if seen.status is not Status.DEPLOYED:
                state = f"is {seen.machine.status_name}" if seen.found else "is gone"
                raise PluginError(f"{member} was adopted, but {state}; ADOPT never installs")
            return seen.machine
        if seen.hold and not self._line.inherited:
            raise hook.PassedOver(f"{member} was passed over, as {seen.hold}")
        seen = yield from self._clear(seen)
        self.not_started = seen.status is Status.ALLOCATED
        if seen.status is not Status.DEPLOYED:
            installing = Transition.DEPLOY.progress(seen.status) is not Progress.FOREIGN
            self.may_retry = installing or self.not_started
        if self.not_started:
            seen = yield from self._deploy(seen.machine)
            self._deployed_at = clock.now()
        if seen.status is Status.DEPLOYING:
            self._insist_on_kernel(seen.machine)
            self.not_started = False
            member.note(returning=False)
            member.note(installation=seen.machine.installation, status=seen.machine.status_name)
            deadline = self._context.deadline()
            yield from self._annotate_last(seen.machine, deadline)
            seen = yield from self._await_deployed(deadline)
        else:
            machine.annotate(seen.machine)
        if seen.status is not Status.DEPLOYED:
            member.note(status=seen.machine.status_name)
            self.may_retry &= not seen.hold
            raise PluginError(self._context.explain(seen.machine, with_log=True))
        if self._deployed_at:
            self._context.pace.note(Part.DEPLOY, self._deployed_at)
        member.note(installation=seen.machine.installation, returning=False)
        return seen.machine

    def _follow_if_exists(self, seen: Observation) -> Steps[Observation]:
        """Go from adopted to ours, or back, as ``if_exists`` now says."""
        machine, state = self._machine, self._member.state
        if seen.status is not Status.DEPLOYED:
            return seen
        if self._line.inherited:
            yield from self._context.store.flushed()
            return takeover.mark(machine, seen.machine)
        adopted = judge.stays_adopted(state, self._context.spec.if_exists)
        if adopted:
            yield from takeover.hand_back(machine)
        elif state.adopted:
            return (yield from takeover.take(machine, seen.machine))
        return seen

    def _clear(self, seen: Observation) -> Steps[Observation]:
        """Start or finish the release that a reinstall needs, and allocate the machine again."""
        machine, member = self._machine, self._member
        releasing = seen.ours and Transition.RELEASE.progress(seen.status) is not Progress.FOREIGN
        released = seen.holder is Holder.NOBODY and member.state.may_be_free
        if self._line.action is Action.REINSTALL or releasing or released:
            # The release clears the annotation that may say so.
            member.note(returning=True, lent=self._context.spec.is_lent(member.state, seen.found))
            seen = yield from release.release(machine, self._line, seen)
            self._line = self._line.but(Action.RESUME, *self._line.reasons)
            self.may_retry, self.deleted = True, seen.holder is Holder.GONE
            if seen.holder is Holder.NOBODY:
                seen = machine.allocate_for_install()
        if not seen.ours:
            raise seen.loss(member)
        if member.state.stage is Stage.RELEASING:
            # A release that failed and is no longer wanted may have erased agent_name.
            if member.state.ownership is Ownership.ALLOCATED:
                member.note(ownership=Ownership.ANNOTATED)
            yield from member.save(stage=Stage.PREPARING, installation=seen.machine.installation)
        return seen

    def _deploy(self, allocated: Machine) -> Steps[Observation]:
        context, machine, member = self._context, self._machine, self._member
        erasing.prove_install(context.spec.props, allocated)
        # An install writes over the disks. A member that has served is wiped already.
        wipes = not member.state.served
        if wipes:
            yield from context.operation.require_current()
        yield from hooks.withdraw(machine)
        require_transition(member.state, Observation(Holder.US, allocated), Phase.DEPLOYING)
        context.starting.add(member.key)
        try:
            return (yield from self._start(allocated, wipes=wipes))
        finally:
            context.starting.discard(member.key)

    def _start(self, allocated: Machine, *, wipes: bool) -> Steps[Observation]:
        context, machine, member = self._context, self._machine, self._member
        # On a machine that is installing, an earlier holder's mark would read as a take-over.
        if Provenance.on(allocated).mark:
            machine.annotate(allocated)
        if self._spec.props["interfaces"] or network.pending(member):
            machine.confirm()
            interfaces = self._spec.interfaces(allocated)
            yield from network.apply(context.maas, allocated, interfaces, context.mark, member)
        nonce = (member.state.nonce or gates.new_token()) if context.signal_url else None
        has_agent = self._spec.props[TRANSPORT]
        agent = (member.state.agent or gates.new_token()) if has_agent else None
        member.note(nonce=nonce, agent=agent, broken=None)
        params = context.deploy_params(member.state, allocated)
        try:
            reply = yield from machine.send(
                "deploy",
                # Deploy allocates a machine that is free; if this lands late, it carries our mark.
                lambda: params() | {"agent_name": context.mark},
                wipes=wipes,
                stage=Stage.PREPARING,
                revision=self._spec.revision(),
                operation=context.operation.id,
                owner=allocated.owner,
                lent=member.state.lent or context.spec.access.pools is not None,
            )
        except RemoteError as error:
            if error.transient:
                raise
            if error.status == 409:
                seen = machine.read()
                if seen.ours and seen.status is not Status.ALLOCATED:
                    return seen
            raise PluginError(f"cannot deploy {allocated}: {error}") from None
        what = "Reinstalling" if self._line.action is Action.RESUME else "Allocated, and installing"
        self._record(what, allocated)
        return Observation(Holder.US, reply.without_record())

    def _insist_on_kernel(self, deploying: Machine) -> None:
        """MAAS replaces a kernel that it does not know with its default, and says nothing."""
        other = self._spec.image_mismatches(deploying).get("hwe_kernel")
        if other and self._member.state.revision == self._spec.revision():
            self._machine.act("abort")
            self.not_started = True
            raise InvalidProperty(
                "hwe_kernel",
                f"MAAS put {other!r} in place of {self._spec.props['hwe_kernel']!r} for "
                f"{deploying}, so the deployment was stopped",
            )

    def _annotate_last(self, deploying: Machine, deadline: float) -> Steps[None]:
        """An annotation costs MAAS as much as an allocation, so every deploy goes before it."""
        context = self._context
        context.ownership.expect(self._member)
        if context.starting:
            yield lambda: not context.starting or clock.now() >= deadline
        self._machine.annotate(deploying)

    def _await_deployed(self, deadline: float) -> Steps[Observation]:
        context, machine = self._context, self._machine
        try:
            seen = yield from machine.wait_while(Transition.DEPLOY.working, deadline)
        except Overdue:
            seen = machine.read()
            if seen.ours and seen.status is Status.DEPLOYING:
                story = context.explain(seen.machine)
                raise Overdue(f"the deployment timed out: {story}") from None
        if not seen.ours:
            raise seen.loss(machine)
        return seen
