"""A member that is held, by request or in MAAS, keeps its place and is left alone."""

import itertools

import ddt

from heat_plugins.tests.harness.deployment.agents import cared_for
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.cases import POOL
from heat_plugins.tests.harness.deployment.unkind import UnkindTestCase

REPAIR = {"repair": {"after": 0, "steps": ["REBOOT", "REPLACE"]}}
IN_MAAS = [("lock", "unlock"), ("mark_broken", "mark_fixed"), ("rescue_mode", "exit_rescue_mode")]


def fleet(text="a", **more):
    return group(**{"count": 3, "user_data": text, "on_change": "REDEPLOY", **POOL} | more)


@ddt.ddt
class Holds(UnkindTestCase):
    def hold(self, name="node-002"):
        self.command("members", "hold", "web", name, "--reason", "new fan")

    def test_its_time_counts_from_the_hold_and_then_from_its_return(self):
        stack = self.running(fleet())
        self.heat.advance(1000)
        self.hold()
        self.by_hand("node-003", "lock")
        self.heat.advance(100)
        self.command("members", "hold", "web", "node-002", "--reason", "and a new disk")
        [serving], [held], [locked] = self.rows(stack, "seconds").values()
        self.assertEqual((True, True, None), (serving > 1100, 100 <= held < 130, locked))
        self.command("members", "unhold", "web", "node-002")
        self.assertLess(self.rows(stack, "seconds")["node-002"][0], 30)

    def test_it_drains_is_left_off_and_is_brought_up_to_date_afterwards(self):
        stack = self.running(fleet(**REPAIR))
        self.hold()
        self.assertEqual(2, len(self.web.members))
        self.assertEqual(
            (True, "new fan", "held"), self.rows(stack, "held", "held_reason", "phase")["node-002"]
        )
        self.simulator.hardware("powered-off", "node-002")
        self.supervise(60)
        plan = self.foretold(stack, fleet("b", **REPAIR))
        self.assertEqual(
            ["REINSTALL node-001", "REINSTALL node-003", "HOLD node-002"], self.lines(plan)
        )
        self.assertComplete(stack.check())
        self.assertComplete(stack.suspend().resume())
        self.assertEqual(("off", 3), (self.column("power")[1], stack.attribute("box", "size")))
        self.heat.advance(30)
        self.watch()
        self.command("members", "unhold", "web", "node-002")
        self.assertEqual((3, set(), 2), (len(self.web.enabled()), self.failing, self.wipes()))
        self.assertEqual(["REINSTALL node-002"], self.lines(self.foretold(stack)))

    def test_it_gets_no_config_until_the_update_after_its_return(self):
        stack = self.running(cared_for(count=2, version="1"))
        self.hold()
        self.assertComplete(stack.update(cared_for(count=2, version="2")))
        self.command("members", "unhold", "web", "node-002")
        self.assertEqual([("node-001", "2")], self.agents.of("app")[2:])
        self.assertComplete(stack.update())
        self.assertEqual([("node-002", "2")], self.agents.of("app")[3:])

    def test_no_shrink_picks_it_but_remove_and_a_delete_release_it(self):
        stack = self.running(fleet())
        self.hold("node-003")
        self.hold("node-002")
        self.foretold(stack, fleet(count=1))
        self.assertEqual(["node-002", "node-003"], self.hosts("Deployed"))
        self.foretold(stack, fleet(count=1, remove=["node-003"]))
        self.assertEqual(["node-002"], self.hosts("Deployed"))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_a_shrink_that_holds_have_put_off_follows_the_unhold(self):
        def reason():
            return stack["box"].reason

        stack = self.running(fleet(count=2))
        self.hold("node-001")
        self.hold("node-002")
        self.assertEqual(
            [["it is held: new fan"], ["its release is put off, as it is held: new fan"]],
            [list(line["reasons"]) for line in self.foretold(stack, fleet(count=1)).machines],
        )
        self.assertEqual("0 of 1 in service, 2 held, 1 left for an update to release", reason())
        self.command("members", "unhold", "web", "node-002")
        self.command("members", "unhold", "web", "node-001")
        self.assertEqual((0, 2), (self.wipes(), len(self.web.enabled())))
        self.assertEqual("2 of 1 in service, 1 left for an update to release", reason())
        self.assertEqual(["RELEASE node-002"], self.lines(self.foretold(stack)))
        self.assertEqual("1 of 1 in service", reason())

    @ddt.data((None, {"boot"}), (POOL["load_balancers"], {"boot", "load balancer"}))
    @ddt.unpack
    def test_on_its_way_back_it_waits_for_a_balancer_only_if_it_has_one(self, balancers, waits):
        stack, seen = self.running(fleet(count=2, load_balancers=balancers or [])), set()
        self.hold()
        self.simulator.hardware("powered-off", "node-002")
        stack.signal("box", {"action": "unhold", "machines": ["node-002"]})
        while stack.request("box")["result"] == "running":
            seen.update(self.rows(stack, "waiting_for")["node-002"])
            self.heat.advance(1)
        self.assertEqual(waits, seen - {"its turn"})

    def test_a_request_for_it_is_refused_and_one_for_all_leaves_it_out(self):
        stack = self.running(fleet())
        self.hold()
        self.assertRefused(
            "members unhold", stack.signal, "box", {"action": "reinstall", "machines": ["node-002"]}
        )
        self.assertEqual(2, self.command("members", "reinstall", "web", "--all").count(": done"))
        self.assertEqual(["node-001", "node-003"], self.released())

    def test_a_roll_does_not_count_it_towards_min_count(self):
        stack = self.running(fleet(min_count=2))
        self.hold()
        self.assertFailed(stack.update(fleet("b", min_count=2)), "healthy: node-002 is held")
        self.assertEqual(0, self.wipes())

    def test_it_keeps_its_place_when_its_machine_is_released_for_the_work(self):
        stack = self.running(group(machines=["node-001", "node-002"]))
        self.hold()
        self.release_by_hand("node-002")
        self.assertComplete(stack.update(converge=True))
        self.command("members", "unhold", "web", "node-002")
        self.assertEqual(["node-001"], self.hosts("Deployed"))
        self.assertComplete(stack.update())
        self.assertEqual(["node-001", "node-002"], self.hosts("Deployed"))

    def test_one_that_is_still_sick_takes_no_traffic_after_unhold(self):
        stack = self.running(fleet(rolling_update={"health_timeout": 60}))
        self.hold()
        self.simulator.hardware("corrupted", "node-002")
        self.simulator.hardware("powered-off", "node-002")
        self.assertEqual("failed", stack.ask("box", "unhold", "node-002")["result"])
        self.assertEqual((2, set()), (len(self.web.enabled()), self.failing))

    def test_a_held_deployment_is_not_replaced_and_on_change_still_refuses(self):
        stack = self.running(deployment())
        self.hold("node-001")
        self.assertIn("needs a reinstall", stack.plan(deployment(user_data="b")).refusal)
        self.assertComplete(stack.update(deployment(user_data="b", on_change="REPLACE")))
        self.assertEqual((1, 0), (sum(self.column("installs")), self.wipes()))

    @ddt.data(["x"], "two\nlines", "x" * 201)
    def test_a_bad_reason_is_refused(self, reason):
        stack = self.create(deployment())
        self.assertRefused(
            "reason: must be",
            stack.signal,
            "box",
            {"action": "hold", "all": True, "reason": reason},
        )

    @ddt.data(*IN_MAAS)
    @ddt.unpack
    def test_maas_can_hold_it_too(self, do, undo):
        stack = self.running(fleet(**REPAIR))
        self.by_hand("node-002", do)
        self.says["node-002"] = "ERROR"
        self.supervise(60)
        self.assertIsNone(stack.request("box"))
        self.assertEqual((True,), self.rows(stack, "held")["node-002"])
        self.assertIn("HOLD node-002", self.lines(self.foretold(stack, fleet("b", **REPAIR))))
        self.says.clear()
        self.by_hand("node-002", undo)
        self.assertEqual(["REINSTALL node-002"], self.lines(self.foretold(stack)))
        self.assertEqual((3, 6), (len(self.web.enabled()), sum(self.column("installs"))))

    def test_a_machine_that_is_marked_broken_in_mid_roll_is_passed_over(self):
        stack = self.running(fleet())
        stack.update(fleet("b"), wait=False)
        self.heat.run_until(self.wipes)
        self.by_hand("node-002", "mark_broken", comment="smoke")
        self.assertFailed(stack.wait(), "node-002 was passed over, as it is Broken in MAAS")
        self.assertEqual([1, 0, 1], self.column("releases")[:3])
        self.assertComplete(stack.delete())
        self.assertEqual(["node-002"], self.hosts("Broken"))

    @ddt.idata(itertools.product(IN_MAAS, ["roll", "shrink", "reboot"]))
    @ddt.unpack
    def test_a_hold_in_maas_during_the_drain_is_heeded(self, hold, work):
        slow = {"load_balancers": [POOL["load_balancers"][0] | {"draining_timeout": 60}]}
        stack = self.running(fleet(**slow))
        if work == "reboot":
            stack.signal("box", {"action": "reboot", "machines": ["node-003"]})
        else:
            edit = {"count": 2} if work == "shrink" else {"user_data": "b"}
            stack.update(fleet(**slow | edit), wait=False)
        [name] = self.until_phase(stack, "draining")
        self.by_hand(name, hold[0])
        before = self.simulator.machine(name)
        self.heat.advance(600)
        after = self.simulator.machine(name)
        for count in ("releases", "shutdowns", "power_cuts"):
            self.assertEqual(before[count], after[count], count)
        self.assertEqual("held", self.phases(stack)[name])
        self.assertEqual(hold[0] == "lock", after["addresses"][0] in self.web.enabled())
        self.by_hand(name, hold[1])
        self.heat.advance(60)
        self.assertComplete(stack.update(fleet("b", count=2, **slow)))
        self.assertEqual(2, len(self.web.enabled()))
