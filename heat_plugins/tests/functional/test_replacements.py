"""Two engine workers that both get the message to update a resource replace it once."""

from pathlib import Path

import fixtures

from heat_plugins import catalog
from heat_plugins.tests.functional import base
from heat_plugins.tests.harness.deployment.base import deployment

#: A plugin that makes certain what Heat does by chance when an operation follows another closely.
REPEATER = """
from heat.rpc.worker_client import WorkerClient

send = WorkerClient.check_resource


def twice(client, context, resource_id, traversal, data, is_update, *args, **kwargs):
    for _ in range(2 if is_update else 1):
        send(client, context, resource_id, traversal, data, is_update, *args, **kwargs)


WorkerClient.check_resource = twice
"""


class TwoMessages(base.FunctionalTest):
    services = ("maas",)
    production = True

    def test_each_replacement_takes_one_machine(self):
        def box(text):
            constraints = self.region.constraints
            return deployment(user_data=text, on_change="REPLACE", constraints=constraints)

        self.region.reserve(3, 3)
        plugins = Path(self.useFixture(fixtures.TempDir()).path)
        (plugins / "repeater.py").write_text(REPEATER)
        self.configure_heat({"DEFAULT": {"plugin_dirs": f"{catalog.PLUGIN_DIR},{plugins}"}})
        stack = self.create_stack(box("a"))
        for text in "bcd":
            stack.update(box(text))
            deployed = [machine["system_id"] for machine in self.region.machines("Deployed")]
            self.assertEqual([stack.physical_id("box")], deployed)
        self.assertEqual(4, self.region.total("installs"))
        self.assertIn("No replacement created", self.engine_log())
