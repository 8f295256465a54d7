"""The form fields that create or update a machine or a device."""

import json
from typing import Any

from heat_plugins.sandbox.maas.forms import DNS_LABEL, REQUIRED, normal_mac, not_one_of
from heat_plugins.sandbox.maas.model import images, lookup, power
from heat_plugins.sandbox.maas.model.nodes import MACHINE, Node
from heat_plugins.sandbox.maas.replies import database_conflict
from heat_plugins.sandbox.maas.routing import Call

_POWER_PREFIX = "power_parameters_"


def common(call: Call, node: Node | None) -> dict[str, Any]:
    """The values given for what every kind of node has."""
    form, world = call.form, call.world
    values: dict[str, Any] = {}
    hostname, _, domain = form.text("hostname").partition(".")
    if "_" in hostname:
        form.error("hostname", f"Host label cannot contain underscore: {hostname!r}.")
    elif hostname and not DNS_LABEL.fullmatch(hostname):
        form.error("hostname", f"Label contains disallowed characters: {hostname!r}.")
    elif hostname:
        form.unique("hostname", "Node", world.fleet.by_hostname.get(hostname, node) is not node)
        values["hostname"] = hostname
    if domain := domain or form.text("domain"):
        values["domain"] = lookup.find(world.domains, domain)
        if values["domain"] is None:
            form.error("domain", f"Unable to find domain {domain}")
    if zone := form.reference("zone", lambda name: lookup.first(world.zones, name=name)):
        values["zone"] = zone
    if "description" in form:
        values["description"] = form.text("description")
    return values


def machine(call: Call, node: Node | None) -> dict[str, Any]:
    form, world = call.form, call.world
    values = common(call, node)
    if pool := form.reference("pool", lambda name: lookup.first(world.pools, name=name)):
        values["pool"] = pool
    if architecture := form.text("architecture"):
        if "/" not in architecture:
            architecture += "/" + form.text("subarchitecture", "generic")
        if architecture not in (known := images.architectures(world)):
            form.error("architecture", not_one_of(architecture, "architecture", known))
        values["architecture"] = architecture
    for name in ("cpu_count", "memory"):
        if (number := form.integer(name, low=0)) is not None:
            values[name] = number
    if "min_hwe_kernel" in form:
        values["min_hwe_kernel"] = form.text("min_hwe_kernel")
    values["power_type"] = form.choice(
        "power_type", power.DEFAULTS, node.power_type if node else ""
    )
    return values


def macs(call: Call) -> list[str]:
    """The new node's addresses, or none if any is wrong."""
    found = []
    for text in filter(None, call.form.many("mac_addresses")):
        if not (mac := normal_mac(text)):
            call.form.error("mac_addresses", f"'{text}' is not a valid MAC address.")
        elif holder := call.world.fleet.by_mac.get(mac):
            where = holder.node.hostname
            call.form.error("mac_addresses", f"MAC address {mac} already in use on {where}.")
        elif mac not in found:
            found.append(mac)
    return [] if "mac_addresses" in call.form.errors else found


def power_parameters(call: Call, node: Node | None, power_type: str) -> dict[str, Any]:
    form = call.form
    if not power_type:
        return {}
    given: dict[str, Any] = {
        name.removeprefix(_POWER_PREFIX): form.text(name)
        for name in form.fields
        if name.startswith(_POWER_PREFIX)
    }
    if "workaround_flags" in given:
        given["workaround_flags"] = form.many(_POWER_PREFIX + "workaround_flags")
    try:
        given |= dict(json.loads(form.text("power_parameters") or "{}"))
    except (TypeError, ValueError):
        form.error("power_parameters", "Failed to parse JSON power_parameters")
    unchecked = given.pop("skip_check", "false") != "false"
    defaults = power.DEFAULTS[power_type]
    kept = node.power_parameters if node and node.power_type == power_type else {}
    parameters = defaults | kept | given
    if unchecked:
        return parameters
    if unknown := sorted(given.keys() - defaults.keys()):
        form.error("power_parameters", f"Unknown parameter(s): {', '.join(unknown)}.")
    elif not all(parameters[name] for name in power.REQUIRED.get(power_type, ())):
        form.error("power_parameters", REQUIRED)
    return parameters


def check_bmc_is_new(call: Call, node: Node | None, parameters: dict[str, Any]) -> None:
    """Identical BMC settings break a database constraint, which MAAS reports as passing."""
    if parameters and not (node and node.power_parameters == parameters):
        machines = call.world.fleet.of_type(MACHINE)
        if any(other.power_parameters == parameters for other in machines):
            raise database_conflict()
