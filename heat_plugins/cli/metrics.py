"""What ``supervise --metrics`` serves. A scrape reads the last round, and asks Heat nothing."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import prometheus_client
from oslo_utils import timeutils
from prometheus_client.core import GaugeMetricFamily

from heat_plugins.client import api, resources
from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError, unless_gone
from heat_plugins.core.status import Need

PREFIX = "heat_plugins_"
#: Seconds after which a stack that has had no event is read again, for what leaves none.
LONGEST_UNREAD = 300
_STACK = ("stack", "stack_id")
_RESOURCE = (*_STACK, "resource")
#: By the key in a resource's status: the metric's name and its help.
_COUNTS = {
    "size": ("members_wanted", "Members that the template asks for."),
    "ready": ("members_ready", "Members that are in service, or rows that are ready."),
    "up_to_date": ("members_up_to_date", "Members that have what the template asks for."),
    "unhealthy": ("members_unhealthy", "Members that were unhealthy when last looked at."),
    "held": ("members_held", "Members that are set aside for maintenance."),
}


@dataclasses.dataclass(frozen=True)
class _Seen:
    stack: dict[str, Any]
    #: The id and the time of its newest event.
    event: tuple[str, float] | None
    #: By the resource's name.
    statuses: dict[str, dict[str, Any]]
    stalled: bool
    at: float

    @property
    def is_at_rest(self) -> bool:
        """A request runs under any status of the stack, and a failed stack may be at work."""
        working = any(status["at_work"] for status in self.statuses.values())
        return not (working or self.stack["stack_status"].endswith("IN_PROGRESS"))


class Metrics:
    def __init__(self, heat: api.Heat) -> None:
        self._heat = heat
        #: By stack id. It is replaced and never changed, as the server's threads read it.
        self._seen: dict[str, _Seen] = {}
        self.registry = prometheus_client.CollectorRegistry()
        self.registry.register(self)
        self.resumes, self.errors = (
            prometheus_client.Counter(PREFIX + name, what, registry=self.registry)
            for name, what in (
                ("resumes", "Operations that the supervisor has resumed."),
                ("errors", "Times that Heat failed to answer the supervisor."),
            )
        )
        self._last_round = prometheus_client.Gauge(
            PREFIX + "last_round_timestamp_seconds",
            "When the supervisor last completed a round.",
            registry=self.registry,
        )

    def serve(self, host: str, port: int) -> int:
        """In a thread of its own. Returns the port."""
        try:
            server, _ = prometheus_client.start_http_server(port, host, self.registry)
        except (OSError, UnicodeError) as error:
            raise PluginError(f"cannot serve metrics on {host}:{port}: {error}") from None
        return server.server_port

    def refresh(
        self, stacks: list[dict[str, Any]], going_on: Callable[[str], AbstractContextManager[None]]
    ) -> None:
        """A stack that cannot be read keeps its figures, so that an outage resolves no alert."""
        seen = {it["id"]: self._seen[it["id"]] for it in stacks if it["id"] in self._seen}
        for stack in stacks:
            with going_on(stack["stack_name"]), unless_gone():
                seen[stack["id"]] = self._look(stack, seen.get(stack["id"]))
        self._seen = seen
        self._last_round.set(clock.now())

    def _look(self, stack: dict[str, Any], before: _Seen | None) -> _Seen:
        heat, path, event = self._heat, api.path_of(stack), None
        query = {"nested_depth": resources.ALL_LEVELS, "sort_dir": "desc", "limit": 1}
        for newest in heat.get(f"{path}/events", "events", **query):
            event = newest["id"], timeutils.parse_isotime(newest["event_time"]).timestamp()
        same = before and (before.stack, before.event) == (stack, event) and before.is_at_rest
        if before and same and clock.now() - before.at < LONGEST_UNREAD:
            return before
        found = resources.deployments(heat, path, in_other_stacks=False, also=resources.ENLISTING)
        statuses = {name: it for name, each in found if (it := resources.status(heat, each))}
        stalled = any(
            need["what"] == Need.RESUME for it in statuses.values() for need in it["needs"]
        )
        if not stalled and stack["stack_status"].endswith("IN_PROGRESS"):
            stalled = any(resources.stalled(heat, path))
        return _Seen(stack, event, statuses, stalled, clock.now())

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def family(name: str, what: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(PREFIX + name, what, labels=labels)

        state = family("stack_status", "1 for the stack's status.", *_STACK, "status")
        stalled = family("stack_stalled", "1 if the engine that worked on it has died.", *_STACK)
        event = family("stack_last_event_timestamp_seconds", "When it last had an event.", *_STACK)
        members = family("members", "Members in each phase.", *_RESOURCE, "phase")
        needs = family("needs", "1 while the resource needs this of a person.", *_RESOURCE, "what")
        counts = {key: family(*named, *_RESOURCE) for key, named in _COUNTS.items()}
        for seen in self._seen.values():
            stack = seen.stack["stack_name"], seen.stack["id"]
            state.add_metric((*stack, seen.stack["stack_status"]), 1)
            stalled.add_metric(stack, seen.stalled)
            if seen.event:
                event.add_metric(stack, seen.event[1])
            for name, status in seen.statuses.items():
                for key, metric in counts.items():
                    metric.add_metric((*stack, name), status[key])
                for phase, count in status["phases"].items():
                    members.add_metric((*stack, name, phase), count)
                needed = {need["what"] for need in status["needs"]}
                for need in Need:
                    needs.add_metric((*stack, name, need.value), need.value in needed)
        yield from (state, stalled, event, members, *counts.values(), needs)
