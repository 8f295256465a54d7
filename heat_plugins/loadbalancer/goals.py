"""What one waiter wants of one node, and the next change that brings it closer."""

import dataclasses
from collections.abc import Mapping, Sequence

from heat_plugins.core import marks
from heat_plugins.core.errors import PluginError
from heat_plugins.loadbalancer.backend import (
    DISABLED,
    DRAINING,
    ENABLED,
    PRIMARY,
    Backend,
    Change,
    Endpoint,
    Node,
    Settings,
)

#: Writes for one goal that may leave it unmet, before the service is taken not to obey.
MOST_WRITES = 4


def claim_for(settings: Settings) -> list[str | int | None]:
    """What to save before adding a node that cannot be marked, to know it by after a crash."""
    return [settings.condition, settings.type, settings.weight]


@dataclasses.dataclass
class Owner:
    mark: str
    #: Where nodes carry no mark: the id of ours or, until that is known, what was sent to add it.
    node_id: str | None = None
    claim: list[str | int | None] | None = None
    #: The marks of the resources that the node came from. It has one until it is given ours.
    former_marks: Sequence[str] = ()

    def owns(self, backend: Backend, node: Node) -> bool:
        if backend.keeps_marks:
            return node.mark in (self.mark, *self.former_marks)
        if self.node_id is not None or self.claim is None:
            return node.id == self.node_id
        return all(
            seen in (None, sent)
            for seen, sent in zip(claim_for(node.settings), self.claim, strict=True)
        )


class Goal:
    """The plain goal changes nothing: it is a look."""

    precedes_change = False

    def __init__(self, backend: Backend, endpoint: Endpoint, owner: Owner) -> None:
        self.backend = backend
        self.endpoint = endpoint
        self.owner = owner
        #: At the last listing: our node, and another's in its place.
        self.node: Node | None = None
        self.foreign: Node | None = None
        self.any_primary = False
        #: Writes that the service accepted, and those that it found out of date.
        self.writes = self.misses = 0
        #: A write may have taken effect, though the service did not say so.
        self.unanswered = False

    def __str__(self) -> str:
        return f"node {self.endpoint} of {self.backend.title}"

    def see(self, listing: Mapping[Endpoint, Sequence[Node]], any_primary: bool) -> None:
        """Take in the balancer's nodes, and whether any of them is a primary one."""
        self.any_primary = any_primary
        nodes = listing.get(self.endpoint, ())
        self.node = next((n for n in nodes if self.owner.owns(self.backend, n)), None)
        self.foreign = nodes[0] if nodes and self.node is None else None

    def next_change(self) -> Change | None:
        """None once the goal is met."""
        return None

    def accepted(self, new_id: str | None) -> None:
        self.writes += 1
        self.owner.node_id = new_id or self.owner.node_id

    def _change(self, settings: Settings | None, subnet: str | None = None) -> Change:
        if self.writes >= MOST_WRITES:
            raise PluginError(f"{self} does not keep the change, after {self.writes} writes")
        return Change(self.endpoint, self.node, settings, self.owner.mark, subnet)

    def taken(self) -> PluginError:
        assert self.foreign is not None
        mark = self.foreign.mark
        whose = marks.describe(mark) if mark else "someone else"
        return PluginError(
            f"{self.backend.title} already has a node at {self.endpoint} ({self.foreign.id}), "
            f"which {whose} made; remove it there, or choose another address or port"
        )


class Survey(Goal):
    """A look after which its waiter will probably want a change."""

    precedes_change = True


class Search(Goal):
    """A look for every node that carries the mark, on the endpoint's port."""

    found: Sequence[Node] = ()

    def see(self, listing: Mapping[Endpoint, Sequence[Node]], any_primary: bool) -> None:
        on_port = (
            n for at, nodes in listing.items() if at.port == self.endpoint.port for n in nodes
        )
        self.found = [node for node in on_port if node.mark == self.owner.mark]


class Serve(Goal):
    """The node is there with these settings."""

    def __init__(
        self,
        backend: Backend,
        endpoint: Endpoint,
        owner: Owner,
        settings: Settings,
        subnet: str | None,
        *,
        may_add: bool,
        weight_known: bool,
    ) -> None:
        super().__init__(backend, endpoint, owner)
        self._settings = settings
        self._subnet = subnet
        self._may_add = may_add
        self._weight_known = weight_known

    @property
    def misplaced(self) -> bool:
        """It is on another subnet, which no write can change."""
        return self.node is not None and self._subnet not in (None, self.node.subnet)

    def next_change(self) -> Change | None:
        if self.foreign is not None:
            raise self.taken()
        if self.node is None:
            return self._change(self._settings, self._subnet) if self._may_add else None
        if self.misplaced:
            return None
        if self.node.failed and self.writes:
            raise PluginError(f"{self} is in ERROR: the balancer's provider could not apply it")
        hidden = self.node.settings.weight is None and not self.backend.keeps_marks
        unsent = hidden and not (self._weight_known or self.writes)
        unmarked = self.backend.keeps_marks and self.node.mark != self.owner.mark
        if self.node.failed or unsent or unmarked or self.node.settings.differences(self._settings):
            return self._change(self._settings)
        return None


class Drain(Goal):
    """The node takes no new connections. A disabled one stays so: it has none to finish."""

    def next_change(self) -> Change | None:
        if self.node is None or self.node.settings.condition != ENABLED:
            return None
        settings = dataclasses.replace(self.node.settings, condition=DRAINING)
        if self.backend.needs_primary and not self.any_primary:
            settings = dataclasses.replace(settings, type=PRIMARY)
        return self._change(settings)


class Disable(Goal):
    """A draining node gives up the clients that have a session with it."""

    def next_change(self) -> Change | None:
        if self.node is None or self.node.settings.condition == DISABLED:
            return None
        return self._change(dataclasses.replace(self.node.settings, condition=DISABLED, weight=1))


class Remove(Goal):
    def next_change(self) -> Change | None:
        return None if self.node is None else self._change(None)
