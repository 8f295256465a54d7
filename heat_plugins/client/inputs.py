"""A template with its environments, parameters and every file they name, as Heat takes them.

heatclient's ``template_utils`` does not fit. It names files by absolute URL, so a checkout in
another directory would be a change; it lets a template at a URL read local files; and it merges the
inside of a parameter's value, which Heat replaces whole.
"""

import base64
import contextlib
import json
import os.path
import urllib.parse
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from heatclient.common import environment_format

from heat_plugins.client import documents
from heat_plugins.client.api import Warn, ignore
from heat_plugins.core.errors import PluginError

VERSION_KEYS = ("heat_template_version", "HeatTemplateFormatVersion", "AWSTemplateFormatVersion")
STRATEGIES = environment_format.PARAMETER_MERGE_STRATEGIES
SECTIONS = {
    environment_format.PARAMETERS: dict,
    environment_format.PARAMETER_DEFAULTS: dict,
    environment_format.RESOURCE_REGISTRY: dict,
    STRATEGIES: dict,
    environment_format.ENCRYPTED_PARAM_NAMES: list,
    environment_format.EVENT_SINKS: list,
}


def gather(
    template: str, environments: Sequence[str], parameters: Mapping[str, str], warn: Warn = ignore
) -> dict[str, Any]:
    """The body of a create or an update, from paths and URLs."""
    bundle = _Bundle(documents.url_of(template), documents.read, warn)
    return _body(bundle, [documents.url_of(each) for each in environments], parameters)


def gather_uploads(
    template: str,
    environments: Sequence[str],
    parameters: Mapping[str, str],
    uploads: Mapping[str, bytes],
    warn: Warn = ignore,
) -> dict[str, Any]:
    """As ``gather``, for a server: every name is a key of ``uploads``, and nothing else is read.

    A browser sends no directories, so a file's last name is enough if only one file wants it.
    """
    wanted_as: dict[str, str] = {}

    def shown(url: str) -> str:
        return documents.shown(url).lstrip("/")

    def read(url: str) -> bytes:
        if not url.startswith("file:"):
            raise PluginError(f"{shown(url)} is not fetched; upload it as a file")
        path = shown(url)
        name = path if path in uploads else os.path.basename(path)
        if name not in uploads:
            raise PluginError(f"{path} was not uploaded")
        if (other := wanted_as.setdefault(name, path)) != path:
            raise PluginError(f"the upload {name} cannot be both {other} and {path}; rename one")
        return uploads[name]

    root, *others = (f"file:///{urllib.parse.quote(it)}" for it in (template, *environments))
    return _body(_Bundle(root, read, warn, shown), others, parameters)


def _body(
    bundle: "_Bundle", environments: Sequence[str], parameters: Mapping[str, str]
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "template": bundle.template(bundle.root, bundle.read(bundle.root)),
        "parameters": dict(sorted(parameters.items())),
    }
    loaded = [bundle.environment(each) for each in environments]
    for environment in loaded:
        for name in parameters:
            environment.get("parameters", {}).pop(name, None)
    if any(STRATEGIES in environment for environment in loaded):
        # Only Heat can apply these. It then shows the files, hidden parameters and all.
        named = {f"environment {n}": json.dumps(each) for n, each in enumerate(loaded, 1)}
        bundle.files |= named
        body["environment_files"] = list(named)
    else:
        body["environment"] = _merge(loaded)
    return body | {"files": dict(sorted(bundle.files.items()))}


