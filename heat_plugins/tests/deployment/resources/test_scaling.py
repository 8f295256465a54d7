"""An OS::Heat::ScalingPolicy resizes a DeploymentGroup, and every wipe says who asked for it."""

from pathlib import Path

import ddt
import mock

import heat_plugins
from heat_plugins.core import ledger
from heat_plugins.core.fleet.moves import Holding
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.deployment.resources import scaling
from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.base import GROUP, op
from heat_plugins.tests.harness.deployment.cases import POOL, CareTestCase
from heat_plugins.tests.harness.deployment.containers import WRAPPERS, scaling_group
from heat_plugins.tests.harness.stack import hot

LIMITS = {"min_size": 1, "max_size": 4}


def scaled(name="box", step=1, cooldown=0, **properties):
    def policy(change):
        given = {"auto_scaling_group_id": {"get_resource": name}, "cooldown": cooldown}
        given |= {"adjustment_type": "change_in_capacity", "scaling_adjustment": change}
        return {"type": "OS::Heat::ScalingPolicy", "properties": given}

    given = {"count": 2, "scaling": LIMITS} | POOL | properties
    group = {"type": GROUP, "properties": {k: v for k, v in given.items() if v is not None}}
    resources = {name: group, "grow": policy(step), "shrink": policy(-step)}
    return hot(resources, {"size": {"get_attr": [name, "size"]}})


class ScalingTestCase(CareTestCase):
    def alarm(self, stack, *policies):
        for policy in policies:
            stack.signal(policy)
            self.heat.settle()
        return len(self.hosts("Deployed"))


