"""What a Deployment and a DeploymentGroup share: each is a group, one of them of one."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from heat.common import exception
from oslo_config import cfg

from heat_plugins.core import keystone, marks, policy, retry, validation
from heat_plugins.core.digests import digest
from heat_plugins.core.engine import gates
from heat_plugins.core.errors import InvalidProperty, NotConfigured, PluginError
from heat_plugins.core.fleet.member_set import MemberSet
from heat_plugins.core.fleet.plan import Action, Cause, Change
from heat_plugins.core.fleet.wiping import Outlook
from heat_plugins.core.ledger import ResourceLedger
from heat_plugins.core.listing import summarize
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Run, Steps
from heat_plugins.deployment.apply import (
    allocator,
    arriving,
    controller,
    health,
    narrowing,
    observe,
    pace,
    readdress,
    takeover,
    waves,
)
from heat_plugins.deployment.apply.context import Context, Unreleasable
from heat_plugins.deployment.apply.ownership import OwnershipCheck
from heat_plugins.deployment.apply.peers import Peers
from heat_plugins.deployment.apply.quota import Quota
from heat_plugins.deployment.apply.returning import Returning
from heat_plugins.deployment.apply.rollout import Failures
from heat_plugins.deployment.hooks import chain, inboxes
from heat_plugins.deployment.hooks.load_balancer import LoadBalancers
from heat_plugins.deployment.plan import planner, repair, safeguards, user_data
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.lines import Plan
from heat_plugins.deployment.plan.machine_spec import INSTALLED
from heat_plugins.deployment.plan.observation import Observed
from heat_plugins.deployment.plan.spec import GroupSpec, OnChange, Size
from heat_plugins.deployment.plan.state import MemberState, Store, places_among
from heat_plugins.deployment.resources import (
    adoption,
    login,
    preview,
    schema,
    software,
    upkeep,
)
from heat_plugins.deployment.resources.moving import MovingGroup
from heat_plugins.loadbalancer import balancers
from heat_plugins.maas import config, provenance
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.grants import ANY_POOL, access_of

EDIT_INTERFACES = policy.rule(
    "maas:edit_interfaces",
    policy.ADMIN_ONLY,
    "Give a deployment interfaces, which can put its machine on any VLAN and address.",
)
TAKE_OVER = policy.rule(
    "maas:take_over",
    policy.ADMIN_ONLY,
    "Use if_exists: TAKE_OVER for a machine that no stack of the project deployed, and so "
    "reinstall or release it.",
)


class GroupResource(MovingGroup):
    """docs/develop/stored-data.md lists its ledger keys."""

    POLICY = policy.ANYONE
    RULES = (ANY_POOL, EDIT_INTERFACES, TAKE_OVER)
    NEVER_NULL: ClassVar[tuple[str, ...]] = (
        *INSTALLED,
        *("constraints", "release", "load_balancers", "protect"),
        *("before_release", "software_configs", "ignore_changes", "moved_from"),
    )
    NAMED_BY = ("machine", "machines", "count")
    # A hidden parameter can end up in any of these, and cannot be told from other text there.
    SECRET_PROPERTIES = (
        "license_key",
        "user_data",
        "machines",
        "software_configs",
        "before_release",
    )
    CHANGES_REGION = False
    #: The property that names machines.
    NAMING: ClassVar[str]
    SINGLE: ClassVar[bool]

    #: During a delete: the resource that takes this one's place has ``protect``.
    protected_by_successor = False
    #: During a delete: that resource's properties, whose hook and erase this one passes too.
    successor_props: Properties | None = None
    _failures: Failures | None = None

    # What the two types fill in.

    def size(self, props: Properties) -> Size:
        raise NotImplementedError

    def observe_removed(self, context: Context, observed: Observed) -> Observed:
        return observed

    def remember_removed(self, context: Context, observed: Observed, plan: Plan) -> None:
        """Called once the plan is accepted."""

    def members_saved(self, store: Store) -> None:
        """Called in Heat's thread after each batch of changes is saved."""

    def places(self, store: Store | None = None) -> list[MemberState]:
        return places_among(member.state for member in (store or self._store()).members)

    # Validation.

    def vet(self, props: Properties) -> None:
        super().vet(props)
        schema.vet(software.with_config(self, props), self.NAMING)
        project = self.stack.tenant_id
        if "region" in props:
            access = access_of(self.context, props["region"], project)
            access.require_some_pool()
            allocator.constraint_params(props.get("constraints"), access)
        if props.get("interfaces"):
            policy.require(self.context, [EDIT_INTERFACES], "interfaces", project)
        if props.get("if_exists") == IfExists.TAKE_OVER and not self._may_take_over_own(props):
            policy.require(self.context, [TAKE_OVER], "if_exists: TAKE_OVER", project)
        for target in props.get("load_balancers") or []:
            balancers.authorize(self, target)

    def validate(self) -> None:
        super().validate()
        with validation.checking(self):
            software.refuse_stock_deployments(self)

    def _may_take_over(self) -> bool:
        return policy.allows(self.context, TAKE_OVER.name, self.stack.tenant_id)

    def _may_take_over_own(self, props: Properties) -> bool:
        """Any project may take over what its own stacks deployed. The plan judges each machine."""
        if self._may_take_over() or self.places() or not {self.NAMING, "region"} <= props.keys():
            return True
        names = list(self.size(dict.fromkeys(self.properties_schema) | props).named or ())
        maas = self.client_plugin().region(props["region"])
        found = retry.read(lambda: machines.resolve_all(maas, names)).values()
        return any(provenance.Provenance.on(m).project == self.stack.tenant_id for m in found)

    def finds_its_own(self) -> bool:
        return login.finds_members(self.maas, self.mark, self._store(), self.previous_login)

    def verify_service(self, *, remember: bool = False) -> None:
        login.require_same_user(self.maas, self._store, self.previous_login)
        super().verify_service(remember=remember)

    # Create and update.

    def reconcile(self) -> Steps[None]:
        yield from self.move_members(self._refusal)
        if any(member.state.former_marks for member in self._store().members):
            with self._refusing():
                context = self._context()
            yield from arriving.mark_all(context)
        plan = yield from self._converge()
        if plan.having(Action.TAKE_OVER) and any(it.agent for it in self.places()):
            # The agents that came with them get their configs, in turns.
            plan = yield from self._converge()
        yield from self._drop_inboxes(plan, deleting=False)

    def _refusal(self) -> PluginError | None:
        return self._plan_update(self._context(with_configs=True))[0].refusal

    def _drop_inboxes(self, plan: Plan, *, deleting: bool) -> Steps[None]:
        states = [*(it.state for it in self._store().members), *self.members_aside()]
        needed = {inboxes.own(self), *(state.inbox for state in states)}
        kept = {line.state.inbox for line in plan.having(Action.RETAIN)}
        yield from inboxes.drop(self, needed=() if deleting else needed, kept=kept)

    def _converge(self) -> Steps[Plan]:
        with self.accepting():
            context = self._context(with_configs=True)
            script = self._script(context)
            nodes = LoadBalancers(self, context)
            plan, observed = self._plan_update(context)
            if plan.refusal:
                raise plan.refusal
        had_members = bool(context.store.members or observed.leaked)
        self._note_spec(context)
        self.remember_removed(context, observed, plan)
        plan = self._begin(context, plan, nodes, script)
        self.unhealthy = False
        if had_members:
            yield from nodes.recover(context, plan)
        yield from self._apply(context, plan, observed)
        left = self._report_what_is_left(context, plan)
        context.members.save()
        self.members_saved(context.store)
        kept = sorted(key for key, value in context.annotations.items() if value)
        self.ledger.put(annotations=kept or None, outstanding=left or None, **{waves.CANARY: None})
        gates.forget_all(self)
        return plan

    def _apply(self, context: Context, plan: Plan, observed: Observed) -> Steps[None]:
        self._failures = self._failures or Failures()
        memory = ResourceLedger(self, repair.KEY)
        if memory.get("places") and not context.spec.is_repair:
            memory.put(places=repair.interrupted(memory.get("places")))
        # A config that is made again has another id, and is the same update.
        update = digest(
            [
                context.spec.machine(MemberState(0)).revision(),
                *context.spec.configs_of(MemberState(0)),
                self.wanted.get("machines"),
            ]
        )
        order = waves.Waves(context, self.ledger, gates.Gates(self), update)
        context.peers = Peers.during(plan, self._failures.by_index)
        try:
            yield from controller.Controller(context, plan, observed, self._failures, order).apply()
            if readdress.note(context):
                self.ledger.put(outstanding=True)
                yield from readdress.apply(context)
        finally:
            context.quota.settle()
            self.ledger.put(**{pace.KEY: context.pace.times or None})

    def _plan_update(self, context: Context) -> tuple[Plan, Observed]:
        if self.is_narrow(len(context.store.members), narrowing.MEMBERSHIP):
            return narrowing.plan(context, self._plan)
        leaks = bool(self.ledger.get("allocating")) or not context.spec.by_name
        return self._plan(context, observe.held(context, leaks=leaks))

    def _plan(
        self, context: Context, observed: Observed, *, forecast: bool = False
    ) -> tuple[Plan, Observed]:
        """It only reads."""
        maas, spec = context.maas, context.spec
        if (config := self.ledger.get("config")) and config == spec.props["user_data"]:
            cause = f"the software config {config} has been deleted"
            raise InvalidProperty("user_data", f"{cause}; mark its resource unhealthy, and update")
        observe.require_release_scripts(maas, (spec.props["release"] or {}).get("scripts"))
        context.address_subnet = observe.address_subnet(maas, spec.props["address_subnet"])
        observed = observe.with_names(context, observed, forecast=forecast)
        observed = self.observe_removed(context, observed)
        if observed.all_gone and not spec.by_name:
            free = allocator.free_machines(maas, spec, observed.excluded)
            observed = dataclasses.replace(observed, has_free=bool(free))
        if spec.if_exists is IfExists.TAKE_OVER:
            context.found_inboxes = inboxes.reachable(self, _strangers(context, observed))
        self._look_before_planning(context, observed)
        stored = {member.key: member.state for member in context.store.members}
        observed = dataclasses.replace(observed, inboxes=context.found_inboxes)
        plan = planner.plan(spec, stored, observed)
        if unread := [
            context.store[line.key]
            for line in plan.lines
            if line.key and line.seen and line.seen.assumed and line.action is not Action.KEEP
        ]:
            observed = observe.reread(context, observed, unread)
            observed = observe.with_names(context, observed, forecast=forecast)
            plan = planner.plan(spec, stored, observed)
        if not plan.refusal and any(line.installs for line in plan.lines):
            wiping = any(
                line.goes_first or (line.wipes and line.action is Action.REINSTALL)
                for line in plan.lines
            )
            reinstalled = [
                (line.state, line.observation.machine)
                for line in plan.having(Action.REINSTALL)
                if line.loses_data
            ]
            catalog = observe.catalog(maas, spec, wiping=wiping, on=reinstalled)
            observed = dataclasses.replace(observed, catalog=catalog)
            plan = dataclasses.replace(plan, lines=safeguards.apply(spec, [*plan.lines], catalog))
        return dataclasses.replace(plan, lines=self.sparing_those_wanted(plan.lines)), observed

    def _look_before_planning(self, context: Context, observed: Observed) -> None:
        """Health decides whom a shrink takes, and whether a repair is still needed."""
        spec = context.spec
        members = [it for it in context.store.members if it.key in observed.members]
        if spec.is_repair:
            members = [it for it in members if it.state.asked]
        elif spec.by_name or not 0 < spec.size.count < len(self.places(context.store)):
            return
        if members:
            health.look(self._with_monitors(context), members, observed.members)

    def _with_monitors(self, context: Context) -> Context:
        """For a look at the members' health before any hook is attached."""
        if not context.hooks:
            context.hooks = (LoadBalancers(self, context, leaving=True),)
        return context

    def _note_spec(self, context: Context) -> None:
        self.ledger.put(
            # Keys are remembered until every machine has lost them.
            annotations=sorted(context.annotations) or None,
            release=self.wanted["release"],
            config=context.spec.props.get(user_data.CONFIG_ID),
        )

    def _begin(
        self, context: Context, plan: Plan, nodes: LoadBalancers, script: Config | None
    ) -> Plan:
        """Store an accepted plan, and attach the hooks that carry it out."""
        if not plan.size or any(line.installs for line in plan.lines):
            self.ledger.put(allocating=True)
        inboxes.share(self, context.found_inboxes, found=True)
        plan = controller.store_plan(context, plan)
        context.members.save()
        for line in plan.lines:
            nodes.know(self, line.state.balancers)
        chain.attach(self, context, nodes, signals=True, script=script)
        return plan

    def _report_what_is_left(self, context: Context, plan: Plan) -> bool:
        """Whether work is left that the next update must do."""
        if found := [line.state for line in plan.lines if line.because(Cause.FOUND_AGAIN)]:
            context.members.report(upkeep.unlisted_story(found))
        if deaf := [str(line.state) for line in plan.lines if line.because(Cause.NO_AGENT)]:
            who = summarize(deaf, ", ")
            context.members.report(f"software_configs cannot reach {who} without a reinstall")
        postponed = collections.defaultdict(list)
        for line in plan.lines:
            for reason in line.because(Cause.POSTPONED):
                postponed[reason].append(str(line.state))
        for reason, names in postponed.items():
            context.members.report(f"Left {summarize(names, ', ')} for the next update: {reason}")
        aside = any(member.state.aside for member in context.store.members)
        return bool(postponed or aside or readdress.outdated(context))

    # Dry runs, and watching.

    def foresee(self, *, deleting: bool) -> list[Change]:
        self.foresee_moves(deleting=deleting)
        return self.with_moves(self._foresee_changes(deleting=deleting))

    def _foresee_changes(self, *, deleting: bool) -> list[Change]:
        context = self._context(deleting=deleting, with_configs=not deleting)
        if deleting:
            few = len(context.store.members) <= observe.MOST_READ_AT_ONCE
            plan = self._plan_delete(context, None if few else observe.differing(context))
            # The caller knows why the resource is deleted.
            lines = [it.but(it.action) if it.action is Action.RELEASE else it for it in plan.lines]
            return self._changes(preview.with_erases(context, Plan(lines)), ())
        self._script(context)
        plan, observed = self._plan(context, observe.differing(context), forecast=True)
        shortage = [] if plan.refusal else preview.shortage(context, plan, observed)
        plan = preview.with_erases(context, plan)
        changes = self._changes(plan, self.changed_properties(self.definition))
        return shortage + changes + readdress.foresee(context, plan)

    def _changes(self, plan: Plan, edited: Sequence[str]) -> list[Change]:
        changes = preview.changes(plan, edited)
        if self.is_leased or (self.status == self.IN_PROGRESS and not self.is_stalled()):
            return preview.beside_operation(plan, changes)
        return changes

    def foresee_unknown(self, unknown: Mapping[str, str]) -> list[Change]:
        states = [member.state for member in self._store().members if member.state.system_id]
        spec = self._spec(deleting=True)
        spec = dataclasses.replace(spec, protect=spec.protect and "protect" not in unknown)
        return preview.possible(spec, states, unknown)

    def outlook(self, changes: list[Change], attribute: str) -> Outlook:
        edited = {*self.changed_properties(self.definition)}
        working = any(change.action not in (Action.MOVE, Action.HOLD) for change in changes)
        changing = working or {"address_subnet", "machines", "software_configs"} & edited
        return Outlook.UNKNOWN if changing else Outlook.SAME

    # Delete.

    def _plan_delete(self, context: Context, observed: Observed | None = None) -> Plan:
        leaks = bool(self.ledger.get("allocating"))
        observed = observed or observe.held(context, leaks=leaks, adopted=False)
        stored = {member.key: member.state for member in context.store.members}
        return Plan(
            self.sparing_those_wanted(planner.plan_delete(context.spec, stored, observed).lines)
        )

    def dispose(self) -> Steps[None]:
        leaks, plan = bool(self.ledger.get("allocating")), Plan([])
        if leaks or self._store().members:
            with self.planning():
                context = self._context(deleting=True)
                replaced = self.successor_props is not None
                context.unreleasable = Unreleasable.ABANDON if replaced else Unreleasable.FAIL
                plan = self._plan_delete(context)
                if plan.refusal:
                    raise plan.refusal
                nodes = LoadBalancers(self, context, leaving=True)
            nodes.remove_last(len(plan.lines))
            script = None
            # If its config is gone, each member waits for approval instead.
            with contextlib.suppress(InvalidProperty):
                script = self._script(context)
            chain.attach(self, context, nodes, signals=False, script=script)
            plan = controller.store_plan(context, plan)
            yield from nodes.recover(context, plan)
            yield from controller.let_go(context, plan.lines)
            if leaks:
                yield from controller.release_leaked(context)
        yield from self._drop_inboxes(plan, deleting=True)

    def _release_options(self) -> dict[str, Any]:
        """Those last accepted, with any erase that the resource in this one's place asks for."""
        theirs = (self.successor_props or {}).get("release") or {}
        erases = {key: True for key in machines.ERASE_OPTIONS if theirs.get(key)}
        return dict(self.ledger.get("release") or {}) | erases

    # Check, adopt, suspend and resume.

    def inspect(self) -> Steps[None]:
        context = self._context()
        chain.attach(self, context, nodes := LoadBalancers(self, context), signals=False)
        observed = observe.held(context, leaks=bool(self.ledger.get("allocating")))
        yield from upkeep.check(context, observed, nodes)

    def verify_adoption(self) -> Steps[None]:
        self.vet_adopt_data()
        self.forget_moves()
        store = self._store()
        for member in store.members:
            if member.state.network:
                policy.require(self.context, [EDIT_INTERFACES], "interfaces", self.stack.tenant_id)
            for node in (member.state.balancers or {}).values():
                balancers.authorize(self, node["target"])
            member.replace(takeover.handed_over(member.state, self.mark))
        store.flush()
        # The caller chose the old mark, so nothing is ever looked up under it.
        forgotten = dict.fromkeys(
            (
                "allocating",
                "running",
                "doubt",
                "operations",
                "specs",
                "complete",
                waves.CANARY,
                waves.REQUEST_CANARY,
                pace.KEY,
            )
        )
        self.ledger.put(mark=marks.make(self.stack.id, self.uuid), **forgotten)
        yield from adoption.adopt(self._context())

    def handle_suspend(self) -> Run:
        return Run(retry.repeat(functools.partial(self._set_power, on=False)))

    def handle_resume(self) -> Run:
        return Run(retry.repeat(functools.partial(self._set_power, on=True)))

    def _set_power(self, *, on: bool) -> Steps[None]:
        if self.external_id is None:
            yield from self.take_over()
            self.verify_service()
            context = self._context()
            nodes = LoadBalancers(self, context, leaving=not on)
            agents = any(member.state.agent for member in context.store.members)
            chain.attach(self, context, nodes, signals=on or agents)
            yield from upkeep.set_power(context, on=on)

    # What the actions work with.

    def protects(self, props: Properties) -> bool:
        """Only an update that is accepted lifts ``protect``."""
        return bool(props["protect"] or self.is_protected)

    def _script(self, context: Context) -> Config | None:
        options = context.spec.props["before_release"] or {}
        return software.read(self, "before_release", options) if options.get("config") else None

    def _spec(self, *, deleting: bool, with_configs: bool = False) -> GroupSpec:
        props, operation = self.wanted, self.operation
        protect = self.is_protected if deleting else self.protects(props)
        resolved = props if deleting else software.with_config(self, props)
        if hook := (self.successor_props or {}).get("before_release"):
            resolved = resolved | {"before_release": hook}
        undoing = self.undone_operations if operation.is_rollback or not deleting else frozenset()
        return GroupSpec(
            props=resolved | ({"on_change": OnChange.IGNORE} if self.stale else {}),
            size=Size() if deleting else self.size(props),
            access=self.access,
            single=self.SINGLE,
            mark=self.mark,
            project=self.stack.tenant_id,
            protect=protect or self.protected_by_successor or self.takes_protected_members,
            may_replace=self.may_replace,
            may_take_over=self._may_take_over(),
            unhealthy=self.unhealthy,
            undoing=undoing,
            rollback=operation.is_rollback,
            restoring=not deleting and (self.is_undoing or operation.is_rollback),
            configs=tuple(
                software.read(self, f"software_configs[{at}]", entry)
                for at, entry in enumerate((with_configs and props["software_configs"]) or ())
            ),
            configs_changed=with_configs
            and props["software_configs"] != self.last_complete["software_configs"],
            earlier=functools.cache(lambda: (it := self.last_complete, self.size(it))),
            permit=self.permit,
            shared_erase=functools.partial(config.shared_erase, self.region),
            by_stranger=self.context.project_id != self.stack.tenant_id,
            erases_some_pool=functools.partial(config.erases_some_pool, self.region),
            secret=cfg.CONF.auth_encryption_key,
        )

    def _context(self, *, deleting: bool = False, with_configs: bool = False) -> Context:
        maas, store = self.maas, self._store()
        width = maas.settings.group_width
        dropped = dict.fromkeys(self.ledger.get("annotations", []), "")
        return Context(
            maas=maas,
            spec=self._spec(deleting=deleting, with_configs=with_configs),
            members=MemberSet(self, store, width, lambda: self.members_saved(store)),
            ownership=OwnershipCheck(maas, self.mark, self.members_elsewhere()),
            provenance=self._provenance(),
            annotations=dropped | schema.annotations(self.wanted["annotations"]),
            release=self._release_options() if deleting else self.wanted["release"] or {},
            stack_deadline=self.deadline(),
            inbox=inboxes.own(self),
            quota=Quota(self, store),
            returning=Returning(self),
            pace=pace.Pace(self.ledger.get(pace.KEY)),
        )

    def _provenance(self) -> provenance.Provenance:
        try:
            url = keystone.endpoint(self, "heat", "orchestration", "public")
        except (NotConfigured, exception.Error):
            url = ""
        return provenance.Provenance(
            mark=self.mark,
            endpoint=provenance.endpoint_of(url),
            project=self.stack.tenant_id,
            stack=self.stack.id,
            stack_name=self.stack.name,
            resource=self.name,
            deletion_policy=self.deletion_policy,
        )


def _strangers(context: Context, observed: Observed) -> list[Machine]:
    """The named machines that are not ours yet."""
    ours = {it.state.system_id for it in context.store.members if not it.state.adopted}
    return [machine for machine in observed.named.values() if machine.system_id not in ours]
