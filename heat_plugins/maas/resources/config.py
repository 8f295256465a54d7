"""OS::MAAS::Config."""

import json
import re
from typing import Any

from heat.engine import properties
from oslo_utils import strutils

from heat_plugins.core import http, schema
from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Values
from heat_plugins.maas.objects.table import without_credentials

_SECRET = re.compile("password|secret|token|_key$")
#: MAAS takes these with commas or spaces, and keeps them with spaces.
_LISTS = ("upstream_dns", "ntp_servers", "dns_trusted_acl")
#: MAAS cannot list its settings. These are the ones that an importer looks at.
SETTINGS = """
    active_discovery_interval boot_images_auto_import boot_images_no_proxy
    commissioning_distro_series curtin_verbose default_distro_series default_dns_ttl
    default_min_hwe_kernel default_osystem default_storage_layout disk_erase_with_quick_erase
    disk_erase_with_secure_erase dns_trusted_acl dnssec_validation enable_analytics
    enable_disk_erasing_on_release enable_http_proxy enable_third_party_drivers enlist_commissioning
    force_v1_network_yaml hardware_sync_interval http_proxy kernel_opts maas_auto_ipmi_user
    maas_auto_ipmi_user_privilege_level maas_internal_domain maas_name maas_proxy_port
    maas_syslog_port max_node_commissioning_results max_node_installation_results
    max_node_testing_results network_discovery node_timeout ntp_external_only ntp_servers
    prefer_v4_proxy prometheus_enabled prometheus_push_gateway prometheus_push_interval
    release_notifications remote_syslog session_length subnet_ip_exhaustion_threshold_count theme
    upstream_dns use_peer_proxy use_rack_proxy windows_kms_host
""".split()  # noqa: SIM905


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
            value = directory.maas.get("maas", {"name": identity}, op="get_config")
        except RemoteError as error:
            if error.status == 400:
                return None
            raise
        return {"name": identity, "value": value}

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        """Those of SETTINGS that this MAAS knows and has a value for."""
        found = [cls.fetch(directory, name) for name in SETTINGS]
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
        return {"name": record["name"], "value": None if _SECRET.search(record["name"]) else text}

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

        def spelled(value: Any) -> Any:
            text = str(value)
            return text.replace(",", " ").split() if record["name"] in _LISTS else text

        if "value" in values and spelled(values["value"]) == spelled(found["value"]):
            found["value"] = values["value"]
        return found

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        name, value = record["name"], changes["value"]
        try:
            directory.maas.post("maas", {"name": name, "value": value}, op="set_config")
        except RemoteError as error:
            secrets = [str(value)] if _SECRET.search(name) else []
            error.args = (without_credentials(http.readable(str(error), secrets)),)
            raise
