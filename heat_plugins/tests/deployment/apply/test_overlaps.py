"""An update or a delete that arrives while the action before it still holds the resource."""

import ddt

from heat_plugins.tests.harness.deployment.base import FleetTestCase, deployment, group

#: Seconds into the create, from its start to past its end.
MOMENTS = [half / 2 for half in range(1, 24)]


@ddt.ddt
class Overlaps(FleetTestCase):
    def creating(self, template):
        """For each moment, a new stack whose create has come that far."""
        states = set()
        for moment in MOMENTS:
            self.reset()
            stack = self.heat.create(template, wait=False)
            self.heat.advance(moment)
            states.add(stack.status)
            yield stack
        self.assertEqual({"CREATE_IN_PROGRESS", "CREATE_COMPLETE"}, states)

    def test_a_replacement_leaves_one_machine_with_the_new_user_data(self):
        for stack in self.creating(deployment(user_data="old", on_change="REPLACE")):
            stack.update(deployment(user_data="new", on_change="REPLACE"))
            self.heat.settle()
            self.assertComplete(stack)
            deployed = self.simulator.machines("Deployed")
            self.assertEqual(["new"], [machine["user_data"] for machine in deployed])
            self.assertEqual([deployed[0]["system_id"]], [each.id for each in stack.resources])

    @ddt.data((deployment, {}), (group, {"count": 2}))
    @ddt.unpack
    def test_a_refused_change_is_refused_and_installs_nothing(self, make, size):
        for stack in self.creating(make(user_data="old", **size)):
            stack.update(make(user_data="new", **size), insist=True)
            self.heat.settle()
            self.assertFailed(stack, "user_data")
            self.assertEqual(size.get("count", 1), sum(self.column("installs")))

    def test_a_delete_gives_everything_back(self):
        for stack in self.creating(group(count=2)):
            self.assertComplete(stack.delete())
            self.heat.settle()
            self.assertAllFree()

    def test_a_resource_that_a_dead_engine_holds_can_be_replaced(self):
        stack = self.heat.create(deployment(machine="node-001"), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        self.heat.kill()
        self.assertComplete(stack.update(deployment(machine="node-002")))
        self.assertEqual(["Ready", "Deployed", "Ready"], self.column("status"))
