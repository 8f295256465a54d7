"""What a dry run says of an OS::MAAS::Machine."""

from heat_plugins.tests.engine.hardware import HardwareTestCase, alone, existing, machine


class Plans(HardwareTestCase):
    def lines(self, plan):
        self.assertIsNone(plan.error, self.heat.log)
        return [(line["action"], line["wipes"], *line["reasons"]) for line in plan.machines]

    def test_what_wipes_it(self):
        stack = self.create(machine())
        self.writes()
        self.assertEqual(0, stack.plan(alone(machine(hostname="n2"))).wipes)
        self.assertEqual(
            [("REINSTALL", True, "its storage is replaced")],
            self.lines(stack.plan(alone(machine(storage={"layout": "lvm"})))),
        )
        self.assertEqual(
            [("RELEASE", True, "the stack is deleted", "it is deleted from MAAS")],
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

    def test_an_adopted_machine_is_never_wiped(self):
        self.add()
        self.assertEqual(0, self.create(existing("ADOPT")).plan_delete().wipes)
