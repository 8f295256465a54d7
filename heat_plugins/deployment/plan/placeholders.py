"""Filling in ``%name%``, and what can be known of the result without doing so for every member."""

import collections
import functools
import re
from collections.abc import Iterable, Mapping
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


def user_data_digest(props: Properties, names: Mapping[str, str]) -> str | None:
    """Of the user data with these names filled in. None if that is empty.

    One update is planned several times, and each plan asks this for every member.
    """
    return _digests_of(props["user_data"] or "", props.get("user_data_encoding")).with_names(names)


class _Digests:
    def __init__(self, text: str, encoding: str | None) -> None:
        self._props = {"user_data": text, "user_data_encoding": encoding}
        # A message can hide a placeholder in an encoded part.
        texts = user_data.content(self._props) + user_data.fillable(self._props)
        self._may_use = functools.lru_cache(_DIGESTS_KEPT)(lambda name: f"%{name}%" in texts)
        self._digest = functools.lru_cache(_DIGESTS_KEPT)(self._work_out)

    def with_names(self, names: Mapping[str, str]) -> str | None:
        return self._digest(tuple(it for it in names.items() if self._may_use(it[0])))

    def _work_out(self, names: tuple[tuple[str, str], ...]) -> str | None:
        text = user_data.filled(self._props, lambda text: substitute(text, dict(names)))
        return digest(user_data.without_boundary(text)) if text else None


_digests_of = functools.lru_cache(_TEXTS_KEPT)(_Digests)
