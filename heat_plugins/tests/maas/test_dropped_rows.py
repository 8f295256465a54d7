"""The plan of a cluster, when the MachineGroup that feeds it loses a row."""

import ddt

from heat_plugins.tests.harness.deployment.base import GROUP
from heat_plugins.tests.harness.rack import RackTestCase, rack


def site(*rows, path=("system_ids",), cluster=None, **properties):
    given = {"machines": {"get_attr": ["rack", *path]}} | (cluster or {})
    beside = {"cluster": {"type": GROUP, "properties": given}}
    return rack(*rows, beside=beside, tags=["worker"], **properties)


def wipes(plan):
    return [(it["resource"], it["machine"], it["certain"]) for it in plan.machines if it["wipes"]]


@ddt.ddt
class DroppedRows(RackTestCase):
    @ddt.data(("system_ids",), ("hostnames",), ("by_tag", "worker"))
    def test_retiring_a_machine_puts_no_other_at_risk(self, path):
        stack = self.create(site(1, 2, 3, path=path))
        without = {"path": path, "cluster": {"remove": ["n2"]}}
        self.assertComplete(stack.update(site(1, 2, 3, **without)))
        self.assertEqual([("rack", "n2", True)], wipes(stack.plan(site(1, 3, **without))))
        self.assertComplete(stack.update(site(1, 3, **without)))
        self.assertEqual({"n1": 0, "n3": 0}, self.counts("releases"))

    def test_nor_does_a_swap_for_another_server(self):
        without = {"cluster": {"remove": ["n2"], "min_count": 2}}
        stack = self.create(site(1, 2))
        self.assertComplete(stack.update(site(1, 2, **without)))
        plan = stack.plan(site(1, 3, **without))
        self.assertEqual([("rack", "n2", True)], wipes(plan))
        self.assertNotIn("REFUSE", [it["action"] for it in plan.machines])
        self.assertComplete(stack.update(site(1, 3, **without)))
        self.assertEqual({"n1": 1, "n3": 1}, self.counts("installs"))

    def test_min_count_may_rise_with_the_rows(self):
        stack = self.create(site(1))
        larger = site(1, 2, cluster={"min_count": 2})
        self.assertEqual({"ADD"}, {it["action"] for it in stack.plan(larger).machines})
        self.assertComplete(stack.update(larger))

    def test_the_cluster_is_sure_to_release_the_machine_of_an_adopted_row(self):
        self.create(rack(1, 2, tags=["worker"])).abandon()
        stack = self.create(site(1, 2, if_exists="ADOPT"))
        smaller = site(1, if_exists="ADOPT")
        self.assertEqual([("cluster", "n2", True)], wipes(stack.plan(smaller)))
        self.assertComplete(stack.update(smaller))
        self.assertEqual({"n1": 0, "n2": 1}, self.counts("releases"))

    def test_a_row_in_use_is_refused_with_advice_that_works(self):
        plan = self.create(site(1, 2, 3)).plan(site(1, 3))
        self.assertEqual({"n2"}, {it["machine"] for it in plan.machines})
        [refusal] = (it for it in plan.machines if it["action"] == "REFUSE")
        self.assertIn("release it first", refusal["reasons"][0])
        # Retain applies only to the delete of the whole resource.
        self.assertNotIn("Retain", refusal["reasons"][0])

    def create(self, template):
        return self.assertComplete(self.heat.create(template))
