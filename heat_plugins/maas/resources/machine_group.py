"""OS::MAAS::MachineGroup."""

import contextlib
from typing import Any

from heat_plugins.core import nulls, schema
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet.moves import Wish
from heat_plugins.core.fleet.plan import Change
from heat_plugins.core.fleet.wiping import Outlook
from heat_plugins.core.listing import summarize
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.enlistment import commissioning
from heat_plugins.maas.inventory import rows as inventory
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group import by_tag, matching, properties
from heat_plugins.maas.machine_group.observe import observe
from heat_plugins.maas.machine_group.resource import EnlistingResource
from heat_plugins.maas.machine_group.state import RowState, Store


class MachineGroup(EnlistingResource):
    """Many physical machines as one resource, from a spreadsheet or a list.

    Each row is enlisted, commissioned, laid out and tagged as a Machine is, and no row waits for
    another. The other properties are defaults for every row, in which ``%name%`` stands for the
    row's cell in that column. Removing a row deletes its machine from MAAS, which is refused
    while it is in use. No update replaces the group.
    """

    TYPE_NAME = "OS::MAAS::MachineGroup"
    support_status = schema.since("0.2.0")

    properties_schema = properties.PROPERTIES
    attributes_schema = properties.ATTRIBUTES

    NAMED_BY = (*inventory.READ_WITH, "hostname")
    NEVER_NULL = (
        "inventory",
        "columns",
        "min_count",
        "protect",
        "storage",
        "interfaces",
        "moved_from",
    )
    WISHED_BY = (*NAMED_BY, "power_parameters")
    SECRET_PROPERTIES = ("inventory", "power_parameters")

    def vet(self, props: Properties) -> None:
        super().vet(props)
        commissioning.vet(props.get("commissioning"))
        self.access.require_some_pool()
        if props.get("inventory", "") is None:
            raise nulls.refusal("inventory")
        if props.keys() >= set(inventory.READ_WITH):
            size = len(inventory.parse(props))
            if (props.get("min_count") or 0) > size:
                raise InvalidProperty("min_count", f"is more than the inventory's {size} rows")

    # Check.

    def inspect(self) -> Steps[None]:
        yield from nothing()
        rows = self.rows()
        stored = {member.key: member.state for member in self._store().members}
        observed = observe(self.maas, self.mark, stored.values(), rows)
        keys, found, held = matching.match(rows, stored, observed), [], []
        for row in rows:
            state = stored[keys[row]] if row in keys else None
            if state and not state.ready:
                continue  # min_count has excused it.
            machine = observed.by_id.get(state.system_id or "") if state else None
            if not (state and machine and self.access.reaches(machine)):
                found.append(f"{row} is no longer in MAAS")
            else:
                held.append((row, state, machine))
        for (_, _, machine), differences in zip(held, self._drift(held), strict=True):
            if differences:
                found.append(f"{machine}: {', '.join(differences)}")
        if found:
            story = f"{len(found)} of {len(rows)} machines differ from the inventory"
            raise PluginError(f"{story}: {summarize(found)}")

    # Attributes. They make no request.

    def describe(self) -> Any:
        if self.external_id is not None:
            raise PluginError(
                "a group has no external_id; list its machines and set if_exists: ADOPT"
            )
        return {name: self.attribute(name) for name in ("machines", "failed")}

    def attribute(self, name: str) -> Any:
        def shown(state: RowState, *more: str) -> dict[str, Any]:
            return {key: getattr(state, key) for key in ("system_id", "hostname", "pxe_mac", *more)}

        if name == "by_tag":
            return self._by_tag()
        states = self._listed().values()
        if name == "failed":
            return [shown(state) | {"reason": state.failure} for state in states if state.failure]
        ready = [shown(state, "fqdn", "zone", "pool") for state in states if state.ready]
        if name in ("system_ids", "hostnames"):
            return [each[name.removesuffix("s")] for each in ready]
        return len(ready) if name == "size" else ready

    def _listed(self) -> dict[int, RowState]:
        """In a dry run, the resources that follow see the group without the rows that go."""
        if self._foreseen and self.is_previewing:
            return self._foreseen[1]
        return {member.key: member.state for member in self._store().members}

    def _by_tag(self) -> by_tag.ByTag:
        """From the inventory that was last accepted. In a dry run, an heir may have none yet."""
        if not (stored := self._listed()):
            return {}
        props = self.last_complete if self.stored_properties else self.wanted
        return by_tag.of(inventory.parse(props), stored)

    def outlook(self, changes: list[Change], attribute: str) -> Outlook:
        if attribute == "by_tag" and self._foreseen:
            return by_tag.outlook(self._by_tag(), self._foreseen[0])
        return super().outlook(changes, attribute)

    @classmethod
    def wish(cls, props: Properties) -> Wish:
        return Wish(inventory.parse({key: props[key] for key in cls.WISHED_BY}))

    def rows(self) -> list[Row]:
        return inventory.parse(self.wanted, self.given_names)

    def rows_before(self) -> list[Row]:
        # An earlier release may have accepted a sheet that this one refuses.
        with contextlib.suppress(PluginError):
            return inventory.parse(self.last_complete, self.given_names)
        return []

    def members_saved(self, store: Store) -> None:
        if self.resource_id is None:
            self.resource_id_set(self.uuid)
