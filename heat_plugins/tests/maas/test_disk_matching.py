"""Disks that ``storage`` chooses by their kind, and those that it keeps."""

import ddt

from heat_plugins.tests.harness.hardware import HardwareTestCase, alone, machine

G, T = 10**9, 10**12
#: The data disks come first, so MAAS itself would boot from one of them.
DISKS = [
    {"size": 4_000_787_030_016, "rotational": True, "model": "Big 4TB", "serial": "data 1"},
    {"size": 4_000_787_030_016, "rotational": True, "model": "Big 4TB", "serial": "data]2"},
    {"size": 960 * G, "rotational": False, "model": "Fast 960"},
    {"size": 480 * G, "rotational": False, "model": "Fast 480"},
    {"size": 480 * G, "rotational": False, "model": "Fast 480"},
]
SYSTEM = {"max_size": "1T", "rotational": False}
OSD = {"name": "osd", "match": {"min_size": "2T"}, "keep": True}
MIRROR = {
    "disks": [{"name": "os1", "match": SYSTEM}, {"name": "os2", "match": SYSTEM}, OSD],
    "raids": [{"name": "md0", "level": 1, "members": ["os1", "os2"]}],
    "filesystems": [{"device": "md0", "mount": "/"}],
}


def flat(*disks, **more):
    return {"layout": "flat", "disks": list(disks), **more}


@ddt.ddt
class Disks(HardwareTestCase):
    def setUp(self):
        super().setUp()
        self.simulator.set_inventory(disks=DISKS)

    def disks(self):
        return {each["name"]: each for each in self.record("n1")["physicalblockdevice_set"]}

    def boot_disk(self):
        return self.record("n1")["boot_disk"]["name"]

    def test_a_mirror_takes_the_smallest_disks_and_the_kept_ones_leave_the_record(self):
        stack = self.create(machine(storage=MIRROR, description="Rack 7"))
        used = {name: bool(each["partitions"]) for name, each in self.disks().items()}
        self.assertEqual({"sdc": False, "sdd": True, "sde": True}, used)
        self.assertEqual("sdd", self.boot_disk())
        self.assertComplete(stack.check())
        self.writes()
        self.assertComplete(stack.update(alone(machine(storage=MIRROR, description="Rack 8"))))
        self.assertEqual(["PUT"], self.writes())
        self.assertIn(
            "Rack 8 [heat-keep osd=data%201 osd=data%5D2] [heat:", self.record("n1")["description"]
        )

    @ddt.data(
        ({}, "sdd"),
        ({"min_size": "500G"}, "sdc"),
        ({"rotational": True, "max_size": "4T"}, "sda"),
        ({"model": "fast 9*"}, "sdc"),
        ({"serial": "N1-SDE"}, "sde"),
    )
    @ddt.unpack
    def test_a_layout_goes_on_the_disk_that_fits(self, match, expected):
        stack = self.create(machine(storage=flat({"name": "sdb", "match": match, "tags": ["os"]})))
        self.assertEqual(expected, self.boot_disk())
        self.assertEqual([expected], [n for n, it in self.disks().items() if it["partitions"]])
        self.assertIn("os", self.disks()[expected]["tags"])
        self.assertComplete(stack.check())

    @ddt.data(
        (flat(OSD), ["sdc", "sdd", "sde"]),
        (flat({"name": "sda", "keep": True}), ["sdb", "sdc", "sdd", "sde"]),
        (flat(OSD | {"match": {"min_size": "9T"}}), ["sda", "sdb", "sdc", "sdd", "sde"]),
        (flat({"name": "os", "match": SYSTEM}, OSD | {"match": {}}), ["sdd"]),
        (flat(OSD, filesystems=[{"device": "sda", "mount": "/srv"}]), ["sda", "sdc", "sdd", "sde"]),
    )
    @ddt.unpack
    def test_every_remaining_disk_that_fits_is_kept(self, storage, left):
        self.assertComplete(self.create(machine(storage=storage)).check())
        self.assertEqual(left, sorted(self.disks()))

    def test_no_match_lists_the_disks_and_changes_nothing(self):
        storage = flat(OSD, {"name": "os", "match": {"min_size": "1.5T"}})
        self.assertFailed(
            self.heat.create(alone(machine(storage=storage))),
            "is left that fits os",
            "sda (4.001T, rotational, Big 4TB, data 1, taken)",
            "sdc (960G, solid-state, Fast 960, n1-sdc)",
        )
        self.assertEqual(5, len(self.disks()))

    def test_a_disk_that_a_commissioning_brings_back_is_kept_again_and_never_picked(self):
        stack = self.create(machine(storage=MIRROR))
        self.by_hand("n1", "commission")
        self.heat.advance(10)
        self.assertFailed(stack.check(), "the kept disk sda is in MAAS's record")
        greedy = flat({"name": "os", "match": {"rotational": True}}, OSD)
        self.assertFailed(stack.update(alone(machine(storage=greedy)), insist=True), "fits os")
        self.assertComplete(stack.update(alone(machine(storage=MIRROR))))
        self.assertEqual(["sdc", "sdd", "sde"], sorted(self.disks()))

    def test_disks_stay_kept_until_storage_keeps_none(self):
        stack = self.create(machine(storage=flat(OSD)))
        self.assertComplete(stack.update(alone(machine(storage=flat(OSD | {"name": "data"})))))
        self.assertIn("[heat-keep osd=", self.record("n1")["description"])
        self.assertComplete(stack.update(alone(machine(storage={"layout": "flat"}))))
        self.assertNotIn("heat-keep", self.record("n1")["description"])
        self.assertComplete(stack.check())

    def test_a_check_notices_that_the_list_was_edited_away(self):
        stack = self.create(machine(storage=flat(OSD)))
        self.edit("n1", description=self.record("n1")["description"].rpartition(" ")[2])
        self.assertFailed(stack.check(), "has lost the list of its kept disks")

    def test_nothing_is_kept_where_disks_cannot_be_told_apart(self):
        self.simulator.set_inventory(disks=[{"size": 100 * G, "serial": ""}, 4 * T])
        self.assertFailed(self.heat.create(alone(machine(storage=flat(OSD)))), "no serial number")

    @ddt.data(
        (flat({"name": "a"}), "needs match, keep or tags"),
        (flat(OSD, OSD), "osd is defined twice"),
        (flat(OSD, boot_disk="osd"), "osd is kept, so nothing else"),
        (flat(OSD, filesystems=[{"device": "osd"}]), "osd is kept, so nothing else"),
        (flat(OSD | {"tags": ["x"]}), "cannot have any"),
        (flat(OSD | {"match": {"min_size": "2T", "max_size": "1T"}}), "is more than max_size"),
        (flat(OSD | {"match": {"min_size": 2}}), "a number without a unit is bytes"),
    )
    @ddt.unpack
    def test_a_mistake_is_refused_at_validation(self, storage, phrase):
        self.assertRefused(phrase, self.heat.create, alone(machine(storage=storage)))
        self.assertEqual([], self.hostnames())
