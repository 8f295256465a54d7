"""Installs begin before their machines are annotated, and those are no less ours for it."""

import json

import ddt

from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.base import FleetTestCase, deployment, group, op


@ddt.ddt
class Pace(FleetTestCase):
    def unannotated(self):
        faults.DeathAfter(self.heat, op("deploy"))
        stack = self.heat.create(deployment(machine="node-001"), name="web")
        self.heat.advance(10)
        machine = self.simulator.machine("node-001")
        self.assertEqual(("Deployed", {}), (machine["status"], machine["annotations"]))
        return stack

    @ddt.data("none", "real")
    def test_every_deploy_is_sent_before_the_first_annotation(self, latency):
        self.simulator.reset(30, deploy_seconds=60)
        self.simulator.set_latency(latency)
        self.create(group(count=30, annotations={"role": "web"}))
        writes = [it["op"] for it in self.simulator.journal() if it["method"] != "GET"]
        ops = ("allocate", "deploy", "set_workload_annotations")
        self.assertEqual([name for name in ops for _ in range(30)], writes)
        self.assertEqual({"web"}, {each["role"] for each in self.column("annotations")})

    def test_the_next_update_annotates_what_a_dead_engine_did_not(self):
        self.assertComplete(self.unannotated().update())
        machine = self.simulator.machine("node-001")
        self.assertEqual(machine["agent_name"], machine["annotations"]["heat-mark"])
        self.assertEqual(1, machine["installs"])

    @ddt.data("http://heat.test/v1/{project_id}", "http://another-heat.test/v1/{project_id}")
    def test_no_other_stack_takes_over_a_machine_that_is_not_annotated_yet(self, endpoint):
        self.unannotated()
        before = self.simulator.machine("node-001")
        self.heat.catalog["orchestration"] = endpoint
        taker = self.heat.create(deployment(machine="node-001", if_exists="TAKE_OVER"))
        self.assertFailed(taker, "resource box of stack web")
        self.assertComplete(taker.delete())
        self.assertEqual(before, self.simulator.machine("node-001"))

    def test_a_machine_of_another_tool_can_still_be_taken_over(self):
        self.by_hand("node-001", "deploy", agent_name="juju")
        self.heat.advance(10)
        self.create(deployment(machine="node-001", if_exists="TAKE_OVER"))
        self.assertIn("heat-mark", self.simulator.machine("node-001")["annotations"])

    def test_an_unannotated_install_survives_abandon_and_adopt(self):
        self.skip_if_heat_leaves_locks()
        data = json.loads(json.dumps(self.unannotated().abandon()))
        stack = self.heat.create(deployment(machine="node-001"), adopt=data)
        self.assertComplete(stack.update())
        self.assertEqual(1, self.simulator.machine("node-001")["installs"])
        self.assertComplete(stack.delete())
        self.assertAllFree()
