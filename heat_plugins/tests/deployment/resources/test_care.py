"""Canaries, zones, quotas, and machines that are given up on."""

import collections
import itertools

import ddt

from heat_plugins.tests.harness.deployment.agents import cared_for
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.cases import POOL, CareTestCase
from heat_plugins.tests.harness.identity import ADMIN


def careful(text, **options):
    return group(count=4, user_data=text, on_change="REDEPLOY", rolling_update=options, **POOL)


class Canaries(CareTestCase):
    def at_the_canary(self, **options):
        stack = self.create(careful("a", canary=1, **options), name="web")
        stack.update(careful("b", canary=1, **options), wait=False)
        self.heat.run_until(lambda: "The canary is done" in self.said(stack), 300)
        return stack

    def test_the_roll_waits_for_continue(self):
        stack = self.at_the_canary()
        self.heat.advance(600)
        self.assertEqual((1, "UPDATE_IN_PROGRESS"), (self.wipes(), stack.status))
        self.command("stack", "continue", "web")
        self.assertComplete(stack.wait())
        self.assertEqual(4, self.wipes())
        self.command("stack", "continue", "web", status=1)
        self.assertIn("is not waiting at a canary", self.stderr)

    def test_with_a_pause_it_waits_only_that_long_and_so_does_each_member(self):
        self.assertComplete(self.at_the_canary(pause_time=100).wait())
        releases = [it["time"] for it in self.simulator.timeline() if it["to"] == "Releasing"]
        self.assertEqual([True] * 3, [b - a > 100 for a, b in itertools.pairwise(releases)])

    def test_a_canary_that_turns_unhealthy_stops_the_roll_again_and_again(self):
        stack = self.at_the_canary(pause_time=100)
        self.sick.add("node-001")
        self.assertFailed(stack.wait(), "the roll stopped, as node-001 is ERROR in pool web")
        self.assertFailed(stack.update(), "node-001 is ERROR")
        self.assertEqual(1, self.wipes())

    def test_a_crash_takes_no_second_canary(self):
        stack = self.at_the_canary()
        self.heat.kill()
        stack.update(wait=False)
        self.heat.advance(300)
        self.assertEqual((1, "UPDATE_IN_PROGRESS"), (self.wipes(), stack.status))
        self.assertComplete(stack.signal("box", {"action": "continue"}).wait())

    def test_going_back_waits_for_nobody(self):
        stack = self.at_the_canary()
        self.assertComplete(stack.cancel(rollback=True), "ROLLBACK")
        self.assertEqual((2, 4), (self.wipes(), len(self.web.enabled())))

    def test_a_member_that_the_monitor_does_not_pass_stops_the_roll(self):
        stack = self.create(careful("a", health_timeout=30))
        self.sick.add("node-002")
        stack.update(careful("b", health_timeout=30))
        self.assertFailed(stack, "node-002 is ERROR, and not ONLINE, after 30 s")
        self.assertEqual([0, 1, 0, 0], self.column("releases")[:4])

    def test_a_config_has_a_canary_too(self):
        fleet = {"count": 4, "max_in_flight": 4, "rolling_update": {"canary": 1}}
        stack = self.create(cared_for(version="1", **fleet))
        self.assertFailed(stack.update(cared_for(version="bad", **fleet)), "failed on node-001")
        self.assertEqual([("node-001", "bad")], self.agents.of("app")[4:])


