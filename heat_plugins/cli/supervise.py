"""heat-plugins supervise

It only lists and signals. The engine decides whether a resume or a repair is due, so any number of
supervisors may run.
"""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from heat_plugins.cli import arguments, cloud, output
from heat_plugins.cli.stacks import resources
from heat_plugins.core import clock
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.protocol import NO_REPAIR

Stack = dict[str, Any]

#: A look at a group's health costs MAAS two requests, so this keeps below one a second.
REST_AFTER_LOOK = 2.5
_RESUMABLE = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="look at every stack once, and end")
    parser.add_argument(
        "--interval",
        type=arguments.whole("a number of seconds", 1, 86400),
        default=30,
        metavar="SECONDS",
        help="the pause between rounds (default: 30)",
    )
    cloud.add_options(parser)


def run(args: argparse.Namespace) -> int:
    supervisor = Supervisor(cloud.Heat(args), args.interval)
    # Wrong credentials end the command here, and later outages do not.
    supervisor.round()
    while not args.once:
        clock.sleep(args.interval)
        with supervisor.going_on("listing the stacks"):
            supervisor.round()
    return int(supervisor.failed)


class Supervisor:
    def __init__(self, heat: cloud.Heat, interval: float) -> None:
        self._heat, self._interval = heat, interval
        self.failed = False
        #: Stacks with nothing to repair, as of their last update. It only saves requests.
        self._plain: set[tuple[str, str]] = set()

    @contextlib.contextmanager
    def going_on(self, subject: str) -> Iterator[None]:
        try:
            yield
        except PluginError as error:
            self.failed = True
            output.warn(f"{subject}: {error}")

    def round(self) -> None:
        stacks, resumed_at = self._resume_all(), clock.now()
        versions = {(stack["id"], stack["updated_time"]): stack for stack in stacks}
        self._plain &= versions.keys()
        for version, stack in versions.items():
            at_rest = (
                stack["stack_status"].endswith("COMPLETE")
                or stack["stack_status"] == "CHECK_FAILED"
            )
            if at_rest and version not in self._plain:
                with self.going_on(stack["stack_name"]):
                    if not self._repair(stack):
                        self._plain.add(version)
            if clock.now() - resumed_at >= self._interval:
                _, resumed_at = self._resume_all(), clock.now()

    def _resume_all(self) -> list[Stack]:
        stacks: list[Stack] = self._heat.get("/stacks", "stacks")
        for stack in (each for each in stacks if each["stack_status"] in _RESUMABLE):
            with self.going_on(stack["stack_name"]):
                stalled = next(resources.stalled(self._heat, cloud.path_of(stack)), None)
                name = f"{stack['stack_name']} ({stack['id']})"
                if stalled and (refusal := self._ask(stalled, "resume")):
                    print(output.one_line(f"not resuming {name}: {refusal}"), file=sys.stderr)
                elif stalled:
                    print(f"resumed {name}", flush=True)
        return stacks

    def _repair(self, stack: Stack) -> bool:
        """Whether the stack has a resource that wants repair."""
        wanted = False
        for _, resource in resources.deployments(self._heat, cloud.path_of(stack)):
            refusal = self._ask(resource, "repair")
            wanted |= NO_REPAIR not in (refusal or "")
            if refusal is None:
                clock.sleep(REST_AFTER_LOOK)
        return wanted

    def _ask(self, resource: dict[str, Any], action: str) -> str | None:
        """The engine's refusal, if the request is not due."""
        try:
            resources.signal(self._heat, resource, {"action": action})
        except RemoteError as error:
            if error.status not in (400, 404):
                raise
            return str(error)
        return None
