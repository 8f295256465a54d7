"""The ``storage`` property of OS::MAAS::Machine."""

import ddt

from heat_plugins.tests.harness.hardware import HardwareTestCase, alone, existing, machine

MIRROR = {
    "boot_disk": "sda",
    "partitions": [
        {"name": "a1", "disk": "sda", "size": "90G", "bootable": True},
        {"name": "b1", "disk": "sdb", "size": "90G"},
        {"name": "b2", "disk": "sdb", "size": "8GiB"},
        {"name": "b3", "disk": "sdb"},
    ],
    "raids": [{"name": "md0", "level": 1, "members": ["a1", "b1"]}],
    "volume_groups": [
        {
            "name": "vg0",
            "members": ["md0"],
            "volumes": [{"name": "root", "size": "40G"}, {"name": "var"}],
        }
    ],
    "filesystems": [
        {"device": "root", "mount": "/"},
        {
            "device": "vg0-var",
            "type": "xfs",
            "mount": "/var/",
            "options": "noatime",
            "label": "var",
        },
        {"device": "b2", "type": "swap"},
        {"device": "b3"},
        {"type": "tmpfs", "mount": "/scratch", "options": "size=1G"},
    ],
}
DATA_DISK = {"layout": "flat", "filesystems": [{"device": "sdb", "type": "xfs", "mount": "/srv"}]}


