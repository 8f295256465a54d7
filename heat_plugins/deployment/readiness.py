"""Waiting for a machine's signal: one container for a fleet, one object for each install."""

import contextlib

from heat_plugins.core import clock, retry
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.roster import Member
from heat_plugins.swift import body
from heat_plugins.swift.inbox import Inbox
from heat_plugins.swift.store import Entry

#: Seconds between listings, which all members share.
POLL_INTERVAL = 2.0
#: Seconds past the timeout for which a failing Swift may still be hiding a signal.
GRACE = 30.0


class NotReady(PluginError):
    """The machine is deployed, but has not said that it works."""


class Readiness:
    def __init__(self, inbox: Inbox, key: str, timeout: float | None) -> None:
        self._inbox = inbox
        self._key = key
        self._timeout = timeout
        self._arrivals: dict[str, Entry] = {}
        self._listed = self._next_listing = 0.0
        self._failures = 0
        self._error: RemoteError | None = None

    def url(self, nonce: str) -> str:
        return self._inbox.url(nonce, self._key)

    def wait(self, member: Member, stack_deadline: float) -> Steps[None]:
        if self._timeout is None:
            return
        nonce = member.get("nonce")
        deadline = min(clock.now() + self._timeout, stack_deadline)
        limit = min(deadline + GRACE, stack_deadline + POLL_INTERVAL)

        def news() -> bool:
            self._list_if_due()
            return nonce in self._arrivals or self._listed >= deadline or clock.now() >= limit

        while True:
            yield news
            if (entry := self._arrivals.get(nonce)) and self._accept(member, entry):
                return
            if clock.now() >= (limit if entry else deadline):
                cause = f" ({self._error})" if self._error else ""
                raise NotReady(
                    f"{member} is deployed, but did not signal to %signal_url% within "
                    f"{self._timeout} s{cause}; update to wait again, or mark it unhealthy"
                )
            yield from pause(POLL_INTERVAL)

    def _accept(self, member: Member, entry: Entry) -> bool:
        try:
            signal = self._inbox.read(entry)
        except body.BadSignal as error:
            raise NotReady(f"{member} sent a signal that cannot be read: {error}") from None
        if signal and signal.failed:
            reason = body.quotable(signal.reason or "no reason given")
            raise NotReady(f"{member} signalled FAILURE: {reason}")
        return signal is not None

    def _list_if_due(self) -> None:
        if (now := clock.now()) < self._next_listing:
            return
        try:
            self._arrivals = self._inbox.arrivals()
            self._listed, self._failures, self._error = now, 0, None
        except RemoteError as error:
            self._failures, self._error = self._failures + 1, error
        rest = retry.backoff(self._failures) if self._failures else POLL_INTERVAL
        self._next_listing = clock.now() + rest

    def discard(self, member: Member) -> None:
        """It only keeps the listing short: the container goes with the resource."""
        if self._timeout is not None:
            with contextlib.suppress(RemoteError):
                self._inbox.discard(member.get("nonce"))
