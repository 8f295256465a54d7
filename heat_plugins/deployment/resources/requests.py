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
from heat_plugins.core.fleet.request import STOP, Busy, Request, Result
from heat_plugins.core.listing import summarize
from heat_plugins.core.permit import Permit
from heat_plugins.core.requests import NotApplicable
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import health, observe, readdress, waves
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.hooks.load_balancer import LoadBalancers
from heat_plugins.deployment.plan import repair
from heat_plugins.deployment.plan.lines import DESTRUCTIVE, Line, Plan
from heat_plugins.deployment.plan.observation import Observed
from heat_plugins.deployment.plan.spec import Asked
from heat_plugins.deployment.plan.state import MemberState, Store
from heat_plugins.deployment.resources import naming, preview, repairs, watching
from heat_plugins.deployment.resources.status import ReportingGroup

STEPS = ("reboot", "reinstall", "replace")
REPAIR, HOLD, UNHOLD = "repair", "hold", "unhold"
ACTIONS = (*STEPS, HOLD, UNHOLD, "approve", "continue", "readmit", REPAIR, STOP, requests.RESUME)
MOST_NAMED = 1000
LONGEST_REASON = 200

#: By system id, the changes to each of a request's members. ``asked`` is its step.
Assignment = Mapping[str, Mapping[str, Any]]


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
        if "machines" in details and action not in (*STEPS, HOLD, UNHOLD, "approve", "readmit"):
            cause = f"{action} is for the whole resource, and takes no names"
            raise InvalidProperty("machines", cause)
        for name, only in {"hard": "reboot", "reason": HOLD}.items():
            if name in details and action != only:
                raise InvalidProperty(name, f"only {only} takes it")
        self.begin_preview()
        if action in (*STEPS, HOLD, UNHOLD):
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
        updating, request = self.status == self.IN_PROGRESS, self.last_request
        token = self.ledger.get(waves.CANARY if updating else waves.REQUEST_CANARY, {}).get("gate")
        if not (token and (updating or (request and request.result == Result.RUNNING))):
            raise NotApplicable(f"{self.name} is not waiting at a canary")
        gates.open_gate(self, token)
        self.report_signal("continue")

    # Reboot, reinstall, replace, hold and unhold.

    def _chosen(self, details: Mapping[str, Any]) -> list[MemberState]:
        if "all" not in details:
            return self._find(_names(details), self.places())
        if details["all"] is not True or "machines" in details:
            raise InvalidProperty("all", "must be true, and stands in place of machines")
        with_held = details.get("action") in (HOLD, UNHOLD)
        return [it for it in self.places() if not it.adopted and (with_held or not it.held)]

    def _ask(self, details: Mapping[str, Any]) -> None:
        request, chosen = Request.new(details, self._default_timeout), self._chosen(details)
        self.require_at_rest()
        self._start(request, _assignment(details, chosen), named="all" not in details)
        self.report_signal(f"{request.action} {summarize(map(str, chosen), ', ')}")

    @property
    def _default_timeout(self) -> int:
        return int(self.stack.timeout_secs())

    def _foresee(self, request: Request, steps: Assignment, *, named: bool) -> tuple[Plan, Context]:
        """A held member is refused if the request has ``named`` it, and else left out."""
        self.verify_service()
        context = self._context(with_configs=True)
        _assign(context.store, steps)
        plan = self._plan_request(context, request)[0]
        if not named or request.action == HOLD:
            return plan, context
        return dataclasses.replace(plan, lines=list(map(_refused_if_held, plan.lines))), context

    def _start(self, request: Request, steps: Assignment, *, named: bool = False) -> None:
        """What the plan refuses is refused here, and so leaves the resource as it is."""
        if refusal := retry.read(lambda: self._foresee(request, steps, named=named))[0].refusal:
            raise refusal
        with self.starting(request):
            self.ledger.put(**{waves.REQUEST_CANARY: None})
            _assign(store := self._store(), steps)
            store.flush()

    def _asked(self, request: Request) -> Asked:
        return Asked(request.id, request.action == REPAIR, is_hard=request.hard)

    def _plan_request(self, context: Context, request: Request) -> tuple[Plan, Observed]:
        """Its permit is the machines that it names for wiping."""
        states = [member.state for member in context.store.members]
        named = frozenset(
            state.system_id
            for state in states
            if state.asked in DESTRUCTIVE
            or (state.asked == Action.REBOOT and context.spec.reboot_reinstalls(state))
        )
        permit = Permit(named, why="the request does not name it for that").with_own(request.id)
        asked = self._asked(request)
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
            aside = any(member.state.aside for member in context.store.members)
            if aside or self.request.action == UNHOLD:
                self.ledger.put(outstanding=True)
            changed = self._as_others_see_it() != before
            # A group keeps its id, which is all that a ScalingPolicy uses.
            if changed and (users := summarize(nesting.dependants(self, by_id=self.SINGLE), ", ")):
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
        records = {int(i): repair.Record(*it) for i, it in memory.get("places", {}).items()}
        troubles, decision = retry.read(lambda: self._diagnose(options, records))
        if decision.steps:
            story = "repair: " + summarize(
                f"{'REJOIN' if step == repair.REJOIN else step} {troubles[index]}"
                for index, step in decision.steps.items()
            )
            steps = {
                troubles[i].member.state.system_id: {"asked": it}
                for i, it in decision.steps.items()
            }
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
            names = summarize(map(str, troubles.values()), ", ")
            self.report_signal(f"Not repairing, as {decision.stalled}: {names}")
        if records or decision.records:
            places = {i: dataclasses.astuple(it) for i, it in decision.records.items()}
            sick = self.SINGLE and any(repairs.trouble_of(it).counts for it in troubles.values())
            memory.put(sick=sick or None, places=places, stalled=decision.stalled)

    def _diagnose(
        self, options: Mapping[str, Any], records: Mapping[int, repair.Record]
    ) -> tuple[dict[int, health.Sight], repair.Decision]:
        """Only once a step is due does it ask the BMCs, and look beside this resource."""
        self.verify_service()
        context = self._watching()

        def decide(elsewhere: int = 0) -> repair.Decision:
            troubles = {index: repairs.trouble_of(it) for index, it in sights.items()}
            return repair.decide(options, records, troubles, round(clock.now()), elsewhere)

        sights = repairs.in_trouble(context, self.places(context.store))
        self._keep_health(context)
        decision = decide()
        if not (due := [sights[i] for i, step in decision.steps.items() if step != repair.REJOIN]):
            return sights, decision
        if repairs.any_is_on_after_all(context, due):
            sights = repairs.in_trouble(context, self.places(context.store))
        most = options["max_unhealthy"] * self.SINGLE
        return sights, decide(
            most and repairs.unhealthy_beside(self, RequestableGroup._is_sick, most)
        )

    def _keep_health(self, context: Context) -> None:
        """Statuses and metrics show the stored health. Only a change is written."""

        def note_in(store: Store) -> bool:
            before = [member.state for member in store.members]
            for member in store.members:
                if now := seen.get(member.state.system_id):
                    member.note(
                        health=now.health,
                        health_reason=now.health_reason,
                        power_state=now.power_state,
                    )
            return before != [member.state for member in store.members]

        seen = {member.state.system_id: member.state for member in context.store.members}
        if note_in(self._store()):
            with self.writing_if_idle() as idle:
                if idle and note_in(store := self._store()):
                    store.flush()

    def _is_sick(self) -> bool:
        """For a Deployment beside the one that is due a step. One under repair is sick."""
        if (
            self.action == self.SUSPEND
            or self.status == self.IN_PROGRESS
            or not self.has_accepted_spec
        ):
            return False
        self.begin_preview()
        if self.wanted["repair"] is None:
            return False
        if (request := self.last_request) and request.result == Result.RUNNING:
            return request.action == REPAIR
        sights = repairs.in_trouble(self._watching(), self.places())
        return any(repairs.trouble_of(it).counts for it in sights.values())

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
            steps = _assignment(details, chosen)
            plan, context = self._foresee(request, steps, named="all" not in details)
            changes = preview.changes(preview.with_erases(context, plan), ())
            changes += readdress.foresee(context, plan)
        except PluginError as error:
            if error.transient:
                raise
            changes = [Change.refusal(error)]
        return [change.as_json() for change in changes]


