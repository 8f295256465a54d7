"""Bringing one stack to present, absent or stopped, from whatever state it is in."""

import dataclasses
from typing import Any

from oslo_utils import timeutils

from heat_plugins.client import asking, plan, receipt, resources
from heat_plugins.client.api import Heat, path_of
from heat_plugins.client.consent import Consent
from heat_plugins.client.plan import Plan
from heat_plugins.client.progress import Progress
from heat_plugins.core import clock, retry
from heat_plugins.core.errors import PluginError, RemoteError, Verdict
from heat_plugins.core.protocol import (
    CONVERGE_FILE,
    KEEP_PERMIT,
    PERMIT_FILE,
    PLAN_DELETE,
    PLAN_UPDATE,
)

Stack = dict[str, Any]

#: Heat's default stack_action_timeout, for a stack that has no timeout of its own.
DEFAULT_TIMEOUT_MINUTES = 60
#: How long Heat gets to show that it has begun, or to notice its own timeout.
GRACE_SECONDS = 60
#: How long an outage of Heat's API is sat out once an operation is under way.
OUTAGE_SECONDS = 120
#: Heat marks a stack FAILED for a moment before it starts to roll back.
ROLLBACK_GAP_SECONDS = 3
#: How often the resources that are in progress are asked whether their engine lives.
LIFE_CHECK_SECONDS = 15
MOST_CONFLICTS = 5
CARRIER = "heat-plugins-plan"
_NOTHING = {"template": {"heat_template_version": "2013-05-23"}}


@dataclasses.dataclass
class Outcome:
    name: str
    #: create, update, delete, stop, continue or none.
    action: str = "none"
    changed: bool = False
    failed: bool = False
    id: str | None = None
    status: str | None = None
    reason: str = ""
    outputs: dict[str, Any] = dataclasses.field(default_factory=dict)
    failures: list[dict[str, str]] = dataclasses.field(default_factory=list)
    #: For a dry run, the names of resources under added, updated, replaced and deleted.
    plan: dict[str, list[str]] | None = None
    #: For a dry run, what happens to each machine.
    machines: Plan | None = None


def _in_progress(stack: Stack | None) -> bool:
    return stack is not None and stack["stack_status"].endswith("IN_PROGRESS")


def _succeeded(stack: Stack) -> bool:
    status = stack["stack_status"]
    return status.endswith("COMPLETE") and not status.startswith("ROLLBACK")


def _with_permit(request: dict[str, Any], machines: Plan) -> dict[str, Any]:
    return request | {"files": request.get("files", {}) | {PERMIT_FILE: machines.permit.dump()}}


def _verb(update: dict[str, Any]) -> str:
    return "PATCH" if update.get("existing") else "PUT"


def _version(stack: Stack) -> tuple[Any, ...]:
    return stack["stack_status"], stack["updated_time"], stack["stack_status_reason"]


