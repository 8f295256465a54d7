"""Takes a request through faults, authentication and the API, whatever carried it here."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from heat_plugins.sandbox.maas import api, journal, oauth, replies, routing
from heat_plugins.sandbox.maas import request as requests
from heat_plugins.sandbox.maas.adapter import Adapter, OnHold
from heat_plugins.sandbox.maas.control import Control
from heat_plugins.sandbox.maas.faults import Fault, Hold, Outcome
from heat_plugins.sandbox.maas.journal import Entry
from heat_plugins.sandbox.maas.latency import Region
from heat_plugins.sandbox.maas.model.world import DURATIONS, NEWEST, World
from heat_plugins.sandbox.maas.replies import Refusal, Reply
from heat_plugins.sandbox.maas.request import Request

LOG = logging.getLogger(__name__)

#: The nginx in front of MAAS refuses a longer one.
LONGEST_REQUEST_LINE = 8192

api.load()


class Simulator:
    """A MAAS region. Nothing runs by itself: each request first catches up with ``clock``.

    ``durations`` are named in ``model.world.DURATIONS``.
    """

    world: World
    region: Region

    def __init__(
        self,
        machines: int = 0,
        *,
        api_key: str = oauth.API_KEY,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], None] = time.sleep,
        latency: str = "none",
        region_processes: int = 1,
        version: str = NEWEST,
        **durations: float | None,
    ) -> None:
        self.api_key = api_key
        self.version = version
        self.clock = clock
        self.sleep = sleep
        self.durations = DURATIONS | durations
        self.changed = threading.Condition(threading.RLock())
        self.journal = journal.Journal()
        self.faults: list[Fault] = []
        self.holds: list[Hold] = []
        self.outage = False
        self._keys = oauth.Keys(
            {"user": oauth.USER_KEY, "other": oauth.OTHER_KEY, "admin": api_key}
        )
        self.control = Control(self)
        self.control.set_latency(latency, region_processes)
        self.control.reset(machines)

    @property
    def latency(self) -> str:
        return self.region.profile

    def adapter(self, on_hold: OnHold | None = None) -> Adapter:
        return Adapter(self.handle, on_hold)

    @contextmanager
    def present(self) -> Iterator[World]:
        """The world as it is now, for one thread at a time."""
        with self.changed:
            self.world.advance(self.clock())
            yield self.world

    def handle(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes,
        on_hold: OnHold | None = None,
    ) -> Outcome:
        if len(f"{method} {target} HTTP/1.1") > LONGEST_REQUEST_LINE:
            return Outcome(replies.too_long_for_nginx())
        request = requests.decode(method, target, headers, body)
        with self.present() as world:
            fault = None if self.outage else self._due_fault(request)
            kind = "outage" if self.outage else fault.kind if fault else None
            entry = self.journal.open(world.now, request, kind)
            conflict = self.region.conflicts(entry)
            if fault and kind == "late":
                world.later(fault.seconds, partial(self._carry_out, request, entry))
        if kind in ("outage", "drop", "late"):
            return Outcome(None)
        reply: Reply | None
        if fault and kind in ("refuse", "html", "redirect"):
            reply = fault.reply()
        elif conflict:
            reply = replies.database_conflict().reply
        elif kind == "hold-before":
            with self._held(entry, on_hold) as hold:
                reply = None if hold.discard else self._carry_out_now(request, entry)
        else:
            reply = self._carry_out_now(request, entry)
        if kind == "hold-after":
            with self._held(entry, on_hold) as hold:
                reply = None if hold.discard else reply
        elif kind == "lose-reply":
            reply = None
        elif fault and kind == "fail-after":
            reply = fault.reply()
        if self.latency != "none":
            with self.changed:
                user = self.world.users.get(entry["user"])
                by_admin = user is not None and user.is_superuser
                seconds = self.region.seconds(entry, self.clock(), by_admin=by_admin)
            self.sleep(seconds)
        entry["status"] = reply.status if reply else None
        return Outcome(reply, kind == "cut-short", kind == "endless")

    def _due_fault(self, request: Request) -> Fault | None:
        # Every fault counts the request, but only the oldest that is due fires.
        due = [fault for fault in self.faults if fault.due(request)]
        if due:
            due[0].fired += 1
        return due[0] if due else None

    @contextmanager
    def _held(self, entry: Entry, on_hold: OnHold | None) -> Iterator[Hold]:
        hold = Hold(entry)
        if on_hold:
            on_hold(dict(entry))
        else:
            with self.changed:
                self.holds.append(hold)
                self.changed.notify_all()
            hold.released.wait()
        try:
            yield hold
        finally:
            hold.settled.set()

    def _carry_out_now(self, request: Request, entry: Entry) -> Reply:
        with self.present():
            return self._carry_out(request, entry)

    def _carry_out(self, request: Request, entry: Entry) -> Reply:
        world = self.world
        try:
            name = self._keys.identify(request.authorization)
            if name is not None and name not in world.users:
                raise oauth.unauthorized("Invalid API key.")
        except Refusal as refusal:
            return refusal.reply
        world.records_served = 0
        try:
            reply = routing.dispatch(
                world, world.users[name] if name else routing.ANONYMOUS, request
            )
        except Exception as error:
            # MAAS too answers with the text of whatever it did not expect.
            LOG.exception("The simulator failed on %s %s", request.method, request.path)
            reply = Reply(500, f"Simulator error: {error!r}".encode())
        records = world.records_served if reply.status == 200 else 0
        entry.update(user=name, carried_out=True, records=records)
        return reply
