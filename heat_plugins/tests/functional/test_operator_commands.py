"""heat-plugins doctor and machines, as their own processes, against real Keystone and Heat."""

import json
import subprocess
import sys

from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.tests.functional import base
from heat_plugins.tests.functional.stack import TIMEOUT


class OperatorCommandsTest(base.FunctionalTest):
    services = ("maas", "swift")

    def command(self, *words, openrc="openrc", status=0):
        script = '. "$0" && exec "$@" -f json'
        command = [sys.executable, "-m", "heat_plugins", *map(str, words)]
        done = subprocess.run(
            ["sh", "-c", script, self.sandbox.directory / openrc, *command],
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        self.assertEqual(status, done.returncode, done.stdout + done.stderr)
        self.assertNotIn(self.maas.api_key.rpartition(":")[2], done.stdout + done.stderr)
        self.stderr = done.stderr
        return json.loads(done.stdout or "null")

    def rows(self, *words):
        """What a command lists, without the machines that others had before the test."""
        ours = {machine["system_id"] for machine in self.region.ready}
        return [row for row in self.command(*words)["machines"] if row["system_id"] in ours]

    def test_doctor_passes_in_the_sandbox(self):
        etc = self.sandbox.get(Heat).etc
        report = self.command(
            "doctor", "--config-file", etc / "heat.conf", "--config-dir", etc / "heat.conf.d"
        )
        results = {each["check"]: each["result"] for each in report["checks"]}
        for check in ("plugin path", "policy", "running engine", "swift", "maas clock", "maas key"):
            self.assertEqual("ok", results[check], report)
        if self.maas.simulated:
            self.assertEqual("ok", results["maas deploy key"], report)
        self.assertEqual("", self.stderr)

    def test_only_a_caller_who_can_see_the_project_finds_and_releases_its_orphan(self):
        if self.maas.simulated:
            self.simulator.set_durations(deploy_seconds=0, release_seconds=0)
        self.region.release_afterwards(self.region.reserve(1))
        node = {"type": "OS::MAAS::Deployment", "deletion_policy": "Retain"}
        resources = {"node": node | {"properties": {"constraints": self.region.constraints}}}
        stack = self.create_stack({"heat_template_version": "2021-04-16", "resources": resources})
        (machine,) = (row for row in self.rows("machines", "status") if row["stack"])
        orphans = ("machines", "orphans", "--config-file", self.sandbox.get(Heat).etc / "heat.conf")
        release = (*orphans, "--release", machine["system_id"])

        # To a member, Heat answers 404 for the admin's live stack.
        self.command(*release, openrc="openrc-member", status=1)
        self.assertIn("you cannot see the stacks of project", self.stderr)
        stack.delete()
        self.assertEqual(["retained"], [row["state"] for row in self.rows(*orphans)])
        self.assertEqual("released", self.command(*release)["machines"][0]["result"])
        if not self.maas.simulated:
            self.region.wait_until([machine["system_id"]], "Ready")
        self.assertAllReady()
