"""Fabrics, VLANs, subnets, DHCP, devices and interfaces."""

import ddt

from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.region import RegionTestCase, maas, ref
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep

CIDR = "203.0.113.0/24"
ON_IT = {"subnet": CIDR}


def subnet(**props):
    outputs = {
        "gateway": {"get_attr": ["net", "gateway_ip"]},
        "description": {"get_attr": ["net", "description"]},
    }
    return hot({"net": maas("Subnet", cidr=CIDR, **props)}, outputs)


@ddt.ddt
class NetworkTest(RegionTestCase):
    def test_vlan_subnet_range_and_dhcp_come_and_go_in_order_though_named_by_literals(self):
        stack = self.create(
            dhcp=maas("VLANDHCP", vlan="storage:42", relay_vlan="fabric-0:0"),
            leases=maas("IPRange", type="dynamic", start_ip="203.0.113.9", end_ip="203.0.113.99"),
            net=maas("Subnet", cidr=CIDR, fabric="storage", vid=42),
            vlan=maas("VLAN", fabric="storage", vid=42, space="inside"),
            fabric=maas("Fabric", name="storage"),
            space=maas("Space", name="inside"),
        )
        self.assertComplete(stack)
        self.assertHas("vlans", "storage/42", relay_vlan="fabric-0/0", space="inside")
        self.assertHas("subnets", CIDR, vlan="storage/42")
        self.assertComplete(stack.delete())
        self.assertAsFound()
        self.assertEqual([], [e for e in self.simulator.journal() if e["status"] >= 400])

    def add_rack(self):
        """The simulator has one rack controller, so a machine is turned into a second."""
        world = self.maas.world
        rack, second = world.fleet.by_hostname["rack"], world.fleet.by_hostname["node-002"]
        second.type = rack.type
        second.interfaces[1].vlan = rack.interfaces[-1].vlan
        self.found = self.snapshot()
        return rack.system_id, second.system_id

    def test_racks_are_swapped_then_both_cleared(self):
        first, second = self.add_rack()

        def dhcp(**racks):
            return hot({"dhcp": maas("VLANDHCP", vlan="fabric-0:30", **racks)})

        self.assertFailed(self.heat.create(dhcp()), "primary_rack", "rack and node-002")
        stack = self.heat.create(dhcp(primary_rack="rack", secondary_rack="node-002"))
        self.assertHas("vlans", "fabric-0/30", primary_rack=first, secondary_rack=second)
        self.assertComplete(stack.update(dhcp(primary_rack=second, secondary_rack=first)))
        self.assertHas("vlans", "fabric-0/30", primary_rack=second, secondary_rack=first)
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_dhcp_finds_the_only_rack_and_leaves_the_one_on_record(self):
        rack = self.by_hand("GET", "rackcontrollers/")[0]["system_id"]
        stack = self.create(dhcp=maas("VLANDHCP", vlan="fabric-0:30"))
        self.assertHas("vlans", "fabric-0/30", dhcp_on=True, primary_rack=rack)
        self.assertComplete(stack.delete())
        self.by_hand("PUT", "fabrics/0/vlans/30/", {"primary_rack": rack})
        found = self.snapshot()
        self.assertComplete(self.create(dhcp=maas("VLANDHCP", vlan="fabric-0:30")).delete())
        self.assertAsFound(found)

    def test_a_relay_vlan_that_does_not_exist_is_named_and_dhcp_stays_on(self):
        stack = self.create(dhcp=maas("VLANDHCP", vlan="fabric-0:30"))
        relayed = hot({"dhcp": maas("VLANDHCP", vlan="fabric-0:30", relay_vlan="fabric-0:77")})
        self.assertFailed(stack.update(relayed), "relay_vlan: MAAS has no VLAN 'fabric-0:77'")
        self.assertHas("vlans", "fabric-0/30", dhcp_on=True)

    def test_a_rack_that_is_not_on_the_vlan_is_explained(self):
        stack = self.create(
            vlan=maas("VLAN", fabric="fabric-0", vid=7),
            net=maas("Subnet", cidr=CIDR, vlan=ref("vlan")),
            leases=maas("IPRange", type="dynamic", start_ip="203.0.113.9", end_ip="203.0.113.99"),
            dhcp=maas("VLANDHCP", vlan=ref("vlan"), primary_rack="rack"),
        )
        self.assertFailed(stack, "needs an interface on VLAN fabric-0:7")
        self.assertComplete(stack.delete())
        self.assertAsFound()

    @ddt.data({"dns_servers": [], "gateway_ip": "", "managed": True}, {})
    def test_emptying_or_leaving_out_a_property_is_a_change(self, props):
        stack = self.heat.create(
            subnet(dns_servers=["203.0.113.53"], gateway_ip="203.0.113.1", managed=False)
        )
        self.assertComplete(stack.update(subnet(**props)))
        self.assertHas("subnets", CIDR, dns_servers=[], managed=True)
        self.assertEqual({"gateway": "", "description": ""}, stack.outputs)

    def test_a_change_that_maas_accepts_and_ignores_is_a_failure(self):
        stack = self.heat.create(subnet())

        def ignore_writes(request, send):
            return network.reply(request, 200, "{}") if request.method == "PUT" else send()

        self.heat.network.intercept(ignore_writes)
        stack.update(subnet(gateway_ip="203.0.113.1"))
        self.assertFailed(stack, 'has gateway_ip "", not "203.0.113.1"')

    def test_drift_is_named_and_mended_and_what_is_left_out_is_left_alone(self):
        stack = self.heat.create(subnet(description="ours", gateway_ip="203.0.113.1"))
        edits = {"description": "", "gateway_ip": "203.0.113.9", "rdns_mode": 0}
        self.by_hand("PUT", f"subnets/{stack['net'].id}/", edits)
        self.assertFailed(stack.check())
        self.assertIn('has gateway_ip "203.0.113.9", not "203.0.113.1"', stack["net"].reason)
        self.assertComplete(stack.update(converge=True))
        self.assertHas("subnets", CIDR, gateway_ip="203.0.113.1", rdns_mode=0)
        self.assertEqual({"gateway": "203.0.113.1", "description": "ours"}, stack.outputs)
        self.assertComplete(stack.check())

    def test_other_spellings_are_no_change(self):
        def spelled(cidr, ip, mac):
            net = maas("Subnet", cidr=cidr)
            return hot({"net": net, "ip": maas("ReservedIP", ip=ip, mac_address=mac)})

        stack = self.heat.create(spelled("2001:db8::/64", "2001:db8::a", "52:54:00:ab:cd:ef"))
        self.simulator.clear_journal()
        stack.update(spelled("2001:DB8:0::5/64", "2001:0DB8::000A", "5254.00AB.CDEF"))
        self.assertComplete(stack)
        self.assertEqual([], self.writes())

    def test_a_vlan_that_moves_to_another_fabric_is_replaced_and_its_subnet_follows(self):
        def on(fabric):
            return hot(
                {
                    "fabric": maas("Fabric", name="storage"),
                    "vlan": maas("VLAN", fabric=fabric, vid=42),
                    "net": maas("Subnet", cidr=CIDR, vlan=ref("vlan")),
                }
            )

        stack = self.heat.create(on("fabric-0"))
        net = stack["net"].id
        self.assertComplete(stack.update(on(ref("fabric"))))
        self.assertEqual(net, stack["net"].id)
        self.assertHas("subnets", CIDR, vlan="storage/42")
        self.assertNotIn("fabric-0/42", self.snapshot()["vlans"])

    @ddt.data(
        (
            "ipranges/",
            {"type": "reserved", "start_ip": "203.0.113.5", "end_ip": "203.0.113.6"},
            "the range from 203.0.113.5",
        ),
        (
            "reservedips/",
            {"ip": "203.0.113.5", "mac_address": "52:54:00:cc:00:01"},
            "reserved IP 203.0.113.5",
        ),
        ("dhcp-snippets/", {"name": "theirs", "value": "#"} | ON_IT, "DHCP snippet theirs"),
        (
            "static-routes/",
            {"source": 1, "destination": CIDR, "gateway_ip": "192.0.2.9"},
            "route via 192.0.2.9",
        ),
        ("dnsresources/", {"fqdn": "a.maas", "ip_addresses": "203.0.113.5"}, "address 203.0.113.5"),
        (
            "nodes/{node}/interfaces/eth1/?op=link_subnet",
            {"mode": "AUTO"} | ON_IT,
            "a link of node-001",
        ),
    )
    @ddt.unpack
    def test_a_subnet_does_not_take_along_what_is_not_ours(self, path, params, named):
        stack = self.heat.create(subnet())
        self.by_hand("POST", path, params)
        theirs = self.snapshot()
        self.assertFailed(stack.delete(), named)
        self.assertAsFound(theirs)

    @ddt.data(
        ("vlan", "POST", "subnets/", {"cidr": CIDR, "vlan": "ID"}, f"subnet {CIDR}"),
        ("vlan", "PUT", "nodes/{node}/interfaces/eth1/", {"vlan": "ID"}, "interface of node-001"),
        ("vlan", "PUT", "fabrics/0/vlans/30/", {"relay_vlan": "ID"}, "relay of VLAN fabric-0:30"),
        ("fabric", "POST", "fabrics/it/vlans/", {"vid": 9}, "VLAN 9"),
        ("space", "PUT", "fabrics/0/vlans/30/", {"space": "it"}, "VLAN fabric-0:30"),
        ("zone", "PUT", "machines/{node}/", {"zone": "it"}, "node-001"),
        ("pool", "PUT", "machines/{node}/", {"pool": "it"}, "node-001"),
        ("domain", "PUT", "machines/{node}/", {"domain": "it"}, "node-001.it"),
        ("domain", "POST", "dnsresources/", {"fqdn": "www.it"}, "www.it"),
    )
    @ddt.unpack
    def test_what_is_in_use_by_others_is_not_deleted(self, kind, method, path, params, named):
        kinds = {"pool": "ResourcePool"}
        resource = maas(kinds.get(kind, kind.title()), name="it")
        stack = self.create(it=maas("VLAN", fabric="0", vid=7) if kind == "vlan" else resource)
        self.by_hand(
            method, path, {k: stack["it"].id if v == "ID" else v for k, v in params.items()}
        )
        theirs = self.snapshot()
        self.assertFailed(stack.delete(), "is still used by", named)
        self.assertAsFound(theirs)

    def test_a_devices_address_and_interfaces_change_in_place(self):
        def device(*macs, **link):
            macs = [f"52-54-00-DD-00-0{each}" for each in macs]
            return hot({"pdu": maas("Device", hostname="pdu", mac_addresses=macs, **link)})

        stack = self.assertComplete(self.heat.create(device(1, subnet="192.0.2.0/24")))
        system_id = stack["pdu"].id
        self.assertIn("192.0.2.", stack.attribute("pdu", "ip_address"))
        self.assertComplete(stack.update(device(2, 3, ip_address="198.51.100.7")))
        self.assertHas("devices", "pdu", ip_addresses=["198.51.100.7"])
        self.assertComplete(stack.update(device(2, 3, ip_address="192.0.2.7")))
        self.assertHas("devices", "pdu", ip_addresses=["192.0.2.7"])
        self.assertComplete(stack.update(device(3, 2)))
        self.assertHas("devices", "pdu", ip_addresses=[], system_id=system_id)
        macs = stack.attribute("pdu", "mac_addresses")
        self.assertEqual(["52:54:00:dd:00:02", "52:54:00:dd:00:03"], macs)

    def test_an_address_in_use_is_named_and_the_device_is_still_ours(self):
        macs = ["52:54:00:dd:00:01"]
        stack = self.create(pdu=maas("Device", mac_addresses=macs, ip_address="192.0.2.2"))
        self.assertFailed(stack, "192.0.2.2", "in use")
        self.assertComplete(stack.delete())
        self.assertAsFound()


