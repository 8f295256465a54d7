"""One region's whole state, and its time."""

import heapq
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from heat_plugins.sandbox.maas.model import region
from heat_plugins.sandbox.maas.model.addresses import AddressBook
from heat_plugins.sandbox.maas.model.fleet import Fleet
from heat_plugins.sandbox.maas.model.nodes import Event, Inventory, Node
from heat_plugins.sandbox.maas.model.status import Status

_ID_LETTERS = "34678abcdefghkmnpqrstwxy"

Durations = dict[str, float | None]

# None stands for hardware that waits for a step to be ordered.
DURATIONS: Durations = {
    "commission_seconds": 2,
    "deploy_seconds": 3,
    "release_seconds": 0.5,
    "erase_seconds": 2,
    "import_seconds": 2,
    "index_seconds": 2,
    "boot_seconds": 0,
    "shutdown_seconds": 0,
    "power_seconds": 0,
    "power_poll_seconds": 0,
    "lease_seconds": 600,
}

#: Each series that can be simulated, and the release that it reports.
VERSIONS = {"3.4": "3.4.10", "3.5": "3.5.13", "3.7": "3.7.3"}
NEWEST = "3.7"


@dataclass
class OrderedFailure:
    what: str
    machine: str | None
    times: int


class Lasting(partial[object]):
    """An action for later that is saved with the world. Any other ends with the process."""


class World:
    def __init__(self, now: float) -> None:
        self.began = self.now = now
        self.version = NEWEST
        self.durations = dict(DURATIONS)
        self.inventory = Inventory()
        #: By hostname, for machines whose hardware is not the usual.
        self.inventories: dict[str, Inventory] = {}
        self.failures: list[OrderedFailure] = []
        self.rack_up = True
        #: Whether there is a VM host, on which allocate composes a machine when none matches.
        self.composes = False
        self.importing = False
        self.records_served = 0
        self.timeline: list[dict[str, Any]] = []
        self.sequences: Counter[str] = Counter()
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []

        self.fleet = Fleet()
        self.addresses = AddressBook()
        self.events: list[Event] = []
        self.config: dict[str, Any] = {}
        self.users: dict[str, region.User] = {}
        self.zones: list[region.Label] = []
        self.pools: list[region.Label] = []
        self.spaces: list[region.Label] = []
        self.tags: list[region.Tag] = []
        self.fabrics: list[region.Fabric] = []
        self.vlans: list[region.Vlan] = []
        self.subnets: list[region.Subnet] = []
        self.ranges: list[region.IPRange] = []
        self.routes: list[region.StaticRoute] = []
        self.reserved_ips: list[region.ReservedIP] = []
        self.user_addresses: list[region.UserAddress] = []
        self.domains: list[region.Domain] = []
        #: Every server that a domain has ever forwarded to. Nothing removes one.
        self.forwarders: set[str] = set()
        self.dns_resources: list[region.DNSResource] = []
        self.dns_records: list[region.DNSRecord] = []
        self.snippets: list[region.Snippet] = []
        self.scripts: list[region.Script] = []
        self.repositories: list[region.Repository] = []
        self.ssh_keys: list[region.SSHKey] = []
        self.boot_sources: list[region.BootSource] = []
        self.selections: list[region.Selection] = []
        self.boot_resources: list[region.BootResource] = []

    def __getstate__(self) -> dict[str, Any]:
        lasting = [entry for entry in self._agenda if isinstance(entry[2], Lasting)]
        return vars(self) | {"_agenda": sorted(lasting)}

    def next_id(self, sequence: str) -> int:
        self.sequences[sequence] += 1
        return self.sequences[sequence]

    def later(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._agenda, (self.now + seconds, self.next_id("agenda"), action))

    def advance(self, now: float) -> None:
        """Catch up with the clock: each thing that was due happens at its own time."""
        while self._agenda and self._agenda[0][0] <= now:
            self.now, _, action = heapq.heappop(self._agenda)
            action()
        self.now = now

    def fails(self, node: Node, *kinds: str) -> str | None:
        """Use up the first ordered failure of these kinds that applies to the machine."""
        for order in self.failures:
            if order.what in kinds and order.machine in (None, node.system_id, node.hostname):
                order.times -= 1
                if not order.times:
                    self.failures.remove(order)
                return order.what
        return None

    def new_node(self, hostname: str = "", system_id: str = "", **values: Any) -> Node:
        serial = self.next_id("node")
        # Scrambled, so that nothing can come to rely on the order of system ids.
        code = serial * 100_000_007 % 24**6
        system_id = system_id or "".join(_ID_LETTERS[code // 24**n % 24] for n in range(6))
        defaults: dict[str, Any] = {
            "domain": self.default_domain,
            "zone": self.zones[0],
            "pool": self.pools[0],
            "inventory": self.inventory,
        }
        node = Node(serial, system_id, hostname or f"host-{system_id}", **(defaults | values))
        self.fleet.add(node)
        return node

    @property
    def default_domain(self) -> region.Domain:
        return next(domain for domain in self.domains if domain.is_default)

    def log(
        self, node: Node, level: str, kind: str, description: str = "", action: str = ""
    ) -> Event:
        event = Event(
            self.next_id("event"), node, self.now, level, kind, description, "unknown", action
        )
        node.events.append(event)
        self.events.append(event)
        return event

    def log_request(self, node: Node, user: region.User, kind: str, comment: str = "") -> None:
        description = f"({user.name}) - {comment}" if comment else f"({user.name})"
        self.log(node, "DEBUG", kind, description).username = user.name

    def set_status(self, node: Node, status: Status) -> None:
        description = f"From '{node.status.label}' to '{status.label}'"
        if status is Status.ALLOCATED and node.owner:
            description += f" (to {node.owner.name})"
        self.note_change(node, status.label)
        self.fleet.change(node, status=status)
        self.log(node, "DEBUG", "Node changed status", description)

    def note_change(self, node: Node, label: str) -> None:
        node.epoch += 1
        self.timeline.append(
            {
                "time": self.now,
                "system_id": node.system_id,
                "hostname": node.hostname,
                "from": node.status.label,
                "to": label,
            }
        )
