"""A stack in the in-process engine: what a user can do to it and see of it."""

import dataclasses
import json

import mock
from heat.common import crypt, environment_format, exception, template_format

from heat_plugins.client.plan import Plan
from heat_plugins.core.protocol import REQUEST_FILE, STATUS_KEY
from heat_plugins.preview import admission
from heat_plugins.tests.harness.timeline import DAY


def hot(resources, outputs=None, parameters=None):
    """A template. ``outputs`` maps each name straight to its value."""
    return {
        "heat_template_version": "2021-04-16",
        "parameters": parameters or {},
        "resources": resources,
        "outputs": {name: {"value": value} for name, value in (outputs or {}).items()},
    }


def definition(template, parameters=None, environment=None, files=None):
    """What Heat's API hands to the engine. Each document is YAML text or a dictionary."""

    def text(document):
        return document if isinstance(document, str) else json.dumps(document)

    params = environment_format.parse(text(environment)) if environment else {}
    environment_format.default_for_missing(params)
    params["parameters"].update(parameters or {})
    return {
        "template": template_format.parse(text(template)),
        "params": params,
        "files": {name: text(content) for name, content in (files or {}).items()},
    }


def arguments(timeout=None, rollback=None, **others):
    disable_rollback = None if rollback is None else not rollback
    given = {"timeout_mins": timeout, "disable_rollback": disable_rollback, **others}
    return {name: value for name, value in given.items() if value is not None}


@dataclasses.dataclass(frozen=True)
class Event:
    resource: str
    status: str
    reason: str


@dataclasses.dataclass(frozen=True)
class Resource:
    """A resource as the database had it when it was asked for."""

    name: str
    status: str
    reason: str
    #: The physical id, which ``get_resource`` gives.
    id: str | None
    uuid: str
    #: Whether an engine, living or dead, holds it.
    locked: bool
    data: dict


