"""MAAS, its key, Heat's database or a machine's power is not what the stack last knew."""

import re
import sqlite3

import ddt

from heat_plugins.sandbox.maas import API_KEY, OTHER_KEY, USER_KEY
from heat_plugins.tests.harness.deployment.base import SUBNET, deployment, group
from heat_plugins.tests.harness.deployment.cases import SERVING, StoppingTestCase, fleet
from heat_plugins.tests.harness.region import maas
from heat_plugins.tests.harness.stack import hot

HERE, ELSEWHERE = "http://maas.test/MAAS", "http://other.maas.test/MAAS"
STATIC = [{"name": "eth0", "links": [{"subnet": SUBNET, "mode": "STATIC", "ip_address": "%ip%"}]}]


@ddt.ddt
class AnotherMaas(StoppingTestCase):
    def setUp(self):
        super().setUp()
        self.other = self.add_maas("other", machines=8).control

    @ddt.data(
        ({"url": ELSEWHERE}, f"has changed from {HERE} to {ELSEWHERE}"),
        ({"api_key": OTHER_KEY}, "is now that of MAAS user other"),
    )
    @ddt.unpack
    def test_nothing_is_forgotten_or_made_up_for(self, setting, phrase):
        self.heat.configure("maas", api_key=USER_KEY)
        stack = self.create(group(count=3, **SERVING))
        for action in (lambda: stack.update(converge=True), stack.check, stack.delete):
            self.heat.configure("maas", **setting)
            self.assertFailed(action(), phrase)
            self.heat.configure("maas", url=HERE, api_key=USER_KEY)
            self.assertEqual(3, len(self.web.enabled()))
        self.assertEqual((3, 0), (sum(self.column("installs")), self.other.counters()["writes"]))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    @ddt.data(
        maas("Fabric", name="far"),
        maas("Zone", name="east"),
        maas("Machine", hostname="new", pxe_mac="52:54:00:aa:00:01", power_type="manual"),
        maas("InterfaceLink", machine="node-001", interface="eth1", subnet=SUBNET),
    )
    def test_nor_by_the_other_types(self, resource):
        self.other.call("POST", "fabrics/", {"name": "theirs"})
        stack = self.create(hot({"it": resource}))
        self.heat.configure("maas", url=ELSEWHERE)
        self.assertFailed(stack.update(converge=True), "has changed from")
        self.assertFailed(stack.delete(), "has changed from")
        self.assertEqual(0, self.other.counters()["writes"])

    def test_a_new_address_or_an_admins_key_for_the_same_maas_changes_nothing(self):
        self.heat.configure("maas", api_key=USER_KEY)
        stack = self.create(group(count=2))
        self.heat.network.mount("http://moved.test/", self.maas.adapter())
        self.heat.configure("maas", url="http://moved.test/MAAS", api_key=API_KEY)
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_the_operator_can_vouch_for_a_maas_in_which_nothing_is_left(self):
        stack = self.create(deployment())
        self.simulator.call("DELETE", f"machines/{stack['box'].id}/")
        self.heat.network.mount("http://moved.test/", self.maas.adapter())
        self.heat.configure("maas", url="http://moved.test/MAAS")
        [login] = re.findall(r"add (\w+) to previous_logins", stack.delete().reason)
        self.heat.configure("maas", previous_logins=login)
        self.assertComplete(stack.delete())


class RestoredDatabase(StoppingTestCase):
    def setUp(self):
        super().setUp()
        self.stack = self.create(group(count=2, **SERVING))
        backup, live = sqlite3.connect(":memory:"), self.heat.database._connection
        live.backup(backup)
        self.assertComplete(self.stack.update(group(count=3, **SERVING)))
        backup.backup(live)
        self.heat.kill()

    def assertNothingLeft(self):
        self.assertComplete(self.stack.delete())
        self.assertAllFree()
        self.assertEqual((set(), {}), (self.wrongly_enabled, self.web.members))

    def test_a_delete_finds_the_machine_and_its_node(self):
        self.assertNothingLeft()

    def test_a_check_and_an_update_name_it_and_leave_it_running(self):
        self.assertFailed(self.stack.check(), "node-003", "had no record")
        self.assertComplete(self.stack.update(group(count=2, **SERVING)))
        self.assertIn("found node-003 again", str(self.stack.events("box")))
        self.assertEqual((0, 3), (self.wipes(), len(self.web.enabled())))
        self.assertComplete(self.stack.update(group(count=2, remove=["node-003"], **SERVING)))
        self.assertEqual((1, 2), (self.wipes(), len(self.web.members)))
        self.assertComplete(self.stack.check())
        self.assertNothingLeft()

    def test_the_same_growth_again_gives_it_its_place_back(self):
        self.assertComplete(self.stack.update(group(count=3, **SERVING)))
        self.assertComplete(self.stack.check())
        self.assertEqual(
            (3, 3), (sum(self.column("installs")), self.stack.attribute("box", "size"))
        )
        self.assertNothingLeft()

    def test_a_node_whose_machine_is_free_by_now_is_removed(self):
        self.release_by_hand("node-003")
        self.assertFailed(self.stack.check(), "belongs to no member")
        self.assertComplete(self.stack.update(group(count=2, **SERVING)))
        self.assertEqual(2, len(self.web.members))


