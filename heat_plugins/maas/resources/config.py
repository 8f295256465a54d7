"""OS::MAAS::Config."""

import json
import re
from typing import Any

from heat.engine import properties
from oslo_utils import strutils

from heat_plugins.core import http, schema
from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.core.secrets import may_name_a_secret, without_credentials
from heat_plugins.maas.api import names
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields, settings
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Values

_REPOSITORIES = "package-repositories"


def _simple(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(each, str | int) for each in value):
        value = " ".join(map(str, value))
    if isinstance(value, dict | list):
        raise ValueError("must be text, a number, a boolean or a list of text")
    if isinstance(value, str) and len(value) > schema.LONGEST_TEXT:
        raise ValueError(f"must be at most {schema.LONGEST_TEXT} characters")
    return fields.plain(value) if isinstance(value, str) else value


class Config(RegionObject):
    """One of MAAS's settings. Deleting the resource restores the earlier value."""

    TYPE_NAME = "OS::MAAS::Config"
    NOUN = "setting"
    ID = "name"
    FIELDS = {
        "name": fields.name("The setting, such as upstream_dns.", change=Change.REPLACE),
        "value": fields.Field(
            properties.Schema(
                properties.Schema.ANY,
                "Text, a number, a boolean, or a list to join with spaces.",
                required=True,
                update_allowed=True,
            ),
            clean=_simple,
            quiet=True,
        ),
    }
    ATTRIBUTES = {"value": schema.attribute("The value as text, unless it is a secret.")}

    @classmethod
    def fetch(cls, directory: Directory, identity: str) -> Record | None:
        try:
            value = directory.maas.get_config(identity)
        except RemoteError as error:
            if error.status == 400:
                return None
            raise
        return {"name": identity, "value": value}

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        """Those to import that this MAAS knows and has a value for."""
        found = [cls.fetch(directory, name) for name in settings.to_import()]
        return [each for each in found if each and each["value"] not in (None, "")]

    @classmethod
    def candidates(cls, directory: Directory, key: Values) -> list[Record]:
        return [cls.look_up(directory, key["name"])]

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        if (record := cls.fetch(directory, text)) is None:
            raise InvalidProperty("name", f"MAAS has no setting {text!r}")
        return record

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return True

    @classmethod
    def shown(cls, record: Record) -> Record:
        value = Config.values_of(record)["value"]
        text = without_credentials(value) if isinstance(value, str) else json.dumps(value)
        return {
            "name": record["name"],
            "value": None if may_name_a_secret(record["name"]) else text,
        }

    def always_there(self, directory: Directory, record: Record) -> bool:
        return True

    def complete(self, directory: Directory, values: Values) -> Values:
        """The value takes the type of the present one: MAAS reads "no" and 0 as true."""
        if "value" not in values:
            raise InvalidProperty("value", "is needed; for none, use the empty string")
        name, value = values["name"], values["value"]
        present = self.look_up(directory, name)["value"]
        text = json.dumps(value) if isinstance(value, bool) else str(value)
        if isinstance(present, bool):
            try:
                return values | {"value": strutils.bool_from_string(text, strict=True)}
            except ValueError:
                raise InvalidProperty("value", f"{name} takes true or false") from None
        if isinstance(present, int) and re.fullmatch("-?[0-9]{1,18}", text):
            return values | {"value": int(text)}
        return values | {"value": text}

    def observe(self, record: Record, values: Values) -> Values:
        found = self.values_of(record)

        def spelled(value: Any) -> str:
            return settings.as_stored(record["name"], str(value))

        if "value" in values and spelled(values["value"]) == spelled(found["value"]):
            found["value"] = values["value"]
        return found

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        name, value = record["name"], changes["value"]
        try:
            if name in settings.ARCHIVES:
                # As a setting, it would also reset the architectures of both archives.
                archive = names.pick("archive", name, directory.listed(_REPOSITORIES), "name")
                directory.maas.put((_REPOSITORIES, archive["id"]), {"url": value})
            else:
                directory.maas.post("maas", {"name": name, "value": value}, op="set_config")
        except RemoteError as error:
            secrets = [str(value)] if may_name_a_secret(name) else []
            error.args = (without_credentials(http.readable(str(error), secrets)),)
            raise
