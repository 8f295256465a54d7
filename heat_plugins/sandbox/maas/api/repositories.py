"""Package repositories."""

import re
from dataclasses import replace

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import BLANK, URL, normal_url
from heat_plugins.sandbox.maas.model import lookup
from heat_plugins.sandbox.maas.model.region import Repository
from heat_plugins.sandbox.maas.replies import Refusal, Reply
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views.region import View, fields

ONE = "package-repositories/{id}/"

_URL = re.compile(URL.pattern + r"|ppa:[\w.-]+/[\w.-]+")
_LISTS = ("arches", "distributions", "components", "disabled_pockets", "disabled_components")
_KNOWN = {
    "arches": ("architecture", "amd64 arm64 armhf i386 ppc64el s390x"),
    "disabled_pockets": ("Ubuntu archive pocket", "updates security backports"),
    "disabled_components": ("Ubuntu archive component", "restricted universe multiverse"),
}


@route("GET", "package-repositories/")
def repositories(call: Call) -> list[View]:
    return [_view(each) for each in call.world.repositories]


@route("GET", ONE)
def read(call: Call) -> View:
    return _view(_repository(call))


@route("POST", "package-repositories/", admin=True)
def create(call: Call) -> View:
    call.form.require("name", "url")
    _edit(call, repository := Repository(0, "", "", []))
    repository.id = call.world.next_id("repository")
    call.world.repositories.append(repository)
    return _view(repository)


@route("PUT", ONE, admin=True)
def update(call: Call) -> View:
    _edit(call, repository := _repository(call))
    return _view(repository)


@route("DELETE", ONE, admin=True)
def delete(call: Call) -> Reply:
    if (repository := _repository(call)).default:
        raise Refusal(400, "Cannot delete default Ubuntu archives.")
    call.world.repositories.remove(repository)
    return replies.deleted()


def _repository(call: Call) -> Repository:
    return lookup.get(call.world.repositories, call.args["id"], "PackageRepository")


def _view(item: Repository) -> View:
    names = f"id name url key enabled disable_sources {' '.join(_LISTS)}"
    return fields(item, names, f"package-repositories/{item.id}/")


def _edit(call: Call, old: Repository) -> None:
    form, new = call.form, replace(old)
    new.name = form.short_text("name", limit=41) or old.name
    new.url = normal_url(form.text("url")) or old.url
    holder = lookup.first(call.world.repositories, name=new.name)
    form.unique("name", "Package repository", holder not in (None, old))
    if new.url and not _URL.fullmatch(new.url):
        form.error("url", "Enter a valid repository URL or PPA location.")
    for name in _LISTS:
        setattr(new, name, form.words(name, getattr(old, name)))
    for name in ("distributions", "components"):
        if name in form and not getattr(new, name):
            form.error(name, f"Item 1 in the array did not validate: {BLANK}")
    if old.default and not form.checkbox("enabled", True):
        form.error("__all__", "Default repositories may not be disabled.")
    for name, (noun, known) in _KNOWN.items():
        for word in set(getattr(new, name)) - set(known.split()):
            listed = known.replace(" ", ", ")
            form.error(name, f"'{word}' is not a valid {noun}. Known {noun}s: {listed}")
    if new.disabled_components and not old.default:
        text = "This is a custom repository. Please update 'components' instead."
        form.error("disabled_components", text)
    if new.components and old.default:
        text = "This is a default Ubuntu repository. Please update 'disabled_components' instead."
        form.error("components", text)
    form.check()
    new.arches = new.arches or ["amd64", "i386"]
    new.key, new.enabled = form.text("key", old.key), form.checkbox("enabled", old.enabled)
    new.disable_sources = form.checkbox("disable_sources", old.disable_sources)
    vars(old).update(vars(new))
