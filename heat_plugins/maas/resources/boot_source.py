"""OS::MAAS::BootSource."""

import base64

from heat_plugins.core.resource import Properties
from heat_plugins.maas.api.client import Route
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields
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
        "url": fields.text("The stream's URL.", required=True),
        "keyring_filename": fields.text(
            "The path of its keyring on the MAAS server. Default: Ubuntu's cloud image keyring."
        ),
        "keyring_data": fields.text(
            "Instead: the binary keyring itself, in base64.",
            longest=2**18,
            clean=_base64,
            quiet=True,
        ),
    }

    def vet_together(self, props: Properties) -> None:
        fields.at_most_one(props, "keyring_filename", "keyring_data")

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
        selections = directory.maas.get(("boot-sources", record["id"], "selections"))
        return [f"the selection of {each['os']}/{each['release']}" for each in selections]
