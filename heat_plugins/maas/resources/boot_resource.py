"""OS::MAAS::BootResource."""

import hashlib
import re
from collections.abc import Callable

from heat_plugins.core import clock, schema
from heat_plugins.core.errors import InvalidProperty, Overdue, RemoteError
from heat_plugins.core.ownership import IfExists, Relation
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, pause
from heat_plugins.maas.api import names
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields, image_sources
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values
from heat_plugins.maas.objects.table import with_mark

_SOURCES = ("glance_image", "swift_object")
#: Each type as a request has it, and as MAAS then shows it.
_FILETYPES = {
    "tgz": "root-tgz",
    "tbz": "root-tbz",
    "txz": "root-txz",
    "ddtgz": "root-dd",
    "ddtbz": "root-dd.tar.bz2",
    "ddtxz": "root-dd.tar.xz",
    "ddtar": "root-dd.tar",
    "ddbz2": "root-dd.bz2",
    "ddgz": "root-dd.gz",
    "ddxz": "root-dd.xz",
    "ddraw": "root-dd.raw",
}
#: Seconds of copying after which Heat gets a turn, to cancel or time out.
_TURN = 10.0


def _swift_object(given: dict[str, str]) -> dict[str, str]:
    if "/" in given["container"]:
        raise ValueError("a container's name has no slash")
    if {".", ".."} & {given["container"], *given["object"].split("/")}:
        raise ValueError("'.' and '..' cannot be parts of its name")
    return given


def _newest_file(record: Record) -> Record:
    """Versions are a date, then .1, .2 and so on."""
    sets = record.get("sets") or {}
    order = sorted(sets, key=lambda version: [int(n) for n in re.findall("[0-9]+", version)])
    files = [each for version in order for each in sets[version]["files"].values()]
    return files[-1] if files else {}


def _filetype(record: Record) -> str | None:
    kind = _newest_file(record).get("filetype")
    return next((name for name, stored in _FILETYPES.items() if stored == kind), kind)