class InterfaceTest(RegionTestCase):
    def stacked(self, **bond):
        mac = self.simulator.machine("node-001")["macs"][1]
        on = {"machine": "node-001"}
        return hot(
            {
                "bridge": maas("Interface", **on, type="bridge", name="br0", parent="bond0.30"),
                "vlan": maas("Interface", **on, type="vlan", parent=ref("bond"), vlan="0:30"),
                "bond": maas(
                    "Interface", **on, type="bond", name="bond0", parents=["eth0", "lan1"], **bond
                ),
                "nic": maas("Interface", **on, mac_address=mac.upper(), name="lan1", tags=["fast"]),
                "link": maas("InterfaceLink", **on, interface="br0", subnet="198.51.100.0/24"),
            }
        )

    def test_a_bridge_on_a_vlan_on_a_bond_of_a_renamed_nic_is_built_and_undone(self):
        first, second = Create(self.stacked()), Update(self.stacked(bond_mode="802.3ad"))

        def check(run):
            if run.deleted:
                return self.assertAsFound()
            self.assertHas("interfaces", "node-001 br0", parents=["bond0.30"])
            return self.assertHas("interfaces", "node-001 bond0", parents=["eth0", "lan1"])

        sweep(self, [first, second, Delete()], check=check, sample=4)

    def test_a_nic_that_changes_vlan_gets_its_links_back(self):
        stack = self.create(nic=maas("Interface", machine="node-001", name="eth0", vlan="0:30"))
        self.assertHas("interfaces", "node-001 eth0", vlan="fabric-0/30")
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_a_bond_with_someone_elses_link_or_child_stays(self):
        bond = maas(
            "Interface", machine="node-001", type="bond", name="b", parents=["eth0", "eth1"]
        )
        stack = self.create(bond=bond)
        self.by_hand("POST", "nodes/{node}/interfaces/b/?op=link_subnet", {"mode": "DHCP"})
        self.assertFailed(stack.delete(), "the link DHCP")

    def test_a_deployed_machines_interfaces_are_not_touched(self):
        self.simulator.add_machines(hostname="busy", status="Deployed")
        stack = self.create(nic=maas("Interface", machine="busy", name="eth0", mtu=1400))
        self.assertFailed(stack, "is Deployed", "REDEPLOY")
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def test_a_nic_that_the_machine_lacks_is_named(self):
        stack = self.create(nic=maas("Interface", machine="node-001", name="eth7", mtu=1400))
        self.assertFailed(stack, "node-001 has no interface 'eth7'; it has eth0")
