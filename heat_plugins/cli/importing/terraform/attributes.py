"""The attributes of a resource in a state, with their types checked and their use tracked."""

import re
from collections.abc import Iterator
from typing import Any

from heat_plugins.core.errors import PluginError


class BadState(PluginError):
    """Names the place and the cause, and never a value: a state holds passwords."""


class Attributes:
    """A JSON object. The provider writes null, "" or [] for what was not given."""

    def __init__(self, values: Any, path: str) -> None:
        if not isinstance(values, dict):
            raise BadState(f"{path} must be a JSON object")
        self.values: dict[str, Any] = values
        self._path = path
        self._read: set[str] = set()
        self._blocks: dict[str, list[Attributes]] = {}

    def refuse(self, key: str, cause: str) -> BadState:
        return BadState(f"{self._path}.{key} {cause}".removeprefix("."))

    def raw(self, key: str) -> Any:
        self._read.add(key)
        return self.values.get(key)

    def dismiss(self, *keys: str) -> None:
        """For what MAAS works out by itself, which is no loss to the template."""
        self._read.update(keys)

    def dismiss_all(self) -> None:
        self._read.update(self.values)
        self._blocks.clear()

    def text(self, key: str) -> str | None:
        """Ids are numbers in some resources and text in others."""
        return self._as_text(key, self.raw(key))

    def required(self, key: str) -> str:
        if (text := self.text(key)) is None:
            raise self.refuse(key, "is missing")
        return text

    def number(self, key: str) -> int | None:
        if (text := self.text(key)) is None:
            return None
        if not re.fullmatch("-?[0-9]{1,18}", text):
            raise self.refuse(key, "must be a whole number")
        return int(text)

    def flag(self, key: str) -> bool | None:
        if not isinstance(value := self.raw(key), bool | None):
            raise self.refuse(key, "must be true or false")
        return value

    def texts(self, key: str) -> list[str]:
        return [text for each in self.items(key) if (text := self._as_text(key, each))]

    def blocks(self, key: str) -> list["Attributes"]:
        if key not in self._blocks:
            path = f"{self._path}.{key}".removeprefix(".")
            self._blocks[key] = [
                # A block with nothing in it is null.
                Attributes({} if each is None else each, f"{path}[{index}]")
                for index, each in enumerate(self.items(key))
            ]
        return self._blocks[key]

    def block(self, key: str) -> "Attributes":
        """One of which there is at most one."""
        return next(iter(self.blocks(key)), Attributes({}, self._path))

    def items(self, key: str) -> list[Any]:
        if not isinstance(value := self.raw(key), list | None):
            raise self.refuse(key, "must be a list")
        return value or []

    def unread(self) -> Iterator[str]:
        for key, value in sorted(self.values.items()):
            for block in self._blocks.get(key, []):
                yield from (f"{key}.{inner}" for inner in block.unread())
            if key not in self._read and any(value.values() if type(value) is dict else [value]):
                yield key

    def _as_text(self, key: str, value: Any) -> str | None:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, str | int | None):
            raise self.refuse(key, "must be text or a whole number")
        if re.search("[\ud800-\udfff]", str(value)):
            raise self.refuse(key, "has a character that is not text")
        return None if value in (None, "") else str(value)