class Stack:
    """Each action runs to its end, or only starts with ``wait=False``, and returns the stack.

    An action that ends in FAILED raises nothing. One that Heat refuses raises Heat's exception.
    """

    def __init__(self, heat, identity, user, inputs=None):
        self._heat = heat
        self._identity = identity
        self._inputs = inputs or {}
        self.user = user
        #: What validation said of the last update or delete that was insisted on.
        self.refusal = None
        self.id = identity["stack_id"]
        self.name = identity["stack_name"]

    def __repr__(self):
        return f"<stack {self.name} {self.status}: {self.reason}>"

    def call(self, method, user=None, **arguments):
        """Any method of EngineService that takes a ``stack_identity``."""
        return self._heat.call(
            method, user=user or self.user, stack_identity=self._identity, **arguments
        )

    def wait(self, limit=DAY):
        """Run until the stack is no longer in progress, or no engine is working on anything."""
        self._heat.run_until(lambda: not self.in_progress or self._heat.timeline.idle, limit)
        return self

    def _act(self, method, wait, user, **arguments):
        self.call(method, user, **arguments)
        return self.wait() if wait else self

    def _merged(self, template, inputs):
        return self._inputs | inputs | ({} if template is None else {"template": template})

    def update(
        self,
        template=None,
        *,
        converge=False,
        timeout=None,
        rollback=None,
        wait=True,
        user=None,
        insist=False,
        **inputs,
    ):
        """The template, ``parameters``, ``environment`` and ``files`` default to the last given.

        With ``insist``, an update that is refused at validation is sent again with no time for its
        plan, so that the resources must refuse it themselves.
        """
        inputs = self._merged(template, inputs)
        args = arguments(timeout, rollback, converge=converge)
        self._admitted("update_stack", user, insist, lambda: {"args": args, **definition(**inputs)})
        self._inputs = inputs
        return self.wait() if wait else self

    def dry_run(self, template=None, *, user=None, **inputs):
        """Resource names under added, deleted, replaced, unchanged and updated."""
        wanted = definition(**self._merged(template, inputs))
        changes = self.call("preview_update_stack", user, args={}, **wanted)
        return {
            change: sorted(each["resource_name"] for each in resources)
            for change, resources in changes.items()
        }

    def plan(self, template=None, *, user=None, **inputs):
        """The plan in the reply to a dry run that any client could send."""
        wanted = definition(**self._merged(template, inputs))
        changes = self.call("preview_update_stack", user, args={}, **wanted)
        return Plan.of(each["metadata"] for listed in changes.values() for each in listed)

    def plan_delete(self):
        carrier = hot({"carrier": {"type": "OS::Heat::None"}})
        return self.plan(carrier, files={REQUEST_FILE: "delete"}, parameters={}, environment={})

    def _admitted(self, method, user, insist, arguments):
        self.refusal = None
        try:
            self.call(method, user, **arguments())
        except exception.StackValidationFailed as error:
            if not insist:
                raise
            self.refusal = str(error)
            with mock.patch.object(admission, "PATIENCE", 0):
                self.call(method, user, **arguments())

    def delete(self, *, wait=True, user=None, insist=False):
        self._admitted("delete_stack", user, insist, dict)
        return self.wait() if wait else self

    def check(self, *, wait=True, user=None):
        return self._act("stack_check", wait, user)

    def suspend(self, *, wait=True, user=None):
        return self._act("stack_suspend", wait, user)

    def resume(self, *, wait=True, user=None):
        return self._act("stack_resume", wait, user)

    def cancel(self, *, rollback=False, wait=True, user=None):
        return self._act("stack_cancel_update", wait, user, cancel_with_rollback=rollback)

    def mark_unhealthy(self, name, reason=None, *, unhealthy=True, user=None):
        self.call(
            "resource_mark_unhealthy",
            user,
            resource_name=name,
            mark_unhealthy=unhealthy,
            resource_status_reason=reason,
        )
        return self

    def request(self, name):
        """The resource's last request, as its metadata tells of it."""
        shown = self.call("describe_stack_resource", resource_name=name, with_attr=False)
        return shown["metadata"].get(STATUS_KEY, {}).get("request")

    def ask(self, name, action, *machines, **details):
        """Send a request, run until the engine has nothing to do, and return its result."""
        named = {"machines": list(machines)} if machines else {}
        self.signal(name, {"action": action, **named, **details})
        self._heat.settle()
        return self.request(name)

    def signal(self, name, details=None, *, user=None):
        self.call("resource_signal", user, resource_name=name, details=details)
        return self

    def abandon(self, *, wait=True, user=None):
        """Returns the data that ``Heat.create(adopt=...)`` takes."""
        data = self.call("abandon_stack", user)
        if wait:
            self.wait()
        return data

    def _state(self):
        query = "SELECT action, status, status_reason FROM stack WHERE id = ?"
        rows = self._heat.database.rows(query, self.id)
        return rows[0] if rows else ("DELETE", "COMPLETE", "")

    @property
    def status(self):
        """Such as CREATE_COMPLETE."""
        return "_".join(self._state()[:2])

    @property
    def reason(self):
        return self._state()[2]

    @property
    def in_progress(self):
        return self._state()[1] == "IN_PROGRESS"

    @property
    def outputs(self):
        """Each output's value. An output that cannot be resolved fails the test."""
        outputs = self.call("show_stack")[0].get("outputs", [])
        errors = [each for each in outputs if each.get("output_error")]
        assert not errors, errors
        return {each["output_key"]: each["output_value"] for each in outputs}

    def attribute(self, name, attribute, *, user=None):
        """As ``resource show --with-attr`` gives it: None where resolving it fails."""
        shown = self.call(
            "describe_stack_resource", user, resource_name=name, with_attr=[attribute]
        )
        return shown["attributes"][attribute]

    @property
    def resources(self):
        """Oldest first. A resource and its replacement are both here while both exist."""
        rows = self._heat.database.rows(
            "SELECT id, name, action, status, status_reason, nova_instance, uuid, engine_id"
            " FROM resource WHERE stack_id = ? ORDER BY id",
            self.id,
        )
        return [
            Resource(name, f"{action}_{status}", why, physical, uuid, bool(engine), self._data(row))
            for row, name, action, status, why, physical, uuid, engine in rows
            if (action, status) != ("DELETE", "COMPLETE")
        ]

    def _data(self, row):
        query = "SELECT key, value, redact, decrypt_method FROM resource_data WHERE resource_id = ?"
        return {
            key: crypt.decrypt(method, value) if redacted else value
            for key, value, redacted, method in self._heat.database.rows(query, row)
        }

    def __getitem__(self, name):
        """The newest resource of this name."""
        return {each.name: each for each in self.resources}[name]

    def nested(self, name):
        """The stack behind a template resource or a group."""
        stack_id = self[name].id
        [(stack_name,)] = self._heat.database.rows("SELECT name FROM stack WHERE id = ?", stack_id)
        identity = self._identity | {"stack_id": stack_id, "stack_name": stack_name}
        return Stack(self._heat, identity, self.user)

    def events(self, name=None):
        """Oldest first: of one resource, or of all and of the stack itself."""
        rows = self._heat.database.rows(
            "SELECT resource_name, resource_action || '_' || resource_status,"
            " resource_status_reason FROM event WHERE stack_id = ? ORDER BY id",
            self.id,
        )
        return [Event(*row) for row in rows if name in (None, row[0])]

    def events_in_full(self):
        """As ``stack event show`` gives them, with the resource's properties."""
        uuids = self._heat.database.rows("SELECT uuid FROM event WHERE stack_id = ?", self.id)
        return self.call("list_events", filters={"uuid": [uuid for (uuid,) in uuids]})
