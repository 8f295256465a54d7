"""The rolling example on real Heat, Swift and Octavia, with the test playing the machines."""

import time

from heat_plugins.tests.functional import base
from heat_plugins.tests.functional.base import EXAMPLES
from heat_plugins.tests.functional.machines import Machines


@base.needs_simulator("to fail an install and to show the user data")
class Rolling(base.FunctionalTest):
    services = ("maas", "swift", "octavia")
    machines = 12

    def test_a_roll_with_a_kill_and_a_failed_install_keeps_nine_serving(self):
        self.octavia.set_delay(0.3)
        pool = self.create_pool()
        machines = Machines(self.simulator, self.admin.balancers, pool.id)
        machines.start()
        self.addCleanup(machines.join)
        self.addCleanup(machines.stop.set)
        parameters = {"pool": pool.id, "drain": 1, "count": 12, "series": "jammy"}
        stack = self.create_stack(
            (EXAMPLES / "rolling-fleet.yaml").read_text(), parameters=parameters
        )
        self.simulator.fail("deployment", stack.outputs()["hostnames"][7])
        began = time.time()

        stack.update(parameters=parameters | {"series": "noble"}, wait=False)
        self.wait_for(lambda: self.installs() > 16, "the second three to be installing")
        self.crash_engine()
        self.assertIn("Installation failed", stack.update(fails=True))
        stack.update()
        machines.stop.set()
        machines.join()

        self.assertIsNone(machines.error)
        deployed = self.simulator.machines("Deployed")
        self.assertEqual(
            (["noble"] * 12, 25), ([m["distro_series"] for m in deployed], self.installs())
        )
        looks = [look for look in machines.timeline if look[0] >= began]
        self.assertEqual(9, min(len(enabled) for *_, enabled in looks))
        spells = list(self.spells_of_service(machines.signals.values()))
        for first, last, enabled in machines.timeline:
            working = {
                address for address, since, until in spells if since <= last and first < until
            }
            self.assertEqual(set(), enabled - working, f"{first - began:.1f} s into the roll")
        self.assertEqual(12, len(self.admin.balancers.members(pool.id)))

        stack.delete()
        self.assertEqual([], self.admin.balancers.members(pool.id))
        self.assertEqual(12, len(self.simulator.machines("Ready")))
        self.assertEqual(
            [], [c for c in self.admin.swift.get_account()[1] if stack.id in c["name"]]
        )

    def installs(self):
        return sum(machine["installs"] for machine in self.simulator.machines())

    def spells_of_service(self, signals):
        """From each install's signal until MAAS says that its machine left Deployed."""
        for hostname, address, since in signals:
            ends = [c["time"] for c in self.simulator.timeline(hostname) if c["from"] == "Deployed"]
            yield address, since, min((end for end in ends if end > since), default=float("inf"))
