"""Boot sources and the selections of images to import from them."""

import base64
from dataclasses import replace

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.model import images, lookup
from heat_plugins.sandbox.maas.model.region import BootSource, Selection
from heat_plugins.sandbox.maas.model.world import Lasting
from heat_plugins.sandbox.maas.replies import Refusal, Reply, unsaveable
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import times
from heat_plugins.sandbox.maas.views.region import View, fields

SOURCE = "boot-sources/{source}/"
SELECTION = SOURCE + "selections/{id}/"


@route("GET", "boot-sources/")
def sources(call: Call) -> list[View]:
    return [_source_view(each) for each in call.world.boot_sources]


@route("GET", SOURCE)
def read_source(call: Call) -> View:
    return _source_view(_source(call))


@route("POST", "boot-sources/")
def create_source(call: Call) -> Reply:
    world = call.world
    call.form.require("url")
    _edit_source(call, source := BootSource(0, "", "", b"", world.now, world.now))
    source.id = world.next_id("boot source")
    world.boot_sources.append(source)
    source.indexed = False
    if (seconds := world.durations["index_seconds"]) is not None:
        world.later(seconds, Lasting(setattr, source, "indexed", True))
    return replies.as_json(_source_view(source), 201)


@route("PUT", SOURCE)
def update_source(call: Call) -> View:
    _edit_source(call, source := _source(call))
    return _source_view(source)


@route("DELETE", SOURCE)
def delete_source(call: Call) -> Reply:
    world = call.world
    world.boot_sources.remove(source := _source(call))
    world.selections = [each for each in world.selections if each.source is not source]
    return replies.deleted()


@route("GET", SOURCE + "selections/")
def selections(call: Call) -> list[View]:
    return [_selection_view(each) for each in _selections(call)]


@route("GET", SELECTION)
def read_selection(call: Call) -> View:
    return _selection_view(_selection(call))


@route("POST", SOURCE + "selections/")
def create_selection(call: Call) -> View:
    _edit_selection(call, selection := Selection(0, _source(call), "", "", [], [], []))
    selection.id = call.world.next_id("selection")
    call.world.selections.append(selection)
    return _selection_view(selection)


@route("PUT", SELECTION)
def update_selection(call: Call) -> View:
    _edit_selection(call, selection := _selection(call))
    return _selection_view(selection)


@route("DELETE", SELECTION)
def delete_selection(call: Call) -> Reply:
    selection = _selection(call)
    if selection.release == call.world.config["commissioning_distro_series"]:
        why = "It is the operating system used for commissioning."
        raise Refusal(400, f"Unable to delete {selection.os} {selection.release}. {why}")
    call.world.selections.remove(selection)
    return replies.deleted()


def _source(call: Call) -> BootSource:
    return lookup.get(call.world.boot_sources, call.args["source"], "BootSource")


def _selections(call: Call) -> list[Selection]:
    return lookup.having(call.world.selections, source=_source(call))


def _selection(call: Call) -> Selection:
    return lookup.get(_selections(call), call.args["id"], "BootSourceSelection")


def _source_view(item: BootSource) -> View:
    return fields(item, "id url keyring_filename", f"boot-sources/{item.id}/") | {
        "keyring_data": base64.b64encode(item.keyring_data).decode(),
        "created": times.iso(item.created),
        "updated": times.iso(item.updated),
    }


def _selection_view(item: Selection) -> View:
    uri = f"boot-sources/{item.source.id}/selections/{item.id}/"
    view = fields(item, "id os release arches subarches labels", uri)
    return view | {"boot_source_id": item.source.id}


def _edit_source(call: Call, source: BootSource) -> None:
    form = call.form
    if source.keyring_data and "keyring_data" not in call.request.files:
        raise Refusal(500, "'memoryview' object has no attribute 'read'")
    url = form.url("url", source.url)
    holder = lookup.first(call.world.boot_sources, url=url)
    form.unique("url", "Boot source", holder not in (None, source))
    filename = form.text("keyring_filename", source.keyring_filename)
    data = call.request.files.get("keyring_data", source.keyring_data)
    if filename and data:
        form.error("__all__", "Only one of keyring_filename or keyring_data can be specified.")
    elif not filename and not data:
        form.error("__all__", "One of keyring_data or keyring_filename must be specified.")
    form.check()
    source.url, source.keyring_filename, source.keyring_data = url, filename, data
    source.updated = call.world.now


def _edit_selection(call: Call, old: Selection) -> None:
    form, new = call.form, replace(old)
    new.os, new.release = form.text("os", old.os), form.text("release", old.release)
    for name in ("arches", "subarches", "labels"):
        setattr(new, name, form.many(name) or getattr(old, name))
    if not new.source.indexed or new.os != "ubuntu" or new.release not in images.UBUNTU:
        text = f"OS {new.os} with release {new.release} has no available images for download"
        form.error("os", text)
    elif missing := [arch for arch in new.arches if arch not in (*images.ARCHES, "*")]:
        form.error("arches", f"No available images to download for {missing}")
    form.check()
    if lookup.first(_selections(call), os=new.os, release=new.release) not in (None, old):
        text = "Boot source selection with this Boot source, Os and Release already exists."
        raise unsaveable("__all__", text)
    vars(old).update(vars(new))
