"""The events that Heat has of a fleet, and of one member."""

import re
from typing import Any

from oslo_utils import timeutils

from heat_plugins.client import resources
from heat_plugins.client.api import Heat

Event = dict[str, Any]

MOST_SHOWN = 200
#: Heat keeps this many events of a stack by default.
MOST_READ = 1000


def of_fleet(heat: Heat, path: str) -> list[Event]:
    return _newest(heat, path, limit=MOST_SHOWN)


def of_member(heat: Heat, path: str, resource: dict[str, Any], hostname: str) -> list[Event]:
    events = _newest(heat, path, limit=MOST_READ, resource_name=resource["resource_name"])
    return [
        event
        for event in events
        if resources.link(event, "stack") == resources.link(resource, "stack")
        and names(event["resource_status_reason"] or "", hostname)
    ][:MOST_SHOWN]


def _newest(heat: Heat, path: str, **query: Any) -> list[Event]:
    depth = resources.ALL_LEVELS
    events = heat.get(f"{path}/events", "events", nested_depth=depth, sort_dir="desc", **query)
    for event in events:
        event["time"] = timeutils.parse_isotime(event["event_time"])
        event["state"] = event["resource_status"].replace("_", " ").capitalize()
    return events


def names(text: str, hostname: str) -> bool:
    """Whether an event names the machine, by itself or in a range such as web-01..web-40."""
    if re.search(rf"(?<![\w-]){re.escape(hostname)}(?![\w-])", text):
        return True
    if not (numbered := re.fullmatch(r"(.*?)(\d{1,9})", hostname)):
        return False
    stem = re.escape(numbered[1])
    ranges = re.findall(rf"(?<![\w-]){stem}(\d+)\.\.{stem}(\d+)(?![\w-])", text)
    return any(int(first) <= int(numbered[2]) <= int(last) for first, last in ranges)
