"""A plan as a page shows it."""

import collections
import dataclasses
import functools

from heat_plugins.client.plan import Plan
from heat_plugins.core.fleet.plan import Action
from heat_plugins.dashboard.members import in_order


@dataclasses.dataclass(frozen=True)
class Step:
    """The machines of one resource to which the same happens, for the same reasons."""

    resource: str
    action: str
    wipes: bool
    reasons: tuple[str, ...]
    machines: list[str]

    @property
    def named(self) -> list[tuple[str, int]]:
        """Machines that are yet to be picked all go by the same words."""
        counts = collections.Counter(self.machines)
        return sorted(counts.items(), key=lambda pair: in_order(pair[0]))


@dataclasses.dataclass(frozen=True)
class ShownPlan:
    plan: Plan

    @functools.cached_property
    def steps(self) -> list[Step]:
        alike = collections.defaultdict[tuple[str, str, bool, tuple[str, ...]], list[str]](list)
        for line in self.plan.machines:
            action = line["action"].replace("_", " ").lower()
            if not line["certain"] and line["action"] != Action.UNSEEN:
                action = f"possibly {action}"
            key = line["resource"], action, line["wipes"], tuple(line["reasons"])
            alike[key].append(line["machine"])
        return [Step(*key, machines) for key, machines in alike.items()]

    @property
    def wiped(self) -> int:
        return len(self.plan.wiped())

    @property
    def possibly_wiped(self) -> int:
        return self.wiped - len(self.plan.wiped(certain=True))

    @property
    def is_partial(self) -> bool:
        return bool(self.plan.having(Action.UNSEEN))

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be carried out."""
        if self.plan.error:
            return f"No plan could be made: {self.plan.error}"
        return self.plan.refusal and f"This would be refused. {self.plan.refusal}"
