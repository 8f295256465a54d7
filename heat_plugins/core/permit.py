"""A permit: the machines that one operation may wipe. Without one, nothing is wiped."""

import dataclasses
import json
import secrets
from collections.abc import Iterable

from heat_plugins.core.errors import PluginError

_UNPLANNED = "the plan that was agreed to does not wipe it", "plan again, and agree to that plan"


class NoPermit(PluginError):
    """The operation may not wipe this machine."""


@dataclasses.dataclass(frozen=True)
class Permit:
    #: By system id. None stands for whatever the user's own edit asks for.
    machines: frozenset[str] | None = frozenset()
    #: What these operations have installed holds nobody's data, and may be wiped too.
    operations: frozenset[int] = frozenset()
    #: For a refusal: why other machines may not be wiped, and what the user can do.
    why: str = "nobody has asked for that"
    remedy: str = ""

    def covers(self, system_id: str, made_by: int | None = None) -> bool:
        return self.machines is None or system_id in self.machines or made_by in self.operations

    def objection(self, machine: object) -> str:
        return f"there is no permit to wipe {machine}: {self.why}"

    def require(self, machine: object, system_id: str, made_by: int | None = None) -> None:
        """Call it at the request that releases, deletes, lays out storage or rebuilds."""
        if not self.covers(system_id, made_by):
            raise NoPermit("; ".join(filter(None, [self.objection(machine), self.remedy])))

    def with_own(self, *operations: int) -> "Permit":
        return dataclasses.replace(self, operations=self.operations.union(operations))

    @classmethod
    def for_plan(cls, system_ids: Iterable[str]) -> "Permit":
        return cls(frozenset(system_ids), frozenset(), *_UNPLANNED)

    def dump(self) -> str:
        """No two texts are alike, which tells a new permit from one that Heat has kept."""
        machines = None if self.machines is None else sorted(self.machines)
        entries = {"machines": machines, "operations": sorted(self.operations)}
        return json.dumps(entries | {"nonce": secrets.token_hex(8)})

    @classmethod
    def load(cls, text: str) -> "Permit":
        """A text that cannot be read permits nothing."""
        try:
            entries = json.loads(text)
            machines = entries["machines"]
            permit = EDIT if machines is None else cls.for_plan(machines)
            return permit.with_own(*entries.get("operations", ()))
        except (ValueError, TypeError, KeyError, RecursionError):
            return cls(why="the operation's permit cannot be read")


#: With Heat's own clients, the user's edit is the permit.
EDIT = Permit(None)
