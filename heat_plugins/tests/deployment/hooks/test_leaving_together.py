"""The delete of a large group behind a balancer that removes one node with each write."""

import ddt

from heat_plugins.loadbalancer import backend
from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.base import FleetTestCase, group, op
from heat_plugins.tests.harness.standin_balancer import StandInBalancers

SIZE = 20
THEIRS = backend.Node("theirs", backend.Endpoint("203.0.113.9", 80), backend.Settings())


@ddt.ddt
class Delete(FleetTestCase):
    machines = SIZE

    def serving(self, drain=5):
        self.web = self.useFixture(StandInBalancers(delay=2)).pool("web")
        self.web.members[THEIRS.endpoint] = THEIRS
        target = {"pool": "web", "port": 80, "draining_timeout": drain}
        stack = self.create(group(count=SIZE, load_balancers=[target]))
        self.web.timeline.clear()
        return stack

    def when_all_were(self, condition):
        return next(at for at, it in self.web.timeline if [*it.values()].count(condition) == SIZE)

    def releases(self):
        return [it["time"] for it in self.simulator.journal() if it["op"] == "release"]

    def assertNothingIsLeft(self):
        self.assertEqual([THEIRS], list(self.web.members.values()))
        self.assertAllFree()

    @ddt.data(0, 5)
    def test_machines_go_once_their_nodes_are_disabled_and_the_nodes_follow(self, drain):
        self.assertComplete(self.serving(drain).delete())
        disabled = self.when_all_were(backend.DISABLED)
        if drain:
            self.assertLessEqual(self.when_all_were(backend.DRAINING) + drain, disabled)
        self.assertLessEqual(disabled + self.web.delay, min(self.releases()))
        self.assertLess(max(self.releases()), disabled + 10)
        self.assertNothingIsLeft()
        self.assertNotIn(
            THEIRS.endpoint, [it.endpoint for batch in self.web.writes for it in batch]
        )

    def test_the_nodes_of_released_machines_are_removed_after_a_crash(self):
        stack = self.serving()
        faults.DeathAfter(self.heat, op("release"))
        stack.delete()
        self.assertGreater(len(self.web.members), 1)
        self.heat.advance(10)
        self.assertComplete(stack.delete())
        self.assertNothingIsLeft()

    def test_a_node_that_cannot_be_disabled_with_others_is_just_removed(self):
        stack = self.serving(0)
        self.web.batch_kind = lambda change: backend.BatchKind("alone", 1)
        self.assertComplete(stack.delete())
        self.assertEqual(SIZE, len(self.web.timeline))
        self.assertNothingIsLeft()
