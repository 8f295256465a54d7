"""Nodes in the words of templates, and what the lifecycle needs from a service."""

import dataclasses
import functools
import ipaddress
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from heat_plugins.core.errors import PluginError

ENABLED, DISABLED, DRAINING = CONDITIONS = ("ENABLED", "DISABLED", "DRAINING")
PRIMARY, SECONDARY = TYPES = ("PRIMARY", "SECONDARY")
#: Some of a monitor's words. It says DRAINING of a node that is up, and has no weight.
ONLINE, OFFLINE, ERROR, NO_MONITOR = "ONLINE", "OFFLINE", "ERROR", "NO_MONITOR"


@functools.lru_cache(maxsize=2**14)  # Each listing of a large balancer has the same addresses.
def canonical(address: str) -> str:
    """One spelling for each address: the services compare them as text."""
    try:
        return str(ipaddress.ip_address(address))
    except ValueError:
        return address.lower()


class Endpoint(NamedTuple):
    """What a service tells the nodes of one balancer apart by."""

    address: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.address}]" if ":" in self.address else self.address
        return f"{host}:{self.port}"


@dataclasses.dataclass(frozen=True)
class Settings:
    """What can change in place. The fields are named as the properties are."""

    condition: str = ENABLED
    type: str = PRIMARY
    #: None where the service does not show it.
    weight: int | None = 1
    monitor_address: str | None = None
    monitor_port: int | None = None

    def differences(self, wanted: "Settings") -> list[str]:
        def shown(value: object) -> object:
            return "unset" if value is None else value

        return [
            f"{name} is {shown(actual)}, not {shown(getattr(wanted, name))}"
            for name, actual in vars(self).items()
            if actual != getattr(wanted, name) and not (name == "weight" and actual is None)
        ]


@dataclasses.dataclass(frozen=True)
class Node:
    id: str
    endpoint: Endpoint
    settings: Settings
    subnet: str | None = None
    mark: str | None = None
    #: The service is still applying a write to it.
    pending: bool = False
    #: The service failed to apply the last write to it.
    failed: bool = False
    #: What the health monitor says, in the service's own word.
    health: str | None = None
    #: Its word for a node that fails the probes. Octavia's OFFLINE only says that none has run.
    failing: str = ERROR
    #: The monitor says that word also of a node which it has no way to probe.
    may_be_out_of_reach: bool = False
    #: Clients that have a session with it keep coming while it drains.
    sticky: bool = False
    #: The node as the service gave it.
    raw: Mapping[str, Any] = dataclasses.field(default_factory=dict, compare=False)


class Probing(NamedTuple):
    """How a balancer's health monitor works."""

    #: A new node counts as up, and can go on being shown so for this many seconds.
    seconds: float
    #: Whether it probes a draining node, which takes no traffic.
    while_draining: bool = False


@dataclasses.dataclass(frozen=True)
class Change:
    """An addition has no ``node``, and a removal no ``settings``."""

    endpoint: Endpoint
    node: Node | None
    settings: Settings | None
    mark: str
    subnet: str | None = None


class BatchKind(NamedTuple):
    """Changes that can share a write, and how many of them."""

    name: str
    most: int


class Busy(PluginError):
    """The balancer is applying another write, or changed since it was listed."""


class Gone(PluginError):
    """The balancer or pool is deleted, or being deleted."""


class Broken(PluginError):
    """The balancer takes no writes until someone repairs it."""


class Refused(PluginError):
    """A write was turned down whole, for something in it."""

    def __init__(self, message: str, *, culprit: str | None = None) -> None:
        super().__init__(message)
        #: The address or subnet that the service will not take, if it said.
        self.culprit = culprit


class Full(Refused):
    """There is no room for so many more nodes."""


class Stale(Refused):
    """The write added a node that is there, or named one that is not: list them again."""


class Backend(Protocol):
    """One pool or balancer, seen with one set of credentials. Any method may raise Gone."""

    #: Such as "Octavia pool 5d1c...", for messages.
    title: str
    #: Equal for back ends that reach the same nodes as the same user in the same project.
    identity: Hashable
    #: Equal for back ends whose login ends at the same moment.
    login: Hashable
    #: Whether a node can carry the ownership mark.
    keeps_marks: bool
    #: Whether it refuses a write that leaves secondary nodes without a primary one.
    needs_primary: bool
    poll_interval: float

    def require_idle(self) -> None:
        """Return if the balancer is ACTIVE; else raise Busy or Broken."""

    def nodes(self) -> list[Node]: ...

    def node(self, node_id: str) -> Node | None: ...

    def probing(self) -> Probing | None:
        """None if there is no health monitor."""

    def batch_kind(self, change: Change) -> BatchKind: ...

    def write(self, changes: Sequence[Change]) -> Mapping[Endpoint, str]:
        """One request, for changes of one kind. Returns the ids of new nodes, if it tells them."""
