"""The region example, and images from Swift and Glance, through Heat's real API."""

import hashlib
import random
import uuid
from pathlib import Path

import psutil
import yaml

from heat_plugins.sandbox.services.glance import Glance
from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.tests.functional import base
from heat_plugins.tests.functional.region import boot_subnet

EXAMPLE = Path(__file__).parents[3] / "examples/region.yaml"
MACHINE = {"pxe_mac": "52-54-00-AA-00-01", "bmc_address": "192.0.2.101", "bmc_password": "secret"}
IMAGE = "heat-plugins-test"


def image(**source):
    resource = {
        "type": "OS::MAAS::BootResource",
        "properties": {"name": f"custom/{IMAGE}", **source},
    }
    return {
        "heat_template_version": "2021-04-16",
        "resources": {"image": resource},
        "outputs": {"sha256": {"value": {"get_attr": ["image", "sha256"]}}},
    }


class RegionExampleTest(base.FunctionalTest):
    services = ("maas",)

    @base.needs_simulator("to be a server that is not enlisted yet")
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

    def test_its_names_and_networks_fit_beside_what_maas_has(self):
        [machine] = self.region.reserve(1)
        boot, network = boot_subnet(machine)["vlan"], self.region.spare_network()
        vlans = self.region.get(f"fabrics/{boot['fabric_id']}/vlans/")
        vid = min(set(range(42, 4095)) - {vlan["vid"] for vlan in vlans})
        text = EXAMPLE.read_text().replace("198.51.100", str(network[0]).removesuffix(".0"))
        template = yaml.safe_load(text) | {"heat_template_version": "2021-04-16", "outputs": {}}
        name, example = f"test-{uuid.uuid4().hex[:8]}", template["resources"]
        named = ("domain", "zone", "pool", "console", "space", "storage_vlan")
        for each in named:
            example[each]["properties"]["name"] = name
        example["storage_vlan"]["properties"]["vid"] = vid
        example["alias"]["properties"]["rrdata"] = machine["hostname"]
        # The boot VLAN's MTU and the upstream DNS servers stay, as others' machines rely on them.
        example["dhcp"]["properties"]["relay_vlan"] = str(boot["id"])
        kept = (*named, "storage_subnet", "leases", "dhcp", "alias")
        template["resources"] = {each: example[each] for each in kept}
        found = self.region.snapshot()

        stack = self.create_stack(template, parameters=MACHINE | {"boot_fabric": boot["fabric"]})
        [subnet] = (each for each in self.region.get("subnets/") if each["cidr"] == str(network))
        vlan = subnet["vlan"]
        self.assertEqual(
            (vid, name, boot["id"]), (vlan["vid"], vlan["space"], vlan["relay_vlan"]["id"])
        )
        self.assertIn(f"db.{name}", [each["fqdn"] for each in self.region.get("dnsresources/")])

        example["leases"]["properties"]["end_ip"] = str(network[240])
        stack.update(template)
        ranges = [(each["start_ip"], each["end_ip"]) for each in self.region.get("ipranges/")]
        self.assertIn((str(network[200]), str(network[240])), ranges)
        with self.assertMaasUnchanged():
            stack.check()
            stack.update(converge=True)
        stack.delete()
        self.assertEqual(found, self.region.snapshot())


class ImageCase(base.FunctionalTest):
    def assertCopied(self, stack, content):
        """MAAS calls a file complete only if its bytes have the announced digest."""
        uploaded = self.region.get("boot-resources/", type="uploaded")
        [listed] = (each for each in uploaded if each["name"].removeprefix("custom/") == IMAGE)
        sets = self.region.get(f"boot-resources/{listed['id']}/")["sets"].values()
        files = [(f["sha256"], f["complete"]) for each in sets for f in each["files"].values()]
        digest = hashlib.sha256(content).hexdigest()
        self.assertEqual([(digest, True)], files)
        self.assertEqual(digest, stack.outputs()["sha256"])


class SwiftImageTest(ImageCase):
    services = ("maas", "swift")

    def test_an_object_is_streamed_in_bounded_memory(self):
        found, swift = self.region.snapshot(), self.admin.swift
        place = {"container": "образы", "object": "a b/root?.tgz"}
        swift.put_container(place["container"])
        self.addCleanup(swift.delete_container, place["container"])
        swift.put_object(*place.values(), b"small")
        self.addCleanup(swift.delete_object, *place.values())
        stack = self.create_stack(image(swift_object=place))
        self.assertCopied(stack, b"small")

        content = random.Random(0).randbytes(2**20) * 200 + b"end"
        swift.put_object(*place.values(), content)
        engines = [psutil.Process(pid) for pid in self.sandbox.get(Heat).engine_pids()]

        def memory():
            return sum(each.memory_info().rss for each in engines)

        before, sizes = memory(), []
        stack.update(converge=True, wait=False)
        self.wait_for(
            lambda: sizes.append(memory()) or stack.status == "UPDATE_COMPLETE",
            "the copy",
        )
        self.assertCopied(stack, content)
        self.assertLess(max(sizes) - before, len(content) / 2)
        stack.delete()
        self.assertEqual(found, self.region.snapshot())

        missing = self.create_stack(image(swift_object=place | {"object": "nosuch"}), wait=False)
        self.assertIn("swift_object: cannot read it", missing.wait(fails=True))


class GlanceImageTest(ImageCase):
    services = ("maas", "glance")

    def test_an_image_is_copied_by_name_or_id(self):
        found, content = self.region.snapshot(), random.Random(0).randbytes(9 * 2**20)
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
        self.assertEqual(found, self.region.snapshot())
