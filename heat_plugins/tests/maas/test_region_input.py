"""Values that cannot work are refused by name, and odd ones that can stay text."""

import ddt

from heat_plugins.tests.harness.region import RegionTestCase, maas
from heat_plugins.tests.harness.stack import hot

RANGE = {"type": "reserved", "start_ip": "192.0.2.9"}
NIC = {"machine": "node-001"}
SWIFT = {"container": "c", "object": "o"}

REFUSED = [
    *((maas(kind, name=name), "name") for kind in ("Zone", "Tag", "Script", "Domain")
      for name in ("", " ", "..", "../x", "x?op=release", 'a"b', "a\nb", ["x"])),
    (maas("Subnet", cidr="192.0.2.0"), "cidr: '192.0.2.0' is not a network"),
    (maas("Subnet", cidr="fe80::%eth0/64"), "cidr"),
    (maas("Subnet", cidr="10.0.0.0/8", dns_servers=["10.0.0.1,x"]), "dns_servers"),
    (maas("Subnet", cidr="10.0.0.0/8", dns_servers=[None]), "dns_servers"),
    (maas("Subnet", cidr="10.0.0.0/8", vlan="1", vid=0), "vid: cannot be given together"),
    (maas("Subnet", cidr="10.0.0.0/8", description="a\0b"), "description: must not contain"),
    (maas("IPRange", **RANGE, end_ip="192.0.2.8"), "end_ip: 192.0.2.8 does not come after"),
    (maas("IPRange", **RANGE, end_ip="2001:db8::1"), "end_ip"),
    (maas("IPRange", **RANGE, end_ip="192.0.2.9", comment="x" * 171), "at most 170"),
    (maas("ReservedIP", ip="192.0.2.9", mac_address=41135085296), "put it in quotes"),
    (maas("VLAN", fabric="0", vid=4095), "vid"),
    (maas("VLAN", fabric="", vid=1), "fabric"),
    (maas("VLAN", fabric="0", vid=0, name="pxe"), "name: MAAS always calls"),
    (maas("VLANDHCP", vlan="1", relay_vlan="2", primary_rack="r"), "primary_rack: cannot"),
    (maas("VLANDHCP", vlan="1", secondary_rack="r"), "secondary_rack: needs"),
    (maas("Domain", name="пример.рф"), "is not a domain name"),
    (maas("Domain", name="a", forward_dns_servers=["192.0.2.9"]), "needs authoritative: false"),
    (maas("DNSRecord", rrdata="192.0.2.9"), "fqdn: is needed"),
    (maas("DNSRecord", name="a", rrdata="7"), "rrdata: '7' is not an IP address"),
    (maas("DNSRecord", name="a", rrtype="PTR", rrdata="x"), "rrtype: 'PTR' is not one of"),
    (maas("DNSRecord", name="a", rrtype="TXT", ip_addresses=["192.0.2.9"]), "takes rrdata"),
    (maas("Device", mac_addresses=[]), "mac_addresses: must not be empty"),
    (maas("Interface", **NIC), "name or mac_address: is needed"),
    (maas("Interface", **NIC, type="bond", name="b"), "parents: type bond takes at least one"),
    (maas("Interface", **NIC, name="eth0", bond_mode="802.3ad"), "bond_mode: does not apply"),
    (maas("Script", name="s", script="echo"), "script: must start with"),
    (maas("Script", name=123), "not a number"),
    (maas("Tag", name="t", definition="//node", machines=["a"]), "machines: MAAS picks"),
    (maas("Config", name="a", value={"b": 1}), "value: must be text"),
    (maas("SSHKey", key="-----BEGIN OPENSSH PRIVATE KEY-----\nb3Bl"), "key: must be one public"),
    (maas("User", username="ann", email="ann@example.com"), "password: is needed"),
    (maas("BootSource", url="http://a/", keyring_data="é"), "keyring_data: must be a binary"),
    (maas("BootResource", name="a"), "glance_image: is needed"),
    (maas("BootResource", name="a", content="/etc/passwd"), "Unknown Property content"),
    (maas("BootResource", name="a", swift_object=SWIFT | {"object": "../../x"}), "swift_object"),
    (maas("BootResource", name="a", swift_object=SWIFT, sha256="abc"), "is not a SHA-256"),
    (maas("MachineWait", machines=["a"], status="Done"), "status: 'Done' is not a MAAS status"),
    (maas("MachineWait", machines=[" "]), "machines: has an empty entry"),
]  # fmt: skip


@ddt.ddt
class InputTest(RegionTestCase):
    def test_it_is_refused_before_any_request(self):
        for resource, phrase in REFUSED:
            with self.subTest(resource=resource):
                message = self.assertRefused(phrase, self.create, it=resource)
                self.assertNotIn("b3Bl", message)
        self.assertEqual([], self.simulator.journal())

    @ddt.data("../0", "0?op=x", "fabric-0\n&a=b", "Fabric-0", "ткань")
    def test_a_reference_that_names_nothing_is_named(self, reference):
        stack = self.create(it=maas("VLAN", fabric=reference, vid=7))
        self.assertFailed(stack, "fabric: MAAS has no fabric")
        self.assertEqual([], self.writes())

    def test_a_name_that_two_objects_have_is_not_guessed(self):
        self.by_hand("POST", "fabrics/", {"name": "second"})
        stack = self.create(it=maas("Subnet", cidr="10.0.0.0/8", vlan="untagged"))
        self.assertFailed(stack, "vlan: VLAN 'untagged' is ambiguous")

    def test_free_text_reaches_maas_as_it_is_and_cannot_forge_a_mark(self):
        text = 'Зал «Б» "1"\r\n--x\n?op=release&a=%20'
        forged = f" [heat:{'0' * 36}:{'0' * 36}]"
        stack = self.create(it=maas("Zone", name="зал 1", description=text + forged))
        [description] = [z["description"] for z in self.by_hand("GET", "zones/") if z["id"] > 1]
        self.assertEqual(f"{text} [heat:{stack.id}:{stack['it'].uuid}]", description)
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_a_scripts_own_metadata_is_kept(self):
        script = (
            "#!/bin/sh\n# --- Start MAAS 1.0 script metadata ---\n# description: Its own\n"
            "# tags: burn-in\n# --- End MAAS 1.0 script metadata ---\r\ntrue\n\n"
        )
        resource = maas("Script", name="burn", script={"get_file": "burn.sh"}, timeout=90000)
        stack = self.heat.create(hot({"it": resource}), files={"burn.sh": script})
        self.assertComplete(stack)
        stored = script.replace("\r\n", "\n")
        self.assertHas("scripts", "burn", script=stored, timeout="1 day, 1:00:00")
        [request] = [e for e in self.simulator.journal() if e["method"] == "POST"]
        self.assertEqual({"name", "script", "timeout"}, set(request["params"]))
