"""Bringing members into service: further attempts after a failure, and rolling reinstalls."""

import dataclasses

from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment.crew import Turns
from heat_plugins.deployment.custody import Lost, Sighting
from heat_plugins.deployment.hold import Hold
from heat_plugins.deployment.install import Install
from heat_plugins.deployment.job import Job
from heat_plugins.deployment.order import Order
from heat_plugins.deployment.picking import NoneFree, Picker
from heat_plugins.deployment.roster import Member
from heat_plugins.maas.api.status import Status


@dataclasses.dataclass
class Outcome:
    """What has gone wrong in one action. It outlives a restart of the action's steps."""

    #: By index: places that have used up their attempts.
    failures: dict[int, str] = dataclasses.field(default_factory=dict)
    #: Failures that ``min_count`` does not excuse, and that stop a roll.
    fatal: list[str] = dataclasses.field(default_factory=list)
    #: System ids of the machines that failed.
    avoid: set[str] = dataclasses.field(default_factory=set)


class Rollout:
    def __init__(self, job: Job, order: Order, picker: Picker, outcome: Outcome) -> None:
        self._job = job
        self._order = order
        self._picker = picker
        self._outcome = outcome
        self._picking = Turns(1)
        self._in_flight = Turns(order.shape.max_in_flight)

    def mend(self, member: Member, seen: Sighting | None, *, wipe: bool) -> Steps[bool]:
        """For a machine that has never worked, another is a better bet than a second try."""
        failed = seen is not None and seen.status is Status.FAILED_DEPLOYMENT
        if wipe and failed and not member.get("served") and not self._order.by_name:
            try:
                member, seen = yield from self._swap(member)
                wipe = False
            except NoneFree:
                pass
            except PluginError as error:
                return self._fail(member, str(error), fatal=True)
        steps = self._serve(member, seen, wipe=wipe)
        del seen
        return (yield from steps)

    def roll(self, member: Member, *, replace: bool) -> Steps[bool]:
        """Wait for a turn, then reinstall the member or have another machine succeed it."""
        yield from self._in_flight.enter()
        try:
            if self._outcome.fatal:
                return False
            if not replace:
                return (yield from self._serve(member, None, wipe=True, vital=True))
            successor, seen = yield from self._successor(member)
            if served := (yield from self._serve(successor, seen, wipe=False, vital=True)):
                yield from Hold(self._job, member).give_back()
            return served
        except PluginError as error:
            return self._fail(member, f"cannot replace {member}: {error}", fatal=True)
        finally:
            self._in_flight.leave()

    def _serve(
        self, member: Member, seen: Sighting | None, *, wipe: bool, vital: bool = False
    ) -> Steps[bool]:
        tries_left = self._order.props["attempts"]
        excused = False
        while True:
            install = Install(Hold(self._job, member, seen), self._order, wipe=wipe)
            seen = None
            try:
                yield from install.run()
                return True
            except PluginError as error:
                reason, lost = str(error), isinstance(error, Lost)
            # MAAS cannot keep a machine for us between its release and its next allocation.
            snatched = lost and member.get("vacated") and not excused
            excused = excused or bool(snatched)
            tries_left -= not snatched
            again = tries_left and install.expendable and clock.now() < self._job.stack_deadline
            try:
                if again and not self._order.by_name:
                    member, seen = yield from self._swap(member)
                    wipe = False
                elif again and not lost:
                    wipe = not install.stalled
                else:
                    yield from self._give_up(member, install, lost)
                    break
            except NoneFree as error:
                reason += f"; no further attempt: {error}"
                yield from self._quietly(self._give_up(member, install, lost))
                break
            except PluginError as error:
                reason, vital = f"{reason}; then: {error}", True
                break
            self._job.notes.append(f"Trying again with {member}, after: {reason}")
        return self._fail(member, reason, fatal=vital or bool(member.get("served") and not lost))

    def _give_up(self, member: Member, install: Install, lost: bool) -> Steps[None]:
        """A failed machine stays ours for inspection, unless there is nothing on it to inspect."""
        if install.stalled:
            member.note(installed=None)
            if not member.get("served"):
                yield from Hold(self._job, member).give_back()
        elif lost:
            yield from member.save(complete=None)
            yield from self._job.persist(lambda: self._job.balancing.leave(member))

    def _quietly(self, steps: Steps[None]) -> Steps[None]:
        try:
            yield from steps
        except PluginError as error:
            self._outcome.fatal.append(str(error))

    def _fail(self, member: Member, reason: str, *, fatal: bool) -> bool:
        self._outcome.failures[member.index] = reason
        if fatal:
            self._outcome.fatal.append(reason)
        return False

    def _swap(self, member: Member) -> Steps[tuple[Member, Sighting | None]]:
        """Take another machine for a failed one's place, and give the failed one back."""
        self._outcome.avoid.add(member.system_id)
        successor, seen = yield from self._successor(member)
        successor.note(served=member.get("served"))
        yield from self._quietly(Hold(self._job, member).give_back())
        return successor, seen

    def _successor(self, member: Member) -> Steps[tuple[Member, Sighting | None]]:
        def attempt() -> Steps[Sighting]:
            yield from nothing()
            self._picker.look()
            return self._picker.pick(successor)

        yield from self._picking.enter()
        successor = self._job.roster.add(member.index)
        try:
            return successor, (yield from self._job.persist(attempt))
        finally:
            self._picking.leave()
            if not successor.system_id:
                self._job.roster.remove(successor)
