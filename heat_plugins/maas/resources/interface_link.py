"""OS::MAAS::InterfaceLink.

The ledger key ``link`` holds a ``network.claim.Claim``. While the link is ours to remove,
``claim`` names its region, which is how other resources find that it is taken.
"""

import dataclasses
import re
from typing import Any

from heat_plugins.core import retry, schema
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.resource import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api import machines, names
from heat_plugins.maas.api.names import Record
from heat_plugins.maas.network import links, nodes
from heat_plugins.maas.network.claim import Claim, real_links
from heat_plugins.maas.network.links import Link, LinkSpec
from heat_plugins.maas.network.staking import TO_CHANGE, link_id, stake
from heat_plugins.maas.network.wiring import Interfaces, Wiring, vlan_of
from heat_plugins.maas.region import holders
from heat_plugins.maas.resource import IF_EXISTS, REGION, TIMEOUT, IfExists, MaasResource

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
        **links.PROPERTIES,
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
        claim = self._claim()
        if claim is None or not props["machine"] or props["machine"] == claim.asked[0]:
            return False
        new = retry.patiently(lambda: nodes.resolve(self.maas, props["machine"], self.access))
        old = retry.patiently(lambda: nodes.read(self.maas, claim.node))
        return old is not None and new["system_id"] != claim.node and nodes.in_use(old)

    def reconcile(self) -> Steps[None]:
        wanted, claim = LinkSpec.parse(self.wanted), self._claim()
        node = yield from self._find_node(claim)
        wiring = Wiring(self.maas, node)
        interface = self._find_interface(wiring, claim)
        subnet = wiring.subnet(wanted.subnet) if wanted.subnet else None
        link = wanted.on(subnet)
        if claim and not self._still_serves(claim, wiring, interface, link):
            if not claim.adopted:
                nodes.require_editable(node, TO_CHANGE)
            yield from self._withdraw(claim, TO_CHANGE)
            self._save(None)
            yield from self.reconcile()
            return
        claim = claim or stake(wiring, interface, link, subnet, self.wanted, self._holder_of)
        claim.asked = [self.wanted["machine"], self.wanted["interface"]]
        claim.interface = interface["id"]
        if claim.adopted and self.wanted["if_exists"] != IfExists.ADOPT:
            claim = stake(wiring, interface, link, subnet, self.wanted, self._holder_of)
        elif claim.taken and self.wanted["if_exists"] == IfExists.ADOPT:
            claim.adopted = claim.borrowed = True
        try:
            record = self._make(claim, wiring, link, subnet)
        except RemoteError as error:
            # A refused address must not leave the interface without the links that it had.
            if not error.transient and claim.id is None:
                yield from self._withdraw(claim, TO_CHANGE)
                if not self._in_doubt():
                    self._save(None)
            raise
        if not claim.adopted:
            self._route(claim, wiring, record, wanted.default_gateway)
        claim.phase = "made"
        self._save(claim)

    def dispose(self) -> Steps[None]:
        if claim := self._claim():
            yield from self._withdraw(claim, _TO_DELETE)

    def inspect(self) -> Steps[None]:
        yield from nothing()
        present, interface, record = self._look()
        if record is None:
            raise PluginError(f"link {self.resource_id} is no longer in MAAS")
        claim = self._claim()
        if claim and claim.routes and record["id"] not in present.gateways:
            raise PluginError(
                f"the default gateway of {present.hostname} is no longer on {interface['name']}"
            )

    def take_in(self) -> Steps[None]:
        if self._claim() is None:
            raise PluginError("the adopt data does not say which link is its own")
        yield from self.inspect()

    def describe(self) -> Any:
        present, interface, record = self._look()
        if record is None and self.external_id:
            raise names.NoSuchObject(f"MAAS has no link {self.external_id!r}")
        return record and {
            "id": record["id"],
            "system_id": present.system_id,
            "interface": interface["name"],
            "mac_address": interface["mac_address"],
            "mode": Link.of(record).mode,
            "subnet": (record.get("subnet") or {}).get("cidr"),
            "ip_address": record.get("ip_address"),
            "default_gateway": record["id"] in present.gateways,
        }

    def attribute(self, name: str) -> Any:
        return (self.describe() or {}).get(name)

    # Which interface, and which of its links.

    def _claim(self) -> Claim | None:
        saved = self.ledger.get("link")
        return Claim(**saved) if saved else None

    def _save(self, claim: Claim | None) -> None:
        held = (self.region or "default") if claim and not claim.borrowed else None
        self.ledger.put(link=claim and dataclasses.asdict(claim), claim=held)

    def _look(self) -> tuple[Interfaces, Record, Record | None]:
        claim = self._claim()
        if claim is None:
            parts = re.fullmatch(r"(\w+):([0-9]{1,18}):([0-9]{1,18})", self.resource_id or "")
            if parts is None:
                raise PluginError(f"{self.resource_id!r} is not SYSTEM_ID:INTERFACE_ID:LINK_ID")
            claim = Claim(parts[1], int(parts[2]), None, [None], [], int(parts[3]))
        node = nodes.read(self.maas, claim.node)
        if not (nodes.reachable(node, self.access) if node else self.access.pools is None):
            raise self.access.unknown(claim.node)
        present = Interfaces(node or {"system_id": claim.node, "hostname": "", "interface_set": []})
        interface = claim.locate(present) or {"links": []}
        return present, interface, next(iter(claim.own(interface)), None)

    def _find_node(self, claim: Claim | None) -> Steps[Record]:
        """A machine that has been renamed since is still the one that was meant."""
        reference = self.wanted["machine"]
        node = nodes.read(self.maas, claim.node) if claim and claim.asked[0] == reference else None
        if node and not nodes.reachable(node, self.access):
            raise self.access.unknown(reference)
        node = node or nodes.resolve(self.maas, reference, self.access)
        node = yield from nodes.settled(self.maas, node, self.deadline(self.wanted["timeout"]))
        if node is None:
            raise machines.no_such_machine(reference)
        return node

    def _find_interface(self, wiring: Wiring, claim: Claim | None) -> Record:
        reference = self.wanted["interface"]
        same = claim and (claim.node, claim.asked[1]) == (wiring.system_id, reference)
        interface = (claim.locate(wiring) if claim and same else None) or wiring.find(reference)
        if interface is None:
            raise wiring.unknown(reference)
        return interface

    def _still_serves(self, claim: Claim, wiring: Wiring, interface: Record, link: Link) -> bool:
        if claim.node != wiring.system_id or claim.locate(wiring) is not interface:
            return False
        if claim.phase == "making":
            return claim.link == link
        ours = claim.own(interface)
        replacing = claim.adopted or claim.replacing == self.wanted["replace_existing"]
        return claim.phase == "made" and bool(ours) and link.matches(ours[0]) and replacing

    # Changes.

    def _holder_of(self, physical_id: str) -> str | None:
        return holders.other_holder(self, physical_id, self.region or "default")

    def _make(self, claim: Claim, wiring: Wiring, link: Link, subnet: Record | None) -> Record:
        interface = wiring.by_id[claim.interface]
        ours = claim.own(interface, self._in_doubt())
        spare = [record for record in real_links(interface) if str(record["id"]) in claim.displaced]
        spare += [] if claim.borrowed else ours[1:]
        if spare or not ours:
            nodes.require_editable(wiring.node, TO_CHANGE)
        self._save(claim)
        for record in spare:
            wiring.unlink(claim.interface, record["id"])
        if not ours and claim.vlan and subnet:
            wiring.edit(claim.interface, vlan=vlan_of(subnet))
        record = ours[0] if ours else wiring.link(claim.interface, link)
        claim.id, claim.address = record["id"], Link.of(record).address
        self._save(claim)
        self.resource_id_set(link_id(claim.node, claim.interface, claim.id))
        return record

    def _route(self, claim: Claim, wiring: Wiring, record: Record, wanted: bool) -> None:
        if wanted and record["id"] not in wiring.gateways:
            nodes.require_editable(wiring.node, TO_CHANGE)
            claim.take_route(wiring, record)
            self._save(claim)
            wiring.set_gateway(claim.interface, record)
        elif claim.routes and not wanted:
            nodes.require_editable(wiring.node, TO_CHANGE)
            claim.give_up_route(wiring, [record])
            claim.routes = False

    def _withdraw(self, claim: Claim, advice: str) -> Steps[None]:
        node = None if claim.adopted else nodes.read(self.maas, claim.node)
        if node:
            node = yield from nodes.settled(self.maas, node, self.deadline(self.wanted["timeout"]))
        if node is None:
            return
        wiring = Wiring(self.maas, node)
        interface = claim.locate(wiring)
        if interface and claim.leaves_a_trace(interface, self._in_doubt()):
            nodes.require_editable(node, advice)
            claim.phase = "leaving"
            self._save(claim)
            claim.withdraw(wiring, interface["id"], self._in_doubt())

    def _in_doubt(self) -> bool:
        return self.ledger.get("doubt") is not None
