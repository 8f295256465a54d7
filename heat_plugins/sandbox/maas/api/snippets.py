"""DHCP snippets."""

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import with_newlines
from heat_plugins.sandbox.maas.model import lookup
from heat_plugins.sandbox.maas.model.region import Revision, Snippet
from heat_plugins.sandbox.maas.replies import Refusal, Reply
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import nodes as node_views
from heat_plugins.sandbox.maas.views import region as views
from heat_plugins.sandbox.maas.views import times
from heat_plugins.sandbox.maas.views.region import View

ONE = "dhcp-snippets/{id}/"


@route("GET", "dhcp-snippets/")
def snippets(call: Call) -> list[View]:
    return [_view(call, each) for each in call.world.snippets]


@route("GET", ONE)
def read(call: Call) -> View:
    return _view(call, _snippet(call))


@route("POST", "dhcp-snippets/", admin=True)
def create(call: Call) -> View:
    call.form.require("name")
    _edit(call, snippet := Snippet(0, "", []))
    snippet.id = call.world.next_id("snippet")
    call.world.snippets.append(snippet)
    return _view(call, snippet)


@route("PUT", ONE, admin=True)
def update(call: Call) -> View:
    _edit(call, snippet := _snippet(call))
    return _view(call, snippet)


@route("POST", ONE, "revert", admin=True)
def revert(call: Call) -> View:
    snippet, target = _snippet(call), call.form.integer("to")
    if target is None:
        raise Refusal(400, "You must specify where to revert to")
    # A negative number counts revisions back; any other is a revision's id.
    ids = [revision.id for revision in snippet.history]
    steps = -target if target <= 0 else ids.index(target) if target in ids else len(ids)
    if steps >= len(ids):
        raise Refusal(400, f"{target} not found in history")
    del snippet.history[:steps]
    return _view(call, snippet)


@route("DELETE", ONE, admin=True)
def delete(call: Call) -> Reply:
    call.world.snippets.remove(_snippet(call))
    return replies.deleted()


def _snippet(call: Call) -> Snippet:
    return lookup.get(call.world.snippets, call.args["id"], "DHCPSnippet")


def _view(call: Call, item: Snippet) -> View:
    node = call.world.fleet.by_id.get(item.node or "")
    return views.fields(item, "id name description enabled", f"dhcp-snippets/{item.id}/") | {
        "value": item.history[0].text,
        "history": [
            {"id": each.id, "value": each.text, "created": times.mail(each.created)}
            for each in item.history
        ],
        "node": node_views.node(call.world, node) if node else None,
        "subnet": views.subnet(item.subnet) if item.subnet else None,
        "global_snippet": not (node or item.subnet),
    }


def _edit(call: Call, snippet: Snippet) -> None:
    form, world, fleet = call.form, call.world, call.world.fleet
    history, value = snippet.history, with_newlines(form.raw("value"))
    if history and "value" not in form:
        # The form fills in what is left out from the row, which has the id of the text.
        value = str(history[0].id)
    if value and not (history and history[0].text == value):
        history = [Revision(world.next_id("revision"), value, world.now), *history]
    if not history:
        form.error("value", "Must be given a value")
    node = form.reference("node", lambda key: fleet.by_id.get(key) or fleet.by_hostname.get(key))
    subnet = form.reference("subnet", lambda key: lookup.subnet(world, key))
    if node and subnet:
        text = "A DHCP snippet cannot be enabled on a node and subnet at the same time."
        form.error("__all__", text)
    ranges = lookup.having(world.ranges, subnet=snippet.subnet) if snippet.subnet else world.ranges
    form.reference("iprange", lambda key: lookup.by_id(ranges, key))
    name = form.short_text("name") or snippet.name
    form.check()
    if form.checkbox("global_snippet"):
        snippet.node = snippet.subnet = None
    elif node or subnet:
        snippet.node, snippet.subnet = node.system_id if node else None, subnet
    snippet.name, snippet.history = name, history
    snippet.description = form.text("description", snippet.description)
    snippet.enabled = form.checkbox("enabled", snippet.enabled)
