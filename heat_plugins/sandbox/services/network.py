"""A network namespace with no route out. When a sandbox has it, every service runs inside."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from heat_plugins.sandbox import namespaces
from heat_plugins.sandbox.errors import MissingRights, SandboxError
from heat_plugins.sandbox.service import Service, require_programs
from heat_plugins.sandbox.services.maas import Maas

BRIDGE = "guests"
#: The bridge's address, which is the gateway of the simulator's subnet.
GATEWAY = "192.0.2.1"
#: Holds the process's id once the namespace is set up.
READY = "ready"


class Network(Service):
    name = "network"

    @property
    def url(self) -> str:
        return ""

    def ports(self) -> list[int]:
        """It listens outside for all the others."""
        return [
            port
            for each in self.sandbox.services()
            if each.name != self.name
            for port in each.ports()
        ]

    def check(self) -> None:
        why = "guests and haproxy put the sandbox in a network namespace"
        if not self.sandbox.get(Maas).simulated:
            raise SandboxError(f"{why}, which has no route to a real MAAS")
        if os.geteuid() != 0:
            raise MissingRights(f"{why}, which needs root")
        require_programs(
            "the sandbox's network", ip="iproute2", unshare="util-linux", nsenter="util-linux"
        )
        trial = subprocess.run(
            ["unshare", "--net", "ip", "link", "add", BRIDGE, "type", "bridge"],
            capture_output=True,
            text=True,
        )
        if trial.returncode:
            raise MissingRights(
                f"{why}, which needs CAP_SYS_ADMIN, CAP_NET_ADMIN and a kernel with bridges:"
                f" {trial.stderr.strip()}"
            )

    def command(self) -> list[str]:
        return self.launcher("network", self.sandbox.state.path)

    def ready(self) -> bool:
        marker = self.data / READY
        return marker.exists() and marker.read_text() == str(self.process.pid)

    def entry(self) -> list[str]:
        """The words that make a command run inside."""
        return ["nsenter", f"--net={self._namespace()}", "--"]

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and threads that the block makes are inside, and stay there."""
        with self._namespace().open() as namespace, namespaces.network(namespace.fileno()):
            yield

    def _namespace(self) -> Path:
        if not self.ready():
            raise SandboxError("the sandbox's network is down; start it with: up")
        return Path(f"/proc/{self.process.pid}/ns/net")
