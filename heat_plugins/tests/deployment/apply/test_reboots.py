"""A reboot shuts down cleanly, takes its turn, and ends on evidence from the new boot."""

import ddt

from heat_plugins.tests.harness.deployment.agents import cared_for
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.cases import POOL, SERVING
from heat_plugins.tests.harness.deployment.unkind import UnkindTestCase


@ddt.ddt
class Reboots(UnkindTestCase):
    def ends(self):
        return sum(self.column("shutdowns")), sum(self.column("power_cuts"))

    @ddt.data(
        group(count=3, **POOL),
        group(count=3, reboot={"boot_time": 25}),
        cared_for(count=3, version="1", **POOL),
    )
    def test_each_member_is_back_before_the_next_goes(self, template):
        self.running(template)
        self.assertEqual(3, self.command("members", "reboot", "web", "--all").count(": done"))
        self.assertEqual(((3, 0), 2, set()), (self.ends(), self.fewest, self.failing))

    def test_it_says_when_only_time_can_tell_and_a_signal_ends_that_wait(self):
        stack = self.running(deployment(user_data="%signal_url%", reboot={"boot_time": 500}))
        began = self.heat.now()
        stack.signal("box", {"action": "reboot", "all": True})
        self.heat.advance(60)
        self.assertEqual("running", stack.request("box")["result"])
        self.signalled.clear()
        self.heat.settle()
        self.assertEqual(
            ("complete", True), (stack.request("box")["result"], self.heat.now() - began < 90)
        )
        self.assertIn(
            "500 s, its reboot.boot_time, as no agent or monitor can tell", self.said(stack)
        )

    def test_it_keeps_to_rolling_update(self):
        stack = self.running(group(count=3, max_in_flight=3, rolling_update={"canary": 1}, **POOL))
        stack.signal("box", {"action": "reboot", "all": True})
        self.heat.advance(200)
        self.assertEqual((1, 0), self.ends())
        self.command("stack", "continue", "web")
        self.heat.settle()
        self.assertEqual(("complete", (3, 0)), (stack.request("box")["result"], self.ends()))

    def test_a_member_that_does_not_come_back_stops_it(self):
        stack = self.running(group(count=3, rolling_update={"health_timeout": 60}, **POOL))
        stack.signal("box", {"action": "reboot", "all": True})
        self.heat.run_until(lambda: self.ends() == (1, 0))
        self.simulator.hardware("corrupted", "node-001")
        self.heat.settle()
        self.assertEqual(
            (3, (1, 0), set()), (len(stack.request("box")["not_done"]), self.ends(), self.failing)
        )

    def test_a_slow_shutdown_is_waited_for_although_maas_reports_a_failure(self):
        self.simulator.set_durations(shutdown_seconds=100, power_poll_seconds=300)
        stack = self.running(deployment())
        self.assertEqual("complete", stack.ask("box", "reboot", "node-001")["result"])
        self.assertEqual((1, 0), self.ends())

    def test_the_power_is_cut_only_after_the_wait(self):
        stack = self.running(deployment(reboot={"shutdown_timeout": 90}))
        self.simulator.hardware("hangs", "node-001")
        stack.signal("box", {"action": "reboot", "all": True})
        self.heat.advance(80)
        self.assertEqual((0, 0), self.ends())
        self.heat.settle()
        self.assertEqual((0, 1), self.ends())
        self.assertIn("Cutting the power (it has not shut down within 90 s)", self.said(stack))

    def test_a_timeout_does_not_shorten_that_wait(self):
        self.simulator.set_durations(shutdown_seconds=100)
        stack = self.running(deployment())
        stack.signal("box", {"action": "reboot", "all": True, "timeout": 60})
        self.heat.advance(120)
        self.assertEqual((1, 0), self.ends())
        self.assertIn("its power was not cut", self.said(stack))
        self.assertComplete(stack.update(converge=True))
        self.assertEqual("on", self.column("power")[0])

    def test_with_no_way_to_shut_it_down_the_plan_says_that_the_power_is_cut(self):
        self.simulator.add_machines(hostname="it", power_type="redfish")
        self.running(deployment(machine="it", **POOL))
        plan = self.command("members", "reboot", "web", "it", "--dry-run")
        self.assertIn("its power is cut", str(plan))
        self.assertEqual((0, 0), self.ends())
        self.command("members", "reboot", "web", "it")
        self.assertEqual((0, 1), self.ends())

    @ddt.data("a", "b")
    def test_a_member_that_is_back_is_no_longer_called_unhealthy(self, text):
        options = {"count": 2, "on_change": "REDEPLOY", "repair": {}, "min_count": 0}
        stack = self.running(group(user_data="a", **options))
        self.simulator.hardware("powered-off", "node-002")
        self.supervise(1)
        self.assertComplete(stack.update(group(user_data=text, **options), converge=True))
        self.assertEqual(["on", "on"], self.column("power")[:2])
        self.assertNotIn("unhealthy", self.said(stack).rpartition("2 of 2 in service")[2])

    def test_hard_cuts_it_at_once(self):
        stack = self.running(deployment())
        self.command("members", "reboot", "web", "node-001", "--hard")
        self.assertEqual((0, 1), self.ends())
        self.assertRefused(
            "only reboot", stack.signal, "box", {"action": "reinstall", "all": True, "hard": True}
        )

    @ddt.data("ipmi", "redfish")
    def test_a_suspend_is_clean_too_and_without_ipmi_the_agent_does_it(self, power_type):
        self.simulator.add_machines(hostname="it", power_type=power_type)
        stack = self.running(cared_for(machines=["it"]))
        self.assertComplete(stack.suspend())
        self.assertComplete(stack.resume())
        self.assertEqual(((1, 0), "on"), (self.ends(), self.simulator.machine("it")["power"]))

    def test_a_crash_while_it_boots_reboots_nobody_twice_and_still_waits(self):
        stack = self.running(group(count=2, reboot={"boot_time": 25}))
        stack.signal("box", {"action": "reboot", "all": True})
        self.heat.run_until(lambda: "Waiting for the boot" in self.said(stack))
        self.heat.kill()
        self.command("supervise", "--once")
        self.heat.settle()
        self.assertEqual(
            ("complete", (2, 0), 1), (stack.request("box")["result"], self.ends(), self.fewest)
        )


