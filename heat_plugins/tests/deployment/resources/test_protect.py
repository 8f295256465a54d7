"""``protect``: nothing is released, reinstalled or deleted, and the machines are locked."""

import ddt

from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.cases import SERVING, StoppingTestCase, fleet
from heat_plugins.tests.harness.stack import hot


def protected(text="a", **more):
    return fleet(text, **{"count": 2, "protect": True} | more)


@ddt.ddt
class Protect(StoppingTestCase):
    def locked(self):
        return sum(self.column("locked"))

    @ddt.data(
        protected("b"),
        protected("b", on_change="REPLACE"),
        protected("b", protect=False),
        protected(count=1),
        protected(count=0, protect=False),
        protected(remove=["node-001"]),
        protected(protect=None),
        hot({}),
        hot({"renamed": protected()["resources"]["box"]}),
    )
    def test_an_update_that_would_wipe_is_refused(self, template):
        stack = self.create(protected())
        self.assertFailed(stack.update(template, insist=True), "protect")
        self.heat.settle()
        self.assertEqual(0, self.wipes())
        self.assertEqual([True, True], self.column("locked")[:2])

    @ddt.data({"machine": "node-002"}, {"user_data": "b", "on_change": "REPLACE"}, None)
    def test_a_deployment_is_not_replaced_and_no_successor_is_installed(self, change):
        stack = self.create(deployment(protect=True))
        if change is None:
            stack.mark_unhealthy("box")
        self.assertFailed(
            stack.update(deployment(protect=True, **change or {}), insist=True), "protect"
        )
        self.assertEqual((0, 1), (self.wipes(), sum(self.column("installs"))))

    def test_it_holds_for_the_update_that_brings_it(self):
        self.assertFailed(
            self.create(fleet("a", count=2)).update(protected("b"), insist=True), "protect"
        )

    def test_a_delete_is_refused_and_its_message_is_the_way_out(self):
        stack = self.create(group(count=2, protect=True, **SERVING))
        self.assertFailed(stack.delete(insist=True), "first lift protect")
        self.assertEqual((0, 2), (self.wipes(), len(self.web.enabled())))
        self.assertComplete(stack.update(group(count=2, **SERVING)))
        self.assertEqual((0, 0), (self.wipes(), self.locked()))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_it_can_be_lifted_while_two_machines_share_a_place(self):
        one = {"count": 1, "on_change": "REPLACE"}
        stack = self.create(fleet("a", **one))
        stack.update(fleet("b", **one), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        stack.cancel()
        self.heat.settle()
        # A rollback under release 0.2.0 could bring protect to a group with a machine to release.
        protect = "UPDATE resource_data SET value = json_set(value, '$.protect', 1)"
        self.heat.database.rows(f"{protect} WHERE key = 'heat_plugins'")
        self.heat.database.rows("COMMIT")
        self.assertRefused("protect forbids", stack.delete)
        self.assertComplete(stack.update(fleet("b", **one)))
        self.assertEqual((0, ["a", "b"]), (self.wipes(), self.installed()))
        self.assertIn("Left node-001 for the next update", stack.events("box")[-2].reason)
        self.assertComplete(stack.update())
        self.assertEqual((1, ["b"]), (self.wipes(), self.installed()))

    def test_what_wipes_nothing_goes_through_the_lock(self):
        stack = self.create(protected())
        grown = protected(count=3, annotations={"a": "b"})
        for action in (lambda: stack.update(grown), stack.suspend, stack.resume, stack.check):
            self.assertComplete(action())
            self.assertEqual(3, self.locked())
        self.assertEqual({"b"}, {each.get("a") for each in self.column("annotations")[:3]})

    def test_a_failed_install_can_still_be_tried_again(self):
        self.simulator.fail("deployment")
        self.assertComplete(self.assertFailed(self.heat.create(protected())).update())
        self.assertEqual(2, self.locked())

    def test_a_lock_that_was_lifted_by_hand_is_noticed_and_put_back(self):
        stack = self.create(protected())
        self.by_hand("node-001", "unlock")
        self.assertFailed(stack.check(), "node-001", "not locked")
        self.assertComplete(stack.update())
        self.assertEqual(2, self.locked())

    def test_someones_own_lock_is_never_lifted(self):
        stack = self.create(fleet("a", count=2))
        self.by_hand("node-002", "lock")
        self.assertComplete(stack.update(protected()))
        self.assertComplete(stack.update(fleet("a", count=2)))
        self.assertEqual([False, True], self.column("locked")[:2])
        self.assertComplete(stack.update(fleet("b", count=2)))
        self.assertEqual([1, 0], self.column("releases")[:2])
        self.assertFailed(stack.delete(insist=True), "node-002", "locked in MAAS")

    def test_protected_machines_move_by_adopt_and_by_take_over(self):
        template = deployment({"deletion_policy": "Retain"}, machine="node-001", protect=True)
        self.assertComplete(
            self.heat.create(template, adopt=self.create(template).abandon())
        ).delete()
        self.assertEqual(1, self.locked())
        stack = self.create(deployment(machine="node-001", if_exists="TAKE_OVER"))
        self.assertEqual((0, 0), (self.locked(), self.wipes()))
        self.assertComplete(stack.delete())
