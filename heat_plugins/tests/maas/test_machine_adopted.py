"""What a take-over would change of an adopted machine is said beforehand."""

import json

import ddt

from heat_plugins.tests.harness.hardware import PASSWORD, POWER, SUBNET, alone, existing
from heat_plugins.tests.harness.rack import RackTestCase, rack

STALE = {"power_address": "203.0.113.99", "power_pass": "an-earlier-password"}
BOTH = "power_parameters differs from MAAS's in power_address, power_pass"
HEADER = "hostname,power_address"


@ddt.ddt
class PowerSettings(RackTestCase):
    def setUp(self):
        super().setUp()
        self.add_with("m1")

    def add_with(self, hostname, **power):
        self.add(hostname)
        self.edit(hostname, **{f"power_parameters_{k}": v for k, v in (POWER | power).items()})

    def assertNoValueIn(self, text):
        for value in (*STALE.values(), PASSWORD, POWER["power_address"]):
            self.assertNotIn(value, text + self.heat.log)

    def readings(self):
        return [each["op"] for each in self.simulator.journal()].count("power_parameters")

    def test_a_check_names_the_keys_that_differ_and_no_value(self):
        stack = self.create(existing("ADOPT", power_parameters=POWER | STALE))
        self.assertFailed(stack.check(), BOTH)
        self.assertNoValueIn(stack["it"].reason)
        self.assertComplete(stack.update(alone(existing("ADOPT", power_parameters=POWER))))
        self.assertComplete(stack.check())

    @ddt.data(
        {"cipher_suite_id": 3},
        {"power_user": " root "},
        {"k_g": "", "power_pass": None},
        {"workaround_flags": ["authcap", "opensesspriv"]},
        {"workaround_flags": []},
        {"skip_check": True},
    )
    def test_what_maas_would_store_as_it_is_now_is_no_difference(self, power):
        self.edit("m1", power_parameters_workaround_flags=["opensesspriv", "authcap"])
        self.assertComplete(self.create(existing("ADOPT", power_parameters=power)).check())

    def test_a_machine_that_is_ours_may_have_got_another_account(self):
        stack = self.create(existing("TAKE_OVER", power_parameters=POWER))
        self.edit("m1", power_parameters_power_user="maas")
        self.simulator.clear_journal()
        self.assertComplete(stack.check())
        self.assertEqual(0, self.readings())

    @ddt.data("ADOPT", None)
    def test_the_plan_of_a_take_over_names_the_keys_that_it_changes(self, before):
        adopted = existing("ADOPT", power_parameters=POWER | STALE)
        stack = self.create(adopted if before else {"type": "OS::Heat::None"})
        plan = stack.plan(alone(existing("TAKE_OVER", power_parameters=POWER | STALE)))
        [line] = plan.machines
        self.assertEqual("TAKE_OVER", line["action"])
        self.assertIn("it overwrites MAAS's power_address, power_pass", line["reasons"])
        self.assertNoValueIn(json.dumps(plan.machines))
        [line] = stack.plan(alone(existing("TAKE_OVER", power_parameters=POWER))).machines
        self.assertNotIn("power", str(line["reasons"]))

    def test_a_group_reads_them_in_one_request(self):
        self.add_with("m2", power_address="203.0.113.2", power_pass="another")
        self.add_with("m3", power_address="203.0.113.3")
        rows = [f"m{number},203.0.113.{number}" for number in (1, 2, 3)]
        stack = self.up(*rows, header=HEADER, if_exists="ADOPT")
        self.assertFailed(stack.check(), "1 of 3", "m2 (", "differs from MAAS's in power_pass")
        self.assertEqual(1, self.readings())
        plan = stack.plan(rack(*rows, header=HEADER, if_exists="TAKE_OVER"))
        said = [line["machine"] for line in plan.machines if "power_pass" in str(line["reasons"])]
        self.assertEqual((["m2"], 2, []), (said, self.readings(), self.writes()))

    def test_the_interfaces_of_a_row_are_compared_too(self):
        wanted = [{"name": "eth0", "mtu": 9000, "links": [{"subnet": SUBNET}]}]
        options = {"header": HEADER, "interfaces": wanted}
        stack = self.up("m1,203.0.113.1", if_exists="ADOPT", **options)
        self.assertFailed(stack.check(), "interface eth0 has mtu")
        [line] = stack.plan(rack("m1,203.0.113.1", if_exists="TAKE_OVER", **options)).machines
        self.assertIn("interface eth0 has mtu", str(line["reasons"]))