class Power(StoppingTestCase):
    def test_a_member_that_is_off_fails_the_check_and_is_powered_on_by_an_update(self):
        stack = self.create(group(count=2, **SERVING))
        user_data = self.column("user_data")
        self.by_hand("node-002", "power_off")
        self.heat.advance(5)
        self.assertFailed(stack.check(), "node-002", "powered off")
        self.assertComplete(stack.update())
        self.assertEqual(["on", "on"], self.column("power_state")[:2])
        self.assertEqual((0, user_data), (self.wipes(), self.column("user_data")))

    def test_after_a_failed_resume_no_member_joins_while_it_is_off(self):
        def audit():
            off = [m for m in self.simulator.machines() if m["power_state"] == "off"]
            self.wrongly_enabled |= self.web.enabled() & {a for m in off for a in m["addresses"]}

        stack = self.assertComplete(self.create(group(count=2, **SERVING)).suspend())
        self.heat.each_tick(audit)
        self.simulator.outage()
        self.assertFailed(stack.resume())
        self.simulator.outage(False)
        self.assertComplete(stack.update())
        self.assertEqual((2, set()), (len(self.web.enabled()), self.wrongly_enabled))


class Capacity(StoppingTestCase):
    def least_deployed_during(self, action):
        counts = []
        stop = self.heat.each_tick(lambda: counts.append(len(self.hosts("Deployed"))))
        action()
        stop()
        return min(counts)

    def test_an_old_machine_serves_until_a_successor_does(self):
        def template(text):
            return fleet(text, count=2, min_count=1, on_change="REPLACE")

        stack = self.create(template("a"))
        self.simulator.fail("deployment", times=2)
        for _ in range(2):
            self.assertFailed(stack.update(template("b")), "Installation failed")
            self.assertEqual(["a", "a"], self.installed())
        self.assertEqual(2, self.least_deployed_during(stack.update))
        self.assertEqual((["b", "b"], 6), (self.installed(), len(self.hosts("Ready"))))

    def test_a_roll_keeps_min_count_in_service(self):
        stack = self.create(fleet("a", count=5, min_count=3, max_in_flight=4))
        roll = fleet("b", count=5, min_count=3, max_in_flight=4)
        self.assertEqual(3, self.least_deployed_during(lambda: stack.update(roll)))

    def test_and_goes_one_at_a_time_where_that_leaves_no_room(self):
        def template(text):
            names = [f"node-00{n}" for n in range(1, 5)]
            sizes = {"machines": names, "min_count": 3, "max_in_flight": 2}
            return group(**sizes, user_data=text, on_change="REDEPLOY")

        self.simulator.fail("deployment", "node-004", times=9)
        stack = self.create(template("a"))
        self.assertEqual(2, self.least_deployed_during(lambda: stack.update(template("b"))))
        self.assertEqual(["b"] * 3, self.installed())

    def test_in_a_swap_only_the_member_whose_address_passes_on_goes_first(self):
        def template(*members):
            named = [
                {"machine": f"node-00{n}", "vars": {"ip": f"192.0.2.{ip}"}} for n, ip in members
            ]
            return group(machines=named, interfaces=STATIC)

        stack = self.create(template((1, 11), (2, 12), (3, 13)))
        swap = template((4, 11), (5, 22), (6, 23))
        self.assertEqual(2, self.least_deployed_during(lambda: stack.update(swap)))
        self.assertEqual(["node-004", "node-005", "node-006"], self.hosts("Deployed"))
