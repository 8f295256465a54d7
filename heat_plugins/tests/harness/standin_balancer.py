"""A balancer in memory, below the real lifecycle and batching, that records what it served.

    web = self.useFixture(StandInBalancers(delay=2)).pool("web")

makes ``pool: web`` in any template mean that stand-in.
"""

import dataclasses
import itertools

import fixtures

from heat_plugins.core import clock
from heat_plugins.loadbalancer import backend, balancers


class StandIn:
    keeps_marks = True
    needs_primary = False
    poll_interval = 0.5
    login = None

    def __init__(self, name, delay):
        self.title = f"pool {name}"
        self.identity = self
        self.delay = delay
        #: "ACTIVE", "ERROR" or "DELETED".
        self.status = "ACTIVE"
        #: Addresses that it will not take.
        self.refuses = set()
        #: From an address to what the health monitor says of it.
        self.monitor = lambda address: None
        #: How the monitor works, and whether it is one that fails what it cannot reach.
        self.probes, self.is_ovn = backend.Probing(0, while_draining=True), False
        #: Nodes by endpoint, changed as soon as a write is accepted.
        self.members = {}
        #: (time, {address: condition}) after each write.
        self.timeline = []
        #: The changes of each accepted write.
        self.writes = []
        self.polls = self.listings = self.refusals = 0
        self._busy_until = 0
        self._ids = itertools.count(1)

    def conditions(self):
        return {at.address: node.settings.condition for at, node in self.members.items()}

    def enabled(self):
        return {address for address, now in self.conditions().items() if now == backend.ENABLED}

    def _require_writable(self):
        if self.status == "DELETED":
            raise backend.Gone(f"{self.title} does not exist")
        if self.status == "ERROR":
            raise backend.Broken(f"{self.title} is in ERROR")
        if clock.now() < self._busy_until:
            raise backend.Busy(f"{self.title} is PENDING_UPDATE")

    def vet(self, settings):
        pass

    def require_idle(self):
        self.polls += 1
        self._require_writable()

    def nodes(self):
        self.listings += 1
        return [
            dataclasses.replace(
                node, health=self.monitor(node.endpoint.address), may_be_out_of_reach=self.is_ovn
            )
            for node in self.members.values()
        ]

    def node(self, node_id):
        return next((node for node in self.members.values() if node.id == node_id), None)

    def probing(self):
        return self.probes

    def batch_kind(self, change):
        return (
            backend.BatchKind("batch", 250) if change.settings else backend.BatchKind("removal", 1)
        )

    def write(self, changes):
        self._require_writable()
        if any(change.endpoint.address in self.refuses for change in changes):
            self.refusals += 1
            raise backend.Refused("an address is not allowed")
        for change in changes:
            if change.settings is None:
                del self.members[change.endpoint]
                continue
            node = change.node or backend.Node(
                str(next(self._ids)), change.endpoint, change.settings, change.subnet, change.mark
            )
            self.members[change.endpoint] = dataclasses.replace(
                node, settings=change.settings, mark=change.mark
            )
        self._busy_until = clock.now() + self.delay
        self.writes.append(list(changes))
        self.timeline.append((clock.now(), self.conditions()))
        return {}


class StandInBalancers(fixtures.Fixture):
    def __init__(self, delay=2):
        super().__init__()
        self._delay = delay
        self._pools = {}

    def _setUp(self):
        for name, value in {
            "Session.of": lambda *args: None,
            "names.pool_id": lambda session, name, missing_ok: name,
            "names.subnet_id": lambda resource, name: name,
            "Pool": lambda session, name: self.pool(name),
        }.items():
            owner, _, attribute = name.rpartition(".")
            target = getattr(balancers, owner) if owner else balancers
            self.useFixture(fixtures.MockPatchObject(target, attribute, value))

    def pool(self, name):
        if name not in self._pools:
            self._pools[name] = StandIn(name, self._delay)
        return self._pools[name]
