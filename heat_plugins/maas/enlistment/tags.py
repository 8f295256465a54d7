"""Putting tags on one machine, and making the tags that MAAS does not have yet.

A tag made here is shared by whoever lists it, and goes with the last machine that carries it.
Its comment names one carrier, and only that one looks for others when it leaves: if each did,
deleting a fleet would list the fleet once for every machine.
"""

import collections
import dataclasses
import math
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from heat_plugins.core.errors import InvalidProperty, RemoteError, unless_gone
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.poller import Poller, Waiter
from heat_plugins.core.steps import Steps
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine

#: How the comment of a tag that was made here begins.
MADE_HERE = "Made by heat-plugins"
_COMMENT = MADE_HERE + ", and kept while a machine such as {} has it"
#: Seconds for which a batch collects machines.
BATCH_SECONDS = 2.0

#: Adds a tag to these machines, or removes it.
_Edit = Callable[[Maas, list[str], str], None]


@dataclasses.dataclass(eq=False)
class _Request(Waiter):
    edit: _Edit
    system_id: str
    tags: list[str]


class Batch(Poller[_Request]):
    """Makes one request for a tag, for all the machines of a group that are waiting for it."""

    def __init__(self, maas: Maas) -> None:
        super().__init__()
        self._maas = maas

    def ask(self, waiters: list[_Request]) -> float:
        by_tag = collections.defaultdict(list)
        for waiter in waiters:
            for tag in waiter.tags:
                by_tag[waiter.edit, tag].append(waiter)
        for (edit, tag), asking in by_tag.items():
            try:
                for chunk in machines.chunks([waiter.system_id for waiter in asking]):
                    edit(self._maas, chunk, tag)
            except RemoteError as error:
                for waiter in asking:
                    waiter.fail(error)
        for waiter in waiters:
            waiter.done = True
        return BATCH_SECONDS


def vet(tags: Iterable[Any] | None) -> None:
    for tag in tags or []:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", tag or ""):
            raise InvalidProperty("tags", f"{tag!r} must be ASCII letters, digits, '-' and '_'")


def reconcile(
    maas: Maas,
    machine: Machine,
    wanted: list[str],
    ledger: Ledger,
    taking_over: bool,
    batch: Batch | None,
) -> Steps[None]:
    """The ledger key ``tags`` lists those that are ours to remove."""
    yield from drop(maas, machine.system_id, ledger, but=wanted, batch=batch)
    present = set(machine.tags)
    # A take-over that fails leaves the machine the tags that it came with.
    theirs = present - set(ledger.get("tags", [])) if taking_over else set()
    yield from ledger.save(tags=sorted(set(wanted) - theirs) or None)
    yield from _send(maas, _Request(_add, machine.system_id, sorted(set(wanted) - present)), batch)


def drop(
    maas: Maas,
    system_id: str | None,
    ledger: Ledger,
    but: Collection[str] = (),
    batch: Batch | None = None,
) -> Steps[None]:
    """Also for a machine that has been deleted."""
    ours = ledger.get("tags", [])
    if system_id:
        dropped = [tag for tag in ours if tag not in but]
        yield from _send(maas, _Request(_remove, system_id, dropped), batch)
    yield from ledger.save(tags=[tag for tag in ours if tag in but] or None)


def _send(maas: Maas, request: _Request, batch: Batch | None) -> Steps[None]:
    if batch is None:
        for tag in request.tags:
            request.edit(maas, [request.system_id], tag)
    elif request.tags:
        yield from batch.wait(request, math.inf, BATCH_SECONDS)


def _add(maas: Maas, system_ids: list[str], tag: str) -> None:
    with unless_gone():
        maas.post(("tags", tag), {"add": system_ids}, op="update_nodes")
        return
    try:
        maas.post("tags", {"name": tag, "comment": _COMMENT.format(system_ids[0])})
    except RemoteError as error:
        if "already exists" not in error.detail:
            raise
    maas.post(("tags", tag), {"add": system_ids}, op="update_nodes")


def _remove(maas: Maas, system_ids: list[str], tag: str) -> None:
    route = ("tags", tag)
    with unless_gone():
        record = maas.get(route)
        maas.post(route, {"remove": system_ids}, op="update_nodes")
        edited = record.get("definition") or record.get("kernel_opts")
        if edited or record.get("comment") not in map(_COMMENT.format, system_ids):
            return
        if carriers := [node["system_id"] for node in maas.get(route, op="nodes")]:
            # System ids are random, so this one is no likelier than another to leave next.
            maas.put(route, {"comment": _COMMENT.format(min(carriers))})
        else:
            maas.delete(route)