@ddt.ddt
class InMemory(UnkindTestCase):
    def test_its_reboot_is_a_reinstall_with_a_new_signal(self):
        self.running(deployment(ephemeral=True, **SERVING))
        self.assertIn(
            "! box: REINSTALL node-001",
            self.command("members", "reboot", "web", "--all", "--dry-run"),
        )
        self.command("members", "reboot", "web", "node-001")
        self.assertEqual((1, 2, 1), (self.wipes(), len(self.signalled), len(self.web.enabled())))

    @ddt.data(
        ({"protect": True}, "protect forbids"),
        ({"release": {"erase": True}}, "members reinstall"),
        ({"on_change": "IGNORE", "ephemeral": False}, "members reinstall"),
    )
    @ddt.unpack
    def test_it_is_refused_where_a_reinstall_would_do_more(self, change, phrase):
        stack = self.running(deployment(ephemeral=True))
        self.assertComplete(stack.update(deployment(**{"ephemeral": True} | change)))
        self.assertRefused(phrase, stack.signal, "box", {"action": "reboot", "all": True})

    def test_neither_a_suspend_nor_an_update_installs_it_again(self):
        stack = self.running(deployment(ephemeral=True))
        self.assertComplete(stack.suspend().resume())
        self.assertIn("Left node-001 running", self.said(stack))
        self.simulator.hardware("powered-off", "node-001")
        self.assertFailed(stack.update(converge=True), "members reinstall")
        self.assertEqual(1, sum(self.column("installs")))
