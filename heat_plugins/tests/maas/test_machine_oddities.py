"""Where MAAS refuses, or does more than was asked, for a machine and its disks."""

import ddt

from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.base import deployment
from heat_plugins.tests.harness.hardware import (
    PASSWORD,
    POWER,
    HardwareTestCase,
    alone,
    existing,
    machine,
)

ROOT_ON_MIRROR = {
    "raids": [{"name": "md0", "level": 1, "members": ["sda", "sdb"]}],
    "filesystems": [{"device": "md0", "mount": "/"}],
}


def root_on_group(*members, **storage):
    group = {"name": "vg", "members": list(members), "volumes": [{"name": "root"}]}
    return {"volume_groups": [group], "filesystems": [{"device": "root", "mount": "/"}], **storage}


@ddt.ddt
class BootDiskTest(HardwareTestCase):
    @ddt.data([ROOT_ON_MIRROR], [root_on_group("sda")], [root_on_group("sda", "sdb")])
    @ddt.unpack
    def test_the_partitions_that_maas_adds_for_the_boot_disk_are_no_drift(self, storage):
        stack = self.create(machine(storage=storage))
        self.assertComplete(stack.check())
        self.writes()
        self.assertComplete(stack.update(converge=True))
        self.assertEqual([], self.writes())
        self.by_hand("n1", "set_storage_layout", storage_layout="flat")
        self.assertFailed(stack.check())

    def test_the_boot_disk_moves_to_a_disk_that_the_old_layout_uses(self):
        stack = self.create(machine(storage=root_on_group("sdb")))
        self.assertComplete(
            stack.update(alone(machine(storage={"layout": "flat", "boot_disk": "sdb"})))
        )
        self.assertEqual("sdb", self.record("n1")["boot_disk"]["name"])


class FailedTestingTest(HardwareTestCase):
    def failed(self, times=1):
        self.simulator.fail("testing", times=times)
        stack = self.assertFailed(self.heat.create(alone(machine())), "Failed testing")
        self.writes()
        return stack

    def test_an_update_runs_the_tests_again_once_even_if_the_reply_is_lost(self):
        stack = self.failed(times=2)
        faults.ReplyLost(self.heat, lambda request: "op=test" in request.url)
        self.assertFailed(stack.update(), "Failed testing")
        self.assertEqual(["test"], self.writes())
        self.assertComplete(stack.update())
        self.assertEqual(["test"], self.writes())
        self.assertEqual("Ready", self.simulator.machine("n1")["status"])

    def test_a_template_that_now_asks_for_no_tests_gets_a_ready_machine(self):
        stack = self.failed()
        self.assertComplete(stack.update(alone(machine(commissioning={"testing_scripts": []}))))
        self.assertEqual("Ready", self.simulator.machine("n1")["status"])

    def test_one_that_is_marked_unhealthy_is_tested_and_then_commissioned(self):
        stack = self.failed()
        stack.mark_unhealthy("it")
        self.assertComplete(stack.update())
        self.assertEqual(["test", "commission"], self.writes())


class DifferenceTest(HardwareTestCase):
    def test_a_check_names_how_an_adopted_machine_differs(self):
        self.add()
        self.simulator.call("POST", "zones/", {"name": "east"})
        stack = self.create(existing("ADOPT", zone="east", storage={"layout": "lvm"}))
        self.assertFailed(stack.check())
        self.assertIn("zone is 'default', not 'east'; / is not as layout lvm", stack["it"].reason)
        self.assertComplete(stack.update(alone(existing("ADOPT", storage={"layout": "flat"}))))
        self.assertComplete(stack.check())
        self.assertEqual([], self.writes())

    def test_the_machine_that_has_the_same_bmc_is_named(self):
        self.create(machine())
        second = {"hostname": "n2", "pxe_mac": "52:54:00:aa:00:02"}
        stack = self.assertFailed(
            self.heat.create(alone(machine(**second))), "power_parameters: n1"
        )
        own = POWER | {"power_address": "203.0.113.2"}
        self.assertComplete(stack.update(alone(machine(**second, power_parameters=own))))
        stack.update(alone(machine(**second)), insist=True)
        self.assertFailed(stack, "n1", "the same BMC settings")
        self.assertNotIn(PASSWORD, stack.reason + self.heat.log)


