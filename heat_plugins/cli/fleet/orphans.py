"""Whether the stack that a machine's annotations name is gone. Only Heat can say so."""

import dataclasses
import re
from collections.abc import Iterable
from typing import Any

from keystoneauth1 import exceptions as keystone_errors
from oslo_utils import uuidutils

from heat_plugins.cli.fleet import listing
from heat_plugins.client import api
from heat_plugins.core import marks, retry
from heat_plugins.core.enums import StrEnum
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.provenance import PASSED_ON, Provenance, endpoint_of, passed_on


class State(StrEnum):
    UNMARKED = "unmarked"
    ELSEWHERE = "elsewhere"
    HELD = "held"
    ORPHAN = "orphan"
    RETAINED = "retained"
    #: A resource of that name exists, but seems to be a later one. Or the mark seems an old one.
    DOUBTFUL = "doubtful"
    UNKNOWN = "unknown"


@dataclasses.dataclass(frozen=True)
class Finding:
    machine: Machine
    state: State
    reason: str

    @property
    def releasable(self) -> bool:
        return self.state in (State.ORPHAN, State.RETAINED)


@dataclasses.dataclass(frozen=True)
class _Stack:
    """What Heat said. ``resources`` maps names to physical ids, for a stack at rest."""

    status: str | None = None
    resources: dict[str, str] | None = None
    #: Why Heat's answer, if there was one, proves nothing.
    doubt: str = ""


class Judge:
    """Asks Heat once about each stack, until ``forget``."""

    def __init__(self, heat: api.Heat) -> None:
        self._heat = heat
        self._address, self.endpoint = _addresses(heat)
        #: The caller's own.
        self.project = heat.adapter.get_project_id()
        self._stacks: dict[tuple[str, str], _Stack] = {}
        self._outage: RemoteError | None = None

    def forget(self) -> None:
        self._stacks.clear()
        self._outage = None

    def judge(self, machine: Machine) -> Finding:
        return Finding(machine, *self._state(machine, listing.holder(machine)))

    def judge_with(self, maas: Maas, found: Iterable[Machine]) -> list[Finding]:
        """Like ``judge``, but MAAS is also asked whether an orphan has had a holder since."""
        findings = list(map(self.judge, found))
        orphans = [it.machine for it in findings if it.releasable]
        doubtful = retry.read(lambda: passed_on(maas, orphans))
        return [
            Finding(it.machine, State.DOUBTFUL, PASSED_ON)
            if it.machine.system_id in doubtful
            else it
            for it in findings
        ]

    def _state(self, machine: Machine, held: Provenance) -> tuple[State, str]:
        if not held.mark:
            return State.UNMARKED, "it carries no Heat's mark"
        if held.endpoint != self.endpoint:
            return State.ELSEWHERE, f"it was marked by the Heat at {held.endpoint or 'no address'}"
        # After `stack adopt` the mark still names the first stack, so heat-stack is what counts.
        sound = marks.is_mark(held.mark) and uuidutils.is_uuid_like(held.stack) and held.resource
        if not (sound and re.fullmatch(r"[\w-]+", held.project, re.ASCII)):
            return State.UNKNOWN, "its heat-* annotations are incomplete or were edited"
        if (key := (held.project, held.stack)) not in self._stacks:
            self._stacks[key] = self._ask(*key)
        stack = self._stacks[key]
        if stack.doubt:
            return State.UNKNOWN, stack.doubt
        gone = State.RETAINED if held.deletion_policy == "Retain" else State.ORPHAN
        if stack.status is None:
            return gone, "its stack is gone"
        if stack.resources is not None:
            if held.resource not in stack.resources:
                return gone, "its stack no longer has the resource"
            # A Deployment's id is its machine's, and a group's is the uuid in its mark.
            own_ids = ("", machine.system_id, marks.resource_of(held.mark))
            if stack.resources[held.resource] not in own_ids:
                return State.DOUBTFUL, "a later resource seems to have taken the name"
        return State.HELD, f"it belongs to {held}, which is {stack.status}"

    def _ask(self, project: str, stack_id: str) -> _Stack:
        try:
            if self._outage:
                raise self._outage
            stack = self._heat.find(stack_id)
            if stack is None:
                return _Stack(doubt=self._blind_to(project))
            return _Stack(stack["stack_status"], self._resources(stack))
        except RemoteError as error:
            if error.transient and error.status != 500:
                self._outage = error
            return _Stack(doubt=str(error))

    def _resources(self, stack: dict[str, Any]) -> dict[str, str] | None:
        if not stack["stack_status"].endswith("_COMPLETE"):
            return None
        rows = self._heat.get(f"{api.path_of(stack)}/resources", "resources")
        return {row["resource_name"]: row["physical_resource_id"] for row in rows}

    def _blind_to(self, project: str) -> str:
        """Heat answers 404 for another project's live stack too, but 403 for its address."""
        try:
            self._heat.get(f"{self._address}/v1/{project}/stacks", "stacks", limit=1)
        except RemoteError as error:
            if error.status != 403:
                raise
            return f"you cannot see the stacks of project {project}"
        return ""


def _addresses(heat: api.Heat) -> tuple[str, str]:
    """Where requests go, and the name that the Heat there writes on machines."""
    adapter = heat.adapter
    catalog = api.catalog(adapter)
    if catalog is None or adapter.endpoint_override:
        # Nothing shows that an address given by hand leads to the catalog's Heat.
        address = endpoint_of(adapter.get_endpoint() or "")
        return address, address
    try:
        used = catalog.endpoint_data_for("orchestration", adapter.interface, adapter.region_name)
        public = catalog.url_for("orchestration", "public", used.region_name)
    except keystone_errors.CatalogException as error:
        raise PluginError(f"cannot tell which Heat this is: {error}") from None
    return endpoint_of(used.url), endpoint_of(public)
