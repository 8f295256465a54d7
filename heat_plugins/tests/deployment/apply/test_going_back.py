"""What a stack did not install or make survives its rollbacks, and a failed adopt's delete."""

import json

import ddt

from heat_plugins.tests.harness.deployment.base import GROUP, SUBNET, deployment, group
from heat_plugins.tests.harness.deployment.cases import (
    SERVING,
    SLOW_DRAIN,
    StoppingTestCase,
    nested,
)
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.region import maas
from heat_plugins.tests.harness.stack import hot

TAKEN = {
    "Deployment": {"machine": "old", "annotations": {"team": "ours", "new": "x"}},
    "DeploymentGroup": {"machines": ["old", "node-002"], "protect": False},
    "Machine": {"hostname": "node-001"},
    "Zone": {"name": "east"},
    "Fabric": {"name": "far"},
    "InterfaceLink": {"machine": "node-001", "interface": "eth0", "subnet": SUBNET},
}
FAILING = probe(error="no") | {"depends_on": "box"}


@ddt.ddt
class Rollbacks(StoppingTestCase):
    def reset(self):
        super().reset()
        self.simulator.add_machines(
            hostname="old", status="Deployed", owner="admin", annotations={"team": "theirs"}
        )
        self.simulator.call("POST", "zones/", {"name": "east"})
        self.simulator.call("POST", "fabrics/", {"name": "far"})
        self.before = self.simulator.snapshot()

    def assertRolledBack(self, stack):
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual(self.before, self.simulator.snapshot())

    def taking(self, kind):
        return {"box": maas(kind, if_exists="TAKE_OVER", **TAKEN[kind]), "other": FAILING}

    @ddt.data(*TAKEN)
    def test_of_a_create_that_took_something_over(self, kind):
        self.assertRolledBack(self.heat.create(hot(self.taking(kind)), rollback=True))

    @ddt.data(*TAKEN)
    def test_of_an_update_that_took_something_over(self, kind):
        stack = self.create(hot({}))
        self.assertRolledBack(stack.update(hot(self.taking(kind)), rollback=True))

    def test_of_a_take_over_in_a_nested_stack(self):
        inputs = nested(hot(self.taking("Deployment")))
        self.assertRolledBack(self.heat.create(**inputs, rollback=True))

    def test_of_an_update_that_added_a_running_machine_to_a_group(self):
        stack = self.create(group(machines=["node-001"]))
        self.before = self.simulator.snapshot()
        box = group(machines=["node-001", "old"], if_exists="TAKE_OVER")["resources"]
        self.assertRolledBack(stack.update(hot(box | {"other": FAILING}), rollback=True))

    def test_of_an_update_that_turned_adopt_into_take_over(self):
        stack = self.create(deployment(machine="old", if_exists="ADOPT"))
        box = deployment(machine="old", if_exists="TAKE_OVER", user_data="x")["resources"]
        self.assertRolledBack(stack.update(hot(box | {"other": FAILING}), rollback=True))

    def test_does_not_delete_what_an_earlier_operation_made(self):
        box = deployment(**SERVING | SLOW_DRAIN)["resources"]
        stack = self.create(hot(box))
        stack.update(hot({}), wait=False)
        self.until_draining()
        stack.cancel()
        self.heat.settle()
        stack.update(hot(box | {"other": FAILING}), rollback=True)
        self.heat.settle()
        self.assertFailed(stack, "the rollback would delete")
        self.assertEqual((0, 1), (self.wipes(), len(self.web.enabled())))


