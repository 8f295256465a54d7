"""Which values may go in a template: those that its schema takes, and that Heat would not run."""

from typing import Any

from heat.common import exception
from heat.engine import properties
from heat.engine.hot import template as hot

from heat_plugins.cli.importing.draft import File, Link, OnlyWith, Parameter
from heat_plugins.client import documents
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.secrets import holds_a_secret, may_name_a_secret

#: Properties that are left out if they may hold a secret, as nothing needs them.
FREE_TEXT = ("description", "comment", "title")


def is_code(key: str, value: Any) -> bool:
    """Whether Heat would call this entry of a map, or its client would read a file for it."""
    return documents.names_a_template(key, value) or key in hot.HOTemplate20210416.functions


def is_secret(name: str, value: Any) -> bool:
    """Whether an entry of a map may be a secret, by its name or by its value."""
    return may_name_a_secret(name) or holds_a_secret(str(value))


def cleaned(kind: Any, name: str, value: Any) -> Any:
    """The property as the type will understand it. Raises InvalidProperty."""
    if isinstance(value, Parameter | File | Link):
        return value
    try:
        schema = properties.Property(kind.properties_schema[name], name)
        schema.get_value(literal(value), validate=True)
    except (ValueError, TypeError, exception.HeatException) as error:
        raise InvalidProperty(name, str(error)) from None
    field = getattr(kind, "FIELDS", {}).get(name)
    return field.cleaned(name, value) if field else value


def literal(value: Any) -> Any:
    """With each reference spelled out."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    if isinstance(value, Parameter):
        return value.name
    return value.literal if isinstance(value, Link | OnlyWith) else value
