"""An operation that is cancelled, superseded, fails elsewhere or runs out of time wipes no more."""

import ddt

from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, GROUP, deployment, group
from heat_plugins.tests.harness.deployment.cases import (
    SERVING,
    SLOW_DRAIN,
    StoppingTestCase,
    fleet,
    nested,
)
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.stack import hot


def serving(series, **more):
    return group(count=3, distro_series=series, on_change="REDEPLOY", **SERVING | more)


@ddt.ddt
class Rolls(StoppingTestCase):
    def start_roll(self, nest, **more):
        wrap = nested if nest else lambda template: {"template": template}
        stack = self.create(**wrap(fleet("a", **more)))
        stack.update(**wrap(fleet("b", **more)), wait=False)
        self.until_reinstalling()
        return stack, wrap

    @ddt.data(False, True)
    def test_a_cancel_lets_the_wiped_member_finish_and_touches_no_other(self, nest):
        stack, _ = self.start_roll(nest)
        stack.cancel()
        self.heat.settle()
        self.assertEqual((1, ["a", "a", "a", "b"]), (self.wipes(), self.installed()))
        self.assertComplete(stack.update())
        self.assertEqual((4, ["b"] * 4), (self.wipes(), self.installed()))

    def test_the_resource_says_why_it_stopped(self):
        stack, _ = self.start_roll(nest=False)
        stack.cancel()
        self.heat.settle()
        self.assertIn(
            f"stopped, as stack {stack.name} has failed or was cancelled", stack["box"].reason
        )

    @ddt.data(False, True)
    def test_a_rollback_reinstalls_only_the_member_that_changed(self, nest):
        stack, _ = self.start_roll(nest)
        stack.cancel(rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual((2, ["a"] * 4), (self.wipes(), self.installed()))

    @ddt.data(False, True)
    def test_so_does_an_update_with_the_old_value(self, nest):
        stack, wrap = self.start_roll(nest)
        self.assertComplete(stack.update(**wrap(fleet("a"))))
        self.assertEqual((2, ["a"] * 4), (self.wipes(), self.installed()))

    def test_a_cancelled_replacement_ends_and_no_other_begins(self):
        stack = self.create(fleet("a", on_change="REPLACE"))
        stack.update(fleet("b", on_change="REPLACE"), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        stack.cancel()
        self.heat.settle()
        self.assertEqual((0, ["a"] * 4 + ["b"]), (self.wipes(), self.installed()))
        self.assertComplete(stack.update(fleet("a", on_change="REPLACE")))
        self.assertEqual((1, ["a"] * 4), (self.wipes(), self.installed()))

    def test_no_member_starts_once_a_sibling_has_refused(self):
        def template(text):
            one = {"type": DEPLOYMENT, "properties": {"user_data": text}}
            return hot(fleet(text)["resources"] | {"one": one})

        stack = self.create(template("a"))
        self.assertFailed(stack.update(template("b"), insist=True), "This resource was not changed")
        started = self.wipes()
        self.heat.settle()
        self.assertLessEqual(started, 1)
        self.assertEqual(started, self.wipes())
        self.assertEqual(5, len(self.hosts("Deployed")))

    @ddt.data(0, 1, 8)
    def test_a_failure_in_a_parent_stops_a_nested_roll(self, seconds):
        stack = self.create(**nested(fleet("a"), other=probe()))
        self.assertFailed(
            stack.update(**nested(fleet("b"), other=probe(seconds=seconds, error="x")))
        )
        started = self.wipes()
        self.heat.settle()
        self.assertEqual(started, self.wipes())
        self.assertEqual(4, len(self.hosts("Deployed")))

    def test_a_nested_roll_that_begins_after_its_parent_was_superseded_wipes_nothing(self):
        def template(text, gate):
            box = fleet(text)["resources"]["box"] | {"depends_on": "gate"}
            inner = hot({"box": box, "gate": probe(seconds=10, value=text)})
            outer = {"type": "inner.yaml", "depends_on": "slow"}
            parent = hot({"outer": outer, "slow": probe(seconds=gate, value=str(gate))})
            return {"template": parent, "files": {"inner.yaml": inner}}

        stack = self.create(**template("a", 0))
        stack.update(**template("b", 0), wait=False)
        self.heat.advance(5)
        self.assertComplete(stack.update(**template("a", 100)))
        self.assertEqual(0, self.wipes())

    def repeat_nested_update(self, stack, template):
        """As Heat's worker does when it gets the lock on ``outer`` after the operation's end."""
        lock = "UPDATE resource SET status = 'IN_PROGRESS' WHERE name = 'outer'"
        self.heat.database.rows(lock)
        self.heat.database.rows("COMMIT")
        files = nested(template)["files"]
        return stack.nested("outer").update(files["middle.yaml"], files=files)

    def test_a_nested_update_that_heat_repeats_after_its_parents_end_wipes_nothing(self):
        stack = self.create(**nested(fleet("a")))
        late = self.repeat_nested_update(stack, fleet("b"))
        self.assertFailed(late, f"the operation of stack {stack.name} has ended")
        self.assertEqual(0, self.wipes())

    def test_a_nested_rollback_that_heat_repeats_is_still_a_rollback(self):
        stack, _ = self.start_roll(nest=True)
        stack.cancel()
        self.heat.settle()
        stack.update(**nested(fleet("b", distro_series="24.40")), rollback=True, insist=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertComplete(self.repeat_nested_update(stack, fleet("b")))
        self.assertEqual((1, ["a", "a", "a", "b"]), (self.wipes(), self.installed()))

    def test_a_nested_stack_that_its_parent_retained_can_be_deleted_by_itself(self):
        inputs = nested(fleet("a"))
        inputs["template"]["resources"]["outer"]["deletion_policy"] = "Retain"
        stack = self.create(**inputs)
        retained = stack.nested("outer")
        self.assertComplete(stack.update(hot({})))
        self.assertEqual(0, self.wipes())
        self.assertComplete(retained.delete())
        self.assertAllFree()

    def test_a_failed_parent_does_not_keep_a_nested_stack_from_working_by_itself(self):
        stack = self.create(**nested(fleet("a"), other=probe()))
        stack.update(**nested(fleet("a"), other=probe(error="x")))
        self.heat.settle()
        inner = stack.nested("outer").nested("inner")
        self.assertComplete(inner.update(fleet("a", count=3)))
        self.assertEqual(1, self.wipes())


@ddt.ddt
class Draining(StoppingTestCase):
    @ddt.data(False, True)
    def test_a_member_that_is_draining_goes_back_into_service(self, rollback):
        stack = self.create(serving("jammy", **SLOW_DRAIN))
        stack.update(serving("noble", **SLOW_DRAIN), wait=False)
        self.until_draining()
        stack.cancel(rollback=rollback)
        self.heat.advance(10)
        self.assertEqual((0, 3), (self.wipes(), len(self.web.enabled())))
        self.heat.settle()
        self.assertEqual((0, 3), (self.wipes(), stack.attribute("box", "size")))

    def test_also_when_the_stack_runs_out_of_time(self):
        stack = self.create(serving("jammy", **SLOW_DRAIN))
        self.assertFailed(stack.update(serving("noble", **SLOW_DRAIN), timeout=1), "timed out")
        self.assertEqual((0, 3), (self.wipes(), len(self.web.enabled())))

    def test_also_when_its_resource_was_taken_out_of_the_template(self):
        template = deployment(**SERVING | SLOW_DRAIN)
        stack = self.create(template)
        stack.update(hot({}), wait=False)
        self.until_draining()
        self.assertComplete(stack.update(template))
        self.assertEqual((0, 1), (self.wipes(), len(self.web.enabled())))

    def test_so_does_a_node_that_is_a_resource_of_its_own(self):
        node = {"pool": "web", "address": "192.0.2.7", "port": 80, "draining_timeout": 100}
        stack = self.create(hot({"node": {"type": "OS::Octavia::LBNode", "properties": node}}))
        stack.update(hot({}), wait=False)
        self.until_draining()
        stack.cancel()
        self.heat.settle()
        self.assertEqual({"192.0.2.7"}, self.web.enabled())

    @ddt.data(1, 40, 500)
    def test_in_a_roll_of_500_nothing_starts_later_than_two_seconds_after_a_cancel(self, width):
        def template(text):
            targets = [{"pool": "web", "port": 80, "draining_timeout": 3}]
            return fleet(text, count=500, max_in_flight=width, load_balancers=targets)

        self.heat.timeline._tickers.clear()
        self.simulator.reset(500, deploy_seconds=5, release_seconds=2)
        self.web.delay = 0
        stack = self.create(template("a"))
        stack.update(template("b"), wait=False)
        self.heat.run_until(self.wipes)
        cancelled = self.heat.now()
        stack.cancel()
        self.heat.settle()
        draining, began = set(), []
        for moment, conditions in self.web.timeline:
            now = {address for address, it in conditions.items() if it == "DRAINING"}
            began += [moment] * bool(now - draining)
            draining = now
        began += [e["time"] for e in self.simulator.journal() if e["op"] == "release"]
        self.assertLessEqual(max(began), cancelled + 2)
        self.assertLess(self.wipes(), 500)
        self.assertEqual(500, len(self.web.enabled()))


class OtherOperations(StoppingTestCase):
    def test_a_cancelled_swap_keeps_the_old_machines(self):
        stack = self.create(group(machines=["node-001", "node-002"]))
        stack.update(group(machines=["node-003", "node-004"]), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        stack.cancel()
        self.heat.settle()
        self.assertEqual(0, self.wipes())
        self.assertComplete(stack.update(group(machines=["node-001", "node-002"])))
        self.assertEqual(["node-001", "node-002"], self.hosts("Deployed"))

    def test_a_cancelled_remove_is_forgotten_when_it_is_undone(self):
        stack = self.create(group(count=2))
        stack.update(group(count=2, remove=["node-001"]), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        self.assertComplete(stack.update(group(count=2)))
        self.assertEqual(["node-001", "node-002"], self.hosts("Deployed"))
        self.assertEqual(0, self.column("releases")[0])

    def test_a_cancelled_create_installs_nothing_more_and_gives_back_what_it_allocated(self):
        self.heat.serialize_pools()
        self.simulator.fault("refuse", op="allocate", nth=3, status=503, retry_after=10)
        stack = self.heat.create(group(count=4), wait=False)
        self.heat.run_until(lambda: self.hosts("Allocated"))
        stack.cancel()
        self.heat.settle()
        self.assertAllFree()
        self.assertEqual(0, sum(self.column("installs")))

    def test_a_cancelled_repair_is_not_carried_out_by_a_later_update(self):
        template = deployment(machine="node-001", **SERVING | SLOW_DRAIN)
        stack = self.create(template)
        stack.mark_unhealthy("box").update(wait=False)
        self.until_draining()
        stack.cancel()
        self.heat.settle()
        self.assertComplete(stack.update())
        self.assertEqual(0, self.wipes())

    def test_a_machine_is_not_deleted_by_an_update_that_was_cancelled_meanwhile(self):
        machine = {"hostname": "node-001", "if_exists": "TAKE_OVER"}
        stack = self.create(hot({"it": {"type": "OS::MAAS::Machine", "properties": machine}}))
        self.simulator.set_durations(release_seconds=30)
        self.deploy_by_hand("node-001")
        self.by_hand("node-001", "release")
        stack.update(hot({}), wait=False)
        self.heat.advance(5)
        stack.cancel()
        self.heat.advance(60)
        self.assertIn("node-001", self.hosts("Ready"))

    def test_a_stack_timeout_in_the_wait_for_a_signal_is_no_failure_of_the_machine(self):
        self.bodies["node-001"] = None
        properties = SERVING | {"ready_timeout": 900, "on_change": "REDEPLOY"}
        template = hot({"box": {"type": GROUP, "properties": properties | {"count": 1}}})
        stack = self.heat.create(template, timeout=1)
        self.assertFailed(stack, "the stack timed out", "update to wait again")
        self.assertNotIn("900", stack.reason.replace(stack.id, ""))
        del self.bodies["node-001"]
        self.assertComplete(stack.update())
        self.assertEqual(1, sum(self.column("installs")))

    def test_a_missed_ready_timeout_says_so_if_the_next_update_reinstalls(self):
        self.bodies["node-001"] = None
        stack = self.heat.create(deployment(**SERVING, on_change="REDEPLOY"))
        self.assertFailed(stack, "within 60 s; the next update reinstalls it")
