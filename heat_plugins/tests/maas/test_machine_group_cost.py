"""An edit of a large inventory reads the machines of the rows that change."""

from heat_plugins.tests.harness.rack import RackTestCase, group, mac, sheet
from heat_plugins.tests.harness.stack import hot

SIZE = 16


def rack(numbers=range(1, SIZE + 1), **changes):
    """``changes`` has, by hostname, the row that stands in its place."""
    rows = {f"n{n}": f"n{n},{mac(n)},10.0.0.{n},a" for n in numbers} | changes
    text = sheet(*rows.values(), header="hostname,pxe_mac,power_address,rack")
    return hot({"rack": group(text, description="Rack %rack%")})


class Records(RackTestCase):
    def reset(self):
        super().reset()
        self.stack = self.assertComplete(self.heat.create(rack()))
        self.simulator.clear_journal()

    def test_a_row_is_edited_added_and_removed_without_reading_the_rest(self):
        numbers = [n for n in range(1, SIZE + 2) if n != 3]
        wanted = rack(numbers, n5=f"n5,{mac(5)},10.0.0.5,b")
        planned = {(it["action"], it["machine"]) for it in self.stack.plan(wanted).machines}
        self.assertEqual({("CONFIGURE", "n5"), ("ADD", "n17"), ("RELEASE", "n3")}, planned)
        self.assertEqual(2, self.simulator.counters()["records_read"])
        self.assertComplete(self.stack.update(wanted))
        self.assertLess(self.simulator.counters()["records_read"], SIZE)
        self.assertEqual([f"n{n}" for n in numbers], self.stack.attribute("rack", "hostnames"))
        self.assertIn("Rack b", self.simulator.machine("n5")["description"])
        self.assertComplete(self.stack.check())

    def test_a_new_row_does_not_take_another_rows_machine_that_was_given_its_name_by_hand(self):
        system_id = self.simulator.machine("n4")["system_id"]
        self.simulator.call("PUT", f"machines/{system_id}/", {"hostname": "n17"})
        self.assertComplete(self.stack.update(rack(range(1, SIZE + 2))))
        self.assertEqual(system_id, self.simulator.machine("n4")["system_id"])
        self.assertEqual(SIZE + 1, len(set(self.stack.attribute("rack", "system_ids"))))

    def test_converge_mends_a_row_that_was_not_edited(self):
        system_id = self.simulator.machine("n4")["system_id"]
        self.simulator.call("DELETE", f"machines/{system_id}/")
        self.assertComplete(self.stack.update(rack(range(1, SIZE + 2)), converge=True))
        self.assertEqual(SIZE + 1, len(self.simulator.machines("Ready")))
