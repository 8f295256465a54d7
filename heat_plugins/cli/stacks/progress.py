"""A stack's events as they come, and what they and its resources say of a failure."""

import shutil
import sys
from typing import Any

from heat_plugins.cli.cloud import Heat
from heat_plugins.cli.output import one_line
from heat_plugins.core import clock
from heat_plugins.core.errors import RemoteError

#: Heat lowers this to its own max_nested_stack_depth.
ALL_LEVELS = 100


def _link(item: dict[str, Any], relation: str) -> str:
    """The id of the stack that a link of a resource or an event points to."""
    hrefs = [link["href"] for link in item.get("links", []) if link["rel"] == relation]
    return hrefs[0].rpartition("/")[2] if hrefs else ""


class Progress:
    """Prints to standard error, with a line of totals at the bottom if that is a terminal."""

    def __init__(self, heat: Heat, quiet: bool) -> None:
        self._heat = heat
        self._quiet = quiet
        self._on_terminal = not quiet and sys.stderr.isatty()
        self._started = clock.now()
        self.begin(None)

    def begin(self, path: str | None) -> None:
        """Start on a new operation, passing over the events that the stack has so far."""
        newest = self._events(path, sort_dir="desc", limit=1) if path else []
        self._last = newest[0] if newest else None
        self._seen = {event["id"] for event in newest}
        self._statuses: dict[tuple[str, str], str] = {}
        self._stacks: dict[str, str] = {}
        #: Whether an event has told of the start of an operation on the stack itself.
        self.began = False
        #: The resources that failed, as their events told it.
        self.failures: list[dict[str, str]] = []

    def _events(self, path: str, **query: Any) -> list[dict[str, Any]]:
        try:
            return self._heat.get(f"{path}/events", "events", nested_depth=ALL_LEVELS, **query)
        except RemoteError as error:
            if error.gone:
                return []
            raise

    def follow(self, path: str, status: str) -> None:
        last = self._last or {"id": None, "event_time": ""}
        for event in self._events(path, sort_dir="asc", marker=last["id"]):
            # Once Heat has dropped the marker's event, it lists from the start.
            if event["id"] not in self._seen and event["event_time"] >= last["event_time"]:
                self._seen.add(event["id"])
                self._last = event
                self._tell(event, is_root=path.endswith("/" + _link(event, "stack")))
        if self._on_terminal:
            done = sum(each.endswith("COMPLETE") for each in self._statuses.values())
            running = sum(each.endswith("PROGRESS") for each in self._statuses.values())
            minutes, seconds = divmod(int(clock.now() - self._started), 60)
            line = f"{minutes}:{seconds:02} {status}: {done} done, {running} in progress"
            self.clear()
            print(
                line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True
            )

    def _tell(self, event: dict[str, Any], is_root: bool) -> None:
        stack_id, name = _link(event, "stack"), event["resource_name"]
        status, reason = event["resource_status"], event["resource_status_reason"]
        if event["physical_resource_id"] == stack_id:
            self._stacks[stack_id] = name
            if not is_root:
                return
            self.began |= status.endswith("IN_PROGRESS")
        else:
            if not is_root:
                name = f"{self._stacks.get(stack_id, stack_id)}/{name}"
            self._statuses[stack_id, name] = status
            if status.endswith("FAILED"):
                self.failures.append({"resource": name, "status": status, "reason": reason})
        self.say(f"{event['event_time']} {name} {status} {reason or ''}")

    def say(self, text: str) -> None:
        if not self._quiet:
            self.clear()
            print(one_line(text), file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def all_resources(heat: Heat, path: str) -> list[tuple[str, dict[str, Any]]]:
    """At every depth, each after its name, which is its way down from the top."""
    resources = heat.get(f"{path}/resources", "resources", nested_depth=ALL_LEVELS)
    parents = {_link(each, "nested"): each for each in resources if _link(each, "nested")}

    def full_name(resource: dict[str, Any]) -> str:
        parent = parents.get(_link(resource, "stack"))
        return (f"{full_name(parent)}/" if parent else "") + resource["resource_name"]

    return sorted(((full_name(each), each) for each in resources), key=lambda pair: pair[0])


def _innermost(heat: Heat, path: str, status: str) -> list[tuple[str, dict[str, Any]]]:
    found = [it for it in all_resources(heat, path) if it[1]["resource_status"].endswith(status)]
    explained = {_link(each, "stack") for _, each in found}
    return [(name, each) for name, each in found if _link(each, "nested") not in explained]


def failed_resources(heat: Heat, path: str) -> list[dict[str, str]]:
    return [
        {
            "resource": name,
            "status": each["resource_status"],
            "reason": each["resource_status_reason"],
        }
        for name, each in _innermost(heat, path, "FAILED")
    ]


def resources_in_progress(heat: Heat, path: str) -> list[str]:
    return [name for name, _ in _innermost(heat, path, "IN_PROGRESS")]
