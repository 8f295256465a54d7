"""Images: copied from Swift, and imported from a boot source."""

import hashlib

from heat_plugins.maas.objects import image_sources
from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.region import RegionTestCase, maas, ref
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep
from heat_plugins.tests.harness.swift import Container, MemorySwift

IMAGES = {"one": b"0123456789" * 25, "two": b"abcdefghij" * 15, "empty": b""}
SHA = {name: hashlib.sha256(content).hexdigest() for name, content in IMAGES.items()}


def image(name="one", **props):
    place = {"container": "images", "object": name}
    return hot({"it": maas("BootResource", name="custom/mine", swift_object=place, **props)})


class BootResourceTest(RegionTestCase):
    def reset(self):
        super().reset()
        self.patch(image_sources, "PIECE", 100)
        self.swift = MemorySwift(self.heat)
        objects = {name: (content, "2026-01-01T00:00:00") for name, content in IMAGES.items()}
        self.swift.containers["images"] = Container(objects=objects)

    def assertImage(self, name):
        [listed] = self.by_hand("GET", "boot-resources/", {"type": "uploaded"})
        sets = self.by_hand("GET", f"boot-resources/{listed['id']}/")["sets"].values()
        files = [(f["sha256"], f["complete"]) for each in sets for f in each["files"].values()]
        self.assertEqual([(SHA[name], True)], files)

    def downloads(self):
        return sum(r.method == "GET" and "swift" in r.url for r in self.heat.network.sent)

    def test_it_is_copied_in_pieces_and_not_again_until_the_object_changes(self):
        stack = self.assertComplete(self.heat.create(image(sha256=SHA["one"].upper())))
        self.assertImage("one")
        self.assertEqual(3, sum("/upload/" in each for each in self.writes()))
        self.assertEqual(1, self.downloads())
        self.simulator.clear_journal()
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(image(), converge=True))
        self.assertEqual(([], 1), (self.writes(), self.downloads()))
        objects = self.swift.containers["images"].objects
        objects["one"] = objects["two"]
        self.assertComplete(stack.update(converge=True))
        self.assertImage("two")
        self.assertEqual(SHA["two"], stack.attribute("it", "sha256"))

    def test_a_wrong_digest_is_named_and_never_costs_the_image_that_maas_has(self):
        stack = self.heat.create(image(sha256=SHA["two"]))
        self.assertFailed(stack, "sha256: does not match the swift_object")
        self.assertComplete(stack.update(image()))
        self.assertFailed(stack.update(image("two", sha256="0" * 64)), f"has {SHA['two']}")
        self.assertImage("one")

    def test_every_file_type_is_read_back_as_it_was_given(self):
        kinds = "tgz tbz txz ddtgz ddtbz ddtxz ddtar ddbz2 ddgz ddxz ddraw"
        for kind in kinds.split():
            stack = self.assertComplete(self.heat.create(image(filetype=kind)))
            self.assertEqual(kind, stack.attribute("it", "filetype"))
            self.assertComplete(stack.delete())

    def test_an_object_that_is_missing_or_empty_is_named(self):
        self.assertFailed(self.heat.create(image("nosuch")), "swift_object: cannot read it", "404")
        self.assertFailed(self.heat.create(image("empty")), "swift_object: is empty")
        self.assertEqual([], self.writes())

    def test_a_piece_whose_reply_is_lost_is_not_appended_twice(self):
        faults.ReplyLost(self.heat, lambda request: "/upload/" in request.url)
        self.assertComplete(self.heat.create(image()))
        self.assertImage("one")

    def test_one_that_exists_is_not_overwritten_unless_it_is_taken_over(self):
        template = image()
        template["resources"]["it"]["deletion_policy"] = "Retain"
        first = self.heat.create(template)
        self.assertFailed(self.heat.create(image(if_exists="TAKE_OVER")), "another Heat resource")
        first.delete()
        self.simulator.clear_journal()
        self.assertFailed(self.heat.create(image("two")), "exists already")
        stack = self.assertComplete(self.heat.create(image("two", if_exists="ADOPT")))
        self.assertComplete(stack.update(image(if_exists="TAKE_OVER")))
        self.assertEqual([], self.writes())
        self.assertComplete(stack.update(image("two", if_exists="TAKE_OVER")))
        self.assertImage("two")
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_no_fault_leaves_a_damaged_or_stray_image(self):
        second = Update(image("two", title="Second"))

        def check(run):
            if run.deleted:
                return self.assertAsFound()
            return self.assertImage("two" if run.operation is second else "one")

        sweep(self, [Create(image()), second, Delete()], check=check, sample=6)


