"""What a dry run says of an OS::MAAS::Machine."""

from heat_plugins.tests.harness.hardware import HardwareTestCase, alone, existing, machine


class Plans(HardwareTestCase):
    def lines(self, plan):
        self.assertIsNone(plan.error, self.heat.log)
        return [(line["action"], line["wipes"], line["reasons"][0]) for line in plan.machines]

    def test_what_wipes_it(self):
        stack = self.create(machine())
        self.writes()
        self.assertEqual(0, stack.plan(alone(machine(hostname="n2"))).wipes)
        self.assertEqual(
            [("REINSTALL", True, "its storage is replaced")],
            self.lines(stack.plan(alone(machine(storage={"layout": "lvm"})))),
        )
        self.assertEqual(
            [("RELEASE", True, "the stack is deleted")],
            self.lines(stack.plan_delete()),
        )
        [(_, wipes, reason)] = self.lines(stack.mark_unhealthy("it").plan())
        self.assertTrue(wipes)
        self.assertIn("commissioned again", reason)
        self.assertEqual([], self.writes())

    def test_a_machine_in_use_is_a_refusal(self):
        stack = self.create(machine())
        self.deploy("n1")
        for plan in (stack.plan(alone(machine(storage={"layout": "lvm"}))), stack.plan_delete()):
            self.assertIn("Deployed", plan.refusal)

    def test_a_machine_that_is_being_released_is_waited_for_and_deleted(self):
        stack = self.create(machine())
        self.deploy("n1")
        self.by_hand("n1", "release")
        self.assertEqual([("RELEASE", True)], [it[:2] for it in self.lines(stack.plan_delete())])
        self.assertComplete(stack.delete())
        self.assertEqual([], self.hostnames())

    def test_a_commissioning_under_way_is_no_refusal(self):
        stack = self.create(machine())
        self.by_hand("n1", "commission")
        template = alone(machine(storage={"layout": "lvm"}))
        plan = stack.plan(template)
        self.assertEqual([("REINSTALL", True, "its storage is replaced")], self.lines(plan))
        self.assertComplete(stack.update(template))

    def test_restricted_actions_refuses_a_new_layout_as_the_update_does(self):
        stack = self.create(machine(storage={"layout": "flat"}))
        registry = {"resource_registry": {"resources": {"it": {"restricted_actions": "replace"}}}}
        template = alone(machine(storage={"layout": "lvm"}))
        self.assertIn(
            "restricted_actions", stack.plan(template, environment=registry).refusal or ""
        )
        self.assertFailed(
            stack.update(template, environment=registry, insist=True), "restricted_actions"
        )

    def test_an_adopted_machine_that_another_stack_has_taken_over_is_no_refusal(self):
        self.add()
        stack = self.create(existing("ADOPT"))
        self.create(existing("TAKE_OVER"))
        template = alone(existing("ADOPT", description="edited"))
        self.assertEqual([], self.lines(stack.plan(template)))
        self.assertComplete(stack.update(template))

    def test_an_adopted_machine_is_never_wiped(self):
        self.add()
        self.assertEqual(0, self.create(existing("ADOPT")).plan_delete().wipes)
