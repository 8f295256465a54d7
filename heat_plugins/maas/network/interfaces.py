"""Looking up the interfaces and links of one machine or device."""

from collections.abc import Iterator

from heat_plugins.maas.api import names
from heat_plugins.maas.api.models import Interface, Link, Node, Subnet


class Interfaces:
    def __init__(self, node: Node) -> None:
        #: As it was read.
        self.node = node
        self.system_id = node.system_id
        self.hostname = node.hostname
        self.by_id = {each.id: each for each in node.interfaces}
        #: Ids of the links that were chosen as default gateways.
        self.gateways = {gateway.link_id for gateway in node.gateways if gateway.link_id}

    def __iter__(self) -> Iterator[Interface]:
        return iter([self.by_id[key] for key in sorted(self.by_id)])

    def named(self, name: str) -> Interface | None:
        return next((each for each in self if each.name == name), None)

    def with_mac(self, mac: str) -> Interface | None:
        """The physical one: a bond, bridge or VLAN shares its parent's address."""
        found = [each for each in self if each.mac == mac]
        return min(found, key=lambda each: each.type != "physical", default=None)

    def find(self, reference: str) -> Interface | None:
        """By name, MAC address or id."""
        if found := self.named(reference):
            return found
        if mac := names.as_mac(reference):
            return self.with_mac(mac)
        return next((each for each in self if str(each.id) == reference), None)

    def unknown(self, reference: str) -> names.NoSuchObject:
        have = ", ".join(f"{each.name} ({each.mac})" for each in self) or "none"
        hint = ". If it is a MAC address, put it in quotes" if reference.isdigit() else ""
        return names.NoSuchObject(
            f"{self.hostname} has no interface {reference!r}; it has {have}{hint}"
        )

    def links(self) -> Iterator[tuple[Interface, Link]]:
        """Each link, after its interface."""
        return ((each, link) for each in self for link in each.links)

    def linked_subnets(self) -> list[Subnet]:
        return list(dict.fromkeys(link.subnet for _, link in self.links() if link.subnet))
