"""Typed reading of form fields, which gathers errors in Django's words."""

import ipaddress
import json
import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from heat_plugins.sandbox.maas.replies import JSON, Refusal
from heat_plugins.sandbox.maas.request import Fields

T = TypeVar("T")

REQUIRED = "This field is required."
BLANK = "This field cannot be blank."
NO_SUCH_CHOICE = "Select a valid choice. That choice is not one of the available choices."

DNS_LABEL = re.compile(r"[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?")
URL = re.compile(r"(https?|ftps?)://[^\s/]+(/\S*)?")
_MAC = re.compile(r"([0-9a-f]{1,2}[:-]){5}[0-9a-f]{1,2}", re.IGNORECASE)
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([KMGT]?)", re.IGNORECASE)


def not_a_choice(value: str) -> str:
    return f"Select a valid choice. {value} is not one of the available choices."


def not_one_of(value: str, what: str, choices: Iterable[object]) -> str:
    listed = ", ".join(f"'{choice}'" for choice in choices)
    return f"'{value}' is not a valid {what}.  It should be one of: {listed}."


def too_long(value: str, limit: int = 255) -> str:
    return f"Ensure this value has at most {limit} characters (it has {len(value)})."


def normal_mac(text: str) -> str | None:
    if not _MAC.fullmatch(text):
        return None
    return ":".join(part.zfill(2) for part in re.split("[:-]", text.lower()))


def normal_address(text: str) -> str | None:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return None


def normal_url(text: str) -> str:
    """Django supplies a missing scheme, and writes one in lower case."""
    scheme, colon, rest = text.partition(":")
    if colon and re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*", scheme):
        return f"{scheme.lower()}:{rest}"
    # A host without a dot is refused with or without one.
    return f"http://{text}" if "." in text.partition("/")[0] else text


def with_newlines(text: str) -> str:
    """How MAAS stores a script or a snippet."""
    return text.replace("\r\n", "\n")


class Form:
    """Each reader gives ``default`` for a field that is absent, which makes PUT partial."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.errors: dict[str, list[str]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def error(self, name: str, message: str) -> None:
        self.errors.setdefault(name, []).append(message)

    def check(self) -> None:
        if self.errors:
            raise Refusal(400, json.dumps(self.errors), JSON)

    def require(self, *names: str) -> None:
        for name in names:
            if not self.text(name):
                self.error(name, REQUIRED)

    def demand(self, name: str) -> str:
        """A parameter that the handler reads without a form."""
        if name not in self:
            raise Refusal(400, f"No provided {name}!")
        return self.raw(name)

    def raw(self, name: str, default: str = "") -> str:
        values = self.fields.get(name)
        return values[-1] if values else default

    def text(self, name: str, default: str = "") -> str:
        return self.raw(name, default).strip()

    def short_text(self, name: str, default: str = "", limit: int = 255) -> str:
        value = self.text(name, default)
        if len(value) > limit:
            self.error(name, too_long(value, limit))
        return value

    def many(self, name: str) -> list[str]:
        return list(self.fields.get(name, ()))

    def words(self, name: str, default: Iterable[str] = ()) -> list[str]:
        """Values that may be repeated, or joined by commas or spaces."""
        if name not in self:
            return list(default)
        return " ".join(self.fields[name]).replace(",", " ").split()

    def checkbox(self, name: str, default: bool = False) -> bool:
        """Django's check box: anything but ``false`` or nothing is true, ``0`` and ``no`` too."""
        return self.text(name).lower() not in ("", "false") if name in self else default

    def switch(self, name: str, default: bool = False) -> bool:
        """A boolean that is true only when it says so."""
        return self.text(name).lower() in ("true", "1") if name in self else default

    def boolean(self, name: str) -> bool:
        value = self.text(name, "false").lower()
        if value in ("true", "t", "yes", "y", "on", "1"):
            return True
        if value in ("false", "f", "no", "n", "off", "0", ""):
            return False
        raise Refusal(400, f"Invalid {name}: Value should be 'true' or 'false'")

    def integer(
        self, name: str, default: int | None = None, low: int | None = None, high: int | None = None
    ) -> int | None:
        if name not in self:
            return default
        if not (text := self.text(name)):
            return None
        if not re.fullmatch(r"-?[0-9]+", text):
            self.error(name, "Enter a whole number.")
            return default
        return self._within(name, int(text), low, high)

    def size(self, name: str, low: int | None = None, high: int | None = None) -> int | None:
        if not (text := self.text(name)):
            return None
        if not (match := _SIZE.fullmatch(text)):
            self.error(name, "Enter a valid value.")
            return None
        unit = 1000 ** " KMGT".index(match[2].upper() or " ")
        return self._within(name, int(float(match[1]) * unit), low, high)

    def choice(self, name: str, choices: Iterable[str], default: str = "") -> str:
        value = self.text(name)
        if value and value not in choices:
            self.error(name, not_a_choice(value))
            return default
        return value or default

    def listed_choice(self, name: str, choices: Iterable[str], default: str = "") -> str:
        """As ``choice``, for the fields whose error lists what is allowed."""
        value, allowed = self.text(name), list(choices)
        if value and value not in allowed:
            self.error(name, not_one_of(value, name, allowed))
            return default
        return value or default

    def address(self, name: str, default: str | None = None) -> str | None:
        if name not in self:
            return default
        if not (text := self.text(name)):
            return None
        if not (address := normal_address(text)):
            self.error(name, "Enter a valid IPv4 or IPv6 address.")
        return address

    def url(self, name: str, default: str = "") -> str:
        value = normal_url(self.text(name))
        if value and not URL.fullmatch(value):
            self.error(name, "Enter a valid URL.")
        return value or default

    def mac(self, name: str, default: str = "") -> str:
        if not (text := self.text(name)):
            return default
        if not (mac := normal_mac(text)):
            self.error(name, f"'{text}' is not a valid MAC address.")
        return mac or default

    def reference(
        self, name: str, find: Callable[[str], T | None], default: T | None = None
    ) -> T | None:
        """The object that a field names; an empty field is None."""
        if name not in self:
            return default
        if not (text := self.text(name)):
            return None
        found = find(text)
        if found is None:
            self.error(name, NO_SUCH_CHOICE)
        return found

    def unique(self, name: str, kind: str, taken: bool) -> None:
        if taken:
            self.error(name, f"{kind} with this {name.capitalize()} already exists.")

    def _within(self, name: str, value: int, low: int | None, high: int | None) -> int:
        if low is not None and value < low:
            self.error(name, f"Ensure this value is greater than or equal to {low}.")
        if high is not None and value > high:
            self.error(name, f"Ensure this value is less than or equal to {high}.")
        return value
