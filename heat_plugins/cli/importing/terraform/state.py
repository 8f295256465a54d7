"""A state file, or what ``terraform show -json`` prints, as one list of resource instances."""

import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any

from heat_plugins.cli.importing.draft import leaves, natural
from heat_plugins.cli.importing.terraform.attributes import Attributes, BadState

_VERSION = 4
_EXPORT = "give what `terraform state pull` or `terraform show -json` prints"
#: The provider was once published as maas/maas.
_PROVIDER = re.compile(r"(.*/)?(canonical|maas)/maas", re.I)
_CONFIGURATION = re.compile(r'(?P<module>.*)provider\["(?P<source>[^"]+)"\](\.(?P<alias>.+))?')
_MODULE = re.compile(r'module\.([^.\[]+)(?:\[([0-9]+|"(?:[^"\\]|\\.)*")\])?')
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


@dataclasses.dataclass(eq=False)
class Instance:
    """A resource, or one of those that its ``count`` or ``for_each`` makes."""

    module: str
    type: str
    name: str
    key: int | str | None
    is_data: bool
    #: The provider's source address, and which of its configurations, where the file says.
    provider: str
    configuration: str = "default"
    tainted: bool = False
    deposed: bool = False
    attributes: Attributes = dataclasses.field(init=False, repr=False)
    #: The texts that Terraform marks as sensitive.
    sensitive: set[str] = dataclasses.field(default_factory=set, repr=False)

    def __str__(self) -> str:
        """Its address, as Terraform's commands take it."""
        if self.key is None:
            return self.resource
        return f"{self.resource}[{self.key if isinstance(self.key, int) else _quoted(self.key)}]"

    @property
    def resource(self) -> str:
        """The address without the key."""
        return ".".join(filter(None, [self.module, "data" * self.is_data, self.type, self.name]))

    @property
    def resource_label(self) -> str:
        """The words of that address which the user chose."""
        words = [word.strip('"') for step in _MODULE.findall(self.module) for word in step]
        return " ".join(filter(None, [*words, self.name]))

    @property
    def label(self) -> str:
        return self.resource_label if self.key is None else f"{self.resource_label} {self.key}"

    @property
    def id(self) -> str:
        return self.attributes.required("id")

    @property
    def is_maas(self) -> bool:
        return _PROVIDER.fullmatch(self.provider) is not None


@dataclasses.dataclass(frozen=True)
class State:
    #: By address, so that both forms of one state give the same template.
    instances: list[Instance]
    outputs: list[str]


def parse(content: bytes) -> State:
    document = Attributes(_document(content), "")
    if "format_version" in document.values:
        if not re.fullmatch(r"[01](\.[0-9]+)?", document.required("format_version")):
            raise BadState("its format_version is newer than 1.x, which is what can be read")
        document = Attributes(document.raw("values") or {}, "values")
        found = list(_shown(Attributes(document.raw("root_module") or {}, "values.root_module")))
    else:
        _require_version(document.number("version"))
        found = [each for block in document.blocks("resources") for each in _stored(block)]
    found.sort(key=lambda each: (natural(each.resource), natural(str(each.key)), each.deposed))
    return State(found, sorted(Attributes(document.raw("outputs") or {}, "outputs").values))


def _document(content: bytes) -> dict[str, Any]:
    if not content.strip():
        raise BadState(f"it is empty, as the local file is with a remote backend; {_EXPORT}")
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise BadState(f"it is not JSON ({where}: {error.msg}); {_EXPORT}") from None
    except (ValueError, RecursionError):
        raise BadState(f"it is not JSON in UTF-8, and may be a saved plan; {_EXPORT}") from None
    if not isinstance(document, dict):
        raise BadState(f"it is not a state; {_EXPORT}")
    if document.keys() & {"planned_values", "resource_changes"}:
        raise BadState("it is a plan, not a state; run `terraform show -json` without a plan file")
    if "encrypted_data" in document:
        raise BadState("it is encrypted; give what `tofu show -json` prints")
    if "backend" in document:
        raise BadState(f"it only says which backend has the state; {_EXPORT}")
    return document


