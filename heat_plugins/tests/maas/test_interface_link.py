"""OS::MAAS::InterfaceLink."""

import ddt

from heat_plugins.tests.harness.hardware import (
    SUBNET,
    HardwareTestCase,
    alone,
    link,
    machine,
    static,
)
from heat_plugins.tests.harness.stack import hot

V6 = "2001:db8:1::/64"
ELSEWHERE = "198.51.100.0/24"


class LinkTestCase(HardwareTestCase):
    def reset(self):
        super().reset()
        self.system_id = self.add()
        self.add_subnet(V6, gateway_ip="2001:db8:1::1")
        self.add_subnet(ELSEWHERE, fabric="storage", name="san")
        self.before = self.simulator.snapshot()

    def assertUndone(self, stack):
        self.assertComplete(stack.delete())
        self.assertEqual(self.before, self.simulator.snapshot())

    def gateway(self):
        """The interface whose link has been chosen."""
        node = self.record("m1")
        chosen = node["default_gateways"]["ipv4"]["link_id"]
        having = [n["name"] for n in node["interface_set"] for k in n["links"] if k["id"] == chosen]
        return next(iter(having), None)


@ddt.ddt
class Linking(LinkTestCase):
    @ddt.data(
        (link(), [f"auto {SUBNET}"]),
        (static(), ["static 192.0.2.50"]),
        (static("2001:DB8:1:0::5", subnet="2001:db8:1:0::/64"), ["static 2001:db8:1::5"]),
        (link(mode="DHCP", subnet=None), ["dhcp -"]),
        (link(mode="LINK_UP", subnet=V6), [f"link_up {V6}"]),
        (link(mode="LINK_UP", subnet=None), [f"link_up {SUBNET}"]),
        (link(subnet="san"), [f"auto {ELSEWHERE}"]),
    )
    @ddt.unpack
    def test_each_mode_is_made_kept_and_undone(self, resource, expected):
        stack = self.create(resource)
        self.assertEqual(expected, self.links("eth1"))
        self.writes()
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(converge=True))
        self.assertEqual([], self.writes())
        self.assertUndone(stack)

    def test_attributes_show_the_address_that_maas_picked(self):
        stack = self.heat.create(hot({"it": link(mode="STATIC")}, {"all": {"get_attr": ["it"]}}))
        nic = self.nic("eth1")
        expected = {
            "ip_address": nic["links"][0]["ip_address"],
            "mode": "STATIC",
            "subnet": SUBNET,
            "mac_address": nic["mac_address"],
        }
        self.assertEqual(expected, stack.outputs["all"])

    def test_an_auto_link_shows_its_address_once_deployed(self):
        stack = self.create(link())
        self.assertIsNone(stack.attribute("it", "ip_address"))
        self.deploy("m1")
        self.assertIn(
            stack.attribute("it", "ip_address"), self.simulator.machine("m1")["addresses"]
        )

    def test_other_names_for_the_same_things_change_nothing(self):
        stack, nic = self.create(static()), self.nic("eth1")
        self.deploy("m1")
        self.writes()
        for interface in (nic["mac_address"].replace(":", "-").upper(), nic["id"]):
            renamed = static(machine=self.system_id, interface=interface, subnet=1)
            self.assertComplete(stack.update(alone(renamed)))
        self.assertEqual([], self.writes())

    def test_ipv4_and_ipv6_on_one_interface_each_remove_only_their_own(self):
        stack = self.heat.create(hot({"it": static(), "six": link(subnet=V6)}))
        self.assertEqual([f"auto {V6}", "static 192.0.2.50"], self.links("eth1"))
        self.assertComplete(stack.update(alone(static())))
        self.assertEqual(["static 192.0.2.50"], self.links("eth1"))
        self.assertUndone(stack)
        self.assertEqual({"link_subnet", "unlink_subnet"}, set(self.writes()))

    def test_a_bridge_over_a_vlan_keeps_its_other_link(self):
        subnet = self.add_subnet("203.0.113.0/24", vid=10)
        path = f"nodes/{self.system_id}/interfaces/?op=create_"
        params = {"parent": self.nic("eth1")["id"], "vlan": subnet["vlan"]["id"]}
        vlan = self.simulator.call("POST", f"{path}vlan", params)
        self.simulator.call("POST", f"{path}bridge", {"parent": vlan["id"], "name": "br0"})
        self.on_nic("br0", "link_subnet", mode="AUTO", subnet=subnet["id"])
        self.before = self.simulator.snapshot()
        stack = self.create(static("203.0.113.7", interface="br0", subnet=subnet["cidr"]))
        self.assertEqual(["auto 203.0.113.0/24", "static 203.0.113.7"], self.links("br0"))
        self.assertUndone(stack)

    def test_waits_for_a_machine_that_is_being_commissioned(self):
        self.by_hand("m1", "commission")
        self.create(static())
        self.assertEqual(["static 192.0.2.50"], self.links("eth1"))

    def test_follows_a_machine_of_the_same_stack_that_it_names(self):
        stack = self.assertComplete(
            self.heat.create(hot({"it": static(machine="n1"), "node": machine()}))
        )
        self.assertEqual(["static 192.0.2.50"], self.links("eth1", "n1"))
        self.assertUndone(stack)

    def test_a_device_takes_a_static_link(self):
        params = {"hostname": "pdu", "mac_addresses": "52:54:00:dd:00:01"}
        device = self.simulator.call("POST", "devices/", params)["system_id"]
        refused = self.heat.create(alone(link(machine=device, interface="eth0")))
        self.assertFailed(refused, "only STATIC")
        self.before = self.simulator.snapshot()
        stack = self.create(static(machine="pdu", interface="eth0"))
        self.assertEqual(
            ["192.0.2.50"], self.simulator.call("GET", f"devices/{device}/")["ip_addresses"]
        )
        self.assertUndone(stack)

    @ddt.data(
        (link(machine="m9"), "no machine 'm9'"),
        (link(machine="../m1?op=release"), "no machine '../m1?op=release'"),
        (link(interface="eth9"), "m1 has no interface 'eth9'; it has eth0 ("),
        (link(interface="../../x\n"), "has no interface"),
        (link(subnet="10.9.0.0/16"), "no subnet '10.9.0.0/16'"),
        (static(subnet="san"), "192.0.2.50 is outside subnet 198.51.100.0/24"),
        (static("192.0.2.210"), "dynamic range"),
        (static("192.0.2.2"), "192.0.2.2 on eth1 of m1"),
        (static("192.0.2.2", interface="eth0", replace_existing=True), "already in use"),
        (link(subnet="san", default_gateway=True), "has no gateway"),
        (link(subnet="san", interface="eth0"), f"would remove AUTO on {SUBNET}"),
        (link(mode="LINK_UP", interface="eth0"), "set replace_existing"),
        (link(interface="eth0"), f"eth0 of m1 already has the link AUTO on {SUBNET}"),
    )
    @ddt.unpack
    def test_a_failure_names_its_cause_and_leaves_nothing(self, resource, cause):
        stack = self.assertFailed(self.heat.create(alone(resource)), cause)
        self.assertEqual(self.before, self.simulator.snapshot())
        self.assertUndone(stack)

    def test_bad_input_is_refused_at_validation(self):
        for resource, cause in (
            (link(machine=""), "machine"),
            (link(interface=["eth0"]), "interface"),
            (link(subnet=None), "subnet: mode AUTO needs one"),
            (link(mode="static"), "mode"),
            (link(ip_address="192.0.2.5"), "needs mode STATIC"),
            (static("203.0.113.5"), "outside subnet 192.0.2.0/24"),
            (static("192.0.2.5/24"), "not an IP address"),
            (static("١٩٢.0.2.5"), "not an IP address"),
            (link(mode="DHCP", default_gateway=True), "default_gateway"),
        ):
            self.assertRefused(cause, self.heat.create, alone(resource))
        self.assertEqual([], self.simulator.journal())


