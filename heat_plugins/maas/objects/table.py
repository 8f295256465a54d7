"""One kind of object in a MAAS region: its route, its natural key and its fields.

Everything here is a class method that needs no stack, so importers use it too::

    directory = Directory(maas)
    for record in Subnet.live(directory):
        Subnet.id_of(record), Subnet.to_properties(directory, record), Subnet.references(record)
"""

from typing import Any, ClassVar

from heat_plugins.core import marks
from heat_plugins.core.secrets import without_credentials
from heat_plugins.maas.api import names
from heat_plugins.maas.api.client import Route
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Field, Use, Values


class Table:
    #: What to call one in a message.
    NOUN: ClassVar[str]
    #: Where they are listed and made.
    ROUTE: ClassVar[Route]
    FIELDS: ClassVar[dict[str, Field]]
    #: The fields whose values say which object a template means.
    KEY: ClassVar[tuple[str, ...]] = ("name",)
    #: The field that carries the ownership mark, if MAAS returns any that can.
    MARK_IN: ClassVar[str | None] = None
    #: The record's key for the physical id.
    ID: ClassVar[str] = "id"

    # Reading.

    @classmethod
    def id_of(cls, record: Record) -> str:
        return str(record[cls.ID])

    @classmethod
    def route_to(cls, identity: str) -> Route:
        return (*([cls.ROUTE] if isinstance(cls.ROUTE, str) else cls.ROUTE), identity)

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        """All that the region has."""
        return directory.maas.get(cls.ROUTE)

    @classmethod
    def candidates(cls, directory: Directory, key: Values) -> list[Record]:
        """At least those that have this key."""
        return cls.live(directory)

    @classmethod
    def fetch(cls, directory: Directory, identity: str) -> Record | None:
        return directory.maas.find(cls.route_to(identity))

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        """By id or natural name, as ``external_id`` may have it."""
        keys = [cls.ID, *(key for key in cls.KEY if len(cls.KEY) == 1)]
        return names.pick(cls.NOUN, text, cls.live(directory), *keys)

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        """Whether it cannot be deleted. Edits to it are undone instead."""
        return False

    @classmethod
    def values_of(cls, record: Record) -> Values:
        """The canonical value of each field that MAAS returns, without the mark."""
        values = {
            name: field.found_in(name, record)
            for name, field in cls.FIELDS.items()
            if field.use is Use.READ_WRITE
        }
        if cls.MARK_IN:
            values[cls.MARK_IN] = with_mark(values[cls.MARK_IN], None)
        return values

    @classmethod
    def mark_on(cls, record: Record) -> str | None:
        if cls.MARK_IN is None:
            return None
        value = cls.FIELDS[cls.MARK_IN].found_in(cls.MARK_IN, record)
        if isinstance(value, list):
            return next(filter(marks.is_mark, value), None)
        return marks.find(value)

    @classmethod
    def has_key(cls, record: Record, key: Values) -> bool:
        found = cls.values_of(record)
        return all(found[name] == key[name] for name in cls.KEY if name in key)

    @classmethod
    def label(cls, record: Record) -> str:
        found = cls.values_of(record)
        fields = [name for name in cls.KEY if not cls.FIELDS[name].quiet]
        key = " ".join(str(found[name]) for name in fields if not cls.FIELDS[name].refers)
        identity = cls.id_of(record)
        suffix = "" if key == identity else f" (id {identity})"
        return without_credentials(f"{cls.NOUN} {key}".strip() + suffix)

    @classmethod
    def shown(cls, record: Record) -> Record:
        hidden = {name for name, field in cls.FIELDS.items() if field.quiet} | {"history"}
        return {
            key: without_credentials(value) if isinstance(value, str) else value
            for key, value in record.items()
            if key not in hidden
        }

    # For importers.

    @classmethod
    def to_properties(cls, directory: Directory, record: Record) -> dict[str, Any]:
        """Properties that describe it, with references by name and without MAAS's defaults."""
        return {
            name: refers.name_of(directory, value) if (refers := cls.FIELDS[name].refers) else value
            for name, value in cls.values_of(record).items()
            if value not in ("", [], cls.FIELDS[name].unset)
        }

    @classmethod
    def references(cls, record: Record) -> dict[str, tuple[str, str]]:
        """For each property that could be a ``get_resource``: the type, and what that gives."""
        return {
            name: (refers.type_name, value)
            for name, value in cls.values_of(record).items()
            if (refers := cls.FIELDS[name].refers) and refers.type_name and value
        }

    # Writing.

    @classmethod
    def form(cls, values: Values) -> dict[str, Any]:
        return {
            name: field.write(values[name])
            for name, field in cls.FIELDS.items()
            if name in values and field.use is not Use.LOCAL
        }


def with_mark(value: Any, mark: str | None) -> Any:
    """Text or tags with this mark and no other, or with none."""
    if isinstance(value, list):
        return [tag for tag in value if not marks.is_mark(tag)] + ([mark] if mark else [])
    return marks.embed(value, mark) if mark else marks.strip(value).strip()
