"""Resource data and a ledger that are kept in memory."""

import json

from heat_plugins.core import ledger


class Crash(Exception):
    pass


class Store:
    """Resource data whose engine dies after ``allowed`` writes."""

    def __init__(self):
        self.values, self.writes, self.allowed = {}, 0, float("inf")

    def data(self):
        return dict(self.values)

    def data_set(self, key, value, redact=False):
        self._write()
        self.values[key] = value

    def data_delete(self, key):
        self._write()
        return self.values.pop(key, None) is not None

    def _write(self):
        if self.writes >= self.allowed:
            raise Crash
        self.writes += 1


class MemoryLedger(dict):
    """Its saves take a poll, as those of a group's members do."""

    def save(self, **changes):
        yield
        entries = json.loads(json.dumps(ledger.merged(self, changes)))
        self.clear()
        self.update(entries)
