"""The signals fetched so far, kept in resource data so that none is fetched twice."""

import dataclasses
import itertools
import json
from collections.abc import Iterable

from heat_plugins.core.ledger import DataStore
from heat_plugins.swift.body import Signal

PREFIX = "signals."
#: Characters in a value; encrypted, that stays well inside MariaDB's 64 KB.
SHARD = 32_000


@dataclasses.dataclass(frozen=True)
class Record:
    """One fetched object: a signal, or why it is none, or (neither) Heat's placeholder."""

    key: str
    moment: int
    size: int
    signal: Signal | None = None
    fault: str | None = None
    #: Equal for a signal and its retries: one body from one run of ``curl_cli``.
    sending: str | None = None


class Journal:
    """Lines of JSON that are only appended to, cut into values ``signals.0``, ``signals.1``...

    Values are written in order, so a crash leaves at worst an unfinished line, which is ignored.
    """

    def __init__(self, store: DataStore) -> None:
        self._store = store
        data = store.data()
        keys = itertools.takewhile(data.__contains__, (f"{PREFIX}{n}" for n in itertools.count()))
        text = "".join(data[key] for key in keys)
        self._text = text[: text.rfind("\n") + 1]
        self._saved = len(self._text)
        #: By key, in the order in which they were added.
        self.records = {each.key: each for each in map(_decode, self._text.splitlines())}

    def add(self, records: Iterable[Record]) -> None:
        fresh = {each.key: each for each in records if each.key not in self.records}
        self.records |= fresh
        self._text += "".join(map(_encode, fresh.values()))

    def save(self) -> None:
        """Only an action may, as it holds the resource's lock."""
        if self._saved < len(self._text):
            for start in range(self._saved - self._saved % SHARD, len(self._text), SHARD):
                value = self._text[start : start + SHARD]
                self._store.data_set(f"{PREFIX}{start // SHARD}", value, redact=True)
            self._saved = len(self._text)


def _encode(record: Record) -> str:
    signal = record.signal
    fields = signal and [signal.status, signal.reason, signal.data, signal.id]
    line = [record.key, record.moment, record.size, fields, record.fault]
    line += [record.sending] if record.sending else []
    return json.dumps(line, separators=(",", ":")) + "\n"


def _decode(line: str) -> Record:
    key, moment, size, fields, *rest = json.loads(line)
    return Record(key, moment, size, fields and Signal(*fields), *rest)
