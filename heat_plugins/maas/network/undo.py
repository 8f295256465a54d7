"""Noting interfaces as they were found, in few bytes, and putting them back."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from oslo_log import log

from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.maas.api.names import Record
from heat_plugins.maas.network import links
from heat_plugins.maas.network.links import Link
from heat_plugins.maas.network.wiring import Interfaces, Wiring, params_of, vlan_of

LOG = log.getLogger(__name__)

#: Name, VLAN id, tags, params and links.
Found = list[Any]


def note(interface: Record) -> Found:
    params = {
        key: value
        for key, value in params_of(interface).items()
        if key.startswith(("mtu", "bond_", "bridge_"))
    }
    found = [list(Link.of(link)) for link in interface["links"]]
    return [interface["name"], vlan_of(interface), interface.get("tags") or [], params, found]


def note_gateways(interfaces: Interfaces, but: Collection[int] = ()) -> list[list[Any]]:
    """Each by its interface's id and its link: a link that is made again gets a new id."""
    return [
        [interface["id"], *Link.of(link)]
        for interface, link in interfaces.links()
        if link["id"] in interfaces.gateways and link["id"] not in but
    ]


def put_back(wiring: Wiring, noted: Mapping[str, Found]) -> None:
    """``noted`` is by interface id. An interface that is gone is passed over."""
    found = {int(key): value for key, value in noted.items() if int(key) in wiring.by_id}
    wanted = {key: [Link(*link) for link in value[4]] for key, value in found.items()}
    free_names(wiring, {key: value[0] for key, value in found.items()})
    for key, (name, vlan, tags, params, _) in sorted(found.items()):
        interface = wiring.by_id[key]
        stacked = interface["parents"] or interface["children"]
        mtu_spreads = stacked and params.get("mtu") != params_of(interface).get("mtu")
        values = {"name": name, "tags": tags, "mtu": None} | params
        if vlan != vlan_of(interface):
            with unless_obsolete():
                wiring.edit(key, vlan=vlan, **values)
        wiring.edit(key, **values)
        if mtu_spreads:
            wiring.refresh()
    drop_other_links(wiring, wanted)
    for key, each in wanted.items():
        relink(wiring, key, each)


def relink(wiring: Wiring, interface_id: int, wanted: Sequence[Link]) -> None:
    """Add those of the links that are missing and can still be made."""
    served, _ = links.pair(wanted, wiring.by_id[interface_id]["links"])
    for link, record in zip(wanted, served, strict=True):
        if record is None:
            with unless_obsolete():
                wiring.link(interface_id, link)


def put_back_gateways(wiring: Wiring, noted: Iterable[Sequence[Any]]) -> None:
    wanted = []
    for interface_id, *link in noted:
        records = wiring.by_id.get(interface_id, {}).get("links", [])
        candidates = sorted(records, key=lambda record: record["id"] not in wiring.gateways)
        if record := next(filter(Link(*link).matches, candidates), None):
            wanted.append((interface_id, record))
    in_force = wiring.gateways & {link["id"] for _, link in wiring.links()}
    if in_force - {record["id"] for _, record in wanted}:
        wiring.clear_gateways()
    for interface_id, record in wanted:
        with unless_obsolete():
            wiring.set_gateway(interface_id, record)


def drop_other_links(wiring: Wiring, wanted: Mapping[int, Sequence[Link]]) -> None:
    """On every interface before any link is added, so that an address can move between them."""
    for interface_id, each in wanted.items():
        for spare in links.pair(each, wiring.by_id[interface_id]["links"])[1]:
            wiring.unlink(interface_id, spare["id"])


def free_names(wiring: Wiring, wanted: Mapping[int, str]) -> None:
    """Move aside interfaces that hold each other's names."""
    for interface_id, name in wanted.items():
        holder = wiring.named(name)
        if holder and holder["id"] != interface_id:
            if holder["id"] not in wanted:
                raise PluginError(f"{wiring.hostname} has another interface named {name}")
            wiring.edit(holder["id"], name=f"heat{holder['id']}")


@contextlib.contextmanager
def unless_obsolete() -> Iterator[None]:
    """A subnet or VLAN may have been deleted since, or an address given to someone else.

    That cannot be mended from here, and failing would keep the machine allocated for ever.
    """
    try:
        yield
    except RemoteError as error:
        taken = error.status in (404, 409) and "already" in error.detail
        if error.status != 400 and not taken:
            raise
        LOG.warning("Could not put back what was found: %s", error)
