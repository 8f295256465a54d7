"""A group's machines as nodes of its ``load_balancers``."""

import collections
import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

from heat_plugins.core import clock, holders, tasks
from heat_plugins.core.errors import InvalidProperty, Overdue, PluginError
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.ledger import MemoryLedger, Section
from heat_plugins.core.status import Health
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.hook import Hook, NotReady
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan.health import PASSED, Finding
from heat_plugins.deployment.plan.lines import Plan
from heat_plugins.deployment.plan.state import Member, Stage
from heat_plugins.loadbalancer import membership
from heat_plugins.loadbalancer.backend import (
    DRAINING,
    ENABLED,
    NO_MONITOR,
    ONLINE,
    Node,
    Probing,
    canonical,
)
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.provenance import Provenance

#: What leaving needs of a target, kept with each member in case the template drops it.
_FOR_LEAVING = ("pool", "load_balancer", "port", "draining_timeout")
#: Seconds between questions to a monitor.
HEALTH_INTERVAL = 2.0
#: Seconds for a member to pass its monitor, where the template has no ``health_timeout``.
HEALTH_TIMEOUT = 900
#: Seconds past its probes after which a monitor that says nothing is taken to know nothing.
SILENCE = 30
#: In the delete of a group with more members, no machine waits for the removal of its node.
FEW = 8


