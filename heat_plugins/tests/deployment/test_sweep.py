"""Every fault at every request: nothing leaks, is allocated or installed twice, or is touched."""

import mock

from heat_plugins.deployment.apply import allocator, ownership
from heat_plugins.deployment.plan import observation
from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, group
from heat_plugins.tests.harness.deployment.cases import SERVING, ServiceTestCase
from heat_plugins.tests.harness.deployment.sweeps import BYSTANDERS, Sweeps
from heat_plugins.tests.harness.sweep import Create, Update

BOND = [
    {"name": "bond0", "type": "bond", "parents": ["eth0", "eth1"], "links": [{"subnet": SUBNET}]}
]


class Deployments(Sweeps, FleetTestCase):
    def test_by_constraints_with_a_reinstall_and_an_erase(self):
        common = {"on_change": "REDEPLOY", "release": {"erase": True}}
        first, second = (deployment(user_data=text, **common) for text in "ab")
        self.sweep([(Create(first), 1, 1), (Update(second), 1, 2)], erased=True)

    def test_by_name_with_a_bond(self):
        self.sweep([(Create(deployment(machine="node-002", interfaces=BOND)), 1, 1)])

    def test_replaced(self):
        first, second = (deployment(user_data=text, on_change="REPLACE") for text in "ab")
        self.sweep([(Create(first), 1, 1), (Update(second), 1, 2)])

    def test_a_group_that_grows_rolls_and_shrinks(self):
        def sized(count, text):
            return group(count=count, user_data=text, on_change="REDEPLOY")

        self.sweep(
            [
                (Create(sized(2, "a")), 2, 2),
                (Update(sized(3, "b")), 3, 5),
                (Update(sized(1, "b")), 1, 5),
            ]
        )

    def test_a_group_that_is_replaced(self):
        first, second = (group(count=2, user_data=text, on_change="REPLACE") for text in "ab")
        self.sweep([(Create(first), 2, 2), (Update(second), 2, 4)])

    def test_a_named_group(self):
        first, second = (group(machines=["node-001", name]) for name in ("node-002", "node-003"))
        self.sweep([(Create(first), 2, 2), (Update(second), 2, 3)])


class Serving(Sweeps, ServiceTestCase):
    def test_a_serving_group_that_rolls(self):
        first, second = (
            group(count=2, distro_series=series, on_change="REDEPLOY", **SERVING)
            for series in ("jammy", "noble")
        )
        self.sweep([(Create(first), 2, 2), (Update(second), 2, 4)])

    def assertAsBefore(self):
        super().assertAsBefore()
        self.assertEqual(
            ({}, {}, set()), (self.web.members, self.swift.containers, self.wrongly_enabled)
        )


class Safeguards(Sweeps, FleetTestCase):
    """The sweep must be able to fail."""

    def hand_over(self):
        """The stack's machine is released by hand, and someone else deploys it."""
        [name] = set(self.hosts("Deployed")) - set(BYSTANDERS)
        self.release_by_hand(name)
        self.deploy_by_hand(name)
        self.bystanders[name] = self.simulator.machine(name)
        self.before = self.simulator.snapshot()

    def sweep_a_hand_over(self):
        update = Update(before=self.hand_over, converge=True)
        return self.sweep([(Create(deployment()), 1, 1), (update, 1, 1)])

    def test_a_machine_that_became_someone_elses(self):
        self.sweep_a_hand_over()

    def test_it_fails_without_the_ownership_check(self):
        def always_ours(state, machine, mark, by_agent):
            return (
                observation.Holder.NOBODY
                if machine.status.name == "READY"
                else observation.Holder.US
            )

        with mock.patch.object(ownership, "holder_of", always_ours):
            error = self.assertRaises(AssertionError, self.sweep_a_hand_over)
        self.assertIn("a bystander changed", str(error))

    def test_it_fails_without_the_look_before_a_repeat(self):
        with mock.patch.object(allocator.Allocator, "look"):
            error = self.assertRaises(
                AssertionError,
                self.sweep,
                [(Create(deployment()), 1, 1)],
                kinds=["reply-lost"],
                full=True,
            )
        self.assertIn("allocated twice", str(error))