class BootResource(RegionObject):
    """A custom image, copied to MAAS from Glance or Swift with the stack's credentials.

    A Deployment takes it as ``distro_series: custom/NAME``.
    """

    TYPE_NAME = "OS::MAAS::BootResource"
    NOUN = "boot resource"
    ROUTE = "boot-resources"
    KEY = ("name", "architecture")
    MARK_IN = "title"
    FIELDS = {
        "name": fields.text(
            "Its name: NAME, custom/NAME, or OS/RELEASE such as rhel/9.",
            required=True,
            longest=255,
            clean=lambda text: fields.matching(r"[\w.-]+(/[\w.-]+)?", "is not an image's name")(
                text
            ).removeprefix("custom/"),
            read=lambda record: record["name"].removeprefix("custom/"),
            change=Change.REPLACE,
        ),
        "architecture": fields.text(
            "Its architecture.",
            default="amd64/generic",
            clean=lambda text: fields.filled(text) + "/generic" * ("/" not in text),
            change=Change.REPLACE,
        ),
        "title": fields.remark("A title, with the mark appended. A change copies the image again."),
        "filetype": fields.text(
            "The image's format. Default: tgz.",
            choices=list(_FILETYPES),
            read=_filetype,
        ),
        "base_image": fields.text(
            "What a custom image is built on, such as ubuntu/noble.",
            clean=lambda text: fields.filled(text).lower(),
            change=Change.REMAKE,
        ),
        "sha256": fields.text(
            "The image's SHA-256, to check it by. Default: that of what is read.",
            clean=lambda text: fields.matching("[0-9a-f]{64}", "is not a SHA-256")(text.lower()),
            read=lambda record: _newest_file(record).get("sha256"),
        ),
        "glance_image": fields.text("The Glance image to copy, by name or id.", use=Use.LOCAL),
        "swift_object": fields.Field(
            schema.mapping(
                "Instead: the Swift object to copy, in the stack's project.",
                {
                    "container": schema.text("Its container.", required=True, longest=256),
                    "object": schema.text("Its name.", required=True, longest=1024),
                },
            ),
            clean=_swift_object,
            use=Use.LOCAL,
        ),
    }

    _source: image_sources.Source | None = None
    _sha256: str | None = None

    def vet_together(self, props: Properties) -> None:
        fields.at_most_one(props, *_SOURCES)
        if props.get("if_exists") == IfExists.FAIL and fields.left_out(props, *_SOURCES):
            raise InvalidProperty("glance_image", "is needed, or swift_object")

    @classmethod
    def candidates(cls, directory: Directory, key: Values) -> list[Record]:
        listed = directory.maas.get(cls.ROUTE, {"type": "uploaded"})
        found = [cls.fetch(directory, cls.id_of(each)) for each in listed if cls.has_key(each, key)]
        return [each for each in found if each]

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        return cls.candidates(directory, {})

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        return names.pick(cls.NOUN, text.removeprefix("custom/"), cls.live(directory), "id", "name")

    def complete(self, directory: Directory, values: Values) -> Values:
        return values | ({"sha256": self._sha256} if self._sha256 else {})

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        needed = super().changes_needed(record, values)
        if Change.REMAKE in needed and not any(name in values for name in _SOURCES):
            needed[Change.REFUSE] = needed[Change.REMAKE]  # There would be no way back.
        return needed

    def reconcile(self) -> Steps[None]:
        self._source = self._sha256 = None
        directory = self.begin()
        values = self.values_in(directory, self.wanted)
        present = self.candidates(directory, self.key_in(values))
        made = self.relation is Relation.MADE or self.mark in map(self.mark_on, present)
        wanted = made or not present or self.wanted["if_exists"] == IfExists.TAKE_OVER
        if wanted and any(name in values for name in _SOURCES):
            yield from self._measure(values, present[0] if present else {})
        yield from super().reconcile()

    def _measure(self, values: Values, present: Record) -> Steps[None]:
        """MAAS wants the size and digest first, and drops the old image as soon as it has them."""
        if "glance_image" in values:
            source = image_sources.from_glance(self, values["glance_image"])
        else:
            place = values["swift_object"]
            source = image_sources.from_swift(self, place["container"], place["object"])
        if not source.size:
            raise InvalidProperty(source.where, "is empty")
        version, digest = self.ledger.get("source", (None, None))
        given = values.get("sha256")
        if version != source.version:
            digest = given
            if given is None or _newest_file(present).get("complete"):
                digest = yield from self._stream(source, lambda piece: None)
                self.ledger.put(source=[source.version, digest])
        if given not in (None, digest):
            raise InvalidProperty("sha256", f"the {source.where} has {digest}")
        self._source, self._sha256 = source, digest

    def _stream(self, source: image_sources.Source, take: Callable[[bytes], object]) -> Steps[str]:
        digest, turn = hashlib.sha256(), clock.now() + _TURN
        for piece in source.pieces():
            digest.update(piece)
            take(piece)
            if clock.now() >= turn:
                yield None
                turn = clock.now() + _TURN
        return digest.hexdigest()

    def _announce(self, directory: Directory, values: Values) -> Record:
        """Makes the resource, or gives it a new and empty file."""
        if self._source is None:
            raise InvalidProperty("glance_image", "is needed, or swift_object, to copy it from")
        title = with_mark(values.get("title", ""), self.mark)
        form = self.form({name: value for name, value in values.items() if value})
        form |= {"title": title, "size": self._source.size, "sha256": self._sha256}
        record = directory.maas.post(self.ROUTE, form)
        self.ledger.put(fresh=_newest_file(record).get("upload_uri"), copied=None)
        return record

    def make(self, directory: Directory, values: Values) -> Record:
        return self._announce(directory, values)

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        # Adding or removing only the mark is not worth a copy.
        found = self.values_of(record)
        after = found | changes | {"title": with_mark(changes.get("title", found["title"]), None)}
        if after != found:
            self._announce(directory, after)

    def finish(self, directory: Directory, record: Record, values: Values) -> Steps[None]:
        file = _newest_file(record)
        if not file.get("complete") and self.ledger.get("copied", "") != file.get("upload_uri"):
            # MAAS appends whatever it is sent, so an interrupted copy starts again with a new file.
            if self.ledger.get("fresh", "") != file.get("upload_uri"):
                record = self._announce(directory, self.values_of(record))
            yield from self._copy(directory, record)
        deadline = self.deadline()
        while not _newest_file(self.reread(directory, record)).get("complete"):
            if clock.now() >= deadline:
                raise Overdue("timed out waiting for every region controller to have the image")
            yield from pause(directory.maas.settings.poll_interval)

    def _copy(self, directory: Directory, record: Record) -> Steps[None]:
        uri = _newest_file(record).get("upload_uri")
        if uri is None:
            return  # MAAS has these bytes already.
        if self._source is None:
            raise InvalidProperty("glance_image", "is needed, or swift_object, to copy it from")
        route = (self.ROUTE, record["id"], "upload", uri.rstrip("/").rpartition("/")[2])
        self.ledger.put(fresh=None)
        try:
            digest = yield from self._stream(
                self._source, lambda piece: directory.maas.exchange("PUT", route, body=piece)
            )
        except RemoteError as error:
            if "SHA256" not in error.detail:
                raise
            digest = ""
        if digest != self._sha256:
            raise InvalidProperty("sha256", f"does not match the {self._source.where}")
        self.ledger.put(copied=uri, source=[self._source.version, digest])

    def faults(self, directory: Directory, record: Record, values: Values) -> list[str]:
        file = _newest_file(record)
        _, copied = self.ledger.get("source", (None, file.get("sha256")))
        if not file.get("complete"):
            return ["is not complete"]
        return [] if file["sha256"] == copied else ["has other content than was copied"]
