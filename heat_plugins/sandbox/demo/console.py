"""What both demos show: their steps, and the commands that a user would type."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.sandbox import Sandbox

# Each command's own module, as a user's PATH need not reach this environment.
_MODULES = {"heat": "heatclient.shell", "heat-plugins": "heat_plugins"}


def step(title: str) -> None:
    print(f"\n== {title}", flush=True)


def command(sandbox: Sandbox, program: str, *words: str) -> str:
    """Show a command, run it as the admin beside the demos' templates, and return its output."""
    print(f"$ {program} {shlex.join(words)}".replace(" -P", " \\\n    -P"), flush=True)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("OS_", "HEAT_"))}
    environment |= sandbox.identity.admin.environment() | {"no_proxy": "*"}
    result = subprocess.run(
        [sys.executable, "-m", _MODULES[program], *words],
        cwd=Path(__file__).parent,
        env=environment,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise SandboxError(f"{program} {words[0]} failed: {result.stderr.strip()}")
    return result.stdout
