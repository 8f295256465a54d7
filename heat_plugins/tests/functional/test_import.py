"""heat-plugins import, as its own process, and its templates through Heat's real API."""

import os
import subprocess
import sys
from pathlib import Path

import fixtures

from heat_plugins.tests.functional import base


class ImportTest(base.FunctionalTest):
    services = ("maas",)

    def import_maas(self, *words):
        """The text of each template, in the order in which the command lists them."""
        directory = self.useFixture(fixtures.TempDir()).path
        command = [sys.executable, "-m", "heat_plugins", "import", "maas", *words]
        done = subprocess.run(
            [*command, "--split-by=pool", "--output-dir", directory],
            env=os.environ | {"MAAS_URL": self.maas.url, "MAAS_API_KEY": self.maas.api_key},
            capture_output=True,
            text=True,
        )
        self.assertEqual((0, ""), (done.returncode, done.stderr))
        return [Path(line).read_text("utf-8") for line in done.stdout.splitlines()]

    def test_a_live_maas_is_adopted_without_a_write_and_then_taken_over(self):
        web = self.region.reserve(2)
        self.region.move(web, "zone", "東")
        self.region.move(web, "pool", web[0]["pool"]["name"])
        self.region.deploy(web)
        words = ["--kind", "zone,fabric,vlan,subnet,deployment_group"]
        if self.maas.simulated:
            # Deleting a Machine that was taken over removes it from MAAS for good.
            words += ["--kind", "machine"]
            kept = web
        else:
            words += ["--tag", *self.region.constraints["tags"]]
            kept = self.region.ready

        with self.assertMaasUnchanged():
            region, machines = self.import_maas(*words)
            stacks = [self.create_stack(text) for text in (region, machines)]
            for stack in stacks:
                stack.check()
            stacks[0].delete()

        stacks[1].update(machines.replace("ADOPT", "TAKE_OVER"))
        stacks[1].delete()
        # The one install of each is the one by hand.
        self.assertEqual(
            {each["hostname"]: ("Ready", int(each in web)) for each in kept},
            {m["hostname"]: (m["status"], m["installs"]) for m in self.region.machines()},
        )
