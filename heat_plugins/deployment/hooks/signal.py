"""Waiting for a machine's signal: one container for a group, one object for each install."""

import json

from heat_plugins.core import clock
from heat_plugins.core.errors import Overdue
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.apply.arrivals import GRACE, POLL_INTERVAL, Arrivals
from heat_plugins.deployment.apply.hook import Hook, NotReady
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan.spec import OnChange
from heat_plugins.deployment.plan.state import Signal
from heat_plugins.maas.api.models import Machine
from heat_plugins.swift import body
from heat_plugins.swift.store import Entry

#: Bytes of a signal's data that are kept for the attribute.
MOST_DATA = 8000


class SignalWait(Hook[MemberMachine]):
    """Without ``arrivals`` or a ``ready_timeout``, a member counts as having signalled."""

    def __init__(self, arrivals: Arrivals | None) -> None:
        self._listing = arrivals

    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        nonce, timeout = machine.state.nonce, machine.context.spec.props["ready_timeout"]
        if not nonce or machine.state.signal is Signal.RECEIVED:
            return
        listing = self._listing_for(machine)
        try:
            if timeout and listing:
                yield from self._wait(machine, listing, nonce, timeout)
        except NotReady:
            machine.member.note(signal=Signal.FAILED)
            raise
        yield from machine.member.save(signal=Signal.RECEIVED)
        if timeout and listing:
            listing.inbox.discard(nonce)

    def _listing_for(self, machine: MemberMachine) -> Arrivals | None:
        return self._listing and self._listing.of(machine.state.inbox)

    def forget(self, machine: MemberMachine) -> None:
        """Whatever the machine sends after this comes from its next boot."""
        if (listing := self._listing_for(machine)) and (nonce := machine.state.nonce):
            listing.forget(nonce)

    def comes_again(self, machine: MemberMachine, deadline: float) -> Steps[bool]:
        """Most user data signals only at the first boot, so silence is no failure."""
        if not ((listing := self._listing_for(machine)) and (nonce := machine.state.nonce)):
            return False
        entry = yield from listing.await_object(nonce, deadline, deadline)
        return entry is not None and self._accept(machine, listing, entry)

    def _wait(
        self, machine: MemberMachine, listing: Arrivals, nonce: str, timeout: int
    ) -> Steps[None]:
        started, stack_deadline = clock.now(), machine.context.stack_deadline
        deadline = min(started + timeout, stack_deadline)
        limit = min(deadline + GRACE, stack_deadline + POLL_INTERVAL)
        while True:
            entry = yield from listing.await_object(nonce, deadline, limit)
            if entry and self._accept(machine, listing, entry):
                return
            if clock.now() >= (limit if entry else deadline):
                break
            yield from pause(POLL_INTERVAL)
        if deadline < started + timeout:
            raise Overdue(
                f"the stack timed out while waiting for the signal of {machine}, after "
                f"{max(deadline - started, 0):.0f} s of its ready_timeout; update to wait again"
            )
        if listing.error:
            raise Overdue(
                f"cannot tell whether {machine} has signalled: {listing.error}; update again"
            )
        reinstalls = machine.context.spec.on_change in (OnChange.REDEPLOY, OnChange.REPLACE)
        remedy = "update to wait again, or mark it unhealthy"
        raise NotReady(
            f"{machine} is deployed, but did not signal to %signal_url% within {timeout} s"
            f"; {'the next update reinstalls it' if reinstalls else remedy}"
        )

    def _accept(self, machine: MemberMachine, listing: Arrivals, entry: Entry) -> bool:
        try:
            signal = listing.inbox.read(entry)
        except body.BadSignal as error:
            raise NotReady(f"{machine} sent a signal that cannot be read: {error}") from None
        if signal and signal.failed:
            reason = body.quotable(signal.reason or "no reason given")
            raise NotReady(f"{machine} signalled FAILURE: {reason}")
        if signal and len(json.dumps(signal.data)) > MOST_DATA:
            machine.context.members.report(f"The signal_data of {machine} is too large to keep")
        elif signal:
            machine.member.note(signal_data=signal.data)
        return signal is not None
