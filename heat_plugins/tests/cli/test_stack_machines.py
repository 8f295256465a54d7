"""heat-plugins stack, on stacks with machines."""

import ddt

from heat_plugins.tests.harness.deployment.cases import MachineCommandTestCase, fleet, nested
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.stack import hot


@ddt.ddt
class Stopping(MachineCommandTestCase):
    @ddt.data(False, True)
    def test_stop_returns_once_the_wiped_member_is_back(self, nest):
        wrap = nested if nest else lambda template: {"template": template}
        stack = self.create(**wrap(fleet("a")), name="web")
        self.simulator.set_durations(deploy_seconds=60)
        stack.update(**wrap(fleet("b")), rollback=True, wait=False)
        self.until_reinstalling()
        outcome = self.result("stack", "stop", "web")
        self.assertEqual(("stop", "UPDATE_FAILED"), (outcome["action"], outcome["status"]))
        self.assertEqual(["a", "a", "a", "b"], self.installed())
        self.assertEqual("none", self.result("stack", "stop", "web")["action"])
        self.heat.settle()
        self.assertEqual(1, self.wipes())

    def test_stop_says_what_it_cannot_stop(self):
        self.command("stack", "stop", "wbe", status=1)
        self.assertIn("there is no stack wbe", self.stderr)
        self.create(fleet("a"), name="web").delete(wait=False)
        self.command("stack", "stop", "web", status=1)
        self.assertIn("only a create or an update", self.stderr)

    def test_present_outlasts_the_machines_of_a_stack_that_has_failed(self):
        self.simulator.set_durations(deploy_seconds=60)
        failing = fleet("a")["resources"] | {"other": probe(seconds=5, error="no")}
        self.command(*self.present(hot(failing)), status=1)
        self.assertEqual(["a"] * 4, self.installed())

    def test_absent_does_too(self):
        def box(**more):
            return fleet("a", count=2, release={"erase": True}, **more)["resources"]["box"]

        self.simulator.set_durations(erase_seconds=60)
        self.command(*self.present(hot({"a": box(), "b": box(protect=True)})))
        self.command("stack", "absent", "web", status=1)
        self.assertIn("protect forbids", self.stderr)
        self.assertAtRest()

    def test_present_lifts_protect_after_a_delete_was_refused(self):
        self.command(*self.present(fleet("a", protect=True)))
        self.command("stack", "absent", "web", status=1)
        self.command(*self.present(fleet("a")))
        self.assertEqual((0, 0), (self.wipes(), sum(self.column("locked"))))
        self.command("stack", "absent", "web")
        self.assertAllFree()
