"""What the template asks of a fleet, with its names looked up."""

import dataclasses
import enum
from collections.abc import Mapping

from heat_plugins.core.resource import Properties
from heat_plugins.deployment.recipe import Recipe
from heat_plugins.deployment.roster import Member
from heat_plugins.maas.access import Access
from heat_plugins.maas.resource import IfExists


class OnChange(enum.StrEnum):
    REFUSE = "REFUSE"
    REDEPLOY = "REDEPLOY"
    REPLACE = "REPLACE"
    IGNORE = "IGNORE"


@dataclasses.dataclass(frozen=True)
class Shape:
    """Which machines: so many of any that fit, or these by name, each with its ``vars``."""

    count: int = 0
    named: Mapping[str, Mapping[str, str]] | None = None
    min_count: int | None = None
    max_in_flight: int = 1
    remove: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Order:
    props: Properties
    shape: Shape
    access: Access
    #: A Deployment, as opposed to a group.
    single: bool
    address_subnet: int | None = None
    #: System ids that are never picked.
    removed: frozenset[str] = frozenset()

    @property
    def pools(self) -> frozenset[str] | None:
        return self.access.pools

    @property
    def on_change(self) -> OnChange:
        return OnChange(self.props["on_change"])

    @property
    def if_exists(self) -> IfExists:
        return IfExists(self.props["if_exists"])

    @property
    def by_name(self) -> bool:
        return self.shape.named is not None

    def recipe(self, member: Member, name: str | None = None) -> Recipe:
        return self.recipe_at(member.index, name or member.get("name"))

    def recipe_at(self, index: int, name: str | None) -> Recipe:
        return Recipe(self.props, index, (self.shape.named or {}).get(name or "", {}))
