"""The headings that other tools write, and what each of them is here."""

from collections.abc import Collection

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
]
HEADINGS = {heading for _, columns in _DIALECTS for heading in columns}
#: Columns that list all of a server's interfaces, with the one that it boots from first.
LISTS_OF_MACS = ("mac_addresses", "mac", "ports")
#: Ironic's names, in MAAS.
VALUES = {
    "architecture": {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64el"},
    "power_type": {
        **dict.fromkeys(("pxe_ipmitool", "idrac", "pxe_drac", "ilo", "pxe_ilo"), "ipmi"),
        "manual-management": "manual",
    },
}


def translations(headings: Collection[str]) -> dict[str, str]:
    found = [columns for telling, columns in _DIALECTS if telling.issubset(headings)]
    return {heading: name for columns in found for heading, name in columns.items()}
