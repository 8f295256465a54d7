"""Whose floating IP is it? Ours, a replacement's, free, or someone else's."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from heat_plugins.nova.neutron import FloatingIP, Neutron


@dataclasses.dataclass(frozen=True)
class Usage:
    """What one resource has done with floating IPs, by its ledger."""

    server_id: str | None
    #: In the description of each that it allocated.
    mark: str | None
    #: Ids of those that it attached, or set out to, without having allocated them.
    borrowed: frozenset[str]
    #: The ports that it attached any to.
    ports: frozenset[str]

    @classmethod
    def read(cls, server_id: str | None, entries: Mapping[str, Any]) -> "Usage":
        borrowed, ports = (frozenset(entries.get(key, ())) for key in ("borrowed", "ports"))
        return cls(server_id, entries.get("mark"), borrowed, ports)

    def allocated(self, floating: FloatingIP) -> bool:
        return floating.mark is not None and floating.mark == self.mark

    def covers(self, floating: FloatingIP) -> bool:
        return self.allocated(floating) or floating.id in self.borrowed


class Ownership:
    """A resource, with those that it replaces or is replaced by. Addresses pass between them."""

    def __init__(
        self, neutron: Neutron, own: Usage, replacements: Iterable[Usage], port_ids: Iterable[str]
    ) -> None:
        self._neutron = neutron
        self.own = own
        self._replacements = list(replacements)
        self._members = [own, *self._replacements]
        self._port_ids = set(port_ids)

    def on_server(self, floating: FloatingIP) -> bool:
        return floating.port_id in self._port_ids

    def allocated(self, floating: FloatingIP) -> bool:
        return any(member.allocated(floating) for member in self._members)

    def holds(self, floating: FloatingIP) -> bool:
        """One of us claims it, and nobody has since put it to another use."""
        if not any(member.covers(floating) for member in self._members):
            return False
        if floating.port_id is None:
            return floating.idle
        if self.on_server(floating):
            return True
        # Heat takes the ports off a server before replacing it, and their addresses stay on.
        ours = any(floating.port_id in member.ports for member in self._members)
        return ours and self._device(floating) in {"", *(m.server_id for m in self._members)}

    def serves_replacement(self, floating: FloatingIP) -> bool:
        claimants = {each.server_id for each in self._replacements if each.covers(floating)}
        return bool(claimants) and self._device(floating) in claimants

    def _device(self, floating: FloatingIP) -> str:
        port = self._neutron.port(floating.port_id) if floating.port_id else None
        return port["device_id"] if port else ""
