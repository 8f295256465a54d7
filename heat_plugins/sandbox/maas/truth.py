"""The state of the region in forms that a test can compare."""

import json
from typing import Any

from heat_plugins.sandbox.maas import routing
from heat_plugins.sandbox.maas.model.nodes import MACHINE, Node
from heat_plugins.sandbox.maas.model.region import User
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.model.world import World
from heat_plugins.sandbox.maas.replies import PREFIX
from heat_plugins.sandbox.maas.request import Request
from heat_plugins.sandbox.maas.views import region as views

COUNTS = (
    "allocations",
    "installs",
    "commissionings",
    "releases",
    "erasures",
    "shutdowns",
    "power_cuts",
)

# Each collection, and the fields that name one of its objects.
_COLLECTIONS = {
    "machines": "hostname",
    "devices": "hostname",
    "fabrics": "name",
    "spaces": "name",
    "subnets": "cidr",
    "ipranges": "start_ip end_ip",
    "static-routes": "source destination gateway_ip",
    "reservedips": "ip",
    "ipaddresses": "ip",
    "domains": "name",
    "dnsresources": "fqdn",
    "tags": "name",
    "zones": "name",
    "resourcepools": "name",
    "dhcp-snippets": "name",
    "package-repositories": "name",
    "scripts": "name",
    "boot-sources": "url",
    "boot-resources": "name architecture",
    "users": "username",
}
# Ids, times, history that no client can undo, and copies of what is shown elsewhere.
_LEFT_OUT = frozenset(
    """id uuid resource_uri created updated history device_id fabric_id current_testing_result_id
    current_commissioning_result_id current_installation_result_id status_message status_action
    error_description ephemeral_deploy enable_kernel_crash_dump discovered
    resource_record_count boot_interface owner_data
    physicalblockdevice_set virtualblockdevice_set hardware_info""".split()  # noqa: SIM905
)
_MADE_BY_MAAS = {("tags", "virtual"), ("users", "maas-init-node")}


def machine(node: Node) -> dict[str, Any]:
    served = node.user_data_served
    return {
        "system_id": node.system_id,
        "hostname": node.hostname,
        "status": node.status.label,
        "owner": node.owner.name if node.owner else None,
        "agent_name": node.agent_name,
        "annotations": dict(node.annotations),
        "description": node.description,
        "pool": node.pool.name,
        "zone": node.zone.name,
        "tags": [tag.name for tag in node.tags],
        "locked": node.locked,
        "power_state": node.power_state,
        "power": node.power,
        "bmc": node.bmc,
        "fault": node.fault,
        "works": node.status is Status.DEPLOYED
        and node.booted
        and not (node.fault or node.shutting_down),
        "power_parameters": dict(node.power_parameters),
        "distro_series": node.distro_series,
        "license_key": node.license_key,
        "addresses": node.addresses,
        "macs": [nic.mac for nic in node.interfaces if nic.type == "physical"],
        # Bytes that are not UTF-8, such as gzip, come back with ``errors="surrogateescape"``.
        "user_data": None if served is None else served.decode(errors="surrogateescape"),
        "last_release": dict(node.last_release),
        "freed_unerased": node.freed_unerased,
        "disks_cleared": {drive.name: drive.cleared for drive in node.drives},
        **{name: node.counts[name] for name in COUNTS},
    }


def snapshot(world: World) -> dict[str, dict[str, Any]]:
    reader = User("snapshot", is_superuser=True)
    state: dict[str, dict[str, Any]] = {}
    for kind, names in _COLLECTIONS.items():
        fields = {"all": ["true"]} if kind == "ipaddresses" else {}
        reply = routing.dispatch(world, reader, Request("GET", f"{PREFIX}{kind}/", None, fields))
        state[kind] = {}
        for view in json.loads(reply.body) if reply.status == 200 else ():
            item = _plain_object(view)
            key = " ".join(str(item[name]) for name in names.split())
            while key in state[kind]:
                key += " (again)"
            if (kind, key) not in _MADE_BY_MAAS:
                state[kind][key] = item
    for node in world.fleet.of_type(MACHINE):
        hidden = {"agent_name": node.agent_name, "power_parameters": dict(node.power_parameters)}
        state["machines"][node.hostname] |= hidden
        # A DHCP lease runs out by itself.
        state["machines"][node.hostname]["ip_addresses"] = sorted(x.ip for x in node.links if x.ip)
    for script in world.scripts:
        state["scripts"].get(script.name, {})["script"] = script.history[0].text
    state["vlans"] = {
        f"{vlan.fabric.name}/{vlan.vid}": _plain_object(views.vlan(vlan)) for vlan in world.vlans
    }
    state["selections"] = {
        f"{each.source.url} {each.os}/{each.release}": _plain(
            {"arches": each.arches, "subarches": each.subarches, "labels": each.labels}
        )
        for each in world.selections
    }
    state["sshkeys"] = {f"{key.user.name} {key.key}": {} for key in world.ssh_keys}
    # The API cannot set a value back to null, only to empty.
    state["config"] = {name: "" if value is None else value for name, value in world.config.items()}
    return state


def _plain_object(view: dict[str, Any]) -> dict[str, Any]:
    plain = {}
    for name, value in view.items():
        if name == "workload_annotations":
            plain[name] = value
        elif name == "link_id":
            plain["chosen"] = value is not None
        elif name not in _LEFT_OUT:
            plain[name] = _plain(value)
    return plain


def _plain(value: Any) -> Any:
    """A nested subnet or VLAN becomes its name, so that a change to it shows in one place."""
    if isinstance(value, list):
        return sorted(map(_plain, value), key=lambda item: json.dumps(item, sort_keys=True))
    if not isinstance(value, dict):
        return value
    if "cidr" in value:
        return value["cidr"]
    if "vid" in value:
        return f"{value['fabric']}/{value['vid']}"
    return _plain_object(value)
