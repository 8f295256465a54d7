"""Templates and assertions for tests of Deployment and DeploymentGroup."""

import functools

from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.stack import hot

SUBNET = "192.0.2.0/24"
DEPLOYMENT, GROUP = "OS::MAAS::Deployment", "OS::MAAS::DeploymentGroup"


def deployment(extra=None, **properties):
    return hot({"box": {"type": DEPLOYMENT, "properties": properties, **(extra or {})}})


def group(extra=None, **properties):
    return hot({"box": {"type": GROUP, "properties": properties, **(extra or {})}})


def op(name):
    """A predicate for the faults."""
    return lambda request: request.url.endswith(f"op={name}")


class FleetTestCase(EngineTestCase):
    machines = 3

    def reset(self):
        super().reset()
        self.simulator.reset(self.machines, deploy_seconds=5, release_seconds=2, erase_seconds=4)

    def create(self, template, **options):
        return self.assertComplete(self.heat.create(template, **options), "CREATE")

    def column(self, name):
        return [machine[name] for machine in self.simulator.machines()]

    def hosts(self, status):
        return [machine["hostname"] for machine in self.simulator.machines(status)]

    def by_hand(self, name, operation, user="admin", **params):
        system_id = self.simulator.machine(name)["system_id"]
        return self.simulator.call(
            "POST", f"machines/{system_id}/?op={operation}", params, user=user
        )

    def release_by_hand(self, name):
        self.by_hand(name, "release")
        self.heat.advance(15)

    def deploy_by_hand(self, name, user="admin"):
        self.by_hand(name, "deploy", user=user)
        self.heat.advance(25)

    def assertAllFree(self):
        self.assertEqual({"Ready"}, set(self.column("status")))

    def counting(self):
        """A function that gives the simulator's counters from now on."""
        return functools.partial(self.simulator.counters, len(self.simulator.journal()))
