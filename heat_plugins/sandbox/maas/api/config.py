"""The region's settings."""

import re
from typing import Any

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import Form, normal_address, not_one_of
from heat_plugins.sandbox.maas.model import images, kms, layouts, lookup, settings
from heat_plugins.sandbox.maas.replies import Reply, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route

_CHOICES = {
    "dnssec_validation": ("auto", "yes", "no"),
    "network_discovery": ("enabled", "disabled"),
    "default_boot_interface_link_type": ("auto", "dhcp", "static", "link_up"),
    "default_storage_layout": layouts.LAYOUTS,
    "maas_auto_ipmi_user_privilege_level": ("USER", "OPERATOR", "ADMIN"),
    "maas_auto_ipmi_cipher_suite_id": ("3", "8", "12", "17"),
}


@route("GET", "maas/", "get_config")
def get_config(call: Call) -> Reply:
    name = _name(call)
    archive = lookup.first(call.world.repositories, name=name, default=True)
    value = archive.url if archive else call.world.config[name]
    return replies.as_json(value, content_type=replies.BARE_JSON)


@route("POST", "maas/", "set_config", admin=True)
def set_config(call: Call) -> Reply:
    name = _name(call)
    form = Form({name: [call.form.demand("value")]})
    if name in settings.ARCHIVES:
        return _set_archive(call, form, name)
    value = _value(call, form, name)
    form.check()
    call.world.config[name] = value
    if name == "windows_kms_host":
        for domain in lookup.having(call.world.domains, authoritative=True):
            kms.publish(call.world, domain)
    return replies.ok()


def _set_archive(call: Call, form: Form, name: str) -> Reply:
    """The URL of one repository, which also resets the architectures of both."""
    form.require(name)
    url = form.url(name)
    form.check()
    for archive in lookup.having(call.world.repositories, default=True):
        archive.url = url if archive.name == name else archive.url
        archive.arches = list(settings.ARCHIVES.get(archive.name, archive.arches))
    return replies.ok()


def _name(call: Call) -> str:
    name = call.form.demand("name")
    name = "ntp_servers" if name == "ntp_server" else name
    if name not in settings.DEFAULTS and name not in settings.ARCHIVES:
        known = ", ".join(settings.DEFAULTS)
        raise unsaveable(
            name, f"{name} is not a valid config setting (valid settings are: {known})."
        )
    return name


def _value(call: Call, form: Form, name: str) -> Any:
    default, text = settings.DEFAULTS[name], form.text(name)
    if isinstance(default, bool):
        return form.checkbox(name)
    if isinstance(default, int):
        form.require(name)
        return form.integer(name, low=0)
    if name in _CHOICES:
        return form.choice(name, _CHOICES[name], default)
    if name in ("default_distro_series", "commissioning_distro_series", "default_osystem"):
        part, noun = (0, "osystem") if name == "default_osystem" else (1, "release")
        known = sorted({image.split("/")[part] for image in images.deployable(call.world)})
        if text not in known:
            form.error(name, not_one_of(text, noun, known))
    if name == "upstream_dns":
        for word in form.words(name):
            if not normal_address(word):
                advice = "provide a list of space-separated IP addresses"
                form.error(name, f"Invalid IP address: {word}; {advice}")
        return " ".join(form.words(name))
    if name in ("ntp_servers", "dns_trusted_acl"):
        return " ".join(normal_address(word) or word for word in form.words(name))
    if name == "http_proxy":
        return form.url(name)
    if name == "remote_syslog":
        return _with_syslog_port(text.lower()) if text else None
    return text


def _with_syslog_port(text: str) -> str:
    if ":" in text and normal_address(text):
        text = f"[{text}]"
    return text if re.search(r":[0-9]+$", text) else f"{text}:514"
