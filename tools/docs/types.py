"""A reference page for each resource type, and their index."""

import inspect
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from heat.engine import constraints, properties

from heat_plugins import catalog
from heat_plugins.core import policy, schema
from tools.docs import markdown

_WHO = {policy.ANYONE: "anyone", policy.ADMIN_ONLY: "admins"}
_HOW_TO_READ = f"""\
- `a.b` is the key `b` of the map `a`, and `a[].b` is that key in each item of the list `a`. Such a
  key is required only where its map is given.
- A change to a property that is not marked otherwise goes to the existing resource, which applies
  it, refuses it with the reason, or has itself replaced, as the descriptions say.
- Unless a page gives another limit, text is 1 to {schema.LONGEST_TEXT:,} characters long and a
  list has at most {schema.LONGEST_LIST:,} items.
- Every type also has the attribute `show`.
- "Used by" is the default of the type's rule in the
  [sample policy](../../etc/heat/policy.yaml.sample). A project without the admin role also needs
  `project_pools` for MAAS, or `allowed_projects` for Rackspace."""


def pages(examples: Path) -> dict[str, str]:
    kinds = catalog.resource_types()
    templates = {
        path.relative_to(examples).as_posix(): path.read_text("utf-8")
        for path in sorted(examples.rglob("*.yaml"))
    }
    found = {_file(name): _page(name, kind, templates) for name, kind in kinds.items()}
    return found | {"README.md": _index(kinds)}


def _file(name: str) -> str:
    # A colon would make a relative link a URL scheme.
    return name.replace("::", "-") + ".md"


def _about(kind: Any) -> str:
    return markdown.prose(inspect.cleandoc(vars(kind)["__doc__"]))


def _who(kind: Any) -> str:
    return _WHO.get(kind.POLICY, f"`{kind.POLICY}`")


def _index(kinds: Mapping[str, Any]) -> str:
    blocks = []
    for family, names in itertools.groupby(kinds, lambda name: name.rpartition("::")[0]):
        rows = [
            (f"[`{n}`]({_file(n)})", _about(kinds[n]).partition("\n\n")[0], _who(kinds[n]))
            for n in names
        ]
        blocks += [f"## {family}", markdown.table(("Type", "What it is", "Used by"), rows)]
    return markdown.page(
        "# Reference",
        "One page for each resource type, and the [MAAS statuses](statuses.md).",
        *blocks,
        "## How to read a page",
        _HOW_TO_READ,
    )


def _page(name: str, kind: Any, templates: Mapping[str, str]) -> str:
    # What is inherited from one of Heat's types differs from one version of Heat to the next.
    heats = next(base for base in kind.__mro__ if base.__module__.startswith("heat."))
    inherited = getattr(heats, "properties_schema", {})
    own = {key: each for key, each in kind.properties_schema.items() if key not in inherited}
    attributes = [
        (f"`{key}`", (each.type or "any").lower(), markdown.prose(each.description or ""))
        for key, each in kind.attributes_schema.items()
        # Heat adds `show` to a schema when it first makes a resource of the type.
        if key not in heats.attributes_schema | heats.base_attributes_schema
    ]
    facts = [f"Used by: {_who(kind)}."]
    used = re.compile(rf"type: *[\"']?{re.escape(name)}\b")
    if links := [
        f"[{p}](../../examples/{p})" for p, text in templates.items() if used.search(text)
    ]:
        facts.append(f"Examples: {', '.join(links)}.")
    return markdown.page(
        f"# {name}",
        _about(kind),
        "\n".join([*facts, "See [how to read this page](README.md#how-to-read-a-page)."]),
        "## Properties",
        "Only the properties and attributes that it adds to Heat's type are listed."
        * bool(inherited),
        markdown.table(("Property", "Type", "Default", "Description"), _rows(own)),
        "## Attributes" * bool(attributes),
        markdown.table(("Attribute", "Type", "Description"), attributes) * bool(attributes),
    )


def _rows(schemata: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str, str, str]]:
    for key, given in schemata.items():
        each = properties.Schema.from_legacy(given)
        notes = [markdown.prose(each.description or ""), *_limits(each)]
        if each.immutable:
            notes.append("It cannot change.")
        elif not prefix and not each.update_allowed:
            notes.append("A change replaces the resource.")
        path, kind, inner = prefix + key, each.type.lower(), each
        while inner.type == inner.LIST and inner.schema:
            inner, path = inner.schema[0], f"{path}[]"
            kind += f" of {inner.type.lower()}s"
            if about := [*filter(None, [markdown.prose(inner.description or ""), *_limits(inner)])]:
                notes += ["Each item:", about[0][0].lower() + about[0][1:], *about[1:]]
        default = "" if each.default is None else _literal(each.default)
        yield f"`{prefix}{key}`", kind, "required" if each.required else default, " ".join(notes)
        if inner.schema:
            yield from _rows(inner.schema, f"{path}.")


def _limits(each: Any) -> Iterator[str]:
    for rule in each.constraints:
        if isinstance(rule, constraints.AllowedValues):
            yield f"One of {', '.join(map(_literal, rule.allowed))}."
        elif isinstance(rule, constraints.Length):
            if each.type == each.STRING and not rule.min:
                yield "May be empty."
            usual = schema.LONGEST_TEXT if each.type == each.STRING else schema.LONGEST_LIST
            least = rule.min if (rule.min or 0) > (each.type == each.STRING) else None
            most = None if rule.max == usual else rule.max
            if (least, most) != (None, None):
                unit = "characters" if each.type == each.STRING else "items"
                yield f"{_bounds(least, most)} {unit}."
        elif isinstance(rule, constraints.Range):
            yield f"{_bounds(rule.min, rule.max)}."
        elif isinstance(rule, constraints.AllowedPattern):
            yield f"Matches `{rule.pattern}`."
        elif isinstance(rule, constraints.CustomConstraint):
            yield f"Checked as `{rule.name}`."
        else:
            raise TypeError(f"no wording for the constraint {type(rule).__name__}")


def _bounds(least: float | None, most: float | None) -> str:
    if least is None:
        return f"At most {most:,}"
    return f"At least {least:,}" if most is None else f"From {least:,} to {most:,}"


def _literal(value: Any) -> str:
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"
