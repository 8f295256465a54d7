"""The library as a web server uses it: with uploads, and without waiting."""

import json

import ddt
import mock
import testtools

from heat_plugins.cli import cloud
from heat_plugins.client import inputs
from heat_plugins.client.consent import Consent, SavedPlan
from heat_plugins.client.operations import Operator
from heat_plugins.client.progress import Progress
from heat_plugins.core.errors import PluginError
from heat_plugins.tests.harness.deployment.cases import MachineCommandTestCase, fleet
from heat_plugins.tests.harness.stack import hot


def naming(*files):
    outputs = {f"o{n}": {"get_file": name} for n, name in enumerate(files)}
    return json.dumps(hot({}, outputs)).encode()


@ddt.ddt
class Uploads(testtools.TestCase):
    def test_a_file_is_found_by_its_last_name_and_keeps_the_templates(self):
        uploads = {"my #1.yaml": naming("data/rack.csv"), "rack.csv": b"a,b"}
        body = inputs.gather_uploads("my #1.yaml", [], {}, uploads)
        self.assertEqual({"data/rack.csv": "a,b"}, body["files"])

    @ddt.data(
        ([__file__], "was not uploaded (named in top.yaml)"),
        ([f"file://{__file__}"], "was not uploaded"),
        (["https://files.example.com/run.sh"], "is not fetched"),
        (["a/run.sh", "b/run.sh"], "cannot be both"),
    )
    @ddt.unpack
    def test_nothing_else_is_read(self, files, words):
        uploads = {"top.yaml": naming(*files), "run.sh": b""}
        error = self.assertRaises(PluginError, inputs.gather_uploads, "top.yaml", [], {}, uploads)
        self.assertIn(words, str(error))


class WithoutWaiting(MachineCommandTestCase):
    def operator(self, saved=None):
        heat = cloud.heat(mock.Mock(os_cloud=None))
        return Operator(heat, Progress(heat), "web", 1, not saved, Consent(saved=saved), wait=False)

    def test_an_update_keeps_a_hidden_parameter_and_wipes_what_was_planned(self):
        parameters = {"text": {"type": "string", "hidden": True}, "count": {"type": "number"}}
        template = fleet({"get_param": "text"}, count={"get_param": "count"})
        template["parameters"] = parameters
        stack = self.create(template, name="web", parameters={"text": "secret", "count": 3})
        body = {"template": template, "parameters": {"count": 2}, "files": {}, "existing": True}
        plan = self.operator().present(body, {}).machines
        self.assertEqual(1, plan.wipes)
        saved = SavedPlan.of("web", body, plan)

        fewer = body | {"parameters": {"count": 1}}
        self.assertRaises(PluginError, self.operator(saved).present, fewer, {})
        self.simulator.set_durations(release_seconds=60)
        self.assertEqual("update", self.operator(saved).present(body, {}).action)
        self.heat.advance(5)
        error = self.assertRaises(PluginError, self.operator(saved).present, body, {})
        self.assertIn("UPDATE_IN_PROGRESS", str(error))
        self.assertComplete(stack.wait(), "UPDATE")
        self.assertEqual((["secret"] * 2, 1), (self.installed(), self.wipes()))
