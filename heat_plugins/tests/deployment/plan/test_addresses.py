"""A machine is not wiped if MAAS would then refuse it its addresses."""

from unittest import mock

import ddt

from heat_plugins.maas.network import plan as network
from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, group

ADDRESS, OTHER_ADDRESS, STRANGER = "192.0.2.50", "192.0.2.60", "52:54:00:ee:ee:ee"
#: It has two addresses.
SMALL = "198.51.100.0/30"
AUTO = {"subnet": SUBNET}
STATIC = {"subnet": SUBNET, "mode": "STATIC", "ip_address": ADDRESS}


def eth0(*links):
    return [{"name": "eth0", "links": list(links)}]


def bond(*links):
    return [{"name": "bond0", "type": "bond", "parents": ["eth0", "eth1"], "links": list(links)}]


def one(**properties):
    return deployment(machine="node-001", on_change="REDEPLOY", **properties)


class AddressTestCase(FleetTestCase):
    def setUp(self):
        super().setUp()
        self.simulator.call("POST", "subnets/", {"cidr": SMALL})
        self.mac = self.simulator.machine("node-001")["macs"][0]

    def reserve(self, address, mac):
        self.simulator.call("POST", "reservedips/", {"ip": address, "mac_address": mac})

    def assertSpared(self, stack, template, phrase):
        self.assertIn(phrase, stack.plan(template).refusal or "")
        self.assertFailed(stack.update(template, insist=True), phrase)
        self.assertEqual(0, sum(self.column("releases")))


@ddt.ddt
class Reservations(AddressTestCase):
    @ddt.data(eth0, bond)
    def test_a_static_address_that_is_reserved_for_another(self, shape):
        stack = self.create(one())
        self.reserve(ADDRESS, STRANGER)
        self.assertSpared(stack, one(interfaces=shape(STATIC)), f"is reserved for {STRANGER}")

    @ddt.data(eth0, bond)
    def test_its_own_reserved_address_is_no_obstacle(self, shape):
        self.reserve(ADDRESS, self.mac)
        stack = self.create(one())
        self.assertComplete(stack.update(one(interfaces=shape(STATIC))))
        self.assertEqual([ADDRESS], self.simulator.machine("node-001")["addresses"])

    def test_a_static_address_other_than_the_one_that_is_reserved_for_it(self):
        stack = self.create(one(interfaces=eth0(STATIC)))
        self.reserve(OTHER_ADDRESS, self.mac)
        # The link stays as long as the list does, and MAAS objects only to a new one.
        self.assertIsNone(stack.plan(one(interfaces=eth0(STATIC), user_data="b")).refusal)
        self.assertSpared(stack, one(interfaces=bond(STATIC)), f"reserved {OTHER_ADDRESS}")

    def test_an_automatic_link_outside_the_subnet_of_its_reserved_address(self):
        stack = self.create(one())
        self.reserve("198.51.100.1", self.mac)
        self.assertSpared(stack, one(user_data="b"), f"has no automatic link to {SMALL}")


class BeforeReservations(FleetTestCase):
    maas_options = {"version": "3.5"}

    def test_a_maas_that_has_none_reinstalls(self):
        self.assertComplete(self.create(one()).update(one(user_data="b")))
        asked = [it["status"] for it in self.simulator.journal() if "reservedips" in it["path"]]
        self.assertEqual({404}, set(asked))


@ddt.ddt
class FullSubnets(AddressTestCase):
    def fleet(self, count, *links, **properties):
        interfaces = eth0(AUTO, *links)
        return group(count=count, interfaces=interfaces, on_change="REDEPLOY", **properties)

    @ddt.data("AUTO", "STATIC")
    def test_no_member_is_wiped_unless_there_is_room_for_all(self, mode):
        stack = self.create(self.fleet(3))
        wanted = self.fleet(3, {"subnet": SMALL, "mode": mode})
        self.assertSpared(stack, wanted, f"{SMALL} has too few free addresses")

    def test_the_links_that_are_put_back_need_room_too(self):
        nic = self.maas.world.fleet.by_hostname["node-001"].interfaces[1]
        path = f"nodes/{nic.node.system_id}/interfaces/{nic.id}/?op=link_subnet"
        self.simulator.call("POST", path, {"mode": "AUTO", "subnet": SMALL})
        stack = self.create(one(interfaces=[{"name": "eth1"}]))
        for _ in range(2):
            self.simulator.call("POST", "ipaddresses/?op=reserve", {"subnet": SMALL})
        self.assertSpared(stack, one(), f"{SMALL} has too few free addresses (0)")

    def test_new_members_need_room_too(self):
        stack = self.create(self.fleet(2))
        self.assertSpared(stack, self.fleet(3, {"subnet": SMALL}), "too few free addresses")

    @ddt.data("AUTO", "STATIC")
    def test_members_that_fill_a_subnet_get_their_addresses_again(self, mode):
        link = {"subnet": SMALL, "mode": mode}
        stack = self.create(self.fleet(2))
        self.assertComplete(stack.update(self.fleet(2, link)))
        self.assertComplete(stack.update(self.fleet(2, link, user_data="b")))
        self.assertEqual([3, 3, 0], self.column("installs"))

    def test_the_network_of_each_member_is_worked_out_once(self):
        stack = self.create(self.fleet(2))
        with mock.patch.object(network, "prove", wraps=network.prove) as prove:
            self.assertEqual(2, stack.plan(self.fleet(2, user_data="b")).wipes)
        self.assertEqual(2, prove.call_count)
