"""A pillar's images, repositories, scripts, keys and settings."""

import re
from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import File, Parameter, Resource
from heat_plugins.cli.importing.pillar.conversion import Conversion
from heat_plugins.cli.importing.pillar.entry import Entry
from heat_plugins.cli.importing.stacks import LARGEST_TEMPLATE
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.secrets import may_name_a_secret
from heat_plugins.maas.api import images
from heat_plugins.maas.objects import settings
from heat_plugins.maas.resources import config
from heat_plugins.maas.resources.boot_resource import BootResource
from heat_plugins.maas.resources.boot_source import BootSource
from heat_plugins.maas.resources.boot_source_selection import BootSourceSelection
from heat_plugins.maas.resources.package_repository import PackageRepository
from heat_plugins.maas.resources.script import Script
from heat_plugins.maas.resources.ssh_key import SSHKey

#: Settings whose words include yes and no.
_WORDED = ("dnssec_validation", "maas_name")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def convert(job: Conversion, region: Entry) -> None:
    for entry in region["package_repositories"].entries():
        _repository(job, entry)
    for entry in region["commissioning_scripts"].entries():
        name = entry.key.strip()
        job.once(entry, "script name", name)
        given = {"name": name, "type": "commissioning", "script": _script(job, entry)}
        job.add(entry, Script, name, given)
    keys = {" ".join(entry.word().split()): entry for entry in region["sshprefs"].items()}
    for key, entry in sorted(keys.items()):
        try:
            vetting.cleaned(SSHKey, "key", key)
        except InvalidProperty:
            # It may be a private key, which Heat's own message would quote.
            raise entry.refuse("must be one public key, as in a .pub file") from None
        job.add(entry, SSHKey, " ".join(key.split()[2:]) or key.split()[1][-12:], {"key": key})
    _images(job, region)
    for entry in region["boot_resources"].entries():
        _boot_resource(job, entry)
    for entry in region["maas_config"].entries():
        _setting(job, entry)
    if region["maas_config"]:
        job.draft.note(
            region["maas_config"], "a setting that differs is changed, until the stack is deleted"
        )


def _repository(job: Conversion, entry: Entry) -> None:
    pockets = entry["disabled_pockets"].words() + entry["disable_pockets"].words()
    given = {
        "name": entry.key,
        "url": entry["url"].word(),
        **{key: entry[key].words() for key in ("distributions", "components", "arches")},
        "disabled_pockets": pockets,
        "key": entry["key"].text(),
        "enabled": entry["enabled"].flag(),
    }
    job.once(entry, "repository name", entry.key.strip())
    job.add(entry, PackageRepository, entry.key, given)


def _script(job: Conversion, entry: Entry) -> File | Parameter:
    text = entry.word()
    try:
        path = (job.directory / text).resolve()
        if not path.is_file():
            raise ValueError("there is no such file here")
        # Heat's max_template_size holds for the files of a request too.
        if path.stat().st_size > LARGEST_TEMPLATE:
            raise ValueError("it is larger than Heat takes")
        Script.FIELDS["script"].clean(path.read_bytes().decode())
        return File(str(path))
    except (OSError, ValueError, RuntimeError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        cause = getattr(error, "strerror", None) or cause
    parameter = job.draft.parameter(
        f"script {entry.key} content", f"The text of {entry}, which is left out without it."
    )
    job.draft.note(
        entry,
        f"cannot use its file ({cause}), so it is left out unless the parameter {parameter.name} "
        "is given",
    )
    return parameter


def _images(job: Conversion, region: Entry) -> None:
    sources: dict[str, Resource] = {}
    for entry in region["boot_sources"].entries():
        url, data = entry["url"].word(), entry["keyring_data"].text()
        job.once(entry, "url", url.rstrip("/"))
        if data:
            job.skip(entry["keyring_file"], "MAAS takes one keyring, and keyring_data is given")
        keyring = {"keyring_filename": None if data else entry["keyring_file"].text()}
        given = {"url": url, "keyring_data": data} | keyring
        sources[url.rstrip("/")] = job.add(entry, BootSource, entry.key, given)
    if (others := region["boot_sources_delete_all_others"]).flag():
        job.draft.skip(others, "a stack never deletes what is not its own")
    wanted = {
        images.series_name(each["distro_series"].text() or "")
        for each in (region["machines"].entries() if job.deploy else [])
    }
    for entry in region["boot_sources_selections"].entries():
        url, system, release = (entry[key].word() for key in ("url", "os", "release"))
        job.once(entry, "url, os and release", (url.rstrip("/"), system, release))
        source = sources.get(url.rstrip("/"))
        selection = {
            "boot_source": source.link(source.properties["url"]) if source else url,
            "os": system,
            "release": release,
            **{key: entry[key].words() for key in ("arches", "subarches", "labels")},
            # Otherwise the machines would not find their image for up to an hour.
            "wait_for_import": release in wanted or None,
        }
        job.add(entry, BootSourceSelection, entry.key, selection)


def _boot_resource(job: Conversion, entry: Entry) -> None:
    image = job.draft.parameter(
        f"boot_resource {entry.key} glance_image",
        f"The Glance image to copy for {entry}, which is left out without it.",
        hidden=False,
    )
    job.skip(
        entry["content"].required(),
        f"Heat reads no local image; put it in Glance, and give the parameter {image.name}",
    )
    given = {key: entry[key].text() for key in ("title", "architecture", "filetype")}
    job.add(entry, BootResource, entry.key, {"name": entry.key, **given, "glance_image": image})


def _setting(job: Conversion, entry: Entry) -> None:
    """A setting always exists, so ADOPT would never set it. Without it, an equal one is left be."""
    name = entry.key.strip()
    job.once(entry, "setting", name)
    if entry.value is None:
        job.draft.skip(entry, "it has no value")
        return
    text = " ".join(each.word() for each in entry.items())
    value: Any = text
    if may_name_a_secret(name) and text:
        value = job.draft.hidden(entry, f"config {name}", "value", text)
    elif name in _WORDED:
        value = {"true": "yes", "false": "no"}.get(text.lower(), text)
    elif re.fullmatch("0|[1-9][0-9]{0,17}", text):
        value = int(text)
    else:
        value = _BOOLEANS.get(text.lower(), text)
    if name not in settings.NAMES and not isinstance(value, Parameter):
        job.draft.note(entry, "this may not be a setting of today's MAAS")
    job.add(entry, config.Config, name, {"name": name, "value": value}, adopt=False)
