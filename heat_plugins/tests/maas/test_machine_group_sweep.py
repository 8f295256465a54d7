"""Every fault at every request of OS::MAAS::MachineGroup."""

from heat_plugins.tests.harness.hardware import SUBNET
from heat_plugins.tests.harness.rack import RackTestCase, rack, row
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep

BOND = {"name": "bond0", "type": "bond", "parents": ["eth0", "eth1"], "links": [{"subnet": SUBNET}]}


class Sweeps(RackTestCase):
    def populate(self):
        self.add("bystander", status="Deployed")
        self.before = self.simulator.snapshot()

    def sweep(self, templates, check, sample):
        operations = [Create(templates[0]), *map(Update, templates[1:]), Delete()]

        def audit(run):
            now = self.simulator.snapshot()
            if run.deleted:
                self.assertEqual(self.before, now)
                return
            self.assertEqual(self.before["machines"]["bystander"], now["machines"]["bystander"])
            ours = [m for m in self.simulator.machines() if m["hostname"] != "bystander"]
            self.assertEqual({("Ready", 1)}, {(m["status"], m["commissionings"]) for m in ours})
            self.assertEqual(
                sorted(m["system_id"] for m in ours), sorted(run.stack.outputs["system_ids"])
            )
            check(operations.index(run.operation), ours, now)

        sweep(self, operations, set_up=self.populate, check=audit, sample=sample)

    def test_each_row_is_enlisted_once_and_deleted_with_its_row(self):
        def check(step, ours, now):
            hostnames, tag = [(["n1", "n2"], "old"), (["n1", "n2"], "new")][step]
            self.assertEqual(hostnames, sorted(m["hostname"] for m in ours))
            self.assertEqual([tag], list(now["tags"]))
            self.assertTrue(all(tag in m["tags"] for m in ours))
            self.assertEqual("23"[step], self.nic("eth0", "n2")["mac_address"][-1])

        # Row 1 goes, row 2 takes its name, and a new row takes that of row 2.
        second = rack(row(2, "n1"), row(3, "n2"), tags=["new"])
        self.sweep([rack(1, 2, tags=["old"]), second], check, sample=12)

    def test_storage_and_a_bond_are_set_up_once(self):
        def check(step, ours, now):
            self.assertEqual([f"auto {SUBNET}"], self.links("bond0", "n1"))
            self.assertEqual(1, len(self.record("n1")["volume_groups"]))

        self.sweep([rack(1, storage={"layout": "lvm"}, interfaces=[BOND])], check, sample=6)
