"""A fleet's machines as nodes of its ``load_balancers``."""

from collections.abc import Iterable
from typing import Any

from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.ledger import Section
from heat_plugins.core.steps import Steps
from heat_plugins.deployment import crew
from heat_plugins.deployment.roster import Member
from heat_plugins.loadbalancer import membership

#: What leaving needs of a target, kept with each member in case the template drops it.
_FOR_LEAVING = ("pool", "load_balancer", "port", "draining_timeout")


class Balancing:
    """Make it in Heat's thread; after that any thread may use it."""

    def __init__(
        self,
        resource: Any,
        targets: Iterable[dict[str, Any]],
        members: Iterable[Member],
        deadline: float,
    ) -> None:
        self._mark = resource.mark
        self._deadline = deadline
        self._balancers: dict[str, membership.Balancer] = {}
        self._wanted: dict[str, dict[str, Any]] = {}
        for target in targets:
            balancer = membership.balancer_for(resource, target)
            if balancer.key in self._wanted:
                raise InvalidProperty("load_balancers", f"{balancer.key} is listed twice")
            self._balancers[balancer.key] = balancer
            self._wanted[balancer.key] = target | balancer.ref
        for member in members:
            for key, node in member.get("balancers", {}).items():
                if key not in self._balancers:
                    self._balancers[key] = membership.balancer_for(
                        resource, node["target"], leaving=True
                    )

    def join(self, member: Member) -> Steps[None]:
        """Into each listed balancer, and only then out of those that are no longer listed."""
        if self._wanted and not member.get("first_address"):
            raise PluginError(f"{member} has no address to put in a load balancer")
        yield from crew.abreast([self._join(member, key) for key in self._wanted])
        yield from self.leave(member, keep=self._wanted)

    def leave(self, member: Member, keep: Iterable[str] = ()) -> Steps[None]:
        keys = [key for key in member.get("balancers", {}) if key not in keep]
        yield from crew.abreast([self._leave(member, key) for key in keys])

    def differences(self, member: Member) -> Steps[list[str]]:
        found = []
        for key, target in self._wanted.items():
            node, mark = self._node(member, key)
            found += yield from membership.differences(
                self._balancers[key],
                target,
                member.get("first_address"),
                mark,
                node,
                self._deadline,
            )
        return found

    def _node(self, member: Member, key: str) -> tuple[Section, str]:
        node = Section(Section(member, "balancers"), key)
        # A node from before `stack adopt` carries the earlier resource's mark.
        return node, node.get("mark", self._mark)

    def _join(self, member: Member, key: str) -> Steps[None]:
        target = self._wanted[key]
        node, mark = self._node(member, key)
        yield from node.save(target={k: target[k] for k in _FOR_LEAVING if target.get(k)})
        yield from membership.join(
            self._balancers[key], target, member.get("first_address"), mark, node, self._deadline
        )

    def _leave(self, member: Member, key: str) -> Steps[None]:
        node, mark = self._node(member, key)
        target = self._wanted.get(key) or node.get("target")
        yield from membership.leave(self._balancers[key], target, mark, node, self._deadline)
        yield from node.save(target=None, mark=None)
