"""Tags, zones and resource pools."""

import re

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.model import lookup
from heat_plugins.sandbox.maas.model.nodes import DEVICE, MACHINE
from heat_plugins.sandbox.maas.model.region import Label, Tag
from heat_plugins.sandbox.maas.replies import Refusal, Reply
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as node_views
from heat_plugins.sandbox.maas.views import region as views
from heat_plugins.sandbox.maas.views.region import View


@route("GET", "tags/")
def tags(call: Call) -> list[View]:
    return [_tag_view(tag) for tag in call.world.tags]


@route("GET", "tags/{name}/")
def read_tag(call: Call) -> View:
    return _tag_view(_tag(call))


@route("POST", "tags/")
def create_tag(call: Call) -> View:
    call.need_admin()
    tag = Tag(0, "")
    _edit_tag(call, tag)
    tag.id = call.world.next_id("tag")
    call.world.tags.append(tag)
    return _tag_view(tag)


@route("PUT", "tags/{name}/")
def update_tag(call: Call) -> View:
    call.need_admin()
    _edit_tag(call, tag := _tag(call))
    return _tag_view(tag)


@route("DELETE", "tags/{name}/")
def delete_tag(call: Call) -> Reply:
    call.need_admin()
    call.world.tags.remove(tag := _tag(call))
    for node in call.world.fleet.by_id.values():
        if tag in node.tags:
            node.tags.remove(tag)
    return replies.deleted()


@route("POST", "tags/{name}/", "update_nodes")
def update_nodes(call: Call) -> View:
    call.need_admin()
    tag, by_id = _tag(call), call.world.fleet.by_id
    added, removed = (
        [by_id[key] for key in set(call.form.many(name)) if key in by_id]
        for name in ("add", "remove")
    )
    for node in added:
        if tag not in node.tags:
            node.tags.append(tag)
    for node in removed:
        if tag in node.tags:
            node.tags.remove(tag)
    return {"added": len(added), "removed": len(removed)}


@route("GET", "tags/{name}/", "nodes")
@route("GET", "tags/{name}/", "machines")
@route("GET", "tags/{name}/", "devices")
def tagged(call: Call) -> list[View]:
    tag = _tag(call)
    wanted = {"machines": MACHINE, "devices": DEVICE}.get(call.request.op or "")
    return [
        node_views.node(call.world, node)
        for node in call.world.fleet.by_id.values()
        if tag in node.tags and wanted in (None, node.type) and node.visible_to(call.user)
    ]


@route("GET", "zones/")
def zones(call: Call) -> list[View]:
    return [views.zone(zone) for zone in call.world.zones]


@route("GET", "zones/{name}/")
def read_zone(call: Call) -> View:
    return views.zone(_zone(call))


@route("POST", "zones/", admin=True)
def create_zone(call: Call) -> View:
    return views.zone(_create_label(call, call.world.zones, "Physical zone", "zone"))


@route("PUT", "zones/{name}/", admin=True)
def update_zone(call: Call) -> View:
    return views.zone(_edit_label(call, call.world.zones, "Physical zone", _zone(call)))


@route("DELETE", "zones/{name}/", admin=True)
def delete_zone(call: Call) -> Reply:
    world = call.world
    if zone := lookup.first(world.zones, name=call.args["name"]):
        if zone is world.zones[0]:
            raise Refusal(400, "This zone is the default zone, it cannot be deleted.")
        world.zones.remove(zone)
        for node in lookup.having(world.fleet.by_id.values(), zone=zone):
            node.zone = world.zones[0]
    return replies.deleted()


@route("GET", "resourcepools/")
def pools(call: Call) -> list[View]:
    return [views.pool(pool) for pool in call.world.pools]


@route("GET", "resourcepool/{id}/")
def read_pool(call: Call) -> View:
    return views.pool(_pool(call))


@route("POST", "resourcepools/")
def create_pool(call: Call) -> View:
    call.need_admin()
    return views.pool(_create_label(call, call.world.pools, "Resource pool", "pool"))


@route("PUT", "resourcepool/{id}/")
def update_pool(call: Call) -> View:
    call.need_admin()
    return views.pool(_edit_label(call, call.world.pools, "Resource pool", _pool(call)))


@route("DELETE", "resourcepool/{id}/")
def delete_pool(call: Call) -> Reply:
    call.need_admin()
    world, pool = call.world, _pool(call)
    if pool is world.pools[0]:
        raise Refusal(400, "This is the default pool, it cannot be deleted.")
    if lookup.first(world.fleet.of_type(MACHINE), pool=pool):
        raise Refusal(400, "Pool has machines in it, it cannot be deleted.")
    world.pools.remove(pool)
    return replies.deleted()


def _tag(call: Call) -> Tag:
    return lookup.only(lookup.having(call.world.tags, name=call.args["name"]), "Tag")


def _zone(call: Call) -> Label:
    return lookup.only(lookup.having(call.world.zones, name=call.args["name"]), "Zone")


def _pool(call: Call) -> Label:
    return lookup.get(call.world.pools, call.args["id"], "ResourcePool")


def _tag_view(tag: Tag) -> View:
    return views.fields(tag, "name comment definition kernel_opts", f"tags/{tag.name}/")


def _name(call: Call, current: str, pattern: str) -> str:
    name = call.form.short_text("name", current, 256)
    if not name:
        call.form.require("name")
    elif not re.fullmatch(pattern, name):
        call.form.error("name", "Enter a valid value.")
    return name


def _edit_tag(call: Call, tag: Tag) -> None:
    form = call.form
    name = _name(call, tag.name, r"[a-zA-Z0-9_-]+")
    form.unique("name", "Tag", lookup.first(call.world.tags, name=name) not in (None, tag))
    definition = form.text("definition", tag.definition)
    # The simulator has no XPath: it only sees brackets that do not pair up.
    if any(definition.count(left) != definition.count(right) for left, right in ("[]", "()")):
        form.error("definition", "Invalid xpath expression: Invalid expression")
    form.check()
    tag.name, tag.definition = name, definition
    tag.comment = form.text("comment", tag.comment)
    tag.kernel_opts = form.text("kernel_opts", tag.kernel_opts)


def _edit_label(call: Call, labels: list[Label], kind: str, label: Label) -> Label:
    name = _name(call, label.name, r"\w[ \w-]*")
    call.form.unique("name", kind, lookup.first(labels, name=name) not in (None, label))
    call.form.check()
    label.name, label.description = name, call.form.text("description", label.description)
    return label


def _create_label(call: Call, labels: list[Label], kind: str, sequence: str) -> Label:
    label = _edit_label(call, labels, kind, Label(0, ""))
    label.id = call.world.next_id(sequence)
    labels.append(label)
    return label
