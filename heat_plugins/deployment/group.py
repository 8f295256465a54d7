"""OS::MAAS::DeploymentGroup"""

import re
from typing import Any

from heat_plugins.core import ledger, schema
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.resource import Properties
from heat_plugins.core.steps import Steps
from heat_plugins.deployment import facts, properties, recipe
from heat_plugins.deployment.order import Shape
from heat_plugins.deployment.resource import FleetResource
from heat_plugins.deployment.roster import Member, Roster

LARGEST = 10_000
MOST_VARS = 100
REMOVED_KEY = "heat_plugins.removed"
MOST_IN_REMOVE = 500
#: Machines that were once in ``remove`` and are still shunned; the oldest are forgotten.
MOST_REMEMBERED = 1500

_COLUMNS = {"system_ids": "system_id", "hostnames": "hostname", "first_addresses": "first_address"}


class DeploymentGroup(FleetResource):
    """Many deployed MAAS machines as one resource: so many that fit, or these by name.

    It grows, shrinks and reinstalls in place, and no update replaces it. Its attributes list
    the members that are in service, in a stable order.
    """

    TYPE_NAME = "OS::MAAS::DeploymentGroup"
    NAMING = "machines"
    SINGLE = False

    properties_schema = {
        "count": schema.integer(
            "How many machines to pick. Shrinking drops failed members, then the last ones.",
            least=0,
            most=LARGEST,
        ),
        "machines": schema.listing(
            "The members, instead of count: each a system id, hostname or MAC address, or "
            "{machine: NAME, vars: {name: value}} to fill %name% in user_data and interfaces.",
            most=LARGEST,
        ),
        "min_count": schema.integer(
            "The group is complete with this many in service. The next update tries the missing "
            "ones again. Default: all.",
            least=0,
            most=LARGEST,
        ),
        "max_in_flight": schema.integer(
            "How many members are reinstalled or replaced at a time.",
            least=1,
            most=LARGEST,
            default=1,
        ),
        "remove": schema.listing(
            "Members (hostname, system id or MAC address) that leave and are never picked again. "
            "Others make up for them if count still asks for it.",
            schema.text(longest=255),
            most=MOST_IN_REMOVE,
        ),
        **properties.COMMON,
    }
    attributes_schema = {
        "size": schema.attribute("How many members are in service.", "Integer", live=True),
        "system_ids": schema.attribute("Their system ids.", "List", live=True),
        "hostnames": schema.attribute("Their hostnames.", "List", live=True),
        "first_addresses": schema.attribute("Their first addresses.", "List", live=True),
        "machines": schema.attribute(
            "For each: index, system_id, hostname, fqdn, status, first_address and ip_addresses.",
            "List",
            live=True,
        ),
    }

    def vet(self, props: Properties) -> None:
        super().vet(props)
        if not {"count", "machines"} <= props.keys():
            return
        if (props["count"] is None) == (props["machines"] is None):
            raise InvalidProperty("count", "give either count or machines")
        named = None if props["machines"] is None else _named(props["machines"])
        size = props["count"] if named is None else len(named)
        if (props.get("min_count") or 0) > size:
            raise InvalidProperty("min_count", f"is more than the group's {size} machines")
        properties.vet_members(props, [{}] * size if named is None else named.values())

    def shape(self, props: Properties) -> Shape:
        return Shape(
            count=props["count"] or 0,
            named=None if props["machines"] is None else _named(props["machines"]),
            min_count=props["min_count"],
            max_in_flight=props["max_in_flight"],
            remove=tuple(props["remove"] or ()),
        )

    def removed(self, shape: Shape, roster: Roster) -> frozenset[str]:
        """A name is looked up once, so it may stay in the list after its machine is deleted."""
        memory = ledger.ResourceLedger(self, REMOVED_KEY)
        known = memory.get("names", {})
        by_name = {
            name: member.system_id
            for member in roster.members
            for name in (member.system_id, member.get("hostname"), member.get("name"))
        }
        ids = {name: known.get(recipe.digest(name)) or by_name.get(name) for name in shape.remove}
        if unknown := [name for name, system_id in ids.items() if not system_id]:
            try:
                found = self.access.resolve_all(self.maas, unknown)
            except PluginError as error:
                if getattr(error, "transient", False):
                    raise
                raise InvalidProperty("remove", str(error)) from None
            ids |= {name: machine.system_id for name, machine in found.items()}
        listed = [each for each in ids.values() if each]
        ever = list(dict.fromkeys([*memory.get("ids", []), *listed]))[-MOST_REMEMBERED:]
        if ever:
            memory.put(ids=ever, names={recipe.digest(name): each for name, each in ids.items()})
        # Naming a machine is not picking it: out of `remove`, it may be named again.
        return frozenset(listed if shape.named is not None else listed + ever)

    def reconcile(self) -> Steps[None]:
        if self.resource_id is None:
            self.resource_id_set(self.uuid)
        yield from super().reconcile()

    def _in_service(self) -> list[Member]:
        members = [member for member in self.members() if member.get("complete")]
        if listed := self.wanted["machines"]:
            position = {name: at for at, name in enumerate(_named(listed))}
            members.sort(key=lambda member: position.get(member.get("name"), len(position)))
        return members

    def describe(self) -> Any:
        if self.external_id is not None:
            raise PluginError(
                "a group has no external_id; name its machines and set if_exists: ADOPT"
            )
        return {
            "machines": [
                facts.summary(member) | {"in_service": bool(member.get("complete"))}
                for member in self.members()
            ]
        }

    def attribute(self, name: str) -> Any:
        rows = [facts.summary(member) for member in self._in_service()]
        if name in _COLUMNS:
            return [row[_COLUMNS[name]] for row in rows]
        return len(rows) if name == "size" else rows


def _named(entries: list[Any]) -> dict[str, dict[str, str]]:
    named: dict[str, dict[str, str]] = {}
    for position, entry in enumerate(entries):
        where = f"machines[{position}]"
        given = entry if isinstance(entry, dict) else {"machine": entry}
        if strange := sorted(map(str, given.keys() - {"machine", "vars"})):
            raise InvalidProperty(where, f"has {', '.join(strange)}; it takes machine and vars")
        name = given.get("machine")
        if isinstance(name, int) and not isinstance(name, bool):
            raise InvalidProperty(where, f"YAML read {name} as a number; put it in quotes")
        if not isinstance(name, str) or not name.strip() or len(name) > 255:
            raise InvalidProperty(where, "must name a machine, in 1 to 255 characters")
        if name in named:
            raise InvalidProperty(where, f"{name!r} is listed twice")
        named[name] = _variables(f"{where}.vars", given.get("vars") or {})
    return named


def _variables(where: str, given: Any) -> dict[str, str]:
    if not isinstance(given, dict) or len(given) > MOST_VARS:
        raise InvalidProperty(where, f"must be a map of at most {MOST_VARS} names")
    for name in given:
        if name in recipe.BUILT_IN:
            raise InvalidProperty(where, f"%{name}% is filled in already; choose another name")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}", str(name)):
            raise InvalidProperty(where, f"{name!r} is not a name: use letters, digits and _")
    return {name: properties.as_text(where, name, value) for name, value in given.items()}
