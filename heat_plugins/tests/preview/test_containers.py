"""Machines inside each of Heat's containers: planned, stopped, listed, and never wiped unasked."""

import inspect

import ddt
import mock
from heat.engine import resources
from heat.engine import stack as heat_stack

from heat_plugins.core import consent
from heat_plugins.core.engine import containers
from heat_plugins.preview import walk
from heat_plugins.tests.harness.deployment.base import deployment
from heat_plugins.tests.harness.deployment.cases import CareTestCase, fleet, nested
from heat_plugins.tests.harness.deployment.containers import (
    WRAPPERS,
    in_a_stack,
    scaling_group,
)
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.stack import hot


def creates_stacks(kind):
    code = getattr(getattr(kind, "handle_create", None), "__code__", None)
    return code is not None and {"stacks", "create"} <= set(code.co_names)


class WhatHeatHas(CareTestCase):
    def test_every_stack_action_is_classed(self):
        self.assertEqual(set(heat_stack.Stack.ACTIONS), set(consent.VERBS))

    def test_every_type_that_holds_a_stack_is_classed(self):
        registry = resources.global_env().registry._registry
        kinds = {it.value for it in registry.values() if inspect.isclass(getattr(it, "value", 0))}
        uses_heats_api = {kind for kind in kinds if creates_stacks(kind)}
        self.assertNotEqual(set(), uses_heats_api)
        holders = set(filter(containers.holds_a_stack, kinds))
        self.assertLessEqual(uses_heats_api, holders)
        self.assertGreater(len(holders), 8)
        self.assertEqual([], [kind for kind in holders if containers.kind_of(kind) is None])


@ddt.ddt
class EachContainer(CareTestCase):
    def inputs(self, wrapper, text="a", **more):
        return WRAPPERS[wrapper](fleet(text, count=2, **more))

    def up(self, wrapper, **more):
        return self.create(**self.inputs(wrapper, **more), name="web")

    @ddt.data(*WRAPPERS)
    def test_its_wipes_are_planned_and_max_wipes_holds(self, wrapper):
        self.up(wrapper)
        for words in (self.present(**self.inputs(wrapper, "b")), ("stack", "absent", "web")):
            self.assertEqual(2, self.result(*words, "--dry-run")["wipes"])
            self.command(*words, "--max-wipes", "0", status=1)
        self.assertEqual(0, self.wipes())
        self.command(*self.present(**self.inputs(wrapper, "b")))
        self.assertEqual((2, ["b", "b"]), (self.wipes(), self.installed()))
        self.command("stack", "absent", "web")
        self.assertAllFree()

    @ddt.data(*WRAPPERS)
    def test_a_cancel_stops_its_roll(self, wrapper):
        stack = self.up(wrapper)
        stack.update(**self.inputs(wrapper, "b"), wait=False)
        self.heat.run_until(self.wipes)
        stack.cancel()
        self.heat.settle()
        self.assertEqual((1, ["a", "b"]), (self.wipes(), self.installed()))

    @ddt.data(*WRAPPERS)
    def test_its_members_are_listed_and_take_requests(self, wrapper):
        stack = self.up(wrapper)
        self.assertEqual(2, len(self.result("members", "list", "web")))
        events = stack.events()
        self.command("members", "reinstall", "web", "node-002")
        self.assertEqual(([0, 1], events), (self.column("releases")[:2], stack.events()))

    @ddt.data(*WRAPPERS)
    def test_a_refusal_comes_at_validation(self, wrapper):
        stack = self.up(wrapper, protect=True)
        changed = self.inputs(wrapper, "b", protect=True)
        self.assertRefused("protect forbids", stack.update, **changed)
        self.assertComplete(stack, "CREATE")

    @ddt.data(*WRAPPERS)
    def test_one_update_lifts_protect_after_a_delete_was_refused(self, wrapper):
        stack = self.up(wrapper, protect=True)
        self.assertFailed(stack.delete(insist=True), "protect forbids")
        self.assertComplete(stack.update(**self.inputs(wrapper)))
        self.assertEqual(0, self.wipes())
        self.assertComplete(stack.delete())
        self.assertAllFree()

    @ddt.data(*WRAPPERS)
    def test_a_plan_that_is_blind_to_it_wipes_nothing(self, wrapper):
        self.up(wrapper)
        blind = {"_container": mock.Mock(return_value=True), "_delete": mock.Mock()}
        with mock.patch.multiple(walk._Walk, **blind):
            self.command(*self.present(**self.inputs(wrapper, "b")), "--yes", status=1)
            self.assertIn("no permit to wipe node-001", self.stderr)
            self.command("stack", "absent", "web", "--yes", status=1)
        self.assertEqual((0, ["a", "a"]), (self.wipes(), self.installed()))

    def test_one_that_is_not_understood_counts_as_any_number_of_wipes(self):
        self.up("ResourceGroup")
        words = self.present(**self.inputs("ResourceGroup", "b"))
        with mock.patch.dict(containers.KINDS, clear=True):
            self.assertIsNone(self.result(*words, "--dry-run")["wipes"])
            self.command(*words, "--max-wipes", "99", status=1)
            self.assertIn("cannot see into outer", self.stderr)

    @ddt.data(1, 2)
    def test_the_plan_follows_a_groups_removal_policies(self, count):
        def sized(**properties):
            properties["resource_def"] = deployment()["resources"]["box"]
            return hot({"outer": {"type": "OS::Heat::ResourceGroup", "properties": properties}})

        stack = self.create(sized(count=2))
        plan = self.foretold(stack, sized(count=count, removal_policies=[{"resource_list": ["0"]}]))
        self.assertEqual(["outer/0"], [it["resource"] for it in plan.machines if it["wipes"]])

    def test_a_nested_template_may_use_its_stacks_id_and_name(self):
        own = {"list_join": ["", [{"get_param": f"OS::stack_{it}"} for it in ("id", "name")]]}
        stack = self.create(**nested(deployment(user_data=own)))
        self.assertComplete(stack.update(**nested(deployment(user_data=own, attempts=2))))

    def test_a_failed_check_does_not_have_heat_replace_a_stack_resource(self):
        stack = self.create(**in_a_stack(deployment()))
        self.simulator.outage()
        self.assertFailed(stack.check())
        self.simulator.clear_faults()
        self.assertRefused("nobody has asked", stack.update)
        self.assertComplete(stack.mark_unhealthy("outer", unhealthy=False).update())
        self.assertEqual(0, self.wipes())


