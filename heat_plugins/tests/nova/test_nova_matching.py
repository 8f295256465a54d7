"""Which image and flavor a description means, and what a user is told when none fits."""

import ddt
import hypothesis
import testtools
from hypothesis import strategies

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.nova import matching


def image(name, year=2020, **fields):
    return {"id": name, "name": name, "status": "active", "created_at": f"{year}-01-01"} | fields


def flavor(name, ram, vcpus=1, disk=20, **fields):
    return {"name": name, "ram": ram, "vcpus": vcpus, "disk": disk, **fields}


def newest(images, part, exclude="(deprecated)"):
    return matching.newest_image(images, part, exclude, lambda each: "owner" not in each)["name"]


class Images(testtools.TestCase):
    def test_age_decides_and_then_the_name(self):
        images = [image("os-9", 2020), image("os-2", 2021), image("os-1", 2021)]
        self.assertEqual("os-2", newest(images, "os"))

    def test_kernels_ramdisks_and_nameless_images_are_passed_over(self):
        parts = [image(f"cirros-{kind}", 2021, disk_format=kind) for kind in ("aki", "ari")]
        self.assertEqual("cirros", newest([*parts, image(None, 2021), image("cirros")], "cirros"))

    def test_an_empty_exclusion_skips_nothing(self):
        self.assertEqual("os (deprecated)", newest([image("os (deprecated)")], "os", ""))

    def test_no_match_says_why_each_near_name_was_passed_over(self):
        images = [image(f"windows-{number}") for number in range(20)]
        images += [
            image("Ubuntu 24.04 LTS (Noble Numbat) cloud image"),
            image("ubuntu-a (deprecated)"),
            image("ubuntu-b", status="deactivated"),
            image("ubuntu-c", owner="another"),
        ]
        message = str(self.assertRaises(InvalidProperty, newest, images, "ubuntu"))
        for phrase in ("Noble", "(skipped by image_exclude)", "(deactivated)", "another project's"):
            self.assertIn(phrase, message)
        self.assertEqual(1, message.count("windows"))

    def test_an_empty_glance_is_said_to_be_so(self):
        self.assertIn("none at all", str(self.assertRaises(InvalidProperty, newest, [], "os")))

    @hypothesis.settings(derandomize=True, max_examples=50, deadline=None, database=None)
    @hypothesis.given(strategies.text(min_size=1, max_size=20))
    def test_any_text_is_taken_literally(self, part):
        self.assertEqual(f"<{part}>", newest([image(f"<{part}>")], part, ""))


@ddt.ddt
class Flavors(testtools.TestCase):
    FLAVORS = [
        flavor("c1.large", 8192, vcpus=8),
        flavor("m1.large", 8192, vcpus=4, disk=80),
        flavor("m1.old", 1024, **{"OS-FLV-DISABLED:disabled": True}),
        flavor("m1.small", 2048),
        flavor("m1.diskless", 4096, disk=0),
    ]

    @ddt.data(
        (0, "", {}, "m1.small"),
        (2048, "", {}, "m1.small"),
        (4097, "", {}, "m1.large"),
        (0, "c1", {}, "c1.large"),
        (0, "", {"min_ram": 5000}, "m1.large"),
        (0, "", {"min_disk": 40}, "m1.diskless"),
    )
    @ddt.unpack
    def test_the_smallest_that_will_do_wins(self, ram, part, needs, name):
        self.assertEqual(name, matching.smallest_flavor(self.FLAVORS, ram, part, needs)["name"])

    @ddt.data(
        (9000, "", {}, "flavor_ram: no flavor has 9000 MiB of RAM; the nearest are 'c1.large' (81"),
        (0, "smal1", {}, "has 'smal1' in its name; the nearest are 'm1.small' (2048 MiB, 20 GiB)"),
        (0, "c1", {"name": "big", "min_disk": 40}, "40 GiB of disk, which image 'big' needs"),
    )
    @ddt.unpack
    def test_no_match_lists_the_nearest(self, ram, part, needs, phrase):
        choose = matching.smallest_flavor
        error = self.assertRaises(InvalidProperty, choose, self.FLAVORS, ram, part, needs)
        self.assertIn(phrase, str(error))