@ddt.ddt
class WhatWasThere(LinkTestCase):
    @ddt.data(
        (static(), "static 192.0.2.50"),
        (link(), f"auto {SUBNET}"),
        (link(subnet="san"), f"auto {ELSEWHERE}"),
        (link(mode="LINK_UP"), f"link_up {SUBNET}"),
    )
    @ddt.unpack
    def test_replaced_links_come_back_with_their_gateway(self, resource, expected):
        self.on_nic(
            "eth0",
            "link_subnet",
            mode="STATIC",
            subnet=1,
            ip_address="192.0.2.9",
            default_gateway="true",
        )
        self.before = self.simulator.snapshot()
        changed = resource["properties"] | {"interface": "eth0", "replace_existing": True}
        stack = self.create(resource | {"properties": changed})
        self.assertEqual([expected], self.links("eth0"))
        self.assertUndone(stack)

    def test_a_replaced_address_that_has_since_been_taken_does_not_block_delete(self):
        self.on_nic("eth1", "link_subnet", mode="STATIC", subnet=1, ip_address="192.0.2.9")
        stack = self.create(link(replace_existing=True))
        self.on_nic("eth0", "link_subnet", mode="STATIC", subnet=1, ip_address="192.0.2.9")
        self.assertComplete(stack.delete())
        self.assertIn("Could not put back", self.heat.log)

    @ddt.data(None, "eth0")
    def test_the_default_gateway_goes_back(self, earlier):
        if earlier:
            self.on_nic(earlier, "set_default_gateway")
        self.before = self.simulator.snapshot()
        stack = self.create(static(default_gateway=True))
        self.assertEqual("eth1", self.gateway())
        self.assertComplete(stack.update(alone(static())))
        self.assertEqual(earlier, self.gateway())
        self.assertComplete(stack.update(alone(static(default_gateway=True))))
        self.assertNotIn("unlink_subnet", self.writes())
        self.assertUndone(stack)

    def test_adopt_makes_no_write_even_on_a_deployed_machine(self):
        self.deploy("m1")
        options = {"if_exists": "ADOPT", "default_gateway": True, "replace_existing": True}
        stack = self.create(link(interface="eth0", **options))
        self.assertEqual(
            self.simulator.machine("m1")["addresses"], [stack.attribute("it", "ip_address")]
        )
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def test_take_over_can_follow_adopt_and_then_removes_the_link(self):
        stack = self.create(link(interface="eth0", if_exists="ADOPT"))
        self.assertComplete(stack.update(alone(link(interface="eth0", if_exists="TAKE_OVER"))))
        self.assertEqual([], self.writes())
        self.assertComplete(stack.delete())
        self.assertEqual([f"link_up {SUBNET}"], self.links("eth0"))

    def test_another_resources_link_is_neither_taken_nor_replaced(self):
        first = self.create(static())
        for choice in ("ADOPT", "TAKE_OVER"):
            self.assertFailed(self.heat.create(alone(static(if_exists=choice))), first.id)
        moving = alone(link(subnet="san", replace_existing=True))
        self.assertFailed(self.heat.create(moving), "another InterfaceLink has it")
        self.create(link(subnet=V6, replace_existing=True))
        self.assertEqual([f"auto {V6}", "static 192.0.2.50"], self.links("eth1"))

    def test_a_twin_that_someone_adds_later_is_left_alone(self):
        stack = self.create(link())
        self.on_nic("eth1", "link_subnet", mode="AUTO", subnet=1)
        self.assertComplete(stack.update(converge=True))
        self.assertComplete(stack.delete())
        self.assertEqual([f"auto {SUBNET}"], self.links("eth1"))

    def test_external_id_reads_a_link(self):
        nic = self.nic("eth0")
        identifier = f"{self.system_id}:{nic['id']}:{nic['links'][0]['id']}"
        stack = self.assertComplete(self.heat.create(alone(link(), external_id=identifier)))
        self.assertEqual("AUTO", stack.attribute("it", "mode"))
        self.assertUndone(stack)
        for wrong, cause in ((identifier + "0", "no link"), ("../x", "SYSTEM_ID:INTERFACE_ID")):
            self.assertRefused(cause, self.heat.create, alone(link(), external_id=wrong))


