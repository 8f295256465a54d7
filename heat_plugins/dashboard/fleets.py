"""A fleet, which is a stack with machines, as the pages show it."""

import collections
import concurrent.futures
import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from heat_plugins.client import resources
from heat_plugins.client.api import Heat, path_of
from heat_plugins.client.members import Members, Resource
from heat_plugins.core.errors import PluginError
from heat_plugins.core.status import Kind, Need
from heat_plugins.dashboard.members import Member, Tally, in_order, tally

T = TypeVar("T")
R = TypeVar("R")

#: Questions that one page has open with Heat at a time.
AT_ONCE = 8
#: The text of a need leads up to a command. These take its place where the panel has a button.
_ENDINGS: dict[str, str] = {Need.CONTINUE: "someone to continue it.", Need.APPROVE: "approval."}


def _side_by_side(ask: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(ask, items))


@dataclasses.dataclass
class Group:
    """One resource that has members."""

    name: str
    resource: Resource
    #: What the engine says of it as a whole. Empty if the engine is an older one.
    status: dict[str, Any]
    members: list[Member] = dataclasses.field(default_factory=list)

    @property
    def request(self) -> dict[str, Any]:
        return self.status.get("request") or {}

    @property
    def summary(self) -> str:
        """Its first sentence. The others are the needs."""
        return self.status.get("summary", "").partition(". ")[0]

    @property
    def is_busy(self) -> bool:
        in_progress = self.resource["resource_status"].endswith("IN_PROGRESS")
        return in_progress or self.request.get("result") == "running"

    @property
    def work(self) -> str:
        """What it is busy with, such as "update" or "reboot"."""
        if self.request.get("result") == "running":
            return self.request["action"]
        return self.resource["resource_status"].partition("_")[0].lower()

    @property
    def version(self) -> str:
        """It differs once another operation or request has begun on the resource."""
        action, _, _ = self.resource["resource_status"].partition("_")
        return f"{action} {self.resource['updated_time']} {self.request.get('id')}"

    @property
    def takes_requests(self) -> bool:
        return not (self.is_busy or self.resource["resource_status"].startswith("SUSPEND"))

    @property
    def is_unreadable(self) -> bool:
        return bool(self.status.get("members")) and not self.members


@dataclasses.dataclass(frozen=True)
class Grid:
    """One group's members by zone, or those of all resources that have a single one."""

    #: With more members, only those that stand out get a tile with words.
    MOST_LABELLED = 120

    name: str
    members: list[Member]
    group: Group | None = None

    @property
    def is_dense(self) -> bool:
        return len(self.members) > self.MOST_LABELLED

    @property
    def standing_out(self) -> list[Member]:
        notable = (member for member in self.members if member.look.stands_out)
        return sorted(notable, key=lambda member: member.look.rank)[:24]

    @property
    def zones(self) -> list[tuple[str, list[Member]]]:
        zones = collections.defaultdict[str, list[Member]](list)
        for member in self.members:
            zones[member.zone].append(member)
        return sorted(zones.items())

    @property
    def tally(self) -> list[Tally]:
        return tally(self.members)


@dataclasses.dataclass
class Fleet:
    stack: dict[str, Any]
    groups: list[Group]
    #: Why its groups could not be read.
    error: str = ""

    @classmethod
    def read(
        cls, heat: Heat, stack: dict[str, Any], *, members: bool, only: str | None = None
    ) -> "Fleet":
        """Without ``members`` it costs MAAS nothing. ``only`` names the one group to read."""
        source = Members(heat, path_of(stack))

        def read_group(entry: tuple[str, Resource]) -> Group:
            group = Group(*entry, resources.status(heat, entry[1]) or {})
            if members:
                rows = source.rows_of(*entry)
                rows.sort(key=lambda row: in_order(row["hostname"]))
                group.members = [Member(row, group.takes_requests) for row in rows]
            return group

        enlisting = (*resources.ENLISTING, resources.MACHINE)
        found = resources.deployments(heat, source.path, also=enlisting)
        return cls(stack, _side_by_side(read_group, (it for it in found if only in (None, it[0]))))

    @property
    def id(self) -> str:
        return self.stack["id"]

    @property
    def name(self) -> str:
        return self.stack["stack_name"]

    @property
    def state(self) -> str:
        return self.stack["stack_status"].replace("_", " ").capitalize()

    @property
    def has_failed(self) -> bool:
        return self.stack["stack_status"].endswith("FAILED")

    @property
    def in_progress(self) -> bool:
        return self.stack["stack_status"].endswith("IN_PROGRESS")

    @property
    def is_deleting(self) -> bool:
        return self.stack["stack_status"] == "DELETE_IN_PROGRESS"

    @property
    def is_busy(self) -> bool:
        return self.in_progress or any(group.is_busy for group in self.groups)

    @property
    def can_stop(self) -> bool:
        if self.in_progress:
            return self.stack["stack_status"].startswith(("CREATE", "UPDATE"))
        return any(group.request.get("result") == "running" for group in self.groups)

    @property
    def can_change(self) -> bool:
        return not (self.in_progress or self.stack["stack_status"].startswith("SUSPEND"))

    @functools.cached_property
    def needs(self) -> list[dict[str, str]]:
        """What waits for a person."""
        return [
            {"resource": group.name, "ending": _ENDINGS.get(need["what"], ""), **need}
            for group in self.groups
            for need in group.status.get("needs", ())
        ]

    @functools.cached_property
    def totals(self) -> dict[str, int]:
        """Machines that the stack both enlists and deploys count once, as deployed."""
        statuses = [group.status for group in self.groups]
        counted = [it for it in statuses if it.get("kind") != Kind.MACHINE] or statuses
        names = ("size", "ready", "up_to_date", "unhealthy", "held")
        return {name: sum(it.get(name) or 0 for it in counted) for name in names}

    @property
    def needs_a_person(self) -> bool:
        return bool(self.needs or self.has_failed or self.error)

    @functools.cached_property
    def members(self) -> list[Member]:
        return [member for group in self.groups for member in group.members]

    @property
    def maas_error(self) -> str | None:
        return next(filter(None, (member.row.get("error") for member in self.members)), None)

    @property
    def grids(self) -> list[Grid]:
        singles = [group for group in self.groups if len(group.members) == 1]
        if len(singles) < 2:
            return [Grid(group.name, group.members, group) for group in self.groups]
        grids = [Grid(it.name, it.members, it) for it in self.groups if len(it.members) != 1]
        return [*grids, Grid("Single machines", [group.members[0] for group in singles])]


def of_project(heat: Heat) -> list[Fleet]:
    """Those that need a person come first, then those at work."""

    def read(stack: dict[str, Any]) -> Fleet:
        try:
            return Fleet.read(heat, stack, members=False)
        except PluginError as error:
            return Fleet(stack, [], str(error))

    stacks = [it for it in heat.get("/stacks", "stacks") if not heat.other_project_of(it)]
    fleets = [fleet for fleet in _side_by_side(read, stacks) if fleet.groups or fleet.error]
    return sorted(
        fleets,
        key=lambda it: (not it.needs_a_person, not it.totals["unhealthy"], not it.is_busy, it.name),
    )
