"""A DeploymentGroup: many machines as one resource."""

import re
import threading

from heat_plugins.deployment.apply.ownership import FRESH, OwnershipCheck
from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, group, op
from heat_plugins.tests.harness.stack import hot

STATIC = [{"name": "eth0", "links": [{"subnet": SUBNET, "mode": "STATIC", "ip_address": "%ip%"}]}]


class GroupTestCase(FleetTestCase):
    machines = 6

    def names(self, stack):
        return stack.attribute("box", "hostnames")

    def most_out_at_once(self, since):
        out, most = set(), 0
        for change in self.simulator.timeline():
            if change["time"] >= since:
                (out.discard if change["to"] == "Deployed" else out.add)(change["hostname"])
                most = max(most, len(out))
        return most


class Size(GroupTestCase):
    def test_it_grows_and_shrinks_in_place_and_keeps_its_order(self):
        stack = self.create(group(count=2, user_data="n%index%"))
        first, identity = self.names(stack), stack["box"].id
        self.assertComplete(stack.update(group(count=5, user_data="n%index%")))
        names = self.names(stack)
        self.assertEqual(first, names[:2])
        machines = [self.simulator.machine(name) for name in names]
        self.assertEqual([f"n{i}" for i in range(5)], [m["user_data"] for m in machines])
        self.assertEqual([m["system_id"] for m in machines], stack.attribute("box", "system_ids"))
        self.assertEqual(
            [m["addresses"][0] for m in machines], stack.attribute("box", "first_addresses")
        )
        self.assertEqual(list(range(5)), [m["index"] for m in stack.attribute("box", "machines")])
        self.assertComplete(stack.update(group(count=3, user_data="n%index%")))
        self.assertEqual((names[:3], 3), (self.names(stack), stack.attribute("box", "size")))
        self.assertEqual(sorted(names[:3]), self.hosts("Deployed"))
        self.assertComplete(stack.update(group(count=0)))
        self.assertAllFree()
        self.assertEqual((identity, 5), (stack["box"].id, sum(self.column("installs"))))

    def test_named_members_have_their_own_data_and_addresses(self):
        def template(*numbers):
            members = [
                {"machine": f"node-00{n}", "vars": {"ip": f"192.0.2.{n}0", "role": "%index%"}}
                for n in numbers
            ]
            return group(machines=members, interfaces=STATIC, user_data="%role% %ip%")

        before = self.simulator.snapshot()
        stack = self.create(template(3, 1))
        self.assertEqual("%index% 192.0.2.30", self.simulator.machine("node-003")["user_data"])
        self.assertComplete(stack.update(template(2, 3)))
        self.assertEqual(["192.0.2.20", "192.0.2.30"], stack.attribute("box", "first_addresses"))
        self.assertEqual([1, 1, 1, 0, 0, 0], self.column("installs"))
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())

    def test_a_static_address_passes_to_the_machine_that_takes_the_place(self):
        def template(name):
            return group(
                machines=[{"machine": name, "vars": {"ip": "192.0.2.9"}}], interfaces=STATIC
            )

        stack = self.create(template("node-001"))
        self.assertComplete(stack.update(template("node-002")))
        self.assertEqual(["192.0.2.9"], self.simulator.machine("node-002")["addresses"])

    def test_two_names_for_one_machine_are_refused(self):
        twice = ["node-001", self.simulator.machine("node-001")["system_id"]]
        self.assertFailed(self.heat.create(group(machines=twice)), "the same machine")

    def test_a_removed_member_is_made_up_for_and_never_picked_again(self):
        stack = self.create(group(count=3))
        first, gone, last = self.names(stack)
        self.assertComplete(stack.update(group(count=3, remove=[gone])))
        self.assertEqual([first, "node-004", last], self.names(stack))
        self.assertComplete(stack.update(group(count=5)))
        self.assertFailed(stack.update(group(count=6)), "no machine is free")
        self.assertEqual(
            ([gone], 1), (self.hosts("Ready"), self.simulator.machine(gone)["allocations"])
        )

    def test_remove_chooses_who_leaves_and_outlives_the_machine(self):
        stack = self.create(group(count=3))
        gone, *rest = self.names(stack)
        self.assertComplete(stack.update(group(count=2, remove=[gone])))
        self.simulator.call("DELETE", f"machines/{self.simulator.machine(gone)['system_id']}/")
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(rest, self.names(stack))
        self.assertFailed(
            stack.update(group(count=1, remove=["typo"]), insist=True), "remove", "typo"
        )
        self.assertEqual(rest, self.names(stack))

    def test_remove_knows_a_member_that_maas_has_lost_by_its_fqdn_in_any_case(self):
        stack = self.create(group(count=3))
        gone, *rest = self.names(stack)
        self.simulator.call("DELETE", f"machines/{self.simulator.machine(gone)['system_id']}/")
        self.assertComplete(stack.update(group(count=2, remove=[f"{gone}.maas".upper()])))
        self.assertEqual(rest, self.names(stack))

    def test_too_few_machines_fails_before_anything_is_installed(self):
        stack = self.heat.create(group(count=7, release={"erase": True}))
        self.assertFailed(stack, "only 6 of the 7", "no machine is free")
        self.assertAllFree()
        self.assertEqual(0, sum(self.column("installs") + self.column("erasures")))

    def test_one_busy_named_machine_fails_before_anything_is_allocated(self):
        self.deploy_by_hand("node-002")
        self.assertFailed(self.heat.create(group(machines=["node-001", "node-002"])), "node-002")
        self.assertEqual(0, self.simulator.counters()["writes"])


