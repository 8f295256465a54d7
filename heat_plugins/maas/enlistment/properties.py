"""The schemas of OS::MAAS::Machine."""

from typing import Any

from heat_plugins.core import schema
from heat_plugins.core.fleet import movable
from heat_plugins.maas.enlistment import commissioning
from heat_plugins.maas.resource import IF_EXISTS, REGION, TIMEOUT
from heat_plugins.maas.storage.property import STORAGE


def _name(description: str, **options: Any) -> Any:
    return schema.text(description, longest=255, **options)


PROPERTIES = {
    "hostname": _name("The machine's name, with or without its domain. Default: a generated one."),
    "domain": _name("The name or id of its DNS domain."),
    "architecture": _name(
        "Its architecture. The default is used only to enlist it.", default="amd64/generic"
    ),
    "pxe_mac": _name(
        "The MAC address that it boots from, in quotes. Optional with IPMI. It can be corrected "
        "while the machine is New."
    ),
    "power_type": _name(
        "MAAS's power driver, such as ipmi, redfish or manual. The default is used only to enlist "
        "the machine.",
        default="ipmi",
    ),
    "power_parameters": schema.mapping(
        "The driver's settings under MAAS's own keys, such as power_address, power_user and "
        "power_pass. Pass passwords in hidden parameters."
    ),
    "zone": _name("The name or id of its zone."),
    "pool": _name("The name or id of its resource pool."),
    "tags": schema.listing(
        "Tags to put on it; those that MAAS lacks are made. Its other tags are left alone.",
        schema.text(longest=255),
        most=256,
    ),
    "description": schema.text("Free text. The ownership mark is added to it.", blank=True),
    "min_hwe_kernel": _name("The oldest kernel that it may run; empty for any.", blank=True),
    "commission": schema.boolean(
        "Commission the machine if it is New or has failed, and wait until it is Ready.",
        default=True,
    ),
    "commissioning": commissioning.OPTIONS,
    "storage": STORAGE,
    "moved_from": movable.PROPERTY,
    "if_exists": IF_EXISTS,
    "timeout": TIMEOUT,
    "region": REGION,
}

ATTRIBUTES = {
    "system_id": schema.attribute("MAAS's id for the machine."),
    "hostname": schema.attribute("Its name without the domain."),
    "fqdn": schema.attribute("Its name with the domain."),
    "status": schema.attribute("Its status in MAAS, such as Ready.", live=True),
    "power_state": schema.attribute("on, off, error or unknown, as MAAS last saw it.", live=True),
    "cpu_count": schema.attribute("Its number of cores.", "Integer"),
    "memory": schema.attribute("Its memory in MiB.", "Integer"),
    "interfaces": schema.attribute(
        "Each interface's name, type, mac_address and links.", "List", live=True
    ),
    "block_devices": schema.attribute(
        "Each disk, array and volume: its id, name, type, model, serial, tags, size in bytes, "
        "filesystem, mount and partitions.",
        "List",
    ),
}
