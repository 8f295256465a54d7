"""A roll stops on a real engine: with one process, and with two workers that share a stack."""

from heat_plugins.core.permit import Permit
from heat_plugins.core.protocol import PERMIT_FILE
from heat_plugins.tests.functional import base
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.stack import hot


class Stopping(base.FunctionalTest):
    services = ("maas",)
    machines = 5

    def fleet(self, text):
        constraints = self.region.constraints
        return group(
            count=self.count, user_data=text, on_change="REDEPLOY", constraints=constraints
        )

    def assertInstalled(self, wipes, texts):
        """Every wipe was of one member. Only the simulator tells what user data a machine got."""
        deployed = self.region.machines("Deployed")
        self.assertEqual(wipes, self.region.total("releases"))
        self.assertEqual(
            [1] * (self.count - 1) + [1 + wipes], sorted(each["installs"] for each in deployed)
        )
        if self.maas.simulated:
            served = [machine["user_data"] for machine in self.simulator.machines("Deployed")]
            self.assertEqual(texts, sorted(served))

    def prolong_installs(self):
        """Until ``finish``, so that a slow test cannot miss one. Real ones last long enough."""
        if self.maas.simulated:
            self.simulator.set_durations(deploy_seconds=None)

    def roll_until_the_first_install(self, stack, template):
        self.prolong_installs()
        stack.update(template, wait=False)
        self.wait_for(lambda: self.region.machines("Deploying"), "the first reinstall")

    def finish(self, stack):
        if self.maas.simulated:
            self.simulator.set_durations(deploy_seconds=1)
            for machine in self.simulator.machines("Deploying"):
                self.simulator.hardware("deployed", machine["hostname"])
        self.wait_for(
            lambda: "PROGRESS" not in str([stack.status, stack.statuses()]), "every resource to end"
        )

    def test_a_cancel_finishes_one_member_and_touches_no_other(self):
        self.count = len(self.region.reserve(2, 4))
        stack = self.create_stack(self.fleet("a"))
        self.roll_until_the_first_install(stack, self.fleet("b"))
        stack.cancel()
        stack.wait(fails=True)
        self.finish(stack)
        self.assertInstalled(1, ["a", "a", "a", "b"])

    def test_a_rollback_or_the_old_value_reinstalls_only_that_member(self):
        self.count = len(self.region.reserve(2, 4))
        stack = self.create_stack(self.fleet("a"))
        self.roll_until_the_first_install(stack, self.fleet("b"))
        stack.cancel(rollback=True)
        self.wait_for(lambda: stack.status == "ROLLBACK_IN_PROGRESS", "the rollback")
        self.finish(stack)
        self.assertEqual("ROLLBACK_COMPLETE", stack.status)
        self.assertInstalled(2, ["a"] * 4)

        self.roll_until_the_first_install(stack, self.fleet("b"))
        stack.update(self.fleet("a"), wait=False)
        self.finish(stack)
        self.assertEqual("UPDATE_COMPLETE", stack.status)
        self.assertInstalled(4, ["a"] * 4)

    def test_no_member_starts_once_a_sibling_has_refused(self):
        def template(text):
            one = deployment(user_data=text, constraints=self.region.constraints)
            return hot(self.fleet(text)["resources"] | {"one": one["resources"]["box"]})

        self.count = len(self.region.reserve(3, 5)) - 1
        stack = self.create_stack(template("a"))
        self.prolong_installs()
        self.assertIn("Nothing was changed", stack.refusal(template("b")))
        # An update that brings a permit is not planned again at validation.
        permit = Permit.for_plan(it["system_id"] for it in self.region.machines("Deployed"))
        reason = stack.update(template("b"), files={PERMIT_FILE: permit.dump()}, fails=True)
        self.assertIn("This resource was not changed", reason)
        self.finish(stack)
        self.assertLessEqual(self.region.total("releases"), 1)
        self.assertEqual(self.count + 1, len(self.region.machines("Deployed")))


class StoppingOnTwoWorkers(Stopping):
    production = True
