"""The workload annotations that say which Heat resource holds a machine.

MAAS never returns ``agent_name`` and cannot set it on a deployed machine, so these are the
mark that people, ``machines orphans`` and ``TAKE_OVER`` can read. Release clears them.

They cost a request of their own, which waits until the installs have begun. Until then the comment
of the allocation promises them, in MAAS's events.
"""

import collections
import dataclasses
import re
import urllib.parse
from collections.abc import Iterable, Mapping

from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine, Record
from heat_plugins.maas.api.status import Status

PREFIX = "heat-"
#: It is set before ``protect`` locks a machine, and so tells that lock from a person's.
PROTECT = "heat-protect"
_PROMISE = "Allocated by Heat: "
#: An install logs about a hundred events after its allocation.
_EVENTS_SEARCHED = 1000
#: Types of event.
_ALLOCATION, _RELEASE = "User acquiring node", "User releasing node"
_BREAKAGES = ("User marking node broken", "Marking node broken")
PASSED_ON = "it was allocated again after it was marked broken, so its mark may be an old one"


@dataclasses.dataclass(frozen=True)
class Provenance:
    """Each field is the annotation ``heat-<field>``, with hyphens."""

    mark: str = ""
    #: Heat's public address, as ``endpoint_of`` gives it.
    endpoint: str = ""
    project: str = ""
    stack: str = ""
    stack_name: str = ""
    resource: str = ""
    deletion_policy: str = ""

    @classmethod
    def on(cls, machine: Machine) -> "Provenance":
        """Its ``mark`` is empty for a machine that no Heat resource has annotated."""
        return cls.parse(machine.promised or machine.annotations)

    @classmethod
    def parse(cls, annotations: Mapping[str, str]) -> "Provenance":
        names = [field.name for field in dataclasses.fields(cls)]
        return cls(**{name: annotations.get(_key(name), "") for name in names})

    def annotations(self) -> dict[str, str]:
        return {_key(name): value for name, value in dataclasses.asdict(self).items()}

    def promise(self) -> str:
        """The comment for an allocation."""
        return _PROMISE + urllib.parse.urlencode(self.annotations(), safe=":/")

    def __str__(self) -> str:
        return f"resource {self.resource} of stack {self.stack_name} ({self.stack})"


def with_promises(maas: Maas, found: Iterable[Machine]) -> list[Machine]:
    """The same machines. For those that Heat has yet to annotate, ``Provenance.on`` then works."""
    by_id = {machine.system_id: machine for machine in found}
    bare = [
        system_id
        for system_id, machine in by_id.items()
        if machine.owner and not any(key.startswith(PREFIX) for key in machine.annotations)
    ]
    # The usual answer is empty, as few other tools set an agent_name.
    for system_id in [it.system_id for it in machines.by_ids(maas, bare, not_agent_name="")]:
        if promised := _promised(maas, system_id):
            by_id[system_id] = dataclasses.replace(by_id[system_id], promised=promised)
    return list(by_id.values())


def _events(maas: Maas, system_id: str) -> list[Record]:
    """The newest first."""
    query = {"id": system_id, "level": "DEBUG", "limit": _EVENTS_SEARCHED}
    return maas.get("events", query, op="query")["events"]


def _promised(maas: Maas, system_id: str) -> dict[str, str] | None:
    events = _events(maas, system_id)
    newest = next((it["description"] for it in events if _PROMISE in it["description"]), "")
    promised = dict(urllib.parse.parse_qsl(newest.partition(_PROMISE)[2]))
    mark = Provenance.parse(promised).mark
    # Events outlive the allocation, and anyone can write a comment.
    return promised if mark and machines.select(maas, id=system_id, agent_name=mark) else None


def passed_on(maas: Maas, marked: Iterable[Machine]) -> set[str]:
    """The system ids of those whose annotations may be an earlier holder's.

    Marking a machine broken and then fixed can free it with no release, which leaves them on it.
    """
    by_mark = collections.defaultdict(list)
    for machine in marked:
        by_mark[Provenance.on(machine).mark].append(machine.system_id)
    return {
        machine.system_id
        for mark, system_ids in by_mark.items()
        for machine in machines.by_ids(maas, system_ids, not_agent_name=mark)
        if _was_broken_before_its_allocation(maas, machine)
    }


def _was_broken_before_its_allocation(maas: Maas, machine: Machine) -> bool:
    events = iter(_events(maas, machine.system_id))
    allocation = next((it["description"] for it in events if it["type"] == _ALLOCATION), "")
    if _PROMISE in allocation and machine.status is not Status.ALLOCATED:
        return False  # Heat replaces an earlier holder's annotations before it installs.
    changes = (it["type"] for it in events if it["type"] in (_ALLOCATION, _RELEASE, *_BREAKAGES))
    return next(changes, None) in _BREAKAGES


def is_protected(machine: Machine) -> bool:
    return PROTECT in machine.annotations


def is_locked_by_hand(machine: Machine) -> bool:
    return machine.locked and not is_protected(machine)


def endpoint_of(catalog_url: str) -> str:
    """One name for a Heat, whichever project's catalog the URL is from."""
    return re.sub(r"/v1(/[^/]*)?$", "", catalog_url.rstrip("/"))


def _key(field: str) -> str:
    return PREFIX + field.replace("_", "-")
