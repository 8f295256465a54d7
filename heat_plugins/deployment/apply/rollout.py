"""Bringing members into service: further attempts after a failure, and rolling reinstalls."""

import dataclasses

from heat_plugins.core import clock
from heat_plugins.core.engine.operation import Stopped
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.retry import GaveUp
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import hooks, release, waves
from heat_plugins.deployment.apply.allocator import Allocator, NoneFree
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.hook import PassedOver
from heat_plugins.deployment.apply.install import Install
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.apply.pace import Part
from heat_plugins.deployment.apply.turns import Turns
from heat_plugins.deployment.plan import planner
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.observation import Lost
from heat_plugins.deployment.plan.state import Member, Stage
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.storage import kept


@dataclasses.dataclass
class Failures:
    """What has gone wrong in one action. It outlives a restart of the action's steps."""

    #: By index: places that have used up their attempts.
    by_index: dict[int, str] = dataclasses.field(default_factory=dict)
    #: Failures that ``min_count`` does not excuse, and that stop a roll.
    fatal: list[str] = dataclasses.field(default_factory=list)
    #: Why members were left as they were, while the others went on.
    passed_over: list[str] = dataclasses.field(default_factory=list)
    #: System ids of the machines that failed.
    machines: set[str] = dataclasses.field(default_factory=set)


def _has_kept_data(line: Line) -> bool:
    """No other machine can stand in for it, and giving it back could erase that data."""
    found = line.observation.found
    return line.state.served and found is not None and bool(kept.on(found))


class Rollout:
    """Its lines are those of stored members."""

    def __init__(self, context: Context, allocator: Allocator, failures: Failures) -> None:
        self._context = context
        self._allocator = allocator
        self._failures = failures

    def bring_up(self, line: Line, *, fatal: bool = False) -> Steps[bool]:
        """For a member that is not serving, and so need not wait for a turn."""
        failed = line.seen is not None and line.seen.status is Status.FAILED_DEPLOYMENT
        # For a machine that has never worked, another is a better bet than a second try.
        if failed and line.wipes and not (line.state.served or self._context.spec.by_name):
            try:
                line = yield from self._swap(line, "its install failed")
            except NoneFree:
                pass
            except PluginError as error:
                return self._fail(line, str(error), fatal=True)
        return (yield from self._attempt(line, fresh=not fatal, fatal=fatal))

    def roll(self, line: Line, turns: Turns, pause: float) -> Steps[bool]:
        """Wait for a turn, change the member, and keep the turn while it proves healthy."""
        try:
            if not (yield from turns.take(line)):
                return False
            if line.action is Action.REPLACE:
                served = yield from self._replace(line)
            else:
                served = yield from self._attempt(line, fresh=False, fatal=True)
            if served and pause:
                yield from waves.watch(self._context, [line.state.index], pause)
            return served
        except PluginError as error:
            return self._fail(line, str(error), fatal=True)
        finally:
            turns.give_back(line)

    def _replace(self, line: Line) -> Steps[bool]:
        try:
            if line.successor:
                served = yield from self.bring_up(line.successor, fatal=True)
            else:
                self._context.require_time(line.state, Part.DEPLOY, Part.JOIN)
                successor = yield from self._allocator.successor(line.state.index)
                served = yield from self._attempt(successor, fresh=True, fatal=True)
            if served:
                yield from self._let_go(line)
            return served
        except Stopped:
            raise
        except PluginError as error:
            raise PluginError(f"cannot replace {line.state}: {error}") from None

    def _member(self, line: Line) -> Member:
        assert line.key is not None
        return self._context.store[line.key]

    def _attempt(self, line: Line, *, fresh: bool, fatal: bool) -> Steps[bool]:
        """``fresh`` says that the line's observation is recent enough to act on."""
        context = self._context
        tries_left, excused = context.spec.props["attempts"], False
        while True:
            member = self._member(line)
            install = Install(MemberMachine(context, member, line.seen if fresh else None), line)
            try:
                yield from install.run()
                return True
            except PassedOver as error:
                self._failures.passed_over.append(str(error))
                return False
            except PluginError as error:
                reason, lost = str(error), isinstance(error, Lost)
                # A service that does not answer is no fault of the machine's.
                blameless = lost or (isinstance(error, GaveUp) and not install.not_started)
                stopped = isinstance(error, Stopped)
            # MAAS cannot keep a machine for us between its release and its next allocation.
            taken_meanwhile = lost and member.state.stage is Stage.RELEASED and not excused
            excused |= taken_meanwhile
            tries_left -= not taken_meanwhile
            in_time = clock.now() < context.stack_deadline and not stopped
            again, fatal = tries_left and install.may_retry and in_time, fatal or stopped
            try:
                if again and not (context.spec.by_name or _has_kept_data(line)):
                    line, fresh = (
                        (
                            yield from self._swap(
                                line, None if blameless else reason, deleted=install.deleted
                            )
                        ),
                        True,
                    )
                elif again and not lost:
                    line, fresh = self._as_it_is(line), False
                    line = planner.try_again(context.spec, line, installed=not install.not_started)
                else:
                    yield from self._give_up(line, install, lost)
                    break
            except (NoneFree, Stopped) as error:
                reason += f"; no further attempt: {error}"
                yield from self._noting_failure(self._give_up(line, install, lost))
                break
            except PluginError as error:
                reason, fatal = f"{reason}; then: {error}", True
                break
            context.members.report(f"Trying again with {line.state}, after: {reason}")
        return self._fail(line, reason, fatal=fatal or (member.state.served and not lost))

    def _give_up(self, line: Line, install: Install, lost: bool) -> Steps[None]:
        """A failed machine stays ours for inspection, unless there is nothing on it to inspect."""
        member = self._member(line)
        if install.not_started:
            member.note(revision=None)
            if not member.state.served:
                yield from self._give_back(line, "its install did not start")
        elif lost:
            machine = MemberMachine(self._context, member)
            yield from self._context.retry(lambda: hooks.withdraw(machine))

    def _swap(self, line: Line, fault: str | None, *, deleted: bool = False) -> Steps[Line]:
        """Take another machine for a failed one's place, and give the failed one back."""
        state = self._member(line).state
        self._failures.machines.add(state.system_id)
        successor = yield from self._allocator.successor(state.index, for_vm=deleted)
        self._member(successor).note(
            served=state.served, asked=state.asked, after_failure=bool(fault)
        )
        yield from self._noting_failure(self._give_back(line, "its install failed", fault))
        return successor

    def _as_it_is(self, line: Line) -> Line:
        """With the member's present state. The release reads its machine, and asks the permit."""
        return dataclasses.replace(line, state=self._member(line).state)

    def _give_back(self, line: Line, reason: str, fault: str | None = None) -> Steps[None]:
        line = planner.give_back(self._context.spec, self._as_it_is(line), reason, fault)
        yield from self._let_go(line)

    def _let_go(self, line: Line) -> Steps[None]:
        yield from release.let_go(MemberMachine(self._context, self._member(line)), line)

    def _noting_failure(self, steps: Steps[None]) -> Steps[None]:
        try:
            yield from steps
        except PluginError as error:
            self._failures.fatal.append(str(error))

    def _fail(self, line: Line, reason: str, *, fatal: bool) -> bool:
        self._failures.by_index[line.state.index] = reason
        if fatal:
            self._failures.fatal.append(reason)
        return False
