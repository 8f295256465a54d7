"""The addresses of a group's members, for ``%peers%``."""

import dataclasses
import math
from collections.abc import Collection, Container

from heat_plugins.core import clock
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.plan.lines import Plan
from heat_plugins.deployment.plan.state import UNLISTED, MemberState, Store

#: MAAS's name for the status, as a state has it.
_DEPLOYED = "Deployed"


@dataclasses.dataclass
class Peers:
    """What an action knows beyond the store. Any thread may use it."""

    #: The indexes of the places that get an install, and of those whose attempts have all failed.
    coming: Collection[int] = ()
    failed: Container[int] = ()
    #: The keys of the members that are about to give up their places.
    leaving: Container[int | None] = ()
    _looked: float = -math.inf
    _complete: bool = False

    @classmethod
    def during(cls, plan: Plan, failed: Container[int]) -> "Peers":
        coming = {line.state.index for line in plan.lines if line.installs}
        leaving = {line.key for line in plan.having(Action.RELEASE, Action.RETAIN, Action.LEAVE)}
        return cls(coming, failed, leaving)

    def addresses(self, store: Store, asking: MemberState) -> str:
        """By index. A member that is taking another's place stands for it in its own list."""
        places = {
            index: state
            for index, state in self._places(store).items()
            if state.served or state.status == _DEPLOYED
        }
        if asking.index != UNLISTED:
            places[asking.index] = asking
        return ",".join(filter(None, (places[index].first_address for index in sorted(places))))

    def await_addresses(self, store: Store, deadline: float) -> Steps[bool]:
        """A machine has its address for certain only once it is deployed."""
        if not self._all_deployed(store):
            yield lambda: self._all_deployed_lately(store) or clock.now() >= deadline
        return self._all_deployed(store)

    def _all_deployed_lately(self, store: Store) -> bool:
        """All the members that wait share one look a second."""
        if clock.now() >= self._looked + 1:
            self._looked, self._complete = clock.now(), self._all_deployed(store)
        return self._complete

    def _all_deployed(self, store: Store) -> bool:
        return all(
            state.status == _DEPLOYED
            for index, state in self._places(store).items()
            if index in self.coming and index not in self.failed
        )

    def _places(self, store: Store) -> dict[int, MemberState]:
        """For each place the member that is in service, and else the newest."""
        members = (member for member in store.members if member.key not in self.leaving)
        states = sorted((member.state for member in members), key=lambda it: it.in_service)
        return {it.index: it for it in states if it.system_id and it.index != UNLISTED}
