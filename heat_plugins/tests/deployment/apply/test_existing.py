"""Machines that were deployed before the stack: if_exists, external_id, abandon and adopt."""

import json

import ddt

from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, group, op


def old(**properties):
    return deployment(**{"machine": "old", "user_data": "theirs", **properties})


@ddt.ddt
class IfExists(FleetTestCase):
    machines = 1

    def setUp(self):
        super().setUp()
        self.simulator.add_machines(hostname="old", status="Deployed", owner="admin")
        self.installs = self.simulator.machine("old")["installs"]

    def assertNotReinstalled(self):
        machine = self.simulator.machine("old")
        self.assertEqual(("Deployed", self.installs), (machine["status"], machine["installs"]))

    def test_adopt_never_writes(self):
        stack = self.create(old(if_exists="ADOPT", annotations={"a": "b"}, distro_series="jammy"))
        self.assertEqual(
            self.simulator.machine("old")["addresses"][0], stack.attribute("box", "first_address")
        )
        for action in (stack.suspend, stack.resume, lambda: stack.update(converge=True)):
            self.assertComplete(action())
        self.assertFailed(stack.check(), "distro_series is 'noble', not 'jammy'", "annotation a")
        self.assertFailed(
            stack.update(old(if_exists="ADOPT", user_data="x", on_change="REDEPLOY"), insist=True),
            "TAKE_OVER",
        )
        self.assertFailed(
            stack.mark_unhealthy("box").update(old(if_exists="ADOPT"), insist=True),
            "never reinstalled",
        )
        self.assertComplete(stack.delete())
        self.assertEqual(0, self.simulator.counters()["writes"])

    @ddt.data([{"name": "eth0", "links": [{"subnet": SUBNET}]}], [])
    def test_a_check_compares_the_interfaces_which_can_then_be_corrected(self, corrected):
        link = {"subnet": SUBNET, "mode": "STATIC", "ip_address": "192.0.2.77"}
        stale = [{"name": "eth0", "links": [link]}, {"name": "eth9"}]
        stack = self.create(old(if_exists="ADOPT", interfaces=stale))
        self.assertFailed(stack.check(), "eth0 lacks the link STATIC 192.0.2.77", "eth9 is missing")
        self.assertComplete(stack.update(old(if_exists="ADOPT", interfaces=corrected)))
        self.assertComplete(stack.check())
        self.assertEqual(0, self.simulator.counters()["writes"])

    @ddt.data({"on_change": "IGNORE"}, {"ignore_changes": ["distro_series", "interfaces"]})
    def test_a_check_passes_over_what_is_meant_for_later_installs(self, ignoring):
        options = {"if_exists": "ADOPT", "distro_series": "jammy", **ignoring}
        stack = self.create(old(**options))
        self.assertComplete(
            stack.update(old(interfaces=[{"name": "eth1", "mtu": 9000}], **options))
        )
        self.assertComplete(stack.check())

    def test_an_ignored_change_of_something_else_hides_no_interface(self):
        options = {"if_exists": "TAKE_OVER", "on_change": "IGNORE"}
        options["interfaces"] = [{"name": "eth1", "mtu": 9000}]
        stack = self.create(old(**options))
        self.assertComplete(stack.update(old(user_data="later", **options)))
        self.assertFailed(stack.check(), "interface eth1 has mtu")

    def test_an_adopted_machine_that_was_released_is_not_installed(self):
        stack = self.create(old(if_exists="ADOPT"))
        self.release_by_hand("old")
        self.assertFailed(stack.update(converge=True), "ADOPT never installs")

    def test_take_over_can_follow_adopt_and_then_reinstall_and_release(self):
        stack = self.create(old(if_exists="ADOPT"))
        self.assertComplete(stack.update(old(if_exists="TAKE_OVER", on_change="REDEPLOY")))
        self.assertNotReinstalled()
        self.assertEqual(stack.id, self.simulator.machine("old")["annotations"]["heat-stack"])
        self.assertComplete(
            stack.update(old(if_exists="TAKE_OVER", on_change="REDEPLOY", user_data="ours"))
        )
        self.assertEqual("ours", self.simulator.machine("old")["user_data"])
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_take_over_takes_the_user_data_that_comes_with_it_as_installed(self):
        stack = self.create(deployment(machine="old", if_exists="ADOPT"))
        self.assertComplete(stack.update(old(if_exists="TAKE_OVER", on_change="REDEPLOY")))
        self.assertComplete(stack.update(converge=True))
        self.assertNotReinstalled()

    def test_going_back_to_adopt_lets_go(self):
        stack = self.create(old(if_exists="TAKE_OVER"))
        self.assertComplete(stack.update(old(if_exists="ADOPT")))
        self.assertComplete(stack.delete())
        self.assertNotReinstalled()
        self.assertEqual({}, self.simulator.machine("old")["annotations"])

    def test_take_over_with_another_image_is_refused_unmarked(self):
        stack = self.heat.create(old(if_exists="TAKE_OVER", distro_series="jammy"))
        self.assertFailed(stack, "distro_series")
        self.assertComplete(stack.delete())
        self.assertEqual(0, self.simulator.counters()["writes"])

    def test_another_maas_users_machine_cannot_be_marked(self):
        self.simulator.add_machines(hostname="hers", status="Deployed", owner="user")
        stack = self.heat.create(deployment(machine="hers", if_exists="TAKE_OVER"))
        self.assertFailed(stack, "only its owner, user")
        self.assertComplete(stack.delete())
        self.assertIn("hers", self.hosts("Deployed"))

    @ddt.data("ADOPT", "TAKE_OVER")
    def test_another_resources_machine_is_refused(self, mode):
        holder = self.create(deployment(machine="node-001"))
        stack = self.heat.create(deployment(machine="node-001", if_exists=mode))
        self.assertFailed(stack, holder.id)
        stack.delete()
        self.assertComplete(holder.check())

    def test_another_heats_machine_is_refused(self):
        mark = f"heat:{'1' * 36}:{'2' * 36}"
        self.by_hand("old", "set_workload_annotations", **{"heat-mark": mark, "heat-endpoint": "x"})
        self.assertFailed(self.heat.create(old(if_exists="TAKE_OVER")), "belongs to")

    def test_a_retained_machine_can_be_taken_over(self):
        self.create(deployment({"deletion_policy": "Retain"}, machine="node-001")).delete()
        stack = self.create(deployment(machine="node-001", if_exists="TAKE_OVER"))
        self.assertComplete(stack.delete())
        self.assertEqual((["node-001"], 1), (self.hosts("Ready"), self.column("installs")[0]))

    def test_take_over_does_not_take_back_what_was_lost(self):
        stack = self.create(old(if_exists="TAKE_OVER"))
        self.release_by_hand("old")
        self.deploy_by_hand("old")
        self.assertFailed(stack.update(converge=True), "no longer ours")
        self.assertComplete(stack.delete())
        self.assertEqual(["old"], self.hosts("Deployed"))

    def test_a_take_over_cut_short_leaves_no_mark_after_delete(self):
        faults.DeathAfter(self.heat, op("set_workload_annotations"))
        self.assertComplete(self.heat.create(old(if_exists="TAKE_OVER")).delete())
        self.assertNotReinstalled()
        self.assertEqual({}, self.simulator.machine("old")["annotations"])

    def test_a_group_adopts_what_is_deployed_and_owns_what_it_installs(self):
        stack = self.create(group(machines=["old", "node-001"], if_exists="ADOPT"))
        self.assertEqual(["old", "node-001"], stack.attribute("box", "hostnames"))
        self.assertComplete(stack.delete())
        self.assertEqual((["old"], ["node-001"]), (self.hosts("Deployed"), self.hosts("Ready")))

    def test_an_external_deployment_is_only_read(self):
        machine = self.simulator.machine("old")
        stack = self.heat.create(deployment({"external_id": machine["system_id"]}))
        self.assertComplete(stack)
        self.assertEqual(machine["addresses"][0], stack.attribute("box", "first_address"))
        for action in (stack.check, stack.suspend, stack.resume, stack.delete):
            self.assertComplete(action())
        self.assertEqual(0, self.simulator.counters()["writes"])
        self.assertRefused("no machine 'x'", self.heat.create, deployment({"external_id": "x"}))
        self.assertRefused("no external_id", self.heat.create, group({"external_id": "x"}))


