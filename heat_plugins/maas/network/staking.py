"""What a new InterfaceLink will do to an interface, or why it cannot, before any change."""

from collections.abc import Callable
from typing import Any

from heat_plugins.core import marks
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.maas.api.names import Record
from heat_plugins.maas.network import links, nodes
from heat_plugins.maas.network.claim import Claim
from heat_plugins.maas.network.links import Link
from heat_plugins.maas.network.wiring import Wiring, vlan_of
from heat_plugins.maas.resource import IfExists

TO_CHANGE = (
    "release it first, or give the link in its Deployment's interfaces, with on_change: REDEPLOY"
)


def link_id(system_id: str, interface_id: int, link: int | None) -> str:
    """A resource's id."""
    return f"{system_id}:{interface_id}:{link}"


def stake(
    wiring: Wiring,
    interface: Record,
    link: Link,
    subnet: Record | None,
    wanted: dict[str, Any],
    holder_of: Callable[[str], str | None],
) -> Claim:
    """``holder_of`` gives the mark of another resource that has a link id for its own."""

    def holder(record: Record) -> str | None:
        return holder_of(link_id(wiring.system_id, interface["id"], record["id"]))

    replace, if_exists = wanted["replace_existing"], wanted["if_exists"]
    place = f"{interface['name']} of {wiring.hostname}"
    claim = Claim(
        wiring.system_id,
        interface["id"],
        interface["mac_address"] if interface["type"] == "physical" else None,
        list(link),
        [record["id"] for record in interface["links"]],
        asked=[wanted["machine"], wanted["interface"]],
        replacing=replace,
    )
    [twin], others = links.pair([link], interface["links"])
    doomed = [record for record in others if replace and not holder(record)]
    if twin:
        story = f"{place} already has the link {links.describe(twin)}"
        if mark := holder(twin):
            raise PluginError(f"{story}, which belongs to stack {marks.stack_of(mark)}")
        if if_exists == IfExists.FAIL and not replace and link.mode != links.LINK_UP:
            raise PluginError(
                f"{story}; set if_exists to ADOPT to use it as it is, or to TAKE_OVER to manage it"
            )
        claim.id, claim.address = twin["id"], Link.of(twin).address
        claim.adopted = if_exists == IfExists.ADOPT
        claim.taken = if_exists == IfExists.TAKE_OVER
        claim.borrowed = not claim.taken
        claim.displace(wiring, [] if claim.adopted else doomed)
        return claim

    nodes.require_editable(wiring.node, TO_CHANGE)
    if nodes.as_machine(wiring.node) is None and link.mode != links.STATIC:
        raise InvalidProperty("mode", f"{wiring.hostname} is a device, which takes only STATIC")
    moves = subnet is not None and vlan_of(subnet) != vlan_of(interface)
    if moves and interface["type"] == "vlan":
        raise InvalidProperty("subnet", f"is not on the VLAN of {place}")
    staying = [record for record in others if record not in doomed]
    if staying and (moves or link.mode == links.LINK_UP):
        why = "moving it to the subnet's VLAN" if moves else "LINK_UP"
        advice = "another InterfaceLink has it" if replace else "set replace_existing to allow that"
        raise PluginError(f"{why} would remove {links.describe(staying[0])} from {place}; {advice}")
    claim.vlan = [vlan_of(interface)] if moves else []
    claim.displace(wiring, doomed if others else interface["links"])
    return claim
