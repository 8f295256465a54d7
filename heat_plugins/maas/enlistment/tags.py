"""Putting tags on one machine, and making the tags that MAAS does not have yet.

A tag made here is shared by whoever lists it, and goes with the last machine that carries it.
Its comment names one carrier, and only that one looks for others when it leaves: if each did,
deleting a fleet would list the fleet once for every machine.
"""

import re
from collections.abc import Iterable
from typing import Any

from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.maas.api.client import Maas

_COMMENT = "Made by heat-plugins, and kept while a machine such as {} has it"


def vet(tags: Iterable[Any] | None) -> None:
    for tag in tags or []:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", tag or ""):
            raise InvalidProperty("tags", f"{tag!r} must be ASCII letters, digits, '-' and '_'")


def add(maas: Maas, system_id: str, tag: str) -> None:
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


def remove(maas: Maas, system_id: str, tag: str) -> None:
    """Also for a machine that has been deleted."""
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
