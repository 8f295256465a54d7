"""What a resource remembers between actions and across crashes, in Heat's resource data."""

import json
from typing import Any, Protocol

from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps, nothing

FORMAT = 1
KEY = "heat_plugins"
#: How the keys start under which a group keeps its members.
MEMBERS_PREFIX = "heat_plugins.members."
#: MariaDB holds 64 KB in a value; SQLite would hide the overflow.
LARGEST_VALUE = 60_000


class Ledger(Protocol):
    """A small durable dictionary of JSON values: a resource's, or one group member's."""

    def get(self, key: str, default: Any = None) -> Any: ...

    def save(self, **changes: Any) -> Steps[None]:
        """Resumes once the changes are in the database. None removes a key."""


class DataStore(Protocol):
    """The part of a Heat resource that keeps data."""

    def data(self) -> dict[str, str]: ...

    def data_set(self, key: str, value: str, redact: bool = False) -> None: ...

    def data_delete(self, key: str) -> bool: ...


def merged(entries: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in (entries | changes).items() if value is not None}


def encode(entries: dict[str, Any]) -> str:
    return within_limit(as_text(entries))


def as_text(entries: dict[str, Any]) -> str:
    return json.dumps(entries | {"format": FORMAT}, separators=(",", ":"), sort_keys=True)


def within_limit(text: str) -> str:
    if len(text) > LARGEST_VALUE:
        raise PluginError(f"cannot keep {len(text)} bytes of state; the limit is {LARGEST_VALUE}")
    return text


def decode(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    try:
        entries = json.loads(text)
        version = int(entries.pop("format"))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise PluginError("its resource data was not written by heat-plugins") from None
    if version > FORMAT:
        raise PluginError(
            f"its resource data has format {version}, and this release reads up to {FORMAT}; "
            "upgrade heat-plugins on this engine"
        )
    return entries


class ResourceLedger:
    """One resource data value. Only the thread that Heat calls may use it."""

    def __init__(self, store: DataStore, key: str = KEY) -> None:
        self._store = store
        self._key = key

    def entries(self) -> dict[str, Any]:
        return decode(self._store.data().get(self._key))

    def get(self, key: str, default: Any = None) -> Any:
        return self.entries().get(key, default)

    def put(self, **changes: Any) -> None:
        """Save at once. None removes a key."""
        text = encode(merged(self.entries(), changes))
        if text != self._store.data().get(self._key):
            self._store.data_set(self._key, text)

    def save(self, **changes: Any) -> Steps[None]:
        self.put(**changes)
        yield from nothing()


class MemoryLedger:
    """A ledger that keeps nothing beyond the action."""

    def __init__(self, entries: dict[str, Any] | None = None) -> None:
        self.entries = entries or {}

    def get(self, key: str, default: Any = None) -> Any:
        return self.entries.get(key, default)

    def save(self, **changes: Any) -> Steps[None]:
        self.entries = merged(self.entries, changes)
        yield from nothing()


class Section:
    """A ledger inside one key of another."""

    def __init__(self, parent: Ledger, name: str) -> None:
        self._parent = parent
        self._name = name

    def get(self, key: str, default: Any = None) -> Any:
        return self._parent.get(self._name, {}).get(key, default)

    def save(self, **changes: Any) -> Steps[None]:
        entries = merged(self._parent.get(self._name, {}), changes)
        yield from self._parent.save(**{self._name: entries or None})
