"""All nodes, indexed so that no common request looks at every machine."""

import bisect
from collections import defaultdict
from collections.abc import Iterator

from heat_plugins.sandbox.maas.model.nodes import MACHINE, Interface, Node
from heat_plugins.sandbox.maas.model.status import Status


def cost(node: Node) -> tuple[float, int]:
    """The order in which allocation offers machines."""
    return node.cpu_count + node.memory / 1024, node.serial


class Fleet:
    def __init__(self) -> None:
        self.by_id: dict[str, Node] = {}
        self.by_hostname: dict[str, Node] = {}
        self.by_mac: dict[str, Interface] = {}
        self.by_agent: defaultdict[str, set[Node]] = defaultdict(set)
        self.by_status: defaultdict[Status, set[Node]] = defaultdict(set)
        self.children: defaultdict[Node, list[Node]] = defaultdict(list)
        self.ready: list[Node] = []

    def of_type(self, node_type: int) -> Iterator[Node]:
        return (node for node in self.by_id.values() if node.type == node_type)

    def add(self, node: Node) -> None:
        self.by_id[node.system_id] = node
        self._index(node)

    def remove(self, node: Node) -> None:
        self._unindex(node)
        del self.by_id[node.system_id]
        self.children.pop(node, None)

    def change(self, node: Node, **values: object) -> None:
        """Set attributes that an index depends on."""
        self._unindex(node)
        for name, value in values.items():
            setattr(node, name, value)
        self._index(node)

    def _index(self, node: Node) -> None:
        self.by_hostname[node.hostname] = node
        if node.parent:
            self.children[node.parent].append(node)
        if node.type == MACHINE:
            self.by_agent[node.agent_name].add(node)
            self.by_status[node.status].add(node)
            if node.status is Status.READY:
                bisect.insort(self.ready, node, key=cost)

    def _unindex(self, node: Node) -> None:
        del self.by_hostname[node.hostname]
        if node.parent:
            self.children[node.parent].remove(node)
        if node.type == MACHINE:
            self.by_agent[node.agent_name].remove(node)
            if not self.by_agent[node.agent_name]:
                del self.by_agent[node.agent_name]
            self.by_status[node.status].remove(node)
            if node.status is Status.READY:
                del self.ready[bisect.bisect_left(self.ready, cost(node), key=cost)]
