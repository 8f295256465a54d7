"""Creates and deletes the main example in a sandbox, telling what happens."""

import json
import re
import shlex
import time
from collections.abc import Callable
from pathlib import Path

import heatclient.client
from keystoneauth1.adapter import Adapter

from heat_plugins.sandbox.balancers import Balancers
from heat_plugins.sandbox.demo import console
from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.sandbox import USUAL, Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.octavia import Octavia

TEMPLATE = Path(__file__).with_name("bare-metal-to-load-balancer.yaml")
STACK = "web"
PARAMETERS = {
    "hostname": "web-01",
    "pxe_mac": "52:54:00:de:00:01",
    "bmc_address": "198.51.100.10",
    "bmc_password": "simulated",
    "subnet": "192.0.2.0/24",
    "address": "192.0.2.80",
}
_PATIENCE = 600
_CAST = """\
Real:       Heat, Keystone, Swift, Octavia's API, the heat command, and these plugins.
Simulated:  MAAS and its hardware; the load balancer behind Octavia, which forwards no traffic;
            and the server's first boot: nothing runs its user data, so the demo sends its signal.\
"""


class Tour:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._began = time.monotonic()
        self._seen: set[str] = set()

    def run(self) -> None:
        print(_CAST)
        console.step("Starting Keystone, Heat, Swift, Octavia and the MAAS simulator on 127.0.0.1")
        self._sandbox.up(USUAL, settings={"machines": 0})
        self._session = self._sandbox.identity.admin.session()
        self._heat = heatclient.client.Client(
            "1", session=self._session, service_type="orchestration"
        )
        self._maas = self._sandbox.get(Maas).control()
        self._balancers = Balancers(self._session, self._sandbox.get(Octavia))

        console.step("Making a load balancer and a pool through Octavia's API")
        self._pool = self._balancers.create_pool(STACK).id
        before = self._show_services()

        console.step("Creating the stack")
        parameters = {**PARAMETERS, "pool": self._pool}
        options = [word for pair in parameters.items() for word in ("-P", "=".join(pair))]
        console.command(self._sandbox, "heat", "stack-create", STACK, "-f", TEMPLATE.name, *options)
        self._stack = f"{STACK}/{self._heat.stacks.get(STACK, resolve_outputs=False).id}"
        self._follow("CREATE", self._play_the_server)

        console.step("Outputs")
        for output in sorted(
            self._heat.stacks.get(self._stack).outputs, key=lambda o: o["output_key"]
        ):
            if problem := output.get("output_error"):
                raise SandboxError(f"the output {output['output_key']} failed: {problem}")
            print(f"  {output['output_key']:<10} {output['output_value']}")
        print()
        self._show_services()

        console.step("Deleting the stack")
        console.command(self._sandbox, "heat", "stack-delete", "--yes", STACK)
        self._follow("DELETE")
        print()
        if self._show_services() != before:
            raise SandboxError("the deleted stack left something behind")
        console.step(f"CREATE_COMPLETE, DELETE_COMPLETE and nothing left, in {self._seconds} s")

    @property
    def _seconds(self) -> int:
        return round(time.monotonic() - self._began)

    def _follow(self, action: str, on_event: Callable[[str, str], None] | None = None) -> None:
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            for event in self._heat.events.list(self._stack, sort_dir="asc"):
                if event.id in self._seen:
                    continue
                self._seen.add(event.id)
                name, status = event.resource_name, event.resource_status
                reason = event.resource_status_reason.removeprefix("state changed")
                print(
                    f"  {self._seconds:3} s  {name:<11} {status:<19} {reason}".rstrip(), flush=True
                )
                if name == STACK and status == f"{action}_COMPLETE":
                    return
                if name == STACK and status.endswith("FAILED"):
                    raise SandboxError(f"the stack is {status}: {reason}")
                if on_event:
                    on_event(name, status)
            time.sleep(0.5)
        raise SandboxError(f"the stack did not finish within {_PATIENCE} s")

    def _play_the_server(self, resource: str, status: str) -> None:
        if (resource, status) != ("serving", "CREATE_IN_PROGRESS"):
            return
        user_data = self._maas.machine(PARAMETERS["hostname"])["user_data"]
        words = shlex.split(re.findall(r"^ *curl .*", user_data, re.MULTILINE)[0])
        url, body = next(word for word in words if word.startswith("http")), json.loads(words[-1])
        print(f"         (as the server: PUT {words[-1]} to the URL in its user data)", flush=True)
        self._session.put(url, json=body, authenticated=False)

    def _show_services(self) -> dict[str, list[str]]:
        """Ask each service what it holds, not Heat."""
        swift = Adapter(self._session, service_type="object-store")
        containers = swift.get("", params={"format": "json"}).json()
        holdings = {
            "MAAS machines": [f"{m['hostname']} ({m['status']})" for m in self._maas.machines()],
            "Swift containers": [container["name"] for container in containers],
            "Pool members": [
                f"{member['address']}:{member['protocol_port']} ({member['provisioning_status']})"
                for member in self._balancers.members(self._pool)
            ],
        }
        for title, items in holdings.items():
            print(f"  {title + ':':<18} {', '.join(items) or 'none'}", flush=True)
        return holdings
