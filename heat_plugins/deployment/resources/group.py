"""OS::MAAS::DeploymentGroup"""

import dataclasses
import re
from typing import Any

from heat_plugins.core import digests, ledger, nulls, retry, schema
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet.moves import Wish
from heat_plugins.core.listing import summarize
from heat_plugins.core.properties import Properties
from heat_plugins.core.requests import NotApplicable
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import attributes
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import user_data
from heat_plugins.deployment.plan.lines import STAYING, Plan
from heat_plugins.deployment.plan.observation import Observed
from heat_plugins.deployment.plan.spec import Size
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.deployment.resources import fleet_schema, naming, scaling, software
from heat_plugins.deployment.resources import schema as common
from heat_plugins.deployment.resources.base import GroupResource

LARGEST = scaling.LARGEST
MOST_VARS = 100
REMOVED_KEY = "heat_plugins.removed"
MOST_IN_REMOVE = 500
#: Machines that were once in ``remove`` and are still excluded; the oldest are forgotten.
MOST_REMEMBERED = 1500

_COLUMNS = {"system_ids": "system_id", "hostnames": "hostname", "first_addresses": "first_address"}


class DeploymentGroup(scaling.ScalingGroup):
    """Many deployed MAAS machines as one resource: so many that fit, or these by name.

    It grows, shrinks and reinstalls in place, and no update replaces it. Its attributes list
    the members that are in service, in a stable order.
    """

    TYPE_NAME = "OS::MAAS::DeploymentGroup"
    NAMING = "machines"
    SINGLE = False
    WISHED_BY = ("count", "machines", "scaling", "remove")
    NEVER_NULL = (
        *GroupResource.NEVER_NULL,
        "count",
        "machines",
        "min_count",
        "rolling_update",
        "scaling",
    )

    properties_schema = {
        "count": schema.integer(
            "How many machines to pick. Shrinking drops sick members, then the last ones.",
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
        "scaling": scaling.PROPERTY,
        "max_in_flight": schema.integer(
            "How many members are reinstalled, replaced or rebooted at a time.",
            least=1,
            most=LARGEST,
            default=1,
        ),
        "remove": schema.listing(
            "Members (hostname, system id or MAC address) that leave, and are not picked again "
            "until `heat-plugins members readmit`. Others make up for them if count asks for it.",
            schema.text(longest=255),
            most=MOST_IN_REMOVE,
        ),
        **fleet_schema.GROUP_PROPERTIES,
        **common.PROPERTIES,
    }
    attributes_schema = {
        "size": schema.attribute("How many members are in service.", "Integer", live=True),
        "system_ids": schema.attribute("Their system ids.", "List", live=True),
        "hostnames": schema.attribute("Their hostnames.", "List", live=True),
        "first_addresses": schema.attribute("Their first addresses.", "List", live=True),
        "machines": schema.attribute(
            "For each: index, system_id, hostname, fqdn, status, phase, first_address, "
            "ip_addresses, zone, mac_address, distro_series, signal_data and config_outputs.",
            "List",
            live=True,
        ),
    }

    #: The system id for the digest of each name in ``remove``.
    _removed: dict[str, str]

    def vet(self, props: Properties) -> None:
        super().vet(props)
        scaling.vet(props)
        if not {"count", "machines"} <= props.keys():
            return
        given = self.definition.properties(self.properties_schema, self.context)
        for name in ("count", "machines"):
            if props[name] in (0, []) and not self.stale and nulls.is_null(given, name):
                raise nulls.refusal(name)
        if (props["count"] is None) == (props["machines"] is None):
            raise InvalidProperty("count", "give either count or machines")
        named = None if props["machines"] is None else _named(props["machines"])
        size = props["count"] if named is None else len(named)
        if (props.get("min_count") or 0) > size:
            raise InvalidProperty("min_count", f"is more than the group's {size} machines")
        most = props["scaling"]["max_size"] if props.get("scaling") else size
        variables = [{}] * most if named is None else named.values()
        common.vet_members(software.with_config(self, props), variables)

    @classmethod
    def wish(cls, props: Properties) -> Wish:
        if props["machines"] is None:
            count, limits = props["count"] or 0, props["scaling"] or {}
            most, least = limits.get("max_size", count), limits.get("min_size")
            return Wish(None, most, count, least, removed=props["remove"] or ())
        return Wish(list(_named(props["machines"])))

    def size(self, props: Properties) -> Size:
        return Size(
            count=self.scaled_count(props),
            named=None if props["machines"] is None else _named(props["machines"]),
            min_count=props["min_count"],
            max_in_flight=props["max_in_flight"],
            remove=tuple(props["remove"] or ()),
        )

    def observe_removed(self, context: Context, observed: Observed) -> Observed:
        memory = ledger.ResourceLedger(self, REMOVED_KEY)
        known = memory.get("names", {})
        self._removed = self._resolve_removed(context, known)
        removed = frozenset(self._removed.values())
        names = {name: digests.digest(name) for name in context.spec.size.remove}
        return dataclasses.replace(
            observed,
            removed=removed,
            excluded=removed.union(memory.get("ids", [])),
            newly_removed={n: self._removed[key] for n, key in names.items() if key not in known},
        )

    def _resolve_removed(self, context: Context, known: dict[str, str]) -> dict[str, str]:
        """A name is looked up once, so it may stay in the list after its machine is deleted."""
        names = {name: digests.digest(name) for name in context.spec.size.remove}
        ids = {name: known.get(key, "") for name, key in names.items()}
        states = [member.state for member in context.store.members if member.state.system_id]
        new = [name for name, system_id in ids.items() if not system_id]
        for name, states_named in naming.members_named(self.maas, new, states).items():
            if len(states_named) > 1:
                raise InvalidProperty("remove", f"{name!r} names several members; use system ids")
            ids[name] = states_named[0].system_id if states_named else ""
        if unknown := [name for name, system_id in ids.items() if not system_id]:
            try:
                found = self.access.resolve_all(self.maas, unknown)
            except PluginError as error:
                if error.transient:
                    raise
                raise InvalidProperty("remove", str(error)) from None
            ids |= {name: machine.system_id for name, machine in found.items()}
        return {names[name]: system_id for name, system_id in ids.items()}

    def remember_removed(self, context: Context, observed: Observed, plan: Plan) -> None:
        """A member whose removal was undone before it left is not held against it."""
        self.note_size()
        memory = ledger.ResourceLedger(self, REMOVED_KEY)
        staying = {line.state.system_id for line in plan.having(*STAYING)}
        ever = dict.fromkeys([*memory.get("ids", []), *self._removed.values()])
        if ever:
            ids = [each for each in ever if each not in staying][-MOST_REMEMBERED:]
            left_out = sum(it.system_id in observed.removed for it in observed.named.values())
            memory.put(ids=ids, names=self._removed, left_out=left_out or None)

    @property
    def left_out(self) -> int:
        return ledger.ResourceLedger(self, REMOVED_KEY).get("left_out", 0)

    def readmit(self, names: list[str]) -> str:
        self.require_at_rest()
        memory = ledger.ResourceLedger(self, REMOVED_KEY)
        found = retry.read(lambda: self.access.resolve_all(self.maas, names))
        excluded = {m.system_id: m for m in found.values() if m.system_id in memory.get("ids", [])}
        if not excluded:
            raise NotApplicable(f"{self.name} keeps none of these machines out")
        still_named = {memory.get("names", {}).get(digests.digest(it)) for it in self._in_remove}
        if kept := [str(machine) for it, machine in excluded.items() if it in still_named]:
            raise PluginError(f"remove still names {summarize(kept, ', ')}; update the stack first")
        memory.put(ids=[each for each in memory.get("ids") if each not in excluded])
        return f"readmit {summarize((m.hostname for m in excluded.values()), ', ')}"

    @property
    def _in_remove(self) -> list[str]:
        return self.wanted["remove"] or []

    def reconcile(self) -> Steps[None]:
        if self.resource_id is None:
            self.resource_id_set(self.uuid)
        yield from super().reconcile()

    def dispose(self) -> Steps[None]:
        yield from self.await_heirs()
        yield from super().dispose()

    def _in_service(self) -> list[MemberState]:
        states = [state for state in self.places() if state.in_service]
        if listed := self.wanted["machines"]:
            position = {name: at for at, name in enumerate(_named(listed))}
            states.sort(key=lambda state: position.get(state.name or "", len(position)))
        return states

    def describe(self) -> Any:
        if self.external_id is not None:
            raise PluginError(
                "a group has no external_id; name its machines and set if_exists: ADOPT"
            )
        return {
            "machines": [
                attributes.summary(state) | {"in_service": state.in_service}
                for state in self.places()
            ]
        }

    def attribute(self, name: str) -> Any:
        rows = [attributes.summary(state) for state in self._in_service()]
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
        if name in user_data.BUILT_IN:
            raise InvalidProperty(where, f"%{name}% is filled in already; choose another name")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}", str(name)):
            raise InvalidProperty(where, f"{name!r} is not a name: use letters, digits and _")
    return {name: common.as_text(where, name, value) for name, value in given.items()}
