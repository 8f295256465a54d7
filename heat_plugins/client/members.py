"""The members of a stack: listing them, finding them by name, and making requests about them."""

import collections
import dataclasses
import json
from typing import Any

from heat_plugins.client import resources
from heat_plugins.client.api import Heat, path_of
from heat_plugins.client.plan import Plan
from heat_plugins.core import clock, status
from heat_plugins.core.errors import PluginError
from heat_plugins.core.listing import first_few
from heat_plugins.core.protocol import (
    AWAITING_APPROVAL,
    FIND_ATTRIBUTE,
    LOG_ATTRIBUTE,
    MEMBERS_ATTRIBUTE,
    REQUEST_PLAN_ATTRIBUTE,
)
from heat_plugins.core.status import Kind

Row = dict[str, Any]
Resource = dict[str, Any]

#: The keys of a row.
COLUMNS = ("resource", *status.COLUMNS)

#: An engine notices an approval within a few seconds.
APPROVAL_SECONDS, APPROVAL_POLL = 60, 2.0
#: Names, and system ids, in one question, which is part of a URL.
NAMES_AT_ONCE, IDS_AT_ONCE = 20, 200


@dataclasses.dataclass(frozen=True)
class Chosen:
    """Members of one resource."""

    name: str
    resource: Resource
    #: What the user called each, by system id.
    members: dict[str, str]
    #: They stand for whoever is a member when the request arrives.
    everyone: bool = False

    def request(self, action: str, **options: Any) -> dict[str, Any]:
        """What a signal says. Options that are None are left out."""
        who = {"all": True} if self.everyone else {"machines": list(self.members)}
        return {"action": action} | {k: v for k, v in options.items() if v is not None} | who


@dataclasses.dataclass(frozen=True)
class Members:
    heat: Heat
    #: The stack's ``path_of``.
    path: str
    #: Only this resource, or those inside it.
    only: str | None = None
    #: The resources of which the last ``rows`` had no members, or not MAAS's word on them.
    unread: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, heat: Heat, stack: str, only: str | None = None) -> "Members":
        return cls(heat, path_of(heat.require(stack)), only)

    def resources(self, *, machines: bool = False) -> dict[str, Resource]:
        """Heat's record of each resource that has members, by its name.

        ``machines`` adds each MachineGroup, and a Machine if ``only`` is given.
        """
        also = (*resources.ENLISTING, *[resources.MACHINE] * bool(self.only)) if machines else ()
        found = {
            name: resource
            for name, resource in resources.deployments(self.heat, self.path, also=also)
            if self.only is None or f"{name}/".startswith(f"{self.only}/")
        }
        if self.only is not None and not found:
            cause = f"the stack has no deployment {self.only}; `members list` names them"
            raise PluginError(cause)
        return found

    def rows(self, *, machines: bool = False) -> list[Row]:
        self.unread.clear()
        found = self.resources(machines=machines)
        return [row for each in found.items() for row in self.rows_of(*each)]

    def rows_of(self, name: str, resource: Resource) -> list[Row]:
        rows = resources.attribute(self.heat, resource, MEMBERS_ATTRIBUTE)
        known = resource["resource_type"] in (*resources.DEPLOYMENTS, *resources.ENLISTING)
        if rows is None and known and not resource["resource_status"].startswith("DELETE"):
            self.heat.warn(f"the engine could not read the members of {name}")
            self.unread.append(name)
        if rows and "kind" not in rows[0]:
            raise PluginError("the engine's heat-plugins is older than this one; upgrade it")
        if error := next((row["error"] for row in rows or () if row["error"]), None):
            self.heat.warn(f"{name} is shown as Heat has stored it: {error}")
            self.unread.append(name)
        return [{"resource": name, **row} for row in rows or ()]

    def named(self, names: list[str]) -> list[Chosen]:
        """A name means the machine that has it now. One that fits several members is refused."""
        chosen, places = [], collections.defaultdict[str, list[str]](list)
        for where, resource in self.resources().items():
            members: dict[str, str] = {}
            for part in _parts(names, NAMES_AT_ONCE):
                found = resources.attribute(self.heat, resource, FIND_ATTRIBUTE + ",".join(part))
                if found is None and resource["resource_type"] in resources.DEPLOYMENTS:
                    raise PluginError(f"the engine could not read the members of {where}")
                for name, system_ids in (found or {}).items():
                    places[name] += [f"{each} in {where}" for each in system_ids]
                    members |= dict.fromkeys(system_ids, name)
            chosen += [Chosen(where, resource, members)] * bool(members)
        for name in names:
            if not (found := sorted(set(places[name]))):
                cause = f"the stack has no member {name}; `heat-plugins members list` names them"
                raise PluginError(cause)
            if len(found) > 1:
                cause = f"{name} is {' and '.join(found)}; give --resource or a system id"
                raise PluginError(cause)
        return chosen

    def everyone(self, *, wiping: bool) -> list[Chosen]:
        found = self.resources()
        if wiping and self.only is None and len(found) > 1:
            names = first_few(list(found), 5)
            raise PluginError(f"--all would wipe the members of {names}; choose with --resource")
        listed = {name: self.rows_of(name, resource) for name, resource in found.items()}
        return [
            Chosen(name, found[name], {it["system_id"]: it["hostname"] for it in own}, True)
            for name, rows in listed.items()
            if (
                own := [
                    row
                    for row in rows
                    if row["kind"] == Kind.DEPLOYMENT and not (row["adopted"] or row["held"])
                ]
            )
        ]

    def log(self, name: str) -> str:
        """Of the member's last install. It is empty until MAAS has one."""
        [chosen] = self.named([name])
        [system_id] = chosen.members
        reply = resources.attribute(self.heat, chosen.resource, LOG_ATTRIBUTE + system_id)
        if reply is None or "error" in reply:
            cause = reply["error"] if reply else "the engine could not reach MAAS"
            raise PluginError(f"cannot read the log of {name}: {cause}")
        return reply["log"]

    def plan(self, chosen: list[Chosen], action: str, **options: Any) -> Plan:
        """What a reboot, a reinstall or a replace would do."""
        lines = []
        for each in chosen:
            whole = each.request(action, **options)
            parts = [whole | {"machines": it} for it in _parts(list(each.members), IDS_AT_ONCE)]
            for request in [whole] if each.everyone else parts:
                question = REQUEST_PLAN_ATTRIBUTE + json.dumps(request, separators=(",", ":"))
                if (found := resources.attribute(self.heat, each.resource, question)) is None:
                    raise PluginError(f"the engine could not plan the request for {each.name}")
                lines += [{"resource": each.name, **line} for line in found]
        return Plan(lines)

    def approve(self, chosen: Chosen, *, wait: bool = True) -> None:
        resources.signal(self.heat, chosen.resource, chosen.request("approve"))
        end = clock.now() + APPROVAL_SECONDS
        while wait and (
            waiting := [
                row["hostname"]
                for row in self.rows_of(chosen.name, chosen.resource)
                if row["system_id"] in chosen.members and row["phase"] == AWAITING_APPROVAL
            ]
        ):
            if clock.now() >= end:
                raise PluginError(f"{waiting[0]} is approved, but no engine is working on it")
            clock.sleep(APPROVAL_POLL)

    def readmit(self, name: str) -> None:
        request = {"action": "readmit", "machines": [name]}
        if not [it for it in self.resources().values() if resources.offer(self.heat, it, request)]:
            raise PluginError(f"no group of the stack keeps {name} out")


def _parts(items: list[str], size: int) -> list[list[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
