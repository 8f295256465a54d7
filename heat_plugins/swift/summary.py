"""What a sequence of signals adds up to."""

import dataclasses
import json
from collections.abc import Iterable
from typing import Any

from heat_plugins.core.listing import first_few
from heat_plugins.swift.body import Signal, quotable
from heat_plugins.swift.journal import Record

#: Reasons that an error quotes.
MOST_REASONS = 20


class Summary:
    """The last signal of each id, oldest first, with every default filled in."""

    def __init__(self, records: Iterable[Record]) -> None:
        ordered = sorted(records, key=lambda record: (record.moment, record.key))
        firsts: dict[str, Record] = {}
        for record in ordered:
            firsts.setdefault(record.sending or record.key, record)
        signals = [record.signal for record in firsts.values() if record.signal]
        named = {_text(signal.id) for signal in signals if signal.id is not None}
        self._by_id: dict[str, Signal] = {}
        number = 0
        for position, signal in enumerate(signals, 1):
            identity = signal.id
            if identity is None:
                # Its position, as with Heat's own type, but never a number that a sender uses.
                number = max(number + 1, position)
                while str(number) in named:
                    number += 1
                identity = number
            text = _text(identity)
            reason = f"Signal {text} received" if signal.reason is None else signal.reason
            self._by_id.pop(text, None)
            self._by_id[text] = dataclasses.replace(signal, id=identity, reason=reason)
        self.failures = [signal for signal in self._by_id.values() if signal.failed]
        self.successes = [signal for signal in self._by_id.values() if not signal.failed]

    def data(self) -> str:
        return json.dumps({text: signal.data for text, signal in self._by_id.items()} or None)

    def signals(self) -> list[dict[str, Any]]:
        return [dataclasses.asdict(signal) for signal in self._by_id.values()]

    def progress(self, count: int) -> str:
        received = f"{len(self.successes)} of {count} received"
        return f"{received} - {reasons(self.successes)}" if self.successes else received


def reasons(signals: list[Signal]) -> str:
    quoted = [quotable(s.reason or f"Signal {s.id} received") for s in signals[:MOST_REASONS]]
    return first_few(quoted, MOST_REASONS, ";", total=len(signals), rest=" and {more} more")


def _text(identity: object) -> str:
    """An id as a key in JSON, where 1 and "1" are the same."""
    return identity if isinstance(identity, str) else json.dumps(identity)
