"""The properties that say where a node goes and how it serves."""

import ipaddress
import re
from collections.abc import Mapping
from typing import Any

from heat_plugins.core import schema
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.loadbalancer.backend import (
    CONDITIONS,
    ENABLED,
    PRIMARY,
    TYPES,
    Settings,
    canonical,
)

LONGEST_DRAIN = 86400
_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_DOMAIN_NAME = re.compile(rf"({_LABEL}\.)+(?=[a-z]){_LABEL}", re.ASCII | re.IGNORECASE)

COMMON = {
    "port": schema.integer(
        "The port that the node serves on. A change makes a new node, and then the old one leaves.",
        least=1,
        most=65535,
        required=True,
    ),
    "condition": schema.text(
        "ENABLED takes new connections, DRAINING keeps only those that it has, DISABLED has none.",
        choices=CONDITIONS,
        default=ENABLED,
    ),
    "type": schema.text(
        "A SECONDARY node serves only while every PRIMARY one is down.",
        choices=TYPES,
        default=PRIMARY,
    ),
    "weight": schema.integer(
        "The node's share of the traffic, where the balancer's algorithm uses weights.",
        least=1,
        most=100,
        default=1,
    ),
    "draining_timeout": schema.integer(
        "Seconds that the node drains before it is removed, counted from when the balancer has "
        "stopped giving it new connections.",
        least=0,
        most=LONGEST_DRAIN,
        default=0,
    ),
}
OCTAVIA_OPTIONS = {
    "subnet": schema.text(
        "Name or id of the subnet on which Octavia reaches the address; by default that of the "
        "balancer's own address. On a change the node drains, leaves and joins again.",
        longest=255,
    ),
    "monitor_address": schema.text(
        "The IP address that Octavia's health monitor probes, if not the node's.", longest=64
    ),
    "monitor_port": schema.integer(
        "The port that Octavia's health monitor probes, if not the node's.", least=1, most=65535
    ),
}


def pool(**options: Any) -> Any:
    return schema.text("Name or id of the Octavia pool.", longest=255, **options)


def load_balancer(**options: Any) -> Any:
    return schema.text("The number of the Rackspace load balancer.", longest=18, **options)


TARGET = schema.mapping(
    "A pool of Octavia's, or a load balancer of Rackspace's, and how to serve in it.",
    {"pool": pool(), "load_balancer": load_balancer(), **COMMON, **OCTAVIA_OPTIONS},
)


def vet_target(props: Mapping[str, Any]) -> None:
    """Raise InvalidProperty for a target that cannot work. Values not known yet are absent."""
    given = {key for key, value in props.items() if value is not None}
    if {"pool", "load_balancer"} <= given:
        raise InvalidProperty("pool", "give pool (Octavia) or load_balancer (Rackspace), not both")
    if {"pool", "load_balancer"} <= props.keys() - given:
        raise InvalidProperty("pool", "give pool (Octavia) or load_balancer (Rackspace)")
    if "load_balancer" in given:
        if not re.fullmatch(r"[0-9]+", str(props["load_balancer"])):
            raise InvalidProperty(
                "load_balancer", f"{props['load_balancer']!r} is not a load balancer's number"
            )
        for name in sorted(given & OCTAVIA_OPTIONS.keys()):
            raise InvalidProperty(name, "only an Octavia pool takes it")
    for name in sorted(given & {"pool", "subnet"}):
        if not props[name].strip():
            raise InvalidProperty(name, "must not be blank")
    if "monitor_address" in given:
        vet_address("monitor_address", props["monitor_address"])


def vet_address(name: str, address: str, *, names: bool = False) -> None:
    """``names`` allows a domain name too."""
    if names and _DOMAIN_NAME.fullmatch(address or ""):
        return
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        kinds = "an IP address or a domain name" if names else "an IP address"
        raise InvalidProperty(name, f"{address!r} is not {kinds}") from None
    if parsed.is_unspecified or parsed.is_multicast or "%" in address:
        raise InvalidProperty(name, f"{address!r} is not the address of one host")


def settings_of(props: Mapping[str, Any]) -> Settings:
    monitor_address = props.get("monitor_address")
    return Settings(
        condition=props.get("condition") or ENABLED,
        type=props.get("type") or PRIMARY,
        weight=props.get("weight") or 1,
        monitor_address=monitor_address and canonical(monitor_address),
        monitor_port=props.get("monitor_port"),
    )
