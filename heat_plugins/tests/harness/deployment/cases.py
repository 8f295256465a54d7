"""Test cases with a balancer, Swift, the command, plans and agents, each building on the last."""

import json
from pathlib import Path

import fixtures

from heat_plugins.tests.harness.commands import CommandTestCase
from heat_plugins.tests.harness.deployment.agents import Agents
from heat_plugins.tests.harness.deployment.base import FleetTestCase, group
from heat_plugins.tests.harness.probe import TYPE, probe_type
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.standin_balancer import StandInBalancers
from heat_plugins.tests.harness.swift import MemorySwift

SERVING = {
    "user_data": "%signal_url%",
    "ready_timeout": 60,
    "load_balancers": [{"pool": "web", "port": 80, "draining_timeout": 5}],
}


class ServiceTestCase(FleetTestCase):
    """Each machine signals a few seconds after it is deployed, and every second is audited."""

    def reset(self):
        super().reset()
        self.swift = MemorySwift(self.heat)
        self.balancers = self.useFixture(StandInBalancers(delay=1))
        self.web = self.balancers.pool("web")
        #: What machines send, by hostname; None is silence.
        self.bodies = {}
        self.signalled, self.wrongly_enabled, self.enabled_counts = set(), set(), []
        self._booted = {}
        self.heat.each_tick(self._tick)

    def _tick(self):
        working = set()
        for machine in self.simulator.machines("Deployed"):
            url, body = machine["user_data"] or "", self.bodies.get(machine["hostname"], b"")
            due = self._booted.setdefault(url, self.heat.now()) + 3 <= self.heat.now()
            if url.startswith("http") and url not in self.signalled and due and body is not None:
                self.swift.signal(url, body)
                self.signalled.add(url)
            if url in self.signalled:
                working.update(machine["addresses"])
        self.wrongly_enabled |= self.web.enabled() - working
        self.enabled_counts.append(len(self.web.enabled()))


SLOW_DRAIN = {"load_balancers": [{"pool": "web", "port": 80, "draining_timeout": 100}]}


def fleet(text, **more):
    return group(**{"count": 4, "user_data": text, "on_change": "REDEPLOY"} | more)


def nested(template, **siblings):
    """The template and files of a stack that has ``template`` two levels down."""
    middle = hot({"inner": {"type": "inner.yaml"}})
    files = {"middle.yaml": middle, "inner.yaml": template}
    return {"template": hot({"outer": {"type": "middle.yaml"}, **siblings}), "files": files}


class StoppingTestCase(ServiceTestCase):
    machines = 8

    def reset(self):
        super().reset()
        self.heat.register(TYPE, probe_type([]))

    def wipes(self):
        return sum(self.column("releases"))

    def installed(self):
        return sorted(machine["user_data"] for machine in self.simulator.machines("Deployed"))

    def until_reinstalling(self):
        self.heat.run_until(lambda: self.wipes() and self.hosts("Deploying"))

    def until_draining(self):
        self.heat.run_until(lambda: "DRAINING" in self.web.conditions().values())


class MachineCommandTestCase(CommandTestCase, StoppingTestCase):
    def setUp(self):
        super().setUp()
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)

    def present(self, template, files=None):
        """The words of `stack present` for the stack named web."""
        for name, content in {"top.yaml": template, **(files or {})}.items():
            (self.directory / name).write_text(json.dumps(content))
        return "stack", "present", "web", "-t", str(self.directory / "top.yaml")

    def assertAtRest(self):
        self.assertLessEqual(set(self.column("status")), {"Ready", "Deployed"})


class PlanTestCase(MachineCommandTestCase):
    def reset(self):
        super().reset()
        # So that the first member is always node-001.
        self.heat.serialize_pools()

    def lines(self, plan):
        self.assertIsNone(plan.error, self.heat.log)
        return [
            ("" if line["certain"] else "possibly ") + f"{line['action']} {line['machine']}"
            for line in plan.machines
        ]

    def foretold(self, stack, *template, **inputs):
        """The plan, once the update has been seen to wipe the same machines."""
        plan, before = stack.plan(*template, **inputs), self.column("releases")
        self.assertIsNone(plan.error, self.heat.log)
        self.assertComplete(stack.update(*template, **inputs))
        after = zip(self.column("hostname"), before, self.column("releases"), strict=True)
        self.assertEqual(
            sorted(name for name, old, new in after if new > old),
            sorted(line["machine"] for line in plan.machines if line["wipes"]),
        )
        return plan


POOL = {"load_balancers": SERVING["load_balancers"]}


class CareTestCase(PlanTestCase, ServiceTestCase):
    machines = 6

    def reset(self):
        super().reset()
        self.agents = Agents(self)
        self.sick = set()
        self.web.monitor = self.monitor

    def monitor(self, address):
        for machine in self.simulator.machines("Deployed"):
            if address in machine["addresses"] and machine["power_state"] == "on":
                return "ERROR" if machine["hostname"] in self.sick else "ONLINE"
        return "ERROR"

    def phases(self, stack):
        rows = stack.attribute("box", "heat_plugins.members")
        return {row["hostname"]: row["phase"] for row in rows}

    def until_phase(self, stack, phase):
        self.heat.run_until(lambda: phase in self.phases(stack).values(), 300)
        return [name for name, each in self.phases(stack).items() if each == phase]

    def said(self, stack):
        return " | ".join(event.reason for event in stack.events("box"))
