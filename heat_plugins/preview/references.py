"""Which of a resource's properties cannot be known until the update has run."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from heat.engine import function

from heat_plugins.core.fleet.wiping import Outlook


@dataclasses.dataclass
class Unknowns:
    """For one stack, filled in as its resources are planned in order."""

    #: The way down to the stack, as in "outer/".
    path: str = ""
    #: By parameter, or by property of a group's member: the reference in a parent that causes it.
    parameters: Mapping[str, str] = dataclasses.field(default_factory=dict)
    properties: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: Names of the resources that get a new id.
    made: set[str] = dataclasses.field(default_factory=set)
    #: For each resource that changes, what becomes of each of its attributes.
    changed: dict[str, Callable[[str], Outlook]] = dataclasses.field(default_factory=dict)

    def only_grows(self, snippet: Any) -> bool:
        """Whether it is a plain reference to a list of machines that loses none."""
        if not (isinstance(snippet, function.Function) and snippet.fn_name == "get_attr"):
            return False
        name, *rest = function.resolve(snippet.args)
        outlook = None if name in self.made else self.changed.get(name)
        # by_tag is a map of such lists.
        is_list = bool(rest) and len(rest) == (2 if rest[0] == "by_tag" else 1)
        return bool(outlook and is_list and outlook(rest[0]) is Outlook.GROWING)

    def among(self, snippets: Any) -> dict[str, str]:
        """By property, the first reference in it whose value is not known."""
        if not isinstance(snippets, Mapping):
            return {}
        found = {name: next(self.references(snippet), None) for name, snippet in snippets.items()}
        return {name: cause for name, cause in found.items() if cause}

    def references(self, snippet: Any) -> Iterator[str]:
        if isinstance(snippet, function.Macro):
            yield from self.references(snippet.parsed)
        elif isinstance(snippet, function.Function):
            yield from self.references(snippet.args)
            if cause := self._cause(snippet):
                yield cause
        elif isinstance(snippet, Mapping | list):
            for item in snippet.values() if isinstance(snippet, Mapping) else snippet:
                yield from self.references(item)

    def _cause(self, call: Any) -> str | None:
        if call.fn_name not in ("get_param", "get_resource", "get_attr", "Ref", "Fn::GetAtt"):
            return None
        args = function.resolve(call.args)
        name, *rest = args if isinstance(args, list) else [args]
        if call.fn_name in ("get_param", "Ref") and name in self.parameters:
            return self.parameters[name]
        outlook = self.changed.get(name)
        changing = name in self.made or (outlook and rest and outlook(rest[0]) is not Outlook.SAME)
        # With no attribute named, get_attr gives them all.
        changing = changing or (outlook and not rest and call.fn_name == "get_attr")
        if call.fn_name != "get_param" and changing:
            return self.path + ".".join(map(str, [name, *rest]))
        return None
