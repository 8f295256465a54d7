"""A stack's events as they come, and what they and its resources say of a failure."""

from typing import Any

from heat_plugins.client import resources
from heat_plugins.client.api import Heat
from heat_plugins.core import clock
from heat_plugins.core.errors import unless_gone


class Progress:
    """It shows nothing. To show something, fill in ``say`` and ``show_totals``."""

    def __init__(self, heat: Heat) -> None:
        self._heat = heat
        self._started = clock.now()
        self.begin(None)

    def begin(self, path: str | None) -> None:
        """Start on a new operation, passing over the events that the stack has so far."""
        newest = self._events(path, sort_dir="desc", limit=1) if path else []
        self._last = newest[0] if newest else None
        self._seen = {event["id"] for event in newest}
        self._statuses: dict[tuple[str, str], str] = {}
        #: By id, Heat's own name for each nested stack, and the way down to it.
        self._stacks: dict[str, str] = {}
        self._ways = self._list_ways(path) if path else {}
        #: Whether an event has told of the start of an operation on the stack itself.
        self.began = False
        #: The resources that failed, as their events told it.
        self.failures: list[dict[str, str]] = []

    def _events(self, path: str, **query: Any) -> list[dict[str, Any]]:
        with unless_gone():
            return self._heat.get(
                f"{path}/events", "events", nested_depth=resources.ALL_LEVELS, **query
            )
        return []

    def follow(self, path: str, status: str) -> bool:
        """Returns whether there was a new event."""
        before = len(self._seen)
        last = self._last or {"id": None, "event_time": ""}
        for event in self._events(path, sort_dir="asc", marker=last["id"]):
            # Once Heat has dropped the marker's event, it lists from the start.
            if event["id"] not in self._seen and event["event_time"] >= last["event_time"]:
                self._seen.add(event["id"])
                self._last = event
                self._tell(event, path)
        done = sum(each.endswith("COMPLETE") for each in self._statuses.values())
        running = sum(each.endswith("PROGRESS") for each in self._statuses.values())
        minutes, seconds = divmod(int(clock.now() - self._started), 60)
        self.show_totals(f"{minutes}:{seconds:02} {status}: {done} done, {running} in progress")
        return len(self._seen) > before

    def _tell(self, event: dict[str, Any], path: str) -> None:
        stack_id, name = resources.link(event, "stack"), event["resource_name"]
        is_root = path.endswith(f"/{stack_id}")
        status, reason = event["resource_status"], event["resource_status_reason"]
        if event["physical_resource_id"] == stack_id:
            self._stacks.setdefault(stack_id, name)
            if not is_root:
                return
            self.began |= status.endswith("IN_PROGRESS")
        else:
            if not is_root:
                name = f"{self._way_to(stack_id, path)}/{name}"
            self._statuses[stack_id, name] = status
            if status.endswith("FAILED"):
                self.failures.append({"resource": name, "status": status, "reason": reason})
        self.say(f"{event['event_time']} {name} {status} {reason or ''}")

    def _list_ways(self, path: str) -> dict[str, str]:
        return {
            resources.link(it, "nested"): name for name, it in resources.listed(self._heat, path)
        }

    def _way_to(self, stack_id: str, path: str) -> str:
        if stack_id not in self._ways:
            self._ways |= self._list_ways(path)
        return self._ways.setdefault(stack_id, self._stacks.get(stack_id, stack_id))

    def say(self, text: str) -> None:
        """An event, or a remark."""

    def show_totals(self, line: str) -> None:
        """It takes the place of the line before."""
