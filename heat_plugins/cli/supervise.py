"""heat-plugins supervise

It only lists and signals. The engine decides whether a resume or a repair is due, so any number of
supervisors may run.
"""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from heat_plugins.cli import cloud, output
from heat_plugins.cli.metrics import Metrics
from heat_plugins.client import api, resources
from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError, RemoteError

Stack = dict[str, Any]
Resource = dict[str, Any]

#: A look at a group's health costs MAAS two requests, so this keeps below one a second.
REST_AFTER_LOOK = 2.5
_RESUMABLE = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS")


def run(args: argparse.Namespace) -> int:
    heat = cloud.heat(args)
    metrics = Metrics(heat) if args.metrics else None
    if metrics:
        host, port = args.metrics[0], metrics.serve(*args.metrics)
        print(f"serving metrics on port {port} of {host}", flush=True)
    supervisor = Supervisor(heat, args.interval, metrics)
    with supervisor.going_on("listing the stacks", only_outages=True):
        supervisor.round()
    while not args.once:
        clock.sleep(args.interval)
        with supervisor.going_on("listing the stacks"):
            supervisor.round()
    return int(supervisor.failed)


class Supervisor:
    def __init__(self, heat: api.Heat, interval: float, metrics: Metrics | None = None) -> None:
        self._heat, self._interval, self._metrics = heat, interval, metrics
        self.failed = False
        #: For stacks with nothing to repair as of their last update, one resource that takes
        #: requests, if they have any. It only saves requests.
        self._plain: dict[tuple[str, str], Resource | None] = {}
        #: What was last said to hold back each resource's repairs.
        self._held_back: dict[str, str] = {}

    @contextlib.contextmanager
    def going_on(self, subject: str, *, only_outages: bool = False) -> Iterator[None]:
        """At the start only an outage is waited out, so that wrong credentials end the command."""
        try:
            yield
        except PluginError as error:
            if only_outages and not error.transient:
                raise
            self.failed = True
            if self._metrics:
                self._metrics.errors.inc()
            output.warn(f"{subject}: {error}")

    def round(self) -> None:
        stacks, resumed_at = self._resume_all(), clock.now()
        versions = {(stack["id"], stack["updated_time"]): stack for stack in stacks}
        self._plain = {key: it for key, it in self._plain.items() if key in versions}
        for version, stack in versions.items():
            with self.going_on(stack["stack_name"]):
                self._look_after(version, stack)
            if clock.now() - resumed_at >= self._interval:
                _, resumed_at = self._resume_all(), clock.now()
        if self._metrics:
            self._metrics.refresh(stacks, self.going_on)

    def _resume_all(self) -> list[Stack]:
        stacks: list[Stack] = self._heat.get("/stacks", "stacks")
        for stack in (each for each in stacks if each["stack_status"] in _RESUMABLE):
            with self.going_on(stack["stack_name"]):
                stalled = next(resources.stalled(self._heat, api.path_of(stack)), None)
                if stalled:
                    self._resume(stack, stalled)
        return stacks

    def _resume(self, stack: Stack, resource: Resource) -> None:
        name = f"{stack['stack_name']} ({stack['id']})"
        try:
            if resources.offer(self._heat, resource, {"action": "resume"}):
                print(f"resumed {name}", flush=True)
                if self._metrics:
                    self._metrics.resumes.inc()
        except RemoteError as error:
            if error.status not in (400, 404):
                raise
            print(output.one_line(f"not resuming {name}: {error}"), file=sys.stderr)

    def _look_after(self, version: tuple[str, str], stack: Stack) -> None:
        """Whatever the stack's status, as a request is an operation of one resource."""
        if version in self._plain:
            anyone = self._plain[version]
        else:
            path = api.path_of(stack)
            found = dict(resources.deployments(self._heat, path, in_other_stacks=False))
            wanted = [self._repair(stack, name, resource) for name, resource in found.items()]
            at_rest = (
                it for it in found.values() if not it["resource_status"].endswith("PROGRESS")
            )
            anyone = next(at_rest, None)
            if not any(wanted) and resources.is_fixed(self._heat, stack):
                self._plain[version] = anyone
        if anyone:
            # The engine passes it on to whichever request of the stack has lost its engine.
            self._resume(stack, anyone)

    def _repair(self, stack: Stack, name: str, resource: Resource) -> bool:
        """Whether the resource wants repair. What holds that back is said once."""
        key = f"{stack['id']}/{name}"
        try:
            wanted = resources.offer(self._heat, resource, {"action": "repair"})
        except RemoteError as error:
            if error.status not in (400, 404):
                raise
            if error.status == 400 and self._held_back.get(key) != str(error):
                self._held_back[key] = str(error)
                output.warn(f"not repairing {name} of {stack['stack_name']}: {error}")
            return True
        self._held_back.pop(key, None)
        if wanted:
            clock.sleep(REST_AFTER_LOOK)
        return wanted