@ddt.ddt
class Scaling(ScalingTestCase):
    def test_it_grows_and_shrinks_within_its_limits(self):
        stack = self.create(scaled())
        self.assertEqual(4, self.alarm(stack, *["grow"] * 3))
        self.assertEqual((4, 4), (stack.outputs["size"], len(self.web.enabled())))
        self.assertEqual(1, self.alarm(stack, *["shrink"] * 4))
        self.assertEqual((["node-001"], 1), (self.hosts("Deployed"), len(self.web.enabled())))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_an_event_names_those_that_use_the_members_and_no_policy(self):
        template = scaled()
        value = {"value": {"get_attr": ["box", "first_addresses"]}}
        template["resources"]["user"] = {"type": "OS::Heat::Value", "properties": value}
        stack = self.create(template)
        self.alarm(stack, "grow")
        self.assertRegex(self.said(stack), "still used by user(?!,)")

    def test_an_interrupted_resize_has_the_same_size_for_the_resources_that_take_members(self):
        data = {scaling.KEY: ledger.encode({"count": 2, "before": 2, "size": 4})}
        placed = [MemberState(0, "a"), MemberState(1, "b")]
        others = [MemberState(1, "spare"), MemberState(2, "dead", aside=True)]
        holding = Holding(mock.Mock(data=lambda: data), placed + others, [])
        self.assertEqual(2, scaling.ScalingGroup.resized(2, holding, bool))

    def test_the_example(self):
        example = Path(heat_plugins.__file__).parents[1] / "examples" / "autoscaling.yaml"
        stack = self.create(example.read_text())
        self.assertEqual([2, 1], [self.alarm(stack, policy) for policy in ("grow", "shrink")])
        self.assertEqual(1, len(stack.attribute("workers", "first_addresses")))

    def test_updates_keep_the_size_until_count_changes(self):
        stack = self.create(scaled())
        self.alarm(stack, "grow", "grow")
        self.assertEqual(0, self.foretold(stack, scaled(annotations={"a": "b"})).wipes)
        self.assertEqual(1, self.foretold(stack, scaled(count=3)).wipes)
        self.assertEqual(1, self.foretold(stack, scaled(count=2)).wipes)
        self.assertEqual(3, self.alarm(stack, "grow"))
        self.assertEqual(1, self.foretold(stack, scaled(scaling=LIMITS | {"max_size": 2})).wipes)
        self.assertEqual([], self.lines(self.foretold(stack, scaled())))

    def test_going_back_from_another_count_returns_to_the_scaled_size(self):
        stack = self.create(scaled(count=1))
        self.alarm(stack, "grow", "grow")
        self.simulator.fail("deployment", "node-004")
        self.assertFailed(stack.update(scaled(count=4)))
        self.assertComplete(stack.update(scaled(count=1)))
        self.assertEqual(3, stack.outputs["size"])

    def test_a_rename_keeps_the_size(self):
        stack = self.create(scaled())
        self.alarm(stack, "grow")
        self.assertEqual(0, self.foretold(stack, scaled("web", moved_from=["box"])).wipes)
        self.assertEqual(4, self.alarm(stack, "grow"))

    def test_the_cooldown_and_a_resize_under_way_hold_alarms_off(self):
        stack = self.create(scaled(cooldown=100))
        stack.signal("grow")
        self.heat.advance(2)
        self.assertEqual(3, self.alarm(stack, "grow", "grow"))
        self.heat.advance(100)
        self.assertEqual(4, self.alarm(stack, "grow"))

    def test_a_shortage_leaves_the_size_that_was_reached(self):
        stack = self.create(scaled(step=3, count=4, scaling={"min_size": 0, "max_size": 9}))
        self.assertEqual(6, self.alarm(stack, "grow"))
        self.assertIn("no machine is free", self.said(stack))
        self.assertComplete(stack.update())
        self.assertEqual(3, self.alarm(stack, "shrink"))

    def test_a_shrink_passes_over_a_held_member_and_takes_a_sick_one(self):
        stack = self.create(scaled(count=4))
        stack.ask("box", "hold", "node-004")
        self.by_hand("node-001", "power_off")
        self.heat.advance(30)
        self.alarm(stack, "shrink", "shrink")
        self.assertEqual(["node-002", "node-004"], self.hosts("Deployed"))

    def test_protect_refuses_a_shrink(self):
        stack = self.create(scaled(protect=True))
        self.assertEqual(3, self.alarm(stack, "grow", "shrink"))
        self.assertIn("Not scaling from 3 to 2: protect forbids", self.said(stack))

    def test_an_alarm_does_no_other_work(self):
        stack = self.create(scaled(user_data="old"))
        self.assertComplete(stack.update(scaled(user_data="new", on_change="IGNORE")))
        self.alarm(stack, "grow")
        self.assertEqual(["new", "old", "old"], self.installed())

    @ddt.data(("grow", "deploy", 3), ("shrink", "release", 1))
    @ddt.unpack
    def test_it_is_resumed_after_a_crash(self, policy, request, size):
        stack = self.create(scaled())
        faults.DeathAfter(self.heat, op(request))
        self.alarm(stack, policy)
        self.assertEqual("complete", stack.ask("box", "resume")["result"])
        self.assertEqual((size, size), (stack.outputs["size"], len(self.hosts("Deployed"))))

    def test_inside_a_nested_stack(self):
        stack = self.create(**WRAPPERS["template"](scaled()))
        self.assertEqual(3, self.alarm(stack.nested("outer"), "grow"))
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(0, self.wipes())

    def test_a_group_without_scaling_says_so(self):
        stack = self.create(scaled(scaling=None))
        self.assertEqual(2, self.alarm(stack, "grow"))
        self.assertIn("no scaling property", self.said(stack))

    @ddt.data(
        ("within scaling's 1 to 4", {"count": 5}),
        ("more than max_size", {"scaling": {"min_size": 2, "max_size": 1}}),
        ("needs count", {"count": None, "machines": ["node-001"]}),
    )
    @ddt.unpack
    def test_mistakes(self, words, properties):
        self.assertRefused(words, self.heat.create, scaled(**properties))


