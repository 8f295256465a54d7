"""Boot resources: imports, and uploads in chunks."""

import hashlib
import re

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import not_one_of
from heat_plugins.sandbox.maas.model import images, lookup
from heat_plugins.sandbox.maas.model.region import BootFile, BootResource
from heat_plugins.sandbox.maas.replies import PREFIX, Refusal, Reply
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import times
from heat_plugins.sandbox.maas.views.region import View, fields

ALL = "boot-resources/"
ONE = "boot-resources/{id}/"

_ARCHIVES = ("tgz", "tbz", "txz")
_DISK_IMAGES = {
    "ddtgz": "root-dd",
    "ddtar": "root-dd.tar",
    "ddraw": "root-dd.raw",
    "ddtbz": "root-dd.tar.bz2",
    "ddtxz": "root-dd.tar.xz",
    "ddbz2": "root-dd.bz2",
    "ddgz": "root-dd.gz",
    "ddxz": "root-dd.xz",
}
_LINUX = ("ubuntu", "centos", "rhel", "ol", "suse")
_SYSTEMS = (*_LINUX, "ubuntu-core", "bootloader", "custom", "windows", "esxi")


@route("GET", ALL)
def resources(call: Call) -> list[View]:
    wanted = call.form.text("type")
    if wanted not in ("", "synced", "uploaded"):
        raise Refusal(400, f"Bad resource type '{wanted}'")
    found = [_view(each) for each in call.world.boot_resources]
    return [view for view in found if wanted in ("", view["type"].lower())]


@route("GET", ONE)
def read(call: Call) -> View:
    return _full_view(_resource(call))


@route("GET", ALL, "is_importing")
def is_importing(call: Call) -> bool:
    return call.world.importing


@route("POST", ALL, "import", admin=True)
def start_import(call: Call) -> Reply:
    images.start_import(call.world)
    return Reply(200, b"Import of boot resources started")


@route("POST", ALL, "stop_import", admin=True)
def stop_import(call: Call) -> Reply:
    call.world.importing = False
    return Reply(200, b"Import of boot resources is being stopped")


@route("POST", ALL, admin=True)
def create(call: Call) -> Reply:
    form, world, content = call.form, call.world, call.request.files.get("content")
    form.require("name", "architecture", *(() if content else ("sha256", "size")))
    name, base_image = _name(call), _base_image(call)
    architecture, known = form.text("architecture"), images.architectures(world)
    if architecture and architecture not in known:
        form.error("architecture", not_one_of(architecture, "architecture", known))
    filetype = form.choice("filetype", (*_ARCHIVES, *_DISK_IMAGES), "tgz")
    size = len(content) if content else form.integer("size", low=0) or 0
    sha256 = hashlib.sha256(content).hexdigest() if content else form.text("sha256")
    if sha256 and len(sha256) != 64:
        form.error("sha256", f"Ensure this value has 64 characters (it has {len(sha256)}).")
    form.check()
    resource = lookup.first(
        world.boot_resources, name=name, architecture=architecture, uploaded=True
    )
    if resource is None:
        number, subarch = world.next_id("boot resource"), architecture.split("/")[1]
        resource = BootResource(number, name, architecture, subarch, True, base_image=base_image)
        world.boot_resources.append(resource)
    resource.title = form.text("title")
    # A new upload keeps the earlier versions as names, but takes their files.
    for files in resource.sets.values():
        files.clear()
    today = times.iso(world.now)[:10].replace("-", "")
    earlier = sum(version.startswith(today) for version in resource.sets)
    filename = _DISK_IMAGES.get(filetype, f"root.{filetype}")
    kind = _DISK_IMAGES.get(filetype, f"root-{filetype}")
    file = BootFile(world.next_id("boot file"), filename, kind, sha256, size)
    file.received = len(content or b"")
    resource.sets[f"{today}.{earlier}" if earlier else today] = [file]
    return replies.as_json(_full_view(resource), 201)


@route("PUT", ONE + "upload/{file}/", admin=True)
def upload(call: Call) -> Reply:
    """Each chunk is appended: it carries no offset, so one that is sent twice spoils the file."""
    resource, chunk = _resource(call), call.request.body
    files = [file for files in resource.sets.values() for file in files]
    file = lookup.get(files, call.args["file"], "BootResourceFile")
    if not chunk:
        raise Refusal(400, "Missing data.")
    if not resource.uploaded:
        raise Refusal(403, "Cannot upload to a resource of type: 0.")
    if file.received == file.size:
        raise Refusal(400, "Cannot upload to a complete file.")
    received, digest = file.received + len(chunk), file.digest.copy()
    digest.update(chunk)
    if received > file.size:
        raise Refusal(400, "Too much data received.")
    if received == file.size and digest.hexdigest() != file.sha256:
        raise Refusal(400, "Saved content does not match given SHA256 value.")
    file.received, file.digest = received, digest
    return replies.ok()


@route("DELETE", ONE, admin=True)
def delete(call: Call) -> Reply:
    if not (resource := lookup.by_id(call.world.boot_resources, call.args["id"])):
        raise Refusal(500, "BootResource matching query does not exist.")
    call.world.boot_resources.remove(resource)
    return replies.deleted()


def _resource(call: Call) -> BootResource:
    return lookup.get(call.world.boot_resources, call.args["id"], "BootResource")


def _name(call: Call) -> str:
    name = call.form.short_text("name").removeprefix("custom/")
    system, slash, _ = name.partition("/")
    if slash and system not in _SYSTEMS:
        call.form.error("name", f"Unsupport operating system {system}")
    elif name.removeprefix("ubuntu/") in (*images.UBUNTU, *_SYSTEMS) or re.fullmatch(
        r"centos\d\d?", name
    ):
        call.form.error("name", f"{name} is a reserved name")
    return name


def _base_image(call: Call) -> str:
    form = call.form
    if "/" in form.text("name").removeprefix("custom/"):
        return ""
    base = form.text("base_image") or f"ubuntu/{call.world.config['commissioning_distro_series']}"
    if base.count("/") != 1:
        form.error("base_image", "a base image must follow the format: <osystem>/<series>")
    elif base.lower().split("/")[0] not in _LINUX:
        form.error("base_image", "custom images require a valid non-custom OS type base image")
    return base.lower()


def _view(item: BootResource) -> View:
    view = fields(item, "id name architecture subarches", f"{ALL}{item.id}/")
    view["last_deployed"] = None
    if item.uploaded:
        return view | {"type": "Uploaded", "title": item.title, "base_image": item.base_image}
    return view | {"type": "Synced", "platform": "generic", "supported_platforms": "generic"}


def _progress(files: list[BootFile]) -> View:
    size, received = sum(each.size for each in files), sum(each.received for each in files)
    if files and received == size:
        return {"size": size, "complete": True}
    return {"size": size, "complete": False, "progress": 100 * received / (size or 1)}


def _full_view(item: BootResource) -> View:
    sets = {}
    for version, files in item.sets.items():
        shown = {}
        for file in files:
            view = shown[file.name] = _progress([file]) | {
                "filename": file.name,
                "filetype": file.filetype,
                "sha256": file.sha256,
                "filename_on_disk": file.sha256[:7],
            }
            if not view["complete"]:
                view["upload_uri"] = f"{PREFIX}{ALL}{item.id}/upload/{file.id}/"
        label = "uploaded" if item.uploaded else "stable"
        sets[version] = _progress(files) | {"version": version, "label": label, "files": shown}
    return _view(item) | {"sets": sets}
