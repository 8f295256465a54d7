"""OS::MAAS::Script."""

from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.properties import Properties
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Values

_TYPES = {0: "commissioning", 2: "testing", 3: "release", 4: "deployment"}
_HARDWARE = ["node", "cpu", "memory", "storage", "network", "gpu"]
_PARALLEL = ["disabled", "instance", "any"]
#: Tags that MAAS derives from other fields.
_DERIVED = {*_HARDWARE, "destructive"}
_valid_name = fields.matching(
    r"(?!\d+$|\.+$)[A-Za-z0-9_@%+=:,.-]+", "must be a file name without spaces, and not a number"
)


def _content(text: str) -> str:
    if not (text := fields.file_content(text)).startswith("#!/"):
        raise ValueError("must start with a line such as #!/bin/sh")
    return text


def _vet_type(kind: str | None) -> None:
    if kind == "deployment":
        cause = "MAAS's API takes only commissioning, testing and release scripts"
        raise InvalidProperty("type", cause)


def _seconds(record: Record) -> int:
    """From Python's spelling of a duration, such as ``1 day, 0:01:00``."""
    days, _, time = record["timeout"].rpartition(", ")
    hours, minutes, seconds = map(float, time.split(":"))
    return int(((int(days.split()[0] if days else 0) * 24 + hours) * 60 + minutes) * 60 + seconds)


class Script(RegionObject):
    """A commissioning, testing or release script. ``get_resource`` gives its name.

    What the script's own metadata block sets must be left out here.
    """

    TYPE_NAME = "OS::MAAS::Script"
    NOUN = "script"
    ROUTE = "scripts"
    KNOWN_BY_NAME = True
    # Sent with the script, a description would clash with its metadata and tags would replace it.
    MARK_IN = "tags"
    MARKED_AT_ONCE = False
    FIELDS = {
        "name": fields.text("Its name.", required=True, longest=255, clean=_valid_name),
        "script": fields.text(
            "The content, usually from get_file. Needed to make one.",
            longest=2**20,
            clean=_content,
            quiet=True,
        ),
        "type": fields.text(
            "When it runs. Default: testing. Only MAAS's own scripts can be of type deployment.",
            choices=list(_TYPES.values()),
            read=lambda record: _TYPES.get(record["type"]),
        ),
        "title": fields.text("A title.", unset="", longest=255),
        "description": fields.text("Free text.", unset=""),
        "tags": fields.words("tags", "Tags to select it by. The ownership mark is one more."),
        "hardware_type": fields.text(
            "What it is about.",
            choices=_HARDWARE,
            read=lambda record: _HARDWARE[record["hardware_type"]],
            unset="node",
        ),
        "parallel": fields.text(
            "What it may run beside: nothing, other instances of itself, or any script.",
            choices=_PARALLEL,
            read=lambda record: _PARALLEL[record["parallel"]],
            unset="disabled",
        ),
        "timeout": fields.integer(
            "Seconds that it may run; 0 for ever.", least=0, most=2**31, read=_seconds, unset=0
        ),
        "destructive": fields.boolean("Whether it destroys data.", unset=False),
        "may_reboot": fields.boolean("Whether it may reboot the machine.", unset=False),
        "recommission": fields.boolean("Gather the hardware again after it.", unset=False),
        "apply_configured_networking": fields.boolean(
            "Run it with the machine's configured network.", unset=False
        ),
        "for_hardware": fields.words(
            "for_hardware",
            "Run it only on this hardware, such as pci:8086:1918.",
            each=fields.plain,
            write=lambda ids: ",".join(ids) or "[]",  # MAAS reads no text as no change.
        ),
    }

    def vet_together(self, props: Properties) -> None:
        if props.get("if_exists") == IfExists.FAIL:
            _vet_type(props.get("type"))

    @classmethod
    def form(cls, values: Values) -> dict[str, Any]:
        _vet_type(values.get("type"))
        return super().form(values)

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        """Without the content of MAAS's own, which cannot be changed."""
        return [cls._whole(directory, each) for each in directory.maas.get(cls.ROUTE)]

    @classmethod
    def candidates(cls, directory: Directory, key: Values) -> list[Record]:
        record = directory.maas.find(cls.route_to(key["name"]), slash=False)
        return [cls._whole(directory, record)] if record else []

    @classmethod
    def fetch(cls, directory: Directory, identity: str) -> Record | None:
        found = [each for each in directory.maas.get(cls.ROUTE) if cls.id_of(each) == identity]
        return cls._whole(directory, found[0]) if found else None

    @classmethod
    def _whole(cls, directory: Directory, record: Record) -> Record:
        if record["default"]:
            return record
        route = cls.route_to(record["name"])
        reply = directory.maas.exchange("GET", route, op="download", slash=False)
        return record | {"script": reply.text}

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return record["default"]

    @classmethod
    def values_of(cls, record: Record) -> Values:
        values = super().values_of(record)
        return values | {"tags": [tag for tag in values["tags"] if tag not in _DERIVED]}

    def complete(self, directory: Directory, values: Values) -> Values:
        if "tags" not in values:
            return values
        return values | {"tags": [tag for tag in values["tags"] if tag not in _DERIVED]}

    def make(self, directory: Directory, values: Values) -> Record:
        if "script" not in values:
            raise InvalidProperty("script", f"is needed: MAAS has no script {values['name']!r}")
        return super().make(directory, {name: v for name, v in values.items() if v != []})

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        directory.maas.put(self.route_to(record["name"]), self.form(changes), slash=False)

    def remove(self, directory: Directory, record: Record) -> None:
        directory.maas.delete(self.route_to(record["name"]), slash=False)
