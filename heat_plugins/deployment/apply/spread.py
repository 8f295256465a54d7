"""``spread: ZONE``: which zone the next member comes from."""

import collections
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from heat_plugins.maas.api.client import Maas


def permitted_zones(maas: Maas, constraints: Mapping[str, Any] | None) -> list[str]:
    given = constraints or {}
    if given.get("zone"):
        return [given["zone"]]
    names = (zone["name"] for zone in maas.get("zones"))
    return sorted(name for name in names if name not in (given.get("not_in_zone") or ()))


class Spread:
    """``taken`` has the zone of each place by index. Any thread may use it."""

    def __init__(self, taken: Mapping[int, str | None]) -> None:
        self._taken: dict[int, str | None] = {}
        self._counts: collections.Counter[str | None] = collections.Counter()
        self._open: list[str] = []
        self._lock = threading.RLock()
        for index, zone in taken.items():
            self.place(index, zone)

    def reopen(self, zones: Sequence[str]) -> None:
        self._open = list(zones)

    def place(self, index: int, zone: str | None) -> None:
        with self._lock:
            self._counts[self._taken.get(index)] -= 1
            self._counts[zone] += 1
            self._taken[index] = zone

    def zones_for(self, index: int) -> Iterator[str]:
        """The emptiest first. Asking for the next says that the last had no free machine."""
        while True:
            with self._lock:
                self.place(index, None)
                if not self._open:
                    return
                self.place(index, zone := min(self._open, key=self._counts.__getitem__))
            yield zone
            with self._lock:
                self._open = [each for each in self._open if each != zone]
