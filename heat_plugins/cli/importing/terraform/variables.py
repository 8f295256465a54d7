"""One set of properties for a group, with what differs between its members in ``vars``."""

import re
from collections.abc import Sequence
from typing import Any

from heat_plugins.core import schema
from heat_plugins.deployment.resources.group import MOST_VARS

Variables = dict[str, str]
#: The keys whose text may differ, and what its variables are called.
_VARYING = {"user_data": "value", "ip_address": "ip"}


class _Unlike(Exception):
    """No placeholder can make up for the difference."""


def is_user_data(name: str) -> bool:
    """Whether this variable stands for a word of user data."""
    return name.startswith(_VARYING["user_data"])


def shape(value: Any) -> Any:
    """What members must have in common for ``shared`` to be worth a try."""
    if isinstance(value, dict):
        return tuple((key, None if key in _VARYING else shape(v)) for key, v in value.items())
    return tuple(map(shape, value)) if isinstance(value, list) else value


def shared(members: Sequence[dict[str, Any]]) -> tuple[dict[str, Any], list[Variables]] | None:
    """For members of one shape: properties, and the vars that give each exactly its own again."""
    names: dict[tuple[str, ...], str] = {}

    def placeholder(key: str, words: tuple[str, ...]) -> str:
        if len(set(words)) == 1:
            return words[0]
        return "%{}%".format(names.setdefault(words, f"{_VARYING[key]}_{len(names) + 1}"))

    def merged(key: str, values: Sequence[Any]) -> Any:
        first = values[0]
        if all(each == first for each in values):
            return first
        if isinstance(first, dict):
            return {name: merged(name, [each[name] for each in values]) for name in first}
        if isinstance(first, list):
            return [merged(key, column) for column in zip(*values, strict=True)]
        if not all(isinstance(each, str) for each in values):
            raise _Unlike
        words = [re.split(r"(\s+)", each) for each in values]
        if len(set(map(len, words))) > 1:
            raise _Unlike
        return "".join(placeholder(key, column) for column in zip(*words, strict=True))

    try:
        properties = merged("", members)
    except _Unlike:
        return None
    too_long = any(len(word) > schema.LONGEST_TEXT for words in names for word in words)
    texts = [str(each.get("user_data")) for each in members]
    in_use = any(f"%{name}%" in text for name in names.values() for text in texts)
    if len(names) > MOST_VARS or too_long or in_use:
        return None
    return properties, [
        {name: words[index] for words, name in names.items()} for index in range(len(members))
    ]
