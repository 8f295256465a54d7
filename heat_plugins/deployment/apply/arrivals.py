"""What machines have sent to a group's container. All members share one listing."""

import dataclasses

from heat_plugins.core import clock
from heat_plugins.core.errors import RemoteError
from heat_plugins.core.poller import Poller, Waiter
from heat_plugins.core.steps import Steps
from heat_plugins.swift.inbox import Inbox
from heat_plugins.swift.store import Entry

#: Seconds between listings.
POLL_INTERVAL = 2.0
#: Seconds past a deadline for which a failing Swift may still be hiding what was sent.
GRACE = 30.0
#: How the names of the agents' lists of work start. There is one for each member, so the listing
#: ends before them, and whatever a machine sends has a name that sorts earlier.
WORK = "work-"


@dataclasses.dataclass(eq=False)
class _Waiter(Waiter):
    name: str
    deadline: float


class Arrivals(Poller[_Waiter]):
    def __init__(self, inbox: Inbox) -> None:
        super().__init__()
        self.inbox = inbox
        self._listed: dict[str, Entry] = {}
        #: Why the last listing failed, if it did.
        self.error: RemoteError | None = None
        self._by_container = {inbox.container: self}

    def of(self, container: str | None) -> "Arrivals":
        """A machine that has come from another resource still sends to that one's container."""
        name = container or self.inbox.container
        return self._by_container.get(name) or self._by_container.setdefault(
            name, Arrivals(Inbox(self.inbox.store, name))
        )

    @property
    def is_failing(self) -> bool:
        return any(it.error for it in list(self._by_container.values()))

    def await_object(self, name: str, deadline: float, limit: float) -> Steps[Entry | None]:
        """None once a listing after the deadline lacks it, or at ``limit`` if listings fail."""
        if name not in self._listed:
            yield from self.wait(_Waiter(name, deadline), limit)
        return self._listed.pop(name, None)

    def forget(self, name: str) -> None:
        self.inbox.discard(name)
        self._listed.pop(name, None)

    def ask(self, waiters: list[_Waiter]) -> float:
        asked = clock.now()
        try:
            listed = self.inbox.arrivals(before=WORK)
        except RemoteError as error:
            self.error = error
            return self.back_off(error)
        self._listed, self._failures, self.error = listed, 0, None
        for waiter in waiters:
            waiter.done = waiter.name in listed or asked >= waiter.deadline
        return POLL_INTERVAL
