"""MAAS's options of an install, custom images, composed VMs, and constraints on a named machine."""

import ddt

from heat_plugins.sandbox.maas.model.region import BootFile, BootResource
from heat_plugins.tests.harness.deployment.base import FleetTestCase, deployment, group

KEY = "ABCDE-12345-FGHIJ-67890-KLMNO"


@ddt.ddt
class Options(FleetTestCase):
    def record(self, name="node-001"):
        return self.simulator.call("GET", f"machines/{self.simulator.machine(name)['system_id']}/")

    def add_image(self, name, **more):
        with self.maas.present() as world:
            image = BootResource(999, name, "amd64/generic", "generic", True, **more)
            image.sets["1"] = [BootFile(999, "root-tgz", "root-tgz", "0" * 64, 1, 1)]
            world.boot_resources.append(image)

    @ddt.data("enable_hw_sync", "enable_kernel_crash_dump")
    def test_an_option_reaches_maas_and_only_a_reinstall_changes_it(self, name):
        self.simulator.reset()
        self.simulator.add_machines(cpu_count=8, memory=8192)
        stack = self.create(deployment(**{name: True}))
        self.assertIs(True, self.record()[name])
        self.assertFailed(
            stack.update(deployment(**{name: False}), insist=True), f"changing {name} needs"
        )
        self.assertComplete(stack.update(deployment(on_change="REDEPLOY", **{name: False})))
        self.assertIs(False, self.record()[name])

    @ddt.data({}, {"machine": "node-001"})
    def test_bridges_are_there_after_each_install_and_gone_after_the_release(self, named):
        def bridges():
            return [it["name"] for it in self.record()["interface_set"] if it["type"] == "bridge"]

        properties = {"bridge_all": True, "on_change": "REDEPLOY", **named}
        stack = self.create(deployment(**properties))
        self.assertEqual(["br-eth0"], bridges())
        self.assertComplete(stack.update(deployment(user_data="b", **properties)))
        self.assertEqual(["br-eth0"], bridges())
        self.assertEqual(self.record()["ip_addresses"], [stack.attribute("box", "first_address")])
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual([], bridges())

    def test_a_license_key_reaches_maas_and_no_event_or_log(self):
        self.add_image("windows/win2022")
        stack = self.create(deployment(distro_series="windows/win2022", license_key=KEY))
        self.assertEqual(KEY, self.simulator.machine("node-001")["license_key"])
        self.assertNotIn(KEY, str(stack.events_in_full()))
        self.assertNotIn(KEY, self.heat.log + str(stack["box"].data))

    @ddt.data(
        ({"license_key": KEY}, "license_key"),
        ({"enable_hw_sync": True, "distro_series": "windows/win2022"}, "enable_hw_sync"),
    )
    @ddt.unpack
    def test_an_option_that_the_image_cannot_take_is_refused_before_the_wipe(self, change, name):
        self.add_image("windows/win2022")
        stack = self.create(deployment())
        stack.update(deployment(on_change="REDEPLOY", **change), insist=True)
        self.assertFailed(stack, f"{name}: MAAS does not take it")
        self.assertEqual(0, sum(self.column("releases")))

    @ddt.data(
        ({"license_key": "ABCDE-12345"}, "license_key: must be five groups"),
        ({"bridge_all": True, "interfaces": [{"name": "eth0"}]}, "bridge_all: with interfaces"),
    )
    @ddt.unpack
    def test_a_mistake_is_refused_at_validation(self, properties, phrase):
        self.assertRefused(phrase, self.heat.create, deployment(**properties))

    def test_a_custom_image_takes_the_kernels_of_its_base(self):
        self.add_image("hardened", base_image="ubuntu/noble")
        image = {"distro_series": "custom/hardened"}
        stack = self.create(deployment(hwe_kernel="hwe-24.04", **image))
        self.assertEqual("hwe-24.04", self.record()["hwe_kernel"])
        stack.update(deployment(hwe_kernel="hwe-22.04", on_change="REDEPLOY", **image), insist=True)
        self.assertFailed(stack, "MAAS has no kernel 'hwe-22.04'")

    def test_a_named_machine_must_meet_the_constraints(self):
        self.create(deployment(machine="node-002", constraints={"memory": 2048}))
        stack = self.heat.create(deployment(machine="node-001", constraints={"cpu_count": 999}))
        self.assertFailed(stack, "node-001", "may not match the constraints")
        self.assertEqual(["node-002"], self.hosts("Deployed"))

    @ddt.data(1, 3)
    def test_a_roll_gets_another_vm_for_each_that_maas_deletes(self, width):
        self.simulator.reset(deploy_seconds=5, release_seconds=7)
        self.simulator.add_vm_host()
        fleet = {"count": 4, "on_change": "REDEPLOY", "max_in_flight": width}
        stack = self.create(group(user_data="a", **fleet))
        self.assertComplete(stack.update(group(user_data="b", **fleet)))
        self.assertEqual(["b"] * 4, self.column("user_data"))
        self.assertComplete(stack.delete())
        self.assertEqual([], self.simulator.machines())

    def test_putting_the_interfaces_back_erases_no_second_time(self):
        bond = [{"name": "bond0", "type": "bond", "parents": ["eth1"], "accept_ra": False}]
        stack = self.create(deployment(interfaces=bond, release={"erase": True}))
        self.assertComplete(stack.delete())
        self.assertEqual((2, 1), (sum(self.column("releases")), sum(self.column("erasures"))))
