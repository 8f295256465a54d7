"""docs/ci.md, followed as it is written."""

import json
import os
import re
import shlex
from pathlib import Path

from heat_plugins.tests.harness.deployment.cases import MachineCommandTestCase, fleet

PAGE = Path(__file__).resolve().parents[3] / "docs/ci.md"


class ReviewedPlan(MachineCommandTestCase):
    def check_out(self, directory, count):
        """Each job has a checkout of its own."""
        (checkout := self.directory / directory).mkdir()
        template = fleet("a", count={"get_param": "count"})
        template["parameters"] = {"count": {"type": "number"}}
        (checkout / "web.yaml").write_text(json.dumps(template))
        (checkout / "production.yaml").write_text(f"parameters: {{count: {count}}}")
        os.chdir(checkout)
        return template

    def test_only_the_plan_that_was_reviewed_is_carried_out(self):
        self.addCleanup(os.chdir, os.getcwd())
        blocks = re.findall(r"```sh\nheat-plugins (.*)\n```", PAGE.read_text("utf-8"))
        plan, apply = map(shlex.split, blocks)
        self.create(self.check_out("plan", 2), name="web", parameters={"count": 3})
        self.assertEqual(1, self.command(*plan).count("\n! "))
        saved = Path("plan.json").read_text()
        for directory, count, status, wipes in (("edited", 1, 1, 0), ("apply", 2, 0, 1)):
            self.check_out(directory, count)
            Path("plan.json").write_text(saved)
            self.command(*apply, status=status)
            self.assertEqual(wipes, self.wipes())
