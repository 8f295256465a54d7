"""OS::MAAS::Machine.

Ledger keys: ``enlisting`` (hostnames and MAC addresses that we may have enlisted), ``mac`` (the
one that we did), ``adopted``, ``asked`` (the names that it was adopted by),
``taken`` (false until a take-over is complete), ``power`` and
``storage`` (digests), ``tags``, ``filled`` (text fields that we set), and ``recommission`` (the
commissioning that ``mark unhealthy`` wants superseded).
"""

from typing import Any

from heat.engine import function

from heat_plugins.core import marks, policy
from heat_plugins.core.errors import InvalidProperty, Overdue, PluginError, RemoteError
from heat_plugins.core.resource import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas import occupancy
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Goal, Status
from heat_plugins.maas.enlistment import commissioning, entry, properties, tags
from heat_plugins.maas.enlistment.commissioner import Commissioner
from heat_plugins.maas.enlistment.settings import Settings, has_mac
from heat_plugins.maas.network.wiring import Wiring
from heat_plugins.maas.resource import IfExists, MaasResource
from heat_plugins.maas.storage import disks, upkeep
from heat_plugins.maas.storage import spec as storage_spec

#: Fields that are emptied when the template stops giving them. The others stay as they are.
_TEXT_FIELDS = ("description", "min_hwe_kernel")
_ABOUT_ONE_MACHINE = (
    "mac",
    "adopted",
    "asked",
    "taken",
    "power",
    "storage",
    "filled",
    "recommission",
)


