"""The openstack command's plugin, and the command without Heat, against real Keystone and Heat."""

import json
import re
import subprocess
import sys
from pathlib import Path

import fixtures
import requests
import yaml

from heat_plugins.tests.functional import base
from heat_plugins.tests.functional.stack import TIMEOUT

OPENSTACK = [Path(sys.executable).with_name("openstack"), "stack"]
WITHOUT_HEAT = [
    sys.executable,
    "-c",
    "import sys; sys.modules.update(dict.fromkeys(['heat', 'oslo_db', 'oslo_log', 'sqlalchemy']));"
    "import heat_plugins.__main__",
]


def fleet(text):
    properties = {"count": 2, "user_data": text, "on_change": "REDEPLOY"}
    group = {
        "type": "OS::MAAS::DeploymentGroup",
        "properties": properties | {"rolling_update": {"canary": 1}},
    }
    return {"heat_template_version": "2021-04-16", "resources": {"web": group}}


@base.needs_simulator("to reinstall machines")
class LightClientTest(base.FunctionalTest):
    services = ("maas",)

    def logged_in(self, *words):
        return ["sh", "-c", '. "$0" && exec "$@"', self.sandbox.directory / "openrc", *words]

    def command(self, *words, status=0):
        done = subprocess.run(
            self.logged_in(*words), capture_output=True, text=True, timeout=TIMEOUT
        )
        self.assertEqual(status, done.returncode, done.stdout + done.stderr)
        return done.stdout if status == 0 else done.stderr

    def test_a_roll_is_planned_watched_and_continued(self):
        self.simulator.set_durations(deploy_seconds=0, release_seconds=0)
        stack = self.create_stack(fleet("a"))
        template = Path(self.useFixture(fixtures.TempDir()).path) / "web.json"
        template.write_text(json.dumps(fleet("b")))
        plan = self.command(*OPENSTACK, "plan", stack.name, "-t", template, "-f", "json")
        self.assertEqual(2, json.loads(plan)["wipes"])
        self.assertIn("canary", self.command(*OPENSTACK, "continue", stack.name, status=1))

        stack.update(fleet("b"), wait=False)
        words = self.logged_in(*WITHOUT_HEAT, "supervise", "--interval=1", "--metrics=0")
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as supervisor:
            try:
                port = re.search(r"port (\d+) of 127.0.0.1", supervisor.stdout.readline())[1]
                waiting = re.compile(rf'needs\{{.*"{stack.name}".*what="continue"\}} 1.0')
                self.wait_for(
                    lambda: waiting.search(requests.get(f"http://127.0.0.1:{port}/metrics").text),
                    "the canary to show in the metrics",
                )
            finally:
                supervisor.terminate()

        reason = self.admin.heat.resources.get(stack.name, "web").resource_status_reason
        self.assertIn(f"`heat-plugins stack continue {stack.name}`", reason)
        listing = (*OPENSTACK, "member", "list", stack.name, "-f")
        waits = self.command(*listing, "value", "-c", "waiting_for")
        self.assertEqual(["continue", "its turn"], waits.splitlines())
        self.command(*OPENSTACK, "continue", stack.name)
        rows = self.command(*WITHOUT_HEAT, "members", "list", stack.name, "--watch", "-f", "json")
        self.assertEqual([True, True], [row["up_to_date"] for row in json.loads(rows)])
        inventory = yaml.safe_load(self.command(*listing, "ansible"))
        self.assertEqual(2, len(inventory["all"]["children"]["web"]["hosts"]))
        self.command(*WITHOUT_HEAT, "stack", "absent", stack.name, "--yes")
        self.assertAllReady()
