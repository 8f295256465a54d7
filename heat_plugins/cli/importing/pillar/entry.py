"""A place in a pillar, which knows its own key for errors, and whether anything has read it."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from oslo_utils import strutils

from heat_plugins.core.errors import PluginError
from heat_plugins.core.secrets import may_name_a_secret
from heat_plugins.maas.api import names

_RECLASS = re.compile(r"\$\{[\w-]+(:[\w.-]+)+\}")
#: In a DHCP snippet, iPXE's variables look much the same.
_RECLASS_PARAMETER = re.compile(r"\$\{_param:")


class BadPillar(PluginError):
    """Names the key and the cause."""


class Entry:
    """YAML's scalars arrive as text, and JSON's may not. Null and blank mean absent."""

    def __init__(self, value: Any, path: str, key: str = "") -> None:
        self.value = value
        self.path = path
        self.key = key
        self._children: dict[str, Entry] = {}
        self._read = False

    def __str__(self) -> str:
        return self.path

    def __bool__(self) -> bool:
        value = self.value.strip() if isinstance(self.value, str) else self.value
        return value not in (None, "", [], {})

    def __getitem__(self, key: str) -> "Entry":
        if self and not isinstance(self.value, dict):
            raise self.refuse(f"must be a map, not {self._sort}")
        if key not in self._children:
            value = self.value.get(key) if self else None
            self._children[key] = Entry(value, f"{self.path}:{_shown(key)}", key)
        return self._children[key]

    def refuse(self, cause: str) -> BadPillar:
        return BadPillar(f"{self.path}: {cause}")

    def required(self) -> "Entry":
        if not self:
            raise self.refuse("is needed")
        return self

    def entries(self) -> list["Entry"]:
        """Of a map, sorted by key, so that a pillar's order does not change the template."""
        if self and not isinstance(self.value, dict):
            raise self.refuse(f"must be a map, not {self._sort}")
        found = [self[key] for key in sorted(self.value if self else ())]
        for entry in found:
            Entry(entry.key, entry.path).required().text()
        return found

    def items(self) -> list["Entry"]:
        """Of a list; anything else is a list of one."""
        self._read = True
        if not isinstance(self.value, list):
            return [self] if self else []
        found = [Entry(each, f"{self.path}[{index}]") for index, each in enumerate(self.value)]
        return [each for each in found if each]

    def verbatim(self, unrendered: re.Pattern[str] = _RECLASS_PARAMETER) -> str | None:
        self._read = True
        if not self:
            return None
        if isinstance(self.value, dict | list):
            raise self.refuse(f"must be text, not {self._sort}")
        text = str(self.value).lower() if isinstance(self.value, bool) else str(self.value)
        if re.search("[\0\ud800-\udfff]", text):
            raise self.refuse("has a character that is not text")
        if unrendered.search(text):
            raise self.refuse(
                "holds a reclass reference; convert the rendered pillar, as "
                "`salt-call pillar.item maas --out=yaml` prints it"
            )
        return text

    def text(self) -> str | None:
        text = self.verbatim(_RECLASS)
        return text and text.strip()

    def word(self) -> str:
        """Text that must be there."""
        return self.required().text() or ""

    def words(self) -> list[str]:
        """A list, or text with commas or spaces. Quotes that were meant for Jinja are dropped."""
        text = " ".join(each.word() for each in self.items())
        return list(dict.fromkeys(re.findall(r"[^\s,\"']+", text)))

    def flag(self) -> bool | None:
        if (text := self.text()) is None:
            return None
        try:
            return strutils.bool_from_string(text, strict=True)
        except ValueError:
            raise self.refuse(f"must be true or false, not {text!r}") from None

    def number(self) -> int | None:
        if (text := self.text()) is None:
            return None
        if not (found := re.fullmatch(r"([0-9]{1,18})(\.0)?", text)):
            raise self.refuse(f"must be a whole number, not {text!r}")
        return int(found[1])

    def choice(self, *choices: str) -> str | None:
        text = self.text()
        if text and text.lower() not in choices:
            raise self.refuse(f"must be one of {', '.join(choices)}, not {text!r}")
        return text and text.lower()

    def mac(self) -> str:
        text = self.word()
        if mac := names.as_mac(text):
            return mac
        if text.isdigit():
            raise self.refuse(
                f"{text} is not a MAC address; YAML makes a number of one that has only digits, so "
                "put it in quotes and render the pillar again"
            )
        raise self.refuse(f"{text!r} is not a MAC address")

    def dismiss(self) -> bool:
        """Count it as read, and say whether there was anything."""
        self._read = True
        return bool(self)

    def unread(self) -> Iterator[tuple["Entry", str | None]]:
        """What nothing has read, each with a key that it may be a misspelling of."""
        if self._read or not isinstance(self.value, dict):
            return
        missing = [key for key in self._children if key not in self.value]
        for key in sorted(self.value):
            child = self[key]
            if child._children:
                yield from child.unread()
            elif child and not child._read:
                yield child, next(iter(difflib.get_close_matches(key, missing, cutoff=0.8)), None)

    @property
    def _sort(self) -> str:
        if isinstance(self.value, dict):
            return "a map"
        return "a list" if isinstance(self.value, list) else "a single value"


def _shown(key: str) -> str:
    """In ``{password:x}``, without a space, the password is a part of the key."""
    first, *rest = re.split(r"[:=\s]", key, maxsplit=1)
    return f"{first}..." if rest and may_name_a_secret(first) else key[:100]
