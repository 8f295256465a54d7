"""A machine that MAAS would not deploy again is not wiped."""

import dataclasses
import hashlib

import ddt
import testtools

from heat_plugins.core.errors import PluginError
from heat_plugins.deployment.plan import deployable
from heat_plugins.deployment.plan.observation import Catalog
from heat_plugins.maas.api.images import Image
from heat_plugins.maas.api.models import Machine
from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, group

MACHINE = {"machine": "node-001", "on_change": "REDEPLOY"}
SERIES = ("ubuntu/noble", "rhel/8", "rhel/9", "windows/win2016")
CATALOG = Catalog(
    [
        Image(name, architecture, "generic", runs_in_memory=name == "ubuntu/noble")
        for name in SERIES
        for architecture in ("amd64", "arm64")
    ]
)


def linked(subnet=SUBNET, **more):
    return [{"name": "eth0", "links": [{"mode": "STATIC", "subnet": subnet, **more}]}]


def disk(*mounts, fstype="ext4", kind="physical"):
    filesystems = ({"fstype": fstype, "mount_point": mount} for mount in mounts)
    return {"type": kind, "partitions": [{"filesystem": it} for it in filesystems]}


BCACHE = disk(None, fstype="bcache-backing"), disk("/", kind="virtual")
ARM = {"architecture": "arm64/generic"}


@ddt.ddt
class Layouts(testtools.TestCase):
    @ddt.data(
        ("ubuntu/noble", [disk("/")], {}, None),
        ("ubuntu/noble", [disk("/srv")], {}, "no file system is mounted at /"),
        ("windows/win2016", [disk()], {}, None),
        ("windows/win2016", [disk()], {"boot_disk": None}, "no boot disk"),
        ("ubuntu/noble", [], {}, None),
        ("windows/win2016", [], {}, "MAAS knows no disk"),
        ("ubuntu/noble", BCACHE, {"bcaches": [{}]}, "/ is on bcache"),
        ("ubuntu/noble", [*BCACHE, disk("/boot")], {"bcaches": [{}]}, None),
        ("ubuntu/noble", BCACHE, {"bcaches": [{}], "raids": [{}]}, None),
        ("ubuntu/noble", [disk("/")], ARM | {"bios_boot_method": "pxe"}, "/boot of its own"),
        ("ubuntu/noble", [disk("/")], ARM | {"bios_boot_method": "uefi"}, None),
        ("ubuntu/noble", [disk("/"), disk(None, fstype="vmfs6")], {}, "support vmfs6"),
        ("ubuntu/noble", [disk("/", fstype="zfsroot")], {}, None),
        ("rhel/9", [disk("/", fstype="zfsroot")], {}, "support zfsroot"),
        ("rhel/9", [*BCACHE, disk("/boot")], {"bcaches": [{}]}, "support bcache"),
        ("rhel/8", [disk("/", fstype="btrfs")], {}, "support btrfs"),
        ("rhel/9", [disk("/", fstype="btrfs")], {}, None),
    )
    @ddt.unpack
    def test_each_of_maass_rules(self, series, disks, more, refusal):
        record = {"system_id": "a", "hostname": "a", "status": 6, "status_name": "Deployed"}
        record |= {"architecture": "amd64/generic", "osystem": "ubuntu", "boot_disk": {"id": 1}}
        machine = Machine.parse(record | {"blockdevice_set": disks} | more)
        deployable.prove(machine, series, CATALOG, ephemeral=True)
        if refusal is None:
            deployable.prove(machine, series, CATALOG, ephemeral=False)
            return
        error = self.assertRaises(
            PluginError, deployable.prove, machine, series, CATALOG, ephemeral=False
        )
        self.assertIn(refusal, str(error))

    def test_only_another_system_needs_the_commissioning_image(self):
        machine = Machine(system_id="a", hostname="a", status=6, status_name="", **ARM)
        catalog = dataclasses.replace(CATALOG, commissioning_series="ubuntu/jammy")
        deployable.prove(machine, "noble", catalog, ephemeral=False)
        error = self.assertRaises(
            PluginError, deployable.prove, machine, "rhel/9", catalog, ephemeral=False
        )
        self.assertIn("has no ubuntu/jammy", str(error))


