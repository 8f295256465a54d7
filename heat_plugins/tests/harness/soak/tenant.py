"""One stack of the soak: a Deployment or a group, on its own or in one of Heat's containers."""

import dataclasses

from heat_plugins.tests.harness.deployment.agents import script
from heat_plugins.tests.harness.deployment.base import group
from heat_plugins.tests.harness.deployment.containers import WRAPPERS, scaling_group
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.soak.oracle import Forecast, Oracle
from heat_plugins.tests.harness.stack import hot

SCALING = "AutoScalingGroup"
#: The user data of a template whose parameter is left out.
DEFAULT_TEXT = "z"


@dataclasses.dataclass
class Tenant:
    heat: object
    oracle: Oracle
    make: object
    fixed: dict
    #: A key of WRAPPERS, or None.
    container: str | None
    deleting: bool = False
    #: Something other than an update has changed it since the last one.
    edited: bool = False
    #: A machine was released by hand, which an update with the same template does not notice.
    drifted: bool = False
    #: For the last update or delete, unless a machine was edited by hand since.
    forecast: Forecast | None = None
    snapshot: str | None = None
    #: The surroundings as a request found them, until somebody does anything else to the stack.
    untouched: list | None = None

    @property
    def stack(self):
        return self.oracle.stack

    @property
    def stacks(self):
        """The stack, and every stack inside it."""
        found = [self.stack]
        for stack in found:
            for each in {it.name: it for it in stack.resources}.values():
                query = "SELECT 1 FROM stack WHERE id = ? AND deleted_at IS NULL"
                if self.heat.database.rows(query, each.id):
                    found.append(stack.nested(each.name))
        return found

    @property
    def holders(self):
        """The stacks that have our resource, which is named box."""
        return [stack for stack in self.stacks if "box" in {it.name for it in stack.resources}]

    @property
    def is_at_rest(self):
        states = [it.status for stack in self.stacks for it in (stack, *stack.resources)]
        return not any(state.endswith("IN_PROGRESS") for state in states)

    def surroundings(self):
        """All that Heat has of the stacks, and of their resources other than ours."""
        stack = "SELECT action, status, raw_template_id, updated_at FROM stack WHERE id = ?"
        others = (
            "SELECT id, action, status, nova_instance, updated_at FROM resource"
            " WHERE stack_id = ? AND name != 'box' ORDER BY id"
        )
        rows = self.heat.database.rows
        return [rows(query, it.id) for it in self.stacks for query in (stack, others)]

    def inputs(self, wish):
        """Enter the wish, and return the arguments of a create or an update."""
        self.oracle.wishes.append(dataclasses.replace(wish, sent=self.heat.now()))
        inner = self._inner(wish)
        inputs = WRAPPERS[self.container](inner) if self.container else {"template": inner}
        resources = inputs["template"]["resources"]
        if self.container == SCALING:
            resources |= scaling_group({})["resources"] | resources
        if wish.sibling_fails_after is not None:
            resources["sibling"] = probe(seconds=wish.sibling_fails_after, error="no")
        inputs["template"]["description"] = str(len(self.oracle.wishes) - 1)
        text = wish.properties["user_data"]
        given = {"text": text} if isinstance(text, str) and not wish.forgetful else {}
        return {"files": {}, "environment": {"parameter_defaults": given}} | inputs

    def _inner(self, wish):
        properties = self.fixed | wish.properties
        if isinstance(properties["user_data"], str):
            properties["user_data"] = {"get_param": "text"}
        address = {
            "get_attr": ["box", "first_addresses" if self.make is group else "first_address"]
        }
        resources = self.make(**properties)["resources"] | {
            "settings": {"type": "OS::Heat::Value", "properties": {"value": {"count": 1}}},
            # Heat makes it anew whenever the address changes, as it would a server.
            "user": {
                "type": "OS::Heat::TestResource",
                "properties": {
                    "value": {"str_replace": {"template": "at X", "params": {"X": address}}},
                    "update_replace": True,
                },
            },
        }
        if "software_configs" in self.fixed:
            resources |= {"app": script("app"), "drain": script("drain")}
        return hot(resources, parameters={"text": {"type": "string", "default": DEFAULT_TEXT}})
