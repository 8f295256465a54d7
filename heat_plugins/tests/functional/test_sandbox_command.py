"""The sandbox and demo commands, run as a user runs them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import fixtures
import psutil
import testtools

from heat_plugins.tests.functional import base
from heat_plugins.tests.functional.programs import heat_plugins


def working_in(directory):
    processes = psutil.process_iter(["cwd"])
    return [each for each in processes if (each.info["cwd"] or "").startswith(str(directory))]


class SandboxCommandTest(base.FunctionalTest):
    def test_a_second_sandbox_keeps_its_state_and_ports_and_leaves_no_process(self):
        directory = Path(self.useFixture(fixtures.TempDir()).path).resolve() / "my sandbox ü"
        self.addCleanup(heat_plugins, "sandbox", "down", "--dir", directory)

        def sandbox(action, *words, status=0):
            result = heat_plugins("sandbox", action, "--dir", directory, "-f", "json", *words)
            self.assertEqual(status, result.returncode, result.stderr)
            return {row.pop("service"): row for row in json.loads(result.stdout)}

        def shell(openrc, script):
            command = ["sh", "-ec", f'. "$0"; {script}', directory / openrc, sys.executable]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout

        before = sandbox("up", "--without", "swift,octavia")
        self.assertEqual({"keystone", "heat", "maas"}, set(before))
        template = directory / "empty.yaml"
        template.write_text("heat_template_version: 2021-04-16\n")
        shell("openrc-member", f'"$1" -m heatclient.shell stack-create kept -f "{template}"')
        self.assertEqual(before["maas"]["url"], shell("openrc", "echo $MAAS_URL").strip())
        self.assertNotIn("kept", [stack.stack_name for stack in self.member.heat.stacks.list()])

        os.kill(int((directory / "run/heat.pid").read_text()), signal.SIGKILL)
        self.wait_for(lambda: len(working_in(directory)) == 2, "Heat to end")
        self.assertEqual("down", sandbox("status", status=1)["heat"]["status"])
        after = sandbox("up")
        self.assertEqual(before["keystone"], after["keystone"])
        self.assertEqual(before["heat"]["url"], after["heat"]["url"])
        self.assertIn("kept", shell("openrc-member", '"$1" -m heatclient.shell stack-list'))

        self.assertEqual(0, heat_plugins("sandbox", "down", "--dir", directory).returncode)
        self.assertEqual([], working_in(directory))


class DemoTest(testtools.TestCase):
    def test_goes_from_enlistment_to_a_load_balancer_and_back_and_leaves_nothing(self):
        scratch = Path(self.useFixture(fixtures.TempDir()).path).resolve()

        result = heat_plugins("demo", env=os.environ | {"TMPDIR": str(scratch)})

        self.assertEqual(0, result.returncode, result.stdout + result.stderr)
        self.assertRegex(
            result.stdout,
            r"(?s)web +CREATE_COMPLETE.*\"nginx\": \"serving\".*web-01 \(Deployed\)"
            r".*192\.0\.2\.80:80 \(ACTIVE\).*web +DELETE_COMPLETE",
        )
        self.assertEqual([], working_in(scratch) + list(scratch.glob("heat-plugins-*")))
