"""Null is not zero or empty, although Heat turns it into those.

A misspelt ``get_attr`` and a value left blank both give null. Where the property had a value, an
update would read that as an order to drop it.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from heat.engine import function

from heat_plugins.core.errors import InvalidProperty

_CAUSE = "is null, as a blank value or a misspelt get_attr is"
#: Functions that are used to replace a null on purpose.
_TAKE_NULL = ("yaql", "filter")


def given(properties: Any) -> Mapping[str, Any]:
    """The properties as the template has them, with their functions unresolved."""
    data = properties.data
    return (function.resolve(data) or {}) if isinstance(data, function.Function) else data


def is_null(properties: Any, name: str) -> bool:
    snippets = given(properties)
    return name in snippets and function.resolve(snippets[name], nullable=True) is None


def refusal(name: str) -> InvalidProperty:
    return InvalidProperty(name, f"{_CAUSE}; correct it, or write an empty value or 0 for none")


def refuse_lost_values(properties: Any, before: Mapping[str, Any], names: Iterable[str]) -> None:
    """Raise if one of the named properties changes from ``before`` because of a null."""
    snippets = given(properties)
    for name in names:
        if name not in snippets or not before[name] or properties[name] == before[name]:
            continue
        value = function.resolve(snippets[name], nullable=True)
        for path in _nulls(name, value, before[name]):
            raise refusal(path)
        for reference in _null_references(snippets[name]):
            raise InvalidProperty(name, f"get_attr of {reference} gives null; is it misspelt?")


def _nulls(path: str, value: Any, before: Any) -> Iterator[str]:
    if value is None and before:
        yield path
    elif isinstance(value, Mapping) and isinstance(before, Mapping):
        for key, item in value.items():
            yield from _nulls(f"{path}.{key}", item, before.get(key))
    elif isinstance(value, list) and isinstance(before, list):
        for index, (item, earlier) in enumerate(zip(value, before, strict=False)):
            yield from _nulls(f"{path}[{index}]", item, earlier)


def _null_references(snippet: Any) -> Iterator[str]:
    """Inside ``str_replace`` or ``list_join`` a null becomes an empty string."""
    if isinstance(snippet, function.Macro):
        yield from _null_references(snippet.parsed)
    elif isinstance(snippet, function.Function):
        if snippet.fn_name == "get_attr" and snippet.result() is None:
            yield ".".join(map(str, function.resolve(snippet.args)))
        elif snippet.fn_name not in _TAKE_NULL:
            yield from _null_references(snippet.args)
    elif isinstance(snippet, Mapping | list):
        for item in snippet.values() if isinstance(snippet, Mapping) else snippet:
            yield from _null_references(item)
