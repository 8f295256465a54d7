"""Physical interfaces, bonds, bridges and VLAN interfaces."""

import re
from typing import Any

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.api import access
from heat_plugins.sandbox.maas.forms import BLANK
from heat_plugins.sandbox.maas.model import lookup, networking
from heat_plugins.sandbox.maas.model.nodes import CONTROLLER, MACHINE, Interface, Node
from heat_plugins.sandbox.maas.model.region import Vlan
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.replies import Refusal, Reply, not_found, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as views
from heat_plugins.sandbox.maas.views.region import View

ALL = "nodes/{node}/interfaces/"
ONE = "nodes/{node}/interfaces/{id}/"

_CHANGEABLE = (Status.NEW, Status.READY, Status.ALLOCATED, Status.BROKEN, Status.FAILED_TESTING)
_PARAMS: dict[str, dict[str, Any]] = {
    "bond": {
        "bond_mode": "balance-rr",
        "bond_miimon": 100,
        "bond_downdelay": 0,
        "bond_updelay": 0,
        "bond_num_grat_arp": 1,
        "bond_lacp_rate": "fast",
        "bond_xmit_hash_policy": "layer2",
    },
    "bridge": {"bridge_type": "standard", "bridge_stp": False, "bridge_fd": 15},
}
_CHOICES = {
    "bond_mode": "balance-rr active-backup balance-xor broadcast 802.3ad balance-tlb balance-alb",
    "bond_lacp_rate": "fast slow",
    "bond_xmit_hash_policy": "layer2 layer2+3 layer3+4 encap2+3 encap3+4",
    "bridge_type": "standard ovs",
}


def changeable(call: Call, action: str, also: Status | None = None) -> Node:
    node = access.editable(call, None)
    if node.type == CONTROLLER:
        raise not_found("Machine")
    if node.type == MACHINE:
        call.need_admin()
        if node.status not in (*_CHANGEABLE, also):
            states = "New, Ready, Allocated, or Broken"
            raise Refusal(409, f"Cannot {action} interface because the machine is not {states}.")
    return node


def named(call: Call, node: Node) -> Interface:
    return lookup.get(node.interfaces, call.args["id"], "Interface")


@route("GET", ALL)
def interfaces(call: Call) -> list[View]:
    return [views.interface(nic) for nic in access.viewable(call, None).interfaces]


@route("GET", ONE)
def read(call: Call) -> View:
    return views.interface(named(call, access.viewable(call, None)))


@route("POST", ALL, "create_physical")
def create_physical(call: Call) -> View:
    form, node = call.form, changeable(call, "create")
    form.require("mac_address")
    numbers = [re.fullmatch(r"eth(\d+)", nic.name) for nic in node.interfaces]
    name = form.text("name") or f"eth{max((int(n[1]) for n in numbers if n), default=-1) + 1}"
    mac = form.mac("mac_address")
    _check_physical(call, node, None, name, mac)
    return views.interface(_create(call, node, "physical", name, mac, _vlan(call, None), []))


@route("POST", ALL, "create_bond")
def create_bond(call: Call) -> View:
    form, node = call.form, changeable(call, "create bond")
    form.require("name")
    parents = _bond_parents(call, node, None)
    if not parents and not form.text("mac_address"):
        form.error("mac_address", BLANK)
    mac = form.mac("mac_address", parents[0].mac if parents else "")
    vlan = _vlan(call, parents[0].vlan if parents else None)
    bond = _create(call, node, "bond", form.text("name"), mac, vlan, parents)
    _enslave(call, bond)
    return views.interface(bond)


@route("POST", ALL, "create_bridge")
def create_bridge(call: Call) -> View:
    form, node = call.form, changeable(call, "create bridge")
    form.require("name")
    parent = form.reference("parent", lambda key: lookup.by_id(node.interfaces, key))
    if not form.text("parent"):
        form.error("parent", "A bridge interface must have exactly one parent.")
    elif parent and parent.type == "bridge":
        form.error("parent", "A bridge interface can't have another bridge interface as parent.")
    elif parent and any(child.type != "vlan" for child in parent.children):
        text = "A bridge interface can't have a parent that is already in a bond or a bridge."
        form.error("parent", text)
    if "parent" in form.errors and not form.text("mac_address"):
        form.error("mac_address", BLANK)
    form.check()
    assert parent
    mac, vlan = form.mac("mac_address", parent.mac), _vlan(call, parent.vlan)
    bridge = _create(call, node, "bridge", form.text("name"), mac, vlan, [parent])
    if node.status is Status.ALLOCATED:
        bridge.acquired = True
        networking.move_links(call.world, parent, bridge)
    _enslave(call, bridge)
    return views.interface(bridge)


@route("POST", ALL, "create_vlan")
def create_vlan(call: Call) -> View:
    form, node = call.form, changeable(call, "create VLAN")
    parent = form.reference("parent", lambda key: lookup.by_id(node.interfaces, key))
    vlan = _vlan(call, None)
    if not form.text("parent"):
        form.error("parent", "A VLAN interface must have exactly one parent.")
    elif parent and parent.type == "vlan":
        form.error("parent", "A VLAN interface can't have another VLAN interface as parent.")
    elif parent and lookup.first(parent.children, type="bond"):
        form.error("parent", "A VLAN interface can't have a parent that is already in a bond.")
    if not form.text("vlan"):
        form.error("vlan", "A VLAN interface must be connected to a tagged VLAN.")
    elif (
        parent
        and vlan
        and (vlan.is_default or not parent.vlan or parent.vlan.fabric != vlan.fabric)
    ):
        text = "can only belong to a tagged VLAN on the same fabric as its parent interface."
        form.error("vlan", f"A VLAN interface {text}")
    form.check()
    assert parent and vlan
    name = form.text("name") or f"{parent.name}.{vlan.vid}"
    return views.interface(_create(call, node, "vlan", name, parent.mac, vlan, [parent]))


