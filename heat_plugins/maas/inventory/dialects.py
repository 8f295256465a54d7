"""The headings that other tools write, and what each of them is here."""

from collections.abc import Collection, Sequence
from typing import Any

#: For each tool: the headings by which its files are told, exactly as it spells them, and our
#: column for each of its own. A vendor's "MAC" could be the BMC's, but Tinkerbell's cannot.
_TINKERBELL = {
    "mac": "pxe_mac",
    "bmc_ip": "power_address",
    "bmc_username": "power_user",
    "bmc_password": "power_pass",
}
_IRONIC = {
    **dict.fromkeys(("mac", "ports"), "pxe_mac"),
    "name": "hostname",
    "arch": "architecture",
    "pm_type": "power_type",
    "pm_addr": "power_address",
    "pm_user": "power_user",
    "pm_password": "power_pass",
    "pm_system_id": "node_id",
}
_DIALECTS: list[tuple[set[str], dict[str, str]]] = [
    # MAAS's API.
    ({"mac_addresses"}, {"mac_addresses": "pxe_mac"}),
    # Tinkerbell's and EKS Anywhere's hardware.csv, with and without BMCs.
    ({"hostname", "mac", "bmc_ip"}, _TINKERBELL),
    ({"hostname", "mac", "ip_address", "netmask"}, _TINKERBELL),
    # NetBox's export of devices, and its format for imports.
    ({"OOB IP"}, {"Name": "hostname", "OOB IP": "power_address"}),
    ({"oob_ip"}, {"name": "hostname", "oob_ip": "power_address"}),
    # Ironic's instackenv.json.
    ({"pm_addr"}, _IRONIC),
    ({"pm_type"}, _IRONIC),
]
HEADINGS = {heading for _, columns in _DIALECTS for heading in columns}
#: Columns that list all of a server's interfaces, with the one that it boots from first.
LISTS_OF_MACS = ("mac_addresses", "mac", "ports")
_IPMI = ("ipmi", "pxe_ipmitool", "agent_ipmitool")
#: Ironic's names, in MAAS.
VALUES = {
    "architecture": {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64el"},
    "power_type": {
        **dict.fromkeys(("idrac", "pxe_drac", "ilo", "pxe_ilo", "irmc", "pxe_irmc"), "ipmi"),
        **dict.fromkeys(("xclarity", *_IPMI), "ipmi"),
        **dict.fromkeys(("staging-amt", "pxe_amt"), "amt"),
        **dict.fromkeys(("manual-management", "fake_pxe", "fake_agent"), "manual"),
    },
}


def translations(headings: Collection[str]) -> dict[str, str]:
    found = [columns for telling, columns in _DIALECTS if telling.issubset(headings)]
    return {heading: name for columns in found for heading, name in columns.items()}


def respelled(headings: Sequence[str], cells: list[Any]) -> list[Any]:
    """One row, with the values that MAAS spells in another way than the tool that wrote it."""
    row = dict(zip(headings, cells, strict=False))
    changed: dict[str, Any] = {}
    if "OOB IP" in row and isinstance(tags := row.get("Tags"), str):
        # NetBox joins the names with commas, and a name may have spaces.
        changed["Tags"] = ",".join("-".join(name.split()) for name in tags.split(","))
    if "pm_addr" in row or "pm_type" in row:
        changed |= _from_ironic(row)
    return [changed.get(heading, cell) for heading, cell in zip(headings, cells, strict=False)]


def _from_ironic(node: dict[str, Any]) -> dict[str, Any]:
    # A file may give some nodes the older key, and others the newer one.
    changed = dict.fromkeys(("mac", "ports"), node.get("ports") or node.get("mac"))
    address, port = node.get("pm_addr"), str(node.get("pm_port") or 623)
    # For the other drivers it is the port of the BMC's web server, which IPMI does not use.
    if address and port != "623" and (node.get("pm_type") or "ipmi") in _IPMI:
        is_bare_ipv6 = str(address).count(":") > 1 and "[" not in str(address)
        changed["pm_addr"] = f"[{address}]:{port}" if is_bare_ipv6 else f"{address}:{port}"
    if isinstance(system := node.get("pm_system_id"), str):
        changed["pm_system_id"] = system.rstrip("/").rpartition("/")[2]
    return changed
