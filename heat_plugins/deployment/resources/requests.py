"""What a signal can ask of a Deployment or a group, and what the commands can read of it."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from heat_plugins.core import clock, ledger, protocol, requests, retry
from heat_plugins.core.engine import gates, nesting
from heat_plugins.core.errors import InvalidProperty, PluginError, RemoteError
from heat_plugins.core.fleet.plan import Action, Change
from heat_plugins.core.fleet.request import STOP, Busy, Request
from heat_plugins.core.listing import summarize
from heat_plugins.core.permit import Permit
from heat_plugins.core.requests import NotApplicable
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import health, observe, waves
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.hooks.load_balancer import LoadBalancers
from heat_plugins.deployment.plan import repair
from heat_plugins.deployment.plan.lines import DESTRUCTIVE, Plan
from heat_plugins.deployment.plan.observation import Observed
from heat_plugins.deployment.plan.spec import SCALE, Asked
from heat_plugins.deployment.plan.state import MemberState, Store
from heat_plugins.deployment.resources import naming, preview, watching
from heat_plugins.deployment.resources.status import ReportingGroup
from heat_plugins.maas.api.status import Status

STEPS = ("reboot", "reinstall", "replace")
REPAIR = "repair"
ACTIONS = (*STEPS, "approve", "continue", "readmit", REPAIR, STOP, requests.RESUME)
MOST_NAMED = 1000

#: By system id, what a request does with each of its members.
Assignment = Mapping[str, str]


class RequestableGroup(ReportingGroup):
    #: A member can wait for approval during a delete, and a refusal names a suspension.
    no_signal_actions = ()

    def readmit(self, names: list[str]) -> str:
        """Let machines that ``remove`` once named be picked again. Returns the event's words."""
        raise NotApplicable(f"{self.name} has no remove property")

    def accept_request(self, details: Mapping[str, Any]) -> None:
        action = details.get("action")
        if action not in ACTIONS:
            raise InvalidProperty("action", f"must be one of {', '.join(ACTIONS)}")
        if self.external_id is not None:
            raise NotApplicable("a resource with an external_id takes no request")
        if "machines" in details and action not in (*STEPS, "approve", "readmit"):
            cause = f"{action} is for the whole resource, and takes no names"
            raise InvalidProperty("machines", cause)
        self.begin_preview()
        if action in STEPS:
            self._ask(details)
        elif action == REPAIR:
            self._repair()
        elif action == "approve":
            self.report_signal(self._approve(_names(details)))
        elif action == "readmit":
            self.report_signal(self.readmit(_names(details)))
        elif action == "continue":
            self._continue()
        else:
            super().accept_request(details)

    def _find(self, names: list[str], states: list[MemberState]) -> list[MemberState]:
        found = retry.read(lambda: naming.members_named(self.maas, names, states))
        if unknown := [repr(name[:64]) for name in names if not found[name]]:
            cause = f"this resource has no member {summarize(unknown, ', ')}"
            raise InvalidProperty("machines", cause)
        if ambiguous := [repr(name) for name in names if len(found[name]) > 1]:
            cause = f"{summarize(ambiguous, ', ')} names several members; use system ids"
            raise InvalidProperty("machines", cause)
        return [found[name][0] for name in names]

    def _approve(self, names: list[str]) -> str:
        named = self._find(names, [*self.places(), *watching.in_before_release(self)])
        if idle := [str(state) for state in named if not state.gate]:
            raise PluginError(f"{summarize(idle, ', ')} is not waiting in before_release")
        for state in named:
            gates.open_gate(self, str(state.gate))
        return f"approve {summarize(map(str, named), ', ')}"

    def _continue(self) -> None:
        token = self.ledger.get(waves.CANARY, {}).get("gate")
        if not (token and self.status == self.IN_PROGRESS):
            raise NotApplicable(f"{self.name} is not waiting at a canary")
        gates.open_gate(self, token)
        self.report_signal("continue")

    # Reboot, reinstall and replace.

    def _chosen(self, details: Mapping[str, Any]) -> list[MemberState]:
        if "all" not in details:
            return self._find(_names(details), self.places())
        if details["all"] is not True or "machines" in details:
            raise InvalidProperty("all", "must be true, and stands in place of machines")
        return [state for state in self.places() if not state.adopted]

    def _ask(self, details: Mapping[str, Any]) -> None:
        request, chosen = Request.new(details, self._default_timeout), self._chosen(details)
        self.require_at_rest()
        self._start(request, {state.system_id: request.action.upper() for state in chosen})
        self.report_signal(f"{request.action} {summarize(map(str, chosen), ', ')}")

    @property
    def _default_timeout(self) -> int:
        return int(self.stack.timeout_secs())

    def _foresee(self, request: Request, steps: Assignment) -> Plan:
        self.verify_service()
        context = self._context(with_configs=True)
        _assign(context.store, steps)
        return self._plan_request(context, request)[0]

    def _start(self, request: Request, steps: Assignment) -> None:
        """What the plan refuses is refused here, and so leaves the resource as it is."""
        if refusal := retry.read(lambda: self._foresee(request, steps)).refusal:
            raise refusal
        with self.starting(request):
            _assign(store := self._store(), steps)
            store.flush()

    def _plan_request(self, context: Context, request: Request) -> tuple[Plan, Observed]:
        """Its permit is the machines that it names for wiping."""
        states = [member.state for member in context.store.members]
        named = frozenset(state.system_id for state in states if state.asked in DESTRUCTIVE)
        permit = Permit(named, why="the request does not name it for that").with_own(request.id)
        asked = Asked(request.id, request.action == REPAIR, is_resize=request.action == SCALE)
        context.spec = dataclasses.replace(
            context.spec, request=asked, permit=permit, undoing=frozenset(), restoring=False
        )
        return self._plan(context, observe.requested(context))

    def carry_out(self) -> Steps[None]:
        assert self.request is not None
        before = self._as_others_see_it()
        context = self._context(with_configs=True)
        script, nodes = self._script(context), LoadBalancers(self, context)
        plan, observed = self._plan_request(context, self.request)
        if plan.refusal:
            raise plan.refusal
        try:
            yield from self._apply(context, self._begin(context, plan, nodes, script), observed)
        finally:
            context.members.save()
            changed = self._as_others_see_it() != before
            if changed and (users := summarize(nesting.dependants(self), ", ")):
                self.report(f"Until the next update, the old members are still used by {users}")

    def _as_others_see_it(self) -> list[tuple[str, str | None]]:
        return [(state.system_id, state.first_address) for state in self.places()]

    def members_not_done(self) -> list[str]:
        return [member.state.system_id for member in self._store().members if member.state.asked]

    # Repair.

    def _repair(self) -> None:
        if (options := self.wanted["repair"]) is None:
            raise NotApplicable(f"{self.name} has no repair property")
        self.require_at_rest()
        memory = ledger.ResourceLedger(self, repair.KEY)
        troubles = retry.read(self._troubles)
        records = {int(i): repair.Record(*it) for i, it in memory.get("places", {}).items()}
        unhealthy = {
            index: trouble.seen.status is Status.DEPLOYED for index, trouble in troubles.items()
        }
        decision = repair.decide(options, records, unhealthy, round(clock.now()))
        if decision.steps:
            story = "repair: " + summarize(f"{s} {troubles[i]}" for i, s in decision.steps.items())
            steps = {troubles[i].member.state.system_id: step for i, step in decision.steps.items()}
            try:
                self._start(
                    Request.new({"action": REPAIR}, self._default_timeout, "the supervisor"), steps
                )
            except PluginError as error:
                if isinstance(error, RemoteError | Busy):
                    raise
                story = f"cannot {story}: {error}"
            self.report_signal(story)
        elif decision.stalled not in (None, memory.get("stalled")):
            sick = summarize(map(str, troubles.values()), ", ")
            self.report_signal(f"Not repairing, as {decision.stalled}: {sick}")
        if records or decision.records:
            places = {i: dataclasses.astuple(it) for i, it in decision.records.items()}
            memory.put(places=places, stalled=decision.stalled)

    def _troubles(self) -> dict[int, health.Sight]:
        self.verify_service()
        context = self._watching()
        own = {state.system_id for state in self.places(context.store) if not state.adopted}
        members = [it for it in context.store.members if it.state.system_id in own]
        return {
            it.member.state.index: it
            for it in health.look(context, members).values()
            if it.is_unhealthy or not it.member.state.in_service
        }

    def _watching(self) -> Context:
        """For a look at the members' health, outside any action."""
        context = self._context(deleting=True)
        with contextlib.suppress(PluginError):
            context.hooks = (LoadBalancers(self, context),)
        return context

    # What the commands read.

    def _resolve_attribute(self, name: str) -> Any:
        readers = {
            protocol.MEMBERS_ATTRIBUTE: self._read_members,
            protocol.LOG_ATTRIBUTE: self._read_log,
            protocol.FIND_ATTRIBUTE: self._read_names,
            protocol.REQUEST_PLAN_ATTRIBUTE: self._read_plan,
        }
        if (prefix := next(filter(name.startswith, readers), None)) is None:
            return super()._resolve_attribute(name)
        if self.external_id is not None or self.ledger.get("adopting"):
            return []
        self.begin_preview()
        return retry.read(lambda: readers[prefix](name.removeprefix(prefix)))

    def _read_members(self, _: str) -> Any:
        context, situation = self._watching(), self.situation(at_work=self.is_at_work)
        leaving = self.leaving([member.state for member in context.store.members])
        return [row.as_json() for row in watching.members(context, leaving, situation)]

    def _read_log(self, system_id: str) -> Any:
        return watching.install_log(self._context(deleting=True), system_id)

    def _read_names(self, names: str) -> Any:
        states = [it.state for it in self._store().members if it.state.system_id]
        states += self.leaving(states)
        found = naming.members_named(self.maas, names.split(",")[:MOST_NAMED], states)
        return {name: [state.system_id for state in each] for name, each in found.items()}

    def _read_plan(self, text: str) -> Any:
        details = json.loads(text)
        try:
            request, chosen = Request.new(details, self._default_timeout), self._chosen(details)
            self.require_at_rest()
            steps = {state.system_id: Action(request.action.upper()) for state in chosen}
            changes = preview.changes(self._foresee(request, steps), ())
        except PluginError as error:
            if error.transient:
                raise
            changes = [Change.refusal(error)]
        return [change.as_json() for change in changes]


def _assign(store: Store, steps: Assignment) -> None:
    """Give each member its step, and take away those of the request before."""
    for member in store.members:
        member.note(asked=steps.get(member.state.system_id))


def _names(details: Mapping[str, Any]) -> list[str]:
    names = details.get("machines")
    is_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
    if not (names and is_list and len(names) <= MOST_NAMED):
        raise InvalidProperty("machines", f"must list 1 to {MOST_NAMED} hostnames or system ids")
    return names
