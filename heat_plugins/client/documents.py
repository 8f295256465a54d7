"""Reading one template or environment file, however its editor saved it."""

import collections
import itertools
import json
import re
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

import yaml

from heat_plugins.core import http
from heat_plugins.core.errors import PluginError, RemoteError

#: Heat's default limits are 512 KiB for a template and 1 MiB for a whole request.
LARGEST_FILE = 32 * 2**20
#: Of a template or an environment. PyYAML takes several seconds for each MiB, and JSON does not.
LARGEST_YAML = 2 * 2**20
#: Heat answers 500 at a few hundred.
DEEPEST = 100
#: What a value counts for beside its text, towards the size of a file with its aliases expanded.
_OVERHEAD = 16


def names_a_template(key: object, value: object) -> bool:
    """Whether this entry of a map stands for a nested template, which is sent along as a file."""
    return key == "type" and str(value).endswith((".yaml", ".template"))


def url_of(path_or_url: str) -> str:
    if urllib.parse.urlsplit(path_or_url).scheme in ("http", "https", "file"):
        return path_or_url
    return Path(path_or_url).absolute().as_uri()


def shown(url: str) -> str:
    """A file's path, or a URL without the parts that may be secret."""
    parts = urllib.parse.urlsplit(url)
    if parts.scheme == "file":
        return urllib.request.url2pathname(parts.path)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def read(url: str) -> bytes:
    try:
        if url.startswith("file:"):
            with open(shown(url), "rb") as file:
                content = file.read(LARGEST_FILE + 1)
        else:
            content = _download(url)
    except RemoteError as error:
        raise PluginError(f"cannot read {shown(url)}: {error}") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PluginError(f"cannot read {shown(url)}: {cause}") from None
    if len(content) > LARGEST_FILE:
        raise PluginError(f"{shown(url)} is larger than {LARGEST_FILE // 2**20} MiB")
    return content


def _download(url: str) -> bytes:
    with http.new_session() as session:
        reply = http.send(
            session,
            "GET",
            url,
            service="the server",
            timeout=60,
            largest=LARGEST_FILE,
            follow_redirects=True,
        )
    if not reply.ok:
        raise PluginError(f"cannot read {shown(url)}: status {reply.status}")
    return reply.content


def decode(content: bytes, name: str) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PluginError(f"{name}, line {line}: not UTF-8; save the file as UTF-8") from None


class _Loader(yaml.SafeLoader):
    def __init__(self, stream: str) -> None:
        super().__init__(stream)
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Measure each node as its aliases expand it, before any of them is expanded."""
        node = super().compose_node(parent, index)
        if node is None or node in self._sizes:
            return node
        if isinstance(node, yaml.ScalarNode):
            size = len(node.value)
        else:
            inner = (
                itertools.chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            )
            size = sum(self._sizes[each] for each in inner)
        self._sizes[node] = size + _OVERHEAD
        if size > LARGEST_FILE:
            problem = f"with its aliases, this expands to more than {LARGEST_FILE // 2**20} MiB"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                # YAML parsers keep the last, and an update would delete the resource that lost.
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


def _as_typed(loader: _Loader, node: Any) -> Any:
    return loader.construct_scalar(node)


# As in Heat, a date such as the template's version is text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _as_typed)


class _TextLoader(_Loader):
    """Leaves 22.10, 0012 and 52:54:00:12:34:56 as they were typed."""


for _tag in ("bool", "float", "int", "value"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_typed)


def parse(content: bytes, name: str, *, as_text: bool = False) -> dict[str, Any]:
    """A JSON or YAML mapping. Errors give the line, and never quote it: it may hold a password.

    With ``as_text``, numbers and YAML's booleans stay text, for a caller that knows their types.
    """
    text = decode(content, name)
    loader, number = (_TextLoader, str) if as_text else (_Loader, None)
    try:
        try:
            # PyYAML cannot stand in for this: it refuses JSON that is indented with tabs, and reads
            # 1e3 as text.
            document = json.loads(
                text,
                object_pairs_hook=lambda pairs: _unique(pairs, name),
                parse_int=number,
                parse_float=number,
            )
        except json.JSONDecodeError:
            if len(content) > LARGEST_YAML and not as_text:
                raise PluginError(
                    f"{name} is over {LARGEST_YAML // 2**20} MiB of YAML, and Heat takes 512 KiB "
                    "by default; split it or, if your Heat takes more, save it as JSON"
                ) from None
            documents = [each for each in yaml.load_all(text, loader) if each is not None]
            if len(documents) > 1:
                raise PluginError(f"{name} holds more than one YAML document") from None
            document = documents[0] if documents else {}
        if not isinstance(document, dict):
            raise PluginError(f"{name} must be a mapping of sections{_hint(text)}")
        _limit_depth(document, name)
        return json.loads(json.dumps(document))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # An unquoted password that starts with * or ! is read as an alias or a tag.
        problem = re.sub(r"(alias|tag|handle) ['\"].*", r"\1; quote the value", str(error.problem))
        raise PluginError(f"{name}, line {line}: {problem}{_hint(text)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise PluginError(f"{name}, line {line}: {error.reason}") from None
    except RecursionError:
        raise _too_deep(name) from None
    except (TypeError, ValueError) as error:
        raise PluginError(f"{name} cannot be sent as JSON: {error}") from None


def _unique(pairs: list[tuple[str, Any]], name: str) -> dict[str, Any]:
    for key, count in collections.Counter(key for key, _ in pairs).items():
        if count > 1:
            raise PluginError(f"{name}: the key {key!r} is given twice")
    return dict(pairs)


def _hint(text: str) -> str:
    """Text copied from a web page looks right, but YAML does not take this for a space."""
    if jinja := re.search(r"^\s*\{[%#]|[:-] \{\{", text, re.MULTILINE):
        line = text.count("\n", 0, jinja.end()) + 1
        return f" (line {line} looks like Jinja; render the file first)"
    before, found, _ = text.partition("\N{NO-BREAK SPACE}")
    line = before.count("\n") + 1
    return f" (line {line} has a no-break space)" if found else ""


def _limit_depth(document: Any, name: str) -> None:
    level = [document]
    for _ in range(DEEPEST):
        inner = (it for each in level for it in (each.values() if isinstance(each, dict) else each))
        level = list({id(it): it for it in inner if isinstance(it, dict | list | tuple)}.values())
    if level:
        raise _too_deep(name)


def _too_deep(name: str) -> PluginError:
    return PluginError(f"{name} expands to more than {DEEPEST} levels of nesting")
