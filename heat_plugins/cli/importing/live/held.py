"""The objects that stacks hold, as Heat tells it. Many kinds have no room for a mark in MAAS."""

import functools
from typing import Any

from heat_plugins.cli.fleet import orphans
from heat_plugins.client import api
from heat_plugins.core import marks
from heat_plugins.core.ownership import IfExists
from heat_plugins.maas.api.models import Machine


class Holders:
    """Without a Heat to ask, every mark counts as a living stack's."""

    def __init__(self, heat: api.Heat | None = None, region: str | None = None) -> None:
        #: The holder, by a resource's type name and physical id.
        self.by_id = _by_stacks(heat, region) if heat else {}
        self._heat = heat
        self._is_gone = functools.cache(lambda stack_id: heat and not heat.find(stack_id))

    def of_mark(self, mark: str | None) -> str | None:
        """A stack that the caller cannot see counts as gone, as the engine refuses its objects."""
        return marks.describe(mark) if mark and not self._is_gone(marks.stack_of(mark)) else None

    @functools.cached_property
    def _judge(self) -> orphans.Judge | None:
        return orphans.Judge(self._heat) if self._heat else None

    def has_lost(self, machine: Machine) -> bool:
        """Whether this Heat deployed the machine, and is known to hold it no longer."""
        return self._judge is not None and self._judge.judge(machine).releasable


def _by_stacks(heat: api.Heat, region: str | None) -> dict[tuple[str, str], str]:
    """Of the stacks that the caller can see. A resource that only adopts holds nothing."""
    holders = {}
    for stack in heat.get("/stacks", "stacks", show_nested=True):
        path = api.path_of(stack)
        rows = [
            row
            for row in heat.get(f"{path}/resources", "resources")
            if row["resource_type"].startswith("OS::MAAS::") and row["physical_resource_id"]
        ]
        if not rows:
            continue
        definitions = heat.get(f"{path}/template").get("resources") or {}
        parameters = (heat.show(path) or {}).get("parameters") or {}
        for row in rows:
            definition = definitions.get(row["resource_name"]) or {}
            its_region, if_exists = (
                _value(definition, name, parameters) for name in ("region", "if_exists")
            )
            reads_only = "external_id" in definition or if_exists == IfExists.ADOPT
            if (its_region or None) == region and not reads_only:
                holder = f"resource {row['resource_name']} of stack {stack['stack_name']}"
                holders[row["resource_type"], row["physical_resource_id"]] = holder
    return holders


def _value(definition: dict[str, Any], name: str, parameters: dict[str, Any]) -> Any:
    """Heat's API has a resource's properties only as the template spells them."""
    value = (definition.get("properties") or {}).get(name)
    if isinstance(value, dict) and isinstance(value.get("get_param"), str):
        return parameters.get(value["get_param"])
    return value