class Zones(CareTestCase):
    machines = 0

    def setUp(self):
        super().setUp()
        for zone, count in {"a": 5, "b": 3, "c": 1}.items():
            self.simulator.add_machines(count, zone=zone)

    def spread(self):
        return dict(collections.Counter(it["zone"] for it in self.simulator.machines("Deployed")))

    def test_growing_and_shrinking_keep_them_as_even_as_they_can_be(self):
        stack = self.create(group(count=3, spread="ZONE"))
        self.assertEqual({"a": 1, "b": 1, "c": 1}, self.spread())
        self.assertComplete(stack.update(group(count=7, spread="ZONE")))
        self.assertEqual({"a": 3, "b": 3, "c": 1}, self.spread())
        self.foretold(stack, group(count=3, spread="ZONE"))
        self.assertEqual({"a": 1, "b": 1, "c": 1}, self.spread())

    def test_turning_it_on_moves_nothing_and_a_shrink_evens_out(self):
        stack = self.create(group(count=7))
        self.assertComplete(stack.update(group(count=7, spread="ZONE")))
        self.assertEqual((0, {"a": 5, "b": 2}), (self.wipes(), self.spread()))
        self.foretold(stack, group(count=4, spread="ZONE"))
        self.assertEqual({"a": 2, "b": 2}, self.spread())

    def test_a_replacement_stays_in_the_permitted_zones(self):
        fleet = {"count": 4, "spread": "ZONE", "constraints": {"not_in_zone": ["c"]}}
        stack = self.create(group(**fleet))
        self.assertComplete(stack.update(group(user_data="b", on_change="REPLACE", **fleet)))
        self.assertEqual({"a": 2, "b": 2}, self.spread())

    def test_one_zone_ends_before_the_next_begins(self):
        fleet = {"count": 5, "spread": "ZONE", "max_in_flight": 5, "on_change": "REDEPLOY"}
        stack = self.create(group(rolling_update={"by_zone": True}, **fleet))
        before = len(self.simulator.timeline())
        self.assertComplete(
            stack.update(group(user_data="b", rolling_update={"by_zone": True}, **fleet))
        )
        zones = [
            self.simulator.machine(it["system_id"])["zone"]
            for it in self.simulator.timeline()[before:]
        ]
        self.assertEqual((sorted(zones), {"a", "b", "c"}), (zones, set(zones)))


@ddt.ddt
class FailedMachines(CareTestCase):
    @ddt.data({}, {"release": {"erase": True}})
    def test_a_machine_that_failed_is_marked_broken_with_the_reason(self, release):
        self.simulator.fail("deployment", "node-001")
        stack = self.create(deployment(attempts=2, failed_machines="MARK_BROKEN", **release))
        broken = self.simulator.machine("node-001")
        record = self.simulator.call("GET", f"machines/{broken['system_id']}/")
        self.assertEqual(("Broken", None), (broken["status"], broken["owner"]))
        self.assertIn("Failed deployment", record["error_description"])
        self.assertEqual(len(release), broken["erasures"])
        self.assertComplete(stack.delete())
        self.assertEqual(["node-001"], self.hosts("Broken"))


class Quotas(CareTestCase):
    def limit(self, number):
        self.heat.configure("maas", project_quotas=[f"{ADMIN.project_id}:{number}, other:1"])

    def test_it_counts_what_was_there_before_and_shows_in_the_plan(self):
        first = self.create(group(count=2))
        self.limit(3)
        second = self.create(group(count=1))
        self.assertIn("has room for 0", second.plan(group(count=2)).refusal)
        self.assertFailed(second.update(group(count=2)), "lets this project hold 3 machines")
        self.assertComplete(first.update(group(count=1)))
        self.assertComplete(second.update())

    def test_of_stacks_that_race_one_wins(self):
        self.limit(3)
        stacks = [self.heat.create(group(count=2), wait=False) for _ in range(3)]
        held = []
        self.heat.each_tick(lambda: held.append(6 - len(self.hosts("Ready"))))
        self.heat.settle()
        self.assertEqual(1, [stack.status for stack in stacks].count("CREATE_COMPLETE"))
        self.assertLessEqual(max(held), 3)

    def test_a_group_at_its_limit_can_be_reinstalled_but_has_no_room_for_a_spare(self):
        self.limit(2)
        stack = self.create(group(count=3, min_count=2))
        self.assertComplete(stack.update(group(count=2, user_data="b", on_change="REDEPLOY")))
        self.assertFailed(stack.update(group(count=2, on_change="REPLACE")), "project_quotas")

    def test_a_take_over_counts(self):
        self.limit(0)
        self.deploy_by_hand("node-001")
        stack = self.create(deployment(machine="node-001", if_exists="ADOPT"))
        stack.update(deployment(machine="node-001", if_exists="TAKE_OVER"))
        self.assertFailed(stack, "project_quotas")

    def test_a_mistyped_option_is_named(self):
        self.limit("many")
        self.assertFailed(self.heat.create(group(count=1)), "project_quotas in [maas] must be")
