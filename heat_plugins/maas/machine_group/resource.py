"""What a Machine and a MachineGroup share: each is a group of rows, one of them of one."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from heat_plugins.core import clock, pending
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.member_set import MemberSet
from heat_plugins.core.fleet.plan import Action, Change, causes_among
from heat_plugins.core.fleet.wiping import Outlook
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.protocol import MEMBERS_ATTRIBUTE
from heat_plugins.core.status import FleetStatus, Kind
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.enlistment import rules
from heat_plugins.maas.enlistment.lifecycle import Enlistment
from heat_plugins.maas.enlistment.settings import Settings
from heat_plugins.maas.inventory.rows import READ_WITH, Row
from heat_plugins.maas.machine_group import interfaces, narrowing, outlook, planner, status
from heat_plugins.maas.machine_group.controller import Controller
from heat_plugins.maas.machine_group.moving import MovingRows
from heat_plugins.maas.machine_group.observe import Observed, observe, with_power
from heat_plugins.maas.machine_group.plan import Plan
from heat_plugins.maas.machine_group.state import RowState, Store

#: The types that make what a row can name, and where MAAS lists it.
_MAKERS = {
    "OS::MAAS::Zone": "zones",
    "OS::MAAS::ResourcePool": "resourcepools",
    "OS::MAAS::Domain": "domains",
    "OS::MAAS::Subnet": "subnets",
}


class EnlistingResource(MovingRows):
    """docs/develop/stored-data.md lists what it stores."""

    SINGLE: ClassVar[bool] = False

    _failed: dict[int, PluginError] | None = None
    #: After ``foresee``: the lines of its plan, and the stored members that it does not drop.
    _foreseen: tuple[Plan, dict[int, RowState]] | None = None

    # What the two types fill in.

    def rows(self) -> list[Row]:
        raise NotImplementedError

    def rows_before(self) -> list[Row]:
        """Those of the last update, as far as they can still be read."""
        return []

    def members_saved(self, store: Store) -> None:
        """Called in Heat's thread once a plan is accepted, and after each batch of changes."""
        raise NotImplementedError

    # Create, update and delete.

    def reconcile(self) -> Steps[None]:
        yield from self.move_members(
            lambda: self._plan(self._spec(deleting=False), self._store())[0].refusal
        )
        yield from self.mark_arrivals()
        store = self._store()
        yield from self._wait_for_lost_creates(store)
        with self.accepting():
            spec = self._spec(deleting=False)
            plan, observed = self._plan(spec, store)
            if plan.refusal:
                raise plan.refusal
        self.unhealthy = False
        needed = self.wanted.get("min_count")
        controller = self._controller(spec, store, plan, observed)
        yield from controller.apply(len(spec.rows) if needed is None else needed)
        left = plan.having(Action.LEAVE) or any(member.state.failure for member in store.members)
        self.ledger.put(outstanding=bool(left) or None)

    def dispose(self) -> Steps[None]:
        yield from self.await_heirs()
        yield from self.mark_arrivals()
        if not (store := self._store()).members:
            return
        yield from self._wait_for_lost_creates(store)
        with self.planning():
            spec = self._spec(deleting=True)
            plan, observed = self._plan(spec, store)
            if plan.refusal:
                raise plan.refusal
        yield from self._controller(spec, store, plan, observed).let_go(plan.lines)

    def foresee(self, *, deleting: bool) -> list[Change]:
        self.foresee_moves(deleting=deleting)
        store = self._store()
        plan, _ = self._plan(self._spec(deleting=deleting), store)
        if not deleting:
            # A Machine has no list to drop one from: its attributes become another machine's.
            dropped = set() if self.SINGLE else outlook.dropped(plan)
            staying = {m.key: m.state for m in store.members if m.key not in dropped}
            is_new = self.action == self.INIT
            foreseen, found = outlook.with_those_found(plan) if is_new else (plan, {})
            self._foreseen = foreseen, staying | found
        return self.with_moves(plan.changes())

    @property
    def foreseen_id(self) -> str | None:
        """Machines that it adopts or takes over are known beforehand, as those that move are."""
        states = list(self._foreseen[1].values()) if self._foreseen else []
        if not states:
            return super().foreseen_id
        return states[0].system_id if self.SINGLE else self.name

    def foresee_unknown(self, unknown: Mapping[str, str]) -> list[Change]:
        """Rows that are not known yet may lack any machine, and storage may change on any."""
        action, causes = Action.RELEASE, causes_among(READ_WITH, unknown)
        if not causes:
            action, causes = Action.REINSTALL, causes_among(["storage"], unknown)
        states = [state for state in self._states() if state.system_id] if causes else []
        return [
            Change(str(state), action, True, causes, False, str(state.system_id))
            for state in states
            if not state.ledger.get("adopted")
        ]

    def outlook(self, changes: list[Change], attribute: str) -> Outlook:
        if self._foreseen is None or attribute not in outlook.FIELDS:
            return Outlook.UNKNOWN if changes else Outlook.SAME
        return outlook.of(attribute, *self._foreseen)

    def _wait_for_lost_creates(self, store: Store) -> Steps[None]:
        if any(member.state.enlisting for member in store.members):
            yield from pending.wait_out(self.unanswered_at)

    def _spec(self, *, deleting: bool) -> planner.Spec:
        operation = self.operation
        return planner.Spec(
            rows=[] if deleting else self.rows(),
            mark=self.mark,
            access=self.access,
            compare=self._comparison(),
            operation=operation.id,
            deleting=deleting,
            rollback=operation.is_rollback,
            going_back=operation.is_rollback or (not deleting and self.is_undoing),
            protect=self.is_protected
            or self.takes_protected_members
            or bool(not deleting and self.wanted.get("protect")),
            may_replace=self.may_replace,
            permit=self.permit,
            single=self.SINGLE,
            unhealthy=self.SINGLE and self.unhealthy,
            after_deployments=deleting and self.is_previewing,
        )

    def _plan(self, spec: planner.Spec, store: Store) -> tuple[Plan, Observed]:
        stored = {member.key: member.state for member in store.members}
        if not spec.deleting and self.is_narrow(len(stored), {"inventory"}):
            return narrowing.plan(spec, stored, self.rows_before(), self._plan_rows)
        return self._plan_rows(spec, stored)

    def _plan_rows(self, spec: planner.Spec, stored: narrowing.Stored) -> tuple[Plan, Observed]:
        """In a dry run, the stack's zones, pools, domains and subnets count as made."""
        observed = observe(self.maas, self.mark, stored.values(), spec.rows)
        if self.is_previewing:
            self._add_what_the_stack_makes(observed)
        plan = planner.plan(spec, stored, observed)
        if self.is_previewing and (taking := plan.having(Action.TAKE_OVER)):
            taken = ((line.row, line.system_id) for line in taking if line.row)
            plan = planner.plan(spec, stored, with_power(self.maas, observed, taken))
        return Plan(self.sparing_those_wanted(plan.lines)), observed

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

    # The check.

    def _drift(self, held: Sequence[tuple[Row, RowState, Machine]]) -> list[list[str]]:
        """How each machine differs from its row.

        Power parameters count only while it is adopted, as a take-over would overwrite them.
        Once it is ours, a commissioning may give its BMC another account.
        """
        compare = self._comparison()
        adopted = ((row, it.system_id) for row, state, it in held if state.ledger.get("adopted"))
        power = with_power(self.maas, Observed(), adopted).power
        drift = [compare(*each) for each in held]
        for (row, _, machine), found in zip(held, drift, strict=True):
            present = power.get(machine.system_id)
            if present is not None and (keys := Settings.parse(row.given).power_changes(present)):
                found.append(f"power_parameters differs from MAAS's in {', '.join(keys)}")
        return drift

    # The status.

    def fleet_status(self, states: Sequence[RowState], *, at_work: bool) -> FleetStatus:
        rows = [status.stored(state, at_work=at_work) for state in states]
        return FleetStatus(Kind.MACHINE, len(rows), rows, at_work)

    def _resolve_attribute(self, name: str) -> Any:
        if name != MEMBERS_ATTRIBUTE:
            return super()._resolve_attribute(name)
        if self.external_id is not None or self.ledger.get("adopting"):
            return []
        rows = self.fleet_status(self._states(), at_work=self.is_at_work).members
        return [row.as_json() for row in status.with_maas(self.maas, self.access, rows)]

    # Adoption.

    def finds_its_own(self) -> bool:
        held = self._held()
        return not held or any(self._is_ours(held, m) for m in machines.by_ids(self.maas, held))

    def verify_adoption(self) -> Steps[None]:
        yield from nothing()
        self.vet_adopt_data()
        self.forget_moves()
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
        state = held[machine.system_id]
        return rules.is_ours(state.ledger, state.as_marked(machine, self.mark), self.mark)

    # What the actions work with.

    def _states(self) -> list[RowState]:
        return [member.state for member in self._store().members]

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
                # MAAS has not let us replace the mark of a machine that is locked.
                mark=state.former_marks[-1] if state.former_marks else mark,
                wanted=row.wanted if row else {},
                given=row.given if row else {},
                system_id=state.system_id,
                identified=lambda system_id: None,
                deadline=lambda: min(ends, clock.now() + timeout),
                may_replace=may_replace,
            )

        return enlistment

    def _comparison(self) -> Callable[[Row, RowState, Machine], list[str]]:
        enlistment, mark = self._enlistments(), self.mark

        def compare(row: Row, state: RowState, machine: Machine) -> list[str]:
            machine = state.as_marked(machine, mark)
            state = dataclasses.replace(state, former_marks=None)
            found = enlistment(row, state, state.ledger).differences(machine)
            return found + interfaces.differences(machine, row.wanted["interfaces"], state.ledger)

        return compare

    def _controller(
        self, spec: planner.Spec, store: Store, plan: Plan, observed: Observed
    ) -> Controller:
        maas = self.maas
        members = MemberSet(
            self, store, maas.settings.group_width, lambda: self.members_saved(store)
        )
        if self._failed is None:
            self._failed = {}
        made = Controller(maas, members, self._enlistments(), plan, observed, self._failed, spec)
        self.members_saved(store)
        return made
