"""Machines that take time to boot and can fall sick, behind a monitor that is slow to notice."""

import math

from heat_plugins.loadbalancer.backend import Probing
from heat_plugins.tests.harness.deployment.cases import CareTestCase

#: Seconds for which the monitor calls a new node up, whatever it does.
UNPROBED = 12


class UnkindTestCase(CareTestCase):
    def reset(self):
        super().reset()
        self.simulator.set_durations(boot_seconds=20, shutdown_seconds=4, power_seconds=2)
        self.web.probes = Probing(UNPROBED + 3, while_draining=True)
        #: What the monitor says of a hostname in place of the truth.
        self.says = {}
        #: User data with which a machine never answers.
        self.bad_image = "bad"
        self._joined = {}
        self.watch()
        self.heat.each_tick(self._count)

    def watch(self):
        """From now on: the fewest that served, and those that took traffic and did not work."""
        self.fewest, self.failing = math.inf, set()

    def working(self):
        return [
            it
            for it in self.simulator.machines()
            if it["works"] and it["user_data"] != self.bad_image
        ]

    def _count(self):
        working = self.working()
        addresses = {address for it in working for address in it["addresses"]}
        for node in self.web.members.values():
            self._joined.setdefault(node.id, self.heat.now())
        self.failing |= self.web.enabled() - addresses
        serving = self.web.enabled() & addresses if self.web.timeline else working
        self.fewest = min(self.fewest, len(serving))

    def monitor(self, address):
        for machine in self.simulator.machines():
            if address in machine["addresses"] and machine["hostname"] in self.says:
                return self.says[machine["hostname"]]
        [node] = [it for at, it in self.web.members.items() if at.address == address]
        new = self.heat.now() - self._joined.get(node.id, math.inf) < UNPROBED
        if new or any(address in it["addresses"] for it in self.working()):
            return "DRAINING" if node.settings.condition == "DRAINING" else "ONLINE"
        return "ERROR"

    def running(self, template, **options):
        """A stack named web whose machines have booted, and been probed."""
        stack = self.create(template, name="web", **options)
        self.heat.advance(30)
        self.watch()
        return stack

    def rows(self, stack, *columns):
        rows = stack.attribute("box", "heat_plugins.members")
        return {row["hostname"]: tuple(row[name] for name in columns) for row in rows}

    def released(self):
        """Hostnames, in order."""
        changes = self.simulator.timeline()
        return [
            it["hostname"]
            for it in changes
            if it["from"] == "Deployed" and it["to"] in ("Releasing", "Disk erasing")
        ]

    def supervise(self, seconds):
        end = self.heat.now() + seconds
        while self.heat.now() < end:
            self.command("supervise", "--once")
            self.heat.advance(30)