class ImportTest(RegionTestCase):
    def selection(self, **props):
        given = {"release": "focal", "arches": ["amd64"], "wait_for_import": True} | props
        return hot({"it": maas("BootSourceSelection", **given)})

    def test_a_selection_is_complete_once_its_images_are_there(self):
        self.simulator.set_durations(import_seconds=None)
        stack = self.heat.create(self.selection(), wait=False)
        self.heat.advance(60)
        self.assertTrue(stack.in_progress)
        self.simulator.hardware("imported")
        self.assertComplete(stack.wait())
        self.assertIn("ubuntu/focal", [r["name"] for r in self.by_hand("GET", "boot-resources/")])
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(1, self.simulator.counters()["by_op"]["import"])

    def test_an_import_that_never_ends_times_out(self):
        self.simulator.set_durations(import_seconds=None)
        stack = self.heat.create(self.selection(timeout=30))
        self.assertFailed(stack, "timed out waiting for MAAS to import ubuntu/focal for amd64")

    def test_imports_that_bring_nothing_are_given_up_on(self):
        self.simulator.set_durations(import_seconds=None)
        self.heat.each_tick(lambda: self.by_hand("POST", "boot-resources/?op=stop_import"))
        self.assertFailed(self.heat.create(self.selection()), "3 imports ended without")

    def test_a_source_with_someone_elses_selection_stays(self):
        stack = self.create(it=maas("BootSource", url="http://mirror.example.com/"))
        selection = {"os": "ubuntu", "release": "jammy"}
        self.simulator.hardware("indexed")
        self.by_hand("POST", f"boot-sources/{stack['it'].id}/selections/", selection)
        self.assertFailed(stack.delete(), "the selection of ubuntu/jammy")

    def mirror(self, **props):
        source = maas("BootSource", url="http://mirror.example.com/")
        return hot(
            {
                "source": source,
                "it": maas("BootSourceSelection", boot_source=ref("source"), **props),
            }
        )

    def test_a_selection_waits_for_the_index_of_its_new_source(self):
        self.simulator.set_durations(index_seconds=40)
        self.assertComplete(self.heat.create(self.mirror(release="jammy")))
        self.assertHas("selections", "http://mirror.example.com/ ubuntu/jammy")

    def test_a_release_that_is_not_offered_is_named(self):
        stack = self.heat.create(self.mirror(release="nosuch", timeout=20))
        self.assertFailed(stack, "timed out", "offer ubuntu/nosuch")
        self.assertComplete(stack.delete())
        # This source has a selection, so MAAS has its index and there is nothing to wait for.
        self.assertFailed(self.heat.create(self.selection(release="nosuch")), "no available images")

    def test_the_commissioning_image_and_its_source_are_put_back(self):
        [source] = self.by_hand("GET", "boot-sources/")
        taken = {"if_exists": "TAKE_OVER"}
        stack = self.create(
            source=maas("BootSource", url=source["url"], keyring_filename="/etc/k.gpg", **taken),
            it=maas("BootSourceSelection", release="noble", arches=["amd64", "arm64"], **taken),
        )
        self.assertHas("selections", f"{source['url']} ubuntu/noble", arches=["amd64", "arm64"])
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_a_mirrors_selection_of_the_commissioning_release_goes_with_the_mirror(self):
        stack = self.assertComplete(self.heat.create(self.mirror(release="noble")))
        self.assertComplete(stack.delete())
        self.assertAsFound()
