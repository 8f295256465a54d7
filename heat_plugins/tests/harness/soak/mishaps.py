"""What happens to the soak's users."""

import contextlib
import dataclasses

from heat.common import exception

from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.soak.tenant import SCALING
from heat_plugins.tests.harness.soak.users import Users


def is_write(request):
    return request.method != "GET"


class Mishaps(Users):
    def freeze_a_worker(self):
        """In mid-roll. Another takes over, the first wakes, and a harmless update follows."""
        if not (tenant := self.someone(self.held_by)):
            return
        wish = self.roll(tenant)
        self.send(tenant, wish)
        self.heat.advance(self.dice.choice([3, 6, 12]))
        wake = self.heat.freeze()
        try:
            with contextlib.suppress(exception.HeatException):
                self.send(tenant, wish)
            self.heat.advance(self.dice.choice([20, 200, 200]))
            # An alarm that the worker was handling may still resize a scaling group.
            taken_over = tenant.is_at_rest and tenant.container != SCALING
            before = [holder["box"].data for holder in tenant.holders]
        finally:
            wake()
        self.heat.advance(30)
        if taken_over and tenant.stack.status == "UPDATE_COMPLETE":
            after = [holder["box"].data for holder in tenant.holders]
            self.assertEqual(before, after, "a woken worker wrote")
            self.done["take-overs"] += 1
        annotated = wish.properties | {"annotations": {"a": "b"}}
        self.send(tenant, dataclasses.replace(wish, properties=annotated))

    def spoil_request(self):
        if self.fault is None or self.fault.met:
            kind = self.dice.choice([kind for kind in faults.ALL if kind != "late-after-look"])
            which = self.dice.choice([is_write, is_write, self.dice.randint(1, 8)])
            if self.fault:
                self.fault.finish()
            self.fault = faults.ALL[kind](self.heat, which)

    def spoil_hardware(self):
        self.simulator.fail(self.dice.choice(["deployment", "release"]))

    def free_by_hand(self):
        if deployed := [m for m in self.simulator.machines("Deployed") if not m["locked"]]:
            machine = self.dice.choice(deployed)
            self.bystanders.pop(machine["hostname"], None)
            for tenant in self.tenants:
                if tenant.stack.id == self.root_of(machine):
                    tenant.edited, tenant.drifted, tenant.forecast = True, True, None
            with contextlib.suppress(ValueError):
                self.by_hand(machine["hostname"], "release")
            after = self.simulator.machine(machine["hostname"])
            if after["status"] == "Deployed" and not self.root_of(after):
                self.bystanders[after["hostname"]] = after

    def take_by_hand(self):
        if (free := self.hosts("Ready")) and len(self.bystanders) < 2:
            name, user = self.dice.choice(free), self.dice.choice(["admin", "other"])
            self.by_hand(name, "deploy", user=user)
            self.simulator.hardware("deployed", name)
            self.bystanders[name] = self.simulator.machine(name)
