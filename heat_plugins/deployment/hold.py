"""One member's hold on its machine: marking it, taking it again, and giving it back."""

from typing import Any

from heat_plugins.core import clock, retry
from heat_plugins.core.errors import Overdue, PluginError, RemoteError
from heat_plugins.core.steps import Steps, pause_until
from heat_plugins.deployment import takeover
from heat_plugins.deployment.custody import Lost, Sighting, Tenure
from heat_plugins.deployment.job import Job
from heat_plugins.deployment.roster import Member
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Goal, Status
from heat_plugins.maas.network import plan as network

#: What a member knows of the install on its machine, none of which outlives a release.
INSTALL_KEYS = (
    *("installed", "installation", "nonce", "ready", "unready"),
    *("taken", "found", "forced", "releasing", "sent"),
)
ERASE_OPTIONS = ("erase", "secure_erase", "quick_erase")


class ReleaseFailed(PluginError):
    """MAAS could not free the machine."""


class Hold:
    def __init__(self, job: Job, member: Member, seen: Sighting | None = None) -> None:
        self.job = job
        self.member = member
        self._seen = seen
        self._answered = False

    def look(self) -> Steps[Sighting]:
        """The machine as it is, once no earlier request of ours can still change it."""
        seen, self._seen = self._seen or self.job.custody.look(self.member), None
        op, sent = self.member.get("sent", (None, 0))
        took_effect = {
            "deploy": seen.status is not Status.ALLOCATED,
            "release": not seen.ours or seen.status in Goal.RELEASE.working,
        }.get(op, True)
        if not (took_effect or self._answered) and clock.now() < sent + retry.LATE:
            yield from pause_until(sent + retry.LATE)
            seen = self.job.custody.look(self.member)
        return seen

    def send(self, op: str, params: dict[str, Any], **intent: Any) -> Steps[Machine]:
        """Save the intent, make sure that the machine is still ours, and act."""
        self.job.custody.expect(self.member)
        yield from self.member.save(sent=[op, round(clock.now())], **intent)
        self._answered = True
        self.job.custody.confirm(self.member)
        try:
            return machines.act(self.job.maas, self.member.system_id, op, params)
        except RemoteError as error:
            if error.may_land_late:
                self._answered = False
                self.member.note(sent=[op, round(clock.now())])
            raise

    def annotate(self, machine: Machine) -> None:
        wanted = self.job.annotations | self.job.provenance.annotations()
        changes = {k: v for k, v in wanted.items() if machine.annotations.get(k, "") != v}
        if changes:
            self.job.custody.confirm(self.member)
            machines.act(self.job.maas, machine.system_id, "set_workload_annotations", changes)

    def allocate(self, pools: frozenset[str] | None = None) -> Sighting:
        """Take the member's own machine, which was free a moment ago."""
        params = {
            "system_id": self.member.system_id,
            "agent_name": self.job.mark,
            "pool": sorted(pools or ()),
        }
        try:
            machine = Machine(self.job.maas.post("machines", params, op="allocate"))
        except RemoteError as error:
            if error.transient or error.status != 409:
                raise
            # An earlier request of ours that landed late is refused in the same words.
            if (seen := self.job.custody.look(self.member)).ours:
                return seen
            state = f"is {seen.machine.status_name}" if seen.found else "is gone"
            raise Lost(f"{self.member} {state}, and MAAS will not allocate it") from None
        self.member.note(owner=machine.owner)
        return self.job.custody.allocated(self.member, machine)

    def release(self, seen: Sighting) -> Steps[Sighting]:
        """Follow the machine until it is not ours any more."""
        deadline, asked = self.job.deadline(), False
        while seen.ours:
            if seen.status in Goal.RELEASE.working:
                seen = yield from self._await_release(deadline)
            elif seen.status is Status.FAILED_DISK_ERASING:
                # A second release would free it with its data on it.
                raise ReleaseFailed(
                    f"{self.job.explain(seen.machine)}. Its disks are not erased, so it is not "
                    "freed; erase and release it in MAAS, then try again"
                )
            elif asked:
                raise ReleaseFailed(f"the release failed: {self.job.explain(seen.machine)}")
            else:
                seen, asked = (yield from self._ask_release(seen.machine)), True
        if seen.tenure is Tenure.UNMARKED:
            raise ReleaseFailed(str(seen.loss(self.member)))
        yield from self.member.save(**dict.fromkeys(INSTALL_KEYS), vacated=True)
        return seen

    def _ask_release(self, machine: Machine) -> Steps[Sighting]:
        # If the release fails halfway, the annotations are all that shows the machine is ours.
        if self.job.mark not in machine.annotations.values():
            self.annotate(machine)
        options = self.job.release
        params: dict[str, Any] = {"comment": f"Released by Heat: {self.job.provenance}"}
        if self.member.get("installed") is not None or machine.status is not Status.ALLOCATED:
            params |= {key: True for key in ERASE_OPTIONS if options.get(key)}
            params["scripts"] = ",".join(options.get("scripts") or []) or None
        try:
            reply = yield from self.send("release", params, releasing=True, owner=machine.owner)
        except Lost:
            return self.job.custody.look(self.member)
        except RemoteError as error:
            if error.gone:
                return Sighting(Tenure.GONE)
            if error.transient:
                raise
            if not (seen := self.job.custody.look(self.member)).ours:
                return seen
            cause = "it is locked in MAAS" if seen.machine.record.get("locked") else error
            raise ReleaseFailed(f"cannot release {machine}: {cause}") from None
        if reply.status in Goal.RELEASE.working:
            return Sighting(Tenure.OURS, reply.without_hardware())
        return self.job.custody.after_change(self.member, reply)

    def _await_release(self, deadline: float) -> Steps[Sighting]:
        member = self.member
        # Whoever started this release, agent_name will be gone before it ends.
        yield from member.save(releasing=True)
        try:
            machine = yield from self.job.watch.until(
                member.system_id, Goal.RELEASE.working, deadline
            )
        except Overdue:
            if not (seen := self.job.custody.look(member)).ours:
                return seen
            raise ReleaseFailed(
                f"the release timed out: {self.job.explain(seen.machine)}"
            ) from None
        return self.job.custody.after_change(member, machine)

    def give_back(self) -> Steps[None]:
        """Out of the load balancers, released, its network as it was found, off the roster."""
        member = self.member
        yield from member.save(complete=None)
        yield from self.job.persist(lambda: self.job.balancing.leave(member))
        if member.get("adopted"):
            yield from self.job.persist(lambda: takeover.unmark(self.job, member))
        elif member.system_id:
            try:
                yield from self.job.persist(self._free)
            except (ReleaseFailed, retry.GaveUp) as error:
                # An outage is no reason to abandon a machine: MAAS must at least answer.
                if self.job.release.get("on_failure") != "ABANDON":
                    raise
                self.job.custody.look(member)
                self.job.notes.append(f"Abandoned {member}: {error}")
        self.job.roster.remove(member)
        yield from self.job.roster.flushed()

    def _free(self) -> Steps[None]:
        seen = yield from self.look()
        if not (seen.ours and seen.status is Status.ALLOCATED):
            seen = yield from self.release(seen)
        # MAAS keeps links and bonds across a release, and edits them only outside a deployment.
        if network.pending(self.member) and seen.status is Status.READY:
            try:
                seen = self.allocate()
            except Lost:
                seen = Sighting(Tenure.FOREIGN)
        if network.pending(self.member):
            if seen.ours:
                self.job.custody.confirm(self.member)
            if seen.ours or seen.status is Status.NEW:
                yield from network.restore(
                    self.job.maas, self.member.system_id, self.job.mark, self.member
                )
            elif seen.tenure is not Tenure.GONE:
                self.job.notes.append(
                    f"{self.member} is someone else's now, so its interfaces were not put back"
                )
        if seen.ours:
            yield from self.release(seen)
