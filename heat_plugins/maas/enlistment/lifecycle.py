"""One machine's way into MAAS and out of it, for whichever resource it belongs to.

Ledger keys: ``enlisting`` (hostnames and MAC addresses that we may have enlisted), ``mac`` (the
one that we did), ``adopted``, ``asked`` (the names that it was adopted by), ``taken`` (false until
a take-over is complete), ``power`` and ``storage`` (digests), ``laid_out_by`` (an operation),
``salt`` (of ``power``, where that is an earlier holder's mark),
``tags``, ``filled`` (text fields that we set), and ``recommission`` (the commissioning that
``mark unhealthy`` wants superseded).
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from heat_plugins.core import errors, holders, marks, ownership, tasks
from heat_plugins.core.engine.operation import Operation
from heat_plugins.core.errors import InvalidProperty, Overdue, PluginError, RemoteError, unless_gone
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.ownership import Relation
from heat_plugins.core.permit import Permit
from heat_plugins.core.steps import Steps
from heat_plugins.maas import occupancy
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine, Record
from heat_plugins.maas.api.status import Status, Transition
from heat_plugins.maas.enlistment import bmc, commissioning, entry, rules, tags
from heat_plugins.maas.enlistment.settings import Settings, has_mac
from heat_plugins.maas.network.editor import Editor
from heat_plugins.maas.storage import disks, kept, layout
from heat_plugins.maas.storage import spec as storage_spec
from heat_plugins.maas.storage import tags as disk_tags
from heat_plugins.maas.watch import Watch

#: Fields that are emptied when the template stops giving them. The others stay as they are.
_TEXT_FIELDS = ("description", "min_hwe_kernel")
_NO_MACHINE = dict.fromkeys(
    ("mac", "adopted", "asked", "taken", "power", "storage", "keeps", "filled", "recommission")
)


def _without_a_permit(machine: Machine) -> None:
    Permit().require(machine, machine.system_id)


def found_unmarked(machine: Machine) -> str:
    return f"{machine} is already in MAAS, {machine.status_name}, without this resource's mark"


@dataclasses.dataclass
class Enlistment:
    """It lives for one action, through each time that the action starts over. Any thread may
    run it, as it reaches Heat's database only through its ledger and its waits."""

    maas: Maas
    access: Access
    operation: Operation
    ledger: Ledger
    mark: str
    #: Machine's properties, with their defaults, and those of them that the template gives.
    wanted: dict[str, Any]
    given: dict[str, Any]
    system_id: str | None
    #: Told the system id as soon as it is known.
    identified: Callable[[str], None]
    #: The deadline of a wait that starts now.
    deadline: Callable[[], float]
    #: Raises unless the machine may be deleted, commissioned again or given new storage.
    require_permit: Callable[[Machine], None] = _without_a_permit
    may_replace: bool = True
    #: What a group has read for all its rows: that no machine has this one's names, and the
    #: zones, pools and domains by route. It also tags them together.
    known_absent: bool = False
    listings: Mapping[str, list[Record]] = dataclasses.field(default_factory=dict)
    tag_batch: tags.Batch | None = None
    #: The commissioning that the machine had when this action first saw it.
    _earlier_run: int | None = None
    #: Likewise its tests, which can run again without a commissioning.
    _earlier_tests: int | None = None

    @property
    def relation(self) -> Relation:
        return rules.relation_in(self.ledger)

    def bring_up(self) -> Steps[Machine]:
        """Enlist the machine or take it over, commission it, and lay out its storage."""
        machine = self._find_ours() or (yield from self._enlist())
        if not self.access.reaches(machine):
            raise self.access.unknown(machine.system_id)
        if not (yield from self._follow_if_exists(machine)):
            yield from self._use_as_it_is(machine)
            return machine
        storage = storage_spec.parse(self.wanted["storage"])
        due = yield from self._commissioning_is_due(machine)
        if storage and not due and machine.status not in Transition.COMMISSION.working:
            layout.require_possible(machine, storage, self.ledger)
            rules.require_storage_allowed(
                machine, storage, self.ledger, may_replace=self.may_replace
            )
        machine = yield from self._update_fields(machine)
        taking_over = self.ledger.get("taken") is False
        wanted_tags = self.wanted["tags"] or []
        yield from tags.reconcile(
            self.maas, machine, wanted_tags, self.ledger, taking_over, self.tag_batch
        )
        machine = yield from self._commission(machine, start=due)
        if storage:
            if layout.is_due(machine, storage, self.ledger):
                self.require_permit(machine)
                yield from self.ledger.save(laid_out_by=self.operation.id)
                yield from self.operation.require_current()
            yield from layout.reconcile(self.maas, machine, storage, self.ledger)
        if taking_over:
            yield from self.ledger.save(taken=True, tags=wanted_tags or None)
        return machine

    def take_down(self, *, keep: bool = False) -> Steps[None]:
        """Delete the machine from MAAS, or hand it back: to ``keep`` it, or as it is not ours."""
        if self.relation is Relation.ADOPTED:
            return
        machine = self._find_ours()
        if machine and entry.mark_on(machine) != self.mark:
            return
        going_back = self.operation.is_rollback
        if machine and not keep and rules.is_deleted(self.ledger, going_back=going_back):
            yield from self._delete_once_released(machine)
        elif machine:
            if self.ledger.get("taken"):
                # The tags that it came with are listed as ours by now, and must stay.
                yield from self.ledger.save(tags=None)
            self._unmark(machine)
        yield from tags.drop(self.maas, self.system_id, self.ledger, batch=self.tag_batch)

    def differences(self, machine: Machine) -> list[str]:
        found = Settings.parse(self.given).differences(machine)
        text = entry.text_of(machine)
        if self.relation is not Relation.ADOPTED and entry.mark_on(machine) != self.mark:
            found.append("its description has lost this resource's mark")
        elif text != kept.strip(self.given.get("description", text)):
            found.append("its description has changed")
        if missing := set(self.wanted["tags"] or []) - set(machine.tags):
            found.append(f"it lacks the tags {', '.join(sorted(missing))}")
        unfit = {Status.NEW, Status.BROKEN, *commissioning.FAILED}
        if self.wanted["commission"] and machine.status in unfit:
            found.append(f"it is {machine.status_name}")
        if storage := storage_spec.parse(self.wanted["storage"]):
            found += disks.differences(machine, storage) + layout.lost_notes(machine, self.ledger)
            if self.relation is not Relation.ADOPTED:
                found += disk_tags.left_over(machine, storage, self.ledger)
        return found

    # Which machine, and whose.

    def _identify(self, machine: Machine) -> None:
        self.system_id = machine.system_id
        self.identified(machine.system_id)

    def _find_ours(self) -> Machine | None:
        """By its id or, after a create that went unanswered, by its mark."""
        machine = machines.read(self.maas, self.system_id) if self.system_id else None
        tried = self.ledger.get("enlisting", [])
        # Hostnames and MAC addresses are unique, so only two different tries can both land.
        if machine is None or len(tried) > 1:
            for found in entry.matching(self.maas, tried):
                if entry.mark_on(found) != self.mark:
                    continue
                if machine is None:
                    self._identify(machine := found)
                elif found.system_id != machine.system_id and found.status is Status.NEW:
                    self.maas.delete(("machines", found.system_id))
        return machine

    def _enlist(self) -> Steps[Machine]:
        """A new machine, or the one that is in its way if the template allows for that."""
        settings = Settings.parse(self.wanted)
        invented = None if settings.mac else f"heat-{marks.resource_of(self.mark)[:13]}"
        key = [settings.hostname or invented, settings.mac]
        yield from tags.drop(self.maas, self.system_id, self.ledger, batch=self.tag_batch)
        yield from self.ledger.save(**_NO_MACHINE)
        machine = None
        absent, self.known_absent = self.known_absent, False
        if not (found := [] if absent else entry.matching(self.maas, [key])):
            machine = yield from self._create(settings, key)
            found = [] if machine else entry.matching(self.maas, [key])
        machine = machine or entry.the_one(found, settings.mac, self.access)
        if entry.mark_on(machine) == self.mark:
            yield from self.ledger.save(mac=settings.mac)
        else:
            yield from self._acquire(machine)
            yield from self.ledger.save(adopted=True)
        self._identify(machine)
        return machine

    def _create(self, settings: Settings, key: list[str | None]) -> Steps[Machine | None]:
        """None if a machine with these names has appeared since we looked."""
        fields = settings.changes(self.maas, None, self.listings) | settings.power
        pools = self.access.pools
        if pools is not None:
            fields.setdefault("pool", "default" if len(pools) > 1 else min(pools))
            self._require_pool(fields["pool"])
        fields |= {
            "hostname": key[0],
            "mac_addresses": settings.mac,
            "description": kept.describe(self.given.get("description") or "", {}, self.mark),
            # With bad options MAAS would answer 200 and leave the machine New.
            "commission": False,
        }
        tried = [each for each in self.ledger.get("enlisting", []) if each != key]
        power = settings.power_digest(self.ledger.get("salt", self.mark))
        yield from self.ledger.save(enlisting=[*tried[-9:], key], power=power)
        try:
            with bmc.naming_duplicates(self.maas, self.access, fields, self.mark):
                return Machine.parse(self.maas.post("machines", fields))
        except RemoteError as error:
            if error.status == 400 and entry.matching(self.maas, [key]):
                yield from self.ledger.save(power=None)
                return None
            raise

    def _require_pool(self, pool: str | None) -> None:
        if not self.access.has_pool(pool):
            raise errors.Denied(f"pool: must be one of this project's ({self.access.pool_names})")

    def _acquire(self, machine: Machine) -> Steps[Relation]:
        found = entry.mark_on(machine)
        holder = yield from tasks.in_heat_thread(lambda: holders.holder_by_mark(found, self.mark))
        return ownership.acquire(found_unmarked(machine), self.wanted["if_exists"], holder=holder)

    def _follow_if_exists(self, machine: Machine) -> Steps[bool]:
        """Whether the machine is to be managed, as opposed to only used."""
        if_exists = self.wanted["if_exists"]
        if entry.mark_on(machine) != self.mark:
            relation = self.relation
            if not rules.stays_adopted(self.ledger, if_exists):
                relation = yield from self._acquire(machine)
            adopt = relation is Relation.ADOPTED
            yield from self.ledger.save(
                adopted=adopt or None, taken=None if adopt else False, power=None
            )
            return not adopt
        if ownership.is_handed_back(self.relation, if_exists):
            self._unmark(machine)
            yield from self.ledger.save(**_NO_MACHINE | {"adopted": True, "tags": None})
            return False
        return True

    def _unmark(self, machine: Machine) -> None:
        description = marks.strip(machine.description)
        self.maas.put(("machines", machine.system_id), {"description": description})

    def _use_as_it_is(self, machine: Machine) -> Steps[None]:
        settings = Settings.parse(self.wanted)
        asked = [settings.hostname, settings.mac]
        if asked != self.ledger.get("asked", asked) and not settings.names(machine):
            raise PluginError(
                f"it has adopted {machine}, and no edit turns that into another machine; to rename "
                "it use TAKE_OVER, else remove this resource and add one under a new name"
            )
        yield from self.ledger.save(asked=asked)
        if machine.status in Transition.COMMISSION.working and not occupancy.in_use(machine):
            yield from commissioning.finish(self.maas, machine, self.deadline())

    # Commissioning: at most once in an action, and never while the machine is in use.

    def _commissioning_is_due(self, machine: Machine) -> Steps[bool]:
        run = machine.commissioning or 0
        if self._earlier_run is None:
            self._earlier_run, self._earlier_tests = run, machine.testing
        superseded = self.ledger.get("recommission")
        # A commission request that fails half-way leaves the machine Ready, with an owner.
        half_started = machine.status is Status.READY and machine.owner is not None
        if superseded == run or (superseded is not None and half_started):
            if occupancy.in_use(machine):
                yield from self.ledger.save(recommission=None)
                raise rules.too_busy_to_commission(machine)
            return machine.status not in Transition.COMMISSION.working
        untried = (run, machine.testing) == (self._earlier_run, self._earlier_tests)
        failed_earlier = machine.status in commissioning.FAILED and untried
        return (machine.status is Status.NEW or failed_earlier) and self._is_awaited(machine)

    def _commission(self, machine: Machine, *, start: bool) -> Steps[Machine]:
        if start and machine.status is Status.FAILED_TESTING:
            yield from self.operation.require_current()
            machine = commissioning.test_again(self.maas, machine, self.wanted["commissioning"])
            machine = yield from commissioning.finish(self.maas, machine, self.deadline())
            start = self.ledger.get("recommission") == (machine.commissioning or 0)
        if start:
            if again := self.ledger.get("recommission") is not None:
                self.require_permit(machine)
            yield from self.operation.require_current()
            yield from layout.forget(self.ledger)
            options = self.wanted["commissioning"]
            machine = commissioning.start(self.maas, machine, options, again=again)
        unfinished = machine.status in Transition.COMMISSION.working | commissioning.FAILED
        if unfinished and self._is_awaited(machine):
            machine = yield from commissioning.finish(self.maas, machine, self.deadline())
        yield from self.ledger.save(recommission=None)
        return machine

    def _is_awaited(self, machine: Machine) -> bool:
        asked = self.ledger.get("recommission") is not None or self.wanted["commission"]
        return asked and not occupancy.in_use(machine)

    # Other changes.

    def _update_fields(self, machine: Machine) -> Steps[Machine]:
        filled = [key for key in _TEXT_FIELDS if key in self.given]
        earlier = self.ledger.get("filled", [])
        given = dict.fromkeys(earlier, "") | self.given
        settings = Settings.parse(given)
        changes = settings.changes(self.maas, machine, self.listings)
        self._require_pool(changes.get("pool", machine.pool))
        if settings.mac and not has_mac(machine, settings.mac):
            self._correct_mac(machine, settings.mac)
        text = given.get("description", entry.text_of(machine)).strip()
        if (description := kept.describe(text, kept.on(machine), self.mark)) != machine.description:
            changes["description"] = description
        digest = settings.power_digest(self.ledger.get("salt", self.mark))
        if digest != self.ledger.get("power") or "power_type" in changes:
            changes |= settings.power
            yield from self.ledger.save(power=None)
        if changes:
            yield from self.ledger.save(filled=sorted({*earlier, *filled}) or None)
            with bmc.naming_duplicates(self.maas, self.access, changes, self.mark, self.system_id):
                machine = Machine.parse(self.maas.put(("machines", machine.system_id), changes))
        yield from self.ledger.save(power=digest, filled=filled or None, mac=settings.mac)
        return machine

    def _correct_mac(self, machine: Machine, mac: str) -> None:
        editor = Editor(self.maas, machine)
        mistyped = editor.with_mac(self.ledger.get("mac", ""))
        if machine.status is not Status.NEW or machine.cpu_count or not mistyped:
            raise InvalidProperty(
                "pxe_mac",
                f"{machine} has no interface with the address {mac}, and no edit turns it into "
                "another machine; remove this resource and add one under a new name",
            )
        editor.edit(mistyped.id, mac_address=mac)

    def _delete_once_released(self, machine: Machine) -> Steps[None]:
        latest: Machine | None = machine
        releasing = Transition.RELEASE.working
        if machine.status in releasing:
            try:
                yield from Watch.of(self.maas).until(machine.system_id, releasing, self.deadline())
            except Overdue:
                story = machines.explain(self.maas, machine)
                raise PluginError(f"timed out waiting for its release: {story}") from None
            latest = machines.read(self.maas, machine.system_id)
        if latest is None or entry.mark_on(latest) != self.mark:
            return
        if occupancy.in_use(latest):
            raise rules.too_busy_to_delete(latest)
        self.require_permit(latest)
        yield from self.operation.require_current()
        with unless_gone():
            self.maas.delete(("machines", latest.system_id))
