"""Random creates, updates, cancels, deletes, crashes, faults and hand edits over several stacks.

HEAT_PLUGINS_SOAK=N runs seeds 0 to N-1, and HEAT_PLUGINS_SOAK=FIRST-LAST those.
"""

import collections
import contextlib
import dataclasses
import os
import random
import re
import sys

from heat.common import exception

from heat_plugins.tests.engine import faults
from heat_plugins.tests.engine.deployment.base import SUBNET, FleetTestCase, deployment, group
from heat_plugins.tests.engine.harness import EngineDied

STEPS, MOST_STACKS = 60, 3
LINKED = [{"name": "eth1", "links": [{"subnet": SUBNET}]}]


def seeds():
    first, _, last = os.environ.get("HEAT_PLUGINS_SOAK", "3").rpartition("-")
    return range(int(first), int(last) + 1) if first else range(int(last))


def is_write(request):
    return request.method != "GET"


@dataclasses.dataclass
class Tenant:
    """A stack, and what its user has asked for since it last completed an update."""

    stack: object
    make: object
    fixed: dict
    wishes: list
    deleting: bool = False
    unhealthy: bool = False
    edited: bool = False

    def permits_release(self, machine, held):
        return (
            self.deleting
            or self.unhealthy
            or any(held > wish.get("count", 1) for wish in self.wishes)
            or any(
                wish["on_change"] in ("REDEPLOY", "REPLACE")
                and wish["user_data"] != machine["user_data"]
                for wish in self.wishes
            )
        )


