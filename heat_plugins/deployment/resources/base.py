"""What a Deployment and a DeploymentGroup share: each is a group, one of them of one."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from heat.common import exception

from heat_plugins.core import keystone, marks, policy, requests, retry, validation
from heat_plugins.core.engine import gates
from heat_plugins.core.errors import InvalidProperty, NotConfigured, PluginError
from heat_plugins.core.fleet.member_set import MemberSet
from heat_plugins.core.fleet.members import MemberStore
from heat_plugins.core.listing import summarize
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.properties import Properties
from heat_plugins.core.protocol import LOG_ATTRIBUTE, MEMBERS_ATTRIBUTE, Change
from heat_plugins.core.requests import Request
from heat_plugins.core.steps import Run, Steps
from heat_plugins.deployment.apply import allocator, controller, health, observe, takeover, waves
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.ownership import OwnershipCheck
from heat_plugins.deployment.apply.quota import Quota
from heat_plugins.deployment.apply.rollout import Failures
from heat_plugins.deployment.hooks import chain
from heat_plugins.deployment.hooks.load_balancer import LoadBalancers
from heat_plugins.deployment.plan import planner, user_data
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.lines import Action, Plan
from heat_plugins.deployment.plan.machine_spec import INSTALLED, digest
from heat_plugins.deployment.plan.observation import Observed
from heat_plugins.deployment.plan.spec import GroupSpec, OnChange, Size
from heat_plugins.deployment.plan.state import UNLISTED, MemberState, Store
from heat_plugins.deployment.resources import (
    adoption,
    login,
    preview,
    schema,
    software,
    upkeep,
    watching,
)
from heat_plugins.deployment.resources import requests as asking
from heat_plugins.loadbalancer import balancers
from heat_plugins.maas import provenance
from heat_plugins.maas.api import machines
from heat_plugins.maas.grants import ANY_POOL, access_of
from heat_plugins.maas.resource import MaasResource
from heat_plugins.swift import access as swift_access
from heat_plugins.swift import inbox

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
#: Unfinished operations whose installs an update back to the last complete template undoes.
MOST_UNDONE = 50


class GroupResource(MaasResource):
    """docs/stored-data.md lists its ledger keys."""

    POLICY = policy.ANYONE
    RULES = (ANY_POOL, EDIT_INTERFACES, TAKE_OVER)
    NEVER_NULL: ClassVar[tuple[str, ...]] = (
        *INSTALLED,
        *("constraints", "release", "load_balancers", "protect"),
        *("before_release", "software_configs"),
    )
    NAMED_BY = ("machine", "machines", "count")
    SECRET_PROPERTIES = ("license_key",)
    CHANGES_REGION = False
    REQUESTS = asking.ACTIONS
    #: A member can wait for approval during a delete.
    no_signal_actions = ("SUSPEND",)
    #: The property that names machines.
    NAMING: ClassVar[str]
    SINGLE: ClassVar[bool]

    #: During a delete: the resource that takes this one's place has ``protect``.
    protected_by_successor = False
    _failures: Failures | None = None
    #: The request that a dry run asks about.
    _foreseen_request: Request | None = None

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
        """For each place, the member that stands for it: one in service, else the newest."""
        best: dict[int, MemberState] = {}
        for state in (member.state for member in (store or self._store()).members):
            other = best.get(state.index)
            outranked = other and other.in_service and not state.in_service
            if state.system_id and state.index != UNLISTED and not outranked:
                best[state.index] = state
        return list(best.values())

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
        with self.planning():
            context = self._context(with_configs=True)
            script = self._script(context)
            nodes = LoadBalancers(self, context)
            leaks = bool(self.ledger.get("allocating")) or not context.spec.by_name
            plan, observed = self._plan(context, observe.held(context, leaks=leaks))
            if plan.refusal:
                raise plan.refusal
        had_members = bool(context.store.members or observed.leaked)
        plan = self._accept(context, observed, plan)
        for line in plan.lines:
            nodes.know(self, line.state.balancers)
        chain.attach(self, context, nodes, signals=True, script=script)
        if had_members and not context.spec.request:
            yield from nodes.recover(context, plan)
        yield from self._apply(context, plan, observed)
        left = self._report_what_is_left(context, plan)
        context.members.save()
        kept = sorted(key for key, value in context.annotations.items() if value)
        over = dict.fromkeys(("operations", waves.CANARY))
        self.ledger.put(annotations=kept or None, outstanding=left or None, **over)
        gates.forget_all(self)

    def _apply(self, context: Context, plan: Plan, observed: Observed) -> Steps[None]:
        self._failures = self._failures or Failures()
        # A config that is made again has another id, and is the same update.
        update = digest(
            [
                context.spec.machine(MemberState(0)).revision(),
                *context.spec.configs_of(MemberState(0)),
                self.wanted.get("machines"),
            ]
        )
        order = waves.Waves(context, self.ledger, gates.Gates(self), update)
        try:
            yield from controller.Controller(context, plan, observed, self._failures, order).apply()
        except PluginError as error:
            # A failed stack takes no further request, and so would never get the next step.
            if not context.spec.is_repair or error.transient:
                raise
            context.members.report(f"The repair did not help: {error}")
        finally:
            context.quota.settle()

    def _plan(self, context: Context, observed: Observed) -> tuple[Plan, Observed]:
        """It only reads."""
        maas, spec = context.maas, context.spec
        if (config := self.ledger.get("config")) and config == spec.props["user_data"]:
            cause = f"the software config {config} has been deleted"
            raise InvalidProperty("user_data", f"{cause}; mark its resource unhealthy, and update")
        observe.require_release_scripts(maas, (spec.props["release"] or {}).get("scripts"))
        context.address_subnet = observe.address_subnet(maas, spec.props["address_subnet"])
        observed = self.observe_removed(context, observe.with_names(context, observed))
        stored = {member.key: member.state for member in context.store.members}
        plan = planner.plan(spec, stored, observed)
        if unread := [
            context.store[line.key]
            for line in plan.lines
            if line.key and line.seen and line.seen.assumed and line.action is not Action.KEEP
        ]:
            observed = observe.with_names(context, observe.reread(context, observed, unread))
            plan = planner.plan(spec, stored, observed)
        if not plan.refusal and any(line.installs for line in plan.lines):
            wiping = any(
                line.goes_first or (line.wipes and line.action is Action.REINSTALL)
                for line in plan.lines
            )
            catalog = observe.catalog(maas, spec, wiping=wiping)
            observed = dataclasses.replace(observed, catalog=catalog)
            plan = planner.plan(spec, stored, observed)
        return plan, observed

    def _accept(self, context: Context, observed: Observed, plan: Plan) -> Plan:
        """The first write of an update."""
        props = self.wanted
        operations = [*self.ledger.get("operations", []), self.operation.id]
        may_allocate = not plan.size or any(line.installs for line in plan.lines)
        self.ledger.put(
            allocating=may_allocate or self.ledger.get("allocating"),
            # Keys are remembered until every machine has lost them.
            annotations=sorted(context.annotations) or None,
            release=props["release"],
            config=context.spec.props.get(user_data.CONFIG_ID),
            protect=props["protect"] or None,
            operations=list(dict.fromkeys(operations))[-MOST_UNDONE:],
            accepted=list(dict.fromkeys([digest(props), *self.ledger.get("accepted", [])]))[:2],
        )
        context.release = props["release"] or {}
        self.remember_removed(context, observed, plan)
        plan = controller.store_plan(context, plan)
        context.members.save()
        self.unhealthy = False
        return plan

    def _report_what_is_left(self, context: Context, plan: Plan) -> bool:
        """Whether work is left that the next update must do."""

        def because(reason: str) -> list[object]:
            return [line.state for line in plan.lines if any(reason in it for it in line.reasons)]

        if found := because(planner.FOUND_AGAIN):
            context.members.report(upkeep.unlisted_story(found))
        spared = {it: because(it) for it in (planner.NOT_THIS_UPDATES, planner.STILL_PROTECTED)}
        for reason, states in spared.items():
            if names := summarize(map(str, states), ", "):
                context.members.report(f"Left {names} for the next update: {reason}")
        if context.spec.request:
            edited = self.changed_properties(self.definition)
            return bool(plan.partial or edited or self.ledger.get("outstanding"))
        return any(spared.values())

    # Requests.

    @property
    def request(self) -> Request | None:
        """The request that this update is for. It has no steps if it is another resource's."""
        request = self._foreseen_request if self.is_previewing else self._current_request
        if request and request.resource != self.uuid:
            return dataclasses.replace(request, steps={})
        return request

    @functools.cached_property
    def _current_request(self) -> Request | None:
        return requests.current(self.stack)

    def update_is_due(self, after: Any, after_props: Any, changed: bool) -> bool:
        asked = bool(self.request and self.request.steps)
        return super().update_is_due(after, after_props, changed or asked)

    def accept_request(self, action: str, details: Mapping[str, Any]) -> str | None:
        self.begin_preview()
        return asking.accept(self, action, details)

    def foresee_request(self, request: Request) -> list[Change]:
        self._foreseen_request = request
        self.verify_service()
        return self.foresee(deleting=False)

    def troubles(self) -> dict[int, health.Trouble]:
        context = self._context(deleting=True)
        self.verify_service()
        with contextlib.suppress(PluginError):
            context.hooks = (LoadBalancers(self, context),)
        return health.troubles(context, [state for state in self.places() if not state.adopted])

    # Dry runs, and watching.

    def foresee(self, *, deleting: bool) -> list[Change]:
        context = self._context(deleting=deleting, with_configs=not deleting)
        if deleting:
            few = len(context.store.members) <= observe.MOST_READ_AT_ONCE
            plan = self._plan_delete(context, None if few else observe.differing(context))
            # The caller knows why the resource is deleted.
            lines = [it.but(it.action) if it.action is Action.RELEASE else it for it in plan.lines]
            return self._changes(Plan(lines), ())
        self._script(context)
        plan, observed = self._plan(context, observe.differing(context))
        shortage = [] if plan.refusal else preview.shortage(context, plan, observed)
        return shortage + self._changes(plan, self.changed_properties(self.definition))

    def _changes(self, plan: Plan, edited: Sequence[str]) -> list[Change]:
        changes = preview.changes(plan, edited)
        if self.status == self.IN_PROGRESS and not self.is_stalled():
            return preview.beside_operation(plan, changes)
        return changes

    def foresee_unknown(self, unknown: Mapping[str, str]) -> list[Change]:
        states = [member.state for member in self._store().members if member.state.system_id]
        spec = self._spec(deleting=True)
        spec = dataclasses.replace(spec, protect=spec.protect and "protect" not in unknown)
        return preview.possible(spec, states, unknown)

    def attributes_may_change(self, machines_change: bool) -> bool:
        edited = self.changed_properties(self.definition)
        return machines_change or bool(
            {"address_subnet", "machines", "software_configs"} & set(edited)
        )

    def _resolve_attribute(self, name: str) -> Any:
        if name != MEMBERS_ATTRIBUTE and not name.startswith(LOG_ATTRIBUTE):
            return super()._resolve_attribute(name)
        if self.external_id is not None or self.ledger.get("adopting"):
            return []
        self.begin_preview()
        context = self._context(deleting=True)
        if name == MEMBERS_ATTRIBUTE:
            own = {member.state.system_id for member in context.store.members}
            waiting = watching.in_before_release(self) if self.SINGLE else []
            leaving = [state for state in waiting if state.system_id not in own]
            return retry.read(lambda: watching.members(context, leaving))
        return retry.read(lambda: watching.install_log(context, name.removeprefix(LOG_ATTRIBUTE)))

    # Delete.

    def _plan_delete(self, context: Context, observed: Observed | None = None) -> Plan:
        leaks = bool(self.ledger.get("allocating"))
        observed = observed or observe.held(context, leaks=leaks, adopted=False)
        stored = {member.key: member.state for member in context.store.members}
        return planner.plan_delete(context.spec, stored, observed)

    def dispose(self) -> Steps[None]:
        leaks = bool(self.ledger.get("allocating"))
        if leaks or self._store().members:
            with self.planning():
                context = self._context(deleting=True)
                plan = self._plan_delete(context)
                if plan.refusal:
                    raise plan.refusal
                nodes = LoadBalancers(self, context, leaving=True)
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
        if container := self.ledger.get("inbox"):
            yield from inbox.Inbox(swift_access.store_for(self), container).remove()

    def _release_options(self) -> dict[str, Any]:
        """Those last accepted, with any erase that the template has asked for since."""
        options = dict(self.ledger.get("release") or {})
        with contextlib.suppress(ValueError, exception.HeatException):
            latest = self.t.properties(self.properties_schema, self.context)["release"] or {}
            options |= {key: True for key in machines.ERASE_OPTIONS if latest.get(key)}
        return options

    # Check, adopt, suspend and resume.

    def inspect(self) -> Steps[None]:
        context = self._context()
        chain.attach(self, context, nodes := LoadBalancers(self, context), signals=False)
        observed = observe.held(context, leaks=bool(self.ledger.get("allocating")))
        yield from upkeep.check(context, observed, nodes)

    def verify_adoption(self) -> Steps[None]:
        self.vet_adopt_data()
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
            ("allocating", "running", "doubt", "check", "operations", waves.CANARY)
        )
        self.ledger.put(mark=marks.make(self.stack.id, self.uuid), **forgotten)
        yield from adoption.adopt(self._context())

    def handle_suspend(self) -> Run:
        return Run(retry.repeat(functools.partial(self._set_power, on=False)))

    def handle_resume(self) -> Run:
        return Run(retry.repeat(functools.partial(self._set_power, on=True)))

    def _set_power(self, *, on: bool) -> Steps[None]:
        if self.external_id is None:
            self.verify_service()
            context = self._context()
            chain.attach(self, context, LoadBalancers(self, context, leaving=not on), signals=on)
            yield from upkeep.set_power(context, on=on)

    # What the actions work with.

    def _store(self) -> Store:
        return MemberStore(self, MemberState)

    def is_protected(self, props: Properties) -> bool:
        return bool(props["protect"] or self.ledger.get("protect"))

    def is_restoring(self, props: Properties) -> bool:
        if not self.operation.is_rollback:
            return False
        return props == self.last_complete or digest(props) in self.ledger.get("accepted", [])

    def _script(self, context: Context) -> Config | None:
        options = context.spec.props["before_release"] or {}
        return software.read(self, "before_release", options) if options.get("config") else None

    def _spec(self, *, deleting: bool, with_configs: bool = False) -> GroupSpec:
        props, operation = self.wanted, self.operation
        undoing = self.ledger.get("operations", []) if self.is_undoing and not deleting else []
        # Stored properties can be older than the update that lifted protect, if that one failed.
        protect = bool(self.ledger.get("protect")) if deleting else self.is_protected(props)
        resolved = props if deleting else software.with_config(self, props)
        return GroupSpec(
            props=resolved | ({"on_change": OnChange.IGNORE} if self.stale else {}),
            size=Size() if deleting else self.size(props),
            access=self.access,
            single=self.SINGLE,
            mark=self.mark,
            project=self.stack.tenant_id,
            protect=protect or self.protected_by_successor,
            may_replace=self.may_replace,
            may_take_over=self._may_take_over(),
            unhealthy=self.unhealthy,
            undoing=frozenset([operation.id] if operation.is_rollback else undoing),
            rollback=operation.is_rollback,
            restoring=not deleting and (self.is_undoing or self.is_restoring(props)),
            configs=tuple(
                software.read(self, f"software_configs[{at}]", entry)
                for at, entry in enumerate((with_configs and props["software_configs"]) or ())
            ),
            request=self.request if with_configs else None,
        )

    def _context(self, *, deleting: bool = False, with_configs: bool = False) -> Context:
        maas, store = self.maas, self._store()
        width = maas.settings.group_width
        dropped = dict.fromkeys(self.ledger.get("annotations", []), "")
        return Context(
            maas=maas,
            spec=self._spec(deleting=deleting, with_configs=with_configs),
            members=MemberSet(self, store, width, lambda: self.members_saved(store)),
            ownership=OwnershipCheck(maas, self.mark),
            provenance=self._provenance(),
            annotations=dropped | schema.annotations(self.wanted["annotations"]),
            release=self._release_options() if deleting else {},
            stack_deadline=self.deadline(),
            quota=Quota(self, store),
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
            deletion_policy=self.definition.deletion_policy(),
        )
