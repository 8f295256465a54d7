"""What a Deployment and a DeploymentGroup share: each is a fleet, one of them of one."""

import dataclasses
import functools
from typing import Any, ClassVar

from heat.common import exception
from keystoneauth1 import exceptions as keystone_errors
from oslo_db import exception as db_errors
from oslo_log import log

from heat_plugins.core import marks, policy, retry
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.resource import Properties
from heat_plugins.core.steps import Run, Steps
from heat_plugins.deployment import adoption, fleet, picking, preflight, properties, upkeep
from heat_plugins.deployment.balancing import Balancing
from heat_plugins.deployment.custody import Custody
from heat_plugins.deployment.job import Job
from heat_plugins.deployment.order import Order, Shape
from heat_plugins.deployment.readiness import Readiness
from heat_plugins.deployment.recipe import SIGNAL_URL
from heat_plugins.deployment.rollout import Outcome
from heat_plugins.deployment.roster import STRAY, Member, Roster
from heat_plugins.deployment.shift import Shift
from heat_plugins.loadbalancer import balancers
from heat_plugins.maas import provenance
from heat_plugins.maas.access import ANY_POOL, Access
from heat_plugins.maas.api import names
from heat_plugins.maas.network import plan as network
from heat_plugins.maas.resource import IfExists, MaasResource
from heat_plugins.swift import access as swift_access
from heat_plugins.swift import inbox

LOG = log.getLogger(__name__)

EDIT_INTERFACES = policy.rule(
    "maas:edit_interfaces",
    policy.ADMIN_ONLY,
    "Give a deployment interfaces, which can put its machine on any VLAN and address.",
)
TAKE_OVER = policy.rule(
    "maas:take_over",
    policy.ADMIN_ONLY,
    "Use if_exists: TAKE_OVER, and so reinstall or release what was deployed outside Heat.",
)
SIGNAL_KEY = "heat_plugins.signal_key"
MOST_EVENTS = 30