def _require_version(version: int | None) -> None:
    if version is None:
        raise BadState(f"it has no version, so it is not a state; {_EXPORT}")
    if version != _VERSION:
        advice = "upgrade it with Terraform 0.13 or later" if version < _VERSION else _EXPORT
        raise BadState(f"it is a state of version {version}, not {_VERSION}; {advice}")


def _instance(resource: Attributes, module: str, key: Any, provider: str) -> Instance:
    if isinstance(key, float) and key.is_integer():
        key = int(key)
    if isinstance(key, bool) or not isinstance(key, int | str | None):
        raise resource.refuse("index", "must be text or a whole number")
    if (mode := resource.required("mode")) not in ("managed", "data"):
        raise resource.refuse("mode", "must be managed or data")
    kind, name = resource.required("type"), resource.required("name")
    return Instance(module, kind, name, key, mode == "data", provider)


def _stored(resource: Attributes) -> Iterator[Instance]:
    provider = _CONFIGURATION.fullmatch(resource.required("provider"))
    if provider is None:
        raise resource.refuse("provider", "has no source; upgrade it with Terraform 0.13 or later")
    module = resource.text("module") or ""
    if "instances" not in resource.values:
        raise resource.refuse("instances", "is missing")
    for entry in resource.blocks("instances"):
        instance = _instance(resource, module, entry.raw("index_key"), provider["source"])
        instance.configuration = provider["module"] + (provider["alias"] or "default")
        instance.tainted = entry.text("status") == "tainted"
        instance.deposed = entry.text("deposed") is not None
        values = entry.raw("attributes") if instance.is_maas else {}
        instance.attributes = Attributes(values, str(instance))
        for path in entry.items("sensitive_attributes") if instance.is_maas else []:
            instance.sensitive |= _texts(_follow(values, path))
        yield instance


def _follow(value: Any, path: Any) -> Any:
    """A step that cannot be followed, as into a set, stands for all that is there."""
    for step in path if isinstance(path, list) else []:
        try:
            value = value[step["value"]["value"] if step["type"] == "index" else step["value"]]
        except (LookupError, TypeError):
            break
    return value


def _shown(module: Attributes) -> Iterator[Instance]:
    address = module.text("address") or ""
    for entry in module.blocks("resources"):
        instance = _instance(entry, address, entry.raw("index"), entry.required("provider_name"))
        instance.tainted = bool(entry.flag("tainted"))
        instance.deposed = entry.text("deposed_key") is not None
        values = entry.raw("values") if instance.is_maas else {}
        instance.attributes = Attributes(values, str(instance))
        instance.sensitive = _texts(_masked(values, entry.raw("sensitive_values")))
        yield instance
    for child in module.blocks("child_modules"):
        yield from _shown(child)


def _masked(value: Any, mask: Any) -> Any:
    """The parts of a value for which a mask of the same shape has true."""
    if isinstance(value, dict) and isinstance(mask, dict):
        return [_masked(value.get(key), inner) for key, inner in mask.items()]
    if isinstance(value, list) and isinstance(mask, list):
        return list(map(_masked, value, mask))
    return value if mask is True else None


def _texts(value: Any) -> set[str]:
    return {each for each in leaves(value) if isinstance(each, str) and each}


def _quoted(key: str) -> str:
    """As a string of Terraform's language."""

    def escaped(character: str) -> str:
        code = ord(character)
        spelled = f"\\u{code:04x}" if code < 2**16 else f"\\U{code:08x}"
        return _ESCAPES.get(character, character if character.isprintable() else spelled)

    return '"' + re.sub(r"([$%])\{", r"\1\1{", "".join(map(escaped, key))) + '"'
