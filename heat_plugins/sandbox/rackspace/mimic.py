"""Mimic, Rackspace's own imitation of its cloud. ``python -m`` this module to install it.

It loses its load balancers under attrs 24 or later, so it lives apart from everything else.
"""

import http.client
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from heat_plugins.sandbox import cache, installers
from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.ports import HOST

REQUIREMENTS = ("mimic==2.2.0", "attrs<24")


def home() -> Path:
    """Inside this virtual environment if there is one to write to, else in the user's cache."""
    name = f"mimic-{sys.implementation.cache_tag}"
    if sys.prefix != sys.base_prefix and os.access(sys.prefix, os.W_OK):
        return Path(sys.prefix, name)
    return cache.home() / name


def install() -> None:
    """Does nothing if it is there."""
    cache.make_once(home(), _install_in)


def _install_in(place: Path) -> None:
    # Constraints are for this environment's own packages, and OpenStack's name a newer attrs.
    variables = {k: v for k, v in os.environ.items() if not k.endswith("_CONSTRAINT")}
    complaints = []
    for installer in installers.commands(sys.executable):
        command = [*installer, "--target", str(place), *REQUIREMENTS]
        result = subprocess.run(command, env=variables, capture_output=True, text=True)
        if not result.returncode:
            return
        complaints.append(result.stderr[-2000:])
    raise SandboxError(f"could not install Mimic in {home()}:\n{''.join(complaints)}")


def command(port: int) -> list[str]:
    # -I and -S keep this environment's own packages, and its attrs, out of sight.
    script = (
        "import sys; sys.path.insert(0, sys.argv.pop(1)); "
        "from twisted.scripts.twistd import run; run()"
    )
    arguments = ["-n", "--pidfile=", "mimic", "--listen", f"tcp:{port}:interface={HOST}"]
    return [sys.executable, "-I", "-S", "-c", script, str(home()), *arguments]


class Reply(NamedTuple):
    status: int
    body: Any = None
    headers: Mapping[str, str] = {}

    def content(self) -> bytes:
        return b"" if self.body is None else json.dumps(self.body).encode()


def ask(port: int, method: str, path: str, body: Any = None) -> Reply:
    """One exchange of JSON on loopback."""
    connection = http.client.HTTPConnection(HOST, port, timeout=60)
    try:
        content = None if body is None else json.dumps(body).encode()
        connection.request(method, path, content)
        response = connection.getresponse()
        text = response.read().decode()
    finally:
        connection.close()
    try:
        return Reply(response.status, json.loads(text or "null"))
    except ValueError:
        return Reply(response.status, {"message": text, "code": response.status})


if __name__ == "__main__":
    install()
