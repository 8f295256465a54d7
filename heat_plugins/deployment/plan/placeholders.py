"""Filling in ``%name%``, and what can be known of the result without doing so for every member."""

import collections
import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from heat_plugins.core.digests import digest
from heat_plugins.core.properties import Properties
from heat_plugins.deployment.plan import user_data

#: The most bytes that each built-in placeholder can stand for.
_LONGEST = {"hostname": 63, "system_id": 41, "signal_url": 1024}
#: Texts whose digests are kept, and digests for each: those of the largest group, old and new.
_TEXTS_KEPT, _DIGESTS_KEPT = 8, 20_000


def substitute(value: Any, names: Mapping[str, str]) -> Any:
    """Replace each known ``%name%`` in one pass, so that a value is never read as a template."""
    if isinstance(value, str) and "%" in value and names:
        return re.sub(_pattern(names), lambda match: names[match[1]], value)
    if isinstance(value, list):
        return [substitute(item, names) for item in value]
    if isinstance(value, dict):
        return {key: substitute(item, names) for key, item in value.items()}
    return value


def _pattern(names: Iterable[str]) -> str:
    return "%({})%".format("|".join(map(re.escape, names)))


class Measure:
    """The size of a text after substitution, without building it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._size = len(user_data.to_bytes(text))
        self._counts = functools.cache(self._count)

    def _count(self, names: frozenset[str]) -> Mapping[str, int]:
        return collections.Counter(re.findall(_pattern(names), self._text))

    def at_most(self, index: int, variables: Mapping[str, str]) -> int:
        sizes = _LONGEST | {"index": len(str(index))}
        sizes |= {name: len(value.encode(errors="replace")) for name, value in variables.items()}
        counts = self._counts(frozenset(sizes)).items()
        return self._size + sum(count * (sizes[name] - len(name) - 2) for name, count in counts)


class Digests:
    """Of one thing, with each member's names filled in. Members share the work where they can.

    One update is planned several times, and each plan asks for every member.
    """

    def __init__(self, text: str, work_out: Callable[[dict[str, str]], str | None]) -> None:
        """``text`` has every placeholder that ``work_out`` may fill in."""
        self._may_use = functools.lru_cache(_DIGESTS_KEPT)(lambda name: f"%{name}%" in text)
        self._digest = functools.lru_cache(_DIGESTS_KEPT)(lambda names: work_out(dict(names)))

    def with_names(self, names: Mapping[str, str]) -> str | None:
        return self._digest(tuple(it for it in names.items() if self._may_use(it[0])))


def user_data_digest(props: Properties, names: Mapping[str, str]) -> str | None:
    """None if the user data is empty."""
    return _of_user_data(props["user_data"] or "", props.get("user_data_encoding")).with_names(
        names
    )


def interfaces_digest(props: Properties, names: Mapping[str, str]) -> str | None:
    interfaces = props["interfaces"]
    return _of_interfaces(json.dumps(interfaces)).with_names(names) if interfaces else None


@functools.lru_cache(_TEXTS_KEPT)
def _of_user_data(given: str, encoding: str | None) -> Digests:
    props = {"user_data": given, "user_data_encoding": encoding}

    def work_out(names: dict[str, str]) -> str | None:
        text = user_data.filled(props, lambda text: substitute(text, names))
        return digest(user_data.without_boundary(text)) if text else None

    # A message can hide a placeholder in an encoded part.
    return Digests(user_data.content(props) + user_data.fillable(props), work_out)


@functools.lru_cache(_TEXTS_KEPT)
def _of_interfaces(text: str) -> Digests:
    interfaces = json.loads(text)
    return Digests(text, lambda names: digest(substitute(interfaces, names)))
