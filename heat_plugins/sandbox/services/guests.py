"""Boots each machine that the simulator calls Deployed."""

import subprocess
import tempfile
from pathlib import Path

from heat_plugins.sandbox.errors import MissingRights
from heat_plugins.sandbox.guests import cgroups, image
from heat_plugins.sandbox.service import PACKAGE, Service, require_programs
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.network import Network

_TRIAL = (
    "mkdir lower upper work root && ip link add type veth &&"
    " mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root"
)


class Guests(Service):
    name = "guests"
    requires = (Network.name,)
    after = (Maas.name,)

    def check(self) -> None:
        self.sandbox.get(Network).check()
        require_programs(self.name, mount="mount", setpriv="util-linux", pivot_root="util-linux")
        if not image.place().exists():
            require_programs(self.name, mmdebstrap="mmdebstrap")
        with tempfile.TemporaryDirectory(dir=self.data.parent) as scratch:
            command = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", _TRIAL]
            trial = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if trial.returncode:
            raise MissingRights(
                "guests need process namespaces, veth, and a sandbox directory whose file system"
                f" can hold an overlay: {trial.stderr.strip()}"
            )

    def fetch(self) -> None:
        image.build()

    def command(self) -> list[str]:
        # However the first process of a namespace ends, the kernel ends all the others.
        confined = ["unshare", "--pid", "--kill-child", "--mount-proc"]
        arguments = (self.port, self.sandbox.get(Maas).url, self.sandbox.state.path, image.place())
        return [*confined, *self.launcher("guests", *arguments)]

    def stopped(self) -> None:
        cgroups.remove(cgroups.of_sandbox(self.data))

    def disk(self, system_id: str) -> Path:
        """The files that a guest has written, as they are below its root."""
        return self.data / system_id / "disk"

    def sources(self) -> list[Path]:
        return list((PACKAGE / "sandbox" / "guests").glob("*.*"))
