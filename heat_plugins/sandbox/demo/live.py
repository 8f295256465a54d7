"""Reinstalls a fleet of guests behind HAProxy while clients use it, and counts what they lose."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import heatclient.client

from heat_plugins.sandbox.balancers import Balancers
from heat_plugins.sandbox.demo import console, traffic
from heat_plugins.sandbox.demo.traffic import Clients, Exchange
from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.sandbox import USUAL, Sandbox
from heat_plugins.sandbox.services.haproxy import HAProxy
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.network import Network
from heat_plugins.sandbox.services.octavia import Octavia

STACK = "web"
ADDRESS = "198.51.100.80"
SERIES = "noble"
DRAIN = 12
CLIENTS = (
    Clients("new connections", 4),
    Clients("keep-alive", 4, keep_alive=True),
    Clients("7 s downloads", 12, download=7),
)
_MONITOR = {"type": "HTTP", "url_path": "/name", "delay": 3, "timeout": 3, "max_retries": 1}
_CAST = """\
Real:       Heat, Keystone, Swift, Octavia's API and templates, HAProxy, cloud-init, nginx, every
            request, and these plugins.
Simulated:  MAAS and its hardware. A machine is a container that runs Debian, whatever its series.\
"""
_LEGEND = (
    "  # serves the old series   @ serves the new   - drains   ! unhealthy   . out of the pool"
)


class LiveTour:
    def __init__(self, sandbox: Sandbox, machines: int) -> None:
        self._sandbox = sandbox
        self._machines = machines
        #: The time of each look at the pool, and the members that then took new connections.
        self._in_service: list[tuple[float, int]] = []

    def run(self) -> dict[str, Any]:
        """Return a record of the roll, with times in seconds from its start."""
        print(_CAST)
        self._start()
        console.step(f"Installing {self._machines} machines")
        self._heat_command("stack-create")
        self._follow("CREATE", [])

        console.step(f"The plan for going from jammy to {SERIES}")
        words = [f"--parameter={pair}" for pair in self._parameters(series=SERIES)]
        present = ("stack", "present", STACK, "-t", traffic.TEMPLATE.name, *words, "--dry-run")
        print(console.command(self._sandbox, "heat-plugins", *present), end="")

        console.step("Reinstalling them under traffic")
        haproxy = self._sandbox.get(HAProxy)
        self._in_service.clear()
        began, reloads_before = time.time(), haproxy.reloads()
        with traffic.flowing(self._sandbox.get(Network), ADDRESS, CLIENTS) as exchanges:
            self._heat_command("stack-update", series=SERIES)
            self._follow("UPDATE", exchanges)
            seconds = time.time() - began
        record = {
            "seconds": seconds,
            "reloads": haproxy.reloads() - reloads_before,
            "in_service": [(when - began, count) for when, count in self._in_service],
            "exchanges": [
                each._replace(began=each.began - began, ended=each.ended - began)._asdict()
                for each in exchanges
            ],
        }
        self._sum_up(record, exchanges)
        return record

    def _start(self) -> None:
        console.step(
            "Starting the services; the first run also builds the guests' root file system"
        )
        self._sandbox.up([*USUAL, "guests", "haproxy"], settings={"machines": self._machines})
        session = self._sandbox.identity.admin.session()
        self._heat = heatclient.client.Client("1", session=session, service_type="orchestration")
        self._maas = self._sandbox.get(Maas).control()
        self._balancers = Balancers(session, self._sandbox.get(Octavia))
        self._pool = self._balancers.create_pool(STACK, address=ADDRESS, healthmonitor=_MONITOR).id

    def _parameters(self, **more: str) -> list[str]:
        values = {"pool": STACK, "count": self._machines, "drain": DRAIN, **more}
        return [f"{name}={value}" for name, value in values.items()]

    def _heat_command(self, action: str, **more: str) -> None:
        options = [word for pair in self._parameters(**more) for word in ("-P", pair)]
        console.command(self._sandbox, "heat", action, STACK, "-f", traffic.TEMPLATE.name, *options)

    def _follow(self, action: str, exchanges: Sequence[Exchange]) -> None:
        """Print a line whenever a member changes, until Heat ends the operation or times it out."""
        print(_LEGEND)
        began, shown = time.monotonic(), None
        while True:
            (stack,) = self._heat.stacks.list(filters={"name": STACK})
            marks = self._marks()
            serving = marks.count("#") + marks.count("@")
            self._in_service.append((time.time(), serving))
            if marks != shown:
                shown = marks
                line = f"  {time.monotonic() - began:3.0f} s  {marks}  {serving:2} in service"
                print(f"{line}   {_tally(exchanges)}" if exchanges else line, flush=True)
            if stack.stack_status == f"{action}_COMPLETE":
                return
            if stack.stack_status.endswith("FAILED"):
                raise SandboxError(
                    f"the stack is {stack.stack_status}: {stack.stack_status_reason}"
                )
            time.sleep(1)

    def _marks(self) -> str:
        """A character for each machine, from what Octavia and MAAS say."""
        members = {each["address"]: each for each in self._balancers.members(self._pool)}
        marks = ""
        for machine in self._maas.machines():
            found = [members[address] for address in machine["addresses"] if address in members]
            serving = "@" if machine["distro_series"] == SERIES else "#"
            by_status = {"ONLINE": serving, "DRAINING": "-", "ERROR": "!"}
            marks += by_status.get(found[0]["operating_status"], ".") if found else "."
        return marks

    def _sum_up(self, record: dict[str, Any], exchanges: Sequence[Exchange]) -> None:
        fewest = min(count for _, count in self._in_service)
        console.step(f"Reinstalled in {record['seconds']:.0f} s, with at least {fewest} in service")
        for kind in CLIENTS:
            own = [each for each in exchanges if each.clients == kind.name]
            print(f"  {kind.name + ':':<17} {_tally(own)}")
        closed = sum(each.reconnected for each in exchanges)
        print(
            f"  HAProxy reloaded {record['reloads']} times. {closed} keep-alive requests found"
            " their connection closed, and were sent again."
        )
        for error, times in Counter(each.error for each in exchanges if each.error).most_common(5):
            print(f"  {times} failed with {error}")
        print(f"  Load average over the last 5 minutes: {os.getloadavg()[1]:.1f}")
        print(f"\n{_tally(exchanges)}", flush=True)


def _tally(exchanges: Sequence[Exchange]) -> str:
    return f"{len(exchanges):,} requests made, {sum(bool(e.error) for e in exchanges):,} failed"