@ddt.ddt
class FallingShort(ScalingTestCase):
    """An alarm's permit ends with its resize."""

    def assertNothingIsLeft(self, stack, size):
        """Neither the plan nor the update itself takes a member away or adds one."""
        before = self.wipes(), sum(self.column("installs"))
        self.assertEqual([], [it for it in stack.plan().machines if it["wipes"] and it["certain"]])
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(before, (self.wipes(), sum(self.column("installs"))))
        self.assertEqual((size, size), (stack.outputs["size"], len(self.web.enabled())))

    @ddt.data(
        ("hold", "unhold", "node-002 is held"),
        ("lock", "unlock", "node-002 is locked in MAAS"),
        ("mark_broken", "mark_fixed", "node-002 is Broken in MAAS"),
        ("rescue_mode", "exit_rescue_mode", "node-002 is Rescue mode in MAAS"),
    )
    @ddt.unpack
    def test_a_held_member_does_not_count_towards_min_size(self, do, undo, words):
        def change(action):
            if do == "hold":
                stack.ask("box", action, "node-002")
            else:
                self.by_hand("node-002", action)
            self.heat.advance(60)

        stack = self.create(scaled())
        change(do)
        self.alarm(stack, "shrink")
        self.assertEqual(0, self.wipes())
        self.assertIn(f"Not scaling from 2 to 1: min_size is 1, and {words}", self.said(stack))
        change(undo)
        self.assertNothingIsLeft(stack, 2)

    def test_a_lock_on_one_that_stays_is_seen(self):
        stack = self.create(scaled())
        self.by_hand("node-001", "lock")
        self.assertEqual(2, self.alarm(stack, "shrink"))

    def test_a_deleted_machine_is_not_the_one_that_stays(self):
        stack = self.create(scaled())
        self.simulator.call("DELETE", f"machines/{self.column('system_id')[0]}/")
        self.alarm(stack, "shrink")
        self.assertEqual(["node-002"], self.hosts("Deployed"))
        self.assertNothingIsLeft(stack, 1)

    def test_a_large_step_goes_as_far_as_the_holds_let_it(self):
        stack = self.create(scaled(count=4, step=4, scaling=LIMITS | {"min_size": 0}))
        stack.ask("box", "hold", "node-003")
        self.assertEqual([1, 1], [self.alarm(stack, "shrink") for _ in range(2)])
        self.assertIn("scale from 4 to 1, not 0: min_size is 0, and node-003 is", self.said(stack))
        stack.ask("box", "unhold", "node-003")
        self.assertNothingIsLeft(stack, 1)

    def test_a_held_member_counts_towards_max_size(self):
        stack = self.create(scaled(count=3))
        stack.ask("box", "hold", "node-003")
        self.assertEqual(4, self.alarm(stack, "grow", "grow"))

    def test_a_lock_that_comes_after_the_pick(self):
        stack = self.create(scaled())
        faults.DeathBefore(self.heat, op("release"))
        self.alarm(stack, "shrink")
        self.by_hand("node-002", "lock")
        result = stack.ask("box", "resume")
        self.assertEqual(
            ("failed", "the size is 2, not 1: node-002 is locked in MAAS"),
            (result["result"], result["reason"]),
        )
        self.by_hand("node-002", "unlock")
        self.assertNothingIsLeft(stack, 2)

    @ddt.data("timeout", "stop", "crash", "update")
    def test_it_ends_in_before_release(self, how):
        stack = self.create(scaled(before_release={"timeout": 30}))
        stack.signal("shrink")
        self.until_phase(stack, "awaiting approval")
        if how == "crash":
            self.heat.kill()
        elif how == "stop":
            stack.ask("box", "stop")
        elif how == "timeout":
            self.heat.settle()
        self.assertNothingIsLeft(stack, 2)
        self.assertIn("the scale is not done: the size is 2, not 1", self.said(stack))

    def test_a_machine_that_was_being_released_at_a_crash_has_left(self):
        stack = self.create(scaled())
        self.simulator.set_durations(release_seconds=30)
        stack.signal("shrink")
        self.heat.run_until(self.wipes)
        self.heat.advance(5)
        self.heat.kill()
        self.assertNothingIsLeft(stack, 1)

    @ddt.data(0, 600)
    def test_a_member_whose_bmc_is_dead_is_not_set_aside_for_an_update(self, poll):
        self.simulator.set_durations(power_poll_seconds=poll)
        stack = self.create(scaled(count=3))
        self.simulator.hardware("bmc-fails", "node-003")
        self.alarm(stack, "shrink")
        self.heat.advance(poll)
        self.alarm(stack, "shrink", "shrink")
        self.assertEqual(["node-001", "node-003"], self.hosts("Deployed"))
        self.assertIn("node-003 has a BMC that does not answer", self.said(stack))
        self.simulator.hardware("bmc-ok", "node-003")
        self.assertNothingIsLeft(stack, 2)

    def test_protect_leaves_nothing_for_the_update_after_it_is_lifted(self):
        stack = self.create(scaled(protect=True))
        self.alarm(stack, "shrink")
        self.assertComplete(stack.update(scaled()))
        self.assertNothingIsLeft(stack, 2)

    def test_a_shrink_installs_nothing_in_a_group_that_min_count_left_short(self):
        self.deploy_by_hand("node-006")
        self.deploy_by_hand("node-005")
        stack = self.create(scaled(count=6, min_count=4, scaling=LIMITS | {"max_size": 6}))
        self.release_by_hand("node-006")
        self.heat.advance(30)
        self.alarm(stack, "shrink")
        self.assertEqual((4, "complete"), (stack.outputs["size"], stack.request("box")["result"]))

    def test_growth_does_not_carry_out_a_shrink_that_holds_have_put_off(self):
        stack = self.create(scaled(count=3))
        stack.ask("box", "hold", all=True)
        self.assertComplete(stack.update(scaled(count=1)))
        stack.ask("box", "unhold", all=True)
        self.assertEqual(3, self.alarm(stack, "grow"))
        self.assertEqual(["RELEASE node-003"], self.lines(self.foretold(stack)))


