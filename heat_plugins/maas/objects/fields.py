"""A row of a type's table: one property, as the template, a request and a record have it.

Values are compared in one canonical form, in which a reference is an id as text and "not set"
is the empty string. None means that the template left the property out.
"""

import dataclasses
import enum
import ipaddress
import re
from collections.abc import Callable
from typing import Any

from heat_plugins.core import marks, schema
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.maas import addresses
from heat_plugins.maas.api import names
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects.directory import Directory, Reference

#: Canonical values by property name.
Values = dict[str, Any]
#: What a column of 255 characters leaves beside the mark.
LONGEST_COMMENT = 170


class Change(enum.Enum):
    """What a new value takes."""

    EDIT = "edit"
    #: Another object, made before this one is deleted.
    REPLACE = "replace"
    #: Deleting and making it again, because MAAS would not have the two side by side.
    REMAKE = "remake"
    REFUSE = "refuse"


class Use(enum.Enum):
    READ_WRITE = "read and write"
    #: MAAS takes it and never returns it, so it is sent whenever the template's value changes.
    WRITE_ONLY = "write only"
    #: For the type's own code; the base neither sends nor compares it.
    LOCAL = "local"


@dataclasses.dataclass(frozen=True)
class Field:
    schema: Any
    #: From the template's value to the canonical one. Raises ValueError with the cause.
    clean: Callable[[Any], Any] = lambda value: value
    #: From a record to the canonical value. Default: the key of the property's name.
    read: Callable[[Record], Any] | None = None
    #: From the canonical value to a request's.
    write: Callable[[Any], Any] = lambda value: value
    refers: Reference | None = None
    #: What MAAS has if it is never set. A property that is taken out of the template goes back
    #: to this; with None it stays as it is.
    unset: Any = None
    change: Change = Change.EDIT
    use: Use = Use.READ_WRITE
    #: Secret or long: its value is never shown.
    quiet: bool = False
    #: False where MAAS has no request that empties it, once it has a value.
    clearable: bool = True
    #: MAAS damages it in an edit that leaves it out, so it goes with every one.
    repeated: bool = False

    def cleaned(self, name: str, value: Any) -> Any:
        try:
            return self.clean(value)
        except ValueError as error:
            raise InvalidProperty(name, str(error)) from None

    def canonical(self, directory: Directory, name: str, value: Any) -> Any:
        value = self.cleaned(name, value)
        if self.refers is None or value == "":
            return value
        try:
            return self.refers.id_of(directory, value)
        except PluginError as error:
            if type(error) not in (PluginError, names.NoSuchObject):
                raise
            raise InvalidProperty(name, str(error)) from None

    def found_in(self, name: str, record: Record) -> Any:
        value = self.read(record) if self.read else record.get(name)
        if self.refers and isinstance(value, dict):
            value = value[self.refers.id_key]
        if value is None:
            return ""
        return str(value) if self.refers else value


_OPTIONS = {each.name for each in dataclasses.fields(Field)}


def _field(make: Callable[..., Any], description: str, options: dict[str, Any]) -> Field:
    """Options that are not a Field's go to the schema."""
    own = {key: options.pop(key) for key in _OPTIONS & options.keys()}
    if own.get("unset") == "" and make is schema.text:
        options["blank"] = True
    return Field(make(description, **options), **own)


def plain(value: str) -> str:
    """MAAS trims text, and cannot store a NUL."""
    if "\0" in value:
        raise ValueError("must not contain a NUL character")
    return value.strip()


def filled(value: str) -> str:
    if not (value := plain(value)):
        raise ValueError("must not be blank")
    return value


def verbatim(value: str) -> str:
    """Text that MAAS does not trim."""
    filled(value)
    return value


def file_content(value: str) -> str:
    """MAAS stores a script or a snippet with Unix line ends."""
    return re.sub(r"\r+\n", "\n", verbatim(value))


def url(value: str) -> str:
    """MAAS supplies a missing scheme, and writes one in lower case."""
    scheme, colon, rest = (value := filled(value)).partition(":")
    if colon and re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*", scheme):
        return f"{scheme.lower()}:{rest}"
    return f"http://{value}"


def matching(pattern: str, rule: str) -> Callable[[str], str]:
    def clean(value: str) -> str:
        if not re.fullmatch(pattern, value := plain(value)):
            raise ValueError(f"{value!r} {rule}")
        return value

    return clean


def ip_address(value: str) -> str:
    """It may be empty."""
    return (value := plain(value)) and addresses.ip(value)


mac_address = addresses.mac


def text(description: str, **options: Any) -> Field:
    clean = plain if options.get("unset") == "" else filled
    return _field(schema.text, description, {"clean": clean} | options)


def name(description: str, *, spaces: bool = False, **options: Any) -> Field:
    rule = "must be letters, digits, hyphens and underscores" + ", or spaces between them" * spaces
    clean = matching(r"\w[ \w-]*" if spaces else r"[\w-]+", rule)
    return text(description, **{"clean": clean, "required": True, "longest": 255} | options)


def remark(
    description: str = "Free text. The ownership mark is appended.", **options: Any
) -> Field:
    """A description or comment, which can carry the mark."""
    return text(description, clean=lambda value: plain(marks.strip(value)), unset="", **options)


def address(description: str, **options: Any) -> Field:
    optional = options.get("unset") == ""
    clean = ip_address if optional else lambda value: ip_address(filled(value))
    return text(description, clean=clean, longest=255, **options)


def integer(description: str, **options: Any) -> Field:
    return _field(schema.integer, description, options)


def boolean(description: str, **options: Any) -> Field:
    return _field(schema.boolean, description, options)


def reference(to: Reference, description: str, **options: Any) -> Field:
    return text(f"{description} By {to.spelling}.", refers=to, **options)


word = matching(r"[^,\s]+", "must be one word, without commas")


def words(
    key: str,
    description: str,
    *,
    each: Callable[[str], str] = word,
    ordered: bool = False,
    least: int = 0,
    **options: Any,
) -> Field:
    """A list, sent with commas. Unless it is ``ordered``, it is a set."""

    def arrange(values: Any) -> list[str]:
        unique = dict.fromkeys(filter(None, values or []))
        return list(unique) if ordered else sorted(unique)

    def clean(values: list[str | None]) -> list[str]:
        if len(values) < least:
            raise ValueError("must not be empty")
        return arrange([each(filled(value or "")) for value in values])

    find = options.pop("read", lambda record: record.get(key))
    given = {
        "clean": clean,
        "read": lambda record: arrange(find(record)),
        "write": ",".join,
        "unset": None if least else [],
        "item": schema.text(),
    }
    return _field(schema.listing, description, given | options)


def at_most_one(props: dict[str, Any], *keys: str) -> None:
    given = [key for key in keys if props.get(key) not in (None, "")]
    if len(given) > 1:
        raise InvalidProperty(given[1], f"cannot be given together with {given[0]}")


def left_out(props: dict[str, Any], *keys: str) -> bool:
    """At validation, a property that is absent has a value that is not known yet."""
    return all(key in props and props[key] is None for key in keys)


def subnet_of(directory: Directory, values: Values, key: str) -> str:
    """The id of the given subnet, or else of the smallest that holds the address in ``key``."""
    if "subnet" in values:
        return values["subnet"]
    networks = {ipaddress.ip_network(each["cidr"]): each for each in directory.listed("subnets")}
    holding = [each for each in networks if ipaddress.ip_address(values[key]) in each]
    if not holding:
        raise InvalidProperty(key, f"MAAS has no subnet that holds {values[key]}")
    return str(networks[max(holding, key=lambda network: network.prefixlen)]["id"])