class LoadBalancers(Hook[MemberMachine]):
    """Make it in Heat's thread; after that any thread may use it.

    With ``leaving``, a target that cannot be used any more is passed over.
    """

    def __init__(self, resource: Any, context: Context, *, leaving: bool = False) -> None:
        self._mark = context.mark
        self._elsewhere = context.ownership.elsewhere
        self._deadline = context.stack_deadline
        self._removes_last = False
        self._balancers: dict[str, membership.Balancer] = {}
        self._wanted: dict[str, dict[str, Any]] = {}
        self._probings: dict[str, Probing | None] = {}
        #: The member key and balancer of each node that ``probe`` has just seen pass.
        self._passed: set[tuple[int, str]] = set()
        for target in context.spec.props["load_balancers"] or []:
            try:
                self._want(membership.balancer_for(resource, target), target)
            except PluginError as error:
                if not leaving or error.transient:
                    raise
        for member in context.store.members:
            self.know(resource, member.state.balancers)

    def _want(self, balancer: membership.Balancer, target: dict[str, Any]) -> None:
        if balancer.key in self._wanted:
            raise InvalidProperty("load_balancers", f"{balancer.key} is listed twice")
        self._balancers[balancer.key] = balancer
        self._wanted[balancer.key] = target | balancer.ref

    def know(self, resource: Any, nodes: dict[str, Any] | None) -> None:
        """In Heat's thread: get ready to take a member out of the balancers that it is in."""
        for key, node in (nodes or {}).items():
            if key not in self._balancers:
                target = node["target"]
                self._balancers[key] = membership.balancer_for(resource, target, leaving=True)

    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        """Into each listed balancer, and only then out of those that are no longer listed."""
        member = machine.member
        if self._wanted and not member.state.first_address:
            raise PluginError(f"{member} has no address to put in a load balancer")
        yield from tasks.interleave([self._join(member, key) for key in self._wanted])
        if member.state.stage is Stage.PREPARING or member.state.withdrawn:
            yield from self.reconfigure(machine, deployed)
        yield from self._leave_all(member, but=self._wanted)

    def reconfigure(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        """Wait for the monitors: if the template says so, in a roll, and for one that returns."""
        context, state = machine.context, machine.state
        asked = context.spec.rolling_update.get("health_timeout")
        returns = state.withdrawn or state.asked in (Action.KEEP, Action.REBOOT)
        for key in self._wanted:
            if (machine.member.key, key) in self._passed:
                self._passed.discard((machine.member.key, key))
            elif asked or returns or state.index in context.watched:
                yield from self._await_monitor(machine, key)

    def probe(self, machine: MemberMachine, boot_time: float) -> Steps[bool]:
        """Join with no weight, and wait for the monitors. False if none could probe the member."""
        member, passed = machine.member, False
        for key, target in self._wanted.items():
            probing = self._probing(key)
            if probing and probing.while_draining and _is_to_serve(target):
                yield from self._join(member, key, condition=DRAINING)
                if (yield from self._await_monitor(machine, key, boot_time)):
                    self._passed.add((member.key, key))
                    passed = True
        return passed

    def _probing(self, key: str) -> Probing | None:
        if key not in self._probings:
            self._probings[key] = self._balancers[key].backend.probing()
        return self._probings[key]

    def _await_monitor(self, machine: MemberMachine, key: str, more: float = 0) -> Steps[bool]:
        """A new node is shown as up before any probe, so that must last. False with no monitor."""
        context, member, balancer = machine.context, machine.member, self._balancers[key]
        asked = context.spec.rolling_update.get("health_timeout")
        began, passing_since, timeout = clock.now(), None, (asked or HEALTH_TIMEOUT) + more
        while True:
            stored = self._node(member, key)
            node = yield from membership.own_node(
                balancer, self._wanted[key], self._mark, stored, self._deadline
            )
            if (finding := self._finding(member, key, node)) is None and not asked:
                return False
            probing, now = self._probing(key), clock.now()
            lasts = probing.seconds if probing else 0
            passing_since = (passing_since or now) if finding is PASSED else None
            if passing_since and now - passing_since >= lasts:
                return probing is not None
            unknown = finding is not None and finding.health is Health.UNKNOWN
            must_pass = asked or (
                member.state.index in context.watched and not (node and node.may_be_out_of_reach)
            )
            if unknown and not must_pass and now - began >= lasts + SILENCE:
                return False
            word = node.health if node else "missing"
            said = f"{balancer.backend.title} says that {machine} is {word}"
            if not passing_since and now - began >= timeout:
                # A monitor that knows nothing is no fault of the machine's.
                failure = Overdue if unknown or finding is None else NotReady
                raise failure(f"{said}, and not {ONLINE}, after {timeout:.0f} s")
            if now >= self._deadline:
                raise Overdue(f"timed out while waiting for the monitor: {said}")
            yield from pause(HEALTH_INTERVAL)

    def findings(self, members: Sequence[Member]) -> dict[int, list[Finding]]:
        found = collections.defaultdict(list)
        for key in self._wanted if members else ():
            backend, nodes = self._balancers[key].backend, None
            with contextlib.suppress(PluginError):
                nodes = {node.id: node for node in backend.nodes()}
            for member in members:
                if not (node_id := self._node(member, key).get("id")):
                    continue
                if nodes is None:
                    unread = f"is in {backend.title}, which cannot be read"
                    found[member.key].append(Finding(Health.UNKNOWN, unread))
                elif finding := self._finding(member, key, nodes.get(str(node_id))):
                    found[member.key].append(finding)
        return found

    def _finding(self, member: Member, key: str, node: Node | None) -> Finding | None:
        """None if no monitor probes the node."""
        title, stored = self._balancers[key].backend.title, member.get("balancers", {})
        if node is None:
            return Finding(Health.UNKNOWN, f"is missing from {title}")
        if node.health in (None, NO_MONITOR) or not _is_to_serve(self._wanted[key]):
            return None
        if node.health in (ONLINE, DRAINING):
            if node.may_be_out_of_reach:
                member.note(balancers=stored | {key: stored[key] | {"probed": True}})
            return PASSED
        probed = not node.may_be_out_of_reach or stored[key].get("probed")
        fails = node.health == node.failing and probed and not (node.pending or node.failed)
        return Finding(
            Health.UNHEALTHY if fails else Health.UNKNOWN, f"is {node.health} in {title}"
        )

    def remove_last(self, members: int) -> None:
        """For a delete: disable each node, and remove it only after its machine has gone.

        Octavia removes one node with each write. In an update, a newcomer could get the address
        of a node that is still there.
        """
        self._removes_last = members > FEW

    def withdraw(self, machine: MemberMachine) -> Steps[None]:
        member, step = machine.member, self._disable if self._removes_last else self._leave
        yield from tasks.interleave([step(member, key) for key in member.get("balancers", {})])

    def before_forgetting(self, machine: MemberMachine) -> Steps[None]:
        if self._removes_last:
            yield from self._leave_all(machine.member)

    def health(self, machine: MemberMachine, deployed: Machine) -> Steps[list[str]]:
        found, address = [], machine.state.first_address or ""
        for key, target in self._wanted.items():
            node = self._node(machine.member, key)
            found += yield from membership.differences(
                self._balancers[key], target, address, self._mark, node, self._deadline
            )
        return found

    def unrecorded(self, members: Sequence[Member]) -> Steps[list[tuple[str, Node]]]:
        """Nodes under our mark that no member knows of, each after its balancer's key."""
        found = []
        for key, target in self._wanted.items():
            known = {self._node(member, key).get("address") for member in members}
            known |= {
                (state.balancers or {}).get(key, {}).get("address")
                for state in self._elsewhere.values()
            }
            nodes = yield from membership.marked_nodes(
                self._balancers[key], target, self._mark, self._deadline
            )
            found += [(key, node) for node in nodes if node.endpoint.address not in known]
        return found

    def recover(self, context: Context, plan: Plan) -> Steps[None]:
        """Give each unrecorded node to the member that has its address, or else remove it."""
        by_address = {
            canonical(address): context.store[line.key]
            for line in plan.lines
            if line.key is not None and line.seen and line.seen.ours
            for address in line.seen.machine.ip_addresses
        }
        for key, node in (yield from self.unrecorded(context.store.members)):
            entries = {"address": node.endpoint.address, "id": node.id}
            member = by_address.get(node.endpoint.address)
            if member and not self._node(member, key).get("address"):
                nodes = member.get("balancers", {})
                member.note(balancers=nodes | {key: entries | {"target": self._for_leaving(key)}})
                continue
            context.members.report(f"Removing the node {node.endpoint}, which no member has")
            target = self._wanted[key] | {"draining_timeout": 0}
            yield from membership.leave(
                self._balancers[key], target, self._mark, MemoryLedger(entries), self._deadline
            )

    def _node(self, member: Member, key: str) -> Section:
        return Section(Section(member, "balancers"), key)

    def _for_leaving(self, key: str) -> dict[str, Any]:
        return {name: value for name in _FOR_LEAVING if (value := self._wanted[key].get(name))}

    def _join(self, member: Member, key: str, **settings: str) -> Steps[None]:
        address = member.state.first_address or ""
        yield from self._node(member, key).save(target=self._for_leaving(key))
        yield from self._inherit(member, key, address)
        node = self._node(member, key)
        yield from membership.join(
            self._balancers[key],
            self._wanted[key] | settings,
            address,
            self._mark,
            node,
            self._deadline,
        )

    def _inherit(self, member: Member, key: str, address: str) -> Steps[None]:
        """A machine that is taken over from a retained resource brings that resource's node."""
        node, balancer = self._node(member, key), self._balancers[key]
        from_heat = Provenance.parse(member.state.found_annotations or {}).mark
        if not from_heat or node.get("id"):
            return
        found = yield from membership.foreign_node(
            balancer, self._wanted[key], address, self._mark, self._deadline
        )
        if found is None:
            return
        mark = found.mark
        if balancer.backend.keeps_marks and (
            mark is None or (yield from tasks.in_heat_thread(lambda: holders.is_alive(mark)))
        ):
            return
        yield from node.save(address=found.endpoint.address, id=found.id, mark=mark, inherited=True)

    def _leave_all(self, member: Member, but: Iterable[str] = ()) -> Steps[None]:
        keys = [key for key in member.get("balancers", {}) if key not in but]
        yield from tasks.interleave([self._leave(member, key) for key in keys])

    def _disable(self, member: Member, key: str) -> Steps[None]:
        node = self._node(member, key)
        balancer, target = self._balancers[key], self._wanted.get(key) or node.get("target")
        if not (yield from membership.disable(balancer, target, self._mark, node, self._deadline)):
            yield from self._leave(member, key)

    def _leave(self, member: Member, key: str) -> Steps[None]:
        node = self._node(member, key)
        target = self._wanted.get(key) or node.get("target")
        yield from membership.leave(self._balancers[key], target, self._mark, node, self._deadline)
        yield from node.save(target=None, inherited=None)


def _is_to_serve(target: dict[str, Any]) -> bool:
    return target.get("condition") in (None, ENABLED)
