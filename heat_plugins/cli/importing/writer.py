"""Resources as the text of a HOT template, which every YAML reader takes the same way."""

import os.path
import re
import urllib.parse
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import yaml

from heat_plugins.cli import output
from heat_plugins.cli.importing.draft import File, Link, OnlyWith, Parameter, Resource

#: The first version in which ``if`` can leave a value out.
VERSION = "2021-04-16"
#: What no version of YAML reads as a number or a date. PyYAML itself quotes "yes" and "null".
_PLAIN = re.compile(r"[^\W\d].+|/.*|[0-9]+(\.[0-9]+){3}(/[0-9]+)?")


class _Inline(dict[str, Any]):
    """A function call, which reads best on one line."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def text(self, value: str) -> yaml.Node:
        style = None if _PLAIN.fullmatch(value) else '"'
        # YAML has more line breaks than \n, and a block that keeps blank lines has no clear end.
        if not value.replace("\n", "").isprintable() or value == "\n" or value.endswith("\n\n"):
            style = '"'
        elif "\n" in value:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", value, style)

    def inline(self, value: _Inline) -> yaml.Node:
        return self.represent_mapping("tag:yaml.org,2002:map", value, flow_style=True)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(_Inline, _Dumper.inline)


def dump(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def template(description: str, resources: Sequence[Resource], directory: Path | None) -> str:
    """``directory`` is where it will be saved, if that is known, to name files from there."""
    names = {resource.name for resource in resources}
    parameters = list(dict.fromkeys(each for r in resources for each in r.parameters()))
    sections = [dump({"heat_template_version": VERSION}), dump({"description": description})]
    if parameters:
        sections += [dump({key: value}) for key, value in declarations(parameters).items()]
    entries = "\n".join(entry(resource, names, directory) for resource in resources)
    return "\n".join([*sections, f"resources:\n{entries}" if entries else "resources: {}\n"])


def declarations(parameters: Sequence[Parameter]) -> dict[str, Any]:
    declared = {
        each.name: {"type": "json" if each.path else "string", "description": each.description}
        | {"default": _nothing(each)}
        | ({"hidden": True} if each.hidden else {})
        for each in parameters
    }
    conditions = {
        _given(each): _Inline({"not": {"equals": [{"get_param": each.name}, _nothing(each)]}})
        for each in parameters
    }
    return {"parameters": declared, "conditions": conditions}


def _nothing(parameter: Parameter) -> Any:
    return {} if parameter.path else ""


def entry(resource: Resource, neighbours: Container[str], directory: Path | None) -> str:
    def spelled(value: Any) -> Any:
        match value:
            case dict():
                return {key: spelled(item) for key, item in value.items()}
            case list():
                return [spelled(item) for item in value]
            case Link(target, literal):
                return _Inline(get_resource=target) if target in neighbours else literal
            case File(path):
                near = os.path.relpath(path, directory.resolve()) if directory else path
                return _Inline(get_file=urllib.parse.quote(os.fsencode(near)))
            case OnlyWith(parameter, literal):
                return _Inline({"if": [_given(parameter), literal, None]})
            case Parameter(essential=True):
                return _Inline(get_param=[value.name, *value.path] if value.path else value.name)
            case Parameter():
                # An empty password must not replace the one that MAAS has.
                # The null is spelled out, as Heat 22 breaks on an `if` with two arguments.
                return _Inline({"if": [_given(value), {"get_param": value.name}, None]})
        return value

    definition: dict[str, Any] = {"type": resource.kind.TYPE_NAME}
    if resource.external_id:
        definition["external_id"] = resource.external_id
    if resource.retained:
        definition["deletion_policy"] = "Retain"
    if needed := [_given(each) for each in resource.parameters() if each.essential]:
        definition["condition"] = _Inline({"and": needed}) if needed[1:] else needed[0]
        # An update that forgets the parameter removes the resource.
        definition["deletion_policy"] = "Retain"
    definition["properties"] = spelled(resource.properties)
    body = dump({"resources": {resource.name: definition}}).partition("\n")[2]
    return f"  # {output.one_line(resource.comment)}\n{body}" if resource.comment else body


def _given(parameter: Parameter) -> str:
    return f"has_{parameter.name}"