@ddt.ddt
class Storage(HardwareTestCase):
    def mounts(self, hostname="n1"):
        """Each mount point's block device, filesystem and size in G."""
        return {
            filesystem["mount_point"]: (
                device["name"],
                filesystem["fstype"],
                round(each["size"] / 1e9),
            )
            for device in self.record(hostname)["blockdevice_set"]
            for each in (device, *device["partitions"])
            if (filesystem := each["filesystem"]) and filesystem["mount_point"]
        }

    @ddt.data(
        ({"layout": "lvm", "root_size": "50G"}, {"/": ("vgroot-lvroot", "ext4", 50)}),
        (
            {"layout": "lvm", "vg_name": "vg", "lv_name": "os", "lv_size": "20G"},
            {"/": ("vg-os", "ext4", 20)},
        ),
        (
            {"layout": "flat", "root_size": "20G", "boot_size": "1G"},
            {"/": ("sda", "ext4", 20), "/boot": ("sda", "ext4", 1)},
        ),
        ({"layout": "flat", "root_device": "sdb"}, {"/": ("sdb", "ext4", 500)}),
        ({"layout": "flat", "boot_disk": "n1-sdb"}, {"/": ("sdb", "ext4", 500)}),
        ({"layout": "blank"}, {}),
        (DATA_DISK, {"/": ("sda", "ext4", 100), "/srv": ("sdb", "xfs", 500)}),
        (
            MIRROR,
            {
                "/": ("vg0-root", "ext4", 40),
                "/var": ("vg0-var", "xfs", 50),
                "none": ("sdb", "swap", 9),
            },
        ),
    )
    @ddt.unpack
    def test_is_laid_out_once(self, storage, expected):
        stack = self.create(machine(storage=storage))
        self.assertEqual(expected, self.mounts())
        self.writes()
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(converge=True))
        self.assertEqual([], self.writes())

    def test_arrays_stack_and_take_spares(self):
        self.simulator.set_inventory(disks=[10**11] * 5)
        storage = {
            "raids": [
                {"name": "top", "level": "raid-0", "members": ["md0", "sde"]},
                {"name": "md0", "level": 1, "members": ["sdb", "sdc"], "spares": ["sdd"]},
            ],
            "partitions": [{"name": "os", "disk": "sda"}],
            "filesystems": [{"device": "os", "mount": "/"}, {"device": "top", "mount": "/srv"}],
        }
        stack = self.assertComplete(self.create(machine(storage=storage)).check())
        md0 = next(
            each
            for each in self.simulator.call("GET", f"nodes/{stack['it'].id}/raids/")
            if each["name"] == "md0"
        )
        self.assertEqual(["sdd"], [each["name"] for each in md0["spare_devices"]])
        self.assertEqual("top", self.mounts()["/srv"][0])

    def test_a_change_waits_for_the_machine_to_be_free(self):
        stack = self.create(machine(storage=MIRROR))
        self.deploy("n1")
        self.writes()
        self.assertFailed(
            stack.update(alone(machine(storage=DATA_DISK)), insist=True), "storage", "is Deployed"
        )
        self.assertEqual([], self.writes())
        self.assertComplete(stack.update(alone(machine(storage=MIRROR, description="x"))))
        self.by_hand("n1", "release")
        self.heat.advance(10)
        self.assertComplete(stack.update(alone(machine(storage=DATA_DISK))))
        self.assertEqual({"/", "/srv"}, set(self.mounts()))
        self.assertEqual([], self.record("n1")["raids"])

    def test_another_spelling_of_the_same_layout_is_no_change(self):
        stack = self.create(machine(storage={"layout": "lvm", "root_size": "50G"}))
        self.deploy("n1")
        same = {"root_size": "50000 mb", "layout": "lvm", "raids": []}
        self.assertComplete(stack.update(alone(machine(storage=same))))

    def test_leaving_it_out_keeps_what_is_there(self):
        stack = self.create(machine(storage=DATA_DISK))
        self.assertComplete(stack.update(alone(machine())))
        self.assertIn("/srv", self.mounts())

    def test_drift_fails_check_and_is_mended(self):
        stack = self.create(machine(storage=MIRROR))
        laid_out = self.mounts()
        self.by_hand("n1", "set_storage_layout", storage_layout="flat")
        self.assertFailed(stack.check(), "partition a1 is 99.99G, not 90G", "RAID md0 is missing")
        self.assertComplete(stack.update())
        self.assertEqual(laid_out, self.mounts())

    def test_is_laid_out_again_after_a_new_commissioning(self):
        stack = self.create(machine(storage={"layout": "flat", "boot_size": "1G"}))
        self.assertComplete(stack.mark_unhealthy("it").update())
        self.assertIn("/boot", self.mounts())

    @ddt.data(
        (
            {"layout": "flat", "root_device": "sdz"},
            "has no disk 'sdz'; it has sda (100G), sdb (500G)",
        ),
        ({"layout": "flat", "boot_disk": "../1?op=format"}, "has no disk"),
        (DATA_DISK | {"boot_disk": "sdb"}, "layout flat takes sdb"),
        (
            {"layout": "blank", "partitions": [{"name": "p", "disk": "sda", "size": "2T"}]},
            "2T do not fit sda",
        ),
    )
    @ddt.unpack
    def test_what_cannot_fit_is_found_before_anything_is_cleared(self, storage, cause):
        self.add()
        self.assertFailed(self.heat.create(alone(existing("TAKE_OVER", storage=storage))), cause)
        self.assertEqual([], self.writes())

    def test_a_refusal_names_the_entry(self):
        storage = {"layout": "flat", "filesystems": [{"device": "sdb", "type": "nosuch"}]}
        self.assertFailed(
            self.heat.create(alone(machine(storage=storage))),
            "storage.filesystems[0] of n1",
            "nosuch",
        )

    def test_needs_a_commissioned_machine(self):
        template = alone(machine(commission=False, storage={"layout": "lvm"}))
        self.assertFailed(self.heat.create(template), "needs a commissioned machine", "is New")

    def test_take_over_of_a_deployed_machine_with_other_storage_is_refused(self):
        self.add(status="Deployed")
        stack = self.heat.create(alone(existing("TAKE_OVER", storage={"layout": "lvm"})))
        self.assertFailed(stack, "cannot change while", "not as layout lvm")
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def test_nothing_is_formatted_once_someone_has_taken_the_machine(self):
        def take(request, send):
            reply = send()
            if "op=set_storage_layout" in request.url:
                self.by_hand("n1", "allocate", user="user")
            return reply

        self.heat.network.intercept(take)
        self.assertFailed(self.heat.create(alone(machine(storage=DATA_DISK))), "was taken")
        self.assertNotIn("format", self.writes())