class AbandonAndAdopt(FleetTestCase):
    def test_a_group_moves_to_a_new_stack_without_a_reinstall(self):
        template = group(count=2, user_data="%index%")
        data = self.create(template).abandon()
        stack = self.assertComplete(self.heat.create(template, adopt=data), "ADOPT")
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(["node-001", "node-002"], sorted(stack.attribute("box", "hostnames")))
        self.assertFailed(self.heat.create(template, adopt=data), stack.id)
        self.assertComplete(stack.delete())
        self.assertEqual([1, 1, 0], self.column("installs"))
        self.assertAllFree()

    def test_a_living_stack_cannot_be_adopted_and_the_failure_releases_nothing(self):
        holder = self.create(deployment())
        data = holder.call("export_stack")
        stack = self.assertFailed(self.heat.create(deployment(), adopt=data), holder.id)
        self.assertFailed(stack.update(), "adoption failed")
        self.assertComplete(stack.delete())
        self.assertComplete(holder.check())

    def test_forged_data_cannot_claim_a_machine_that_no_stack_deployed(self):
        stack = self.create(deployment())
        ours, data = stack["box"].id, stack.abandon()
        self.deploy_by_hand("node-002")
        forged = json.loads(
            json.dumps(data).replace(ours, self.simulator.machine("node-002")["system_id"])
        )
        stack = self.heat.create(deployment(), adopt=forged, rollback=True)
        self.heat.settle()
        stack.delete()
        self.assertEqual([0, 0, 0], self.column("releases"))
