"""An engine runs the first release, is killed in the middle of its work, and starts as this one."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import fixtures

import heat_plugins
from heat_plugins.tests.functional import base
from heat_plugins.tests.harness.deployment.base import SUBNET, deployment, group

FIRST_RELEASE = "0685fe5"
BOND = {"name": "bond0", "type": "bond", "parents": ["eth0", "eth1"], "links": [{"subnet": SUBNET}]}


@base.needs_simulator("to hold requests")
class Upgrade(base.FunctionalTest):
    services = ("maas",)
    machines = 0

    def python_of_the_first_release(self):
        """An interpreter that imports the package from the repository's history."""
        directory = Path(self.useFixture(fixtures.TempDir()).path)
        archive = subprocess.run(
            ["git", "archive", FIRST_RELEASE, "heat_plugins"],
            cwd=Path(heat_plugins.__file__).parent.parent,
            capture_output=True,
        )
        if archive.returncode and not os.environ.get("CI"):
            self.skipTest(f"needs a clone that has the commit {FIRST_RELEASE}")
        subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
        python = directory / "python"
        interpreter = os.environ.get("HEAT_PLUGINS_HEAT_PYTHON") or sys.executable
        python.write_text(
            f"#!/bin/sh\nexport PYTHONPATH={shlex.quote(str(directory))}\n"
            f'exec {shlex.quote(interpreter)} "$@"\n'
        )
        python.chmod(0o755)
        return str(python)

    def template(self, tag, count, user_data="a", **more):
        more |= {"constraints": {"tags": [tag]}, "user_data": user_data}
        return group(count=count, on_change="REDEPLOY", **more)

    def installs(self, tag):
        return [m["installs"] for m in self.simulator.machines() if tag in m["tags"]]

    def test_its_stacks_are_finished_checked_and_deleted_with_no_reinstall(self):
        for tag, count in {"resting": 2, "creating": 2, "rolling": 3, "deleting": 1}.items():
            self.simulator.add_machines(count, hostname=tag, tags=[tag])
        before = self.simulator.snapshot()
        self.addCleanup(self._bring_up)
        self.sandbox.up(settings={"heat_python": self.python_of_the_first_release()})

        # The first release has no such property, which shows whose engine is running.
        self.assertIn("Unknown Property protect", self.refused(deployment(protect=True)))
        resting = self.create_stack(self.template("resting", 2, interfaces=[BOND]))
        rolling = self.create_stack(self.template("rolling", 3))
        deleting = self.create_stack(self.template("deleting", 1, interfaces=[BOND]))
        self.hold("after", "release", lambda: deleting.delete(wait=False))
        rolled = self.template("rolling", 3, "b")
        self.hold("after", "deploy", lambda: rolling.update(rolled, wait=False))
        creating = self.hold(
            "after", "allocate", lambda: self.create_stack(self.template("creating", 2), wait=False)
        )
        self.kill_engine()
        self.simulator.release_held(discard=True)
        self._bring_up()

        deleting.delete(wait=False)
        living = (resting, rolling, creating)
        for stack in living:
            stack.update(converge=True, wait=False)
        for stack in (deleting, *living):
            stack.wait()
        for stack in living:
            stack.check()
            stack.delete(wait=False)
        for stack in living:
            stack.wait()
        self.assertEqual(
            {"resting": [1, 1], "creating": [1, 1], "rolling": [2, 2, 2], "deleting": [1]},
            {tag: self.installs(tag) for tag in ("resting", "creating", "rolling", "deleting")},
        )
        self.assertEqual(before, self.simulator.snapshot())
