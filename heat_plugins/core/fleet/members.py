"""The members of a resource, kept in several resource data values and written in batches."""

import collections
import dataclasses
import functools
import threading
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from typing_extensions import Self

from heat_plugins.core import ledger
from heat_plugins.core.steps import Steps

PREFIX = ledger.MEMBERS_PREFIX
MEMBERS_PER_SHARD = 50
#: A change to one member writes its whole shard again, so a full one is halved above this many
#: bytes. Named members are spared that: without ``wide_rows``, Heat reads the properties once for
#: each shard, and those hold every name.
USUAL_SHARD = 12_000
#: Any shard above this many bytes is split.
LARGEST_SHARD = 28_000
#: An engine keeps the decoded members of so many resources.
RESOURCES_KEPT = 8


class State(Protocol):
    """A frozen dataclass: what is stored of one member.

    It may have a method ``succeeding(before)``, which amends each change.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def index(self) -> int: ...

    @property
    def is_named(self) -> bool:
        """Whether the resource's properties list this member."""

    @classmethod
    def load(cls, entries: dict[str, Any]) -> Self: ...

    def dump(self) -> dict[str, Any]: ...


S = TypeVar("S", bound=State)
#: By shard: its text, and the states in that by key.
Loaded = dict[int, tuple[str, dict[int, S]]]


@functools.lru_cache(maxsize=RESOURCES_KEPT)
def loaded_for(resource_uuid: str | None, kind: type[S]) -> Loaded[S]:
    """Heat makes a new copy of a resource for each call, and the copies share this."""
    return {}


class Member(Generic[S]):
    """One entry of the store. It is also a ledger, whose keys are the fields of its state."""

    def __init__(self, store: "MemberStore[S]", key: int, shard: int, state: S) -> None:
        self._store = store
        self.key = key
        self.shard = shard
        #: Replaced, never changed, so that a flush sees one consistent version.
        self.state = state
        self._dumped: tuple[S, dict[str, Any]] | None = None

    def __str__(self) -> str:
        return str(self.state)

    def dump(self) -> dict[str, Any]:
        """A shard is written whole, though most of its members are as they were."""
        if self._dumped is None or self._dumped[0] is not self.state:
            self._dumped = (state := self.state), state.dump()
        return self._dumped[1]

    def get(self, key: str, default: Any = None) -> Any:
        value = getattr(self.state, key)
        return default if value is None else value

    def note(self, **changes: Any) -> None:
        """Have the changes written with the next batch, without waiting for it."""
        if any(getattr(self.state, key) != value for key, value in changes.items()):
            self.replace(dataclasses.replace(self.state, **changes))

    def replace(self, state: S) -> None:
        if state != self.state:
            succeeding = getattr(state, "succeeding", None)
            self.state = succeeding(self.state) if succeeding else state
            self._store.touch(self)

    def save(self, **changes: Any) -> Steps[None]:
        self.note(**changes)
        yield from self._store.flushed()


class MemberStore(Generic[S]):
    """Any thread may change it; only Heat's may load or flush it."""

    def __init__(
        self, store: ledger.DataStore, kind: type[S], loaded: Loaded[S] | None = None
    ) -> None:
        """``loaded`` saves the next store of the same data from reading unchanged shards again."""
        self._store = store
        self.kind = kind
        self._lock = threading.Lock()
        self._members: dict[int, Member[S]] = {}
        self._shards: dict[int, dict[int, Member[S]]] = collections.defaultdict(dict)
        self._dirty: set[int] = set()
        self._changed = self._written = 0
        loaded = {} if loaded is None else loaded
        for shard, text in _shards(store.data()):
            if (known := loaded.get(shard)) is None or known[0] != text:
                states = {key: kind.load(it) for key, it in _entries_of(text)}
                known = loaded[shard] = text, states
            for key, state in known[1].items():
                # A crash during a split leaves two copies; members only move to higher shards.
                if stale := self._members.get(key):
                    self._unlist(stale)
                self._list(Member(self, key, shard, state))
        self._last_key = max(self._members, default=0)

    @property
    def members(self) -> list[Member[S]]:
        with self._lock:
            return sorted(
                self._members.values(), key=lambda member: (member.state.index, member.key)
            )

    def __getitem__(self, key: int) -> Member[S]:
        return self._members[key]

    def add(self, state: S) -> Member[S]:
        with self._lock:
            shard = max(self._shards, default=0)
            shard += len(self._shards[shard]) >= MEMBERS_PER_SHARD
            self._last_key += 1
            member = Member(self, self._last_key, shard, state)
            self._list(member)
        self.touch(member)
        return member

    def remove(self, member: Member[S]) -> None:
        with self._lock:
            if member.key in self._members:
                self._unlist(member)

    def touch(self, member: Member[S]) -> None:
        with self._lock:
            self._dirty.add(member.shard)
            self._changed += 1

    def flushed(self) -> Steps[None]:
        """Resumes once all changes made so far are in the database."""
        if (needed := self._changed) > self._written:
            yield lambda: self._written >= needed

    def flush(self) -> bool:
        """Write what has changed; False if nothing has."""
        with self._lock:
            changed, dirty, self._dirty = self._changed, self._dirty, set()
            texts: dict[int, str | None] = {}
            for shard in dirty:
                self._encode(shard, texts)
        try:
            for shard in sorted(texts, reverse=True):
                if (text := texts[shard]) is None:
                    self._store.data_delete(f"{PREFIX}{shard}")
                else:
                    self._store.data_set(f"{PREFIX}{shard}", text)
        except Exception:
            with self._lock:
                self._dirty |= texts.keys()
            raise
        self._written = changed
        return bool(texts)

    def _encode(self, shard: int, texts: dict[int, str | None]) -> None:
        members = list(self._shards[shard].values())
        text = ledger.as_text({"members": {str(member.key): member.dump() for member in members}})
        counted = sum(not member.state.is_named for member in members)
        limit = USUAL_SHARD if counted > MEMBERS_PER_SHARD / 2 else LARGEST_SHARD
        if len(members) > 1 and len(text) > limit:
            fresh = max(self._shards) + 1
            for member in members[len(members) // 2 :]:
                del self._shards[shard][member.key]
                member.shard = fresh
                self._list(member)
            self._encode(fresh, texts)
            self._encode(shard, texts)
        else:
            texts[shard] = ledger.within_limit(text) if members else None

    def _list(self, member: Member[S]) -> None:
        self._members[member.key] = self._shards[member.shard][member.key] = member

    def _unlist(self, member: Member[S]) -> None:
        del self._members[member.key], self._shards[member.shard][member.key]
        self._dirty.add(member.shard)
        self._changed += 1


def states_in(data: Mapping[str, str], kind: type[S]) -> list[S]:
    """The members in another resource's data."""
    return list({key: kind.load(entries) for key, entries in _entries(data)}.values())


def entries_in(data: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """What is stored of each member in another resource's data, whatever its type."""
    return (entries for _, entries in _entries(data))


def _entries(data: Mapping[str, str]) -> Iterator[tuple[int, dict[str, Any]]]:
    return (each for _, text in _shards(data) for each in _entries_of(text))


def _shards(data: Mapping[str, str]) -> list[tuple[int, str]]:
    """Each one's number and text, from the lowest up."""
    return sorted((int(k.removeprefix(PREFIX)), v) for k, v in data.items() if k.startswith(PREFIX))


def _entries_of(shard: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each member's key and entries."""
    return ((int(key), entries) for key, entries in ledger.decode(shard)["members"].items())