class Soak(FleetTestCase):
    machines = 8

    def test_nothing_is_leaked_shared_wiped_unasked_or_taken(self):
        self.done = collections.Counter()
        for seed in seeds():
            try:
                self.play(seed)
            except Exception as error:
                error.add_note(f"HEAT_PLUGINS_SOAK={seed}-{seed} repeats: {' '.join(self.story)}")
                raise
        self.assertGreater(self.done["installs"], 0)
        print(f"{len(seeds())} soak runs: {dict(self.done)}", file=sys.stderr)

    def play(self, seed):
        self.reset()
        self.heat.serialize_pools()
        self.dice, self.story = random.Random(seed), []
        random.seed(seed)
        self.tenants, self.bystanders, self.wrongs = [], {}, []
        self.fault = None
        self.heat.network.intercept(self.audit_write)
        moves = {
            self.create_one: 4, self.update_one: 8, self.delete_one: 2, self.cancel_one: 1,
            self.check_one: 1, self.mark_one: 1, self.heat.kill: 1, self.spoil_request: 4,
            self.spoil_hardware: 1, self.free_by_hand: 1, self.take_by_hand: 2,
        }  # fmt: skip
        for move in self.dice.choices(list(moves), list(moves.values()), k=STEPS):
            self.story.append(move.__name__)
            self.done[move.__name__] += 1
            # Heat refuses some actions in some states, and the engine may die during any.
            with contextlib.suppress(exception.HeatException, EngineDied):
                move()
            self.heat.advance(self.dice.choice([0, 1, 2, 4, 8, 16, 45]))
            self.audit()
        self.wind_up()

    def wind_up(self):
        self.simulator.clear_faults()
        for _ in range(4):
            for tenant in self.tenants:
                tenant.deleting = True
                with contextlib.suppress(exception.HeatException, EngineDied):
                    tenant.stack.delete()
            self.heat.advance(60)
            self.audit()
        self.assertEqual([], self.tenants)
        for machine in self.simulator.machines():
            self.done["installs"] += machine["installs"]
            if machine["hostname"] not in self.bystanders:
                self.assertEqual("Ready", machine["status"], f"{machine['hostname']} leaked")

    # What must hold.

    def holder(self, machine):
        mark = machine["agent_name"] or machine["annotations"].get("heat-mark", "")
        return mark.split(":")[1] if mark else None

    def held_by(self, tenant):
        return [m for m in self.simulator.machines() if self.holder(m) == tenant.stack.id]

    def audit_write(self, request, send):
        if named := re.search(r"/machines/(\w+)/\?op=release", request.url):
            machine = self.simulator.machine(named[1])
            tenant = next((t for t in self.tenants if t.stack.id == self.holder(machine)), None)
            if machine["status"] == "Deployed" and not (
                tenant and tenant.permits_release(machine, len(self.held_by(tenant)))
            ):
                self.wrongs.append(f"{machine['hostname']} was wiped unasked")
        return send()

    def audit(self):
        self.assertEqual([], self.wrongs)
        for name, truth in self.bystanders.items():
            self.assertEqual(truth, self.simulator.machine(name), "a bystander changed")
        for tenant in list(self.tenants):
            status, held = tenant.stack.status, self.held_by(tenant)
            if status == "DELETE_COMPLETE":
                self.assertEqual([], [m for m in held if m["status"] != "Releasing"], "leaked")
                self.tenants.remove(tenant)
            elif status in ("CREATE_COMPLETE", "UPDATE_COMPLETE") and not tenant.edited:
                wish = tenant.wishes[-1]
                self.assertEqual(["Deployed"] * wish.get("count", 1), [m["status"] for m in held])
                ids = [tenant.stack["box"].id]
                if tenant.make is group:
                    ids = tenant.stack.attribute("box", "system_ids")
                self.assertEqual(sorted(ids), sorted(m["system_id"] for m in held), "shared")
                tenant.wishes[:-1] = []
                if tenant.stack["box"].status != "CHECK_FAILED":
                    tenant.unhealthy = False
                self.done["complete"] += 1

    # What users do.

    def wish(self, make):
        wish = {
            "user_data": self.dice.choice("aab"),
            "on_change": self.dice.choice(["REFUSE", "REDEPLOY", "REPLACE", "IGNORE"]),
            "attempts": self.dice.choice([1, 2]),
        }
        return wish | ({"count": self.dice.randint(0, 3)} if make is group else {})

    def someone(self):
        return self.dice.choice(self.tenants) if self.tenants else None

    def create_one(self):
        if len(self.tenants) < MOST_STACKS:
            make = self.dice.choice([deployment, group])
            wish = self.wish(make)
            fixed = self.dice.choice([{}, {"interfaces": LINKED}, {"release": {"erase": True}}])
            stack = self.heat.create(make(**wish, **fixed), wait=False)
            self.tenants.append(Tenant(stack, make, fixed, [wish]))

    def update_one(self):
        if (tenant := self.someone()) and not tenant.deleting:
            wish = self.dice.choice([tenant.wishes[-1], self.wish(tenant.make)])
            converge = self.dice.random() < 0.3
            tenant.wishes.insert(0, wish)
            tenant.stack.update(tenant.make(**wish, **tenant.fixed), converge=converge, wait=False)
            tenant.wishes.append(wish)

    def delete_one(self):
        if tenant := self.someone():
            tenant.deleting = True
            tenant.stack.delete(wait=False)

    def cancel_one(self):
        if tenant := self.someone():
            tenant.stack.cancel(wait=False)

    def check_one(self):
        if tenant := self.someone():
            tenant.stack.check(wait=False)

    def mark_one(self):
        if tenant := self.someone():
            tenant.unhealthy = True
            tenant.stack.mark_unhealthy("box")

    # What happens to them.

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
        if deployed := self.simulator.machines("Deployed"):
            machine = self.dice.choice(deployed)
            self.bystanders.pop(machine["hostname"], None)
            for tenant in self.tenants:
                tenant.edited |= tenant.stack.id == self.holder(machine)
            with contextlib.suppress(ValueError):
                self.by_hand(machine["hostname"], "release")
            after = self.simulator.machine(machine["hostname"])
            if after["status"] == "Deployed" and not self.holder(after):
                self.bystanders[after["hostname"]] = after

    def take_by_hand(self):
        if (free := self.hosts("Ready")) and len(self.bystanders) < 2:
            name, user = self.dice.choice(free), self.dice.choice(["admin", "other"])
            self.by_hand(name, "deploy", user=user)
            self.simulator.hardware("deployed", name)
            self.bystanders[name] = self.simulator.machine(name)