@route("PUT", ONE)
def update(call: Call) -> View:
    form, world = call.form, call.world
    node = changeable(call, "update interface", Status.DEPLOYED)
    nic = named(call, node)
    name, mac = form.text("name") or nic.name, form.mac("mac_address", nic.mac)
    if nic.type == "physical":
        _check_physical(call, node, nic, name, mac)
    params, vlan = _params(call, nic.type, nic.params), _vlan(call, nic.vlan)
    regrouped = nic.type == "bond" and "parents" in form
    parents = _bond_parents(call, node, nic) if regrouped else nic.parents
    form.check()
    _check_name(node, nic, name)
    if nic.type == "physical":
        world.fleet.by_mac[mac] = world.fleet.by_mac.pop(nic.mac)
    nic.name, nic.mac = name, mac
    # A deployed machine takes a new name or address, and ignores the rest.
    if node.status is Status.DEPLOYED:
        return views.interface(nic)
    if vlan is not nic.vlan:
        networking.clear_links(world, nic)
    nic.params, nic.vlan, nic.parents = params, vlan, parents
    # An update that does not repeat the tags keeps only the last of them.
    nic.tags = form.words("tags", nic.tags[-1:])
    nic.enabled = form.checkbox("enabled", nic.enabled)
    nic.link_connected = form.checkbox("link_connected", nic.link_connected)
    if nic.type in _PARAMS:
        _enslave(call, nic)
    return views.interface(nic)


@route("DELETE", ONE)
def delete(call: Call) -> Reply:
    networking.remove_interface(call.world, named(call, changeable(call, "delete interface")))
    return replies.deleted()


@route("POST", ONE, "add_tag")
@route("POST", ONE, "remove_tag")
def tag(call: Call) -> View:
    node = access.editable(call, None)
    if node.type == MACHINE:
        call.need_admin()
    nic = named(call, node)
    nic.tags = call.retagged(nic.tags)
    return views.interface(nic)


def _vlan(call: Call, default: Vlan | None) -> Vlan | None:
    return call.form.reference("vlan", lambda key: lookup.by_id(call.world.vlans, key), default)


def _params(call: Call, kind: str, current: dict[str, Any]) -> dict[str, Any]:
    form = call.form
    params = _PARAMS.get(kind, {}) | current
    for name, default in _PARAMS.get(kind, {}).items():
        if name in _CHOICES:
            params[name] = form.listed_choice(name, _CHOICES[name].split(), params[name])
        elif isinstance(default, bool):
            params[name] = form.checkbox(name, params[name])
        elif (number := form.integer(name, low=0)) is not None:
            params[name] = number
    params["mtu"] = form.integer("mtu", current.get("mtu"), low=552)
    if "accept_ra" in form:
        params["accept-ra"] = form.switch("accept_ra") if form.text("accept_ra") else None
    return {name: value for name, value in params.items() if value is not None}


def _bond_parents(call: Call, node: Node, bond: Interface | None) -> list[Interface]:
    form = call.form
    parents: list[Interface] = []
    for key in reversed(form.many("parents")):
        if not (parent := lookup.by_id(node.interfaces, key)):
            form.error("parents", f"“{key}” is not a valid value.")
            return []
        parents.insert(0, parent)
    if not parents:
        form.error("parents", "A bond interface must have one or more parents.")
    elif busy := [nic.name for nic in parents if set(nic.children) - {bond}]:
        form.error("parents", f"Interfaces already in-use: {', '.join(sorted(busy))}.")
    elif any(nic.type != "physical" for nic in parents):
        form.error("parents", "Only physical interfaces can be bonded.")
    elif len({nic.vlan for nic in parents}) > 1 and "vlan" not in form:
        form.error("parents", "All parents must belong to the same VLAN.")
    return parents


def _check_physical(call: Call, node: Node, nic: Interface | None, name: str, mac: str) -> None:
    if lookup.first(node.interfaces, name=name) not in (None, nic):
        who = f"Node {node.system_id} ({node.hostname})"
        call.form.error("name", f"{who} already has an interface named '{name}'.")
    if (holder := call.world.fleet.by_mac.get(mac)) and holder is not nic:
        who = f"{holder.name} (physical) on {holder.node.hostname}"
        call.form.error("mac_address", f"This MAC address is already in use by {who}.")


def _check_name(node: Node, nic: Interface | None, name: str) -> None:
    if lookup.first(node.interfaces, name=name) not in (None, nic):
        raise unsaveable("__all__", "Interface with this Node config and Name already exists.")


def _create(
    call: Call,
    node: Node,
    kind: str,
    name: str,
    mac: str,
    vlan: Vlan | None,
    parents: list[Interface],
) -> Interface:
    params = _params(call, kind, {})
    call.form.check()
    _check_name(node, None, name)
    nic = networking.add_interface(call.world, node, name, mac, type=kind, link_connected=False)
    nic.vlan, nic.parents, nic.params, nic.tags = vlan, parents, params, call.form.words("tags")
    networking.keep_link_up(call.world, nic)
    return nic


def _enslave(call: Call, nic: Interface) -> None:
    """The members of a bond or bridge lose their links and follow its VLAN and MTU."""
    for parent in nic.parents:
        networking.clear_links(call.world, parent)
        if parent.type != "vlan":
            parent.vlan = nic.vlan
        if call.form.text("mtu"):
            parent.params["mtu"] = nic.params["mtu"]
