"""A stack on the sandbox's Heat, driven through its HTTP API."""

import os
import time

from heatclient import exc
from keystoneauth1 import exceptions as keystone_exceptions

from heat_plugins.core.protocol import STATUS_KEY

REAL_MAAS = bool(os.environ.get("HEAT_PLUGINS_WIPE_MAAS"))
# One operation may erase and install in turn, and MAAS allows an hour for an install alone.
TIMEOUT = 4 * 3600 if REAL_MAAS else 300


def wait_for(condition, what, timeout=TIMEOUT):
    """Return the first true value that ``condition()`` gives."""
    deadline = time.monotonic() + timeout
    pause = 0.2
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.1, 5 if REAL_MAAS else 1)
    return value


class Stack:
    """Each operation waits for its end, and returns the stack's status reason.

    It must end COMPLETE; or FAILED, given ``fails=True``. With ``wait=False`` it returns at once,
    and ``wait()`` does the rest later. Further arguments are those of Heat's API: ``parameters``,
    ``environment``, ``files``, ``timeout_mins``, ``disable_rollback``, ``converge`` and so on.
    """

    def __init__(self, heat, name, template, **fields):
        self.heat = heat
        self.name = name
        self.template = template
        self._fields = {k: v for k, v in fields.items() if k != "adopt_stack_data"}
        self.id = heat.stacks.create(stack_name=name, template=template, **fields)["stack"]["id"]
        self.path = f"{name}/{self.id}"
        self._action = "ADOPT" if "adopt_stack_data" in fields else "CREATE"
        self._event_before = None

    def update(self, template=None, *, converge=False, fails=False, wait=True, **fields):
        """Whatever is left out is sent as it was the last time."""
        template = self.template if template is None else template
        fields = {**self._fields, **fields}

        def request(path):
            self.heat.stacks.update(path, template=template, converge=converge, **fields)
            self.template, self._fields = template, fields

        return self._operate("UPDATE", request, fails, wait)

    def delete(self, *, fails=False, wait=True):
        return self._operate("DELETE", self.heat.stacks.delete, fails, wait)

    def check(self, *, fails=False, wait=True):
        return self._operate("CHECK", self.heat.actions.check, fails, wait)

    def suspend(self, *, fails=False, wait=True):
        return self._operate("SUSPEND", self.heat.actions.suspend, fails, wait)

    def resume(self, *, fails=False, wait=True):
        return self._operate("RESUME", self.heat.actions.resume, fails, wait)

    def cancel(self, *, rollback=False):
        """Cancel the operation in progress, without waiting."""
        actions = self.heat.actions
        (actions.cancel_update if rollback else actions.cancel_without_rollback)(self.path)

    def abandon(self):
        """Return what ``adopt_stack_data`` takes, once the stack is gone."""
        data = self.heat.stacks.abandon(self.path)
        wait_for(lambda: self.status == "DELETE_COMPLETE", f"{self.name} to be abandoned")
        return data

    def mark_unhealthy(self, resource, reason="marked by a test"):
        self.heat.resources.mark_unhealthy(self.path, resource, True, reason)

    def signal(self, resource, data=None):
        self.heat.resources.signal(self.path, resource, data)

    def wait_for_request(self, resource):
        """Wait for the end of the resource's last request, and return it as the metadata has it."""

        def ended():
            request = self.heat.resources.metadata(self.path, resource)[STATUS_KEY]["request"]
            return request if request["result"] != "running" else None

        return wait_for(ended, f"the request of {resource} to end")

    def refusal(self, template=None, **fields):
        """Assert that the update is refused at validation, and return the message."""
        try:
            self.update(template, wait=False, **fields)
        except exc.HTTPBadRequest as error:
            return error.error["error"]["message"]
        raise AssertionError("Heat accepted the update")

    def wait(self, status=None, *, fails=False, timeout=TIMEOUT):
        """Wait for the end of the last operation, which must be ``status``. Return its reason."""
        status = status or f"{self._action}_{'FAILED' if fails else 'COMPLETE'}"
        ended = self.settle(timeout, through_rollback=status.startswith("ROLLBACK"))
        if ended.stack_status != status:
            raise AssertionError(
                f"{self.name} is {ended.stack_status}, not {status}: {ended.stack_status_reason}"
            )
        return ended.stack_status_reason

    def settle(self, timeout=TIMEOUT, *, through_rollback=False):
        """Wait for the end of the last operation, whatever it is. Return Heat's record."""
        action = "ROLLBACK" if through_rollback else self._action

        def ended():
            # Just after a request the stack still shows how the operation before it ended. So
            # the end must also be the stack's latest event, and that event must be a new one.
            try:
                stack = self.show()
                if stack.stack_status == "DELETE_COMPLETE":
                    return stack
                if stack.status == "IN_PROGRESS":
                    return None
                event = self._latest_event()
            except keystone_exceptions.ConnectionError:
                return None
            if event is None or event.id == self._event_before:
                return None
            if event.resource_status != stack.stack_status:
                return None
            return stack if stack.action == action or stack.status == "COMPLETE" else None

        return wait_for(ended, self._progress, timeout)

    def wait_for_resource(self, name, status, timeout=TIMEOUT):
        wait_for(
            lambda: self.statuses().get(name) == status, lambda: self._progress(status), timeout
        )

    def show(self):
        return self.heat.stacks.get(self.path, resolve_outputs=False)

    @property
    def status(self):
        return self.show().stack_status

    @property
    def reason(self):
        return self.show().stack_status_reason

    def outputs(self):
        """Every output's value. An output that Heat cannot resolve fails the test."""
        outputs = self.heat.stacks.get(self.path).outputs
        if broken := [output for output in outputs if output.get("output_error")]:
            raise AssertionError(f"outputs of {self.name} have errors: {broken}")
        return {output["output_key"]: output["output_value"] for output in outputs}

    def events(self, resource=None, **filters):
        """Oldest first, with ``resource_name``, ``resource_status``, ``resource_status_reason``."""
        return self.heat.events.list(self.path, resource, sort_dir="asc", **filters)

    def resource(self, name):
        """Heat's record, with ``physical_resource_id``, ``resource_status`` and ``attributes``."""
        return self.heat.resources.get(self.path, name)

    def resources(self, **filters):
        return self.heat.resources.list(self.path, **filters)

    def statuses(self):
        return {each.resource_name: each.resource_status for each in self.resources()}

    def physical_id(self, name):
        return next(r.physical_resource_id for r in self.resources() if r.resource_name == name)

    def _operate(self, action, request, fails, wait):
        before = self._latest_event()
        request(self.path)
        self._action, self._event_before = action, before and before.id
        return self.wait(fails=fails) if wait else None

    def _latest_event(self):
        """The latest event about the stack itself."""
        try:
            events = self.heat.events.list(
                self.path, resource_type="OS::Heat::Stack", sort_dir="desc"
            )
        except exc.HTTPNotFound:
            return None
        return next((event for event in events if event.physical_resource_id == self.id), None)

    def _progress(self, goal="its end"):
        return f"{self.name} to reach {goal}; it is {self.status}, with {self.statuses()}"
