"""Dividing the members that resources drop among the heirs that ask for a number of them.

Carrying out any part of the answer leaves the rest as it is, so each resource comes to the same
one, whenever it runs.
"""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Sequence


@dataclasses.dataclass(frozen=True)
class Bid:
    """A move that could be made."""

    system_id: str
    #: The id of the source's row.
    source: int
    heir: str
    #: It is made only while the heir has fewer members than this.
    limit: int
    #: The lowest is served first.
    rank: tuple[float, bool]
    #: The operation in which the member left this heir, if it ever did.
    undoes: int | None = None


@dataclasses.dataclass
class Division:
    #: By its row, how many members each source has yet to drop.
    surplus: dict[int, int]
    #: How many members each heir has.
    filled: dict[str, int]
    #: By row, the names of the heirs.
    names: dict[int, str]
    #: The bids that would send back what this heir took in this operation.
    returns: Callable[[str, int], Sequence[Bid]]
    granted: dict[str, Bid] = dataclasses.field(default_factory=dict)

    def settle(self, bids: Iterable[Bid]) -> dict[str, list[Bid]]:
        """What each heir gets."""
        ranked = sorted(bids, key=lambda bid: (bid.rank, bid.heir))
        for exchanging in (False, True):
            for bid in ranked:
                is_open = self.surplus[bid.source] > 0 and bid.system_id not in self.granted
                if is_open and (
                    self._has_room(bid) or (exchanging and self._make_room(bid, set()))
                ):
                    self._grant(bid)
        shares = collections.defaultdict(list)
        for bid in self.granted.values():
            shares[bid.heir].append(bid)
        return shares

    def _has_room(self, bid: Bid) -> bool:
        return self.filled[bid.heir] < bid.limit

    def _make_room(self, bid: Bid, tried: set[str]) -> bool:
        """An heir that took a member in place of this one sends that one back too."""
        if bid.undoes is None or bid.heir in tried:
            return False
        tried.add(bid.heir)
        for onward in self.returns(bid.heir, bid.undoes):
            is_open = onward.system_id not in self.granted
            if is_open and (self._has_room(onward) or self._make_room(onward, tried)):
                self._grant(onward)
                if self._has_room(bid):
                    return True
        return False

    def _grant(self, bid: Bid) -> None:
        self.granted[bid.system_id] = bid
        self.filled[bid.heir] += 1
        self.surplus[bid.source] = self.surplus.get(bid.source, 0) - 1
        if bid.source in self.names:
            self.filled[self.names[bid.source]] -= 1
