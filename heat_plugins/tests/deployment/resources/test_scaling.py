"""An OS::Heat::ScalingPolicy resizes a DeploymentGroup, and every wipe says who asked for it."""

from pathlib import Path

import ddt

import heat_plugins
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
