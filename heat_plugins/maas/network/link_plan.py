"""What a new InterfaceLink will do to an interface, or why it cannot, before any change."""

from collections.abc import Callable
from typing import Any

from heat_plugins.core import ownership
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.maas.api.models import (
    LINK_UP,
    STATIC,
    Interface,
    Link,
    Machine,
    Subnet,
)
from heat_plugins.maas.network import links
from heat_plugins.maas.network.editor import Editor
from heat_plugins.maas.network.link_state import LinkState
from heat_plugins.maas.network.links import Shape


def link_id(system_id: str, interface_id: int, link: int | None) -> str:
    """A resource's id."""
    return f"{system_id}:{interface_id}:{link}"


def plan_link(
    editor: Editor,
    interface: Interface,
    link: Shape,
    subnet: Subnet | None,
    wanted: dict[str, Any],
    holder_of: Callable[[str], str | None],
) -> LinkState:
    """``holder_of`` names the other resource, if any, that has the link with that id."""

    def holder(record: Link) -> str | None:
        return holder_of(link_id(editor.system_id, interface.id, record.id))

    replace, if_exists = wanted["replace_existing"], wanted["if_exists"]
    place = f"{interface.name} of {editor.hostname}"
    state = LinkState(
        editor.system_id,
        interface.id,
        interface.mac if interface.type == "physical" else None,
        list(link),
        [record.id for record in interface.links],
        asked=[wanted["machine"], wanted["interface"]],
        replacing=replace,
    )
    [twin], others = links.pair([link], interface.links)
    displaced = [record for record in others if replace and not holder(record)]
    if twin:
        state.relation = ownership.acquire(
            f"{place} already has the link {links.describe(twin)}",
            if_exists,
            holder=holder(twin),
            always_there=replace or link.mode == LINK_UP,
        )
        state.id, state.address = twin.id, Shape.of(twin).address
        state.displace(editor, [] if state.adopted else displaced)
        return state

    editor.require_editable()
    if not isinstance(editor.node, Machine) and link.mode != STATIC:
        raise InvalidProperty("mode", f"{editor.hostname} is a device, which takes only STATIC")
    moves = subnet is not None and subnet.vlan.id != interface.vlan_id
    if moves and interface.type == "vlan":
        raise InvalidProperty("subnet", f"is not on the VLAN of {place}")
    staying = [record for record in others if record not in displaced]
    if staying and (moves or link.mode == LINK_UP):
        why = "moving it to the subnet's VLAN" if moves else "LINK_UP"
        advice = "another InterfaceLink has it" if replace else "set replace_existing to allow that"
        raise PluginError(f"{why} would remove {links.describe(staying[0])} from {place}; {advice}")
    state.vlan = [interface.vlan_id] if moves else []
    state.displace(editor, displaced if others else list(interface.links))
    return state
