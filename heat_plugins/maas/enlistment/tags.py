"""Putting tags on one machine, and making the tags that MAAS does not have yet.

A tag made here is shared by whoever lists it, and goes with the last machine that carries it.
Its comment names one carrier, and only that one looks for others when it leaves: if each did,
deleting a fleet would list the fleet once for every machine.
"""

import re
from collections.abc import Collection, Iterable
from typing import Any

from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.steps import Steps
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine

_COMMENT = "Made by heat-plugins, and kept while a machine such as {} has it"


def vet(tags: Iterable[Any] | None) -> None:
    for tag in tags or []:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", tag or ""):
            raise InvalidProperty("tags", f"{tag!r} must be ASCII letters, digits, '-' and '_'")


def reconcile(
    maas: Maas, machine: Machine, wanted: list[str], ledger: Ledger, taking_over: bool
) -> Steps[None]:
    """The ledger key ``tags`` lists those that are ours to remove."""
    yield from drop(maas, machine.system_id, ledger, but=wanted)
    present = set(machine.tags)
    # A take-over that fails leaves the machine the tags that it came with.
    theirs = present - set(ledger.get("tags", [])) if taking_over else set()
    yield from ledger.save(tags=sorted(set(wanted) - theirs) or None)
    for tag in sorted(set(wanted) - present):
        _add(maas, machine.system_id, tag)


def drop(
    maas: Maas, system_id: str | None, ledger: Ledger, but: Collection[str] = ()
) -> Steps[None]:
    """Also for a machine that has been deleted."""
    ours = ledger.get("tags", [])
    for tag in ours:
        if system_id and tag not in but:
            _remove(maas, system_id, tag)
    yield from ledger.save(tags=[tag for tag in ours if tag in but] or None)


def _add(maas: Maas, system_id: str, tag: str) -> None:
    try:
        maas.post(("tags", tag), {"add": system_id}, op="update_nodes")
        return
    except RemoteError as error:
        if not error.gone:
            raise
    try:
        maas.post("tags", {"name": tag, "comment": _COMMENT.format(system_id)})
    except RemoteError as error:
        if "already exists" not in error.detail:
            raise
    maas.post(("tags", tag), {"add": system_id}, op="update_nodes")


def _remove(maas: Maas, system_id: str, tag: str) -> None:
    route = ("tags", tag)
    try:
        record = maas.get(route)
        maas.post(route, {"remove": system_id}, op="update_nodes")
        edited = record.get("definition") or record.get("kernel_opts")
        if edited or record.get("comment") != _COMMENT.format(system_id):
            return
        if carriers := [node["system_id"] for node in maas.get(route, op="nodes")]:
            # System ids are random, so this one is no likelier than another to leave next.
            maas.put(route, {"comment": _COMMENT.format(min(carriers))})
        else:
            maas.delete(route)
    except RemoteError as error:
        if not error.gone:
            raise
