"""The region example, and images from Swift and Glance, through Heat's real API."""

import hashlib
import random
from pathlib import Path

import psutil

from heat_plugins.sandbox.services.glance import Glance
from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.tests.functional import base

EXAMPLE = Path(__file__).parents[3] / "examples/region.yaml"
MACHINE = {"pxe_mac": "52-54-00-AA-00-01", "bmc_address": "192.0.2.101", "bmc_password": "secret"}


def image(**source):
    resource = {"type": "OS::MAAS::BootResource", "properties": {"name": "custom/mine", **source}}
    return {
        "heat_template_version": "2021-04-16",
        "resources": {"image": resource},
        "outputs": {"sha256": {"value": {"get_attr": ["image", "sha256"]}}},
    }


class RegionExampleTest(base.FunctionalTest):
    services = ("maas",)

    def test_it_creates_updates_and_deletes_and_maas_is_as_it_was(self):
        found = self.simulator.snapshot()
        stack = self.create_stack(EXAMPLE.read_text(), parameters=MACHINE)
        self.assertEqual("db.lab.example.com", stack.outputs()["name"])
        self.assertIn("198.51.100.10", stack.outputs()["addresses"])
        machine = self.simulator.snapshot()["machines"]["db-01"]
        self.assertEqual("Deployed", machine["status_name"])
        parents = {each["name"]: each["parents"] for each in machine["interface_set"]}
        self.assertEqual((["eth0", "eth1"], ["bond0"]), (parents["bond0"], parents["bond0.42"]))

        edited = EXAMPLE.read_text().replace("hall-a", "hall-b").replace(".250}", ".240}")
        stack.update(edited, parameters=MACHINE | {"name_servers": "192.0.2.54,192.0.2.55"})
        now = self.simulator.snapshot()
        self.assertEqual("192.0.2.54 192.0.2.55", now["config"]["upstream_dns"])
        self.assertIn("198.51.100.200 198.51.100.240", now["ipranges"])
        truth = self.simulator.machine("db-01")
        self.assertEqual(("hall-b", 1), (truth["zone"], truth["installs"]))

        self.simulator.clear_journal()
        stack.check()
        stack.update(converge=True)
        self.assertEqual(0, self.simulator.counters()["writes"])

        stack.delete()
        self.assertEqual(found, self.simulator.snapshot())


class ImageCase(base.FunctionalTest):
    def assertCopied(self, stack, content):
        """MAAS calls a file complete only if its bytes have the announced digest."""
        [listed] = self.simulator.call("GET", "boot-resources/", {"type": "uploaded"})
        sets = self.simulator.call("GET", f"boot-resources/{listed['id']}/")["sets"].values()
        files = [(f["sha256"], f["complete"]) for each in sets for f in each["files"].values()]
        digest = hashlib.sha256(content).hexdigest()
        self.assertEqual([(digest, True)], files)
        self.assertEqual(digest, stack.outputs()["sha256"])


class SwiftImageTest(ImageCase):
    services = ("maas", "swift")

    def test_an_object_is_streamed_in_bounded_memory(self):
        found, swift = self.simulator.snapshot(), self.admin.swift
        place = {"container": "образы", "object": "a b/root?.tgz"}
        swift.put_container(place["container"])
        self.addCleanup(swift.delete_container, place["container"])
        swift.put_object(*place.values(), b"small")
        self.addCleanup(swift.delete_object, *place.values())
        stack = self.create_stack(image(swift_object=place))
        self.assertCopied(stack, b"small")

        content = random.Random(0).randbytes(2**20) * 200 + b"end"
        swift.put_object(*place.values(), content)
        engine = psutil.Process(int((self.sandbox.get(Heat).process.pid_file).read_text()))
        before, sizes = engine.memory_info().rss, []
        stack.update(converge=True, wait=False)
        self.wait_for(
            lambda: sizes.append(engine.memory_info().rss) or stack.status == "UPDATE_COMPLETE",
            "the copy",
        )
        self.assertCopied(stack, content)
        self.assertLess(max(sizes) - before, len(content) / 2)
        stack.delete()
        self.assertEqual(found, self.simulator.snapshot())

        missing = self.create_stack(image(swift_object=place | {"object": "nosuch"}), wait=False)
        self.assertIn("swift_object: cannot read it", missing.wait(fails=True))


class GlanceImageTest(ImageCase):
    services = ("maas", "glance")

    def test_an_image_is_copied_by_name_or_id(self):
        found, content = self.simulator.snapshot(), random.Random(0).randbytes(9 * 2**20)
        with self.sandbox.get(Glance).as_admin() as glance:
            formats = {"disk_format": "raw", "container_format": "bare", "visibility": "public"}
            made = glance.post("/v2/images", json={"name": "for MAAS", **formats}).json()
            try:
                stack = self.create_stack(image(glance_image="for MAAS"), wait=False)
                self.assertIn("is queued, not active", stack.wait(fails=True))
                headers = {"Content-Type": "application/octet-stream"}
                glance.put(made["file"], data=content, headers=headers)
                stack.update(image(glance_image=made["id"], filetype="ddraw"))
                self.assertCopied(stack, content)
            finally:
                glance.delete(made["self"])
        self.assertIn(
            "glance_image: cannot read", stack.update(image(glance_image="no"), fails=True)
        )
        stack.delete()
        self.assertEqual(found, self.simulator.snapshot())
