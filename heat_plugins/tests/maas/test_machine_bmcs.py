"""No row gets the BMC of another machine, and rows can trade theirs."""

import ddt

from heat_plugins.tests.harness.hardware import alone, machine
from heat_plugins.tests.harness.rack import RackTestCase, mac, rack

LIVE = "203.0.113.1"


def rows(*bmcs):
    return [f"n{at},{mac(at)},bmc{bmc}.example.com" for at, bmc in enumerate(bmcs, 1)]


@ddt.ddt
class Bmcs(RackTestCase):
    def add_live_server(self):
        self.add("db")
        self.edit("db", power_parameters_power_address=LIVE, power_parameters_power_pass="other")
        self.deploy("db")
        self.writes()

    def addresses(self):
        return [each["power_parameters"]["power_address"] for each in self.simulator.machines()]

    @ddt.data(f"new,,{LIVE}", f"new,{mac(9)},{LIVE}", f"new,,https://{LIVE}:443/")
    def test_a_live_server_is_not_enlisted_again_through_its_bmc(self, line):
        self.add_live_server()
        self.assertFailed(
            self.heat.create(rack(1, line)), "row 3, column power_address: db (", "the same BMC"
        )
        self.assertEqual([], self.writes())

    def test_nor_by_a_machine_resource(self):
        self.add_live_server()
        self.assertFailed(self.heat.create(alone(machine())), "power_parameters: db (")
        self.assertEqual([], self.writes())

    def test_nor_does_an_edit_point_a_row_at_it(self):
        self.add_live_server()
        self.assertUntouched(self.up(1), rack(f"n1,{mac(1)},{LIVE}"), "the same BMC")

    @ddt.data(("ADOPT", "db"), ("TAKE_OVER", "new"))
    @ddt.unpack
    def test_a_row_without_a_mac_address_finds_its_machine_by_its_bmc(self, if_exists, name):
        self.add_live_server()
        stack = self.up(f"new,,{LIVE}", if_exists=if_exists)
        self.assertEqual({name: 0}, self.counts())
        self.assertEqual([self.simulator.machine(name)["system_id"]], stack.outputs["system_ids"])
        self.assertComplete(stack.update(converge=True))
        self.assertEqual([], self.writes())

    @ddt.data((2, 1, 3), (2, 3, 1), (2, 4, 3))
    def test_rows_trade_their_bmcs_in_one_update(self, order):
        stack = self.up(1, 2, 3)
        before = stack.outputs["system_ids"]
        self.assertComplete(stack.update(rack(*rows(*order))))
        self.assertEqual([f"bmc{number}.example.com" for number in order], self.addresses())
        self.assertEqual((before, {1}), (stack.outputs["system_ids"], {*self.counts().values()}))

    def test_a_sheet_that_has_not_changed_asks_for_no_bmc(self):
        self.assertComplete(self.up(1, 2).update(rack(1, 2, description="Rack 7")))
        self.assertNotIn("power_parameters", [each["op"] for each in self.simulator.journal()])