class WhoAndWhy(ScalingTestCase):
    def assertNamed(self, stack, who, why):
        """In the last wipe's event, in the log, and in MAAS."""
        events = [it.reason for it in stack.events() if "; asked by" in it.reason]
        comments = [
            it["params"]["comment"] for it in self.simulator.journal() if it["op"] == "release"
        ]
        logged = [line for line in str(self.heat.log).splitlines() if "; asked by" in line]
        for text in (*events[-1:], str(comments[-1]), logged[-1]):
            self.assertIn(f"asked by {who}", text)
            self.assertIn(why, text)
        return events

    def test_a_user_the_supervisor_and_an_alarm(self):
        repair = {"repair": {"after": 0, "steps": ["REINSTALL"]}, "on_change": "REDEPLOY"}
        stack = self.create(scaled(user_data="a", **repair))
        user = f"user {stack.user.name}"
        stack.update(scaled(user_data="b", **repair))
        self.assertTrue(self.assertNamed(stack, user, "user_data changed"))
        stack.ask("box", "reinstall", "node-001")
        self.assertNamed(stack, user, "it was asked for")
        self.by_hand("node-001", "power_off")
        self.heat.advance(30)
        stack.ask("box", "repair")
        self.assertNamed(stack, "the supervisor", "unhealthy")
        self.alarm(stack, "shrink")
        self.assertNamed(stack, "an alarm", "scaled in")

    def test_an_alarm_of_heats_own_scaling_group(self):
        stack = self.create(scaling_group({}, desired_capacity=2))
        self.alarm(stack, "shrink")
        self.assertNamed(stack, "an alarm", "its resource is deleted")
