"""A request or an update wipes the machines that it names, each after its own hooks."""

import ddt

from heat_plugins.tests.harness.deployment.agents import cared_for
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, GROUP, deployment, group
from heat_plugins.tests.harness.deployment.cases import CareTestCase
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.stack import hot

APPROVED = {"before_release": {"timeout": 300}}


@ddt.ddt
class Names(CareTestCase):
    def swap_hostnames(self):
        first, second = self.column("system_id")[:2]
        for system_id, name in ((first, "spare"), (second, "node-001"), (first, "node-002")):
            self.simulator.call("PUT", f"machines/{system_id}/", {"hostname": name})
        return second

    @ddt.data("command", "signal", "remove")
    def test_a_name_means_the_machine_that_has_it_now(self, how):
        stack = self.create(group(count=2), name="web")
        meant = self.swap_hostnames()
        if how == "command":
            self.command("members", "reinstall", "web", "node-001")
        elif how == "signal":
            stack.ask("box", "reinstall", "node-001")
        else:
            self.assertComplete(stack.update(group(count=1, remove=["node-001"])))
        self.assertEqual(
            [meant], [m["system_id"] for m in self.simulator.machines() if m["releases"]]
        )

    def test_one_hostname_in_two_regions_is_refused(self):
        west = self.add_maas("west", machines=1, deploy_seconds=1, release_seconds=1).control
        regions = {"a": {"type": DEPLOYMENT}, "b": deployment(region="west")["resources"]["box"]}
        self.create(hot(regions), name="web")
        self.command("members", "reinstall", "web", "node-001", status=1)
        self.assertIn("give --resource", self.stderr)
        self.command("members", "reinstall", "web", "node-001", "--resource", "b")
        self.assertEqual((0, 1), (self.wipes(), west.machine("node-001")["releases"]))

    @ddt.data((1, "node-004", "node-004, which is no member"), (1, "node-001", "does not name it"))
    @ddt.unpack
    def test_an_update_that_names_who_leaves_releases_nobody_else(self, count, name, phrase):
        def template(**properties):
            db = {"type": GROUP, "depends_on": "box", "properties": {"count": 1}}
            return hot(group(**properties)["resources"] | {"db": db})

        stack = self.create(template(count=3))
        self.assertRefused(phrase, stack.update, template(count=count, remove=[name]))

    def test_a_removed_machine_can_come_back_and_the_message_says_how(self):
        stack = self.create(group(count=6), name="web")
        self.assertComplete(stack.update(group(count=5, remove=["node-001"])))
        self.command("members", "readmit", "web", "node-001", status=1)
        self.assertIn("remove still names", self.stderr)
        self.assertFailed(stack.update(group(count=6)), "node-001", "members readmit")
        self.command("members", "readmit", "web", "node-001")
        self.assertComplete(stack.update())
        self.assertEqual(6, len(self.hosts("Deployed")))


@ddt.ddt
class Hooks(CareTestCase):
    def test_mark_unhealthy_does_not_cut_before_release_short(self):
        stack = self.create(deployment(machine="node-001", **APPROVED))
        self.assertFailed(stack.mark_unhealthy("box").update(), "nobody approved within 300 s")
        self.assertEqual(0, self.wipes())

    @ddt.data("power_off", "power_on")
    def test_the_approval_of_a_reboot_that_failed_lets_no_wipe_pass(self, failing):
        stack = self.create(deployment(**APPROVED))
        self.simulator.fault("refuse", op=failing, status=400)
        stack.signal("box", {"action": "reboot", "machines": ["node-001"]})
        self.until_phase(stack, "awaiting approval")
        self.assertEqual("failed", stack.ask("box", "approve", "node-001")["result"])
        self.assertFailed(stack.delete(), "nobody approved")
        self.assertEqual(0, self.wipes())

    def test_a_hook_and_an_erase_that_come_with_a_new_machine_apply_to_the_old(self):
        stack = self.create(cared_for(DEPLOYMENT, machine="node-001"))
        moved = cared_for(DEPLOYMENT, machine="node-002", drain="drain", release={"erase": True})
        self.assertComplete(stack.update(moved))
        self.assertEqual([("node-001", None)], self.agents.of("drain"))
        self.assertEqual(1, self.simulator.machine("node-001")["erasures"])


@ddt.ddt
class OneResource(CareTestCase):
    def test_a_repair_changes_no_resource_that_refers_to_the_group(self):
        template = group(count=2, repair={"after": 0, "steps": ["REPLACE"]})
        addresses = {"list_join": [",", {"get_attr": ["box", "hostnames"]}]}
        template["resources"]["server"] = probe(value=addresses)
        stack = self.create(template | {"outputs": {"names": {"value": addresses}}})
        before = stack["server"], stack.events("server")
        self.by_hand("node-001", "power_off")
        self.assertEqual("complete", stack.ask("box", "repair")["result"])
        self.assertEqual(before, (stack["server"], stack.events("server")))
        self.assertEqual({"names": "node-003,node-002"}, stack.outputs)
        self.assertIn("still used by server", self.said(stack))

    def test_stored_attributes_follow_a_replacement(self):
        name = {"get_attr": ["box", "hostname"]}
        stack = self.create(
            hot(deployment()["resources"] | {"user": probe(value=name)}, {"a": name})
        )
        stack.ask("box", "replace", "node-001")
        self.assertEqual({"a": "node-002"}, stack.outputs)

    @ddt.data("refused", "rolled back", "events pruned")
    def test_repair_goes_on_whatever_came_before(self, before):
        stack = self.create(group(count=2, repair={"after": 0}))
        if before == "events pruned":
            stack.check()
            self.heat.database.rows("DELETE FROM event")
        else:
            refused = group(count=2, user_data="b")
            stack.update(refused, rollback=before == "rolled back", insist=True)
            self.heat.settle()
        self.by_hand("node-001", "power_off")
        self.command("supervise", "--once")
        self.heat.settle()
        self.assertEqual("on", self.simulator.machine("node-001")["power_state"])

    def test_the_supervisor_says_what_holds_a_repair_back(self):
        self.create(group(count=1, repair={}), name="web").suspend()
        self.command("supervise", "--once")
        self.assertRegex(self.stderr, "not repairing box of web: .*is suspended")

    @ddt.data("update", "delete")
    def test_a_request_that_is_overtaken_says_done_only_of_what_it_did(self, overtaking):
        stack = self.create(group(count=3), name="web")
        stop = self.heat.each_tick(
            lambda: (
                self.wipes()
                and (
                    stop(),
                    self.heat.timeline.spawn(lambda: getattr(stack, overtaking)(wait=False)),
                )
            )
        )
        said = self.command("members", "reinstall", "web", "--all", status=1)
        self.assertEqual(overtaking == "update", "node-001: done" in said)
        self.assertIn("node-003: not done", said)
        self.heat.settle()
        self.assertComplete(stack, overtaking.upper())
        self.assertEqual(4, sum(self.column("installs")) + (self.column("installs")[0] == 1))

    def test_a_replacement_that_fails_half_way_is_outstanding(self):
        words = self.present(group(count=3))
        self.command(*words)
        self.simulator.fail("deployment", "node-004")
        said = self.command("members", "replace", "web", "node-001", status=1)
        self.assertEqual("replace node-001: not done\n", said)
        [line] = self.result(*words, "--dry-run")["machines"]
        self.assertEqual(("RELEASE", "node-004"), (line["action"], line["machine"]))
        self.command(*words, "--yes")
        self.assertEqual(3, 6 - len(self.hosts("Ready")))
        self.assertEqual("none", self.result(*words)["action"])
