"""Reading the software configs that a template names from Heat."""

import re
from collections.abc import Mapping
from typing import Any

from heat.engine import function
from oslo_utils import uuidutils

from heat_plugins.core import nulls
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.properties import Properties
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.user_data import CONFIG_ID
from heat_plugins.deployment.resources import software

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


def read(resource: Any, label: str, entry: Mapping[str, Any]) -> Config:
    if (found := find(resource, entry["config"])) is None:
        cause = "there is no such software config; give it {get_resource: <the config>}"
        raise InvalidProperty(f"{label}.config", cause)
    if found["group"] in _SILENT:
        cause = "the software config needs a group that Heat's agent runs, such as script"
        raise InvalidProperty(f"{label}.config", cause)
    body = {key: found[key] for key in ("group", "config", "options", "inputs", "outputs")}
    # Heat names a config for its stack and resource, with a suffix that each edit changes.
    name = re.sub(r"-[a-z0-9]{12}$", "", found["name"] or "")
    return Config(label, body, entry["input_values"] or {}, name, entry.get("run") == "ONCE")


def with_config(resource: Any, props: Properties) -> Properties:
    """The same properties, with a software config's text in place of its id."""
    if found := software.find(resource, props.get("user_data")):
        return props | {"user_data": found["config"] or "", CONFIG_ID: props["user_data"]}
    return props
