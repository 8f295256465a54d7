"""Uploaded templates, environments and sheets as the body of a create or an update."""

import collections
import dataclasses
import json
import posixpath
from collections.abc import Mapping
from typing import Any

from heat_plugins.client import inputs
from heat_plugins.core.errors import PluginError

_PRESENT_TEMPLATE = "the stack's template"


@dataclasses.dataclass(frozen=True)
class Uploads:
    #: Each is a key of ``contents``.
    template: str | None
    environment: str | None
    contents: Mapping[str, bytes]

    def body(self, template: dict[str, Any], files: Mapping[str, str]) -> dict[str, Any]:
        """``template`` and ``files`` are the stack's, and stand in for what was not uploaded."""
        by_last_name = collections.defaultdict[str, list[str]](list)
        for name in files:
            by_last_name[posixpath.basename(name)].append(name)
        stored = {last: names[0] for last, names in by_last_name.items() if len(names) == 1}
        contents = {last: files[name].encode() for last, name in stored.items()}
        contents[_PRESENT_TEMPLATE] = json.dumps({inputs.VERSION_KEYS[0]: ""}).encode()
        body = inputs.gather_uploads(
            self.template or _PRESENT_TEMPLATE,
            [self.environment] if self.environment else [],
            {},
            contents | dict(self.contents),
        )
        if not self.template:
            body["template"] = template
        used = {self.template, self.environment, *map(posixpath.basename, body["files"])}
        for name in sorted(self.contents.keys() - used):
            if self.template or name not in by_last_name:
                raise PluginError(f"the template names no file {name}")
            if name not in stored:
                raise PluginError(f"the stack has several files {name}; upload the template too")
            body["files"][stored[name]] = inputs.as_text(self.contents[name])
        return body


def with_parameters(body: dict[str, Any], values: Mapping[str, str]) -> dict[str, Any]:
    """An environment that is sent as a file would win over them, so they are taken out of it."""
    files = dict(body["files"])
    for name in body.get("environment_files", ()):
        environment = json.loads(files[name])
        given = environment.get("parameters", {})
        environment["parameters"] = {key: given[key] for key in given if key not in values}
        files[name] = json.dumps(environment)
    return body | {"files": files, "parameters": dict(values)}
