"""A replacement that failed holds a machine, and Heat deletes it as the next update starts."""

import ddt

from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment
from heat_plugins.tests.harness.stack import hot

SLIPS = (
    {"distro_series": "24.40"},
    {"interfaces": [{"name": "eht1", "links": [{"subnet": SUBNET}]}]},
)


def replaced(text, **more):
    return deployment(**{"user_data": text, "on_change": "REPLACE", "attempts": 1} | more)


@ddt.ddt
class Spares(FleetTestCase):
    machines = 2

    def with_a_running_spare(self):
        """The replacement runs, but is FAILED by a refused update. So both machines are held."""
        stack = self.create(replaced("old"))
        stack.update(replaced("new"), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        stack.update(replaced("newer", on_change="REFUSE"))
        self.heat.settle()
        self.assertFailed(stack, "needs a reinstall")
        self.assertEqual(["old", "new"], self.column("user_data"))
        return stack

    def assertNothingWiped(self, stack, phrase):
        self.heat.settle()
        self.assertFailed(stack, phrase)
        self.assertEqual([0, 0], self.column("releases"))

    @ddt.data(*((slip, how) for slip in SLIPS for how in ("REDEPLOY", "REPLACE")))
    @ddt.unpack
    def test_a_template_that_cannot_be_installed_wipes_no_spare(self, slip, on_change):
        stack = self.with_a_running_spare()
        stack.update(replaced("new", on_change=on_change, **slip), insist=True)
        self.assertNothingWiped(stack, next(iter(slip)))
        self.assertComplete(stack.update(replaced("old")))
        self.assertEqual(["Deployed", "Ready"], self.column("status"))
        self.assertEqual([1, 1], self.column("installs"))

    def test_protect_covers_the_spare(self):
        stack = self.with_a_running_spare()
        self.assertNothingWiped(stack.update(replaced("old", protect=True)), "protect forbids")
        self.assertComplete(stack.update(replaced("old")))
        self.assertEqual(["Deployed", "Ready"], self.column("status"))

    def test_the_next_replacement_gets_the_spares_machine_if_no_other_is_free(self):
        stack = self.assertComplete(self.with_a_running_spare().update(replaced("third")))
        self.assertEqual(["node-002"], self.hosts("Deployed"))
        self.assertEqual("third", self.simulator.machine("node-002")["user_data"])
        self.assertEqual(1, len(stack.resources))

    def test_a_named_machine_whose_install_failed_is_tried_again_in_one_update(self):
        stack = self.create(deployment(machine="node-001"))
        self.simulator.fail("deployment")
        self.assertFailed(stack.update(deployment(machine="node-002", attempts=1)))
        stack.update(deployment(machine="node-002", **SLIPS[0]))
        self.assertNothingWiped(stack, "24.40")
        self.assertComplete(stack.update(deployment(machine="node-002")))
        self.assertEqual(["Ready", "Deployed"], self.column("status"))

    def test_both_go_with_their_resource(self):
        self.assertComplete(self.with_a_running_spare().update(hot({})))
        self.assertAllFree()

    def test_both_go_with_their_stack(self):
        self.assertComplete(self.with_a_running_spare().delete())
        self.assertAllFree()