@ddt.ddt
class Changing(LinkTestCase):
    @ddt.data(
        (static("192.0.2.51"), "m1", "eth1", ["static 192.0.2.51"]),
        (link(), "m1", "eth1", [f"auto {SUBNET}"]),
        (link(subnet="san"), "m1", "eth1", [f"auto {ELSEWHERE}"]),
        (static(interface="eth0"), "m1", "eth0", [f"auto {SUBNET}", "static 192.0.2.50"]),
        (static(machine="m2"), "m2", "eth1", ["static 192.0.2.50"]),
    )
    @ddt.unpack
    def test_an_edit_moves_the_link(self, edited, hostname, interface, expected):
        self.add("m2")
        self.before = self.simulator.snapshot()
        stack = self.create(static())
        self.assertEqual(["it"], stack.dry_run(alone(edited))["updated"])
        self.assertComplete(stack.update(alone(edited)))
        self.assertEqual(expected, self.links(interface, hostname))
        self.assertUndone(stack)

    def test_an_edit_that_cannot_work_keeps_the_old_link(self):
        stack = self.create(static())
        self.assertFailed(stack.update(alone(static(subnet="nosuch"))), "no subnet")
        self.assertEqual(["static 192.0.2.50"], self.links("eth1"))

    def test_moves_to_another_machine_together_with_its_deployment(self):
        def template(hostname, **more):
            deployment = {"type": "OS::MAAS::Deployment", "properties": {"machine": hostname}}
            return hot({"it": link(machine=hostname, **more), "os": deployment})

        self.add("m2")
        self.before = self.simulator.snapshot()
        stack = self.assertComplete(self.heat.create(template("m1")))
        self.assertEqual(2, len(self.simulator.machine("m1")["addresses"]))
        self.assertFailed(stack.update(template("m1", subnet=V6)), stack.id, "REDEPLOY")
        self.assertComplete(stack.update(template("m2")))
        self.assertEqual(self.before["machines"]["m1"], self.simulator.snapshot()["machines"]["m1"])
        self.assertEqual(2, len(self.simulator.machine("m2")["addresses"]))
        self.assertUndone(stack)

    @ddt.data("allocate", "deploy")
    def test_a_machine_in_use_is_never_changed(self, op):
        stack = self.create(static())
        self.by_hand("m1", op, user="user")
        self.writes()
        self.assertFailed(
            self.heat.create(alone(link(subnet=V6))), "links cannot change", "REDEPLOY"
        )
        for edit in (static("192.0.2.51"), static(default_gateway=True)):
            self.assertFailed(stack.update(alone(edit)), "belongs to MAAS user user", "interfaces")
        self.assertComplete(stack.update(alone(static())))
        self.assertFailed(stack.delete(), "links cannot change", "Retain")
        self.assertEqual([], self.writes())
        self.by_hand("m1", "release")
        self.assertComplete(stack.delete())
        self.assertEqual([f"link_up {SUBNET}"], self.links("eth1"))

    def test_a_renamed_interface_and_machine_are_followed(self):
        stack = self.create(static())
        self.on_nic("eth1", "PUT", name="lan1")
        self.on_nic("eth0", "PUT", name="eth1")
        self.edit("m1", hostname="moved")
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(converge=True))
        self.assertComplete(stack.delete())
        self.assertEqual([f"link_up {SUBNET}"], self.links("lan1", "moved"))
        self.assertEqual(["link_subnet", "unlink_subnet"], self.writes())

    def test_a_link_that_commissioning_wiped_fails_check_and_is_made_again(self):
        stack = self.create(static())
        self.by_hand("m1", "commission")
        self.heat.advance(10)
        self.assertFailed(stack.check(), "no longer in MAAS")
        self.assertComplete(stack.update())
        self.assertEqual(["static 192.0.2.50"], self.links("eth1"))

    @ddt.data("machine", "interface", "subnet", "link")
    def test_gone_counts_as_deleted(self, what):
        stack = self.create(link(subnet=V6))
        nic = self.nic("eth1")
        if what == "link":
            self.on_nic("eth1", "unlink_subnet", id=nic["links"][0]["id"])
            self.deploy("m1")
        else:
            paths = {
                "machine": f"machines/{self.system_id}/",
                "interface": f"nodes/{self.system_id}/interfaces/{nic['id']}/",
                "subnet": f"subnets/{nic['links'][0]['subnet']['id']}/?force=true",
            }
            self.simulator.call("DELETE", paths[what])
        self.writes()
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())
