"""Pools and subnets by name."""

import re
from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.loadbalancer.octavia.session import Session, fault

#: Stands for a pool that was named and is not there. No pool has this id.
NO_POOL = "00000000-0000-0000-0000-000000000000"


def pool_id(session: Session, reference: str, *, missing_ok: bool = False) -> str:
    if is_id(reference):
        return reference.lower()
    found = _named(session, "/lbaas/pools", reference)
    return NO_POOL if missing_ok and not found else _only(found, "pool", reference)


def subnet_id(resource: Any, reference: str) -> str:
    if is_id(reference):
        return reference.lower()
    session = Session.of(resource, "neutron", "network")
    return _only(_named(session, "/subnets", reference), "subnet", reference)


def is_id(reference: str) -> bool:
    return (
        re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", reference) is not None
    )


def _named(session: Session, path: str, name: str) -> list[str]:
    reply = session.request("GET", path, params={"name": name, "fields": ["id", "name"]})
    if not reply.ok:
        raise reply.error(fault(reply))
    try:
        # An operator can turn Octavia's filters off, and MySQL's ignore case.
        listed = reply.json()[path.rpartition("/")[2]]
        return [each["id"] for each in listed if each["name"] == name]
    except (KeyError, TypeError):
        raise reply.garbled() from None


def _only(found: list[str], kind: str, name: str) -> str:
    if not found:
        raise InvalidProperty(kind, f"there is no {kind} named {name!r}")
    if len(found) > 1:
        raise InvalidProperty(kind, f"{len(found)} {kind}s are named {name!r}; give the id")
    return found[0]
