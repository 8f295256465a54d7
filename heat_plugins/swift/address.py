"""Where a handle's signals are, as its URL tells, and which rows of a listing they are."""

import dataclasses
import datetime
import re
import urllib.parse

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.swift.store import Entry

#: In a container of ours: the object behind ``endpoint``, and the prefix of senders' own objects.
OBJECT = "signal"
SENDERS = "sender/"

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Heat's own handle does not quote the object's name, so the query starts at the last "?".
_URL = re.compile(
    rf"https?://[^?#]+/v1/(?P<account>[^/?#]+)/"
    rf"(?:(?P<ours>heat-signals-(?P<owner>{_UUID})-{_UUID})/{OBJECT}"
    rf"|(?P<shared>{_UUID})/(?P<name>[^/]+))"
    r"\?[^?\s]*temp_url_sig=[^?\s]+"
)
#: Legacy versioning moves an object to <length of its name>name/<time at which it was written>.
_ARCHIVED = re.compile(r"[0-9a-f]{3}(?P<name>.+)/(?P<seconds>[0-9]{10})\.(?P<part>[0-9]{3,6})\w*")
_EPOCH = datetime.datetime.fromtimestamp(0, datetime.timezone.utc)


@dataclasses.dataclass(frozen=True, order=True)
class Arrival:
    """One PUT. It is the same arrival after legacy versioning has moved its object."""

    #: Microseconds since the epoch, by Swift's clock.
    moment: int
    key: str
    entry: Entry = dataclasses.field(compare=False)
    #: The name to which it was sent.
    name: str = dataclasses.field(compare=False)


@dataclasses.dataclass(frozen=True)
class Address:
    account: str
    container: str
    name: str
    stack_id: str

    @classmethod
    def of(cls, url: str) -> "Address":
        found = _URL.fullmatch(url.strip())
        if found is None:
            raise InvalidProperty(
                "handle", "is not a valid SwiftSignalHandle; give it {get_resource: <the handle>}"
            )
        account = urllib.parse.unquote(found["account"])
        if found["ours"]:
            return cls(account, found["ours"], OBJECT, found["owner"])
        return cls(account, found["shared"], found["name"], found["shared"])

    @property
    def built_in(self) -> bool:
        """Made by Heat's own handle, in a container that the whole stack shares."""
        return self.container == self.stack_id

    def holds(self, entry: Entry) -> bool:
        return self._written(entry) is not None

    def arrivals(self, listing: list[Entry]) -> list[Arrival]:
        """This handle's signals, oldest first."""
        found = {}
        for entry in listing:
            if written := self._written(entry):
                name, moment = written
                # Not every store lists a time as finely as it puts it in an archived name.
                key = entry.version or f"{name}:{moment // 1000}:{entry.etag}"
                # While both are listed, the archived copy is the one that will not change.
                if key not in found or entry.name != name:
                    found[key] = Arrival(moment, key, entry, name)
        return sorted(found.values())

    def _written(self, entry: Entry) -> tuple[str, int] | None:
        """To which of this handle's objects it was written, and when."""
        if self._owns(entry.name):
            return entry.name, (entry.modified - _EPOCH) // datetime.timedelta(microseconds=1)
        old = _ARCHIVED.fullmatch(entry.name)
        if old and self._owns(old["name"]):
            return old["name"], int(old["seconds"] + old["part"].ljust(6, "0"))
        return None

    def _owns(self, name: str) -> bool:
        return name == self.name or (not self.built_in and name.startswith(SENDERS))
