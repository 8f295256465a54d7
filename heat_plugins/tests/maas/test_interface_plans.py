"""Applying and undoing a list of interfaces, against the simulator and without Heat."""

import contextlib
import itertools

import ddt
import mock
import testtools

from heat_plugins.core import http, marks
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.maas.api.client import Maas, Settings
from heat_plugins.maas.api.models import Machine, Node
from heat_plugins.maas.network import plan
from heat_plugins.sandbox.maas import API_KEY, Simulator
from heat_plugins.tests.harness.resource_data import MemoryLedger

MARK = marks.make("a" * 36, "b" * 36)
MACS = [f"52:54:00:00:01:0{index}" for index in range(4)]
NATIVE, TAGGED, FAR, FAR_TAGGED = "192.0.2.0/24", "198.51.100.0/24", "10.1.0.0/24", "10.2.0.0/24"


def static(subnet, address, **more):
    return {"subnet": subnet, "mode": "STATIC", "ip_address": address} | more


def vlan(parent, vid, *links, **more):
    return {"type": "vlan", "parents": [parent], "vid": vid, "links": list(links)} | more


def bond(*parents, **more):
    return {"name": "bond0", "type": "bond", "parents": list(parents)} | more


def bridge(parent, *links, **more):
    return {"name": "br0", "type": "bridge", "parents": [parent], "links": list(links)} | more


PLANS = {
    "bond": [
        vlan("bond0", "42", static(TAGGED, "198.51.100.7", default_gateway=True)),
        {"name": "lan0", "mac": MACS[0].replace(":", "-"), "mtu": "9000", "tags": ["fast"]},
        bond("lan0", "eth1", bond_mode="802.3ad", mtu="9000", links=[{"subnet": NATIVE}]),
    ],
    "bridge": [bridge("eth1", static(NATIVE, "192.0.2.9"), {"subnet": NATIVE}, bridge_stp=True)],
    "bridge_over_vlan": [vlan(MACS[2], "42", name="v42"), bridge("v42", {"subnet": TAGGED})],
    "other_fabric": [bond("eth2", "eth3"), vlan("bond0", "7", {"subnet": FAR_TAGGED})],
    "moved": [{"name": "eth1", "links": [{"subnet": "far", "mode": "STATIC"}, {"mode": "DHCP"}]}],
    "swapped": [
        {"name": "eth1", "mac": MACS[0], "links": [static(NATIVE, "192.0.2.9")]},
        {"name": "eth0", "mac": MACS[1], "tags": []},
    ],
}


