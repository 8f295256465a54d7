"""The provider of a sandbox that has HAProxy: a change is reported done once it carries traffic."""

import contextlib
import logging
import threading
import time
from contextlib import AbstractContextManager
from typing import Any

from octavia.db import api as database
from octavia.db import models

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.haproxy.driver import Driver, Health, operating_statuses
from heat_plugins.sandbox.launch.octavia_provider import Provider, report, tree

LOG = logging.getLogger(__name__)
#: Seconds between an amphora's reports of health, by default.
HEARTBEAT_INTERVAL = 10


class HAProxyProvider(Provider):
    def __init__(self, delay: float, lock: AbstractContextManager[object], agent: str) -> None:
        super().__init__(delay, lock)
        self._driver = Driver(agent)
        self._reported: dict[str, Health] = {}
        self._catch_up()
        threading.Thread(target=self._watch, daemon=True).start()

    def _catch_up(self) -> None:
        """The balancers may have changed while the sandbox ran without HAProxy."""
        with database.get_session() as session:
            for balancer in session.query(models.LoadBalancer).all():
                if balancer.provisioning_status in ("ACTIVE", "DELETED"):
                    self._apply(balancer)

    def _complete(self, identifier: str) -> None:
        with database.get_session() as session:
            balancer = session.get(models.LoadBalancer, identifier)
            failure = None if self._apply(balancer) else _failure(balancer)
        if failure:
            report(failure)
        else:
            super()._complete(identifier)
        self._reported.pop(identifier, None)

    def _outcome(self, row: Any) -> dict[str, str]:
        """What a monitor makes of a member is not known before the next heartbeat."""
        outcome = super()._outcome(row)
        if isinstance(row, models.Member) and row.pool.health_monitor:
            outcome.pop("operating_status", None)
        return outcome

    def _apply(self, balancer: Any) -> bool:
        try:
            self._driver.apply(balancer)
        except SandboxError as error:
            LOG.error("Load balancer %s: %s", balancer.id, error)
            return False
        return True

    def _watch(self) -> None:
        while True:
            time.sleep(HEARTBEAT_INTERVAL)
            with self._lock:
                self._report_health()

    def _report_health(self) -> None:
        # While the agent is down, nothing new is known.
        with contextlib.suppress(SandboxError):
            for identifier, health in self._driver.health().items():
                if (identifier, health) not in self._reported.items():
                    self._reported[identifier] = health
                    report(_news(identifier, health))


def _news(identifier: str, health: Health) -> dict[str, list[dict[str, str]]]:
    status: dict[str, list[dict[str, str]]] = {}
    with database.get_session() as session:
        if balancer := session.get(models.LoadBalancer, identifier):
            for kind, row, operating in operating_statuses(balancer, health):
                if row.operating_status != operating:
                    record = {"id": row.id, "operating_status": operating}
                    status.setdefault(kind, []).append(record)
    return status


def _failure(balancer: Any) -> dict[str, list[dict[str, str]]]:
    """What was to change is in ERROR. A balancer that served before stays open to a correction."""
    status: dict[str, list[dict[str, str]]] = {}
    for kind, row, _ in tree(balancer):
        if row.provisioning_status.startswith("PENDING"):
            above = kind != "members" and row.provisioning_status == "PENDING_UPDATE"
            record = {"id": row.id, "provisioning_status": "ACTIVE" if above else "ERROR"}
            status.setdefault(kind, []).append(record)
    return status