class BadHardware(GroupTestCase):
    def test_one_failure_fails_the_group_and_an_update_mends_only_that_member(self):
        self.simulator.fail("deployment", "node-002")
        stack = self.heat.create(group(count=3))
        self.assertFailed(stack, "2 of 3", "node-002", "Installation failed")
        self.assertComplete(stack.update())
        self.assertEqual([1, 1, 1, 1, 0, 0], self.column("installs"))
        self.assertEqual(["node-001", "node-003", "node-004"], self.hosts("Deployed"))

    def test_min_count_tolerates_failures_and_shortage(self):
        self.simulator.fail("deployment", "node-002")
        stack = self.create(group(count=7, min_count=5))
        self.assertEqual(5, stack.attribute("box", "size"))
        self.assertNotIn("node-002", self.names(stack))
        self.assertEqual(["node-002"], self.hosts("Failed deployment"))
        self.assertIn("5 of 7 deployed, which min_count allows", str(stack.events("box")))
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(group(count=5)))
        self.assertEqual(["node-002"], self.hosts("Ready"))

    def test_attempts_never_hand_one_members_failed_machine_to_another(self):
        for name in ("node-001", "node-002"):
            self.simulator.fail("deployment", name, times=9)
        self.create(group(count=4, attempts=2))
        self.assertEqual([1] * 6, self.column("installs"))
        self.assertEqual(["node-001", "node-002"], self.hosts("Ready"))

    def test_mark_unhealthy_mends_only_the_bad_members(self):
        stack = self.create(group(count=3))
        self.release_by_hand("node-002")
        self.deploy_by_hand("node-002", user="other")
        self.assertFailed(stack.check(), "node-002")
        self.assertComplete(stack.mark_unhealthy("box").update())
        self.assertEqual(["node-001", "node-003", "node-004"], sorted(self.names(stack)))
        self.assertEqual([1, 2, 1, 1, 0, 0], self.column("installs"))

    def test_a_machine_taken_while_it_waits_its_turn_is_not_deployed(self):
        def steal(request, send):
            response = send()
            if op("allocate")(request) and not self.simulator.machine("node-001")["releases"]:
                self.by_hand("node-001", "release")
                self.simulator.call(
                    "POST", "machines/?op=allocate", {"name": "node-001"}, user="other"
                )
                self.heat.timeline.sleep(10)
            return response

        self.heat.serialize_pools()
        self.heat.network.intercept(steal)
        self.assertFailed(self.heat.create(group(count=1)), "no longer ours")
        self.assertEqual(0, sum(self.column("installs")))


