"""MAAS keeps a name's addresses apart from its other records, and reserves each of them."""

import re
from typing import Any

from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects.directory import DOMAIN, Directory
from heat_plugins.maas.objects.fields import Values

TYPES = ("A", "AAAA", "CNAME", "MX", "NS", "SRV", "SSHFP", "TXT")
_USER_RESERVED = 4


def rrtype(text: str) -> str:
    if text not in TYPES:
        raise ValueError(f"{text!r} is not one of {', '.join(TYPES)}")
    return "A" if text == "AAAA" else text


def vet_host(where: str, name: str) -> None:
    """MAAS gives addresses only to a name of one label. Other records can have any name."""
    if not re.fullmatch(r"[@*]|[A-Za-z0-9]([A-Za-z0-9-]{0,62}[A-Za-z0-9])?", name):
        advice = "; make what follows the first dot a Domain" if "." in name else ""
        raise InvalidProperty(
            where,
            f"MAAS cannot give addresses to {name!r}: within its domain the name must be @, * or "
            f"one label of letters, digits and inner hyphens{advice}",
        )


def is_kms_name(name: Record) -> bool:
    """MAAS adds this to domains for ``windows_kms_host``, and leaves it when that is unset."""
    return (
        name["fqdn"].startswith("_vlmcs._tcp.")
        and not name["ip_addresses"]
        and all(
            each["rrtype"] == "SRV" and each["rrdata"].startswith("0 0 1688 ")
            for each in name["resource_records"]
        )
    )


def place(directory: Directory, values: Values) -> Values:
    """The name, the domain's id and the fqdn, from either way of giving them."""
    domains = directory.listed("domains")
    if "fqdn" in values:
        fqdn = f".{values['fqdn']}"
        within = [each for each in domains if fqdn.lower().endswith(f".{each['name'].lower()}")]
        if not within:
            raise InvalidProperty("fqdn", f"MAAS has no domain that {values['fqdn']} is in")
        domain = max(within, key=lambda each: len(each["name"]))
        name = fqdn[1 : -len(domain["name"]) - 1] or "@"
    else:
        [default] = [str(each["id"]) for each in domains if each["is_default"]]
        name, domain = values["name"], DOMAIN.find(directory, values.get("domain", default))
    fqdn = domain["name"] if name == "@" else f"{name}.{domain['name']}"
    return {"name": name, "domain": str(domain["id"]), "fqdn": fqdn}


def address_records(names: list[Record]) -> list[Record]:
    """Those of the DNS resources that have addresses, in the shape of the other records."""
    records = [
        {
            "id": name["id"],
            "fqdn": name["fqdn"],
            "rrtype": "A",
            "ttl": name["address_ttl"],
            "ip_addresses": [each["ip"] for each in name["ip_addresses"] or [] if each["ip"]],
        }
        for name in names
    ]
    return [record for record in records if record["ip_addresses"]]


def address_form(form: dict[str, Any]) -> dict[str, Any]:
    return {"ip_addresses": form.get("ip_addresses"), "address_ttl": form.get("ttl")}


def only_for_names(directory: Directory, address: str) -> bool:
    """Whether nobody has the address, or MAAS holds it only because another name has it."""
    return not _holders(directory, address) or address in _named(directory)


def release_unused(directory: Directory, addresses: list[str]) -> None:
    named = _named(directory) if addresses else set()
    for address in addresses:
        if address not in named and _is_bare(directory, address):
            try:
                directory.maas.post("ipaddresses", {"ip": address}, op="release")
            except RemoteError as error:
                # Another name's resource was quicker, or another user reserved it.
                if error.status != 400:
                    raise


def _is_bare(directory: Directory, address: str) -> bool:
    return any(
        each["alloc_type"] == _USER_RESERVED and not each["interface_set"]
        for each in _holders(directory, address)
    )


def _holders(directory: Directory, address: str) -> list[Record]:
    return directory.maas.get("ipaddresses", {"all": True, "ip": address})


def _named(directory: Directory) -> set[str]:
    records = address_records(directory.maas.get("dnsresources"))
    return {address for record in records for address in record["ip_addresses"]}
