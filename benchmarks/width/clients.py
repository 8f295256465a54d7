"""The same actions through Heat's API and through our command. Each returns once it is done."""

import contextlib
import json
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.width.meter import Meter
from heat_plugins.core.protocol import STATUS_KEY
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.tests.functional.user import User

Template = dict[str, Any]

RESOURCE = "fleet"
#: Minutes. Octavia removes one node at a time, which takes hours for thousands.
TIMEOUT = 600


class Api:
    def __init__(self, user: User, meter: Meter) -> None:
        self._heat, self._meter = user.heat, meter
        self.name, self._id = f"width-{uuid.uuid4().hex[:8]}", ""

    @property
    def _path(self) -> str:
        return f"{self.name}/{self._id}"

    @contextlib.contextmanager
    def _operation(self) -> Iterator[None]:
        before = self._meter.state(self._id)
        yield
        self._meter.wait(self._id, before)

    def create(self, template: Template) -> None:
        with self._operation():
            fields = {"stack_name": self.name, "template": template, "timeout_mins": TIMEOUT}
            self._id = self._heat.stacks.create(**fields)["stack"]["id"]

    def dry_run(self, template: Template) -> None:
        self._heat.stacks.preview_update(self._path, template=template)

    def update(self, template: Template) -> None:
        with self._operation():
            self._heat.stacks.update(self._path, template=template)

    def request(self, action: str, machine: str) -> None:
        self._heat.resources.signal(self._path, RESOURCE, {"action": action, "machines": [machine]})
        self._meter.wait(self._id)
        outcome = self._heat.resources.metadata(self._path, RESOURCE)[STATUS_KEY]["request"]
        if outcome["result"] != "complete":
            raise RuntimeError(f"the request did not complete: {outcome}")

    def delete(self) -> None:
        with self._operation():
            self._heat.stacks.delete(self._path)

    def show(self) -> None:
        self._heat.stacks.get(self._path)

    def act(self, verb: str) -> None:
        """Check, suspend or resume."""
        with self._operation():
            getattr(self._heat.actions, verb)(self._path)


class Command:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.name = f"width-{uuid.uuid4().hex[:8]}"

    def run(self, *words: str | Path) -> None:
        done = subprocess.run(
            [sys.executable, "-m", "heat_plugins", *words],
            env=self._sandbox.admin_environment(),
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"{words[:2]} failed: {done.stderr[-2000:]}")

    def _present(self, template: Template, *words: str) -> None:
        (path := self._sandbox.directory / "width.json").write_text(json.dumps(template))
        self.run("stack", "present", self.name, "-t", path, f"--timeout={TIMEOUT}", *words)

    def create(self, template: Template) -> None:
        self._present(template)

    def dry_run(self, template: Template) -> None:
        self._present(template, "--dry-run")

    def update(self, template: Template) -> None:
        self._present(template, "--yes")

    def request(self, action: str, machine: str) -> None:
        self.run("members", action, self.name, machine)

    def delete(self) -> None:
        self.run("stack", "absent", self.name, "--yes")

    def import_maas(self) -> None:
        self.run("import", "maas", "--output-dir", self._sandbox.directory / self.name)
