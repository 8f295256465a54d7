"""One member's way from wherever its machine is to installed, ready and in service."""

import secrets

from heat_plugins.core.errors import InvalidProperty, Overdue, PluginError, RemoteError
from heat_plugins.core.steps import Steps
from heat_plugins.deployment import facts, takeover
from heat_plugins.deployment.custody import Sighting, Tenure
from heat_plugins.deployment.hold import Hold
from heat_plugins.deployment.order import Order
from heat_plugins.deployment.readiness import NotReady
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Goal, Progress, Status
from heat_plugins.maas.network import plan as network


class Install:
    """One attempt on one machine. After a failure, its flags say what may be done about it."""

    def __init__(self, hold: Hold, order: Order, *, wipe: bool) -> None:
        self._hold = hold
        self._job, self._member = hold.job, hold.member
        self._order = order
        self._recipe = order.recipe(hold.member)
        #: What is on the machine now is to be released. Cleared as soon as it has been.
        self._wipe = wipe
        #: The machine is allocated, and no install has begun.
        self.stalled = False
        #: The machine holds nothing but this action's unfinished work.
        self.expendable = False

    def run(self) -> Steps[None]:
        machine = yield from self._job.persist(self._install)
        member = self._member
        known = facts.gather(machine, self._order.address_subnet)
        if self._order.single:
            known["interfaces"] = machine.interface_summary()
        del machine
        member.note(**known, sent=None)
        yield from self._await_signal()
        self.expendable = False
        yield from self._job.persist(lambda: self._job.balancing.join(member))
        yield from member.save(complete=True, served=True)

    def _install(self) -> Steps[Machine]:
        seen = yield from self._hold.look()
        seen = yield from takeover.follow(self._job, self._member, seen, self._order)
        if self._member.get("adopted"):
            if seen.status is not Status.DEPLOYED:
                state = f"is {seen.machine.status_name}" if seen.found else "is gone"
                raise PluginError(f"{self._member} was adopted, but {state}; ADOPT never installs")
            return seen.machine
        seen = yield from self._clear(seen)
        if seen.status is not Status.DEPLOYED:
            self.expendable = Goal.DEPLOY.progress(seen.status) is not Progress.FOREIGN
        self.stalled = seen.status is Status.ALLOCATED
        self.expendable |= self.stalled
        self._hold.annotate(seen.machine)
        if self.stalled:
            seen = yield from self._deploy(seen.machine)
        if seen.status is Status.DEPLOYING:
            self._insist_on_kernel(seen.machine)
            self.stalled = False
            self._member.note(
                installation=seen.machine.installation, status=seen.machine.status_name
            )
            del seen
            seen = yield from self._await_deployed()
        if seen.status is not Status.DEPLOYED:
            self._member.note(status=seen.machine.status_name)
            raise PluginError(self._job.explain(seen.machine))
        self._member.note(installation=seen.machine.installation)
        return seen.machine

    def _clear(self, seen: Sighting) -> Steps[Sighting]:
        """Finish or start the release that a reinstall needs, and hold the machine again."""
        member = self._member
        releasing = seen.ours and Goal.RELEASE.progress(seen.status) is not Progress.FOREIGN
        between = seen.tenure is Tenure.FREE and (member.get("releasing") or member.get("vacated"))
        if self._wipe or releasing or between:
            yield from member.save(complete=None)
            yield from self._job.balancing.leave(member)
            seen = yield from self._hold.release(seen)
            self._wipe = False
            if seen.tenure is Tenure.FREE:
                self.expendable = True
                seen = self._hold.allocate(self._order.pools)
        if not seen.ours:
            raise seen.loss(member)
        if member.get("releasing"):
            # A release that failed and is no longer wanted may have erased agent_name.
            yield from member.save(
                releasing=None, taken=True, installation=seen.machine.installation
            )
        return seen

    def _deploy(self, machine: Machine) -> Steps[Sighting]:
        job, member, recipe = self._job, self._member, self._recipe
        if member.get("complete") or member.get("balancers"):
            yield from member.save(complete=None)
            yield from job.balancing.leave(member)
        if recipe.props["interfaces"] or network.pending(member):
            job.custody.confirm(member)
            yield from network.apply(
                job.maas, machine, recipe.interfaces(machine), job.mark, member
            )
        nonce, signal_url = None, ""
        if job.readiness:
            nonce = member.get("nonce") or secrets.token_hex(8)
            signal_url = job.readiness.url(nonce)
        params = recipe.deploy_params(machine, signal_url)
        # Deploy allocates a machine that is free; if this one lands late, it carries our mark.
        params["agent_name"] = job.mark
        try:
            reply = yield from self._hold.send(
                "deploy",
                params,
                installed=recipe.fingerprint(),
                nonce=nonce,
                vacated=None,
                owner=machine.owner,
            )
        except RemoteError as error:
            if error.transient:
                raise
            if error.status == 409:
                seen = job.custody.look(member)
                if seen.ours and seen.status is not Status.ALLOCATED:
                    return seen
            raise PluginError(f"cannot deploy {machine}: {error}") from None
        return Sighting(Tenure.OURS, reply.without_hardware())

    def _insist_on_kernel(self, machine: Machine) -> None:
        """MAAS replaces a kernel that it does not know with its default, and says nothing."""
        asked_now = self._member.get("installed") == self._recipe.fingerprint()
        if asked_now and (other := self._recipe.image_mismatches(machine).get("hwe_kernel")):
            self._job.custody.confirm(self._member)
            machines.act(self._job.maas, machine.system_id, "abort")
            self.stalled = True
            raise InvalidProperty(
                "hwe_kernel",
                f"MAAS put {other!r} in place of {self._recipe.props['hwe_kernel']!r} for "
                f"{machine}, so the deployment was stopped",
            )

    def _await_deployed(self) -> Steps[Sighting]:
        job, member = self._job, self._member
        try:
            machine = yield from job.watch.until(
                member.system_id, Goal.DEPLOY.working, job.deadline()
            )
        except Overdue:
            seen = job.custody.look(member)
            if seen.ours and seen.status is Status.DEPLOYING:
                raise Overdue(f"the deployment timed out: {job.explain(seen.machine)}") from None
        else:
            seen = job.custody.after_change(member, machine)
        if not seen.ours:
            raise seen.loss(member)
        return seen

    def _await_signal(self) -> Steps[None]:
        job, member, readiness = self._job, self._member, self._job.readiness
        if not member.get("nonce") or member.get("ready"):
            return
        try:
            if readiness:
                yield from job.persist(lambda: readiness.wait(member, job.stack_deadline))
        except NotReady:
            member.note(unready=True)
            raise
        yield from member.save(ready=True, unready=None)
        if readiness:
            readiness.discard(member)
