"""MAC and IP addresses from a template, in MAAS's spelling. Each function raises ValueError."""

import ipaddress

from heat_plugins.maas.api import names


def mac(text: str) -> str:
    if found := names.as_mac(text):
        return found
    hint = "; put it in quotes, or YAML reads it as a number" if text.isdigit() else ""
    raise ValueError(f"{text!r} is not a MAC address{hint}")


def ip(text: str) -> str:
    try:
        # Python would take what follows a percent sign for an IPv6 scope.
        return str(ipaddress.ip_address(text.strip().replace("%", " ")))
    except ValueError:
        raise ValueError(f"{text!r} is not an IP address") from None