@ddt.ddt
class ScalingGroups(CareTestCase):
    def grown(self, template):
        stack = self.create(template, name="web")
        for _ in range(3):
            stack.signal("grow")
            self.heat.settle()
        self.assertEqual(4, len(self.hosts("Deployed")))
        return stack

    def test_a_request_or_a_repair_touches_only_its_member(self):
        self.grown(scaling_group({"repair": {"after": 0}}, desired_capacity=1))
        self.command("members", "reboot", "web", "node-002")
        self.by_hand("node-003", "power_off")
        self.command("supervise", "--once")
        self.heat.settle()
        self.assertEqual((0, ["on"] * 4), (self.wipes(), self.column("power_state")[:4]))

    def test_an_update_does_not_shrink_it_unasked(self):
        stack = self.grown(scaling_group({}, desired_capacity=1))
        edited = scaling_group({"attempts": 2}, desired_capacity=1)
        self.assertRefused("desired_capacity", stack.update, edited)
        self.command(*self.present(edited), status=1)
        self.assertEqual(0, self.wipes())
        self.assertComplete(stack.update(scaling_group({}, desired_capacity=3)))
        self.assertEqual(1, self.wipes())

    @ddt.data(False, True)
    def test_undoing_a_refused_change_releases_nothing(self, insist):
        stack = self.grown(scaling_group({"distro_series": "noble"}))
        changed = scaling_group({"distro_series": "jammy"})
        if insist:
            self.assertFailed(stack.update(changed, insist=True), "needs a reinstall")
        else:
            self.assertRefused("needs a reinstall", stack.update, changed)
        self.assertComplete(stack.update(scaling_group({"distro_series": "noble"})))
        self.assertEqual((0, 4), (self.wipes(), len(self.hosts("Deployed"))))

    @ddt.data("update", "alarm")
    def test_a_check_that_failed_in_an_outage_releases_nothing(self, then):
        stack = self.grown(scaling_group({}))
        self.simulator.outage()
        self.assertFailed(stack.check())
        self.heat.settle()
        self.simulator.clear_faults()
        if then == "alarm":
            stack.mark_unhealthy("outer", unhealthy=False).signal("grow")
            self.heat.settle()
        else:
            self.assertComplete(stack.update())
        self.assertEqual((0, 4 + (then == "alarm")), (self.wipes(), len(self.hosts("Deployed"))))

    def test_one_update_lifts_protect_after_a_shrink_alarm(self):
        stack = self.grown(scaling_group({"protect": True}))
        stack.signal("shrink")
        self.heat.settle()
        self.assertComplete(stack.update(scaling_group({})))
        self.assertEqual(0, self.wipes())
        stack.signal("shrink")
        self.heat.settle()
        self.assertEqual(1, self.wipes())
        self.assertComplete(stack.delete())

    @ddt.data((0, 1), (1, 2))
    @ddt.unpack
    def test_alarms_leave_a_held_member_and_min_size_others(self, least, left):
        stack = self.create(scaling_group({}, min_size=least, desired_capacity=1), name="web")
        for policy in ("grow", "grow", "hold", "shrink", "shrink", "shrink"):
            if policy == "hold":
                self.command("members", "hold", "web", "node-001")
            else:
                stack.signal(policy)
            self.heat.settle()
        self.assertEqual((0, left), (self.column("releases")[0], len(self.hosts("Deployed"))))
        self.command("members", "unhold", "web", "node-001")
        stack.signal("shrink")
        self.heat.settle()
        self.assertEqual(least, len(self.hosts("Deployed")))

    def test_an_update_that_shrinks_it_drops_a_held_member_last(self):
        stack = self.create(scaling_group({}), name="web")
        stack.signal("grow")
        self.heat.settle()
        self.command("members", "hold", "web", "node-001")
        self.foretold(stack, scaling_group({}, max_size=1))
        self.assertEqual(["node-001"], self.hosts("Deployed"))

    def test_an_update_after_a_rollback_does_not_shrink_it_unasked(self):
        first = scaling_group({}, desired_capacity=1)
        stack, failing = self.grown(first), scaling_group({"attempts": 2})
        failing["resources"]["sibling"] = probe(error="no") | {"depends_on": "outer"}
        stack.update(failing, rollback=True)
        self.heat.settle()
        self.assertEqual("ROLLBACK_FAILED", stack.status)
        self.assertRefused("desired_capacity", stack.update, first)
        self.assertComplete(stack.update(scaling_group({})))
        self.assertEqual((0, 4), (self.wipes(), len(self.hosts("Deployed"))))

    def test_a_refusal_by_protect_says_why_the_group_would_shrink(self):
        stack = self.grown(scaling_group({"protect": True}, desired_capacity=1))
        self.assertRefused("desired_capacity", stack.update, scaling_group({}, desired_capacity=1))

    def test_of_two_failed_members_it_drops_the_one_without_a_machine(self):
        stack = self.create(scaling_group({"distro_series": "noble"}))
        self.simulator.fail("deployment")
        stack.signal("grow")
        self.heat.settle()
        inner = stack.nested("outer")
        self.simulator.outage()
        inner.check()
        self.heat.settle()
        self.simulator.clear_faults()
        self.assertEqual([True, True], [it.status.endswith("FAILED") for it in inner.resources])
        self.assertComplete(stack.update(scaling_group({"distro_series": "noble", "attempts": 2})))
        self.assertEqual(("Deployed", 0), (self.column("status")[0], self.column("releases")[0]))

    def test_a_member_whose_delete_failed_can_be_reached_again(self):
        stack = self.grown(scaling_group({"protect": True}))
        with mock.patch("heat_plugins.preview.admission.PATIENCE", 0):
            stack.signal("shrink")
            self.heat.settle()
        self.assertIn("DELETE_FAILED", [it.status for it in stack.nested("outer").resources])
        self.assertComplete(stack.update(scaling_group({})))
        self.assertEqual(0, self.wipes())
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_a_permit_does_not_outlive_its_operation(self):
        self.command(*self.present(scaling_group({}, min_size=0, desired_capacity=1)))
        self.command(*self.present(scaling_group({}, min_size=0, desired_capacity=2)))
        stack = self.heat.stack("web")
        stack.signal("shrink")
        self.heat.settle()
        self.assertEqual(1, self.wipes())

    def test_the_member_that_min_in_service_displaces_is_in_the_plan(self):
        rolling = {"rolling_updates": {"min_in_service": 2}, "desired_capacity": 2}
        self.create(scaling_group({}, **rolling), name="web")
        self.command(*self.present(scaling_group({"attempts": 2}, **rolling)), "--max-wipes", "1")
        self.assertEqual((1, 2), (self.wipes(), len(self.hosts("Deployed"))))
