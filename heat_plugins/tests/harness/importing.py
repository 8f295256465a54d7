"""The base of the tests of the importers."""

import os
from pathlib import Path

import fixtures

from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.import_command import run_import

PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops"


class ImportTestCase(EngineTestCase):
    maas_options = {"deploy_seconds": 5, "release_seconds": 1}

    def setUp(self):
        super().setUp()
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)
        self.useFixture(fixtures.EnvironmentVariable("MAAS_URL", "http://maas.test/MAAS"))
        self.useFixture(fixtures.EnvironmentVariable("MAAS_API_KEY", self.maas.api_key))
        for name in [name for name in os.environ if name.startswith("OS_")]:
            self.useFixture(fixtures.EnvironmentVariable(name))

    def imported(self, *words):
        return run_import("maas", *words)

    def split(self, by, *words):
        return self.imported("--split-by", by, "--output-dir", self.directory, *words)

    def post(self, path, **params):
        return self.simulator.call("POST", path, params)

    def deployed(self, count=1, **options):
        return self.simulator.add_machines(
            count, **{"status": "Deployed", "owner": "admin"} | options
        )

    def assertNoWrites(self):
        self.assertEqual([], [each for each in self.simulator.journal() if each["method"] != "GET"])
