"""Sizes and the ``storage`` property, without a machine."""

import contextlib

import ddt
import hypothesis
import testtools
from hypothesis import strategies as st

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.storage import sizes, spec

quick = hypothesis.settings(derandomize=True, deadline=None, database=None, max_examples=150)
UNITS = {"M": 10**6, "G": 10**9, "T": 10**12, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
ROOT = {"device": "sda", "mount": "/"}


@ddt.ddt
class Sizes(testtools.TestCase):
    @ddt.data(
        ("50G", 50 * 10**9),
        ("50GiB", 50 * 2**30),
        ("1.5T", 1500 * 10**9),
        ("4.1G", 4_100_000_000),
        (" 512 mb ", 512 * 10**6),
        ("4096KiB", 2**22),
        ("10000000000", 10**10),
    )
    @ddt.unpack
    def test_is_read_exactly(self, text, expected):
        self.assertEqual(expected, sizes.parse(text))

    @ddt.data(
        "", "G", "-5G", "0G", "50", "1,5G", "1e9", "50%", "٥٠G", "5G\n5G", "5iB", "1001P", "nan"
    )
    def test_is_refused(self, text):
        self.assertIn(repr(text), str(self.assertRaises(ValueError, sizes.parse, text)))

    @quick
    @hypothesis.given(
        st.integers(500, 10**7),
        st.sampled_from(sorted(UNITS)),
        st.sampled_from(["", " "]),
        st.sampled_from(["", "B"]),
        st.sampled_from([str, str.lower, str.upper]),
    )
    def test_every_spelling_gives_the_same_bytes(self, hundredths, unit, space, suffix, case):
        text = case(f"{hundredths // 100}.{hundredths % 100:02}{space}{unit}{suffix}")
        self.assertEqual(hundredths * UNITS[unit] // 100, sizes.parse(text))

    @quick
    @hypothesis.given(st.text() | st.text("0123456789. kKMGTPiB\nİ", max_size=12))
    def test_any_text_is_a_size_within_limits_or_is_quoted_in_the_refusal(self, text):
        try:
            self.assertTrue(sizes.ALIGNMENT <= sizes.parse(text) <= sizes.LARGEST)
        except ValueError as error:
            self.assertIn(repr(text), str(error))

    @quick
    @hypothesis.given(st.integers(5 * 10**6, 10**18 - 10**15))
    def test_what_is_spelt_reads_back(self, size):
        self.assertAlmostEqual(1, sizes.parse(sizes.spell(size)) / size, delta=0.001)


def partition(name, disk="sdb", **more):
    return {"name": name, "disk": disk} | more


def raid(members, name="md0", level="1", **more):
    return {"name": name, "level": level, "members": members} | more


def group(name, member, *volumes):
    return {"name": name, "members": [member], "volumes": [{"name": v} for v in volumes]}


NAMES = st.sampled_from(["a", "b", "c", "sda", "sdb", "a-b"])


@ddt.ddt
class Values(testtools.TestCase):
    @ddt.data(
        ({"filesystems": []}, None),
        ({"boot_disk": "sda", "filesystems": []}, "storage: nothing is mounted at /"),
        ({"layout": "flat"}, "storage.filesystems[0].mount: something else is mounted at /"),
        ({"root_size": "5G"}, "storage.root_size: needs layout flat or lvm"),
        ({"partitions": [None]}, "storage.partitions[0]: is empty"),
        ({"partitions": [partition("../p")]}, "storage.partitions[0].name"),
        ({"partitions": [partition("p", size="big")]}, "storage.partitions[0].size"),
        ({"partitions": [partition("p"), partition("q")]}, "only the last partition of sdb"),
        ({"partitions": [partition("p"), partition("p", "sdc")]}, "p is defined twice"),
        ({"partitions": [partition("p"), partition("q", "p")]}, "p is a partition"),
        ({"partitions": [partition("p", "sda")]}, "sda is already used by partition p"),
        ({"raids": [raid(["sdb", "sdc"], level="5")]}, "members: needs at least 3"),
        ({"raids": [raid(["sdb", "sdb"])]}, "sdb is already used by RAID md0"),
        ({"raids": [raid(["sdb", "sdc"], level="0", spares=["sdd"])]}, "spares"),
        ({"raids": [raid(["sdb", "md0"])]}, "is built on itself"),
        ({"volume_groups": [group("vg", "sdb", "a", "b")]}, "only the last volume of vg"),
        ({"volume_groups": [group("vg", "sdb"), group("up", "vg")]}, "vg is a volume group"),
        ({"volume_groups": [group("x", "sdb", "sda"), group("y", "sdc", "sda")]}, "x-sda or y-sda"),
        ({"filesystems": [ROOT, {"device": "sdb", "mount": "//"}]}, "mounted at /"),
        ({"filesystems": [ROOT, {"device": "sdb", "mount": "srv"}]}, "absolute path"),
        ({"filesystems": [ROOT, {"device": "sdb", "mount": "/a\n/b"}]}, "control character"),
        ({"filesystems": [ROOT, {"device": "sdb", "type": "swap", "mount": "/s"}]}, "swap has no"),
        ({"filesystems": [ROOT, {"mount": "/srv"}]}, "filesystems[1].device"),
    )
    @ddt.unpack
    def test_what_cannot_work_is_refused_with_its_place(self, given, cause):
        given = {"filesystems": [ROOT]} | given
        if cause is None:
            self.assertIsNone(spec.parse(given))
        else:
            self.assertIn(cause, str(self.assertRaises(InvalidProperty, spec.parse, given)))

    def test_the_digest_is_fixed_so_that_an_upgrade_changes_no_machine(self):
        given = {"partitions": [partition("p", size="5G")], "filesystems": [ROOT]}
        self.assertEqual("45c4587f5b30df2e", spec.parse(given).digest)

    def test_the_order_of_partitions_on_a_disk_is_part_of_the_digest(self):
        both = [partition("p", size="5G"), partition("q", size="6G")]
        digests = {
            spec.parse({"layout": "flat", "partitions": each}).digest for each in (both, both[::-1])
        }
        self.assertEqual(2, len(digests))

    @quick
    @hypothesis.given(
        st.lists(st.builds(partition, NAMES, NAMES, size=st.just("5G")), max_size=3),
        st.lists(st.builds(raid, st.lists(NAMES, min_size=2, max_size=2), NAMES), max_size=1),
        st.lists(st.builds(group, NAMES, NAMES, NAMES), max_size=1),
    )
    def test_whatever_is_accepted_can_be_built_in_order(self, partitions, raids, groups):
        given = {
            "layout": "blank",
            "partitions": partitions,
            "raids": raids,
            "volume_groups": groups,
        }
        with contextlib.suppress(InvalidProperty):
            storage = spec.parse(given)
            built = set(storage.disks)
            for device in storage.devices:
                self.assertLessEqual(set(device.on), built)
                built.add(device.name)
