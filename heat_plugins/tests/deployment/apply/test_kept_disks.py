"""Reinstalls of machines that have kept disks, and ``release.when``."""

import ddt

from heat_plugins.tests.harness.deployment.base import GROUP, FleetTestCase, group
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.rack import RackTestCase, rack
from heat_plugins.tests.harness.sweep import Create, Update, sweep

KEEP = {"layout": "flat", "disks": [{"name": "osd", "match": {"rotational": True}, "keep": True}]}
FINAL = {"erase": True, "when": "FINAL"}


def tier(version, storage=KEEP, **properties):
    given = {
        "machines": {"get_attr": ["rack", "system_ids"]},
        "user_data": f"#!/bin/sh\necho {version}\n",
        "on_change": "REDEPLOY",
    }
    beside = {"ceph": {"type": GROUP, "properties": given | properties}}
    return rack(1, 2, storage=storage, beside=beside)


def reasons(plan):
    return [", ".join(line["reasons"]) for line in plan.machines if line["wipes"]]


@ddt.ddt
class KeptDisks(RackTestCase):
    def start(self, template):
        return self.assertComplete(self.heat.create(template))

    def cleared(self, disk):
        return [each["disks_cleared"][disk] for each in self.simulator.machines()]

    def erase_always(self):
        setting = {"name": "enable_disk_erasing_on_release", "value": "true"}
        self.simulator.call("POST", "maas/?op=set_config", setting)

    def assertSpared(self, stack, template, phrase):
        self.assertIn(phrase, stack.plan(template).refusal)
        self.assertFailed(stack.update(template, insist=True), phrase)
        self.assertEqual(([0, 0], {0}), (self.cleared("sdb"), {*self.counts("releases").values()}))

    def test_a_roll_and_a_request_clear_no_kept_disk(self):
        stack = self.start(tier(1, release=FINAL))
        for said in reasons(stack.plan(tier(2, release=FINAL))) or [""]:
            self.assertIn("its kept disk is not written", said)
        self.assertComplete(stack.update(tier(2, release=FINAL)))
        stack.ask("ceph", "reinstall", "n1")
        self.assertEqual(([3, 2], [0, 0]), (self.cleared("sda"), self.cleared("sdb")))
        self.assertComplete(stack.check())

    def test_without_keep_a_roll_clears_every_disk(self):
        stack = self.start(tier(1, {"layout": "flat"}))
        self.assertComplete(stack.update(tier(2, {"layout": "flat"})))
        self.assertEqual([2, 2], self.cleared("sdb"))

    @ddt.data({"erase": True}, {"quick_erase": True, "when": "ALWAYS"})
    def test_an_erase_before_the_reinstall_is_refused(self, release):
        stack = self.start(tier(1, release=release))
        self.assertSpared(stack, tier(2, release=release), "set release.when to FINAL")
        self.assertComplete(stack.update(tier(2, release=FINAL)))
        self.assertEqual([0, 0], self.cleared("sdb"))

    def test_a_maas_that_erases_at_every_release_is_refused(self):
        stack = self.start(tier(1, release=FINAL))
        self.erase_always()
        self.assertSpared(stack, tier(2, release=FINAL), "enable_disk_erasing_on_release is on")

    def test_a_disk_that_is_back_in_the_record_is_refused(self):
        stack = self.start(tier(1))
        self.simulator.hardware("hardware-synced", "n2")
        self.assertSpared(stack, tier(2), "would clear its kept disks n2-sdb")

    def test_hardware_sync_is_refused(self):
        self.assertSpared(self.start(tier(1)), tier(1, enable_hw_sync=True), "enable_hw_sync")

    @ddt.data("sync", "erase")
    def test_the_proof_is_repeated_at_each_members_turn(self, change):
        stack = self.start(tier(1))
        self.simulator.set_durations(deploy_seconds=600)
        stack.update(tier(2), wait=False)
        self.heat.advance(120)
        if change == "sync":
            self.simulator.hardware("hardware-synced", "n2")
        else:
            self.erase_always()
        self.assertFailed(stack.wait(), "kept disks")
        self.assertEqual({"n1": 1, "n2": 0}, self.counts("releases"))
        self.assertEqual([0, 0], self.cleared("sdb"))

    def test_another_stack_does_not_install_over_a_disk_that_is_back(self):
        self.up(1, storage=KEEP)
        self.by_hand("n1", "commission")
        self.heat.advance(10)
        self.assertFailed(self.heat.create(group(count=1)), "would clear its kept disks")
        self.assertEqual([0], self.cleared("sdb"))

    def test_a_failed_reinstall_is_tried_again_on_the_machine_that_has_the_data(self):
        def counted(version):
            text = f"#!/bin/sh\n#{version}"
            return group(count=1, user_data=text, on_change="REDEPLOY", release=FINAL, attempts=2)

        self.up(1, 2, storage=KEEP)
        stack = self.start(counted(1))
        [member] = stack.attribute("box", "hostnames")
        self.simulator.fail("deployment", member)
        self.assertComplete(stack.update(counted(2)))
        self.assertEqual(
            ([member], [0, 0]), (stack.attribute("box", "hostnames"), self.cleared("sdb"))
        )

    def test_leaving_between_two_installs_counts_as_a_wipe(self):
        self.up(1, storage=KEEP)
        stack = self.start(box(1, FINAL))
        stack.update(box(2, FINAL), wait=False)
        self.heat.run_until(lambda: self.counts("releases")["n1"], 60)
        self.simulator.hardware("bmc-fails", "n1")
        self.assertFailed(stack.wait())
        self.assertEqual([1], self.cleared("sda"))
        self.assertEqual(1, stack.plan_delete().wipes)

    def test_the_plan_says_that_leaving_erases_them(self):
        stack = self.start(tier(1, release=FINAL))
        smaller = tier(1, release=FINAL, remove=["n2"])
        [said] = reasons(stack.plan(smaller))
        self.assertIn("its disks are erased, the kept ones too", said)
        self.assertComplete(stack.update(smaller))
        self.assertEqual([0, 1], self.cleared("sdb"))

    def share(self, pool="default"):
        self.heat.configure("maas", project_pools=[f"{MEMBER.project_id}:{pool}"])

    @ddt.data("default", "another")
    def test_the_plan_says_when_a_shared_pool_erases_them(self, shared):
        self.share(shared)
        stack, erases = self.start(tier(1)), shared == "default"
        for said in reasons(stack.plan(tier(2))) or [""]:
            self.assertIn("its kept disk is not written", said)
        words = "its disks are erased, the kept ones too"
        self.assertEqual(2 * erases, sum(words in it for it in reasons(stack.plan_delete())))
        [said] = reasons(stack.plan(tier(1, remove=["n2"])))
        self.assertEqual(erases, words in said)
        self.assertComplete(stack.update(tier(1, remove=["n2"])))
        self.assertEqual([0, erases], self.cleared("sdb"))

    def test_the_plan_of_a_shrink_or_a_delete_says_that_maas_erases_them(self):
        stack = self.start(tier(1))
        self.erase_always()
        said = reasons(stack.plan(tier(1, remove=["n2"]))) + reasons(stack.plan_delete())
        self.assertEqual(3, sum("the kept ones too, as MAAS has" in it for it in said))

    def test_no_fault_in_a_reinstall_clears_a_kept_disk(self):
        """The machine is in a shared pool, so any release that is taken for its last one erases."""

        def set_up():
            self.share()
            self.assertComplete(self.heat.create(rack(1, storage=KEEP), name="rack"))

        def check(run):
            machine = self.simulator.machine("n1")
            if run.deleted:
                self.assertEqual(("Ready", 1), (machine["status"], machine["erasures"]))
                return
            installs = 1 + isinstance(run.operation, Update)
            self.assertEqual(("Deployed", 0), (machine["status"], machine["erasures"]))
            self.assertEqual({"sda": installs, "sdb": 0}, machine["disks_cleared"])

        operations = [Create(box(1, FINAL)), Update(box(2, FINAL))]
        sweep(self, operations, set_up=set_up, check=check, sample=6, only=2)


def box(version, release):
    return group(count=1, user_data=f"#!/bin/sh\n#{version}", on_change="REDEPLOY", release=release)


@ddt.ddt
class When(FleetTestCase):
    machines = 1

    @ddt.data(({"erase": True}, 1), (FINAL, 0), ({}, 0))
    @ddt.unpack
    def test_the_plan_says_whether_a_reinstall_erases(self, release, erasures):
        stack = self.create(box(1, release))
        [said] = reasons(stack.plan(box(2, release)))
        self.assertEqual(bool(erasures), "its disks are erased" in said)
        self.assertComplete(stack.update(box(2, release)))
        self.assertEqual([erasures], self.column("erasures"))
        self.assertComplete(stack.delete())
        self.assertEqual([erasures + bool(release)], self.column("erasures"))

    @ddt.data(1, 3, 6, 9, 12, 15, 20, 30)
    def test_a_delete_in_the_middle_of_a_reinstall_still_erases(self, seconds):
        self.simulator.set_durations(release_seconds=8)
        stack = self.create(box(1, FINAL))
        stack.update(box(2, FINAL), wait=False)
        self.heat.advance(seconds)
        self.assertComplete(stack.delete())
        self.assertAllFree()
        self.assertEqual([1], self.column("erasures"))