def _merge(environments: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Entry by entry, as Heat does: the last that is not null wins."""
    merged: dict[str, Any] = {}
    for environment in environments:
        for section, entries in environment.items():
            if isinstance(entries, list):
                merged[section] = merged.get(section, []) + entries
            else:
                given = {name: value for name, value in entries.items() if value is not None}
                merged[section] = dict(sorted((entries | merged.get(section, {}) | given).items()))
    return dict(sorted(merged.items()))


class _Bundle:
    def __init__(
        self,
        root: str,
        read: Callable[[str], bytes],
        warn: Warn,
        shown: Callable[[str], str] = documents.shown,
    ) -> None:
        self.root, self.read, self._warn, self._shown = root, read, warn, shown
        self.files: dict[str, str] = {}
        self._directory = os.path.dirname(documents.shown(root))

    def template(self, url: str, content: bytes) -> dict[str, Any]:
        template = documents.parse(content, self._shown(url))
        if not any(key in template for key in VERSION_KEYS):
            raise PluginError(f"{self._shown(url)} has no heat_template_version")
        return self._with_files(template, url)

    def _with_files(self, value: Any, base: str) -> Any:
        if isinstance(value, list):
            return [self._with_files(each, base) for each in value]
        if not isinstance(value, dict):
            return value
        result = {}
        for key, entry in value.items():
            if key == "get_file" and isinstance(entry, str):
                result[key] = self._add(entry, base, is_template=False)
            elif documents.names_a_template(key, entry):
                result[key] = self._add(entry, base, is_template=True)
            else:
                result[key] = self._with_files(entry, base)
        if result.get("type") == "OS::Heat::ResourceChain":
            self._add_links(result.get("properties"), base)
        return result

    def _add_links(self, chain: Any, base: str) -> None:
        """A chain's ``resources`` is a list of types, any of which may be a template."""
        if isinstance(chain, dict) and isinstance(types := chain.get("resources"), list):
            chain["resources"] = [
                self._add(it, base, is_template=True)
                if documents.names_a_template("type", it)
                else it
                for it in types
            ]

    def _add(self, reference: str, base: str, *, is_template: bool) -> str:
        """Take in a file, and return the name that Heat will know it by."""
        url = urllib.parse.urljoin(base, reference)
        name = url
        if url.startswith("file:"):
            if not base.startswith("file:"):
                raise PluginError(
                    f"{documents.shown(base)} may not read the local file {reference}"
                )
            if not reference.startswith("file:"):
                # In a path, '#' and '?' are just characters.
                url = urllib.parse.urljoin(base, urllib.parse.quote(reference, safe="/%"))
            # Relative, so that the same checkout in another directory is no change.
            name = os.path.relpath(documents.shown(url), self._directory)
        if name not in self.files:
            self.files[name] = ""
            try:
                content = self.read(url)
            except PluginError as error:
                raise PluginError(f"{error} (named in {self._shown(base)})") from None
            if is_template or _is_template(content):
                self.files[name] = json.dumps(self.template(url, content))
            else:
                self.files[name] = as_text(content)
        return name

    def environment(self, url: str) -> dict[str, Any]:
        name = self._shown(url)
        environment: dict[str, Any] = {}
        for section, entries in documents.parse(self.read(url), name).items():
            if section not in SECTIONS:
                raise PluginError(f"{name}: {section!r} is not one of {', '.join(SECTIONS)}")
            if entries is not None and not isinstance(entries, SECTIONS[section]):
                kind = "mapping" if SECTIONS[section] is dict else "list"
                raise PluginError(f"{name}: {section} must be a {kind}")
            if entries:
                is_registry = section == "resource_registry"
                environment[section] = self._registry(entries, url) if is_registry else entries
        if not environment:
            # A redirection that failed leaves such a file, and parameters return to their defaults.
            self._warn(f"warning: {name} is empty, so it sets nothing")
        return environment

    def _registry(self, registry: dict[str, Any], base: str) -> dict[str, Any]:
        if registry.get("base_url"):
            base = urllib.parse.urljoin(base, str(registry["base_url"]).rstrip("/") + "/")
        result: dict[str, Any] = {}
        for key, entry in registry.items():
            if key == "base_url":
                continue
            if isinstance(entry, dict):
                result[key] = self._registry(entry, base)
            elif (
                not isinstance(entry, str)
                or "::" in entry
                or key in ("hooks", "restricted_actions")
            ):
                result[key] = entry
            else:
                result[key] = self._add(entry, base, is_template=True)
        return result


def _is_template(content: bytes) -> bool:
    """A template that get_file hands to OS::Heat::Stack needs its own files too."""
    if any(key.encode() in content for key in VERSION_KEYS):
        with contextlib.suppress(PluginError):
            return not documents.parse(content, "").keys().isdisjoint(VERSION_KEYS)
    return False


def as_text(content: bytes) -> str:
    """Byte for byte what the openstack command sends: other user data would mean a reinstall."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return base64.encodebytes(content).decode()
