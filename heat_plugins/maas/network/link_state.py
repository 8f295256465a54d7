"""What an InterfaceLink stores: the link that is its own, and what that has displaced.

MAAS keeps no mark on a link. So the ids of the links that were there are saved before ours is
asked for, and until its id is known, any other link of the right shape counts as ours.
"""

import dataclasses
from typing import Any

from heat_plugins.core.ownership import Relation
from heat_plugins.maas.api.models import LINK_UP, STATIC, Interface, Link
from heat_plugins.maas.network import links, snapshot
from heat_plugins.maas.network.editor import Editor
from heat_plugins.maas.network.interfaces import Interfaces
from heat_plugins.maas.network.links import Shape


@dataclasses.dataclass
class LinkState:
    """The field names are stored."""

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
    #: These three store ``relation``.
    borrowed: bool = False
    adopted: bool = False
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
    def link(self) -> Shape:
        return Shape(*self.shape)

    @property
    def relation(self) -> Relation:
        if self.borrowed:
            return Relation.ADOPTED if self.adopted else Relation.BORROWED
        return Relation.TAKEN if self.taken else Relation.MADE

    @relation.setter
    def relation(self, value: Relation) -> None:
        self.adopted, self.taken = value is Relation.ADOPTED, value is Relation.TAKEN
        self.borrowed = value in (Relation.ADOPTED, Relation.BORROWED)

    def locate(self, present: Interfaces) -> Interface | None:
        return present.by_id.get(self.interface) or (
            present.with_mac(self.mac) if self.mac else None
        )

    def own(self, interface: Interface, unanswered: bool = False) -> list[Link]:
        """Our link, then any twin that a request that went ``unanswered`` may have made."""

        def is_ours(record: Link) -> bool:
            if not self.link.matches(record):
                return False
            if record.id == self.id or (self.address and Shape.of(record).address == self.address):
                return True
            if self.link.mode == LINK_UP or (self.borrowed and self.link.mode != STATIC):
                return True
            return (self.id is None or unanswered) and record.id not in self.before

        ours = filter(is_ours, interface.links)
        return sorted(ours, key=lambda record: (record.id != self.id, record.id))

    def displace(self, editor: Editor, records: list[Link]) -> None:
        self.displaced = {str(record.id): list(Shape.of(record)) for record in records}
        self._note_gateways(editor, {record.id for record in records})

    def take_route(self, editor: Editor, ours: Link) -> None:
        others = {link.id for _, link in editor.links() if link.ip_version == ours.ip_version}
        self._note_gateways(editor, others - {ours.id})
        self.routes = True

    def _note_gateways(self, editor: Editor, link_ids: set[int]) -> None:
        for noted in snapshot.note_gateways(editor, but=editor.gateways - link_ids):
            if noted not in self.gateways:
                self.gateways.append(noted)

    def give_up_route(self, editor: Editor, ours: list[Link]) -> None:
        """A gateway that someone has chosen since comes last, and so stays."""
        others = snapshot.note_gateways(editor, but={record.id for record in ours if self.routes})
        snapshot.put_back_gateways(editor, [*self.gateways, *others])

    def leaves_a_trace(self, interface: Interface, unanswered: bool) -> bool:
        """Whether ``withdraw`` has anything to do. A link that someone removed has none."""
        ours = self.own(interface, unanswered)
        removable = ours and not self.borrowed
        displaced = any(link[0] != LINK_UP for link in self.displaced.values())
        changed = displaced or self.vlan or self.routes
        return bool(removable or (changed and (ours or self.phase != "made")))

    def withdraw(self, editor: Editor, interface_id: int, unanswered: bool) -> None:
        ours = self.own(editor.by_id[interface_id], unanswered)
        if not self.borrowed:
            for record in ours:
                editor.unlink(interface_id, record.id)
        interface = editor.by_id[interface_id]
        # Moving an interface drops its links, and those that remain are not ours.
        if self.vlan and interface.vlan_id != self.vlan[0] and not interface.real_links:
            with snapshot.unless_obsolete():
                editor.edit(interface_id, vlan=self.vlan[0])
        self._put_back_links(editor, interface_id, unanswered)
        self.give_up_route(editor, ours)

    def _put_back_links(self, editor: Editor, interface_id: int, unanswered: bool) -> None:
        wanted = [Shape(*link) for link in self.displaced.values()]
        if editor.by_id[interface_id].real_links:
            wanted = [link for link in wanted if link.mode != LINK_UP]
        snapshot.relink(editor, interface_id, wanted)
        if unanswered:
            for twin in links.pair(wanted, editor.by_id[interface_id].links)[1]:
                if twin.id not in self.before and Shape.of(twin) in wanted:
                    editor.unlink(interface_id, twin.id)
