"""Pools and subnets by name."""

import re
from typing import Any

from heat_plugins.core import neutron
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.loadbalancer.octavia.session import Session, fault

#: Stands for a pool that was named and is not there. No pool has this id.
NO_POOL = "00000000-0000-0000-0000-000000000000"


def pool_id(session: Session, reference: str, *, missing_ok: bool = False) -> str:
    if is_id(reference):
        return reference.lower()
    found = _pools_named(session, reference)
    return NO_POOL if missing_ok and not found else _only(found, "pool", reference)


def subnet_id(resource: Any, reference: str) -> str:
    if is_id(reference):
        return reference.lower()
    listed = neutron.Client(neutron.session_of(resource)).listed("subnets", name=reference)
    return _only(_ids(listed, reference), "subnet", reference)


def is_id(reference: str) -> bool:
    return (
        re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", reference) is not None
    )


def _pools_named(session: Session, name: str) -> list[str]:
    reply = session.request("GET", "/lbaas/pools", params={"name": name, "fields": ["id", "name"]})
    if not reply.ok:
        raise reply.error(fault(reply))
    try:
        return _ids(reply.json()["pools"], name)
    except (KeyError, TypeError):
        raise reply.garbled() from None


def _ids(listed: list[dict[str, Any]], name: str) -> list[str]:
    """An operator can turn a service's filters off, and MySQL's ignore case."""
    return [each["id"] for each in listed if each["name"] == name]


def _only(found: list[str], kind: str, name: str) -> str:
    if not found:
        raise InvalidProperty(kind, f"there is no {kind} named {name!r}")
    if len(found) > 1:
        raise InvalidProperty(kind, f"{len(found)} {kind}s are named {name!r}; give the id")
    return found[0]
