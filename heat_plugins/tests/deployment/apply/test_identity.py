"""A take-over gets back a member's index, nodes and agent from its machine."""

import json

from heat_plugins.tests.harness.deployment.agents import cared_for
from heat_plugins.tests.harness.deployment.cases import POOL, CareTestCase

A, B, C = (f"node-00{number}" for number in (1, 2, 3))


def taking(version, machines=(C, B, A), **more):
    return cared_for(
        version=version, machines=list(machines), if_exists="TAKE_OVER", **POOL, **more
    )


class TakeOver(CareTestCase):
    def retain(self):
        template = cared_for(version=1, count=3, **POOL)
        template["resources"]["box"]["deletion_policy"] = "Retain"
        self.assertComplete(self.create(template).delete())
        self.agents.runs.clear()

    def test_from_another_stack(self):
        self.retain()
        nodes = self.web.conditions()
        stack = self.create(taking(2))
        rows = stack.attribute("box", "machines")
        self.assertEqual({A: 0, B: 1, C: 2}, {row["hostname"]: row["index"] for row in rows})
        self.assertComplete(stack.update(taking(3)))
        self.assertEqual(
            [(it, n) for it in (A, B, C) for n in (2, 3)], sorted(self.agents.of("app"))
        )
        self.assertEqual((nodes, 0), (self.web.conditions(), self.wipes()))
        self.assertComplete(stack.delete())
        self.assertEqual(({}, {}), (self.web.conditions(), self.swift.containers))

    def test_the_container_stays_for_machines_that_are_not_taken_yet(self):
        self.retain()
        self.assertComplete(self.create(taking(2, [A])).delete())
        self.create(taking(3, [B, C]))
        self.assertEqual([(A, 2), (B, 3), (C, 3)], sorted(self.agents.of("app")))

    def test_a_config_that_runs_once_is_not_run_again(self):
        def once(version):
            template = taking(version)
            template["resources"]["box"]["properties"]["software_configs"][0]["run"] = "ONCE"
            return template

        self.retain()
        self.assertComplete(self.create(once(1)).update(once(2)))
        self.assertEqual([(A, 2), (B, 2), (C, 2)], sorted(self.agents.of("app")))

    def test_a_held_member_stays_held_and_is_taken_over_at_its_return(self):
        template = cared_for(version=1, count=3, protect=True, **POOL)
        template["resources"]["box"]["deletion_policy"] = "Retain"
        stack = self.create(template)
        self.assertEqual("complete", stack.ask("box", "hold", B)["result"])
        self.assertTrue(self.simulator.machine(B)["locked"])
        self.simulator.hardware("powered-off", B)
        self.assertComplete(stack.delete())
        stack = self.create(taking(2))
        self.assertEqual("held", self.phases(stack)[B])
        self.assertEqual(("off", 2), (self.simulator.machine(B)["power"], len(self.web.enabled())))
        self.assertEqual("complete", stack.ask("box", "unhold", B)["result"])
        self.assertEqual(3, len(self.web.enabled()))
        self.assertNotIn("held", self.simulator.machine(B)["annotations"]["heat-member"])
        self.assertComplete(stack.update())
        self.assertIn((B, 2), self.agents.of("app"))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_annotations_hold_no_signature(self):
        self.retain()
        [container] = self.swift.containers.values()
        noted = json.dumps(self.column("annotations"))
        for secret in (container.key, "temp_url_sig"):
            self.assertNotIn(secret, noted)

    def test_a_config_that_cannot_reach_a_machine_is_said_and_its_change_refused(self):
        self.retain()
        self.swift.containers.clear()
        stack = self.create(taking(1))
        self.assertIn("software_configs cannot reach", self.said(stack))
        self.assertFailed(stack.update(taking(2), insist=True), "cannot reach", "members reinstall")
        self.assertComplete(stack.update(taking(2, on_change="IGNORE")))
        self.assertEqual("complete", stack.ask("box", "reinstall", A)["result"])
        self.assertEqual([(A, 2)], self.agents.of("app"))

    def test_an_edited_identity_is_passed_over(self):
        self.retain()
        self.by_hand(A, "set_workload_annotations", **{"heat-member": '{"index":1,"inbox":"x"}'})
        self.by_hand(C, "set_workload_annotations", **{"heat-member": "[1"})
        rows = self.create(taking(2)).attribute("box", "machines")
        self.assertEqual([0, 1, 2], sorted(row["index"] for row in rows))
        self.assertEqual([(B, 2)], self.agents.of("app"))
