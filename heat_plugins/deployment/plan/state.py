"""What is stored of one member. docs/develop/stored-data.md has the keys."""

import dataclasses
import enum
import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from typing_extensions import Self

from heat_plugins.core import clock
from heat_plugins.core.fleet import members
from heat_plugins.core.status import Health

#: The index of a machine that carries our mark and has no place in the group.
UNLISTED = -1

#: A short digest of each property that only an install can change.
Revision = dict[str, str]


class _Stored(enum.Enum):
    """Each value names the stored keys that are true for it. The first that fits is meant.

    A tuple of keys would not do: Python 3.11.2, as in Debian 12, loses an empty one.
    """

    @classmethod
    def load(cls, entries: dict[str, Any]) -> Self:
        return next(each for each, keys in _choices(cls) if all(map(entries.get, keys)))


@functools.cache
def _choices(kind: Any) -> list[tuple[Any, list[str]]]:
    """Going through an enum is slow, and a large group does it for every member."""
    return [(each, each.value.split()) for each in kind]


class Ownership(_Stored):
    #: Adopted, and a take-over may have put our annotations on it.
    TAKING_OVER = "adopted found"
    #: Only used, and never written to.
    ADOPTED = "adopted"
    #: Ours by its annotations, and still with the install that it came with.
    TAKEN_OVER = "found taken"
    #: Ours by its annotations, as its ``agent_name`` is another resource's or was erased.
    ANNOTATED = "taken"
    #: Ours by its ``agent_name``.
    ALLOCATED = ""


class Stage(_Stored):
    """The last turn that we gave the member. With MAAS's status it makes the phase."""

    RELEASING = "releasing"
    #: The release has ended, and no install has begun since.
    RELEASED = "vacated"
    IN_SERVICE = "complete"
    DRAINING = "draining"
    PREPARING = ""


class Signal(_Stored):
    RECEIVED = "ready"
    #: It said FAILURE, or did not come within ``ready_timeout``.
    FAILED = "unready"
    AWAITED = ""


class Clearance(_Stored):
    """How far ``before_release`` has got."""

    GIVEN = "cleared"
    AWAITED = "unapproved"
    NONE = ""


class Sent(NamedTuple):
    """A deploy or release, saved just before it is sent."""

    op: str
    time: float