class Rolling(GroupTestCase):
    def template(self, text, **more):
        return group(
            **{"count": 5, "user_data": text, "on_change": "REDEPLOY", "max_in_flight": 2} | more
        )

    def test_a_roll_takes_max_in_flight_at_a_time(self):
        stack = self.create(self.template("a"))
        names, began = self.names(stack), self.heat.now()
        self.assertComplete(stack.update(self.template("b")))
        self.assertEqual((["b"] * 5, names), (self.column("user_data")[:5], self.names(stack)))
        self.assertEqual(2, self.most_out_at_once(began))

    def test_a_roll_stops_at_the_first_failure_and_goes_on_or_back(self):
        for last, installs in (("b", [2, 3, 2, 2, 2]), ("a", [3, 3, 1, 1, 1])):
            self.reset()
            stack = self.create(self.template("a", min_count=1, max_in_flight=1))
            names = self.names(stack)
            self.simulator.fail("deployment", names[1])
            self.assertFailed(
                stack.update(self.template("b", min_count=1, max_in_flight=1)), names[1]
            )
            self.assertEqual(
                [2, 2, 1, 1, 1], [self.simulator.machine(n)["installs"] for n in names]
            )
            self.assertComplete(stack.update(self.template(last)))
            self.assertEqual(installs, [self.simulator.machine(n)["installs"] for n in names])
            self.assertEqual([last] * 5, self.column("user_data")[:5])

    def test_a_failed_roll_rolls_back(self):
        stack = self.create(self.template("a"))
        self.simulator.fail("deployment", self.names(stack)[2])
        stack.update(self.template("b"), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual(["a"] * 5, self.column("user_data")[:5])

    def test_replace_rolls_through_spare_machines_without_losing_capacity(self):
        stack = self.create(self.template("a"))
        least = []
        self.heat.each_tick(lambda: least.append(len(self.hosts("Deployed"))))
        self.assertComplete(stack.update(self.template("b", on_change="REPLACE", max_in_flight=1)))
        self.assertEqual(5, min(least))
        self.assertEqual(["b"] * 5, [m["user_data"] for m in self.simulator.machines("Deployed")])

    def test_replace_without_a_spare_touches_nothing(self):
        stack = self.create(self.template("a", count=6))
        self.assertFailed(
            stack.update(self.template("b", count=6, on_change="REPLACE")), "no machine is free"
        )
        self.assertEqual([0] * 6, self.column("releases"))

    def test_changing_one_members_vars_reinstalls_only_it(self):
        def template(role):
            members = ["node-001", {"machine": "node-002", "vars": {"role": role}}]
            return group(machines=members, user_data="%role%", on_change="REDEPLOY")

        self.assertComplete(self.create(template("web")).update(template("db")))
        self.assertEqual([1, 2], self.column("installs")[:2])


class Load(GroupTestCase):
    def test_a_large_group_asks_little_of_maas(self):
        size = 260
        self.simulator.reset(size, deploy_seconds=120, release_seconds=3)
        template = group(count=size) | {
            "outputs": {"all": {"value": {"get_attr": ["box", "machines"]}}}
        }
        stack = self.create(template)
        reads = [entry for entry in self.simulator.journal() if entry["method"] == "GET"]
        self.assertLess(self.simulator.counters()["requests"], 3.5 * size)
        self.assertLess(sum(entry["records"] for entry in reads), 2 * size)
        self.assertLess(len(reads), 120)
        self.assertTrue(all(entry["params"].keys() & {"id", "agent_name"} for entry in reads))
        counters = self.counting()
        self.assertEqual(size, len(stack.outputs["all"]))
        self.heat.advance(60)
        self.assertEqual(0, counters()["requests"])
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_machines_allocated_a_while_ago_are_confirmed_together(self):
        size = 120
        self.simulator.reset(size, deploy_seconds=20)
        # Against a real MAAS, allocating a group outlasts the trust in the first replies.
        allocated = OwnershipCheck.allocated

        def allocated_a_while_ago(check, member, machine):
            seen = allocated(check, member, machine)
            check._confirmed[machine.system_id] -= FRESH
            return seen

        self.patch(OwnershipCheck, "allocated", allocated_a_while_ago)
        self.assertComplete(self.create(group(count=size)))
        asked = [e for e in self.simulator.journal() if "not_agent_name" in e["params"]]
        self.assertEqual(size, len({each for e in asked for each in e["params"]["id"]}))
        self.assertLess(len(asked), 10)

    def test_members_that_only_wait_hold_no_threads(self):
        self.simulator.reset(6, deploy_seconds=100)
        before = set(threading.enumerate())
        self.heat.create(group(count=6), wait=False)
        self.heat.advance(50)
        self.assertEqual(6, len(self.hosts("Deploying")))
        started = [thread.name for thread in set(threading.enumerate()) - before]
        self.assertEqual([], [name for name in started if name.startswith("heat-plugins")])

    def test_progress_is_a_few_events(self):
        self.simulator.reset(20, deploy_seconds=20)
        stack = self.create(group(count=20))
        stack.update(group(count=20, user_data="b", on_change="REDEPLOY"))
        progress = [e.reason for e in stack.events("box") if re.match(r"\d+ of 20 ", e.reason)]
        rolled, end = [f"{n} of 20 reinstalled" for n in range(4, 21, 4)], "20 of 20 in service"
        self.assertEqual(["20 of 20 deployed", end, *rolled, end], progress)

    def test_fifty_deployments_in_five_stacks_share_one_watch(self):
        self.simulator.reset(50, deploy_seconds=100)
        ten = hot({f"box{n}": deployment()["resources"]["box"] for n in range(10)})
        stacks = [self.heat.create(ten, wait=False) for _ in range(5)]
        self.heat.run_until(lambda: len(self.hosts("Deploying")) == 50)
        self.heat.advance(2)
        start = len(self.simulator.journal())
        self.heat.advance(60)
        asked = self.simulator.journal(start)
        self.assertLessEqual(len(asked), 60)
        self.assertEqual(
            {50}, {len(e["params"]["id"]) for e in asked if "not_status" in e["params"]}
        )
        self.heat.settle()
        self.assertEqual({"CREATE_COMPLETE"}, {stack.status for stack in stacks})

    def test_allocations_whose_replies_were_lost_are_found_and_used(self):
        faults.ReplyLost(self.heat, op("allocate"))
        self.create(group(count=6))
        self.assertEqual([1] * 6, self.column("allocations"))
