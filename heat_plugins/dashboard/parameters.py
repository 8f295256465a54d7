"""What a form starts from for each of a template's parameters, and which of them are sent."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any

from oslo_utils import strutils


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    label: str
    description: str
    #: As Heat's validation spells it: String, Number, Boolean, Json or CommaDelimitedList.
    kind: str
    choices: list[str]
    hidden: bool
    #: The stack's value, what the form starts from, and what Heat uses if none is sent. Each is
    #: None if there is none, and empty if it is hidden.
    present: str | None
    initial: str | None
    implied: str | None


def describe(
    validation: Mapping[str, Any], present: Mapping[str, str], given: Iterable[str] | None = None
) -> list[Parameter]:
    """``given`` names those of ``present`` that the user had set, if the defaults may be new."""
    schemas, kept = validation["Parameters"], set(present if given is None else given)
    uploaded = validation.get("Environment", {}).get("parameters", {})
    groups = validation.get("ParameterGroups") or ()
    grouped = [name for group in groups for name in group.get("parameters", ())]
    found = []
    for name in dict.fromkeys([*grouped, *schemas]):
        schema = schemas[name]
        hidden = strutils.bool_from_string(schema.get("NoEcho"))
        new, now, default = (
            _as_text(value, schema["Type"], hidden=hidden)
            for value in (uploaded.get(name), present.get(name), schema.get("Default"))
        )
        allowed = () if schema["Type"] == "CommaDelimitedList" else schema.get("AllowedValues", ())
        choices = ["true", "false"] if schema["Type"] == "Boolean" else list(map(str, allowed))
        words = (schema.get("Description"), schema.get("ConstraintDescription"))
        found.append(
            Parameter(
                name,
                schema.get("Label") or name,
                " ".join(filter(None, words)),
                schema["Type"],
                choices,
                hidden,
                present=now,
                initial=_first(new, now, default),
                implied=_first(new, now if name in kept else None, default),
            )
        )
    return found


def to_send(parameters: Iterable[Parameter], values: Mapping[str, str]) -> dict[str, str]:
    """A value that was left alone is not sent, as a form may not hold it byte for byte."""
    return {
        each.name: values[each.name]
        for each in parameters
        if each.name in values and not same(values[each.name], each.implied)
    }


def same(value: str, other: str | None) -> bool:
    return other is not None and value == other.replace("\r\n", "\n")


def _first(*values: str | None) -> str | None:
    return next((value for value in values if value is not None), None)


def _as_text(value: Any, kind: str, *, hidden: bool) -> str | None:
    if value is None or hidden:
        return None if value is None else ""
    if kind == "Boolean":
        return str(strutils.bool_from_string(value)).lower()
    if kind == "CommaDelimitedList" and isinstance(value, list):
        return ",".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)