@dataclasses.dataclass(frozen=True, slots=True)
class MemberState:
    index: int
    #: Empty until a machine is picked.
    system_id: str = ""
    #: What the template calls the machine.
    name: str | None = None
    #: Its MAAS user.
    owner: str | None = None
    ownership: Ownership = Ownership.ALLOCATED
    stage: Stage = Stage.PREPARING
    signal: Signal = Signal.AWAITED
    #: It has been in service, under this install or an earlier one.
    served: bool = False
    #: ``mark unhealthy`` has asked for a reinstall.
    repair: bool = False
    revision: Revision | None = None
    #: MAAS's id for the install, and the id of the operation that installed it or took it over.
    installation: int | None = None
    operation: int | None = None
    #: The name of this install's signal.
    nonce: str | None = None
    sent: Sent | None = None
    #: The name of this install's work for Heat's agent, and its software configs by digest.
    agent: str | None = None
    configs: dict[str, Any] | None = None
    #: The identities of the configs that are past their CREATE, and what the last run printed.
    configured: list[str] | None = None
    printed: dict[str, Any] | None = None
    #: The container that this install uses, if it is not the resource's own.
    inbox: str | None = None
    #: After ``moved_from``: by resource, the operation that moved it from there, and the marks
    #: that its machine may have until ours is on it.
    origins: dict[str, int] | None = None
    former_marks: list[str] | None = None
    #: By resource of ``origins``, the index that it had there with this install.
    former_indexes: dict[str, int] | None = None
    #: The token of its wait in ``before_release``.
    gate: str | None = None
    clearance: Clearance = Clearance.NONE
    #: The id of the request that last rebooted this install.
    rebooted: int | None = None
    #: The step that the last request has for it, until that is done.
    asked: str | None = None
    #: It is to be released for a reinstall, or has been, and the next install has not begun.
    returning: bool = False
    #: It has the place of a machine that failed, and has yet to work.
    after_failure: bool = False
    #: Why it is to be marked broken once it is released.
    broken: str | None = None
    #: The annotations that a take-over wrote over.
    found_annotations: dict[str, str] | None = None
    #: How to put its interfaces back, and its nodes by balancer.
    network: dict[str, Any] | None = None
    balancers: dict[str, Any] | None = None
    #: Why `members hold` has set it aside.
    held: str | None = None
    #: It has left its balancers for a hold, and has yet to join them again.
    withdrawn: bool = False
    #: It has no place, and waits to be released until its BMC answers.
    aside: bool = False
    #: When we powered it on, until it has shown that it is back.
    booting: int | None = None
    #: When it last failed to come into service by a fault of its own.
    failed_at: int | None = None
    #: A project that has only ``project_pools`` installed it, so it is erased when it leaves.
    lent: bool = False
    #: We aborted its erase so that it stayed ours, and the next release must erase it.
    erase_owed: bool = False
    #: As they were last observed. No decision uses them without observing again.
    health: str | None = None
    health_reason: str | None = None
    power_state: str | None = None
    # For attributes.
    hostname: str | None = None
    fqdn: str | None = None
    status: str | None = None
    ip_addresses: list[str] | None = None
    first_address: str | None = None
    interfaces: list[Any] | None = None
    zone: str | None = None
    mac_address: str | None = None
    distro_series: str | None = None
    signal_data: Any = None
    #: When its phase last changed, as far as that is stored.
    since: int | None = None

    def __str__(self) -> str:
        return self.hostname or self.name or f"member {self.index}"

    @property
    def is_named(self) -> bool:
        return self.name is not None

    @property
    def names(self) -> set[str]:
        """In lower case, as they were when it was last read."""
        names = self.name, self.mac_address, self.fqdn, self.hostname, self.system_id
        return {name.lower() for name in names if name}

    @property
    def in_service(self) -> bool:
        """It fills its place, and attributes list it."""
        return self.stage is Stage.IN_SERVICE

    @property
    def is_held(self) -> bool:
        return self.held is not None

    @property
    def takes_traffic(self) -> bool:
        return self.in_service and not (self.held or self.withdrawn)

    @property
    def adopted(self) -> bool:
        return self.ownership in (Ownership.ADOPTED, Ownership.TAKING_OVER)

    @property
    def installed_by(self) -> int | None:
        """The operation that installed it, unless it came with an install of someone else's."""
        return None if self.ownership is Ownership.TAKEN_OVER else self.operation

    @property
    def configs_in_order(self) -> dict[str, Any]:
        return dict(sorted((self.configs or {}).items(), key=lambda it: it[1].get("position", 0)))

    @property
    def has_old_addresses(self) -> bool:
        """Whether a config last ran with addresses that have changed since."""
        return any(entry.get("outdated") for entry in (self.configs or {}).values())

    @property
    def is_configuring(self) -> bool:
        return bool(self.configs and any("outputs" not in it for it in self.configs.values()))

    @property
    def may_be_free(self) -> bool:
        """Between its release and its next allocation, its machine looks like any other."""
        return self.stage in (Stage.RELEASING, Stage.RELEASED)

    def succeeding(self, before: "MemberState") -> "MemberState":
        changes: dict[str, Any] = {}
        if any(getattr(self, name) != getattr(before, name) for name in _OF_THE_PHASE):
            changes["since"] = round(clock.now())
        is_back = self.in_service and not before.in_service
        is_back |= (before.power_state, self.power_state) == ("off", "on")
        is_old = self.health == Health.UNHEALTHY and self.health_reason == before.health_reason
        if is_back and is_old:
            # That was observed before it was installed, rebooted or powered on.
            changes |= {"health": None, "health_reason": None}
        return dataclasses.replace(self, **changes) if changes else self

    @classmethod
    def load(cls, entries: dict[str, Any]) -> "MemberState":
        values = {name: entries[key] for name, key in _KEYS.items() if key in entries}
        values |= {name: kind.load(entries) for name, kind in _ENUMS.items()}
        if "sent" in values:
            values["sent"] = Sent(*values["sent"])
        return cls(**values)

    def dump(self) -> dict[str, Any]:
        values = ((key, getattr(self, name)) for name, key in _KEYS.items())
        entries = {k: v for k, v in values if v is not None and v is not False and v != ""}
        if self.signal_data is not None:
            entries["signal_data"] = self.signal_data
        return entries | {key: True for name in _ENUMS for key in getattr(self, name).value.split()}


_OF_THE_PHASE = (
    *("stage", "signal", "status", "clearance", "is_configuring"),
    *("is_held", "withdrawn", "aside"),
)
_ENUMS: dict[str, type[_Stored]] = {
    "ownership": Ownership,
    "stage": Stage,
    "signal": Signal,
    "clearance": Clearance,
}
_KEYS = {
    field.name: field.name for field in dataclasses.fields(MemberState) if field.name not in _ENUMS
} | {"system_id": "id", "repair": "forced", "revision": "installed"}

#: The changes to a state whose machine has been released: nothing of its install is left.
RELEASED: dict[str, Any] = {
    "stage": Stage.RELEASED,
    "ownership": Ownership.ALLOCATED,
    "signal": Signal.AWAITED,
    "clearance": Clearance.NONE,
    **dict.fromkeys(("repair", "withdrawn"), False),
    **dict.fromkeys(("booting", "failed_at")),
    **dict.fromkeys(("agent", "configs", "configured", "printed")),
    **dict.fromkeys(("gate", "signal_data", "rebooted")),
    **dict.fromkeys(("revision", "installation", "nonce", "sent", "found_annotations")),
    **dict.fromkeys(("inbox", "former_marks", "former_indexes")),
}

Member = members.Member[MemberState]
Store = members.MemberStore[MemberState]


def places_among(states: Iterable[MemberState]) -> list[MemberState]:
    """For each place, the member that stands for it: one in service, else the newest."""
    best: dict[int, MemberState] = {}
    for state in states:
        other = best.get(state.index)
        outranked = other and other.in_service and not state.in_service
        if state.system_id and state.index != UNLISTED and not (outranked or state.aside):
            best[state.index] = state
    return list(best.values())


def going_by(name: str, states: Sequence[MemberState]) -> list[MemberState]:
    """By the names that are stored, which is all that there is of a machine that MAAS has lost."""
    return [state for state in states if name.lower() in state.names]