def _assign(store: Store, steps: Assignment) -> None:
    """Give each member its step, and take away those of the request before."""
    for member in store.members:
        member.note(**steps.get(member.state.system_id, {"asked": None}))


def _assignment(details: Mapping[str, Any], chosen: list[MemberState]) -> Assignment:
    action, reason = details["action"], details.get("reason") or "no reason given"
    if not (isinstance(reason, str) and reason.isprintable() and len(reason) <= LONGEST_REASON):
        raise InvalidProperty("reason", f"must be one line of at most {LONGEST_REASON} characters")
    changes: dict[str, Any] = {"asked": Action.KEEP.value, "held": None}
    if action != UNHOLD:
        changes = {"asked": Action(action.upper()).value} | (
            {"held": reason} if action == HOLD else {}
        )
    return {state.system_id: changes for state in chosen}


def _refused_if_held(line: Line) -> Line:
    if line.action is not Action.HOLD:
        return line
    remedy = "run `heat-plugins members unhold`" if line.state.held else "undo that in MAAS"
    return line.refused(f"{line.state} is left alone, as {line.hold}", f"first {remedy}")


def _names(details: Mapping[str, Any]) -> list[str]:
    names = details.get("machines")
    is_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
    if not (names and is_list and len(names) <= MOST_NAMED):
        raise InvalidProperty("machines", f"must list 1 to {MOST_NAMED} hostnames or system ids")
    return names
