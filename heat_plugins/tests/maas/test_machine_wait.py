"""OS::MAAS::MachineWait."""

import re

from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.region import maas
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import Create, Delete, sweep

BOTH = ["node-001", "node-002"]


def wait(machines=BOTH, **props):
    return hot({"it": maas("MachineWait", machines=machines, **props)})


class MachineWaitTest(EngineTestCase):
    maas_options = {"machines": 2, "deploy_seconds": None}

    def deploy(self, *names):
        for name in names:
            system_id = self.simulator.machine(name)["system_id"]
            self.simulator.call("POST", f"machines/{system_id}/?op=deploy")

    def test_it_completes_when_the_last_machine_gets_there(self):
        stack = self.heat.create(wait(status="deployed"), wait=False)
        self.deploy(*BOTH)
        self.simulator.hardware("deployed", "node-001")
        self.heat.advance(30)
        self.assertTrue(stack.in_progress)
        self.simulator.hardware("deployed", "node-002")
        self.assertComplete(stack.wait())
        self.assertEqual({"Deployed": 2}, stack.attribute("it", "summary"))
        self.assertEqual(BOTH, [each["hostname"] for each in stack.attribute("it", "machines")])
        self.assertEqual(0, self.simulator.counters()["writes"])

    def test_a_status_from_a_later_maas_fails_it(self):
        def later_maas(request, send):
            text = re.sub(r'"status": ?4\b', '"status": 99', send().text)
            return network.reply(request, 200, text)

        self.heat.network.intercept(later_maas)
        self.assertFailed(self.heat.create(wait(["node-001"], timeout=5)), "node-001")

    def test_it_fails_as_soon_as_one_machine_does(self):
        self.deploy(*BOTH)
        self.heat.later(20, lambda: self.simulator.hardware("deployment-failed", "node-002"))
        stack = self.heat.create(wait(status="Deployed"))
        self.assertFailed(stack, "node-002", "Failed deployment")
        self.assertLess(self.heat.elapsed, 40)

    def test_a_timeout_names_those_that_are_late(self):
        self.deploy("node-002")
        stack = self.heat.create(wait(timeout=20))
        self.assertFailed(stack, "timed out waiting for Ready: node-002 is Deploying")

    def test_a_machine_that_is_unknown_or_deleted_is_named(self):
        self.assertFailed(self.heat.create(wait(["nosuch"])), "no machine 'nosuch'")
        system_id = self.simulator.machine("node-001")["system_id"]
        self.heat.later(5, lambda: self.simulator.call("DELETE", f"machines/{system_id}/"))
        self.assertFailed(self.heat.create(wait(status="Deployed")), "node-001", "was deleted")

    def test_ignored_machines_are_passed_over_under_any_name(self):
        self.deploy("node-002")
        ignore = [self.simulator.machine("node-002")["macs"][0], "nosuch"]
        stack = self.assertComplete(self.heat.create(wait([*BOTH, "nosuch"], ignore=ignore)))
        self.assertEqual({"Ready": 1}, stack.attribute("it", "summary"))

    def test_machines_may_move_on_afterwards_but_not_fail(self):
        stack = self.heat.create(wait(["node-001"]))
        self.deploy("node-001")
        self.assertComplete(stack.update(wait(), converge=True))
        self.assertComplete(stack.check())
        self.simulator.hardware("deployment-failed", "node-001")
        self.assertFailed(stack.check())

    def test_300_machines_are_one_question_a_round(self):
        names = self.simulator.add_machines(300)
        stack = self.heat.create(wait(names, status="Deployed"), wait=False)
        self.heat.advance(5)
        self.simulator.clear_journal()
        self.heat.advance(25)
        self.assertTrue(stack.in_progress)
        counters = self.simulator.counters()
        self.assertLessEqual(counters["requests"], 12)
        self.assertLessEqual(counters["records"], 25)

    def test_a_project_sees_only_its_pools(self):
        self.simulator.add_machines(hostname="theirs", pool="lab")
        self.heat.configure("maas", project_pools=[f"{MEMBER.project_id}:lab"])
        self.assertComplete(self.heat.create(wait(["theirs"]), user=MEMBER))
        self.assertFailed(self.heat.create(wait(), user=MEMBER), "in this project's pools")

    def test_no_fault_ends_the_wait_early_or_for_good(self):
        def set_up():
            self.simulator.set_durations(deploy_seconds=12)
            self.deploy(*BOTH)

        def check(run):
            if not run.deleted:
                self.assertEqual(2, len(self.simulator.machines("Deployed")))

        sweep(
            self, [Create(wait(status="Deployed")), Delete()], set_up=set_up, check=check, sample=4
        )
