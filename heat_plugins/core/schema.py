"""Short spellings of Heat's schemas. Properties update in place unless they say otherwise."""

from collections.abc import Sequence
from typing import Any

from heat.engine import attributes, constraints, properties, support

Schema = properties.Schema

#: Default limits, above what users bring, so that absurd input is refused at validation.
LONGEST_TEXT = 4096
LONGEST_LIST = 1000


def _schema(kind: str, description: str | None, rules: list[Any], options: dict[str, Any]) -> Any:
    rules += options.pop("constraints", [])
    options.setdefault("update_allowed", not options.get("immutable"))
    return Schema(kind, description, constraints=rules, **options)


def text(
    description: str | None = None,
    *,
    choices: Sequence[str] = (),
    blank: bool = False,
    longest: int | None = LONGEST_TEXT,
    **options: Any,
) -> Any:
    """``blank`` says whether the empty string is a value."""
    rules = []
    if choices:
        rules.append(constraints.AllowedValues(list(choices)))
    elif longest is not None:
        cause = f"must be at most {longest} characters"
        if not blank:
            cause = f"must not be empty, and {cause}"
        rules.append(constraints.Length(min=0 if blank else 1, max=longest, description=cause))
    return _schema(Schema.STRING, description, rules, options)


def integer(
    description: str | None = None,
    *,
    least: int | None = None,
    most: int | None = None,
    **options: Any,
) -> Any:
    rules = [] if least is None and most is None else [constraints.Range(least, most)]
    return _schema(Schema.INTEGER, description, rules, options)


def boolean(description: str | None = None, **options: Any) -> Any:
    return _schema(Schema.BOOLEAN, description, [], options)


def listing(
    description: str | None = None, item: Any = None, *, most: int = LONGEST_LIST, **options: Any
) -> Any:
    return _schema(
        Schema.LIST, description, [constraints.Length(max=most)], options | {"schema": item}
    )


def mapping(
    description: str | None = None, keys: dict[str, Any] | None = None, **options: Any
) -> Any:
    return _schema(Schema.MAP, description, [], options | {"schema": keys})


def attribute(
    description: str, kind: str | None = attributes.Schema.STRING, *, live: bool = False
) -> Any:
    """``kind`` is a type of Heat's, or None for any. Heat stores all but ``live`` ones."""
    cache = attributes.Schema.CACHE_NONE if live else attributes.Schema.CACHE_LOCAL
    return attributes.Schema(description, type=kind, cache_mode=cache)


def since(version: str) -> Any:
    """The ``support_status`` of a type that this release of the package first had."""
    return support.SupportStatus(version=version)
