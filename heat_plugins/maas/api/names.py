"""Names as people type them, and the objects that they stand for."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable

from heat_plugins.core.errors import PluginError
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Record, Subnet, Vlan

_MAC = re.compile(
    r"([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|([0-9a-f]{4}\.){2}[0-9a-f]{4}|[0-9a-f]{6}-?[0-9a-f]{6}"
)


class NoSuchObject(PluginError):
    """A name or id that MAAS does not know."""


def as_mac(text: str) -> str | None:
    """MAAS's spelling of a MAC address, or None if the text is not one."""
    text = text.strip().lower()
    if not _MAC.fullmatch(text):
        return None
    return ":".join(re.findall("..", re.sub("[:.-]", "", text)))


def pick(kind: str, reference: object, records: Iterable[Record], *keys: str) -> Record:
    """The one record that has the reference in the first of ``keys`` that matches any."""
    records = list(records)
    for key in keys:
        matches = [record for record in records if str(record.get(key)) == str(reference)]
        if len(matches) > 1:
            ids = ", ".join(str(match.get("id")) for match in matches)
            raise PluginError(f"{kind} {reference!r} is ambiguous; use one of the ids {ids}")
        if matches:
            return matches[0]
    raise NoSuchObject(f"MAAS has no {kind} {reference!r}")


def pick_subnet(reference: str, subnets: Iterable[Record]) -> Record:
    """By id, CIDR or name."""
    if "/" in reference:
        with contextlib.suppress(ValueError):
            reference = str(ipaddress.ip_network(reference.strip()))
    return pick("subnet", reference, subnets, "id", "cidr", "name")


def subnets(maas: Maas) -> list[Subnet]:
    return [Subnet.parse(record) for record in maas.get("subnets")]


def subnet_among(reference: str, known: Iterable[Subnet]) -> Subnet:
    records = [{"id": it.id, "cidr": it.cidr, "name": it.name, "subnet": it} for it in known]
    return pick_subnet(reference, records)["subnet"]


def find_subnet(maas: Maas, reference: str) -> Subnet:
    return subnet_among(reference, subnets(maas))


def vlan_among(fabric: int, vid: int, known: Iterable[Vlan]) -> Vlan:
    for vlan in known:
        if (vlan.fabric_id, vlan.vid) == (fabric, vid):
            return vlan
    raise NoSuchObject(f"MAAS has no VLAN on fabric {fabric} with vid {vid}")
