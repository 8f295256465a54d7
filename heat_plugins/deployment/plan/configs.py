"""Heat's software configs, as a template gives them to each member."""

import collections
import dataclasses
import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from heat_plugins.core.digests import digest
from heat_plugins.deployment.plan.placeholders import Digests, substitute


@dataclasses.dataclass(frozen=True)
class Config:
    #: How errors call it, such as "software_configs[0]".
    label: str
    #: Its group, config, options, inputs and outputs.
    body: Mapping[str, Any]
    #: They may hold placeholders.
    input_values: Mapping[str, Any]
    #: Unlike its id, this outlasts an edit of the config.
    name: str = ""
    #: A reboot does not run it again.
    once: bool = False

    @property
    def identity(self) -> str:
        """While this stays the same, each run after the first is an UPDATE and not a CREATE."""
        inputs = (each for each in self.body["inputs"] or () if each.get("replace_on_change"))
        values = [self.input_values.get(each["name"], each.get("default")) for each in inputs]
        return digest([self.name, json.dumps(values, sort_keys=True)])

    @functools.cached_property
    def _inputs_as_text(self) -> str:
        return json.dumps(self.input_values)

    @functools.cached_property
    def digests(self) -> Digests:
        """Of its body and its input values, in which false differs from nothing."""

        def work_out(names: dict[str, str]) -> str:
            filled = substitute(dict(self.input_values), names)
            return digest(json.dumps([self.body, filled], sort_keys=True))

        return Digests(self._inputs_as_text, work_out)

    def mentions(self, placeholder: str) -> bool:
        return f"%{placeholder}%" in self._inputs_as_text

    @property
    def hooks(self) -> set[str]:
        """Those of the agent's hooks that it needs."""
        if self.body["group"] != "component":
            return {self.body["group"]}
        return {each["tool"] for each in self.body["config"]["configs"]}

    def has_work_for(self, action: str) -> bool:
        """The agent does not answer for a component that has no script for the action."""
        if self.body["group"] != "component":
            return True
        return any(action in each["actions"] for each in self.body["config"]["configs"])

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
        config = _with_inputs(self.body["config"], values)
        return {**self.body, "config": config, "id": run, "name": self.label, "inputs": inputs}


def _with_inputs(config: Any, values: Mapping[str, Any]) -> Any:
    """Resolve ``get_input``, as OS::Heat::StructuredDeployment does."""
    if isinstance(config, list):
        return [_with_inputs(item, values) for item in config]
    if not isinstance(config, dict):
        return config
    if len(config) == 1 and isinstance(name := config.get("get_input"), str):
        return values.get(name)
    return {key: _with_inputs(item, values) for key, item in config.items()}


def numbered(keys: Iterable[str]) -> list[str]:
    """Tell repeats apart: a, b, a-2."""
    seen: collections.Counter[str] = collections.Counter()
    distinct = []
    for key in keys:
        seen[key] += 1
        distinct.append(key if seen[key] == 1 else f"{key}-{seen[key]}")
    return distinct