@ddt.ddt
class Plans(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.start()

    def start(self):
        simulator = Simulator(release_seconds=0, deploy_seconds=0)
        session = http.new_session()
        session.mount("http://maas.test/", simulator.adapter())
        with mock.patch.object(http, "new_session", return_value=session):
            self.maas = Maas(Settings("http://maas.test/MAAS", API_KEY))
        self.simulator, self.ledger = simulator.control, MemoryLedger()
        [self.system_id] = self.simulator.add_machines(hostname="m1", nics=4)
        far = self.post("fabrics/", name="far")
        self.post("subnets/", cidr=FAR, name="far", vlan=far["vlans"][0]["id"])
        for cidr, fabric, vid in ((TAGGED, 0, 42), (FAR_TAGGED, far["id"], 7)):
            tagged = self.post(f"fabrics/{fabric}/vlans/", vid=vid)["id"]
            self.post("subnets/", cidr=cidr, vlan=tagged, gateway_ip=cidr.replace("0/24", "1"))
        self.eth1 = f"nodes/{self.system_id}/interfaces/eth1/"
        self.simulator.call("PUT", self.eth1, {"tags": "a,b", "mtu": 1400})
        self.post(f"{self.eth1}?op=link_subnet", **static(1, "192.0.2.9", default_gateway="true"))
        self.machine = self.allocate()
        self.before = self.state()

    def post(self, path, **params):
        return self.simulator.call("POST", path, params)

    def allocate(self):
        return Machine.parse(self.post("machines/?op=allocate", system_id=self.system_id))

    def now(self):
        return Machine.parse(self.simulator.call("GET", f"machines/{self.system_id}/"))

    def state(self):
        record = self.now().record
        chosen = record["default_gateways"]["ipv4"]["link_id"]
        return {
            each["name"]: [
                *(each[key] or None for key in ("mac_address", "params")),
                each["vlan"]["id"],
                sorted(each["tags"]),
                sorted(
                    (
                        k["mode"],
                        k.get("subnet", {}).get("cidr"),
                        k.get("ip_address"),
                        k["id"] == chosen,
                    )
                    for k in each["links"]
                ),
            ]
            for each in record["interface_set"]
        }

    def apply(self, interfaces):
        list(plan.apply(self.maas, self.machine, interfaces, MARK, self.ledger))

    def restore(self):
        list(plan.restore(self.maas, self.system_id, MARK, self.ledger))

    def assertRestored(self):
        self.restore()
        self.assertEqual(self.before, self.state())
        self.assertFalse(plan.pending(self.ledger))

    def test_the_machine_gets_what_is_listed_in_few_requests(self):
        self.apply(PLANS["bond"])
        state = self.state()
        self.assertEqual({"lan0", "eth1", "eth2", "eth3", "bond0", "bond0.42"}, set(state))
        self.assertEqual([MACS[0], {"mtu": 9000}, 5001, ["fast"], []], state["lan0"])
        self.assertEqual("802.3ad", state["bond0"][1]["bond_mode"])
        self.assertEqual([("auto", NATIVE, None, False)], state["bond0"][4])
        self.assertEqual([("static", TAGGED, "198.51.100.7", True)], state["bond0.42"][4])
        self.assertEqual(self.before["eth2"], state["eth2"])
        self.assertEqual((1, 6), tuple(map(self.simulator.counters().get, ("reads", "writes"))))

    @ddt.data(*PLANS)
    def test_is_applied_once_and_undone_after_a_release(self, name):
        self.assertNotEqual([], plan.differences(self.machine, PLANS[name]))
        self.apply(PLANS[name])
        self.simulator.clear_journal()
        self.apply(PLANS[name])
        self.assertEqual(0, self.simulator.counters()["writes"])
        self.post(f"machines/{self.system_id}/?op=deploy")
        self.assertEqual([], plan.differences(self.now(), PLANS[name]))
        self.post(f"machines/{self.system_id}/?op=release")
        self.allocate()
        self.assertRestored()
        self.assertNotIn("disconnect", self.simulator.counters()["by_op"])

    @ddt.data(*itertools.product(PLANS, ["apply", "restore"]))
    @ddt.unpack
    def test_can_be_cut_off_after_any_request(self, name, direction):
        for nth in itertools.count(1):
            self.start()
            if direction == "restore":
                self.apply(PLANS[name])
            self.simulator.fault("lose-reply", nth=nth)
            with contextlib.suppress(PluginError):
                self.apply(PLANS[name]) if direction == "apply" else self.restore()
            if not self.simulator.faults()[0]["fired"]:
                break
            if direction == "apply":
                self.apply(PLANS[name])
                self.assertEqual([], plan.differences(self.now(), PLANS[name]))
            self.assertRestored()
        self.assertGreater(nth, 2)

    def test_another_list_first_undoes_the_last(self):
        for interfaces in PLANS.values():
            self.apply(interfaces)
            self.assertEqual([], plan.differences(self.now(), interfaces))
        self.apply(None)
        self.assertEqual(self.before, self.state())

    def test_no_list_makes_no_request(self):
        self.apply([])
        self.restore()
        self.assertEqual([], self.simulator.journal())

    def test_a_bond_that_was_there_is_used_and_kept(self):
        ids = [each.id for each in self.machine.interfaces if each.name in ("eth2", "eth3")]
        self.post(f"nodes/{self.system_id}/interfaces/?op=create_bond", name="bond0", parents=ids)
        self.machine, self.before = self.now(), self.state()
        self.assertRaises(InvalidProperty, self.apply, [bond("eth0", "eth2")])
        self.apply([bond("eth3", "eth2", mtu="9000", bond_miimon=5, links=[{"subnet": NATIVE}])])
        self.assertEqual({"mtu": 9000}, self.state()["eth2"][1])
        self.assertRestored()

    def test_what_someone_has_built_on_ours_is_not_deleted_with_it(self):
        self.apply([bond("eth2", "eth3")])
        parent = next(each.id for each in self.now().interfaces if each.name == "bond0")
        self.post(f"nodes/{self.system_id}/interfaces/?op=create_vlan", parent=parent, vlan=5003)
        self.assertIn("bond0.42", str(self.assertRaises(PluginError, self.restore)))
        self.assertIn("bond0.42", self.state())

    def test_a_machine_that_is_gone_has_nothing_to_restore(self):
        self.apply(PLANS["bond"])
        self.simulator.call("DELETE", f"machines/{self.system_id}/")
        self.restore()
        self.assertFalse(plan.pending(self.ledger))

    @ddt.data(
        ({"name": "eth9"}, "m1 has no interface 'eth9'"),
        (bond("eth1", "eth9"), "m1 has no interface 'eth9'"),
        ({"name": "eth1", "links": [{"subnet": "../1"}]}, "no subnet '../1'"),
        ({"name": "eth1", "links": [static("far", "192.0.2.5")]}, "outside subnet 10.1.0.0/24"),
        ({"name": "eth1", "links": [static(NATIVE, "%ip%")]}, "'%ip%' is not an IP address"),
        ({"name": "eth1", "links": [{"subnet": NATIVE}, {"subnet": FAR}]}, "cannot be on both"),
        ({"name": "eth2", "mac": MACS[1]}, "another interface named eth2"),
        (vlan("eth1", "43"), "no VLAN on fabric 0 with vid 43"),
        (vlan("eth1", "7", {"subnet": TAGGED}), "vid: is 7, but its subnet is on vid 42"),
    )
    @ddt.unpack
    def test_a_wrong_name_is_found_before_any_change(self, entry, cause):
        error = self.assertRaises(PluginError, self.apply, [{"name": "eth0", "mtu": "900"}, entry])
        self.assertIn(cause, str(error))
        self.assertEqual(0, self.simulator.counters()["writes"])

    def test_differences_name_what_has_changed(self):
        wanted = [{"name": "eth1", "mtu": "9000", "tags": ["c"], "links": [{"subnet": FAR}]}]
        expected = [
            "interface eth1 has mtu 1400, not 9000",
            "interface eth1 lacks the tags c",
            f"interface eth1 has the extra link STATIC 192.0.2.9 on {NATIVE}",
            f"interface eth1 lacks the link AUTO on {FAR}",
            "interface bond0 is missing",
        ]
        self.assertEqual(expected, plan.differences(self.machine, [*wanted, bond("eth2")]))


@ddt.ddt
class Vetting(testtools.TestCase):
    @ddt.data(
        ([None], "interfaces[0]: is empty"),
        ([{"mtu": "1500"}], "interfaces[0].name: is needed"),
        ([{"name": "../eth0"}], "interfaces[0].name"),
        ([{"name": "сеть"}], "interfaces[0].name"),
        ([{"name": "eth0\n"}], "interfaces[0].name"),
        ([vlan("enp129s0f1np1", "4000")], "at most 15"),
        ([{"mac": "41135085296"}], "put it in quotes"),
        ([{"name": "a", "mtu": "٩٠٠٠"}], "interfaces[0].mtu"),
        ([{"name": "a"}, {"name": "a"}], "a is listed twice"),
        ([{"name": "a", "tags": ["x,y"]}], "tags"),
        ([{"name": "a", "tags": [MARK]}], "tags"),
        ([{"name": "a", "parents": ["b"]}], "is the type missing?"),
        ([{"name": "a", "bond_mode": "802.3ad"}], "does not apply to type physical"),
        ([{"name": "a", "links": [{}]}], "interfaces[0].links[0].subnet"),
        ([{"name": "a", "links": [{"mode": "LINK_UP"}, {"mode": "DHCP"}]}], "only link"),
        ([{"name": "a", "links": [{"subnet": "1", "ip_address": "%ip%"}]}], "needs mode STATIC"),
        ([vlan("a", "0")], "interfaces[0].vid"),
        ([bond()], "needs at least one"),
        ([bond("a"), bridge("a")], "a is already in bond0"),
        ([bond("a"), vlan("a", "5")], "a is already in bond0"),
        ([{"name": "a", "links": [{"mode": "DHCP"}]}, bond("a")], "put the links there"),
        ([{"name": "a", "mtu": "1500"}, bond("a", mtu="9000")], "is above that of a"),
        ([bridge("v"), vlan("br0", "5", name="v")], "form a loop"),
    )
    @ddt.unpack
    def test_what_cannot_work_is_refused_with_its_place(self, interfaces, cause):
        self.assertIn(cause, str(self.assertRaises(InvalidProperty, plan.vet, interfaces)))

    def test_placeholders_pass_until_they_are_filled_in(self):
        interfaces = [
            {"name": "lan%index%", "mac": "%mac%", "mtu": "%mtu%"},
            vlan("lan%index%", "%vid%", static("%net%", "192.0.2.%index%")),
        ]
        self.assertIsNone(plan.vet(interfaces))
        self.assertRaises(InvalidProperty, plan.differences, EMPTY, interfaces)


EMPTY = Node(system_id="abc123", hostname="m1")
