"""OS::MAAS::BootSource."""

import base64

from heat_plugins.core.properties import Properties
from heat_plugins.maas.api.client import Route
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields, images
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Values

UBUNTU_KEYRING = "/usr/share/keyrings/ubuntu-cloudimage-keyring.gpg"


def _base64(text: str) -> str:
    try:
        keyring = base64.b64decode("".join(fields.filled(text).split()), validate=True)
    except ValueError:
        raise ValueError("must be a binary GPG keyring in base64") from None
    return base64.b64encode(keyring).decode()


class BootSource(RegionObject):
    """A stream of boot images, such as a local mirror."""

    TYPE_NAME = "OS::MAAS::BootSource"
    NOUN = "boot source"
    ROUTE = "boot-sources"
    KEY = ("url",)
    FIELDS = {
        "url": fields.text("The stream's URL.", required=True, clean=fields.url),
        "keyring_filename": fields.text(
            "The path of its keyring on the MAAS server. Default: Ubuntu's cloud image keyring."
        ),
        "keyring_data": fields.text(
            "Instead: the binary keyring itself, in base64.",
            longest=2**18,
            clean=_base64,
            quiet=True,
            repeated=True,  # MAAS would answer 500.
        ),
    }

    def vet_together(self, props: Properties) -> None:
        fields.at_most_one(props, "keyring_filename", "keyring_data")

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        """The only source of the commissioning image."""
        return _commissioning_sources(directory) == [record["id"]]

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        if record["keyring_data"] and "keyring_filename" in values:
            return {Change.REFUSE: "keyring_data"}  # A request cannot clear it.
        return super().changes_needed(record, values)

    def make(self, directory: Directory, values: Values) -> Record:
        return self._send(
            directory, "POST", self.ROUTE, {"keyring_filename": UBUNTU_KEYRING} | values
        )

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        self._send(directory, "PUT", self.route_to(self.id_of(record)), changes)

    def _send(self, directory: Directory, method: str, route: Route, values: Values) -> Record:
        form, files = self.form(values), {}
        if "keyring_data" in form:
            files["keyring_data"] = base64.b64decode(form.pop("keyring_data"))
            form["keyring_filename"] = ""
        return directory.maas.call(method, route, form, files=files)

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        selections = _selections(directory, record)
        if set(_commissioning_sources(directory)) - {record["id"]}:
            # That selection can only go with its source, and MAAS has the image elsewhere.
            maas = directory.maas
            selections = [s for s in selections if not images.is_for_commissioning(maas, s)]
        return [f"the selection of {each['os']}/{each['release']}" for each in selections]


def _selections(directory: Directory, source: Record) -> list[Record]:
    return directory.maas.find(("boot-sources", source["id"], "selections")) or []


def _commissioning_sources(directory: Directory) -> list[int]:
    return [
        source["id"]
        for source in directory.listed("boot-sources")
        if any(
            images.is_for_commissioning(directory.maas, s) for s in _selections(directory, source)
        )
    ]
