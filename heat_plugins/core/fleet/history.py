"""Naming every machine that an action touches, in few events."""

import collections
import itertools
import math
import re
import textwrap
from collections.abc import Iterator

#: Heat cuts an event's reason off here.
LONGEST_EVENT = 255
#: A large group has one event for each such share of its members.
SHARE = 0.1


class History:
    """Any thread may add to it."""

    def __init__(self) -> None:
        self._new: collections.deque[tuple[tuple[str, str], str]] = collections.deque()
        self._waiting: dict[tuple[str, str], list[str]] = collections.defaultdict(list)

    def add(self, what: str, name: str, ending: str = "") -> None:
        self._new.append(((what, ending), name))

    def events(self, size: int) -> Iterator[str]:
        """For the names that have gathered, in a group of this size. With 0, for all of them."""
        while self._new:
            words, name = self._new.popleft()
            self._waiting[words].append(name)
        for (what, ending), names in list(self._waiting.items()):
            if len(names) >= math.ceil(size * SHARE):
                del self._waiting[what, ending]
                room = LONGEST_EVENT - len(what) - len(ending) - 2
                text = ", ".join(sorted(names))
                text = text if len(text) <= room else ", ".join(_ranges(names))
                for part in textwrap.wrap(text, max(room, 70), break_on_hyphens=False):
                    yield f"{what}: {part.rstrip(',')}{ending}"


def _ranges(names: list[str]) -> Iterator[str]:
    """Such as "web-01..web-40" for names that are numbered in a row."""

    def run(pair: tuple[int, str]) -> object:
        position, name = pair
        numbered = re.fullmatch(r"(.*?)(\d{1,9})", name)
        return (numbered[1], int(numbered[2]) - position) if numbered else name

    ordered = sorted(names, key=lambda name: (name.rstrip("0123456789"), len(name), name))
    for _, pairs in itertools.groupby(enumerate(ordered), run):
        first, *others = (name for _, name in pairs)
        yield f"{first}..{others[-1]}" if others else first
