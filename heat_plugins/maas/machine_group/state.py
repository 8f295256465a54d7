"""What is stored of one row. docs/develop/stored-data.md has the keys."""

import dataclasses
import hashlib
from typing import Any

from heat_plugins.core import marks
from heat_plugins.core.fleet import members
from heat_plugins.core.ledger import MemoryLedger
from heat_plugins.maas.api.models import Machine


@dataclasses.dataclass(frozen=True)
class RowState:
    #: Its place in the attributes, which it keeps wherever the row moves.
    index: int
    system_id: str | None = None
    #: What a row is matched by. ``bmc`` is a digest.
    pxe_mac: str | None = None
    bmc: str | None = None
    hostname: str | None = None
    #: The attributes list it. A later edit that fails does not take that back.
    ready: bool = False
    #: A plan has work for it, which is not done yet.
    due: bool = False
    #: Why the last work on it failed.
    failure: str | None = None
    #: The id of the operation that added the row.
    operation: int | None = None
    #: The ledger of its Enlistment, and of its interfaces.
    enlistment: dict[str, Any] | None = None
    #: After ``moved_from``: by resource, the operation that moved it from there, and the marks
    #: that its machine may have until ours is on it.
    origins: dict[str, int] | None = None
    former_marks: list[str] | None = None
    #: By resource of ``origins``, the index that it had there.
    former_indexes: dict[str, int] | None = None
    # For attributes.
    fqdn: str | None = None
    zone: str | None = None
    pool: str | None = None

    def __str__(self) -> str:
        return self.hostname or self.pxe_mac or f"member {self.index}"

    @property
    def is_named(self) -> bool:
        return True

    @property
    def ledger(self) -> MemoryLedger:
        """To read."""
        return MemoryLedger(self.enlistment)

    @property
    def enlisting(self) -> list[list[str | None]]:
        """The hostnames and MAC addresses of creates whose outcome is not stored."""
        return self.ledger.get("enlisting", [])

    def showing(self, machine: Machine) -> "RowState":
        shown = ("system_id", "hostname", "fqdn", "zone", "pool")
        return dataclasses.replace(self, **{key: getattr(machine, key) for key in shown})

    def as_marked(self, machine: Machine, mark: str) -> Machine:
        """Its machine, with this mark in place of one that it had before a move."""
        if marks.find(machine.description) not in (self.former_marks or ()):
            return machine
        return dataclasses.replace(machine, description=marks.embed(machine.description, mark))

    def without(self, *keys: str) -> "RowState":
        """Without these keys in its ledger."""
        kept = {key: value for key, value in (self.enlistment or {}).items() if key not in keys}
        return dataclasses.replace(self, enlistment=kept or None)

    @classmethod
    def load(cls, entries: dict[str, Any]) -> "RowState":
        names = [field.name for field in dataclasses.fields(cls)]
        return cls(**{name: entries[name] for name in names if name in entries})

    def dump(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if v is not None and v is not False}


Store = members.MemberStore[RowState]
Member = members.Member[RowState]


def bmc_digest(bmc: str | None) -> str | None:
    return bmc and hashlib.sha256(bmc.encode(errors="replace")).hexdigest()[:16]
