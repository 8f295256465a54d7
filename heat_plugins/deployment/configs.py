"""Heat's software configs, as a template gives them to each member."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from heat.engine import function
from oslo_utils import uuidutils

from heat_plugins.core import nulls
from heat_plugins.core.errors import InvalidProperty, PluginError

#: Heat's agents answer for no config of these groups.
_SILENT = (None, "", "Heat::Ungrouped", "os-apply-config")
_STOCK = [f"OS::Heat::{a}Deployment{b}" for a in ("Software", "Structured") for b in ("", "Group")]


def find(resource: Any, reference: str | None) -> dict[str, Any] | None:
    """The software config with this id, if the stack's user can see one."""
    heat = resource.rpc_client()
    if uuidutils.is_uuid_like(reference):
        with heat.ignore_error_by_name("NotFound"):
            return heat.show_software_config(resource.context, reference)
    return None


@dataclasses.dataclass(frozen=True)
class Config:
    #: How errors call it, such as "software_configs[0]".
    label: str
    #: Its group, config, options, inputs and outputs.
    body: Mapping[str, Any]
    #: They may hold placeholders.
    input_values: Mapping[str, Any]

    @classmethod
    def read(cls, resource: Any, label: str, entry: Mapping[str, Any]) -> "Config":
        if (found := find(resource, entry["config"])) is None:
            cause = "there is no such software config; give it {get_resource: <the config>}"
            raise InvalidProperty(f"{label}.config", cause)
        if found["group"] in _SILENT:
            cause = "the software config needs a group that Heat's agent runs, such as script"
            raise InvalidProperty(f"{label}.config", cause)
        body = {key: found[key] for key in ("group", "config", "options", "inputs", "outputs")}
        return cls(label, body, entry["input_values"] or {})

    def deployment(self, run: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """As the agent reads it. The agent runs each id once."""
        declared = {each["name"]: each for each in self.body["inputs"] or ()}
        values = {name: each.get("default") for name, each in declared.items()} | dict(values)
        inputs = [
            {"type": "Json" if isinstance(value, dict | list) else "String"}
            | declared.get(name, {})
            | {"name": name, "value": value}
            for name, value in values.items()
        ]
        return {**self.body, "id": run, "name": self.label, "inputs": inputs}


def refuse_stock_deployments(resource: Any) -> None:
    """Heat's own deployment would wait for ever, as nothing delivers it to the machine."""
    stack = resource.stack
    for name in stack.defn.enabled_rsrc_names():
        if stack.defn.resource_definition(name).resource_type not in _STOCK:
            continue
        given = nulls.given(stack[name].properties)
        targets = function.dependencies([given.get("server"), given.get("servers")])
        waits = stack[name].properties["signal_transport"] != "NO_SIGNAL"
        if waits and any(target.name == resource.name for target in targets):
            raise PluginError(
                f"{name} names it as its server, and would wait for ever; list the config in "
                "software_configs, or aim the deployment at an OS::Heat::DeployedServer"
            )
