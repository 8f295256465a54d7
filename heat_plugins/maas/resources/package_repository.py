"""OS::MAAS::PackageRepository."""

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ownership import Relation
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields, settings
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Values


class PackageRepository(RegionObject):
    """An APT repository or PPA for deployed machines, or edits to one of Ubuntu's two archives."""

    TYPE_NAME = "OS::MAAS::PackageRepository"
    NOUN = "package repository"
    ROUTE = "package-repositories"
    FIELDS = {
        "name": fields.text(
            "The repository's name. Ubuntu's are main_archive and ports_archive.",
            required=True,
            longest=41,
        ),
        "url": fields.text("Its URL, or ppa:OWNER/NAME. Needed to make one.", clean=fields.url),
        "distributions": fields.words(
            "distributions", "Such as noble.", ordered=True, clearable=False
        ),
        "components": fields.words("components", "Such as main.", ordered=True, clearable=False),
        "arches": fields.words(
            "arches",
            "Its architectures. Default: amd64 and i386.",
            least=1,
            unset=["amd64", "i386"],
        ),
        "disabled_pockets": fields.words("disabled_pockets", "Of updates, security and backports."),
        "disabled_components": fields.words(
            "disabled_components", "For Ubuntu's archives: of restricted, universe and multiverse."
        ),
        "disable_sources": fields.boolean("Leave out deb-src lines.", unset=False),
        "key": fields.text("Its signing key, armoured.", unset="", longest=50_000, quiet=True),
        "enabled": fields.boolean("Whether machines get it.", unset=True),
    }

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return record["name"] in settings.ARCHIVES

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        # One that was taken over may have a key, or other values, that the template lacks.
        emptied = self.cannot_empty(record, values)
        if emptied and self.relation is Relation.MADE and "url" in values:
            return {Change.REMAKE: emptied[0]}
        return super().changes_needed(record, values)

    def make(self, directory: Directory, values: Values) -> Record:
        if "url" not in values:
            raise InvalidProperty("url", f"is needed: MAAS has no repository {values['name']!r}")
        return super().make(directory, {name: v for name, v in values.items() if v != []})
