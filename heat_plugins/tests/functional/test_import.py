"""heat-plugins import, as its own process, and its templates through Heat's real API."""

import os
import subprocess
import sys
from pathlib import Path

import fixtures

from heat_plugins.tests.functional import base


class ImportTest(base.FunctionalTest):
    services = ("maas",)
    machines = 1

    def test_a_live_maas_is_adopted_without_a_write_and_then_taken_over(self):
        self.simulator.add_machines(2, hostname="web", status="Deployed", owner="admin", zone="東")
        self.simulator.clear_journal()
        directory = self.useFixture(fixtures.TempDir()).path
        words = ["import", "maas", "--kind", "zone,fabric,vlan,subnet,machine,deployment_group"]
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "heat_plugins",
                *words,
                "--split-by=pool",
                "--output-dir",
                directory,
            ],
            env=os.environ | {"MAAS_URL": self.maas.url, "MAAS_API_KEY": self.maas.api_key},
            capture_output=True,
            text=True,
        )
        self.assertEqual((0, ""), (done.returncode, done.stderr))
        region, machines = (Path(line).read_text("utf-8") for line in done.stdout.splitlines())

        stacks = [self.create_stack(text) for text in (region, machines)]
        for stack in stacks:
            stack.check()
        stacks[0].delete()
        self.assertEqual(0, self.simulator.counters()["writes"])

        stacks[1].update(machines.replace("ADOPT", "TAKE_OVER"))
        stacks[1].delete()
        self.assertEqual(
            [("web-001", "Ready", 0), ("web-002", "Ready", 0)],
            [(m["hostname"], m["status"], m["installs"]) for m in self.simulator.machines()],
        )
