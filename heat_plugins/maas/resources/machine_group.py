"""OS::MAAS::MachineGroup."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from heat_plugins.core import clock, nulls, pending, schema
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet.member_set import MemberSet
from heat_plugins.core.fleet.members import MemberStore
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.listing import summarize
from heat_plugins.core.properties import Properties
from heat_plugins.core.protocol import Change, causes_among
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.enlistment import commissioning, rules
from heat_plugins.maas.enlistment.lifecycle import Enlistment
from heat_plugins.maas.inventory import rows as inventory
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group import interfaces, matching, planner, properties
from heat_plugins.maas.machine_group.controller import Controller
from heat_plugins.maas.machine_group.observe import Observed, observe
from heat_plugins.maas.machine_group.plan import Action, Plan
from heat_plugins.maas.machine_group.state import RowState, Store
from heat_plugins.maas.resource import MaasResource

#: The types that make what a row can name, and where MAAS lists it.
_MAKERS = {
    "OS::MAAS::Zone": "zones",
    "OS::MAAS::ResourcePool": "resourcepools",
    "OS::MAAS::Domain": "domains",
    "OS::MAAS::Subnet": "subnets",
}


class MachineGroup(MaasResource):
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

    NEVER_NULL = ("inventory", "columns", "min_count", "protect", "storage", "interfaces")
    NAMED_BY = ("inventory", "columns", "hostname")
    SECRET_PROPERTIES = ("inventory", "power_parameters")

    _failed: set[int] | None = None

    def vet(self, props: Properties) -> None:
        super().vet(props)
        commissioning.vet(props.get("commissioning"))
        self.access.require_some_pool()
        if props.get("inventory", "") is None:
            raise nulls.refusal("inventory")
        if {"inventory", "columns"} <= props.keys():
            size = len(inventory.parse(props))
            if (props.get("min_count") or 0) > size:
                raise InvalidProperty("min_count", f"is more than the inventory's {size} rows")

    def is_restoring(self, props: Properties) -> bool:
        """Whatever its template, a rollback deletes only what the undone update enlisted."""
        return self.operation.is_rollback

    # Create, update and delete.

    def reconcile(self) -> Steps[None]:
        props, store = self.wanted, self._store()
        yield from self._wait_for_lost_creates(store)
        with self.planning():
            rows = self._rows()
            plan, observed = self._plan(store, rows, deleting=False)
            if plan.refusal:
                raise plan.refusal
        if self.resource_id is None:
            self.resource_id_set(self.uuid)
        still_protected = self._store_protect(props["protect"])
        needed = len(rows) if props["min_count"] is None else props["min_count"]
        yield from self._controller(store, plan, observed).apply(needed)
        left = plan.having(Action.LEAVE) or any(member.state.failure for member in store.members)
        self.ledger.put(outstanding=bool(left) or still_protected or None)

    def _store_protect(self, wanted: bool) -> bool:
        """As the id of the operation that set it. Returns whether it stays, although unwanted.

        Heat rolls back to the previous template even if that one was refused, so a rollback lifts
        only what the undone update set.
        """
        operation, set_by = self.operation, self.ledger.get("protect")
        stays = operation.is_rollback and set_by not in (None, operation.id)
        self.ledger.put(protect=(set_by or operation.id) if wanted or stays else None)
        return stays and not wanted

    def dispose(self) -> Steps[None]:
        if not (store := self._store()).members:
            return
        yield from self._wait_for_lost_creates(store)
        with self.planning():
            plan, observed = self._plan(store, [], deleting=True)
            if plan.refusal:
                raise plan.refusal
        yield from self._controller(store, plan, observed).let_go(plan.lines)

    def foresee(self, *, deleting: bool) -> list[Change]:
        """What an update to ``self.wanted``, or the delete, would do. It only reads."""
        rows = [] if deleting else self._rows()
        plan, _ = self._plan(self._store(), rows, deleting=deleting, ahead=True)
        return plan.changes()

    def foresee_unknown(self, unknown: Mapping[str, str]) -> list[Change]:
        """Rows that are not known yet may lack any machine that can be deleted."""
        causes = causes_among(self.NAMED_BY, unknown)
        at_risk = [each for each in self.foresee(deleting=True) if each.wipes] if causes else []
        return [dataclasses.replace(each, reasons=causes, certain=False) for each in at_risk]

    def attributes_may_change(self, machines_change: bool) -> bool:
        return machines_change

    def _wait_for_lost_creates(self, store: Store) -> Steps[None]:
        if any(member.state.enlisting for member in store.members):
            yield from pending.wait_out(self.unanswered_at)

    def _plan(
        self, store: Store, rows: Sequence[Row], *, deleting: bool, ahead: bool = False
    ) -> tuple[Plan, Observed]:
        """With ``ahead``, the stack's zones, pools, domains and subnets count as made."""
        stored = {member.key: member.state for member in store.members}
        observed = observe(self.maas, self.mark, stored.values(), rows)
        if ahead:
            self._add_what_the_stack_makes(observed)
        operation = self.operation
        spec = planner.Spec(
            rows=rows,
            mark=self.mark,
            access=self.access,
            compare=self._comparison(),
            operation=operation.id,
            deleting=deleting,
            rollback=operation.is_rollback,
            going_back=operation.is_rollback or (not deleting and self.is_undoing),
            # Stored properties can be older than the update that lifted protect, if it failed.
            protect=bool(self.ledger.get("protect") or (not deleting and self.wanted["protect"])),
            may_replace=self.may_replace,
        )
        return planner.plan(spec, stored, observed), observed

    def _add_what_the_stack_makes(self, observed: Observed) -> None:
        for other in self.stack.resources.values():
            listing = observed.listings.get(_MAKERS.get(getattr(other, "TYPE_NAME", ""), ""))
            if listing is None:
                continue
            with contextlib.suppress(ValueError):
                made = {key: other.properties.get(key) for key in ("name", "cidr")}
                key = "cidr" if made["cidr"] else "name"
                if all(each.get(key) != made[key] for each in listing):
                    listing.append(made)

    # Check and adopt.

    def inspect(self) -> Steps[None]:
        yield from nothing()
        rows, compare = self._rows(), self._comparison()
        stored = {member.key: member.state for member in self._store().members}
        observed = observe(self.maas, self.mark, stored.values(), rows)
        keys, found = matching.match(rows, stored, observed), []
        for row in rows:
            state = stored[keys[row]] if row in keys else None
            if state and not state.ready:
                continue  # min_count has excused it.
            machine = observed.by_id.get(state.system_id or "") if state else None
            if not (state and machine and self.access.reaches(machine)):
                found.append(f"{row} is no longer in MAAS")
            elif differences := compare(row, state, machine):
                found.append(f"{machine}: {', '.join(differences)}")
        if found:
            story = f"{len(found)} of {len(rows)} machines differ from the inventory"
            raise PluginError(f"{story}: {summarize(found)}")

    def finds_its_own(self) -> bool:
        held = self._held()
        return not held or any(self._is_ours(held, m) for m in machines.by_ids(self.maas, held))

    def verify_adoption(self) -> Steps[None]:
        yield from nothing()
        self.vet_adopt_data()
        held, access = self._held(), self.access
        missing = set(held)
        for machine in filter(access.reaches, machines.by_ids(self.maas, held)):
            missing.discard(machine.system_id)
            if not self._is_ours(held, machine):
                raise PluginError(f"{machine} does not carry the mark in the adopt data")
        if missing:
            raise access.unknown(min(missing))
        store = self._store()
        for member in store.members:
            member.replace(dataclasses.replace(member.state.without("enlisting"), operation=None))
        store.flush()

    def _held(self) -> dict[str, RowState]:
        return {state.system_id: state for state in self._states() if state.system_id}

    def _is_ours(self, held: dict[str, RowState], machine: Machine) -> bool:
        return rules.is_ours(held[machine.system_id].ledger, machine, self.mark)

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

        states = self._states()
        if name == "failed":
            return [shown(state) | {"reason": state.failure} for state in states if state.failure]
        ready = [shown(state, "fqdn", "zone", "pool") for state in states if state.ready]
        if name in ("system_ids", "hostnames"):
            return [each[name.removesuffix("s")] for each in ready]
        return len(ready) if name == "size" else ready

    # What the actions work with.

    def _store(self) -> Store:
        return MemberStore(self, RowState)

    def _states(self) -> list[RowState]:
        return [member.state for member in self._store().members]

    def _rows(self) -> list[Row]:
        return inventory.parse(self.wanted, self.given_names)

    def _enlistments(self) -> Callable[[Row | None, RowState, Ledger], Enlistment]:
        """Made in Heat's thread, for use in any."""
        maas, access, operation, mark = self.maas, self.access, self.operation, self.mark
        timeout, ends = self.wanted["timeout"] or math.inf, self.deadline()
        may_replace = self.may_replace

        def enlistment(row: Row | None, state: RowState, ledger: Ledger) -> Enlistment:
            return Enlistment(
                maas=maas,
                access=access,
                operation=operation,
                ledger=ledger,
                mark=mark,
                wanted=row.wanted if row else {},
                given=row.given if row else {},
                system_id=state.system_id,
                identified=lambda system_id: None,
                deadline=lambda: min(ends, clock.now() + timeout),
                may_replace=may_replace,
            )

        return enlistment

    def _comparison(self) -> Callable[[Row, RowState, Machine], list[str]]:
        enlistment = self._enlistments()

        def compare(row: Row, state: RowState, machine: Machine) -> list[str]:
            found = enlistment(row, state, state.ledger).differences(machine)
            if not state.ledger.get("adopted"):
                found += interfaces.differences(machine, row.wanted["interfaces"], state.ledger)
            return found

        return compare

    def _controller(self, store: Store, plan: Plan, observed: Observed) -> Controller:
        maas = self.maas
        members = MemberSet(self, store, maas.settings.group_width)
        if self._failed is None:
            self._failed = set()
        return Controller(maas, members, self._enlistments(), plan, observed, self._failed)
