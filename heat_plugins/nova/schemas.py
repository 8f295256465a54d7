"""The properties and attributes that OS::Nova::Compute adds, and which of them go together."""

import ipaddress
from collections.abc import Collection, Mapping
from typing import Any

from oslo_utils import uuidutils

from heat_plugins.core import schema
from heat_plugins.core.errors import InvalidProperty

#: Glance, Nova and Neutron all keep names of up to this many characters.
LONGEST_NAME = 255
MOST_FLOATING_IPS = 100
FLOATING = ("auto_floating_ip", "floating_ips", "floating_ip_pools")

PROPERTIES = {
    "image_name": schema.text(
        "Part of an image's name, instead of image. The newest active match is chosen, and kept "
        "until this or image_exclude is changed so that it no longer matches.",
        longest=LONGEST_NAME,
    ),
    "image_exclude": schema.text(
        "With image_name: skip images whose name contains this. Empty skips none.",
        default="(deprecated)",
        blank=True,
        longest=LONGEST_NAME,
    ),
    "flavor_ram": schema.integer(
        "The least RAM in MiB, instead of flavor. The smallest flavor that has it and can boot "
        "the image is chosen, and kept until this or flavor_include changes.",
        least=0,
        most=2**31 - 1,
    ),
    "flavor_include": schema.text(
        "Instead of flavor: choose among the flavors whose name contains this.",
        blank=True,
        longest=LONGEST_NAME,
    ),
    "auto_floating_ip": schema.boolean(
        "Allocate a floating IP from the external network that the server's subnet is routed to.",
        default=False,
    ),
    "floating_ips": schema.listing(
        "Floating IPs of the project to attach, by address or id. They are never freed, unless "
        "this resource allocated them.",
        schema.text(longest=LONGEST_NAME),
        most=MOST_FLOATING_IPS,
    ),
    "floating_ip_pools": schema.listing(
        "External networks, by name or id. The server gets one floating IP from each: a free one "
        "of the project if there is one, else a new one.",
        schema.text(longest=LONGEST_NAME),
        most=MOST_FLOATING_IPS,
    ),
    "wait_for": schema.integer(
        "Seconds that a create or an update may take. The default is the stack's timeout.",
        least=1,
        most=2**31 - 1,
    ),
}

ATTRIBUTES = {
    "private_ip": schema.attribute(
        "The server's first fixed address, preferring IPv4 and networks that are not external."
    ),
    "public_ip": schema.attribute(
        "The server's first floating IP, else its first fixed address on an external network, "
        "else null."
    ),
}


def vet(props: Mapping[str, Any], unknown: Collection[str] = ()) -> None:
    """Raise InvalidProperty. The ``unknown`` properties are present, but have no value yet."""
    if props["image"] is not None and props["image_name"] is not None:
        raise InvalidProperty("image_name", "cannot be used with image; give one of them")
    described = [key for key in ("flavor_ram", "flavor_include") if props[key] is not None]
    if props["flavor"] is not None and described:
        raise InvalidProperty(described[0], "cannot be used with flavor; give one of them")
    if props["flavor"] is None and not described:
        raise InvalidProperty("flavor", "give flavor, or flavor_ram, or flavor_include")
    if "image_name" not in unknown and (props["image_name"] or "").isspace():
        raise InvalidProperty("image_name", "must not be blank")

    floating = [key for key in FLOATING if key not in unknown and props[key]]
    if len(floating) > 1:
        raise InvalidProperty(floating[1], f"cannot be used with {floating[0]}; give one of them")
    networks = props["networks"] or []
    if floating and any(network.get("allocate_network") == "none" for network in networks):
        raise InvalidProperty(floating[0], "needs a network, but allocate_network is none")
    if "floating_ips" in floating:
        for address in props["floating_ips"]:
            _vet_address(address)
    for key in {"floating_ips", "floating_ip_pools"}.intersection(floating):
        for item in props[key]:
            if props[key].count(item) > 1:
                raise InvalidProperty(key, f"{item!r} is listed twice")


def _vet_address(text: str) -> None:
    if uuidutils.is_uuid_like(text):
        return
    try:
        ipaddress.IPv4Address(text)
    except ValueError:
        cause = f"{text!r} is neither an IPv4 address nor the id of a floating IP"
        raise InvalidProperty("floating_ips", cause) from None