@ddt.ddt
class Adoption(StoppingTestCase):
    def test_a_group_with_a_member_that_min_count_excuses_is_adopted(self):
        self.simulator.fail("deployment", "node-002")
        template = group(count=3, min_count=2)
        data = self.create(template).abandon()
        stack = self.assertComplete(self.heat.create(template, adopt=data), "ADOPT")
        self.assertEqual((0, 2), (self.wipes(), stack.attribute("box", "size")))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    @ddt.data("delete", "update and delete", "rollback")
    def test_what_did_adopt_is_not_released_when_the_rest_did_not(self, then):
        first = {"type": GROUP, "properties": {"count": 2}}
        zone = maas("Zone", name="east")
        box = deployment({"depends_on": ["first", "zone"]})["resources"]
        template = hot({"first": first, "zone": zone, **box})
        data = self.create(template).abandon()
        broken = json.loads(json.dumps(data))
        broken["resources"]["box"]["resource_id"] = None
        stack = self.heat.create(template, adopt=broken, rollback=then == "rollback")
        self.heat.settle()
        if then == "update and delete":
            self.assertNotIn("delete", self.assertFailed(stack.update(), "abandon").reason)
        self.assertComplete(stack.delete())
        self.assertEqual((0, True), (self.wipes(), "east" in self.simulator.snapshot()["zones"]))
        self.assertComplete(self.heat.create(template, adopt=data)).delete()
        self.assertAllFree()

    def test_a_bond_is_still_undone_after_a_move_to_another_stack(self):
        bond = {"name": "b", "type": "bond", "parents": ["eth0"], "links": [{"subnet": SUBNET}]}
        before, template = self.simulator.snapshot(), deployment(interfaces=[bond])
        self.heat.create(template, adopt=self.create(template).abandon()).delete()
        self.assertEqual(before, self.simulator.snapshot())


@ddt.ddt
class Renaming(StoppingTestCase):
    def retained(self, **options):
        """Two of the manual's three steps. Returns the stack, and the resources of the third."""
        self.heat.configure("maas", project_pools=f"{MEMBER.project_id}:default")
        properties = SERVING | {"machines": ["node-001", "node-002"]}
        stack = self.create(group(**properties), **options)
        self.assertComplete(stack.update(group({"deletion_policy": "Retain"}, **properties)))
        self.assertComplete(stack.update(hot({})))
        self.web.writes.clear()
        return stack, group(**properties, if_exists="TAKE_OVER")["resources"]

    def assertOnlyMarked(self):
        """No node was added or removed, or changed in more than its mark."""
        for change in (it for write in self.web.writes for it in write):
            self.assertEqual(change.node.settings, change.settings)
        self.assertEqual((2, 0), (len(self.web.enabled()), self.wipes()))

    @ddt.data({}, {"user": MEMBER})
    def test_the_nodes_are_taken_over_with_the_machines(self, options):
        stack, resources = self.retained(**options)
        self.assertComplete(stack.update(hot({"renamed": resources["box"]})))
        self.assertComplete(stack.check())
        self.assertOnlyMarked()
        self.assertComplete(stack.delete())
        self.assertAllFree()
        self.assertEqual({}, self.web.members)

    def test_a_rollback_leaves_them_serving_and_the_rename_can_be_tried_again(self):
        stack, resources = self.retained(user=MEMBER)
        stack.update(hot(resources | {"other": FAILING}), rollback=True)
        self.heat.settle()
        self.assertOnlyMarked()
        self.assertComplete(stack.update(hot(resources)))

    def test_a_tenant_takes_over_no_other_machine_beside_its_own(self):
        stack, resources = self.retained(user=MEMBER)
        self.deploy_by_hand("node-003")
        resources["box"]["properties"]["machines"].append("node-003")
        self.assertFailed(stack.update(hot(resources)), "node-003", "maas:take_over")

    def test_a_retained_machine_is_not_released_because_a_lookup_failed(self):
        retain = {"deletion_policy": "Retain"}
        stack = self.create(deployment(retain, machine="node-001"))
        self.simulator.fault("refuse", method="GET", status=503, times=3, retry_after=1)
        self.assertComplete(stack.update(deployment(retain, machine="node-002")))
        self.assertEqual(["node-001", "node-002"], self.hosts("Deployed"))

    @ddt.data("check", "update")
    def test_a_nested_stack_is_not_replaced_for_a_check_that_failed_in_an_outage(self, action):
        stack = self.create(**nested(deployment()))
        self.simulator.outage()
        self.assertFailed(stack.check())
        self.simulator.outage(False)
        inner = stack.nested("outer").nested("inner")
        self.assertComplete(inner.check() if action == "check" else inner.update(deployment()))
        self.assertComplete(stack.update())
        self.assertEqual((0, 1), (self.wipes(), sum(self.column("installs"))))

    def test_but_one_that_is_marked_unhealthy_still_is(self):
        stack = self.create(**nested(deployment()))
        stack.mark_unhealthy("outer").nested("outer").nested("inner").check()
        self.assertComplete(stack.update())
        self.assertEqual(["node-002"], self.hosts("Deployed"))
