"""OS::MAAS::Machine and OS::MAAS::InterfaceLink through Heat's API."""

from pathlib import Path

from heat_plugins.tests.functional import base

EXAMPLE = (Path(__file__).parents[3] / "examples/machine.yaml").read_text()
PARAMETERS = {
    "pxe_mac": "52-54-00-AA-00-01",
    "bmc_address": "203.0.113.1",
    "bmc_password": "correct-horse-battery",
    "subnet": "192.0.2.0/24",
    "address": "192.0.2.50",
}


@base.needs_simulator("to be a server that is not enlisted yet")
class Machines(base.FunctionalTest):
    services = ("maas",)

    def setUp(self):
        super().setUp()
        self.simulator.set_durations(commission_seconds=1)
        self.before = self.simulator.snapshot()

    def test_the_example_is_created_edited_checked_and_deleted(self):
        self.assertIn("OS::MAAS::", self.refused(EXAMPLE, parameters=PARAMETERS, user=self.member))
        stack = self.create_stack(EXAMPLE, parameters=PARAMETERS)
        node, outputs = self.simulator.machine("db-01"), stack.outputs()
        self.assertEqual(("Ready", ["192.0.2.50"]), (node["status"], node["addresses"]))
        self.assertEqual(("db-01.maas", "192.0.2.50"), (outputs["fqdn"], outputs["address"]))
        mounts = {each["name"]: each["mount"] for each in outputs["block_devices"] if each["mount"]}
        self.assertEqual({"vg0-root": "/", "vg0-data": "/srv"}, mounts)

        stack.update(parameters=PARAMETERS | {"hostname": "db-02", "address": "192.0.2.51"})
        edited = self.simulator.machine(node["system_id"])
        self.assertEqual(("db-02", ["192.0.2.51"]), (edited["hostname"], edited["addresses"]))
        self.assertEqual(1, edited["commissionings"])
        stack.check()

        path = f"machines/{node['system_id']}/?op="
        self.simulator.call("POST", "machines/?op=allocate", {"name": "db-02"}, "user")
        self.assertIn("belongs to MAAS user user", stack.delete(fails=True))
        self.simulator.call("POST", f"{path}release")
        stack.delete()
        self.assertEqual(self.before, self.simulator.snapshot())
        self.assertNotIn(PARAMETERS["bmc_password"], self.engine_log())

    def test_a_killed_engine_leaves_one_machine_and_one_link(self):
        self.simulator.fault("hold-after", method="POST", path="^machines/$")
        stack = self.create_stack(EXAMPLE, parameters=PARAMETERS, wait=False)
        self.kill_at_held_request()
        self.simulator.fault("hold-after", op="link_subnet")
        stack.update(parameters=PARAMETERS, wait=False)
        self.kill_at_held_request()
        stack.update(parameters=PARAMETERS)
        node = self.simulator.machine("db-01")
        self.assertEqual((1, ["192.0.2.50"]), (node["commissionings"], node["addresses"]))
        self.assertEqual(self.machines + 1, len(self.simulator.machines()))
        stack.delete()
        self.assertEqual(self.before, self.simulator.snapshot())

    def kill_at_held_request(self):
        self.wait_for(lambda: self.simulator.wait_held(5), "the held request")
        self.crash_engine()
        self.simulator.release_held()
