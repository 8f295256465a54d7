"""Sending a request to one resource, and following it to its end."""

import contextlib
import secrets
from typing import Any

from heat_plugins.client import resources
from heat_plugins.client.api import Heat
from heat_plugins.client.progress import Progress
from heat_plugins.core import clock
from heat_plugins.core.errors import RemoteError

Resource = dict[str, Any]
Request = dict[str, Any]

LONGEST_PAUSE = 2.0
#: How long an outage of Heat's API is sat out once a request is under way.
OUTAGE_SECONDS = 120
#: Seconds between offers to resume the request, which count only if its engine has died.
RESUME_EVERY = 30
#: The answer costs the engine a look at every member, so the resource is asked after an event, and
#: else at these intervals. No events show from the stack of an ``OS::Heat::Stack``.
ASK_EVERY = 10
RUNNING = "the request is running"


def running(heat: Heat, path: str) -> list[tuple[Resource, Request]]:
    return [
        (resource, request)
        for _, resource in resources.deployments(heat, path)
        if (request := resources.last_request(heat, resource)) and request["result"] == "running"
    ]


def carry_out(
    heat: Heat, progress: Progress, path: str, resource: Resource, details: dict[str, Any]
) -> Request | None:
    progress.begin(path)
    return follow(heat, progress, path, resource, send(heat, resource, details))


def send(heat: Heat, resource: Resource, details: dict[str, Any]) -> str:
    """It returns at once, with the label by which ``follow`` knows the request."""
    label = secrets.token_hex(8)
    resources.signal(heat, resource, details | {"label": label})
    return label


def follow(
    heat: Heat, progress: Progress, path: str, resource: Resource, label: str
) -> Request | None:
    """The request once it has ended. None if its resource is gone, or has had another since."""
    heat.patience = OUTAGE_SECONDS
    pause, due, offered = 0.125, clock.now(), clock.now()
    while True:
        if progress.follow(path, RUNNING) or clock.now() >= due:
            request, due = resources.last_request(heat, resource), clock.now() + ASK_EVERY
            is_ours = request is not None and request["label"] == label
            if not (request and is_ours and request["result"] == "running"):
                progress.follow(path, RUNNING)
                return request if is_ours else None
        if clock.now() - offered >= RESUME_EVERY:
            offered = clock.now()
            with contextlib.suppress(RemoteError):
                resources.signal(heat, resource, {"action": "resume", "alone": True})
        clock.sleep(pause := min(pause * 2, LONGEST_PAUSE))
