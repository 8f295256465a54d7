"""Objects that all resources in an engine process share: clients, watches, batches.

They are caches. Every engine process has its own, so correctness never depends on them.
"""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_lock = threading.RLock()
_objects: dict[Hashable, Any] = {}


def get(key: Hashable, make: Callable[[], T]) -> T:
    """The process's one object for ``key``. ``make`` must not wait on the network."""
    with _lock:
        if key not in _objects:
            _objects[key] = make()
        return _objects[key]


def forget(key: Hashable) -> None:
    with _lock:
        _objects.pop(key, None)


def forget_all() -> None:
    with _lock:
        _objects.clear()
