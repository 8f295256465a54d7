"""The region's settings."""

from typing import Any

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import Form, normal_address, not_one_of
from heat_plugins.sandbox.maas.model import images, layouts, settings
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
    return replies.as_json(call.world.config[_name(call)], content_type=replies.BARE_JSON)


@route("POST", "maas/", "set_config", admin=True)
def set_config(call: Call) -> Reply:
    name = _name(call)
    form = Form({name: [call.form.demand("value")]})
    value = _value(call, form, name)
    form.check()
    call.world.config[name] = value
    return replies.ok()


def _name(call: Call) -> str:
    if (name := call.form.demand("name")) not in settings.DEFAULTS:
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
        for word in text.split():
            if not normal_address(word):
                advice = "provide a list of space-separated IP addresses"
                form.error(name, f"Invalid IP address: {word}; {advice}")
    if name in ("upstream_dns", "ntp_servers", "dns_trusted_acl"):
        return " ".join(form.words(name))
    return text
