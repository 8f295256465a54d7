"""One serving group on hardware that is slow and falls sick, behind a monitor that errs.

The oracle takes each machine's true health from the simulator, and uses nothing of the product.
"""

import collections
import contextlib
import math
import random
import re

from heat.common import exception

from heat_plugins.tests.harness.deployment.base import group
from heat_plugins.tests.harness.deployment.cases import POOL
from heat_plugins.tests.harness.deployment.unkind import UnkindTestCase

MIN_COUNT = 3
#: Seconds between the supervisor's looks, and for which a member must be unhealthy.
LOOK_EVERY, REPAIR_AFTER = 20, 40
#: Seconds for which a look may be acted on: the monitor's lag, a drain, and a turn.
LAG = 40
#: Seconds of true health after which no repair of a machine can still be under way.
THROUGHOUT = 600


class Sickness(UnkindTestCase):
    machines = 9

    def start(self, seed):
        self.reset()
        self.heat.serialize_pools()
        self.dice, self.story, self.wrongs = random.Random(seed), [], []
        random.seed(seed)
        self.simulator.set_durations(
            boot_seconds=self.dice.choice([5, 30]),
            shutdown_seconds=self.dice.choice([2, 40]),
            power_poll_seconds=self.dice.choice([0, 20]),
            erase_seconds=self.dice.choice([4, 70]),
        )
        steps = [["REINSTALL"], ["REINSTALL", "REPLACE"], ["REBOOT", "REPLACE"]][seed % 3]
        self.properties = POOL | {
            "count": 4,
            "min_count": MIN_COUNT,
            "max_in_flight": self.dice.choice([1, 4]),
            "user_data": "0",
            "on_change": "REDEPLOY",
            "release": {"erase": self.dice.random() < 0.4},
            "rolling_update": {"health_timeout": 60},
            "reboot": {"shutdown_timeout": 60, "boot_time": 45},
            "repair": {"after": REPAIR_AFTER, "max_unhealthy": 2, "steps": steps},
        }
        #: By hostname: when it last truly failed, was last seen to serve, and was last slandered.
        self.failed_at, self.served_at, self.slandered_at = (
            collections.defaultdict(lambda: -math.inf) for _ in range(3)
        )
        self.held, self.lies, self._has_worked, self.sizes = set(), {}, set(), {4}
        self.stack = self.running(group(**self.properties))
        self.heat.network.intercept(self.audit_write)
        self.heat.each_tick(self.observe)
        self.observe()

    def ours(self):
        return [it for it in self.simulator.machines() if it["owner"]]

    def anyone(self):
        deployed = [it["hostname"] for it in self.ours() if it["status"] == "Deployed"]
        return self.dice.choice(deployed) if deployed else "node-001"

    def pass_time(self, seconds):
        for _ in range(seconds // LOOK_EVERY):
            with contextlib.suppress(exception.HeatException):
                self.stack.signal("box", {"action": "repair"})
            self.heat.advance(LOOK_EVERY)

    # The oracle.

    def observe(self):
        now, enabled = self.heat.now(), self.web.enabled()
        self.says = {name: word for name, (word, until) in self.lies.items() if now < until}
        for machine in self.simulator.machines("Deployed"):
            name, install = machine["hostname"], (machine["hostname"], machine["installs"])
            if machine["works"]:
                self._has_worked.add(install)
            elif install in self._has_worked or machine["power"] != "on" or machine["fault"]:
                self.failed_at[name] = now
            hidden = self.says.get(name) == "OFFLINE"
            if (machine["works"] or hidden) and enabled.intersection(machine["addresses"]):
                self.served_at[name] = now
            if self.says.get(name) == "ERROR":
                self.slandered_at[name] = now

    def audit_write(self, request, send):
        if named := re.search(r"/machines/(\w+)/\?op=(release|power_o\w+)", request.url):
            machine = self.simulator.machine(named[1])
            if machine["hostname"] in self.held:
                self.wrongs.append(f"{machine['hostname']} was held, and got a {named[2]}")
            if machine["works"] and named[2] != "power_on":
                self.audit_budget(machine["hostname"])
            if machine["status"] == "Deployed" and named[2] == "release":
                self.audit_repair(machine["hostname"])
        return send()

    def audit_repair(self, name):
        data = self.stack["box"].data
        if "heat_plugins.lease" in data and '"action":"repair"' in data["heat_plugins.request"]:
            self.done["repair wipes"] += 1
            if self.heat.now() - self.failed_at[name] > THROUGHOUT:
                self.wrongs.append(f"a repair wiped {name}, which was healthy throughout")

    def audit_budget(self, name):
        """For a machine that works, and that stays in the group."""
        now, ours = self.heat.now(), self.ours()
        seemed_sick = now - max(self.failed_at[name], self.slandered_at[name]) < LAG
        if seemed_sick or now - self.served_at[name] > LAG or len(ours) > min(self.sizes):
            return
        self.done["healthy turns"] += 1
        serving = [
            other
            for machine in ours
            if (other := machine["hostname"]) != name
            # One that has only just fallen sick may be counted on, and one that we took may not.
            if now - self.served_at[other] < (LAG if self.is_in_the_pool(machine) else 1)
        ]
        if len(serving) < min(MIN_COUNT, len(ours) - 1):
            self.wrongs.append(f"{name} was taken while only {serving} served")

    def is_in_the_pool(self, machine):
        return bool(self.web.enabled().intersection(machine["addresses"]))

    def audit(self):
        self.assertEqual([], self.wrongs)
        if self.stack.status == "UPDATE_COMPLETE":
            self.sizes = {self.properties["count"]}
        if self.heat.timeline.idle:
            phases = self.rows(self.stack, "phase", "status")
            free = [name for name, row in phases.items() if row == ("releasing", "Ready")]
            self.assertEqual([], free, "wiped, and left for anyone to take")

    # What the users do.

    def update(self, timeout=60, **changes):
        self.stack.update(group(**self.properties | changes), timeout=timeout, wait=False)
        self.properties |= changes
        self.sizes.add(self.properties["count"])

    def roll(self):
        self.update(user_data=str(len(self.story)))

    def roll_in_too_little_time(self):
        self.update(self.dice.choice([1, 2, 3]), user_data=str(len(self.story)))

    def resize(self):
        self.update(count=self.dice.choice([4, 5]))

    def reboot_all(self):
        self.stack.signal("box", {"action": "reboot", "all": True, "timeout": 900})

    def hold(self):
        if not self.held:
            self.stack.signal("box", {"action": "hold", "machines": [name := self.anyone()]})
            self.held.add(name)
            self.heat.advance(10)
            self.simulator.hardware("powered-off", name)

    def unhold(self):
        if self.held:
            self.stack.signal("box", {"action": "unhold", "machines": list(self.held)})
            self.held.clear()

    # What happens to them.

    def fall_sick(self):
        what = self.dice.choice(["hangs", "corrupted", "powered-off", "loses-power"])
        self.simulator.hardware(what, self.anyone())

    def lose_a_bmc(self):
        self.simulator.hardware("bmc-fails", self.anyone())

    def mend_hardware(self):
        for name in self.column("hostname"):
            self.simulator.hardware("recovers", name)
            self.simulator.hardware("bmc-ok", name)

    def flap(self):
        """For less than a repair waits, and then it is right again for at least one look."""
        self.lies[self.anyone()] = "ERROR", self.heat.now() + self.dice.choice([3, 25])
        self.observe()
        self.pass_time(3 * LOOK_EVERY)

    def lose_heartbeats(self):
        names = self.dice.choice([[self.anyone()], [self.anyone()], self.column("hostname")])
        self.lies |= dict.fromkeys(names, ("OFFLINE", self.heat.now() + 120))
        self.observe()

    def wind_up(self):
        self.lies.clear()
        self.mend_hardware()
        self.heat.advance(30)
        self.heat.settle()
        self.unhold()
        self.heat.settle()
        self.stack.update(group(**self.properties), timeout=60, converge=True)
        self.assertComplete(self.stack)
        self.audit()
        self.assertEqual(
            [self.properties["count"]] * 2, [len(self.ours()), len(self.web.enabled())]
        )
        self.sizes = {0}
        self.assertComplete(self.stack.delete())
        self.assertAllFree()
