"""What the fault sweeps of deployments share."""

from heat_plugins.tests.harness.sweep import Delete, sweep

BYSTANDERS = ("bystander", "neighbour")


class Sweeps:
    machines = 4

    def populate(self):
        self.simulator.set_durations(deploy_seconds=2, release_seconds=1, erase_seconds=1)
        self.simulator.add_machines(hostname="bystander", status="Deployed", owner="admin")
        self.simulator.add_machines(hostname="neighbour", status="Allocated", owner="user")
        self.before = self.simulator.snapshot()
        self.bystanders = {name: self.simulator.machine(name) for name in BYSTANDERS}

    def sweep(self, steps, erased=False, **options):
        """Each step is an operation, how many machines it leaves held, and installs so far."""
        expected = {operation: rest for operation, *rest in steps}

        def check(run):
            now = {n: self.simulator.machine(n) for n in self.bystanders}
            self.assertEqual(self.bystanders, now, "a bystander changed")
            ours = [m for m in self.simulator.machines() if m["hostname"] not in self.bystanders]
            held = [m["status"] for m in ours if m["status"] != "Ready"]
            installs = sum(m["installs"] for m in ours)
            self.assertFalse(erased and any(m["freed_unerased"] for m in ours), "freed unerased")
            if run.deleted:
                self.assertEqual([], held, "leaked")
                self.assertLessEqual(installs, steps[-1][2], "installed twice")
                self.assertAsBefore()
            else:
                count, total = expected[run.operation]
                self.assertEqual(["Deployed"] * count, held, "leaked, or allocated twice")
                self.assertEqual(total, installs, "installed twice")
            # Only a request that lands after our look can take a machine that we then give back.
            if run.point and run.point.fault != "late-after-look" and not run.deleted:
                idle = [m["hostname"] for m in ours if m["allocations"] and not m["installs"]]
                self.assertEqual([], idle, "allocated twice")

        operations = [*expected, Delete()]
        return sweep(self, operations, set_up=self.populate, check=check, **options)

    def assertAsBefore(self):
        after = self.simulator.snapshot()
        changed = [
            (kind, name)
            for kind, objects in self.before.items()
            for name in objects | after[kind]
            if objects.get(name) != after[kind].get(name)
        ]
        self.assertEqual([], changed, "not as it was found")
