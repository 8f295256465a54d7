"""OS::Octavia::LBNode and Rackspace::Cloud::LBNode."""

from typing import Any, ClassVar

from heat_plugins.core import policy, retry, schema
from heat_plugins.core.engine.operation import Stopped
from heat_plugins.core.errors import PluginError, RemoteError, Verdict
from heat_plugins.core.ledger import Section
from heat_plugins.core.properties import Properties
from heat_plugins.core.resource import Reconciler
from heat_plugins.core.steps import Steps
from heat_plugins.loadbalancer import balancers, membership, targets
from heat_plugins.loadbalancer.backend import Gone, Node, canonical

_MOVES = "A change makes a new node, and then the old one leaves."


class LBNode(Reconciler):
    """The ledger holds ``target``, the balancer's id and the port, and the ``node``'s own."""

    POLICY = policy.ANYONE
    #: The property that names the balancer.
    BALANCER: ClassVar[str]
    #: Whether ``address`` may be a domain name.
    NAMES: ClassVar[bool] = False

    attributes_schema = {
        "condition": schema.attribute("The node's condition at the balancer now.", live=True),
        "status": schema.attribute(
            "The node's health as the balancer sees it, such as ONLINE.", live=True
        ),
    }

    @property
    def _entry(self) -> Section:
        return Section(self.ledger, "node")

    def vet(self, props: Properties) -> None:
        targets.vet_target(props)
        if props.get("address") is not None:
            targets.vet_address("address", props["address"], names=self.NAMES)

    def needs_replacement(self, props: Properties) -> bool:
        if not membership.joined(self._entry):
            return False
        self.vet(props)
        return self._moves(retry.read(lambda: balancers.balancer_for(self, props)), props)

    def _moves(self, balancer: balancers.Balancer, props: Properties) -> bool:
        there = (self.ledger.get("target"), self._entry.get("address"))
        return there != (balancer.ref | {"port": props["port"]}, canonical(props["address"]))

    def reconcile(self) -> Steps[None]:
        props, entry = self.wanted, self._entry
        balancer = balancers.balancer_for(self, props)
        self.ledger.put(target=balancer.ref | {"port": props["port"]})
        try:
            yield from membership.join(
                balancer, props, props["address"], self.mark, entry, self.deadline()
            )
        finally:
            if entry.get("id") not in (None, self.resource_id):
                self.resource_id_set(entry.get("id"))

    def dispose(self) -> Steps[None]:
        if membership.joined(self._entry):
            props = self.wanted | self.ledger.get("target")
            balancer = balancers.balancer_for(self, props, leaving=True)
            node = (self.mark, self._entry, self.deadline())
            try:
                yield from self.operation.while_current(membership.leave(balancer, props, *node))
            except Stopped:
                if address := self._entry.get("address"):
                    yield from membership.join(balancer, props, address, *node)
                raise

    def inspect(self) -> Steps[None]:
        if self.external_id is not None:
            self.describe()
            return
        props = self.wanted
        balancer = balancers.balancer_for(self, props | self.ledger.get("target", {}))
        found = yield from membership.differences(
            balancer, props, props["address"], self.mark, self._entry, self.deadline()
        )
        if found:
            raise PluginError("; ".join(found))

    def verify_adoption(self) -> Steps[None]:
        # The ledger comes from the caller, and must name the node that the template does.
        if self._moves(balancers.balancer_for(self, self.wanted), self.wanted):
            raise PluginError("the adopt data is not for the node that the template describes")
        yield from self.inspect()

    def describe(self) -> Any:
        return dict(self._node().raw)

    def attribute(self, name: str) -> Any:
        node = self._node()
        return node.health if name == "status" else node.settings.condition

    def _node(self) -> Node:
        if self.external_id is None:
            balancer = balancers.balancer_for(self, self.ledger.get("target"), leaving=True)
        else:
            # Adopt data can give an external resource any ledger, so only its template counts.
            target = {self.BALANCER: self.properties[self.BALANCER], "port": None}
            targets.vet_target(target)
            balancer = balancers.balancer_for(self, target)
        backend = balancer.backend
        try:
            node = backend.node(str(self.resource_id))
        except Gone as error:
            raise RemoteError(str(error), Verdict.GONE) from None
        if node is None:
            raise RemoteError(f"{backend.title} has no node {self.resource_id}", Verdict.GONE)
        return node


class OctaviaNode(LBNode):
    """A member of an Octavia pool that can be a backup, and drains before it is removed.

    Nodes that change at the same time share one write. It acts with the stack's own
    credentials, and never changes a member that it did not make.
    """

    TYPE_NAME = balancers.OCTAVIA_TYPE
    BALANCER = "pool"

    properties_schema = {
        "pool": targets.pool(required=True),
        "address": schema.text(f"The node's IP address. {_MOVES}", longest=64, required=True),
        **targets.COMMON,
        **targets.OCTAVIA_OPTIONS,
    }


class RackspaceNode(LBNode):
    """A node of a Rackspace Cloud Load Balancer that drains before it is removed.

    Nodes that change at the same time share one write. It uses the account in heat.conf, which
    is open to admins and to allowed_projects, and never changes a node that it did not make.
    """

    TYPE_NAME = balancers.RACKSPACE_TYPE
    RULES = (balancers.ANY_PROJECT,)
    BALANCER = "load_balancer"
    NAMES = True

    properties_schema = {
        "load_balancer": targets.load_balancer(required=True),
        "address": schema.text(
            f"The node's IP address, or a domain name that Rackspace allows. {_MOVES}",
            longest=253,
            required=True,
        ),
        **targets.COMMON,
    }

    def authorize(self) -> None:
        super().authorize()
        balancers.require_account(self)