@ddt.ddt
class DeployedTest(HardwareTestCase):
    maas_options = {"machines": 1, "version": "3.4"}

    def test_user_data_outlasts_suspend_and_resume(self):
        stack = self.assertComplete(self.heat.create(deployment(user_data="#cloud-config\n")))
        self.assertComplete(stack.suspend())
        self.assertComplete(stack.resume())
        self.assertEqual("#cloud-config\n", self.simulator.machine("node-001")["user_data"])
        self.by_hand("node-001", "power_on")
        self.assertIsNone(self.simulator.machine("node-001")["user_data"])

    @ddt.data("secure_erase", "quick_erase")
    def test_a_kind_of_erase_erases_on_maas_3_4(self, kind):
        self.assertComplete(self.heat.create(deployment(release={kind: True})).delete())
        node = self.simulator.machine("node-001")
        self.assertEqual((1, True), (node["erasures"], node["last_release"][kind]))

    def test_accept_ra_is_set_for_an_install_and_put_back(self):
        bond = {"name": "bond0", "type": "bond", "parents": ["eth1"], "accept_ra": False}
        nic = {"name": "eth0", "accept_ra": True, "links": [{"subnet": "192.0.2.0/24"}]}
        stack = self.assertComplete(self.heat.create(deployment(interfaces=[nic, bond])))
        found = [self.nic(name, "node-001")["params"]["accept-ra"] for name in ("eth0", "bond0")]
        self.assertEqual([True, False], found)
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertNotIn("accept-ra", self.nic("eth0", "node-001")["params"])


class DiskTagTest(HardwareTestCase):
    def tagged(self, *tags, disk="sdb"):
        return machine(storage={"layout": "flat", "disks": [{"name": disk, "tags": list(tags)}]})

    def sdb(self):
        return next(each for each in self.record("n1")["blockdevice_set"] if each["name"] == "sdb")

    def test_they_change_without_a_new_layout_and_those_of_maas_stay(self):
        stack = self.create(self.tagged("osd"))
        own = set(self.sdb()["tags"]) - {"osd"}
        self.assertTrue(own)
        self.writes()
        self.assertComplete(stack.update(alone(self.tagged("journal"))))
        self.assertEqual(["add_tag", "remove_tag"], self.writes())
        self.assertEqual(own | {"journal"}, set(self.sdb()["tags"]))
        path = f"nodes/{stack['it'].id}/blockdevices/{self.sdb()['id']}/?op=remove_tag"
        self.simulator.call("POST", path, {"tag": "journal"})
        self.assertFailed(stack.check())
        self.assertIn("disk sdb lacks the tag journal", stack["it"].reason)

    def test_a_machine_that_is_handed_back_is_not_faulted_for_a_tag_of_ours(self):
        def using(if_exists, *tags):
            return existing(if_exists, storage=self.tagged(*tags)["properties"]["storage"])

        self.add()
        stack = self.create(using("TAKE_OVER", "osd", "journal"))
        self.assertComplete(stack.update(alone(using("ADOPT", "osd"))))
        self.assertComplete(stack.check())

    def test_a_bad_tag_an_unknown_disk_and_a_machine_in_use_are_named(self):
        self.assertRefused("storage.disks[0].tags", self.heat.create, alone(self.tagged("a,b")))
        stack = self.assertFailed(self.heat.create(alone(self.tagged("a", disk="sdz"))), "'sdz'")
        self.assertComplete(stack.update(alone(self.tagged("a"))))
        self.deploy("n1")
        self.assertFailed(stack.update(alone(self.tagged("b"))), "storage.disks", "is Deployed")
