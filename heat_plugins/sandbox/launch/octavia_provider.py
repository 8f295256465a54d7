"""The half of a provider that Octavia's noop driver lacks: reporting back.

The API marks what a request touches as PENDING_*, and only a provider ends that. This one does so
after a delay, through the DriverUpdater that real providers use.
"""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from octavia.api.drivers.driver_agent.driver_updater import DriverUpdater
from octavia.db import api as database
from octavia.db import models

from heat_plugins.sandbox.wsgi import StartResponse, WSGIEnvironment


class Provider:
    """Every method but ``_finish`` is called with the lock that serialises the API."""

    def __init__(self, delay: float, lock: AbstractContextManager[object]) -> None:
        self._delay = delay
        self._lock = lock
        self._working: dict[str, threading.Timer] = {}
        self._held: set[str] = set()
        self._failing: set[str] = set()

    def take_work(self) -> None:
        """Start the clock for each balancer that has become busy."""
        balancer = models.LoadBalancer
        with database.get_session() as session:
            rows = session.query(balancer.id).filter(balancer.provisioning_status.like("PENDING%"))
            busy = {row.id for row in rows}
        for identifier in busy - set(self._working) - self._held:
            timer = threading.Timer(self._delay, self._finish, [identifier])
            self._working[identifier] = timer
            timer.daemon = True
            timer.start()

    def control(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        order = json.loads(body or "{}")
        self._delay = float(order.get("delay", self._delay))
        self._failing = set(order.get("failing", self._failing))
        if identifier := order.get("load_balancer"):
            self._working.pop(identifier, None)
            self._held.discard(identifier)
            if order["status"] == "ACTIVE":
                self._complete(identifier)
            else:
                if order["status"] != "ERROR":
                    self._held.add(identifier)
                record = {"id": identifier, "provisioning_status": order["status"]}
                report({"loadbalancers": [record]})
        start_response("204 No Content", [])
        return []

    def _finish(self, identifier: str) -> None:
        with self._lock:
            if self._working.get(identifier) is threading.current_thread():
                del self._working[identifier]
                self._complete(identifier)

    def _complete(self, identifier: str) -> None:
        status: dict[str, list[dict[str, str]]] = {}
        with database.get_session() as session:
            balancer = session.get(models.LoadBalancer, identifier)
            for kind, row, deleted in tree(balancer):
                if deleted:
                    record = {"provisioning_status": "DELETED"}
                elif row is balancer or row.provisioning_status.startswith("PENDING"):
                    record = self._outcome(row)
                else:
                    continue
                status.setdefault(kind, []).append({"id": row.id, **record})
        report(status)

    def _outcome(self, row: Any) -> dict[str, str]:
        """The statuses that the amphora provider gives when every back end is healthy."""
        operating = "ONLINE" if row.enabled else "OFFLINE"
        if isinstance(row, models.Member):
            if row.ip_address in self._failing:
                return {"provisioning_status": "ERROR"}
            if row.enabled and row.pool.health_monitor is None:
                operating = "NO_MONITOR"
            elif row.enabled and row.weight == 0:
                operating = "DRAINING"
        return {"provisioning_status": "ACTIVE", "operating_status": operating}


def tree(
    row: Any, kind: str = "loadbalancers", doomed: bool = False
) -> Iterator[tuple[str, Any, bool]]:
    """The row and all below it, each with whether it, or something above it, is being deleted."""
    doomed = doomed or row.provisioning_status in ("PENDING_DELETE", "DELETED")
    yield kind, row, doomed
    below = {
        "loadbalancers": ("listeners", "pools"),
        "listeners": ("l7policies",),
        "l7policies": ("l7rules",),
        "pools": ("members",),
    }
    for child_kind in below.get(kind, ()):
        for child in getattr(row, child_kind):
            yield from tree(child, child_kind, doomed)
    if kind == "pools" and row.health_monitor:
        yield from tree(row.health_monitor, "healthmonitors", doomed)


def report(status: dict[str, list[dict[str, str]]]) -> None:
    updater = DriverUpdater()
    result = updater.update_loadbalancer_status(status)
    updater.db_session.close()
    if result["status_code"] != 200:
        raise RuntimeError(f"Octavia refused a status report: {result}")
