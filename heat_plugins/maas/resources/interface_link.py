"""OS::MAAS::InterfaceLink.

The ledger key ``link`` holds a ``network.link_state.LinkState``. While the link is ours to remove,
``claim`` names its region, which is how other resources find that it is taken.
"""

import dataclasses
import re
from typing import Any

from heat_plugins.core import holders, ownership, retry, schema
from heat_plugins.core.errors import Overdue, PluginError, RemoteError
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas import occupancy, resolve
from heat_plugins.maas.api import machines, names
from heat_plugins.maas.api.models import Interface, Link, Machine, Node, Subnet
from heat_plugins.maas.api.status import Transition
from heat_plugins.maas.network import properties
from heat_plugins.maas.network.editor import TO_CHANGE, Editor
from heat_plugins.maas.network.interfaces import Interfaces
from heat_plugins.maas.network.link_plan import link_id, plan_link
from heat_plugins.maas.network.link_state import LinkState
from heat_plugins.maas.network.links import LinkSpec, Shape
from heat_plugins.maas.resource import IF_EXISTS, REGION, TIMEOUT, MaasResource

_PASSING = Transition.COMMISSION.working | Transition.RELEASE.working
_TO_DELETE = "delete again once it is released, or keep the link with deletion_policy: Retain"


class InterfaceLink(MaasResource):
    """A link between an interface of a machine or device and a subnet.

    It adds one link and removes only that one. It never changes a machine that is allocated or
    deployed; to rewire a machine as part of its install, use a Deployment's ``interfaces``. Its
    id is SYSTEM_ID:INTERFACE_ID:LINK_ID.
    """

    TYPE_NAME = "OS::MAAS::InterfaceLink"

    properties_schema = {
        "machine": schema.text(
            "The system id, hostname or MAC address of a machine or device.",
            longest=255,
            required=True,
        ),
        "interface": schema.text(
            "The interface's name, MAC address or id. It is followed through a rename.",
            longest=255,
            required=True,
        ),
        **properties.LINK,
        "replace_existing": schema.boolean(
            "Remove the links that the interface has, and put them back when this one is deleted. "
            "Those of other InterfaceLinks stay.",
            default=False,
        ),
        "if_exists": IF_EXISTS,
        "timeout": TIMEOUT,
        "region": REGION,
    }
    attributes_schema = {
        "ip_address": schema.attribute(
            "The link's address. AUTO and DHCP have one only while the machine is deployed.",
            live=True,
        ),
        "mode": schema.attribute("AUTO, DHCP, STATIC or LINK_UP."),
        "subnet": schema.attribute("The subnet's CIDR."),
        "mac_address": schema.attribute("The interface's MAC address."),
    }

    def vet(self, props: Properties) -> None:
        super().vet(props)
        LinkSpec.parse(props)
        self.access.require_some_pool()

    def needs_replacement(self, props: Properties) -> bool:
        """Moving off a machine in use has to wait until its Deployment has moved too."""
        state = self._state()
        if state is None or not props["machine"] or props["machine"] == state.asked[0]:
            return False
        new = retry.read(lambda: resolve.node(self.maas, props["machine"], self.access))
        old = retry.read(lambda: resolve.node_by_id(self.maas, state.node))
        return isinstance(old, Machine) and new.system_id != state.node and occupancy.in_use(old)

    def reconcile(self) -> Steps[None]:
        wanted, state = LinkSpec.parse(self.wanted), self._state()
        node = yield from self._find_node(state)
        editor = Editor(self.maas, node)
        interface = self._find_interface(editor, state)
        subnet = editor.subnet(wanted.subnet) if wanted.subnet else None
        link = wanted.on(subnet)
        if state and not self._still_serves(state, editor, interface, link):
            if not state.adopted:
                editor.require_editable()
                if state.id is not None and state.phase == "made" and state.own(interface):
                    self.before_destroying(f"remake the link on {node}")
            yield from self._withdraw(state, TO_CHANGE)
            self._save(None)
            yield from self.reconcile()
            return
        state = state or plan_link(editor, interface, link, subnet, self.wanted, self._holder_of)
        state.asked = [self.wanted["machine"], self.wanted["interface"]]
        state.interface = interface.id
        if state.adopted and self.wanted["if_exists"] != IfExists.ADOPT:
            state = plan_link(editor, interface, link, subnet, self.wanted, self._holder_of)
        elif state.taken and ownership.is_handed_back(state.relation, self.wanted["if_exists"]):
            state.relation = Relation.ADOPTED
        try:
            record = self._make(state, editor, link, subnet)
        except RemoteError as error:
            # A refused address must not leave the interface without the links that it had.
            if not error.transient and state.id is None:
                yield from self._withdraw(state, TO_CHANGE)
                if not self._unanswered:
                    self._save(None)
            raise
        if not state.adopted:
            self._route(state, editor, record, wanted.default_gateway)
        state.phase = "made"
        self._save(state)

    def dispose(self) -> Steps[None]:
        if state := self._state():
            yield from self._withdraw(state, _TO_DELETE)

    def inspect(self) -> Steps[None]:
        yield from nothing()
        if (found := self._look()) is None:
            raise PluginError(f"link {self.resource_id} is no longer in MAAS")
        present, interface, record = found
        state = self._state()
        if state and state.routes and record.id not in present.gateways:
            raise PluginError(
                f"the default gateway of {present.hostname} is no longer on {interface.name}"
            )

    def verify_adoption(self) -> Steps[None]:
        if self._state() is None:
            raise PluginError("the adopt data does not say which link is its own")
        yield from self.inspect()

    def describe(self) -> Any:
        if (found := self._look()) is None:
            if self.external_id:
                raise names.NoSuchObject(f"MAAS has no link {self.external_id!r}")
            return None
        present, interface, record = found
        return {
            "id": record.id,
            "system_id": present.system_id,
            "interface": interface.name,
            "mac_address": interface.mac,
            "mode": record.mode,
            "subnet": record.cidr,
            "ip_address": record.ip_address,
            "default_gateway": record.id in present.gateways,
        }

    def attribute(self, name: str) -> Any:
        return (self.describe() or {}).get(name)

    # Which interface, and which of its links.

    def _state(self) -> LinkState | None:
        saved = self.ledger.get("link")
        return LinkState(**saved) if saved else None

    def _save(self, state: LinkState | None) -> None:
        held = (self.region or "default") if state and not state.borrowed else None
        self.ledger.put(link=state and dataclasses.asdict(state), claim=held)

    def finds_its_own(self) -> bool:
        return self._look() is not None

    def _look(self) -> tuple[Interfaces, Interface, Link] | None:
        state = self._state()
        if state is None:
            parts = re.fullmatch(r"(\w+):([0-9]{1,18}):([0-9]{1,18})", self.resource_id or "")
            if parts is None:
                raise PluginError(f"{self.resource_id!r} is not SYSTEM_ID:INTERFACE_ID:LINK_ID")
            state = LinkState(parts[1], int(parts[2]), None, [None], [], int(parts[3]))
        node = resolve.node_by_id(self.maas, state.node)
        if not resolve.is_reachable(node, self.access):
            raise self.access.unknown(state.node)
        if node is None or (interface := state.locate(present := Interfaces(node))) is None:
            return None
        return next(((present, interface, link) for link in state.own(interface)), None)

    def _find_node(self, state: LinkState | None) -> Steps[Node]:
        """A machine that has been renamed since is still the one that was meant."""
        reference = self.wanted["machine"]
        node = (
            resolve.node_by_id(self.maas, state.node)
            if state and state.asked[0] == reference
            else None
        )
        if node and not resolve.is_reachable(node, self.access):
            raise self.access.unknown(reference)
        node = node or resolve.node(self.maas, reference, self.access)
        node = yield from self._at_rest(node)
        if node is None:
            raise machines.no_such_machine(reference)
        return node

    def _find_interface(self, editor: Editor, state: LinkState | None) -> Interface:
        reference = self.wanted["interface"]
        same = state and (state.node, state.asked[1]) == (editor.system_id, reference)
        interface = (state.locate(editor) if state and same else None) or editor.find(reference)
        if interface is None:
            raise editor.unknown(reference)
        return interface

    def _still_serves(
        self, state: LinkState, editor: Editor, interface: Interface, link: Shape
    ) -> bool:
        if state.node != editor.system_id or state.locate(editor) is not interface:
            return False
        if state.phase == "making":
            return state.link == link
        ours = state.own(interface)
        replacing = state.adopted or state.replacing == self.wanted["replace_existing"]
        return state.phase == "made" and bool(ours) and link.matches(ours[0]) and replacing

    # Changes.

    def _holder_of(self, physical_id: str) -> str | None:
        return holders.holder_by_claim(self, physical_id, self.region or "default")

    def _make(self, state: LinkState, editor: Editor, link: Shape, subnet: Subnet | None) -> Link:
        interface = editor.by_id[state.interface]
        ours = state.own(interface, self._unanswered)
        spare = [record for record in interface.real_links if str(record.id) in state.displaced]
        spare += [] if state.borrowed else ours[1:]
        if spare or not ours:
            editor.require_editable()
        self._save(state)
        for record in spare:
            editor.unlink(state.interface, record.id)
        if not ours and state.vlan and subnet:
            editor.edit(state.interface, vlan=subnet.vlan.id)
        record = ours[0] if ours else editor.link(state.interface, link)
        state.id, state.address = record.id, Shape.of(record).address
        self._save(state)
        self.resource_id_set(link_id(state.node, state.interface, state.id))
        return record

    def _route(self, state: LinkState, editor: Editor, record: Link, wanted: bool) -> None:
        if wanted and record.id not in editor.gateways:
            editor.require_editable()
            state.take_route(editor, record)
            self._save(state)
            editor.set_gateway(state.interface, record)
        elif state.routes and not wanted:
            editor.require_editable()
            state.give_up_route(editor, [record])
            state.routes = False

    def _withdraw(self, state: LinkState, advice: str) -> Steps[None]:
        if state.taken and not ownership.is_deleted(
            state.relation, going_back=self.operation.is_rollback
        ):
            state.relation = Relation.BORROWED
        node = None if state.adopted else resolve.node_by_id(self.maas, state.node)
        if node:
            node = yield from self._at_rest(node)
        if node is None:
            return
        editor = Editor(self.maas, node, advice=advice)
        interface = state.locate(editor)
        if interface and state.leaves_a_trace(interface, self._unanswered):
            editor.require_editable()
            self.operation.check()
            state.phase = "leaving"
            self._save(state)
            state.withdraw(editor, interface.id, self._unanswered)

    def _at_rest(self, node: Node) -> Steps[Node | None]:
        """The node once it is through commissioning or release. None if it is gone by then."""
        if not isinstance(node, Machine) or node.status not in _PASSING:
            return node
        deadline = self.deadline(self.wanted["timeout"])
        try:
            return (yield from self.watch.until(node.system_id, _PASSING, deadline))
        except Overdue:
            raise PluginError(f"timed out: {machines.explain(self.maas, node)}") from None

    @property
    def _unanswered(self) -> bool:
        return self.unanswered_at is not None
