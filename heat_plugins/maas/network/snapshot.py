"""Noting interfaces as they were found, in few bytes, and putting them back."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from oslo_log import log

from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.maas.api.models import Interface
from heat_plugins.maas.network import links
from heat_plugins.maas.network.editor import Editor
from heat_plugins.maas.network.interfaces import Interfaces
from heat_plugins.maas.network.links import Shape

LOG = log.getLogger(__name__)

#: Name, VLAN id, tags, params and links.
Found = list[Any]


def note(interface: Interface) -> Found:
    params = {
        key: value
        for key, value in interface.params.items()
        if key.startswith(("mtu", "bond_", "bridge_"))
    }
    # Noted even if unset: a note without the key says nothing about it.
    params["accept_ra"] = interface.params.get("accept_ra")
    found = [list(Shape.of(link)) for link in interface.links]
    return [interface.name, interface.vlan_id, list(interface.tags), params, found]


def note_gateways(interfaces: Interfaces, but: Collection[int] = ()) -> list[list[Any]]:
    """Each by its interface's id and its link: a link that is made again gets a new id."""
    return [
        [interface.id, *Shape.of(link)]
        for interface, link in interfaces.links()
        if link.id in interfaces.gateways and link.id not in but
    ]


def put_back(editor: Editor, noted: Mapping[str, Found]) -> None:
    """``noted`` is by interface id. An interface that is gone is passed over."""
    found = {int(key): value for key, value in noted.items() if int(key) in editor.by_id}
    wanted = {key: [Shape(*link) for link in value[4]] for key, value in found.items()}
    free_names(editor, {key: value[0] for key, value in found.items()})
    for key, (name, vlan, tags, params, _) in sorted(found.items()):
        interface = editor.by_id[key]
        stacked = interface.parents or interface.children
        mtu_spreads = stacked and params.get("mtu") != interface.params.get("mtu")
        values = {"name": name, "tags": tags, "mtu": None} | params
        if vlan != interface.vlan_id:
            with unless_obsolete():
                editor.edit(key, vlan=vlan, **values)
        editor.edit(key, **values)
        if mtu_spreads:
            editor.refresh()
    drop_other_links(editor, wanted)
    for key, each in wanted.items():
        relink(editor, key, each)


def relink(editor: Editor, interface_id: int, wanted: Sequence[Shape]) -> None:
    """Add those of the links that are missing and can still be made."""
    served, _ = links.pair(wanted, editor.by_id[interface_id].links)
    for link, record in zip(wanted, served, strict=True):
        if record is None:
            with unless_obsolete():
                editor.link(interface_id, link)


def put_back_gateways(editor: Editor, noted: Iterable[Sequence[Any]]) -> None:
    wanted = []
    for interface_id, *link in noted:
        present = editor.by_id[interface_id].links if interface_id in editor.by_id else ()
        candidates = sorted(present, key=lambda record: record.id not in editor.gateways)
        if record := next(filter(Shape(*link).matches, candidates), None):
            wanted.append((interface_id, record))
    in_force = editor.gateways & {link.id for _, link in editor.links()}
    if in_force - {record.id for _, record in wanted}:
        editor.clear_gateways()
    for interface_id, record in wanted:
        with unless_obsolete():
            editor.set_gateway(interface_id, record)


def drop_other_links(editor: Editor, wanted: Mapping[int, Sequence[Shape]]) -> None:
    """On every interface before any link is added, so that an address can move between them."""
    for interface_id, each in wanted.items():
        for spare in links.pair(each, editor.by_id[interface_id].links)[1]:
            editor.unlink(interface_id, spare.id)


def free_names(editor: Editor, wanted: Mapping[int, str]) -> None:
    """Move aside interfaces that hold each other's names."""
    for interface_id, name in wanted.items():
        holder = editor.named(name)
        if holder and holder.id != interface_id:
            if holder.id not in wanted:
                raise PluginError(f"{editor.hostname} has another interface named {name}")
            editor.edit(holder.id, name=f"heat{holder.id}")


@contextlib.contextmanager
def unless_obsolete() -> Iterator[None]:
    """A subnet or VLAN may have been deleted since, or an address given to someone else.

    That cannot be repaired from here, and failing would keep the machine allocated for ever.
    """
    try:
        yield
    except RemoteError as error:
        taken = error.status in (404, 409) and "already" in error.detail
        if error.status != 400 and not taken:
            raise
        LOG.warning("Could not put back what was found: %s", error)
