"""What an action reads from MAAS follows the change, and not the size of the group."""

import ddt

from heat_plugins.deployment.apply import observe
from heat_plugins.tests.harness.deployment.base import FleetTestCase, group

SIZE = 24
NAMES = [f"node-{number:03}" for number in range(1, SIZE + 1)]


def named(*more, without=(), **roles):
    names = [name for name in (*NAMES, *more) if name not in without]
    machines = [{"machine": name, "vars": {"role": roles.get(name, "a")}} for name in names]
    return group(machines=machines, user_data="#!/bin/sh\necho %role%", on_change="REDEPLOY")


@ddt.ddt
class Records(FleetTestCase):
    machines = SIZE + 2

    def records(self, action, *args, **options):
        counters = self.counting()
        action(*args, **options)
        return counters()["records_read"]

    def update(self, stack, template, **options):
        return self.records(lambda: self.assertComplete(stack.update(template, **options)))

    def delete_from_maas(self, name):
        system_id = self.simulator.machine(name)["system_id"]
        self.simulator.call("DELETE", f"machines/{system_id}/")

    def test_a_named_group_reads_the_members_that_change(self):
        counters = self.counting()
        stack = self.create(named())
        self.assertLessEqual(counters()["records_read"], 2.2 * SIZE)
        addresses, edit = stack.attribute("box", "machines"), {"node-005": "b"}
        self.assertEqual(1, self.records(stack.plan, named(**edit)))
        self.assertLessEqual(self.update(stack, named(**edit)), 10)
        self.assertEqual(SIZE + 1, sum(self.column("installs")))
        self.assertEqual(addresses[5:], stack.attribute("box", "machines")[5:])
        self.assertLessEqual(self.records(stack.ask, "box", "reboot", "node-006"), 10)
        swapped = named("node-025", without=["node-007"], **edit)
        self.assertLessEqual(self.update(stack, swapped), 12)
        self.assertEqual(["node-007", "node-026"], self.hosts("Ready"))

    def test_a_plan_reads_only_the_first_newcomers_and_those_that_are_not_ready(self):
        self.patch(observe, "MOST_READ_AT_ONCE", 3)
        stack = self.create(named(without=NAMES[1:]))
        self.assertEqual(3, self.records(stack.plan, named()))
        lines = stack.plan(named()).machines
        self.assertEqual(NAMES[1:], [it["machine"] for it in lines if it["action"] == "ADD"])
        self.assertEqual(NAMES[1:4], [it["machine"] for it in lines if it["certain"]])
        self.assertFailed(stack.update(named("typo")), "MAAS has no machine 'typo'")
        self.assertEqual(1, sum(self.column("installs")))
        self.deploy_by_hand("node-020")
        [refusal] = stack.plan(named()).machines
        self.assertEqual(("node-020", "REFUSE"), (refusal["machine"], refusal["action"]))

    def test_a_counted_group_grows_and_drops_a_named_member_without_reading_the_rest(self):
        stack = self.create(group(count=SIZE))
        self.assertLessEqual(self.update(stack, group(count=SIZE + 1)), 10)
        self.assertLessEqual(self.update(stack, group(count=SIZE, remove=["node-004"])), 10)
        self.assertEqual(["node-004", "node-026"], self.hosts("Ready"))

    def test_members_that_are_lost_or_off_are_still_seen(self):
        stack = self.create(group(count=SIZE))
        self.by_hand("node-005", "power_off")
        self.release_by_hand("node-006")
        self.deploy_by_hand("node-006", user="other")
        self.assertLess(self.update(stack, group(count=SIZE + 1)), SIZE)
        self.assertEqual("on", self.simulator.machine("node-005")["power_state"])
        self.assertEqual({*NAMES, "node-025", "node-026"} - {"node-006"}, self.members(stack))

    def members(self, stack):
        return set(stack.attribute("box", "hostnames"))

    def test_a_shrink_drops_a_deleted_machine_and_wipes_nothing(self):
        stack = self.create(group(count=SIZE))
        self.delete_from_maas("node-005")
        self.update(stack, group(count=SIZE - 1))
        self.assertEqual(0, sum(self.column("releases")))
        self.assertEqual({*NAMES} - {"node-005"}, self.members(stack))

    @ddt.data("converge", "check", "annotations")
    def test_an_update_that_has_another_reason_reads_every_member(self, reason):
        stack = self.create(group(count=SIZE))
        self.delete_from_maas("node-005")
        if reason == "check":
            self.assertFailed(stack.check(), "node-005")
        more = {"annotations": {"role": "web"}} if reason == "annotations" else {}
        self.update(stack, group(count=SIZE + 1, **more), converge=reason == "converge")
        self.assertEqual({*NAMES, "node-025", "node-026"} - {"node-005"}, self.members(stack))

    def test_another_maas_at_the_same_address_is_not_taken_for_a_sound_one(self):
        stack = self.create(group(count=SIZE))
        for name in NAMES:
            self.delete_from_maas(name)
        self.assertFailed(stack.update(group(count=SIZE + 1), insist=True), "shows none")
        self.assertAllFree()

    def test_a_running_machine_that_heat_has_forgotten_takes_the_new_place(self):
        stack = self.create(group(count=SIZE))
        mark = self.simulator.machine("node-001")["agent_name"]
        self.by_hand("node-026", "deploy", agent_name=mark)
        self.heat.advance(25)
        self.assertLess(self.update(stack, group(count=SIZE + 1)), SIZE)
        self.assertEqual((["node-025"], 1), (self.hosts("Ready"), max(self.column("installs"))))
