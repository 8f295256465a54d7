"""A request as an operation of one resource: it is stored, and runs in a thread under a lease."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from oslo_db import exception as db_errors
from oslo_log import log

from heat_plugins.core import clock, ledger, requests, retry
from heat_plugins.core.engine import askers, gates, lease, nesting, past, patches
from heat_plugins.core.engine.lease import Lease, Superseded
from heat_plugins.core.engine.operation import RequestOperation, Stopped
from heat_plugins.core.enums import StrEnum
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet.resource import FleetResource
from heat_plugins.core.protocol import STALLED_ATTRIBUTE, STATUS_KEY
from heat_plugins.core.requests import NotApplicable
from heat_plugins.core.steps import Run, Steps, pause

LOG = log.getLogger(__name__)

KEY = "heat_plugins.request"
STOP = "stop"
#: Seconds between polls of a request, as Heat polls an action.
POLL = 1.0
#: Seconds between an action's questions whether the engine of a request is alive.
LIFE_CHECK = 15.0
#: Seconds after a request's timeout at which it is cut off, and at which its lease lapses.
OVERRUN, LAPSE = 60.0, 300.0
SHORTEST, LONGEST = 60, 30 * 86400


class Busy(PluginError):
    """Something else has begun to work on the resource a moment ago."""


class Result(StrEnum):
    RUNNING = "running"
    COMPLETE = "complete"
    FAILED = "failed"
    STOPPED = "stopped"


@dataclasses.dataclass(frozen=True)
class Request:
    #: Its operation's id, which is below zero.
    id: int
    action: str
    #: Seconds that it may take, counted anew when it is resumed.
    timeout: int
    #: The sender's own name for it, by which that finds its result.
    label: str = ""
    result: str = Result.RUNNING
    reason: str = ""
    #: Who has asked for it.
    asker: str = ""
    #: For a reboot: the power is cut with no shutdown.
    hard: bool = False

    @classmethod
    def new(cls, details: Mapping[str, Any], default_timeout: int, asker: str = "") -> "Request":
        timeout, label = details.get("timeout", default_timeout), details.get("label", "")
        if type(timeout) is not int or not SHORTEST <= timeout <= LONGEST:
            raise InvalidProperty("timeout", f"must be {SHORTEST} to {LONGEST} seconds")
        if not isinstance(label, str) or len(label) > 64:
            raise InvalidProperty("label", "must be text of at most 64 characters")
        if type(hard := details.get("hard", False)) is not bool:
            raise InvalidProperty("hard", "must be true or false")
        return cls(
            -round(clock.now() * 1000), details["action"], timeout, label, asker=asker, hard=hard
        )


class Requestable(FleetResource):
    """A type fills in ``carry_out``, and calls ``starting`` as it accepts a request."""

    #: While a request runs: that request.
    request: Request | None = None

    def carry_out(self) -> Steps[None]:
        """Do what is left of ``self.request``. Like ``reconcile``, it may be started over."""
        raise NotImplementedError

    def members_not_done(self) -> list[str]:
        """The system ids of those that the last request named, and has not finished with."""
        raise NotImplementedError

    # Accepting.

    @property
    def last_request(self) -> Request | None:
        entries = ledger.ResourceLedger(self, KEY).entries()
        return Request(**entries) if entries else None

    def require_at_rest(self) -> None:
        """Raise unless a request could start now. The stack's own status does not matter."""
        if self.status == self.IN_PROGRESS:
            state = f"{self.action}_IN_PROGRESS"
            raise PluginError(f"{self.name} is {state}; wait for its end")
        if self.action == self.SUSPEND or self.stack.action == self.SUSPEND:
            raise PluginError(f"{self.name} is suspended; resume the stack first")
        if self.ledger.get("adopting") or not self.has_accepted_spec:
            raise PluginError(f"{self.name} has not accepted its template; update the stack first")
        if self.is_leased and (running := self.last_request):
            raise PluginError(
                f"{self.name} is busy with a {running.action}; wait for its end, or end it with "
                "`heat-plugins stack stop`"
            )

    @contextlib.contextmanager
    def starting(self, request: Request, instead_of: Lease | None = None) -> Iterator[None]:
        """Hold the resource while the block stores the request's members. It then runs."""
        signaller = patches.signaller()
        assert signaller is not None
        if not request.asker:
            request = dataclasses.replace(request, asker=askers.user_of(signaller.context))
        deadline = clock.now() + request.timeout
        held = Lease(gates.new_token(), signaller.engine, deadline + LAPSE)
        if not self.take_lease(held, instead_of):
            raise Busy(f"{self.name} is being worked on; wait for the end of that")
        is_withdrawn = functools.partial(gates.Gates(self).is_open, held.token)
        operation = RequestOperation(self, request.id, deadline, is_withdrawn)
        operation.asker = request.asker
        try:
            with self.writing():
                yield
                ledger.ResourceLedger(self, KEY).put(**dataclasses.asdict(request))
        except BaseException:
            if instead_of is None:
                self.end_lease()
            raise
        self.request = request
        self.work_for(operation)
        self.handle_signal = lambda details: self._serve(request, operation)

    def accept_request(self, details: Mapping[str, Any]) -> None:
        held = Lease.load(self.data().get(lease.KEY))
        if details.get("action") == STOP:
            self._stop_request(held)
        elif details.get("action") != requests.RESUME:
            super().accept_request(details)
        elif self.status != self.IN_PROGRESS and held and not held.is_live(self.context):
            assert self.last_request is not None
            with self.starting(request := self.last_request, instead_of=held):
                self.report_signal(f"resume the {request.action}, as its engine has died")
        elif not details.get("alone"):
            super().accept_request(details)

    def _stop_request(self, held: Lease | None) -> None:
        if held is None or (request := self.last_request) is None:
            raise NotApplicable(f"{self.name} is not working on a request")
        if held.is_live(self.context):
            gates.open_gate(self, held.token)
            return
        # It is taken up only to put its members back into service.
        with self.starting(request, instead_of=held):
            gates.open_gate(self, self.lease_token)

    # Running, in the signal's thread.

    def _serve(self, request: Request, operation: RequestOperation) -> None:
        result, reason = Result.COMPLETE, ""
        try:
            self._drive(Run(self._work()), operation)
        except Superseded:
            return
        except PluginError as error:
            if operation.is_interrupted:
                return  # It keeps its lease, and so is resumed on another engine.
            result = Result.STOPPED if operation.has_stopped else Result.FAILED
            reason = str(error)
        except Exception as error:
            LOG.exception("The %s of %s failed", request.action, self)
            result, reason = Result.FAILED, f"{type(error).__name__}; see the engine's log"
        with contextlib.suppress(Superseded):
            self._patiently(functools.partial(self._end, request, result, reason))

    def _work(self) -> Steps[None]:
        """Unlike an update, it says nothing of whether the template has been reached."""
        if self.is_unfinished:
            self.note_operation()
        self.verify_service()
        yield from self.settling(self.carry_out)

    def _drive(self, run: Run, operation: RequestOperation) -> None:
        try:
            while True:
                self.confirm_if_late()
                if run.advance():
                    return
                with contextlib.suppress(db_errors.DBConnectionError):
                    if operation.is_being_deleted():
                        operation.check()
                if clock.now() >= operation.deadline + OVERRUN:
                    raise Stopped("the request has timed out; give it a longer timeout")
                clock.sleep(POLL)
        finally:
            run.cancel()

    def _patiently(self, write: Callable[[], None]) -> None:
        """A lease that is not given up holds every update back until it lapses."""
        end = clock.now() + retry.OUTAGE
        while True:
            try:
                return write()
            except db_errors.DBConnectionError:
                if clock.now() >= end:
                    raise
                clock.sleep(POLL)

    def _end(self, request: Request, result: Result, reason: str) -> None:
        nesting.forget_attributes(self)
        past.note_request(self.root_stack_id)
        # It asks Heat for the software configs, which must not be done while the row is locked.
        self.show_status(at_work=False)
        with self.writing():
            self._note_result(request, result, reason)
            gates.forget_all(self)
            self.data_delete(lease.KEY)

    def _note_result(self, request: Request, result: Result, reason: str) -> None:
        ledger.ResourceLedger(self, KEY).put(result=result.value, reason=reason[:2000])
        if result is not Result.COMPLETE:
            self.ledger.put(outstanding=True)
        ending = "is done" if result is Result.COMPLETE else f"is not done: {reason}"
        self.report_signal(f"the {request.action} {ending}")

    def report(self, reason: str) -> None:
        if self.request is None:
            super().report(reason)
        else:
            self.report_as("SIGNAL", reason)

    # Heat's own actions wait for a request, which they have ended by the stop rule.

    def update_is_due(self, after: Any, after_props: Any, changed: bool) -> bool:
        return super().update_is_due(after, after_props, changed or self.is_leased)

    def take_over(self) -> Steps[None]:
        held, next_check = lease.stored(self.id), 0.0
        if held is None and not self.is_leased:
            return
        while held is not None:
            if clock.now() >= next_check:
                if not held.is_live(self.context):
                    break
                next_check = clock.now() + LIFE_CHECK
            yield from pause(POLL)
            held = lease.stored(self.id)
        with self.writing():
            self.data_delete(lease.KEY)
        self.reload()
        if (request := self.last_request) and request.result == Result.RUNNING:
            self._note_result(request, Result.STOPPED, "its engine died")

    # What clients are shown.

    @property
    def is_at_work(self) -> bool:
        return super().is_at_work or self.is_leased

    def _resolve_attribute(self, name: str) -> Any:
        if name == STALLED_ATTRIBUTE and self.status != self.IN_PROGRESS:
            held = Lease.load(self.data().get(lease.KEY))
            return held is not None and not held.is_live(self.context)
        return super()._resolve_attribute(name)

    def metadata_get(self, refresh: bool = False) -> Any:
        metadata = super().metadata_get(refresh)
        if self.id is not None and (request := self.last_request):
            shown = dataclasses.asdict(request) | {"not_done": self.members_not_done()}
            metadata.setdefault(STATUS_KEY, {})["request"] = shown
        return metadata
