"""One InterfaceLink's hold on an interface: the link that is its own, and what that displaced.

MAAS keeps no mark on a link. So the ids of the links that were there are saved before ours is
asked for, and until its id is known, any other link of the right shape counts as ours.
"""

import dataclasses
from typing import Any

from heat_plugins.maas.api.names import Record
from heat_plugins.maas.network import links, undo
from heat_plugins.maas.network.links import Link
from heat_plugins.maas.network.wiring import Interfaces, Wiring, family, vlan_of


def real_links(interface: Record) -> list[Record]:
    """Without the LINK_UP that MAAS gives a bare interface."""
    return [link for link in interface["links"] if Link.of(link).mode != links.LINK_UP]


@dataclasses.dataclass
class Claim:
    node: str
    interface: int
    #: Finds a physical interface that commissioning has made anew.
    mac: str | None
    shape: list[Any]
    before: list[int]
    id: int | None = None
    #: Finds a STATIC link that was removed and put back.
    address: str | None = None
    #: The ``machine`` and ``interface`` properties that led here.
    asked: list[str] = dataclasses.field(default_factory=list)
    replacing: bool = False
    #: The link was there already, and stays when we go.
    borrowed: bool = False
    #: Borrowed, and nothing at all is changed.
    adopted: bool = False
    #: The link was there already, and goes when we go.
    taken: bool = False
    #: Links that we remove, by id.
    displaced: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    #: The VLAN that the interface was on, in a list, if we move it.
    vlan: list[int | None] = dataclasses.field(default_factory=list)
    #: Default gateways that ours takes the place of, or that were on displaced links.
    gateways: list[list[Any]] = dataclasses.field(default_factory=list)
    #: We have made the link the default gateway.
    routes: bool = False
    #: making, made or leaving.
    phase: str = "making"

    @property
    def link(self) -> Link:
        return Link(*self.shape)

    def locate(self, present: Interfaces) -> Record | None:
        return present.by_id.get(self.interface) or (
            present.with_mac(self.mac) if self.mac else None
        )

    def own(self, interface: Record, doubt: bool = False) -> list[Record]:
        """Our link, then any twin that a request in ``doubt`` may have made."""

        def is_ours(record: Record) -> bool:
            if not self.link.matches(record):
                return False
            if record["id"] == self.id or (
                self.address and Link.of(record).address == self.address
            ):
                return True
            if self.link.mode == links.LINK_UP or (
                self.borrowed and self.link.mode != links.STATIC
            ):
                return True
            return (self.id is None or doubt) and record["id"] not in self.before

        ours = filter(is_ours, interface["links"])
        return sorted(ours, key=lambda record: (record["id"] != self.id, record["id"]))

    def displace(self, wiring: Wiring, records: list[Record]) -> None:
        self.displaced = {str(record["id"]): list(Link.of(record)) for record in records}
        self._note_gateways(wiring, {record["id"] for record in records})

    def take_route(self, wiring: Wiring, ours: Record) -> None:
        rivals = {link["id"] for _, link in wiring.links() if family(link) == family(ours)}
        self._note_gateways(wiring, rivals - {ours["id"]})
        self.routes = True

    def _note_gateways(self, wiring: Wiring, link_ids: set[int]) -> None:
        for interface, link in wiring.links():
            noted = [interface["id"], *Link.of(link)]
            if link["id"] in link_ids & wiring.gateways and noted not in self.gateways:
                self.gateways.append(noted)

    def give_up_route(self, wiring: Wiring, ours: list[Record]) -> None:
        """A gateway that someone has chosen since comes last, and so stays."""
        others = undo.note_gateways(wiring, but={record["id"] for record in ours if self.routes})
        undo.put_back_gateways(wiring, [*self.gateways, *others])

    def leaves_a_trace(self, interface: Record, doubt: bool) -> bool:
        """Whether ``withdraw`` has anything to do. A link that someone removed has none."""
        ours = self.own(interface, doubt)
        removable = ours and not self.borrowed
        displaced = any(link[0] != links.LINK_UP for link in self.displaced.values())
        changed = displaced or self.vlan or self.routes
        return bool(removable or (changed and (ours or self.phase != "made")))

    def withdraw(self, wiring: Wiring, interface_id: int, doubt: bool) -> None:
        ours = self.own(wiring.by_id[interface_id], doubt)
        if not self.borrowed:
            for record in ours:
                wiring.unlink(interface_id, record["id"])
        interface = wiring.by_id[interface_id]
        # Moving an interface drops its links, and those that remain are not ours.
        if self.vlan and vlan_of(interface) != self.vlan[0] and not real_links(interface):
            with undo.unless_obsolete():
                wiring.edit(interface_id, vlan=self.vlan[0])
        self._put_back_links(wiring, interface_id, doubt)
        self.give_up_route(wiring, ours)

    def _put_back_links(self, wiring: Wiring, interface_id: int, doubt: bool) -> None:
        wanted = [Link(*link) for link in self.displaced.values()]
        if real_links(wiring.by_id[interface_id]):
            wanted = [link for link in wanted if link.mode != links.LINK_UP]
        undo.relink(wiring, interface_id, wanted)
        if doubt:
            for twin in links.pair(wanted, wiring.by_id[interface_id]["links"])[1]:
                if twin["id"] not in self.before and Link.of(twin) in wanted:
                    wiring.unlink(interface_id, twin["id"])
