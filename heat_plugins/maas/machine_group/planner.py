"""Deciding what happens to each row. It makes no request and changes nothing."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

from heat_plugins.core import errors, ownership
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet import safeguards
from heat_plugins.core.fleet.plan import Action, Reason
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.core.permit import Permit
from heat_plugins.maas import occupancy
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import names
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status, Transition
from heat_plugins.maas.enlistment import bmc, commissioning, entry, lifecycle, rules, settings
from heat_plugins.maas.enlistment.settings import Settings
from heat_plugins.maas.inventory.rows import Row
from heat_plugins.maas.machine_group import interfaces, matching
from heat_plugins.maas.machine_group.observe import Observed
from heat_plugins.maas.machine_group.plan import Line, Plan
from heat_plugins.maas.machine_group.state import RowState, bmc_digest
from heat_plugins.maas.network import spec as network_spec
from heat_plugins.maas.provenance import Provenance
from heat_plugins.maas.storage import layout
from heat_plugins.maas.storage import spec as storage_spec


@dataclasses.dataclass(frozen=True)
class Spec:
    rows: Sequence[Row]
    mark: str
    access: Access
    #: How a machine differs from its row, as a check would say. It makes no request.
    compare: Callable[[Row, RowState, Machine], list[str]]
    #: The id of this operation. A rollback has that of the operation that it undoes.
    operation: int
    deleting: bool = False
    rollback: bool = False
    #: A rollback, or an update back to the last complete properties.
    going_back: bool = False
    protect: bool = False
    may_replace: bool = True
    permit: Permit = dataclasses.field(default=Permit())
    #: A Machine, whose one row always stands for its one member.
    single: bool = False
    #: The user has marked the Machine unhealthy.
    unhealthy: bool = False
    #: A dry run of a delete, in which a deployment is released before its machine is deleted.
    after_deployments: bool = False
    #: The least index for a new row, where the plan is of only some members.
    first_index: int = 0


def plan(spec: Spec, stored: Mapping[int, RowState], observed: Observed) -> Plan:
    return _Planner(spec, matching.settle(stored, observed, spec.mark), observed).plan()


class _Planner:
    def __init__(self, spec: Spec, stored: Mapping[int, RowState], observed: Observed) -> None:
        self._spec = spec
        self._stored = stored
        self._observed = observed
        self._keys = (
            dict(zip(spec.rows, stored, strict=False))
            if spec.single
            else matching.match(spec.rows, stored, observed)
        )
        self._indexes = itertools.count(
            max([spec.first_index, *(s.index + 1 for s in stored.values())])
        )
        self._hostnames = {row.hostname.lower(): row for row in spec.rows if row.hostname}
        #: The row that each machine is for.
        self._claimed = {
            system_id: row
            for row, key in self._keys.items()
            if (system_id := stored[key].system_id)
        }
        #: Machines that give up their hostname before any row is worked on.
        self._giving_way: set[str] = set()
        #: Machines that have a BMC which some row wants, and those of them that will give it up.
        self._bmc_wanted = {
            each for row in spec.rows for each in observed.bmcs.machines_at(row.power_at)
        }
        self._bmc_freed = set(filter(self._gets_another_bmc, self._bmc_wanted))

    def plan(self) -> Plan:
        bmcs = {bmc_digest(row.bmc) for row in self._spec.rows} - {None}
        leaving, staying = [], set(self._keys.values())
        for key, state in self._stored.items():
            machine = self._observed.by_id.get(state.system_id or "")
            if key not in staying:
                line = self._without_row(Line(Action.FORGET, key, state, machine=machine))
                if machine and line.action in (Action.RELEASE, Action.REFUSE):
                    needed = machine.hostname.lower() in self._hostnames or state.bmc in bmcs
                    needed |= machine.system_id in self._bmc_wanted
                    line = dataclasses.replace(line, goes_first=needed)
                    self._bmc_freed.add(machine.system_id)
                    self._giving_way.add(machine.system_id)
                leaving.append(line)
            elif machine and self._is_renamed_for_another(machine):
                self._giving_way.add(machine.system_id)
        lines = [*map(self._with_row, self._spec.rows), *leaving]
        return Plan(safeguards.apply(lines, protect=self._spec.protect, permit=self._spec.permit))

    def _is_renamed_for_another(self, machine: Machine) -> bool:
        row = self._claimed[machine.system_id]
        managed = entry.mark_on(machine) == self._spec.mark
        other = self._hostnames.get(machine.hostname.lower(), row)
        return managed and other is not row and bool(row.hostname)

    def _gets_another_bmc(self, system_id: str) -> bool:
        row, machine = self._claimed.get(system_id), self._observed.by_id.get(system_id)
        if not (row and row.power_at and machine and entry.mark_on(machine) == self._spec.mark):
            return False
        return not row.power_at.may_be(self._observed.bmcs.by_id[system_id])

    def _at_its_bmc(self, row: Row) -> list[Machine]:
        """The machines that will have the row's BMC when its turn comes."""
        ids, by_id = self._observed.bmcs.machines_at(row.power_at), self._observed.by_id
        return [by_id[each] for each in ids if each in by_id and each not in self._bmc_freed]

    def _require_own_bmc(self, row: Row, machine: Machine | None) -> None:
        """Or MAAS would switch another server off and on. A BMC that it has already is its own."""
        found = self._at_its_bmc(row)
        if found and not (machine and machine.system_id in [it.system_id for it in found]):
            holder = found[0] if self._spec.access.reaches(found[0]) else "another machine"
            name = "power_parameters.power_address" if row.number else "power_parameters"
            raise InvalidProperty(name, f"{holder} has the same BMC settings, by their address")

    # Members whose row is gone.

    def _without_row(self, line: Line) -> Line:
        spec, state, machine = self._spec, line.state, line.machine
        if machine is None:
            return line
        if spec.rollback and not spec.deleting and state.operation != spec.operation:
            return line.but(Action.LEAVE, "the update that is rolled back did not add it")
        deleted = rules.is_deleted(state.ledger, going_back=spec.going_back)
        if not deleted or entry.mark_on(machine) != spec.mark:
            return line.but(Action.RETAIN, "it is not this resource's to delete")
        why = "its resource is deleted" if spec.deleting else "its row is not in the inventory"
        obstacle = self._obstacle_to_deleting(machine)
        if spec.rollback and not spec.deleting and (obstacle or spec.protect):
            return line.but(Action.LEAVE, obstacle or "protect forbids deleting it")
        if obstacle and not spec.protect:
            cause = Reason.of(obstacle).cause
            return line.refused(Reason(f"cannot delete {state} ({why}): {obstacle}", cause))
        return line.but(Action.RELEASE, f"{why}, so it is deleted from MAAS")

    def _obstacle_to_deleting(self, machine: Machine) -> PluginError | None:
        spec = self._spec
        if not (spec.may_replace or spec.deleting):
            return errors.restricted("destroy a machine")
        released_first = spec.after_deployments and Provenance.on(machine).mark
        if rules.is_too_busy_to_delete(machine) and not released_first:
            return rules.too_busy_to_delete(machine, with_resource=spec.deleting)
        return None

    # Rows.

    def _with_row(self, row: Row) -> Line:
        key = self._keys.get(row)
        if key is None:
            state = RowState(next(self._indexes), operation=self._spec.operation)
        else:
            state = self._stored[key]
        machine = self._observed.by_id.get(state.system_id or "")
        state = dataclasses.replace(state, pxe_mac=row.mac, bmc=bmc_digest(row.bmc))
        line = Line(Action.KEEP, key, state, row, machine)
        only_used = rules.stays_adopted(state.ledger, row.wanted["if_exists"]) or (
            row.wanted["if_exists"] == IfExists.ADOPT and not machine and self._in_the_way(row)
        )
        mistakes = [] if only_used else list(map(Reason, self._unknown_names(row)))
        try:
            line = self._held(line, row, machine) if machine else self._new(line, row)
        except PluginError as error:
            mistakes.append(Reason(row.explain(error), Reason.of(error).cause))
        return line.but(Action.REFUSE, *mistakes) if mistakes else line

    def _unknown_names(self, row: Row) -> Iterator[str]:
        fields, listings = Settings.parse(row.given).fields, self._observed.listings
        for name, route in settings.REFERENCES.items():
            try:
                if name in fields:
                    found = names.pick(name, fields[name], listings[route], "name", "id")
                    if name == "pool" and not self._spec.access.has_pool(found["name"]):
                        raise PluginError(
                            f"must be one of this project's ({self._spec.access.pool_names})"
                        )
            except PluginError as error:
                yield row.mistake(name if row.given.get(name) else "hostname", str(error))
        for interface in network_spec.parse(row.wanted["interfaces"]):
            for link in interface.links:
                try:
                    if link.subnet:
                        names.pick_subnet(link.subnet, listings["subnets"])
                except PluginError as error:
                    yield row.mistake(f"{link.where}subnet", str(error))

    def _in_the_way(self, row: Row) -> list[Machine]:
        """The machines that will have the row's hostname or MAC address when its turn comes."""
        return [
            machine
            for machine in self._observed.matching(row.hostname, row.mac)
            if machine.system_id not in self._giving_way
            or self._claimed.get(machine.system_id) is row
            or settings.has_mac(machine, row.mac or "")
        ]

    def _new(self, line: Line, row: Row) -> Line:
        """A row that has no machine yet, or whose machine is gone."""
        state = dataclasses.replace(line.state, hostname=row.hostname, ready=False)
        line = dataclasses.replace(line, state=state)
        if not (found := self._in_the_way(row) or self._known_by_its_bmc(row)):
            self._require_own_bmc(row, None)
            power_type = row.wanted["power_type"]
            if power_type in bmc.ADDRESSED and not row.bmc:
                raise InvalidProperty(
                    "power_parameters.power_address", f"is needed for power_type {power_type}"
                )
            if settings.needs_mac(power_type) and not row.mac:
                raise InvalidProperty("pxe_mac", settings.MAC_IS_NEEDED)
            return line.but(Action.ADD, *["it is no longer in MAAS"] * bool(state.system_id))
        machine = entry.the_one(found, row.mac, self._spec.access)
        if (other := self._claimed.setdefault(machine.system_id, row)) is not row:
            name = "pxe_mac" if row.mac else "hostname"
            raise InvalidProperty(name, f"names {machine}, as row {other.number} does")
        line = dataclasses.replace(line, machine=machine)
        if not self._in_the_way(row):
            # The enlistment looks a machine up by its names, which would not find this one.
            state = dataclasses.replace(state, system_id=machine.system_id, enlistment=None)
            line = dataclasses.replace(line, state=state)
        if entry.mark_on(machine) == self._spec.mark:
            return line.but(Action.ADD, "it has this resource's mark")
        if self._acquire(row, machine) is Relation.ADOPTED:
            return line.but(Action.ADD, "it is in MAAS, and is used as it is")
        self._require_own_bmc(row, machine)
        fresh = RowState(state.index)
        self._require_possible(row, fresh, machine)
        line = dataclasses.replace(line, lays_out=_lays_out(row, fresh, machine))
        return line.but(Action.TAKE_OVER, *self._overwritten(row, fresh, machine))

    def _overwritten(self, row: Row, state: RowState, machine: Machine) -> Iterator[str]:
        """What a take-over changes."""
        given = Settings.parse(row.given)
        yield from given.differences(machine)
        yield from interfaces.differences(machine, row.wanted["interfaces"], state.ledger)
        present = self._observed.power.get(machine.system_id)
        # A take-over that is unfinished may have sent them already.
        sent = entry.mark_on(machine) == self._spec.mark and not self._has_new_power(row, state)
        if present is not None and not sent and (keys := given.power_changes(present)):
            yield f"it overwrites MAAS's {', '.join(keys)}"

    def _has_new_power(self, row: Row, state: RowState) -> bool:
        salt = state.ledger.get("salt", self._spec.mark)
        return Settings.parse(row.given).power_digest(salt) != state.ledger.get("power")

    def _known_by_its_bmc(self, row: Row) -> list[Machine]:
        """A row with a MAC address that no machine has is not one of them, whatever its BMC."""
        found = [] if row.mac or row.wanted["if_exists"] == IfExists.FAIL else self._at_its_bmc(row)
        return found if len(found) == 1 and self._spec.access.reaches(found[0]) else []

    def _giving_up(self, line: Line, machine: Machine) -> Line:
        system_id, state = machine.system_id, line.state
        fields = {"hostname": f"heat-{system_id}"} if system_id in self._giving_way else {}
        if system_id in self._bmc_freed:
            fields |= self._observed.bmcs.by_id[system_id].parked(system_id)
            # Whichever template comes next, its power parameters must be sent.
            state = state.without("power")
        return dataclasses.replace(line, state=state, gives_up=fields)

    def _held(self, line: Line, row: Row, machine: Machine) -> Line:
        """A row that has its machine."""
        spec, if_exists = self._spec, row.wanted["if_exists"]
        if not spec.access.reaches(machine):
            raise spec.access.unknown(machine.system_id)
        line = self._giving_up(
            dataclasses.replace(line, state=line.state.showing(machine)), machine
        )
        state = line.state
        if spec.unhealthy and row.wanted["if_exists"] == IfExists.ADOPT:
            self._refuse_if_only_used(state, machine)
        again = [] if state.ready and not state.failure else ["its last attempt did not finish"]
        relation = rules.relation_in(state.ledger)
        marked = entry.mark_on(machine) == spec.mark
        if not marked:
            if rules.stays_adopted(state.ledger, if_exists):
                return line.but(Action.CONFIGURE, *again) if again else line
            if self._acquire(row, machine) is Relation.ADOPTED:
                return line.but(Action.CONFIGURE, "it has lost its mark, and is used as it is")
        elif ownership.is_handed_back(relation, if_exists):
            return line.but(Action.CONFIGURE, "its mark is removed, and it is used as it is")
        self._require_own_names(row, machine)
        self._require_own_bmc(row, machine)
        if spec.unhealthy or state.ledger.get("recommission") == (machine.commissioning or 0):
            line = self._recommissioned(line, machine)
        elif _needs_commissioning(row, machine):
            lays_out = state.ready and _has_another_layout(row, state)
            state = dataclasses.replace(state, ready=False)
            line = dataclasses.replace(line, state=state, lays_out=lays_out)
            again = again or [f"it is {machine.status_name}"]
        else:
            self._require_possible(row, state, machine)
            line = dataclasses.replace(line, lays_out=_lays_out(row, state, machine))
        if not marked or state.ledger.get("taken") is False:
            return line.but(Action.TAKE_OVER, *self._overwritten(row, state, machine))
        reasons = [*again, *spec.compare(row, state, machine), *self._edits(row, state)]
        return (
            line.but(Action.CONFIGURE, *dict.fromkeys(reasons))
            if reasons or line.recommissions
            else line
        )

    def _require_own_names(self, row: Row, machine: Machine) -> None:
        for other in self._in_the_way(row):
            if other.system_id != machine.system_id:
                by_mac = settings.has_mac(other, row.mac or "")
                holder = other if self._spec.access.reaches(other) else "another machine"
                raise InvalidProperty("pxe_mac" if by_mac else "hostname", f"is taken by {holder}")

    def _refuse_if_only_used(self, state: RowState, machine: Machine) -> None:
        if rules.relation_in(state.ledger) is not Relation.MADE:
            raise PluginError(f"{machine} is adopted, so it is not commissioned; use TAKE_OVER")

    def _recommissioned(self, line: Line, machine: Machine) -> Line:
        """The state notes which commissioning is to be superseded."""
        if not self._spec.unhealthy and occupancy.in_use(machine):
            return dataclasses.replace(line, state=line.state.without("recommission"))
        rules.require_commissioning_allowed(machine, may_replace=self._spec.may_replace)
        if occupancy.in_use(machine):
            raise rules.too_busy_to_commission(machine)
        entries = line.state.ledger.entries | {"recommission": machine.commissioning or 0}
        state = dataclasses.replace(line.state, enlistment=entries)
        return dataclasses.replace(line, state=state, recommissions=True)

    def _acquire(self, row: Row, machine: Machine) -> Relation:
        holder = self._observed.holders[entry.mark_on(machine)]
        subject = lifecycle.found_unmarked(machine)
        return ownership.acquire(subject, row.wanted["if_exists"], holder=holder)

    def _edits(self, row: Row, state: RowState) -> Iterator[str]:
        """Changes that the machine's record cannot show."""
        ledger = state.ledger
        if self._has_new_power(row, state):
            yield "power_parameters has changed"
        if dropped := set(ledger.get("tags", [])) - set(row.wanted["tags"] or ()):
            yield f"it loses the tags {', '.join(sorted(dropped))}"
        for name in ledger.get("filled", []):
            if name not in row.given:
                yield f"its {name} is emptied"
        storage = storage_spec.parse(row.wanted["storage"])
        if storage and storage.digest != ledger.get("storage"):
            yield "storage has changed"

    def _require_possible(self, row: Row, state: RowState, machine: Machine) -> None:
        if _needs_commissioning(row, machine):
            return
        if storage := storage_spec.parse(row.wanted["storage"]):
            # A fault in the disks of a row that is not ready fails that row alone.
            if state.ready or occupancy.in_use(machine):
                layout.require_possible(machine, storage, state.ledger)
            may_replace = self._spec.may_replace
            rules.require_storage_allowed(machine, storage, state.ledger, may_replace=may_replace)
        wanted = row.wanted["interfaces"]
        if occupancy.in_use(machine) and interfaces.differences(machine, wanted, state.ledger):
            cause = f"cannot change while {occupancy.describe(machine)}; {interfaces.ADVICE}"
            raise InvalidProperty("interfaces", cause)


def _lays_out(row: Row, state: RowState, machine: Machine) -> bool:
    storage = storage_spec.parse(row.wanted["storage"])
    return storage is not None and layout.is_due(machine, storage, state.ledger)


def _has_another_layout(row: Row, state: RowState) -> bool:
    storage = storage_spec.parse(row.wanted["storage"])
    return storage is not None and state.ledger.get("storage") != storage.digest


def _needs_commissioning(row: Row, machine: Machine) -> bool:
    unfinished = {Status.NEW, *commissioning.FAILED, *Transition.COMMISSION.working}
    awaited = row.wanted["commission"] and not occupancy.in_use(machine)
    return bool(awaited) and machine.status in unfinished