@dataclasses.dataclass
class Operator:
    heat: Heat
    progress: Progress
    name: str
    poll: float
    dry_run: bool
    consent: Consent = dataclasses.field(default_factory=Consent)
    converge: bool = False
    #: False returns once Heat has the request, and refuses a stack that is at work.
    wait: bool = True
    _next_life_check: float = 0.0
    _stalled: int = 0

    def present(self, body: dict[str, Any], options: dict[str, Any]) -> Outcome:
        """``options`` go with a create or an update, and are no reason for one.

        With ``existing`` in the body, an update keeps the parameters and files that it leaves out.
        """
        conflicts = 0
        while True:
            try:
                return self._present(body, options)
            except RemoteError as error:
                # Someone else created the stack or began an operation since we looked.
                conflicts += 1
                if error.status != 409 or conflicts == MOST_CONFLICTS:
                    raise
                clock.sleep(retry.backoff(conflicts))

    def _present(self, body: dict[str, Any], options: dict[str, Any]) -> Outcome:
        stack = self.heat.find(self.name)
        if stack and (owner := self.heat.other_project_of(stack)):
            raise PluginError(
                f"{self.name} belongs to project {owner}, and Heat destroys the stored "
                "credentials of a stack that is updated from another; log in to that project"
            )
        if stack and _in_progress(stack) and not self.dry_run:
            stack = self._wait_out(stack)
        if stack is None:
            return self._create(body, options)
        if stack["stack_status"].startswith("DELETE"):
            doomed = self._plan_delete(stack)
            # An engine with our plugins can update a stack whose delete has failed.
            keeps_machines = doomed.machines or (doomed.error and not doomed.is_missing)
            if _in_progress(stack) or not keeps_machines:
                return self._delete_and_create(stack, doomed, body, options)
            return self._update(stack, body, options)
        due = self.converge or not receipt.is_current(self.heat, stack, body)
        settled = not due and self._is_settled(stack)
        if not stack["stack_status"].startswith("SUSPEND"):
            return self._update(stack, body, options, settled=settled)
        if not settled:
            raise PluginError(f"{self.name} is {stack['stack_status']}; resume it to update it")
        return self._outcome("none", stack)

    def _delete_and_create(
        self, stack: Stack, doomed: Plan, body: dict[str, Any], options: dict[str, Any]
    ) -> Outcome:
        if not self.wait:
            raise PluginError(f"{self.name} is {stack['stack_status']}; delete it first")
        if (deletion := self._delete_as_planned(stack, doomed, absent=False)).failed:
            return deletion
        # The saved plan covered both, and the delete has used it up.
        self.consent = dataclasses.replace(self.consent, saved=None, yes=True)
        outcome = self._create(body, options)
        if outcome.machines:
            both = [*doomed.machines, *outcome.machines.machines]
            outcome.machines = Plan(both, doomed.error or outcome.machines.error)
        return outcome

    def absent(self) -> Outcome:
        stack = self.heat.find(self.name)
        if stack and stack["stack_status"] == "DELETE_IN_PROGRESS" and not self.dry_run:
            stack = self._wait_out(stack)
        if stack is None:
            return Outcome(self.name)
        return self._delete_as_planned(stack, self._plan_delete(stack), absent=True)

    def _plan_delete(self, stack: Stack) -> Plan:
        """Heat has no dry run of a delete, but an update to nothing deletes the same."""
        return self._preview_update(stack, plan.asking(_NOTHING, PLAN_DELETE))[1]

    def _delete_as_planned(self, stack: Stack, machines: Plan, *, absent: bool) -> Outcome:
        if self.dry_run:
            listed = self.heat.get(f"{path_of(stack)}/resources", "resources")
            return self._planned("delete", stack, {"deleted": listed}, machines)
        self.consent.require(machines, deleting=absent)
        # A delete has no body, so its permit goes ahead of it.
        self._preview_update(stack, plan.asking(_with_permit(_NOTHING, machines), KEEP_PERMIT))
        return self._delete(stack)

    def _preview_update(self, stack: Stack, request: dict[str, Any]) -> tuple[dict[str, Any], Plan]:
        path = f"{path_of(stack)}/preview"
        if not (request["template"].get("resources") or stack["stack_status"].endswith("COMPLETE")):
            # The template may be empty by now, and the plan needs a resource to carry it.
            carrier = {"resources": {CARRIER: {"type": "OS::Heat::None"}}}
            request = request | {"template": request["template"] | carrier}
        changes = self.heat.write(_verb(request), path, request, "resource_changes")
        listed = [resource for each in changes.values() for resource in each]
        machines = Plan.of((each.get("metadata") for each in listed), expected=bool(listed))
        changes["added"] = [it for it in changes["added"] if it["resource_name"] != CARRIER]
        changes.pop("unchanged", None)
        return changes, machines

    def stop(self) -> Outcome:
        """Cancel without rollback, and wait for the machines that are being worked on."""
        stack = self.heat.require(self.name)
        path, status = path_of(stack), stack["stack_status"]
        stoppable = status in ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS")
        if _in_progress(stack) and not stoppable:
            raise PluginError(f"{self.name} is {status}; Heat cancels only a create or an update")
        requests = asking.running(self.heat, path)
        action = "stop" if stoppable or requests else "none"
        if self.dry_run:
            return self._summary(action, stack)
        self.progress.begin(path)
        if stoppable:
            self.heat.write("POST", f"{path}/actions", {"cancel_without_rollback": None})
        for resource, _ in requests:
            resources.offer(self.heat, resource, {"action": "stop"})
        if not self.wait:
            return self._summary(action, stack)
        for resource, request in requests:
            asking.follow(self.heat, self.progress, path, resource, request["label"])
        stack = self._follow(path, cancelled=True) or stack
        outcome = self._summary(action, stack)
        if busy := resources.in_progress(self.heat, path):
            outcome.failed = True
            outcome.reason = f"the engine that had {', '.join(busy)} is gone; update to recover"
        return outcome

    def pass_canary(self) -> Outcome:
        """It returns at once, as another group of the stack may have a canary of its own."""
        stack = self.heat.require(self.name)
        passed = [
            resources.offer(self.heat, resource, {"action": "continue"})
            for _, resource in resources.deployments(self.heat, path_of(stack))
            if resource["resource_status"].endswith("IN_PROGRESS")
            or (resources.last_request(self.heat, resource) or {}).get("result") == "running"
        ]
        if not any(passed):
            status = stack["stack_status"]
            raise PluginError(f"{self.name} is {status}, and is not waiting at a canary")
        return self._summary("continue", stack)

    def _is_settled(self, stack: Stack) -> bool:
        if not _succeeded(stack):
            return False
        # A resource that is marked unhealthy leaves its stack COMPLETE.
        return not resources.failed(self.heat, path_of(stack))

    def _create(self, body: dict[str, Any], options: dict[str, Any]) -> Outcome:
        request = receipt.attach(self.heat, None, body) | options | {"stack_name": self.name}
        question = plan.asking(request, PLAN_UPDATE)
        machines = Plan.of([self.heat.write("POST", "/stacks/preview", question, "stack")])
        if self.dry_run:
            template = body["template"]
            names = template.get("resources") or template.get("Resources") or {}
            added = [{"resource_name": name} for name in names]
            return self._planned("create", None, {"added": added}, machines)
        self.consent.require(machines)
        self.progress.begin(None)
        created = self.heat.write("POST", "/stacks", _with_permit(request, machines), "stack")
        path = path_of(created | {"stack_name": self.name})
        if self.wait:
            self.heat.patience = OUTAGE_SECONDS
        if self._has_twin(created["id"]) and (ours := self.heat.show(path)):
            if (outcome := self._delete(ours)).failed:
                return outcome
            # The conflict that Heat should have answered.
            message = f"another stack was created as {self.name} at the same moment"
            raise RemoteError(message, Verdict.RETRY, status=409)
        if not self.wait:
            return Outcome(self.name, "create", True, id=created["id"], status="CREATE_IN_PROGRESS")
        return self._finish("create", path, body)

    def _has_twin(self, stack_id: str) -> bool:
        """Heat can give one name to two stacks of the same second. The later always sees both."""
        # An admin's listing may span projects, which differ in the address up to the stack's id.
        places = {
            each["id"]: each["links"][0]["href"].rpartition("/")[0]
            for each in self.heat.get("/stacks", "stacks", name=self.name)
            if not each["stack_status"].startswith("DELETE")
        }
        return places.pop(stack_id, None) in places.values()

    def _update(
        self, stack: Stack, body: dict[str, Any], options: dict[str, Any], *, settled: bool = False
    ) -> Outcome:
        """``settled`` says that the stack is complete, with these very inputs."""
        path = path_of(stack)
        request = receipt.attach(self.heat, stack, body) | options
        if self.converge:
            request |= {"converge": True, "files": request["files"] | {CONVERGE_FILE: "true"}}
        elif body.get("existing"):
            request["files"] |= {CONVERGE_FILE: ""}
        if stack.get("tags"):
            # An update that names no tags removes them.
            request["tags"] = ",".join(stack["tags"])
        changes, machines = self._preview_update(stack, plan.asking(request, PLAN_UPDATE))
        if settled and not machines.follows_a_request:
            return self._outcome("none", stack)
        if self.dry_run:
            return self._planned("update", stack, changes, machines)
        self.consent.require(machines)
        self.progress.begin(path)
        self.heat.write(_verb(request), path, _with_permit(request, machines))
        if not self.wait:
            return self._summary("update", stack)
        self._await_start(stack)
        return self._finish("update", path, body)

    def _delete(self, stack: Stack) -> Outcome:
        self.progress.begin(path_of(stack))
        try:
            self.heat.write("DELETE", path_of(stack))
        except RemoteError as error:
            # Heat also says "not found" of things that a stack refers to.
            if error.gone and self.heat.show(path_of(stack)) is None:
                return Outcome(self.name)
            raise
        if not self.wait:
            return self._summary("delete", stack)
        self._await_start(stack)
        if left := self._follow(path_of(stack)):
            return self._failure("delete", left)
        return Outcome(self.name, "delete", True, id=stack["id"], status="DELETE_COMPLETE")

    def _await_start(self, before: Stack) -> None:
        """Until Heat shows the new operation, what it shows is the end of the previous one."""
        self.heat.patience = OUTAGE_SECONDS
        end = clock.now() + GRACE_SECONDS
        while (stack := self.heat.show(path_of(before))) and _version(stack) == _version(before):
            # Heat's times are whole seconds, so a quick operation may show only in its events.
            self.progress.follow(path_of(before), "waiting for Heat to begin")
            if self.progress.began:
                return
            if clock.now() >= end:
                raise PluginError(f"Heat accepted the request but has not begun on {self.name}")
            clock.sleep(min(self.poll, 1))

    def _wait_out(self, stack: Stack) -> Stack | None:
        if not self.wait:
            status = stack["stack_status"]
            raise PluginError(f"{self.name} is {status}; wait for the end of that, or stop it")
        self.progress.say(f"{self.name} is {stack['stack_status']}; waiting for that to end")
        self.progress.begin(path_of(stack))
        after = self._follow(path_of(stack))
        if _in_progress(after):
            self.progress.say(
                f"{self.name} is still in progress, but its engine is gone; taking over"
            )
        return after

    def _follow(self, path: str, *, cancelled: bool = False) -> Stack | None:
        """The stack once it is at rest, or has lost its engine; None once it is gone."""
        self.heat.patience = OUTAGE_SECONDS
        pause, waited_for_rollback = 0.25, False
        self._next_life_check, self._stalled = clock.now() + LIFE_CHECK_SECONDS, 0
        while True:
            stack = self.heat.show(path)
            self.progress.follow(path, stack["stack_status"] if stack else "DELETE_COMPLETE")
            if stack is None:
                return None
            failed = stack["stack_status"] in ("CREATE_FAILED", "UPDATE_FAILED")
            if failed and not (stack["disable_rollback"] or cancelled) and not waited_for_rollback:
                waited_for_rollback = True
                clock.sleep(ROLLBACK_GAP_SECONDS)
            elif resources.is_busy(self.heat, stack) and not self._has_lost_its_engine(stack):
                clock.sleep(pause := min(pause * 2, self.poll))
            else:
                return stack

    def _has_lost_its_engine(self, stack: Stack) -> bool:
        """A living engine fails an operation at its timeout. A dead one leaves it in progress."""
        if clock.now() >= self._next_life_check:
            self._next_life_check = clock.now() + LIFE_CHECK_SECONDS
            # A busy engine can miss one question.
            stalled = any(resources.stalled(self.heat, path_of(stack)))
            self._stalled = self._stalled + 1 if stalled else 0
            if self._stalled > 1:
                return True
        began = timeutils.parse_isotime(stack["updated_time"] or stack["creation_time"])
        allowed = 60 * (stack["timeout_mins"] or DEFAULT_TIMEOUT_MINUTES) + GRACE_SECONDS
        return self.heat.now() > began.timestamp() + allowed

    def _finish(self, action: str, path: str, body: dict[str, Any]) -> Outcome:
        stack = self._follow(path)
        if stack is None:
            reason = f"the stack was deleted during the {action}"
            return Outcome(self.name, action, True, True, reason=reason)
        if not _succeeded(stack):
            return self._failure(action, stack)
        if not receipt.is_for(self.heat, stack, body):
            outcome = self._failure(action, stack)
            return dataclasses.replace(outcome, reason="an update with other inputs overtook ours")
        return self._outcome(action, stack)

    def _summary(self, action: str, stack: Stack) -> Outcome:
        return Outcome(
            self.name,
            action,
            changed=action != "none",
            id=stack["id"],
            status=stack["stack_status"],
            reason=stack["stack_status_reason"],
        )

    def _outcome(self, action: str, stack: Stack) -> Outcome:
        outcome = self._summary(action, stack)
        shown = self.heat.show(path_of(stack), outputs=True) or {}
        for output in shown.get("outputs", []):
            outcome.outputs[output["output_key"]] = output["output_value"]
            if output.get("output_error"):
                self.progress.say(f"output {output['output_key']}: {output['output_error']}")
        return outcome

    def _failure(self, action: str, stack: Stack) -> Outcome:
        outcome = self._summary(action, stack)
        outcome.failed = True
        # After a rollback only the events remember.
        outcome.failures = resources.failed(self.heat, path_of(stack)) or self.progress.failures
        if _in_progress(stack):
            outcome.reason = "its engine is gone; once one is running, run this again to recover"
        return outcome

    def _planned(
        self, action: str, stack: Stack | None, changes: dict[str, Any], machines: Plan
    ) -> Outcome:
        outcome = self._summary(action, stack) if stack else Outcome(self.name, action, True)
        outcome.machines = machines
        if objection := self.consent.objection(machines):
            outcome.failed, outcome.reason = True, objection
        outcome.plan = {
            change: sorted(each["resource_name"] for each in listed)
            for change, listed in changes.items()
            if listed
        }
        return outcome
