"""What the parts of a pillar share while it is converted."""

import dataclasses
import ipaddress
import re
from pathlib import Path
from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import Draft, Resource, kind_name, present
from heat_plugins.cli.importing.pillar.entry import Entry
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.secrets import holds_a_secret


@dataclasses.dataclass(frozen=True)
class Network:
    """One of the pillar's subnets."""

    resource: Resource
    cidr: ipaddress.IPv4Network | ipaddress.IPv6Network

    def link(self) -> Any:
        return self.resource.link(str(self.cidr))


@dataclasses.dataclass
class Conversion:
    draft: Draft
    #: Where the pillar's relative paths start.
    directory: Path
    deploy: bool = True
    subnet_vlans: bool = False
    #: By CIDR, name and key.
    networks: dict[str, Network] = dataclasses.field(default_factory=dict)
    _seen: dict[tuple[str, Any], Entry] = dataclasses.field(default_factory=dict)

    def add(
        self, entry: Entry, kind: Any, label: str, given: dict[str, Any], **options: Any
    ) -> Resource:
        """Refuses here what Heat would refuse, while the pillar's key is still known."""
        properties = {}
        for name, value in present(given).items():
            if holds_a_secret(value):
                if name in vetting.FREE_TEXT:
                    self.draft.skip(entry[name], "it may hold a secret")
                    continue
                value = self.draft.hidden(entry, f"{kind_name(kind)} {label}", name, value)
            try:
                properties[name] = vetting.cleaned(kind, name, value)
            except InvalidProperty as error:
                raise entry.refuse(str(error)) from None
        return self.draft.add(kind, label, properties, **options)

    def skip(self, entry: Entry, why: str) -> None:
        if entry.dismiss():
            self.draft.skip(entry, why)

    def once(self, entry: Entry, what: str, value: Any) -> None:
        """Two resources for one object would both try to make it."""
        first = self._seen.setdefault((what, value), entry)
        if first is not entry:
            raise entry.refuse(f"has the same {what} as {first}")

    def network(self, entry: Entry) -> Network | str | None:
        """The pillar's subnet that the entry names, or else what MAAS may know it by."""
        if (text := entry.text()) is None or text in self.networks:
            return self.networks.get(text or "")
        specifier = re.fullmatch(r"(cidr|name|id|ip|vlan|vid|space|fabric):(.+)", text)
        how, name = specifier.groups() if specifier else ("name", text)
        if how in ("cidr", "name", "id"):
            return (how != "id" and self.networks.get(name)) or name
        if how == "ip" and (holding := self.holding(name)):
            return holding
        raise entry.refuse(f"only MAAS can tell which subnet {text!r} is; give its name or CIDR")

    def subnet(self, entry: Entry) -> Any:
        found = self.network(entry)
        return found.link() if isinstance(found, Network) else found

    def holding(self, text: str | None) -> Network | None:
        try:
            address = ipaddress.ip_address(text or "")
        except ValueError:
            return None
        found = [each for each in self.networks.values() if address in each.cidr]
        return max(found, key=lambda each: each.cidr.prefixlen, default=None)