class MaasMachine(MaasResource):
    """A physical machine in MAAS: enlisted, commissioned, and with its disks laid out.

    The resource is complete when the machine is Ready. No edit replaces it. Deleting the
    resource deletes the machine from MAAS, which is refused while it is allocated or deployed.
    After ``mark unhealthy``, the next update commissions it again.
    """

    TYPE_NAME = "OS::MAAS::Machine"

    properties_schema = properties.PROPERTIES
    attributes_schema = properties.ATTRIBUTES

    _commissioner: Commissioner | None = None

    def vet(self, props: Properties) -> None:
        super().vet(props)
        Settings.parse(props)
        tags.vet(props.get("tags"))
        commissioning.vet(props.get("commissioning"))
        storage_spec.parse(props.get("storage"))
        self.access.require_some_pool()
        no_mac, no_name = (props.get(key, "") is None for key in ("pxe_mac", "hostname"))
        if_exists = props.get("if_exists")
        if no_mac and no_name and if_exists not in (None, IfExists.FAIL):
            raise InvalidProperty("if_exists", f"{if_exists} needs a hostname or a pxe_mac")
        if no_mac and if_exists == IfExists.FAIL and props.get("power_type", "ipmi") != "ipmi":
            raise InvalidProperty("pxe_mac", "is needed unless power_type is ipmi")

    def reconcile(self) -> Steps[None]:
        machine = self._find_ours() or self._enlist()
        if not self.access.reaches(machine):
            raise self.access.unknown(machine.system_id)
        if not self._is_to_be_managed(machine):
            yield from self._use_as_it_is(machine)
            return
        storage = storage_spec.parse(self.wanted["storage"])
        if self._commissioner is None or self._commissioner.wanted is not self.wanted:
            self._commissioner = Commissioner(self.wanted, self.ledger, machine, self.unhealthy)
        due = self._commissioner.is_due(machine)
        if storage and not due and machine.status not in Goal.COMMISSION.working:
            upkeep.require_possible(machine, storage, self.ledger)
        machine = self._update_fields(machine)
        taking_over = self.ledger.get("taken") is False
        tags.reconcile(self.maas, machine, self.wanted["tags"] or [], self.ledger, taking_over)
        if due:
            upkeep.forget(self.ledger)
            machine = self._commissioner.start(self.maas, machine)
        machine = yield from self._commissioner.finish(self.maas, machine, self._deadline())
        if storage:
            upkeep.reconcile(self.maas, machine, storage, self.ledger)
        if taking_over:
            self.ledger.put(taken=True, tags=self.wanted["tags"] or None)

    def dispose(self) -> Steps[None]:
        if self.ledger.get("adopted"):
            return
        machine = self._find_ours()
        if machine and entry.mark_on(machine) != self.mark:
            return
        if machine and self.ledger.get("taken") is False:
            self._hand_back(machine)
        elif machine:
            yield from self._delete_once_released(machine)
        tags.drop(self.maas, self.resource_id, self.ledger)

    def inspect(self) -> Steps[None]:
        yield from nothing()
        machine = self._visible()
        if machine is None:
            raise PluginError(f"machine {self.resource_id} is no longer in MAAS")
        if self.external_id or self.ledger.get("adopted"):
            return
        found = Settings.parse(given := self._given()).differences(machine)
        if entry.mark_on(machine) != self.mark:
            found.append("its description has lost this resource's mark")
        elif (
            entry.text_of(machine)
            != marks.strip(given.get("description", entry.text_of(machine))).strip()
        ):
            found.append("its description has changed")
        if missing := set(self.wanted["tags"] or []) - set(machine.record["tag_names"]):
            found.append(f"it lacks the tags {', '.join(sorted(missing))}")
        unfit = {Status.NEW, Status.BROKEN, *commissioning.FAILED}
        if self.wanted["commission"] and machine.status in unfit:
            found.append(f"it is {machine.status_name}")
        if storage := storage_spec.parse(self.wanted["storage"]):
            found += disks.differences(machine, storage)
        if found:
            raise PluginError(f"{machine} differs from the template: {'; '.join(found)}")

    def take_in(self) -> Steps[None]:
        yield from nothing()
        machine = self._visible()
        if machine is None:
            raise machines.no_such_machine(self.resource_id or "")
        if not self.ledger.get("adopted") and entry.mark_on(machine) != self.mark:
            raise PluginError(f"{machine} does not carry the mark in the adopt data")
        self.ledger.put(enlisting=None)

    def describe(self) -> Any:
        machine = self._visible()
        if machine is None:
            return None
        # Where `show` has an attribute's name as a key, `resource show` prints that value.
        return machine.record | {
            "status": machine.status_name,
            "interfaces": machine.interface_summary(),
            "block_devices": disks.summary(machine),
        }

    def attribute(self, name: str) -> Any:
        return (self.describe() or {}).get(name)

    # Which machine, and whose.

    def _visible(self) -> Machine | None:
        if self.external_id:
            return self.access.resolve(self.maas, self.external_id)
        machine = machines.read(self.maas, self.resource_id) if self.resource_id else None
        if not (self.access.reaches(machine) if machine else self.access.pools is None):
            raise self.access.unknown(self.resource_id or "")
        return machine

    def _given(self) -> Properties:
        """Without defaults, which would overwrite what commissioning or an earlier owner set."""
        raw = function.resolve(self.definition.properties(self.properties_schema).data)
        return {key: value for key, value in self.wanted.items() if raw.get(key) is not None}

    def _find_ours(self) -> Machine | None:
        """By its id or, after a create that went unanswered, by its mark."""
        machine = machines.read(self.maas, self.resource_id) if self.resource_id else None
        tried = self.ledger.get("enlisting", [])
        # Hostnames and MAC addresses are unique, so only two different tries can both land.
        if machine is None or len(tried) > 1:
            for found in entry.matching(self.maas, tried):
                if entry.mark_on(found) != self.mark:
                    continue
                if machine is None:
                    machine = found
                    self.resource_id_set(machine.system_id)
                elif found.system_id != machine.system_id and found.status is Status.NEW:
                    self.maas.delete(("machines", found.system_id))
        return machine

    def _enlist(self) -> Machine:
        """A new machine, or the one that is in its way if the template allows for that."""
        settings = Settings.parse(self.wanted)
        hostname = settings.hostname or (None if settings.mac else f"heat-{self.uuid[:13]}")
        key = [hostname, settings.mac]
        tags.drop(self.maas, self.resource_id, self.ledger)
        self.ledger.put(**dict.fromkeys(_ABOUT_ONE_MACHINE))
        machine = None
        if not (found := entry.matching(self.maas, [key])):
            machine = self._create(settings, key)
            found = [] if machine else entry.matching(self.maas, [key])
        machine = machine or entry.the_one(found, settings.mac, self.access)
        if entry.mark_on(machine) == self.mark:
            self.ledger.put(mac=settings.mac)
        else:
            self._require_available(machine)
            self.ledger.put(adopted=True)
        self.resource_id_set(machine.system_id)
        return machine

    def _create(self, settings: Settings, key: list[str | None]) -> Machine | None:
        """None if a machine with these names has appeared since we looked."""
        fields = settings.changes(self.maas, None) | settings.power
        pools = self.access.pools
        if pools is not None:
            fields.setdefault("pool", "default" if len(pools) > 1 else min(pools))
            self._require_pool(fields["pool"])
        fields |= {
            "hostname": key[0],
            "mac_addresses": settings.mac,
            "description": marks.embed(self._given().get("description"), self.mark),
            # With bad options MAAS would answer 200 and leave the machine New.
            "commission": False,
        }
        tried = [each for each in self.ledger.get("enlisting", []) if each != key]
        self.ledger.put(enlisting=[*tried[-9:], key], power=settings.power_digest(self.mark))
        try:
            return Machine(self.maas.post("machines", fields))
        except RemoteError as error:
            if error.status == 400 and entry.matching(self.maas, [key]):
                self.ledger.put(power=None)
                return None
            raise

    def _require_pool(self, pool: str | None) -> None:
        pools = self.access.pools
        if pools is not None and pool not in pools:
            raise policy.Denied(f"pool: must be one of this project's ({', '.join(sorted(pools))})")

    def _require_available(self, machine: Machine) -> None:
        entry.require_unclaimed(machine, self.mark)
        if self.wanted["if_exists"] == IfExists.FAIL:
            raise PluginError(
                f"{machine} is already in MAAS, {machine.status_name}, without this resource's "
                "mark; set if_exists to ADOPT to use it as it is, or to TAKE_OVER to manage it"
            )

    def _is_to_be_managed(self, machine: Machine) -> bool:
        adopt = self.wanted["if_exists"] == IfExists.ADOPT
        if entry.mark_on(machine) != self.mark:
            if not (adopt and self.ledger.get("adopted")):
                self._require_available(machine)
            self.ledger.put(adopted=adopt or None, taken=None if adopt else False, power=None)
            return not adopt
        if adopt and self.ledger.get("taken") is not None:
            self._hand_back(machine)
            self.ledger.put(**dict.fromkeys(_ABOUT_ONE_MACHINE) | {"adopted": True, "tags": None})
            return False
        return True

    def _hand_back(self, machine: Machine) -> None:
        self.maas.put(("machines", machine.system_id), {"description": entry.text_of(machine)})

    def _use_as_it_is(self, machine: Machine) -> Steps[None]:
        settings = Settings.parse(self.wanted)
        asked = [settings.hostname, settings.mac]
        if asked != self.ledger.get("asked", asked) and not settings.names(machine):
            raise PluginError(
                f"it has adopted {machine}, and no edit turns that into another machine; to rename "
                "it use TAKE_OVER, else remove this resource and add one under a new name"
            )
        self.ledger.put(asked=asked)
        if self.unhealthy:
            raise PluginError(f"{machine} is adopted, so it is not commissioned; use TAKE_OVER")
        if machine.status in Goal.COMMISSION.working and not occupancy.in_use(machine):
            yield from commissioning.finish(self.maas, machine, self._deadline())

    # Changes.

    def _update_fields(self, machine: Machine) -> Machine:
        given = self._given()
        filled = [key for key in _TEXT_FIELDS if key in given]
        earlier = self.ledger.get("filled", [])
        given = dict.fromkeys(earlier, "") | given
        settings = Settings.parse(given)
        changes = settings.changes(self.maas, machine)
        self._require_pool(changes.get("pool", machine.pool))
        if settings.mac and not has_mac(machine, settings.mac):
            self._correct_mac(machine, settings.mac)
        description = marks.embed(
            given.get("description", entry.text_of(machine)).strip(), self.mark
        )
        if description != machine.record.get("description"):
            changes["description"] = description
        digest = settings.power_digest(self.mark)
        if digest != self.ledger.get("power") or "power_type" in changes:
            changes |= settings.power
            self.ledger.put(power=None)
        if changes:
            self.ledger.put(filled=sorted({*earlier, *filled}) or None)
            machine = Machine(self.maas.put(("machines", machine.system_id), changes))
        self.ledger.put(power=digest, filled=filled or None, mac=settings.mac)
        return machine

    def _correct_mac(self, machine: Machine, mac: str) -> None:
        wiring = Wiring(self.maas, machine.record)
        mistyped = wiring.with_mac(self.ledger.get("mac", ""))
        if machine.status is not Status.NEW or machine.record.get("cpu_count") or not mistyped:
            raise InvalidProperty(
                "pxe_mac",
                f"{machine} has no interface with the address {mac}, and no edit turns it into "
                "another machine; remove this resource and add one under a new name",
            )
        wiring.edit(mistyped["id"], mac_address=mac)

    def _delete_once_released(self, machine: Machine) -> Steps[None]:
        latest: Machine | None = machine
        if machine.status in Goal.RELEASE.working:
            try:
                yield from self.watch.until(
                    machine.system_id, Goal.RELEASE.working, self._deadline()
                )
            except Overdue:
                story = machines.explain(self.maas, machine)
                raise PluginError(f"timed out waiting for its release: {story}") from None
            latest = machines.read(self.maas, machine.system_id)
        if latest is None or entry.mark_on(latest) != self.mark:
            return
        if occupancy.in_use(latest):
            raise PluginError(
                f"{occupancy.describe(latest)}; release it first, or keep it in MAAS with "
                "deletion_policy: Retain"
            )
        try:
            self.maas.delete(("machines", latest.system_id))
        except RemoteError as error:
            if not error.gone:
                raise

    def _deadline(self) -> float:
        return self.deadline(self.wanted["timeout"])
