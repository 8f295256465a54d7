"""Heat's software configs, as a template gives them to each member."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Config:
    #: How errors call it, such as "software_configs[0]".
    label: str
    #: Its group, config, options, inputs and outputs.
    body: Mapping[str, Any]
    #: They may hold placeholders.
    input_values: Mapping[str, Any]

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
