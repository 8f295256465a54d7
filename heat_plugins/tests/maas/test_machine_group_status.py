"""A MachineGroup's rows in the status."""

import mock

from heat_plugins.core.protocol import MEMBERS_ATTRIBUTE
from heat_plugins.maas.machine_group import status
from heat_plugins.tests.harness.rack import RackTestCase, rack


class Rows(RackTestCase):
    def rows(self, stack, *keys):
        rows = stack.attribute("rack", MEMBERS_ATTRIBUTE)
        return [tuple(row[key] for key in ("hostname", *keys)) for row in rows]

    def test_only_the_row_that_is_worked_on_is_behind(self):
        stack = self.up(1)
        self.simulator.set_durations(commission_seconds=60)
        stack.update(rack(1, 2), wait=False)
        self.heat.advance(20)
        self.assertEqual("1 of 2 ready, 1 commissioning", stack["rack"].reason)
        self.assertEqual(
            [("n1", "ready", True, None), ("n2", "commissioning", False, "commissioning")],
            self.rows(stack, "phase", "up_to_date", "waiting_for"),
        )
        self.assertEqual("2 of 2 ready", stack.wait()["rack"].reason)
        self.assertEqual(("n2", "healthy", "off"), self.rows(stack, "health", "power_state")[1])

    def test_a_failed_row_says_why(self):
        self.simulator.fail("commissioning")
        stack = self.up(1, min_count=0)
        [(_, phase, health, why)] = self.rows(stack, "phase", "health", "health_reason")
        self.assertEqual(("failed", "unhealthy"), (phase, health))
        self.assertIn("Scripts: ", why)
        self.assertEqual("0 of 1 ready, 1 failed", stack["rack"].reason)

    def test_of_a_large_group_only_troubled_machines_are_read(self):
        stack = self.up(1, 2)
        system_id = self.simulator.machine("n2")["system_id"]
        self.simulator.fail("commissioning")
        self.simulator.call("POST", f"machines/{system_id}/?op=commission")
        self.heat.advance(30)
        with mock.patch.object(status, "MOST_READ", 1):
            rows = self.rows(stack, "health", "status")
        self.assertEqual(
            [("n1", "healthy", None), ("n2", "unhealthy", "Failed commissioning")], rows
        )
