"""Resources as an importer finds them, before they are divided among stacks."""

import dataclasses
import hashlib
import re
from collections.abc import Container, Iterator
from typing import Any

from heat_plugins.core.ownership import IfExists
from heat_plugins.maas.provenance import Provenance

_LONGEST_NAME = 100
#: So that a group of the longest names is still a small part of a template.
LARGEST_GROUP = 1000


@dataclasses.dataclass(frozen=True)
class Parameter:
    """A value that the template must not, or cannot, hold. Its default is to do without."""

    name: str
    description: str
    #: Without it the whole resource is left out. Otherwise only this value is.
    essential: bool = True
    hidden: bool = True
    #: What the source has, for an environment file.
    secret: Any = dataclasses.field(default=None, repr=False, compare=False)
    #: For a JSON parameter: the keys that lead to this value.
    path: tuple[str, ...] = dataclasses.field(default=(), compare=False)


@dataclasses.dataclass(frozen=True)
class OnlyWith:
    """A value that is left out unless the parameter is given."""

    parameter: Parameter
    literal: Any


@dataclasses.dataclass(frozen=True)
class Link:
    """``get_resource`` where the target is in the same stack, and the literal elsewhere."""

    target: str
    literal: Any


@dataclasses.dataclass(frozen=True)
class File:
    """``get_file``, of an absolute path."""

    path: str


@dataclasses.dataclass(frozen=True)
class Place:
    """Where a machine is, for ``--split-by``."""

    zone: str = "default"
    pool: str = "default"
    tag: str = ""


@dataclasses.dataclass(eq=False)
class Resource:
    name: str
    kind: Any
    properties: dict[str, Any]
    #: None for what belongs to the whole region.
    place: Place | None = None
    comment: str = ""
    #: With this, Heat only reads the object, whatever the properties say.
    external_id: str | None = None
    #: The stack and the resource that it was before Heat lost it.
    was: Provenance | None = None

    @property
    def retained(self) -> bool:
        return self.was is not None and self.was.deletion_policy == "Retain"

    def parameters(self) -> list[Parameter]:
        found = [each for each in leaves(self.properties) if isinstance(each, Parameter)]
        return list(dict.fromkeys(found))

    def link(self, literal: Any) -> Any:
        """A reference to it. Heat has none for a resource that a condition may leave out."""
        optional = any(each.essential for each in self.parameters())
        return literal if optional else Link(self.name, literal)


class Draft:
    """Resources are added in the order in which stacks must create them."""

    def __init__(self, source: str, region: str | None = None) -> None:
        self.source = source
        self.resources: dict[str, Resource] = {}
        #: Lines for standard error.
        self.remarks: list[str] = []
        self._region = region
        self._parameters: set[str] = set()

    def add(
        self,
        kind: Any,
        label: str,
        properties: dict[str, Any],
        *,
        place: Place | None = None,
        comment: str = "",
        adopt: bool = True,
        name: str | None = None,
        external_id: str | None = None,
    ) -> Resource:
        """Its name is the kind and the label, unless the source has one of its own."""
        name = unique_name(name or f"{kind_name(kind)} {label}", self.resources)
        whole = properties | {"region": self._region}
        whole["if_exists"] = IfExists.ADOPT.value if adopt else None
        self.resources[name] = Resource(name, kind, present(whole), place, comment, external_id)
        return self.resources[name]

    def parameter(self, label: str, description: str, **options: Any) -> Parameter:
        name = unique_name(label, self._parameters)
        self._parameters.add(name)
        return Parameter(name, description, **options)

    def hidden(
        self, what: object, label: str, name: str, secret: Any, *, essential: bool = True
    ) -> Parameter:
        """A parameter in place of the ``name`` of ``what``, which may be a secret.

        Only an entry of a map can do without: Heat reads a null property as empty text.
        """
        without = "the resource is left out" if essential else "MAAS keeps the one that it has"
        parameter = self.parameter(
            f"{label} {name}",
            f"The {name} of {what}. Without it {without}.",
            essential=essential,
            secret=secret,
        )
        if essential:
            self.note(
                what,
                f"its {name} may hold a secret, so it is left out unless the hidden parameter "
                f"{parameter.name} is given",
            )
        return parameter

    def skip(self, what: object, why: str) -> None:
        self.remarks.append(f"skipped {what}: {why}")

    def note(self, what: object, text: str) -> None:
        self.remarks.append(f"note on {what}: {text}")


def present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, [], {})}


def kind_name(kind: Any) -> str:
    """Such as dhcp_snippet: the start of a resource's name, and a value for ``--kind``."""
    name = kind.TYPE_NAME.rpartition("::")[2].replace("VLANDHCP", "VLAN_DHCP")
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def unique_name(label: str, taken: Container[str]) -> str:
    """Lower-case ASCII, as databases and file systems fold case.

    Where labels would meet, a digest tells them apart: a counter would shift with each addition.
    """
    name = re.sub(r"[^a-z0-9-]+", "_", label.lower()).strip("_")
    lossy = not label.isascii() or len(name) > _LONGEST_NAME
    while lossy or not name or name in taken:
        label = hashlib.sha256(label.encode(errors="replace")).hexdigest()
        name, lossy = f"{name[:_LONGEST_NAME]}_{label[:6]}".lstrip("_"), False
    return name


def natural(text: str) -> list[tuple[int, str]]:
    """Sorts node-9 before node-10."""
    words = re.findall("[0-9]+|[^0-9]+", text)
    return [(len(word), word) if word[0] in "0123456789" else (0, word) for word in words]


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value
