"""A roll stops on a real engine: with one process, and with two workers that share a stack."""

from heat_plugins.tests.engine.deployment.base import deployment, group
from heat_plugins.tests.engine.stack import hot
from heat_plugins.tests.functional import base


def fleet(text):
    return group(count=4, user_data=text, on_change="REDEPLOY")


class Stopping(base.FunctionalTest):
    services = ("maas",)
    machines = 5

    def wipes(self):
        return sum(machine["releases"] for machine in self.simulator.machines())

    def installed(self):
        return sorted(machine["user_data"] for machine in self.simulator.machines("Deployed"))

    def roll_until_the_first_install(self, stack, template):
        """The install lasts until ``finish``, so that a slow test cannot miss it."""
        self.simulator.set_durations(deploy_seconds=None)
        stack.update(template, wait=False)
        self.wait_for(lambda: self.simulator.machines("Deploying"), "the first reinstall")

    def finish(self, stack):
        self.simulator.set_durations(deploy_seconds=1)
        for machine in self.simulator.machines("Deploying"):
            self.simulator.hardware("deployed", machine["hostname"])
        self.wait_for(
            lambda: "PROGRESS" not in str([stack.status, stack.statuses()]), "every resource to end"
        )

    def test_a_cancel_finishes_one_member_and_touches_no_other(self):
        stack = self.create_stack(fleet("a"))
        self.roll_until_the_first_install(stack, fleet("b"))
        stack.cancel()
        stack.wait(fails=True)
        self.finish(stack)
        self.assertEqual((1, ["a", "a", "a", "b"]), (self.wipes(), self.installed()))

    def test_a_rollback_or_the_old_value_reinstalls_only_that_member(self):
        stack = self.create_stack(fleet("a"))
        self.roll_until_the_first_install(stack, fleet("b"))
        stack.cancel(rollback=True)
        self.wait_for(lambda: stack.status == "ROLLBACK_IN_PROGRESS", "the rollback")
        self.finish(stack)
        self.assertEqual("ROLLBACK_COMPLETE", stack.status)
        self.assertEqual((2, ["a"] * 4), (self.wipes(), self.installed()))

        self.roll_until_the_first_install(stack, fleet("b"))
        stack.update(fleet("a"), wait=False)
        self.finish(stack)
        self.assertEqual("UPDATE_COMPLETE", stack.status)
        self.assertEqual((4, ["a"] * 4), (self.wipes(), self.installed()))

    def test_no_member_starts_once_a_sibling_has_refused(self):
        def template(text):
            return hot(
                fleet(text)["resources"] | {"one": deployment(user_data=text)["resources"]["box"]}
            )

        stack = self.create_stack(template("a"))
        self.simulator.set_durations(deploy_seconds=None)
        self.assertIn("This resource was not changed", stack.update(template("b"), fails=True))
        self.finish(stack)
        self.assertLessEqual(self.wipes(), 1)
        self.assertEqual(5, len(self.installed()))


class StoppingOnTwoWorkers(Stopping):
    production = True
