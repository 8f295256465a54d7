"""OS::MAAS::BootSourceSelection."""

from heat_plugins.core import clock
from heat_plugins.core.errors import InvalidProperty, Overdue, PluginError, RemoteError
from heat_plugins.core.steps import Steps, pause
from heat_plugins.maas.api import names
from heat_plugins.maas.api.client import Route
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields, images
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values
from heat_plugins.maas.resource import TIMEOUT

#: MAAS may be in the middle of an import that began before the selection was made.
IMPORTS = 3
#: Seconds that MAAS gets to download a source's index, unless ``timeout`` is given.
INDEX_SECONDS = 600


class _NotOffered(PluginError):
    """The source lacks the release, or MAAS has not read its index yet. MAAS does not say which."""


def _filter(key: str, description: str) -> fields.Field:
    return fields.words(key, f"{description} Default: all.", least=1, write=list, unset=["*"])


class BootSourceSelection(RegionObject):
    """A release to import from a boot source."""

    TYPE_NAME = "OS::MAAS::BootSourceSelection"
    NOUN = "selection"
    KEY = ("boot_source", "os", "release")
    FIELDS = {
        "boot_source": fields.reference(
            refs.BOOT_SOURCE,
            "Where from. Default: the only source.",
            read=lambda record: record["boot_source_id"],
            change=Change.REPLACE,
        ),
        "os": fields.text("The operating system.", default="ubuntu", change=Change.REPLACE),
        "release": fields.text("Such as noble.", required=True, change=Change.REPLACE),
        "arches": _filter("arches", "Architectures, such as amd64."),
        "subarches": _filter("subarches", "Subarchitectures, such as generic."),
        "labels": _filter("labels", "Labels, such as stable."),
        "wait_for_import": fields.boolean(
            "Start an import, and be complete only once MAAS has the images. Otherwise MAAS "
            "fetches them at its next hourly import.",
            use=Use.LOCAL,
        ),
        "timeout": fields.Field(TIMEOUT, use=Use.LOCAL),
    }

    @classmethod
    def id_of(cls, record: Record) -> str:
        return f"{record['boot_source_id']}/{record['id']}"

    @classmethod
    def route_to(cls, identity: str) -> Route:
        source, _, selection = identity.partition("/")
        return ("boot-sources", source, "selections", selection)

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        keys = [{"boot_source": source["id"]} for source in directory.listed("boot-sources")]
        return [record for key in keys for record in cls.candidates(directory, key)]

    @classmethod
    def candidates(cls, directory: Directory, key: Values) -> list[Record]:
        return directory.maas.find(("boot-sources", key["boot_source"], "selections")) or []

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        """By SOURCE/ID, the selection's own id, or OS/RELEASE."""
        records = [
            each | {"physical": cls.id_of(each), "name": f"{each['os']}/{each['release']}"}
            for each in cls.live(directory)
        ]
        return names.pick(cls.NOUN, text, records, "physical", "id", "name")

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return images.is_for_commissioning(directory.maas, record)

    def reconcile(self) -> Steps[None]:
        deadline = self.deadline(self.wanted["timeout"] or INDEX_SECONDS)
        while True:
            try:
                return (yield from super().reconcile())
            except _NotOffered as error:
                if clock.now() >= deadline:
                    raise Overdue(
                        f"timed out waiting for the boot source to offer {error}; either it has no "
                        "such release, or MAAS cannot download or verify its index"
                    ) from None
            yield from pause(self.maas.settings.poll_interval)

    def complete(self, directory: Directory, values: Values) -> Values:
        if "boot_source" in values:
            return values
        if self.relation and self.resource_id:
            return values | {"boot_source": self.resource_id.partition("/")[0]}
        sources = directory.listed("boot-sources")
        if len(sources) != 1:
            raise InvalidProperty("boot_source", f"is needed: MAAS has {len(sources)} of them")
        return values | {"boot_source": str(sources[0]["id"])}

    def make(self, directory: Directory, values: Values) -> Record:
        # Without these MAAS stores empty lists, which select nothing.
        form = self.form({key: ["*"] for key in ("arches", "subarches", "labels")} | values)
        # MAAS reads a new source's index in the background. Another selection shows that it has.
        indexed = bool(self.candidates(directory, values))
        route = ("boot-sources", form.pop("boot_source"), "selections")
        try:
            return directory.maas.post(route, form)
        except RemoteError as error:
            if indexed or "has no available images for download" not in error.detail:
                raise
            raise _NotOffered(f"{values['os']}/{values['release']}") from None

    def discard(self, directory: Directory, record: Record) -> None:
        if not self.built_in(directory, record):
            super().discard(directory, record)
        else:
            self.report(f"Left {self.label(record)} in MAAS, which commissions with that release")

    def finish(self, directory: Directory, record: Record, values: Values) -> Steps[None]:
        if not values.get("wait_for_import"):
            return
        maas, deadline, started = directory.maas, self.deadline(values.get("timeout")), 0
        while missing := images.missing(maas, record):
            what = f"{record['os']}/{record['release']} for {', '.join(missing)}"
            if clock.now() >= deadline:
                raise Overdue(f"timed out waiting for MAAS to import {what}")
            if not images.importing(maas):
                if started == IMPORTS:
                    raise PluginError(
                        f"{IMPORTS} imports ended without {what}; MAAS's log says why"
                    )
                maas.exchange("POST", "boot-resources", op="import")
                started += 1
            yield from images.until_imported(maas, deadline)

    def faults(self, directory: Directory, record: Record, values: Values) -> list[str]:
        missing = images.missing(directory.maas, record) if values.get("wait_for_import") else []
        return [f"has no image for {arch}" for arch in missing]
