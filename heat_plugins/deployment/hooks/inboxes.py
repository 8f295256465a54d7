"""Containers that outlive their resource. An agent polls the same one for as long as its install
lasts, whichever resource holds the machine by then.

The last resource to use such a container removes it. Each says that it has stopped before it asks
about the others, so of two that stop together at least one sees that.
"""

from collections.abc import Collection, Iterable
from typing import Any

from heat_plugins.core import ledger
from heat_plugins.core.engine import database
from heat_plugins.core.errors import NotConfigured, RemoteError, unless_gone
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import agent
from heat_plugins.deployment.plan.identity import Identity
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.provenance import Provenance
from heat_plugins.swift import access, inbox

#: Lists of containers: those that it is ``using``, those of them that a take-over ``found``, and
#: those that it is ``dropping``.
KEY = "heat_plugins.inboxes"


def own(resource: Any) -> str:
    return resource.ledger.get("inbox") or inbox.container_for(resource.mark)


def share(data: ledger.DataStore, containers: Iterable[str | None], *, found: bool = False) -> None:
    if names := set(filter(None, containers)):
        notes = ledger.ResourceLedger(data, KEY)
        keys = ["using", *["found"] * found]
        notes.put(**{key: sorted(names.union(notes.get(key, ()))) for key in keys})


def reachable(resource: Any, machines: Iterable[Machine]) -> frozenset[str]:
    """The containers that these machines' agents poll, if this project still has them."""
    ours = (it for it in machines if Provenance.on(it).project == resource.stack.tenant_id)
    identities = (Identity.parse(machine.annotations) for machine in ours)
    found = set()
    for name in {it.inbox for it in identities if it.agent and it.inbox}:
        try:
            access.store_for(resource).container(name)
            found.add(name)
        except NotConfigured:
            break
        except RemoteError as error:
            if not error.gone:
                raise
    return frozenset(found)


def drop(
    resource: Any, *, needed: Collection[str | None], kept: Collection[str | None]
) -> Steps[None]:
    """Stop using all but the ``needed``. Machines that leave us running poll the ``kept``."""
    notes = ledger.ResourceLedger(resource, KEY)
    known = {*notes.get("using", ()), *notes.get("dropping", ()), resource.ledger.get("inbox")}
    if not (unused := sorted(it for it in known if it and it not in needed)):
        return
    used_by_others: set[str] = set()
    if is_shared := KEY in resource.data():
        notes.put(using=[it for it in notes.get("using", ()) if it in needed], dropping=unused)
        for data in database.data_in_project(resource.stack.tenant_id, KEY).values():
            used_by_others.update(ledger.decode(data.get(KEY)).get("using", ()))
    for name in unused:
        box = inbox.Inbox(access.store_for(resource), name)
        if name in used_by_others or (name in kept and name != own(resource)):
            continue
        with unless_gone():
            # Machines that nobody has taken over yet may poll it too.
            if not (name in notes.get("found", ()) and any(map(agent.is_work, box.arrivals()))):
                yield from box.remove()
    if is_shared:
        notes.put(dropping=None, found=[it for it in notes.get("found", ()) if it in needed])
