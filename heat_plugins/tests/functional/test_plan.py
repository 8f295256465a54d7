"""The plan and the members of a stack, through the real commands and Heat's real API."""

import json
import subprocess
import sys
from pathlib import Path

import fixtures

from heat_plugins.tests.functional import base
from heat_plugins.tests.harness.deployment.cases import fleet, nested


class Plans(base.FunctionalTest):
    services = ("maas",)
    machines = 2

    def run_command(self, name, *words):
        return subprocess.run(
            [Path(sys.executable).with_name(name), *words],
            env=self.sandbox.identity.admin.environment(),
            cwd=self.directory,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout

    def test_both_dry_runs_name_the_wipes_of_a_nested_group(self):
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)
        names = [machine["hostname"] for machine in self.region.reserve(2)]
        before, after = (
            nested(fleet(text, count=2, constraints=self.region.constraints)) for text in "ab"
        )
        files = {name: json.dumps(content) for name, content in before["files"].items()}
        stack = self.create_stack(before["template"], files=files)
        for name, content in (after["files"] | {"top.yaml": after["template"]}).items():
            (self.directory / name).write_text(json.dumps(content))
        dry_run = (stack.name, "-t", "top.yaml", "--dry-run")

        ours = self.run_command("heat-plugins", "stack", "present", *dry_run)
        for name in names:
            self.assertIn(f"! outer/inner/box: REINSTALL {name}, user_data changed", ours)
        theirs = self.run_command("openstack", "stack", "update", *dry_run, "--show-nested")
        self.assertEqual(2, theirs.count('"action": "REINSTALL"'))
        self.assertIn(
            "2 machines wiped", self.run_command("heat-plugins", "stack", "absent", *dry_run)
        )
        listed = self.run_command("heat-plugins", "members", "list", stack.name)
        for name in names:
            self.assertRegex(listed, f"outer/inner/box +{name} +in service")
        self.assertEqual(0, self.region.total("releases"))
