"""heat-plugins stack, as its own process, against real Keystone and Heat."""

import json
import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import fixtures
import yaml

from heat_plugins.tests.functional import base

TOP = """
heat_template_version: 2021-04-16
parameters:
  password: {type: string, hidden: true}
resources:
  inner: {type: inner.yaml, properties: {password: {get_param: password}}}
outputs:
  text: {value: {get_attr: [inner, text]}}
"""
INNER = """
heat_template_version: 2021-04-16
parameters:
  password: {type: string, hidden: true}
  fail: {type: boolean, default: false}
resources:
  slow:
    type: OS::Heat::TestResource
    properties:
      value: {list_join: [" ", [{get_file: text}, {get_param: password}]]}
      fail: {get_param: fail}
      wait_secs: 1
outputs:
  text: {value: {get_attr: [slow, output]}}
"""


class StackCommandTest(base.FunctionalTest):
    def setUp(self):
        super().setUp()
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)
        for name, text in (("top.yaml", TOP), ("inner.yaml", INNER), ("text", "one")):
            (self.directory / name).write_text(text)
        self.name = f"test-{uuid.uuid4().hex[:8]}"

    def start(self, *words, openrc=True, **variables):
        command = [str(Path(sys.executable).with_name("heat-plugins")), "stack", *words]
        if openrc:
            script = '. "$0" && exec env "$@"'
            given = [f"{name}={value}" for name, value in variables.items()]
            command = [
                "sh",
                "-c",
                script,
                self.sandbox.directory / "openrc-member",
                *given,
                *command,
            ]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OS_")}
        return subprocess.Popen(
            [*command, "-f", "json", "--poll", "0.5"],
            cwd=self.directory,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, status=0):
        out, self.stderr = process.communicate(timeout=180)
        self.assertEqual(status, process.returncode, self.stderr)
        self.assertNotIn("Traceback", self.stderr)
        return json.loads(out or "null")

    def present(self, password, *words):
        inputs = ("-t", "top.yaml", "--parameter", f"password={password}")
        return self.start("present", self.name, *inputs, *words)

    def test_repeated_runs_change_the_stack_only_when_they_must(self):
        self.addCleanup(lambda: self.finish(self.start("absent", self.name)))
        racers = [self.finish(each) for each in [self.present("a"), self.present("a")]]
        self.assertEqual(["create", "none"], sorted(each["action"] for each in racers))
        self.assertEqual([{"text": "one a"}] * 2, [each["outputs"] for each in racers])
        self.assertIsNone(self.member.heat.stacks.get(self.name).updated_time)

        self.assertEqual({"text": "one b"}, self.finish(self.present("b"))["outputs"])
        self.assertRegex(self.stderr, r"/slow UPDATE_COMPLETE")

        (self.directory / "env.yaml").write_text("parameter_defaults: {fail: true}")
        (self.directory / "text").write_text("two")
        failed = self.finish(self.present("b", "-e", "env.yaml"), status=1)
        self.assertEqual(["inner/slow"], [each["resource"] for each in failed["failures"]])
        self.assertIn("Test Resource failed", self.stderr)
        self.assertEqual({"text": "two b"}, self.finish(self.present("b"))["outputs"])
        self.assertFalse(self.finish(self.present("b"))["changed"])

        self.assertTrue(self.finish(self.start("absent", self.name))["changed"])
        self.assertEqual([], list(self.member.heat.stacks.list(filters={"name": self.name})))
        self.assertFalse(self.finish(self.start("absent", self.name))["changed"])

    def test_credentials_come_from_clouds_yaml(self):
        auth = self.member.account.credentials()
        (self.directory / "clouds.yaml").write_text(
            yaml.safe_dump({"clouds": {"c": {"auth": auth}}})
        )
        stack = self.create_stack(
            {"heat_template_version": "2021-04-16"}, user=self.member, name=self.name
        )
        self.finish(self.start("absent", self.name, "--os-cloud", "other", openrc=False), status=1)
        self.assertIn("other was not found", self.stderr)
        self.finish(self.start("absent", self.name, "--os-cloud", "c", openrc=False))
        self.assertEqual("DELETE_COMPLETE", stack.status)

    def test_no_failure_to_reach_heat_is_taken_for_absent(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}/v3"
            keystone = self.member.account.auth_url
            for variables, cause in (
                ({"OS_PASSWORD": "hunter1"}, "Keystone gave no token"),
                ({"OS_AUTH_URL": nowhere}, "cannot reach OpenStack"),
                ({"OS_REGION_NAME": "Elsewhere"}, "Elsewhere"),
                ({"OS_ORCHESTRATION_ENDPOINT_OVERRIDE": keystone}, "answered 404"),
                ({"openrc": False}, "no usable OpenStack credentials"),
            ):
                self.assertIsNone(self.finish(self.start("absent", self.name, **variables), 1))
                self.assertIn(cause, self.stderr)
                self.assertNotIn("hunter1", self.stderr)
