"""Rolls, shrinks and repairs go by the health that is observed, and by one budget."""

import functools

import ddt
import fixtures

from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, deployment, group
from heat_plugins.tests.harness.deployment.cases import POOL, SERVING
from heat_plugins.tests.harness.deployment.unkind import UnkindTestCase
from heat_plugins.tests.harness.stack import hot


def fleet(text="a", **more):
    return group(**{"count": 3, "user_data": text, "on_change": "REDEPLOY", **POOL} | more)


@ddt.ddt
class Rolls(UnkindTestCase):
    @ddt.data({"rolling_update": {"health_timeout": 60}}, {})
    def test_an_image_that_never_answers_wipes_one_member(self, options):
        stack = self.running(fleet(**options))
        self.assertFailed(
            stack.update(fleet("bad", **options)), "node-001 is ERROR, and not ONLINE"
        )
        self.assertEqual((1, 2), (self.wipes(), self.fewest))

    def test_a_monitor_that_falls_silent_frees_no_turn_and_blames_no_machine(self):
        options = {
            "attempts": 3,
            "failed_machines": "MARK_BROKEN",
            "rolling_update": {"health_timeout": 60},
        }
        stack = self.running(fleet(**options))
        self.says["node-001"] = "OFFLINE"
        self.assertFailed(stack.update(fleet("b", **options)), "node-001 is OFFLINE")
        self.assertEqual((1, []), (self.wipes(), self.hosts("Broken")))

    def test_a_monitor_that_never_knew_anything_holds_no_roll_up(self):
        self.says = dict.fromkeys(self.column("hostname"), "OFFLINE")
        stack = self.running(fleet(min_count=2))
        self.assertComplete(stack.update(fleet("b", min_count=2)))
        self.assertEqual(3, self.wipes())

    @ddt.data("powered-off", "hangs")
    def test_the_sick_member_goes_first_and_min_count_serves_throughout(self, what):
        options = {"min_count": 2, "max_in_flight": 3, "rolling_update": {"health_timeout": 60}}
        stack = self.running(fleet(**options))
        self.simulator.hardware(what, "node-003")
        self.assertComplete(stack.update(fleet("b", **options)))
        self.assertEqual((["node-003", "node-001", "node-002"], 2), (self.released(), self.fewest))

    def test_one_that_falls_sick_in_mid_roll_goes_next(self):
        options = {"count": 4, "min_count": 3, "rolling_update": {"health_timeout": 60}}
        stack = self.running(fleet(**options))
        stack.update(fleet("b", **options), wait=False)
        self.heat.run_until(self.wipes)
        self.simulator.hardware("hangs", "node-004")
        self.assertComplete(stack.wait())
        self.assertEqual(["node-001", "node-004", "node-002", "node-003"], self.released())

    def test_a_request_takes_no_healthy_member_that_min_count_needs(self):
        stack = self.running(fleet(min_count=2))
        self.simulator.hardware("hangs", "node-003")
        request = stack.ask("box", "reboot", "node-001")
        self.assertIn("fewer than min_count (2) healthy: node-003 is ERROR", request["reason"])
        self.assertEqual(("failed", 2), (request["result"], self.fewest))

    @ddt.data("powered-off", "hangs", "loses-power")
    def test_a_shrink_takes_the_sick_member(self, what):
        stack = self.running(fleet(count=2))
        self.simulator.hardware(what, "node-001")
        self.assertEqual(["RELEASE node-001"], self.lines(stack.plan(fleet(count=1))))
        self.assertComplete(stack.update(fleet(count=1)))
        self.assertEqual((["node-002"], 1), (stack.attribute("box", "hostnames"), self.fewest))

    def test_a_swift_that_refuses_us_is_not_the_machines_fault(self):
        options = SERVING | {"attempts": 3, "failed_machines": "MARK_BROKEN"}
        stack = self.heat.create(deployment(**options), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        refusal = self.useFixture(
            fixtures.MockPatchObject(self.swift, "_container", return_value=(401,))
        )
        self.assertFailed(stack.wait(), "cannot tell whether node-001 has signalled")
        refusal.mock.side_effect = functools.partial(type(self.swift)._container, self.swift)
        self.assertComplete(stack.update())
        self.assertEqual(
            (1, 0, []), (sum(self.column("installs")), self.wipes(), self.hosts("Broken"))
        )


@ddt.ddt
class Repairs(UnkindTestCase):
    def fleet(self, *steps, **more):
        return fleet(**{"repair": {"after": 30, "steps": list(steps)}} | more)

    @ddt.data("OFFLINE", "ERROR")
    def test_a_monitor_that_has_not_probed_starts_no_repair(self, word):
        self.says["node-001"], self.web.is_ovn = word, word == "ERROR"
        stack = self.running(self.fleet("REINSTALL"))
        self.supervise(120)
        self.assertIsNone(stack.request("box"))
        self.assertEqual(("unknown",), self.rows(stack, "health")["node-001"])

    def test_a_monitor_that_cannot_reach_everyone_is_believed_of_one_that_it_has_passed(self):
        self.web.is_ovn = True
        self.running(self.fleet("REINSTALL"))
        self.simulator.hardware("corrupted", "node-001")
        self.supervise(90)
        self.assertEqual(["node-001"], self.released())

    def test_a_machine_without_any_power_is_unknown_until_a_monitor_fails_it(self):
        stack = self.running(self.fleet("REBOOT", "REINSTALL", "REPLACE"))
        self.says["node-001"] = "NO_MONITOR"
        self.simulator.hardware("loses-power", "node-001")
        self.supervise(90)
        self.assertEqual(
            ("unknown", "error"), self.rows(stack, "health", "power_state")["node-001"]
        )
        self.assertIsNone(stack.request("box"))
        self.assertIn('"health":"unknown"', stack["box"].data["heat_plugins.members.0"])
        self.says.clear()
        self.assertEqual(("unhealthy",), self.rows(stack, "health")["node-001"])
        self.supervise(150)
        self.assertEqual(["node-004", "node-002", "node-003"], stack.attribute("box", "hostnames"))

    def test_two_glimpses_with_an_update_between_them_are_not_one_sickness(self):
        stack = self.running(self.fleet("REINSTALL"))
        self.says["node-001"] = "ERROR"
        stack.ask("box", "repair")
        self.says.clear()
        self.assertComplete(stack.update(self.fleet("REINSTALL", count=4)))
        self.heat.advance(40)
        self.says["node-001"] = "ERROR"
        self.assertIsNone(stack.ask("box", "repair"))

    def test_an_old_power_state_starts_no_repair(self):
        stack = self.running(group(count=1, repair={"after": 0, "steps": ["REINSTALL"]}))
        self.maas.world.fleet.by_hostname["node-001"].power_state = "off"
        self.supervise(60)
        self.assertEqual((None, 0), (stack.request("box"), self.wipes()))

    def failed_reboot(self, **more):
        options = {"rolling_update": {"health_timeout": 40}, **more}
        stack = self.running(self.fleet("REBOOT", "REINSTALL", **options))
        self.simulator.hardware("corrupted", "node-002")
        self.supervise(60)
        self.heat.settle()
        self.assertEqual("failed", stack.request("box")["result"])
        return stack

    def test_a_member_that_recovers_after_a_failed_reboot_rejoins(self):
        stack = self.failed_reboot()
        self.simulator.hardware("recovers", "node-002")
        self.supervise(240)
        self.assertEqual((0, 3), (self.wipes(), len(self.web.enabled())))
        self.assertEqual(
            {("in service", "healthy")}, set(self.rows(stack, "phase", "health").values())
        )

    def test_one_that_does_not_recover_gets_the_next_step(self):
        self.failed_reboot()
        self.supervise(180)
        self.assertEqual((["node-002"], 3), (self.released(), len(self.web.enabled())))

    @ddt.data(True, False)
    def test_with_no_monitor_the_step_follows_a_fresh_failure(self, recovers):
        self.bodies["node-001"] = None
        repair = {"after": 200, "steps": ["REINSTALL"]}
        template = group(
            count=1, min_count=0, user_data="%signal_url%", ready_timeout=20, repair=repair
        )
        stack = self.running(template)
        self.supervise(120)
        if recovers:
            self.bodies.clear()
        self.supervise(210)
        self.assertEqual(
            (int(not recovers), int(recovers)), (self.wipes(), stack.attribute("box", "size"))
        )

    @ddt.data(1, 3)
    def test_max_unhealthy_counts_across_separate_deployments(self, sick):
        member = {
            "type": DEPLOYMENT,
            "properties": {"repair": {"after": 0, "steps": ["REINSTALL"]}},
        }
        outer = {
            "type": "OS::Heat::ResourceGroup",
            "properties": {"count": 3, "resource_def": member},
        }
        self.running(hot({"outer": outer}))
        for name in self.hosts("Deployed")[:sick]:
            self.simulator.hardware("powered-off", name)
        self.supervise(60)
        self.assertEqual(int(sick == 1), self.wipes())
