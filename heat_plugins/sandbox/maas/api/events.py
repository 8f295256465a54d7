"""The event log."""

import bisect
from collections.abc import Iterable
from itertools import islice
from urllib.parse import urlencode

from heat_plugins.sandbox.maas.model.nodes import Event, Node
from heat_plugins.sandbox.maas.replies import PREFIX, Refusal
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import times
from heat_plugins.sandbox.maas.views.region import View

_LEVELS = ("AUDIT", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_PAGE = 1000


@route("GET", "events/", "query")
def query(call: Call) -> View:
    form = call.form
    level, limit = form.text("level", "INFO"), form.integer("limit", low=0) or 100
    after, before = form.integer("after"), form.integer("before")
    form.check()
    if limit > _PAGE:
        raise Refusal(400, f"Requested number of events {limit} is greater than limit: {_PAGE}")
    if level not in _LEVELS:
        raise Refusal(400, f"Unrecognised log level: {level}")
    if after is not None and before is not None:
        text = "There is undetermined behaviour when both `after` and `before` are specified."
        raise Refusal(400, text)
    levels = ("AUDIT",) if level == "AUDIT" else _LEVELS[_LEVELS.index(level) :]
    filters = {name: set(values) for name, values in form.fields.items()}
    wanted = (
        event
        for event in _from_cursor(call, after, before)
        if event.level in levels
        and form.text("owner", event.username) == event.username
        and _passes(call, filters, event.node)
    )
    page = sorted(islice(wanted, limit), key=lambda event: -event.id)
    if page:
        next_uri, prev_uri = _uri(call, after=page[0].id), _uri(call, before=page[-1].id)
        return _page(page, next_uri, prev_uri)
    next_uri = _uri(call) if before is None else _uri(call, after=before - 1)
    return _page(page, next_uri, None if after is None else _uri(call, before=after + 1))


def _from_cursor(call: Call, after: int | None, before: int | None) -> Iterable[Event]:
    """Events in order of distance from the cursor."""
    events, ids = call.world.events, call.form.many("id")
    if len(ids) == 1:
        node = call.world.fleet.by_id.get(ids[0])
        events = node.events if node else []
    if after is not None:
        return events[bisect.bisect_right(events, after, key=lambda event: event.id) :]
    if before is not None:
        events = events[: bisect.bisect_left(events, before, key=lambda event: event.id)]
    return reversed(events)


def _passes(call: Call, filters: dict[str, set[str]], node: Node) -> bool:
    values = {
        "id": [node.system_id],
        "hostname": [node.hostname],
        "agent_name": [node.agent_name],
        "zone": [node.zone.name],
        "mac_address": [nic.mac for nic in node.interfaces],
    }
    return (
        node.system_id in call.world.fleet.by_id
        and node.visible_to(call.user)
        and not any(filters[name].isdisjoint(values[name]) for name in filters.keys() & values)
    )


def _uri(call: Call, **cursor: int) -> str:
    # Of a repeated filter, MAAS carries only the last value into these links.
    kept = {
        name: call.form.raw(name) for name in call.form.fields if name not in ("after", "before")
    }
    return f"{PREFIX}events/?{urlencode({'op': 'query'} | kept | cursor)}"


def _page(page: list[Event], next_uri: str, prev_uri: str | None) -> View:
    events = [
        {
            "id": event.id,
            "node": event.node.system_id,
            "hostname": event.node.hostname,
            "username": event.username,
            "level": event.level,
            "created": times.log(event.time),
            "type": event.type,
            "description": event.description,
        }
        for event in page
    ]
    return {"count": len(events), "events": events, "next_uri": next_uri, "prev_uri": prev_uri}