@ddt.ddt
class BeforeTheWipe(FleetTestCase):
    def assertSpared(self, stack, template, phrase):
        self.assertIn(phrase, stack.plan(template).refusal)
        self.assertFailed(stack.update(template, insist=True), phrase)
        self.assertEqual(0, sum(self.column("releases")))

    def node(self):
        return self.maas.world.fleet.by_hostname["node-001"]

    def test_a_machine_without_a_root_file_system_can_only_go_on_in_memory(self):
        self.by_hand("node-001", "set_storage_layout", storage_layout="blank")
        stack = self.create(deployment(ephemeral=True, **MACHINE))
        self.assertSpared(stack, deployment(**MACHINE), "no file system is mounted at /")
        self.assertComplete(stack.update(deployment(ephemeral=True, user_data="b", **MACHINE)))

    def test_one_whose_file_systems_are_hidden_since_it_was_marked_broken_is_reinstalled(self):
        stack = self.create(deployment(**MACHINE))
        self.by_hand("node-001", "mark_broken")
        self.by_hand("node-001", "mark_fixed")
        record = self.simulator.call("GET", f"machines/{self.node().system_id}/")
        self.assertFalse(Machine.parse(record).layout.has_root)
        self.assertComplete(stack.update(deployment(user_data="b", **MACHINE)))
        self.assertEqual(2, self.column("installs")[0])

    def test_one_that_was_enlisted_as_deployed_has_never_been_commissioned(self):
        form = {"hostname": "old", "deployed": "true", "architecture": "amd64/generic"}
        form |= {"mac_addresses": "52:54:00:aa:aa:aa", "power_type": "manual"}
        self.simulator.call("POST", "machines/", form)
        options = {"machines": ["old"], "if_exists": "TAKE_OVER", "on_change": "REDEPLOY"}
        stack = self.create(group(**options))
        phrase = "it has not passed commissioning"
        self.assertRefused(phrase, stack.signal, "box", {"action": "reinstall", "all": True})
        self.assertSpared(stack, group(user_data="b", **options), phrase)

    def test_only_the_last_commissioning_counts(self):
        stack = self.create(deployment(**MACHINE))
        last = self.node().current_set("Commissioning")
        failed = dataclasses.replace(last.results[0], name="retired", status="Failed")
        self.node().script_sets.insert(0, dataclasses.replace(last, id=999, results=[failed]))
        changed = deployment(user_data="b", **MACHINE)
        self.assertIsNone(stack.plan(changed).refusal)
        last.results[0].status = "Failed"
        self.assertSpared(stack, changed, "it has not passed commissioning")

    def test_one_whose_only_link_came_from_interfaces_keeps_them(self):
        for interface in self.node().interfaces:
            path = f"nodes/{self.node().system_id}/interfaces/{interface.id}/?op=unlink_subnet"
            for link in [it for it in interface.links if it.mode != "link_up"]:
                self.simulator.call("POST", path, {"id": link.id})
        stack = self.create(deployment(interfaces=linked(), **MACHINE))
        self.assertSpared(stack, deployment(**MACHINE), "would have no link to install over")

    def test_it_must_share_an_ip_version_with_a_rack_controller(self):
        self.simulator.call("POST", "subnets/", {"cidr": "2001:db8::/64"})
        stack = self.create(deployment(**MACHINE))
        changed = deployment(interfaces=linked(subnet="2001:db8::/64"), **MACHINE)
        self.assertSpared(stack, changed, "only IPv6, which no rack controller has")

    @ddt.data("is in use", "is in a dynamic range")
    def test_a_new_static_address_must_be_free(self, phrase):
        def template(address):
            named = [{"machine": "node-001", "vars": {"ip": address}}]
            return group(machines=named, interfaces=linked(ip_address="%ip%"), on_change="REDEPLOY")

        self.deploy_by_hand("node-002")
        stack = self.create(template("192.0.2.50"))
        address = {
            "is in use": self.simulator.machine("node-002")["addresses"][0],
            "is in a dynamic range": self.simulator.call("GET", "ipranges/")[0]["start_ip"],
        }[phrase]
        self.assertFailed(stack.update(template(address), insist=True), phrase)
        self.assertEqual(0, sum(self.column("releases")))
        self.assertComplete(stack.update(template("192.0.2.51")))

    def test_another_system_is_installed_from_the_commissioning_image(self):
        upload = {"name": "rhel/9", "architecture": "amd64/generic", "filetype": "tgz", "size": 4}
        self.simulator.call(
            "POST", "boot-resources/", upload | {"sha256": hashlib.sha256(b"root").hexdigest()}
        )
        stack = self.create(deployment(**MACHINE))
        self.maas.world.config["commissioning_distro_series"] = "focal"
        changed = deployment(distro_series="rhel/9", **MACHINE)
        self.assertSpared(stack, changed, "has no ubuntu/focal")
