"""A resource type that does nothing but take time and note what the engine calls."""

from heat.common import exception
from heat.engine import properties, resource

from heat_plugins.core import clock

TYPE = "Test::Probe"


def probe(depends_on=(), **values):
    return {"type": TYPE, "properties": values, "depends_on": list(depends_on)}


def probe_type(calls):
    """A new class, which appends (time, resource name, method, physical id) to ``calls``."""

    class Probe(resource.Resource):
        properties_schema = {
            "seconds": properties.Schema("Number", default=0, update_allowed=True),
            "value": properties.Schema("String", default="", update_allowed=True),
            "fixed": properties.Schema("String", default=""),
            "error": properties.Schema("String", default="", update_allowed=True),
        }

        def note(self, method):
            calls.append((clock.now(), self.name, method, self.resource_id))

        def begin(self, method, values):
            self.note(method)
            return clock.now() + values["seconds"], values["error"]

        def poll(self, method, end, error):
            self.note(method)
            if clock.now() < end:
                return False
            if error == "in error":
                raise exception.ResourceInError(resource_status="ERROR")
            if error:
                raise ValueError(error)
            return True

        def handle_create(self):
            self.resource_id_set(f"{self.name}-{self.id}")
            self.data_set("value", self.properties["value"], redact=True)
            return self.begin("create", self.properties)

        def check_create_complete(self, state):
            return self.poll("poll", *state)

        def handle_update(self, definition, template_diff, property_diff):
            return self.begin("update", definition.properties(self.properties_schema, self.context))

        def check_update_complete(self, state):
            return self.poll("poll", *state)

        def handle_delete(self):
            self.note("delete")

        def handle_check(self):
            self.note("check")

        def handle_suspend(self):
            self.note("suspend")

        def handle_resume(self):
            self.note("resume")

        def handle_signal(self, details):
            self.note(f"signal {details} as {self.context.to_policy_values()['roles']}")

        def handle_create_cancel(self, state):
            self.note("cancel")

        def handle_preempt(self):
            self.note("preempt")

        def get_live_resource_data(self):
            self.note("look")
            return {"value": "drifted"}

        def _show_resource(self):
            return {"value": self.properties["value"]}

    return Probe
