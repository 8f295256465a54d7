"""The members of a fleet, kept in several resource data values and written in batches."""

import collections
import json
import threading
from typing import Any

from heat_plugins.core import ledger
from heat_plugins.core.steps import Steps

PREFIX = "heat_plugins.members."
MEMBERS_PER_SHARD = 50
#: A shard above this many bytes is split.
LARGEST_SHARD = 28_000
#: The index of a machine that is on the roster only to be given back.
STRAY = -1


class Member:
    """One machine's entry, and a ledger. docs/stored-data.md lists its keys."""

    def __init__(self, roster: "Roster", key: int, shard: int, entries: dict[str, Any]) -> None:
        self._roster = roster
        self.key = key
        self.shard = shard
        #: Replaced, never changed, so that a flush sees one consistent version.
        self.entries = entries

    def __str__(self) -> str:
        return self.get("hostname") or self.get("name") or f"member {self.index}"

    @property
    def index(self) -> int:
        return self.entries["index"]

    @property
    def system_id(self) -> str:
        """Empty until a machine is picked."""
        return self.entries.get("id", "")

    def get(self, key: str, default: Any = None) -> Any:
        return self.entries.get(key, default)

    def note(self, **changes: Any) -> None:
        """Have the changes written with the next batch, without waiting for it."""
        entries = ledger.merged(self.entries, changes)
        if entries != self.entries:
            self.entries = entries
            self._roster.touch(self)

    def save(self, **changes: Any) -> Steps[None]:
        self.note(**changes)
        yield from self._roster.flushed()


class Roster:
    """Any thread may change it; only Heat's may load or flush it."""

    def __init__(self, store: ledger.DataStore) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._members: dict[int, Member] = {}
        self._shards: dict[int, dict[int, Member]] = collections.defaultdict(dict)
        self._dirty: set[int] = set()
        self._changed = self._written = 0
        values = {k: v for k, v in store.data().items() if k.startswith(PREFIX)}
        for shard, text in sorted((int(k.removeprefix(PREFIX)), v) for k, v in values.items()):
            for key, entries in ledger.decode(text)["members"].items():
                # A crash during a split leaves two copies; members only move to higher shards.
                if stale := self._members.get(int(key)):
                    self._unlist(stale)
                self._list(Member(self, int(key), shard, entries))
        self._last_key = max(self._members, default=0)

    @property
    def members(self) -> list[Member]:
        with self._lock:
            return sorted(self._members.values(), key=lambda member: (member.index, member.key))

    def system_ids(self) -> set[str]:
        with self._lock:
            return {member.system_id for member in self._members.values()} - {""}

    def add(self, index: int, **entries: Any) -> Member:
        with self._lock:
            shard = max(self._shards, default=0)
            shard += len(self._shards[shard]) >= MEMBERS_PER_SHARD
            self._last_key += 1
            member = Member(self, self._last_key, shard, ledger.merged({"index": index}, entries))
            self._list(member)
        self.touch(member)
        return member

    def remove(self, member: Member) -> None:
        with self._lock:
            if member.key in self._members:
                self._unlist(member)

    def touch(self, member: Member) -> None:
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
        entries = {"members": {str(member.key): member.entries for member in members}}
        if len(members) > 1 and len(json.dumps(entries, separators=(",", ":"))) > LARGEST_SHARD:
            fresh = max(self._shards) + 1
            for member in members[len(members) // 2 :]:
                del self._shards[shard][member.key]
                member.shard = fresh
                self._list(member)
            self._encode(fresh, texts)
            self._encode(shard, texts)
        else:
            texts[shard] = ledger.encode(entries) if members else None

    def _list(self, member: Member) -> None:
        self._members[member.key] = self._shards[member.shard][member.key] = member

    def _unlist(self, member: Member) -> None:
        del self._members[member.key], self._shards[member.shard][member.key]
        self._dirty.add(member.shard)
        self._changed += 1
