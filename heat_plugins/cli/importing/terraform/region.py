"""A region's labels, names, software and accounts."""

import base64
from typing import Any

from heat_plugins.cli.importing.terraform.conversion import Conversion
from heat_plugins.cli.importing.terraform.state import Instance
from heat_plugins.core.secrets import may_name_a_secret
from heat_plugins.maas.resources.boot_source import BootSource
from heat_plugins.maas.resources.boot_source_selection import BootSourceSelection
from heat_plugins.maas.resources.config import Config
from heat_plugins.maas.resources.dns_record import DNSRecord
from heat_plugins.maas.resources.domain import Domain
from heat_plugins.maas.resources.machine import MaasMachine
from heat_plugins.maas.resources.package_repository import PackageRepository
from heat_plugins.maas.resources.resource_pool import ResourcePool
from heat_plugins.maas.resources.script import Script
from heat_plugins.maas.resources.ssh_key import SSHKey
from heat_plugins.maas.resources.tag import Tag
from heat_plugins.maas.resources.user import User
from heat_plugins.maas.resources.zone import Zone

_SCRIPT_FLAGS = ("destructive", "may_reboot", "recommission", "apply_configured_networking")


def _described(job: Conversion, instance: Instance, kind: Any) -> None:
    name, description = (
        instance.attributes.required("name"),
        instance.attributes.text("description"),
    )
    job.add(instance, kind, {"name": name, "description": description}, name, instance.id)


def zone(job: Conversion, instance: Instance) -> None:
    _described(job, instance, Zone)


def resource_pool(job: Conversion, instance: Instance) -> None:
    _described(job, instance, ResourcePool)


def tag(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    given: dict[str, Any] = {"name": values.required("name")}
    given |= {key: values.text(key) for key in ("comment", "definition", "kernel_opts")}
    machines = [job.link(MaasMachine, each) for each in sorted(values.texts("machines"))]
    job.add(instance, Tag, given | {"machines": None if given["definition"] else machines})


def domain(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    given = {
        "name": (name := values.required("name")),
        "ttl": values.number("ttl") or None,
        "authoritative": values.flag("authoritative"),
        "is_default": values.flag("is_default") or None,
    }
    job.add(instance, Domain, given, instance.id, name)


def dns_record(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    kind, data = values.required("type"), values.required("data")
    name, within = values.text("name"), values.text("domain")
    given: dict[str, Any] = {"fqdn": values.text("fqdn")}
    if (name and within) or not given["fqdn"]:
        given = {"name": values.required("name"), "domain": job.link(Domain, within)}
    given |= {"rrtype": "A" if kind == "A/AAAA" else kind, "rrdata": data}
    job.add(instance, DNSRecord, given | {"ttl": values.number("ttl") or None})


def boot_source(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    values.dismiss("created", "updated")
    path, keyring = values.text("keyring_filename"), values.text("keyring_data")
    given = {"keyring_data": keyring} if keyring else {"keyring_filename": path}
    job.add(instance, BootSource, {"url": values.required("url"), **given}, instance.id)


def boot_source_selection(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    given = {"boot_source": job.link(BootSource, values.required("boot_source"))}
    given |= {key: values.required(key) for key in ("os", "release")}
    given |= {key: sorted(values.texts(key)) for key in ("arches", "subarches", "labels")}
    job.add(instance, BootSourceSelection, given)


def package_repository(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    given: dict[str, Any] = {"name": values.required("name")}
    given |= {key: values.text(key) for key in ("url", "key")}
    given |= {key: values.flag(key) for key in ("disable_sources", "enabled")}
    for key in ("arches", "disabled_pockets", "disabled_components"):
        given[key] = sorted(values.texts(key))
    for key in ("distributions", "components"):
        if len(words := values.texts(key)) > 1:
            why = "their order counts, and a state has none; MAAS keeps them as they are"
            job.draft.skip(f"the {key} of {instance}", why)
        else:
            given[key] = words
    # The provider marks every key as sensitive, even a public one.
    if (given["key"] or "").lstrip().startswith("-----BEGIN PGP PUBLIC KEY BLOCK"):
        instance.sensitive.discard(given["key"])
    elif given["key"]:
        instance.sensitive.add(given["key"])
    job.add(instance, PackageRepository, given)


def node_script(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    encoded = values.required("script")
    try:
        text = base64.b64decode(encoded).decode()
    except ValueError:
        text = ""
        job.draft.skip(f"the script of {instance}", "it is not text; MAAS keeps it as it is")
    if encoded in instance.sensitive:
        instance.sensitive.add(text)
    settings: dict[str, Any] = {"type": values.text("script_type")}
    settings |= {k: values.text(k) for k in ("title", "description", "hardware_type", "parallel")}
    settings |= {key: sorted(values.texts(key)) for key in ("tags", "for_hardware")}
    settings |= {key: values.flag(key) or None for key in _SCRIPT_FLAGS}
    for key, blank in (("timeout", "0:00:00"), ("packages", "{}")):
        if values.values.get(key) == blank:
            values.dismiss(key)
    # MAAS refuses a setting that is also in the script's own metadata.
    if "MAAS 1.0 script metadata" in text:
        settings = {}
        values.dismiss_all()
    name = values.text("name") or instance.id
    job.add(instance, Script, {"name": name, **settings, "script": text or None})


def configuration(job: Conversion, instance: Instance) -> None:
    name, value = instance.attributes.required("key"), instance.attributes.text("value") or ""
    if value and may_name_a_secret(name):
        instance.sensitive.add(value)
    job.add(instance, Config, {"name": name, "value": value})


def user(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    given: dict[str, Any] = {
        "username": values.required("name"),
        "email": values.text("email"),
        "is_superuser": values.flag("is_admin"),
    }
    if password := values.text("password"):
        # The user's name may be the same text, and is needed to adopt the account.
        instance.sensitive.discard(password)
        given["password"] = job.draft.hidden(instance, instance.label, "password", password)
    job.add(instance, User, given)


def ssh_keys(job: Conversion, instance: Instance) -> None:
    keys = sorted(instance.attributes.texts("keys"))
    for number, key in enumerate(keys):
        job.add(instance, SSHKey, {"key": key}, suffix=str(number) if keys[1:] else "")
