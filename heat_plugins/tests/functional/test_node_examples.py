"""The two node examples, through Heat's API."""

from pathlib import Path

from heat_plugins.sandbox.services.rackspace import Rackspace
from heat_plugins.tests.functional.base import FunctionalTest

EXAMPLES = Path(__file__).parents[3] / "examples"
WEB, STANDBY = "192.0.2.10", "192.0.2.11"


class NodeExamples(FunctionalTest):
    services = ("octavia", "rackspace")

    def test_octavia_members_join_change_and_drain_across_a_crash(self):
        pool = self.create_pool(self.member)

        def members():
            return {
                each["address"]: (each["admin_state_up"], each["weight"], each["backup"])
                for each in self.member.balancers.members(pool.id)
            }

        template = (EXAMPLES / "octavia-node.yaml").read_text()
        parameters = {"pool": pool.id, "draining_timeout": 3}
        stack = self.create_stack(template, parameters=parameters, user=self.member)
        self.assertEqual("ACTIVE", self.member.balancers.status(pool.load_balancer))
        self.assertEqual({WEB: (True, 10, False), STANDBY: (True, 1, True)}, members())
        self.assertEqual({"condition": "ENABLED", "health": "NO_MONITOR"}, stack.outputs())

        stack.update(parameters=parameters | {"condition": "DISABLED"})
        self.assertEqual({WEB: (False, 10, False), STANDBY: (True, 1, True)}, members())

        stack.delete(wait=False)
        self.wait_for(lambda: members().get(STANDBY) == (True, 0, True), "the standby to drain")
        self.crash_engine()
        stack.delete()
        self.assertEqual({}, members())

    def test_rackspace_nodes_join_change_and_leave(self):
        service = self.sandbox.get(Rackspace)
        account, number = service.account(), service.first_balancer()
        self.assertEqual(number, service.first_balancer())

        def nodes():
            return {
                each["address"]: (each["condition"], each["weight"], each["type"])
                for each in account.nodes(number)
            }

        template = (EXAMPLES / "rackspace-node.yaml").read_text()
        parameters = {"load_balancer": str(number), "draining_timeout": 1}
        refusal = self.refused(template, parameters=parameters, user=self.member)
        self.assertIn("allowed_projects", refusal)
        stack = self.create_stack(template, parameters=parameters)
        standby = {STANDBY: ("ENABLED", 1, "SECONDARY")}
        self.assertEqual({WEB: ("ENABLED", 10, "PRIMARY"), **standby}, nodes())

        stack.update(parameters=parameters | {"condition": "DRAINING"})
        self.assertEqual({WEB: ("DRAINING", 10, "PRIMARY"), **standby}, nodes())
        self.assertEqual("DRAINING", stack.outputs()["condition"])

        stack.delete()
        self.assertEqual({}, nodes())

    def test_rackspace_is_reached_through_the_layer_that_adds_its_rules(self):
        number = self.sandbox.get(Rackspace).account().create(monitor=False)
        template = (EXAMPLES / "rackspace-node.yaml").read_text()
        parameters = {"load_balancer": str(number), "draining_timeout": 0}
        stack = self.create_stack(template, parameters=parameters, fails=True)
        self.assertIn("must have a health monitor", stack.reason)