class FleetResource(MaasResource):
    """Its own ledger keys are allocating, annotations, release and inbox."""

    POLICY = policy.ANYONE
    RULES = (ANY_POOL, EDIT_INTERFACES, TAKE_OVER)
    #: The property that names machines.
    NAMING: ClassVar[str]
    SINGLE: ClassVar[bool]

    _events = 0

    def shape(self, props: Properties) -> Shape:
        raise NotImplementedError

    def removed(self, shape: Shape, roster: Roster) -> frozenset[str]:
        return frozenset()

    def roster_changed(self, roster: Roster) -> None:
        """Called in Heat's thread after each batch of changes is saved."""

    def members(self, roster: Roster | None = None) -> list[Member]:
        """For each place, the member that stands for it: one in service, else the newest."""
        best: dict[int, Member] = {}
        for member in (roster or Roster(self)).members:
            rival = best.get(member.index)
            outranked = rival and rival.get("complete") and not member.get("complete")
            if member.system_id and member.index != STRAY and not outranked:
                best[member.index] = member
        return list(best.values())

    def vet(self, props: Properties) -> None:
        super().vet(props)
        properties.vet(props, self.NAMING)
        project = self.stack.tenant_id
        if "region" in props:
            access = Access.of(self.context, props["region"], project)
            access.require_some_pool()
            picking.constraint_params(props.get("constraints"), access.pools)
        if props.get("interfaces"):
            policy.require(self.context, [EDIT_INTERFACES], "interfaces", project)
        if props.get("if_exists") == IfExists.TAKE_OVER:
            policy.require(self.context, [TAKE_OVER], "if_exists: TAKE_OVER", project)
        for target in props.get("load_balancers") or []:
            balancers.authorize(self, target)

    # Actions.

    def handle_create(self) -> Run:
        self._outcome = Outcome()
        return super().handle_create()

    def handle_update(self, json_snippet: Any, tmpl_diff: Any, prop_diff: Any) -> Run:
        self._outcome = Outcome()
        return super().handle_update(json_snippet, tmpl_diff, prop_diff)

    def reconcile(self) -> Steps[None]:
        props = self.wanted
        preflight.require_release_scripts(self.maas, (props["release"] or {}).get("scripts"))
        self.ledger.put(release=props["release"])
        shift = self._shift(props["load_balancers"])
        job, order = shift.job, self._order()
        order = dataclasses.replace(
            order,
            removed=self.removed(order.shape, job.roster),
            address_subnet=self._address_subnet(),
        )
        machines = fleet.Fleet(shift, order, self._outcome, self._before_allocating)
        plan = machines.prepare(unhealthy=self.unhealthy)
        self._save(job)
        self.unhealthy = False
        # Keys are remembered until every machine has lost them.
        self.ledger.put(annotations=sorted(job.annotations) or None)
        if SIGNAL_URL in (props["user_data"] or ""):
            job.readiness = self._open_inbox(props["ready_timeout"])
        yield from machines.carry_out(plan)
        self._save(job)
        self.ledger.put(annotations=sorted(filter(job.annotations.get, job.annotations)) or None)

    def dispose(self) -> Steps[None]:
        if Roster(self).members or self.ledger.get("allocating"):
            shift = self._shift([])
            members = shift.job.roster.members
            held = [member for member in members if member.system_id and not member.get("adopted")]
            yield from shift.give_back(members, shift.job.custody.survey(held))
            if self.ledger.get("allocating"):
                yield from fleet.sweep(shift)
        if container := self.ledger.get("inbox"):
            yield from inbox.Inbox(swift_access.store_for(self), container).remove()

    def inspect(self) -> Steps[None]:
        yield from upkeep.check(self._shift(self.wanted["load_balancers"]), self._order())

    def take_in(self) -> Steps[None]:
        if (self.wanted["region"] or None) != self.region:
            raise InvalidProperty("region", "it differs from that of the adopt data")
        self.vet(self.wanted)
        roster, mark = Roster(self), marks.make(self.stack.id, self.uuid)
        if not self.ledger.get("mark"):
            raise PluginError("the adopt data is not from this type; use if_exists: TAKE_OVER")
        for member in roster.members:
            if network.pending(member):
                policy.require(self.context, [EDIT_INTERFACES], "interfaces", self.stack.tenant_id)
            nodes = member.get("balancers", {})
            for node in nodes.values():
                balancers.authorize(self, node["target"])
            member.note(balancers={k: {"mark": self.mark} | n for k, n in nodes.items()} or None)
        roster.flush()
        # The caller chose the old mark, so nothing is ever looked up under it.
        self.ledger.put(mark=mark, allocating=None, running=None, doubt=None, check=None)
        yield from adoption.take_in(self._shift([]), self.access)

    def handle_suspend(self) -> Run:
        return Run(retry.persist(functools.partial(self._set_power, on=False)))

    def handle_resume(self) -> Run:
        return Run(retry.persist(functools.partial(self._set_power, on=True)))

    def _set_power(self, *, on: bool) -> Steps[None]:
        if self.external_id is None:
            yield from upkeep.set_power(
                self._shift(self.wanted["load_balancers"] if on else []), on=on
            )

    # What the actions work with.

    def _order(self) -> Order:
        return Order(self.wanted, self.shape(self.wanted), self.access, self.SINGLE)

    def _shift(self, targets: list[dict[str, Any]] | None) -> Shift:
        props, roster, deadline = self.wanted, Roster(self), self.deadline()
        dropped = dict.fromkeys(self.ledger.get("annotations", []), "")
        job = Job(
            maas=self.maas,
            watch=self.watch,
            roster=roster,
            custody=Custody(self.maas, self.mark),
            balancing=Balancing(self, targets or [], roster.members, deadline),
            provenance=self._provenance(),
            annotations=dropped | properties.annotations(props["annotations"]),
            # The latest wish, even if the update that brought it failed.
            release=self.ledger.get("release") or {},
            timeout=props["timeout"],
            stack_deadline=deadline,
        )
        return Shift(job, functools.partial(self._beat, job))

    def _beat(self, job: Job) -> None:
        # No member acts before its intent is saved, so without a database they simply wait.
        try:
            self._save(job)
        except db_errors.DBConnectionError:
            LOG.warning("%s waits for the database", self)

    def _save(self, job: Job) -> None:
        if job.roster.flush():
            self.roster_changed(job.roster)
        if job.doubt:
            self.note_doubt()
            job.doubt = False
        while job.notes:
            note = job.notes.popleft()
            self._events += 1
            if self._events <= MOST_EVENTS:
                self.report(note)

    def _before_allocating(self) -> None:
        self.ledger.put(allocating=True)

    def _provenance(self) -> provenance.Provenance:
        try:
            url = self.client_plugin("heat").url_for(
                service_type="orchestration", endpoint_type="public"
            )
        except (keystone_errors.CatalogException, exception.Error):
            url = ""
        return provenance.Provenance(
            mark=self.mark,
            endpoint=provenance.endpoint_of(url),
            project=self.stack.tenant_id,
            stack=self.stack.id,
            stack_name=self.stack.name,
            resource=self.name,
            deletion_policy=self.definition.deletion_policy(),
        )

    def _address_subnet(self) -> int | None:
        if not (reference := self.wanted["address_subnet"]):
            return None
        try:
            return names.find_subnet(self.maas, reference)["id"]
        except names.NoSuchObject as error:
            raise InvalidProperty("address_subnet", str(error)) from None

    def _open_inbox(self, timeout: int | None) -> Readiness:
        store = swift_access.store_for(self)
        if SIGNAL_KEY not in self.data():
            self.data_set(SIGNAL_KEY, inbox.new_key(), redact=True)
        self.ledger.put(inbox=self.ledger.get("inbox") or inbox.container_for(self.mark))
        box, key = inbox.Inbox(store, self.ledger.get("inbox")), self.data()[SIGNAL_KEY]
        box.open(key)
        return Readiness(box, key, timeout)
