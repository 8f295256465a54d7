"""Power types and their parameters."""

from typing import Any

_LOGIN = {"power_address": "", "power_user": "", "power_pass": ""}

DEFAULTS: dict[str, dict[str, Any]] = {
    "manual": {},
    "ipmi": _LOGIN
    | {
        "power_driver": "LAN_2_0",
        "power_boot_type": "auto",
        "power_off_mode": "hard",
        "cipher_suite_id": "3",
        "privilege_level": "OPERATOR",
        "workaround_flags": ["opensesspriv"],
        "k_g": "",
        "mac_address": "",
    },
    "redfish": _LOGIN | {"node_id": ""},
    "openbmc": _LOGIN,
    "amt": {"power_address": "", "power_pass": "", "port": "16992"},
    "virsh": {"power_address": "", "power_pass": "", "power_id": ""},
}

REQUIRED = {
    "ipmi": ("power_address",),
    "redfish": tuple(_LOGIN),
    "openbmc": tuple(_LOGIN),
    "amt": ("power_address",),
    "virsh": ("power_address", "power_id"),
}
