"""The plan of a dry run, and the guards that hold a command to it."""

import io
import json

import ddt
import fixtures

from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, GROUP, deployment, group
from heat_plugins.tests.harness.deployment.cases import PlanTestCase, fleet, nested
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.stack import hot

ALL = ["node-001", "node-002", "node-003", "node-004"]
HEAT_GROUPS = {
    "OS::Heat::ResourceGroup": lambda size, member: {"count": size, "resource_def": member},
    "OS::Heat::AutoScalingGroup": lambda size, member: {
        "min_size": 0,
        "max_size": 5,
        "desired_capacity": size,
        "resource": member,
    },
}


def box(**properties):
    return {"type": DEPLOYMENT, "properties": properties}


@ddt.ddt
class Plans(PlanTestCase):
    @ddt.data(
        ({}, []),
        ({"attempts": 2}, []),
        ({"annotations": {"a": "b"}}, [f"CONFIGURE {name}" for name in ALL]),
        ({"user_data": "b"}, [f"REINSTALL {name}" for name in ALL]),
        ({"user_data": "b", "on_change": "IGNORE"}, []),
        ({"count": 3}, ["RELEASE node-004"]),
        ({"count": 0}, [f"RELEASE {name}" for name in ALL]),
        ({"count": 5}, ["ADD a free machine"]),
        ({"remove": ["node-002"]}, ["ADD a free machine", "RELEASE node-002"]),
    )
    @ddt.unpack
    def test_it_names_each_machine(self, change, expected):
        plan = self.foretold(self.create(fleet("a")), fleet("a", **change))
        self.assertEqual(expected, sorted(self.lines(plan)))

    @ddt.data(
        ({"user_data": "b", "on_change": "REFUSE"}, "changing user_data needs a reinstall"),
        ({"count": 9}, "it needs 5 free machines, and MAAS has 4"),
        ({"distro_series": "unbuntu/noble"}, "unbuntu/noble"),
        ({"count": 0, "protect": True}, "protect"),
    )
    @ddt.unpack
    def test_a_refusal_is_foretold(self, change, cause):
        stack = self.create(fleet("a"))
        plan = stack.plan(fleet("a", **change))
        self.assertEqual(0, plan.wipes)
        self.assertIn(cause, plan.refusal)
        self.assertFailed(stack.update(fleet("a", **change), insist=True))

    def test_it_writes_nothing_and_shows_no_user_data(self):
        stack = self.create(**nested(fleet("first-secret")))
        tables = [
            f"SELECT * FROM {name}" for name in ("stack", "resource", "resource_data", "event")
        ]
        before, sent = list(map(self.heat.database.rows, tables)), len(self.heat.network.sent)
        plan = stack.plan(**nested(fleet("second-secret", count=5)))
        self.assertEqual(4, stack.plan_delete().wipes)
        self.assertEqual({"outer/inner/box"}, {line["resource"] for line in plan.machines})
        self.assertEqual(4, plan.wipes)
        self.assertNotIn("secret", json.dumps(plan.machines))
        self.assertEqual(before, list(map(self.heat.database.rows, tables)))
        self.assertEqual({"GET"}, {request.method for request in self.heat.network.sent[sent:]})

    def test_it_reads_only_the_records_of_machines_that_differ(self):
        stack = self.create(fleet("a"))
        counters = self.counting()
        self.assertEqual(["RELEASE node-004"], self.lines(stack.plan(fleet("a", count=3))))
        self.assertLessEqual(counters()["records"], 1)

    def test_a_machine_that_became_someone_elses_is_not_called_wiped(self):
        stack = self.create(fleet("a"))
        self.release_by_hand("node-004")
        self.deploy_by_hand("node-004", user="other")
        self.assertEqual(0, self.foretold(stack, fleet("a", count=3)).wipes)

    @ddt.data(*HEAT_GROUPS)
    def test_heats_groups(self, kind):
        def many(size, text):
            member = box(user_data=text, on_change="REDEPLOY")
            return hot({"many": {"type": kind, "properties": HEAT_GROUPS[kind](size, member)}})

        stack = self.create(many(3, "a"))
        self.assertEqual([], self.lines(self.foretold(stack, many(3, "a"))))
        self.assertEqual(1, self.foretold(stack, many(2, "a")).wipes)
        self.assertEqual(2, self.foretold(stack, many(3, "b")).wipes)
        self.assertEqual(3, self.foretold(stack, hot({})).wipes)

    def test_a_renamed_resource_is_released_and_added(self):
        plan = self.create(hot({"old": box()})).plan(hot({"new": box()}))
        self.assertEqual(["RELEASE node-001", "ADD a free machine"], self.lines(plan))
        self.assertIn("give it moved_from: [old]", plan.machines[0]["reasons"][0])

    def test_a_resource_that_gives_way_to_another_is_released(self):
        plan = self.foretold(self.create(hot({"old": box()})), hot({"new": box(moved_from=[])}))
        self.assertEqual(["RELEASE node-001", "ADD a free machine"], self.lines(plan))
        self.assertIn("no longer has", plan.machines[0]["reasons"][0])

    @ddt.data(deployment, group)
    def test_a_replaced_resource(self, make):
        size = {"count": 1} if make is group else {}
        stack = self.create(make(user_data="a", on_change="REPLACE", **size))
        plan = self.foretold(stack, make(user_data="b", on_change="REPLACE", **size))
        self.assertEqual("REPLACE node-001", self.lines(plan)[0])
        self.assertEqual(["user_data changed"], plan.machines[0]["reasons"])

    def test_a_resource_that_is_marked_unhealthy(self):
        stack = self.create(deployment()).mark_unhealthy("box")
        self.assertEqual(1, self.foretold(stack).wipes)

    def test_what_a_failed_delete_has_left(self):
        stack = self.create(**nested(fleet("a", count=1)))
        self.by_hand("node-001", "lock")
        self.assertFailed(stack.delete())
        self.assertEqual(["RELEASE node-001"], self.lines(stack.plan_delete()))

    def test_beside_a_roll_nothing_is_certain(self):
        stack = self.create(fleet("a", count=2))
        stack.update(fleet("b", count=2), wait=False)
        self.until_reinstalling()
        plan = stack.plan(fleet("a", count=1))
        self.assertEqual((2, {False}), (plan.wipes, {line["certain"] for line in plan.machines}))

    def test_retain(self):
        stack = self.create(group({"deletion_policy": "Retain"}, count=1))
        self.assertEqual(["RETAIN node-001"], self.lines(stack.plan_delete()))
        self.assertEqual(["RETAIN node-001"], self.lines(self.foretold(stack, hot({}))))

    @ddt.data(False, True)
    def test_a_reference_alarms_only_if_its_resource_changes(self, nest):
        def inputs(length, count):
            source = {"type": "OS::Heat::RandomString", "properties": {"length": length}}
            value = {"get_attr": ["token", "value"]}
            if not nest:
                return {"template": hot({"token": source} | fleet(value, count=count)["resources"])}
            inner = fleet({"get_param": "text"}, count=count)
            outer = {"type": "inner.yaml", "properties": {"text": value}}
            files = {"inner.yaml": inner | {"parameters": {"text": {"type": "string"}}}}
            return {"template": hot({"token": source, "outer": outer}), "files": files}

        stack = self.create(**inputs(8, 2))
        self.assertEqual(["RELEASE node-002"], self.lines(self.foretold(stack, **inputs(8, 1))))
        plan = self.foretold(stack, **inputs(9, 1))
        self.assertEqual(["possibly REINSTALL node-001"], self.lines(plan))
        self.assertIn("user_data depends on token.value", plan.machines[0]["reasons"][0])

    def test_a_reference_to_a_deployment_that_is_edited_harmlessly(self):
        def pair(**more):
            address = {"get_attr": ["db", "first_address"]}
            return hot({"db": box(**more), "web": box(user_data=address, on_change="REDEPLOY")})

        self.assertEqual(0, self.foretold(self.create(pair()), pair(attempts=2)).wipes)

    def test_a_value_resource_is_followed(self):
        def counted(count):
            size = {"type": "OS::Heat::Value", "properties": {"value": count}}
            members = {"type": GROUP, "properties": {"count": {"get_attr": ["size", "value"]}}}
            return hot({"size": size, "box": members})

        plan = self.foretold(self.create(counted(2)), counted(1))
        self.assertEqual(["RELEASE node-002"], self.lines(plan))


class Commands(PlanTestCase):
    def answer(self, text):
        self.useFixture(fixtures.MonkeyPatch("sys.stdin", io.StringIO(text)))

    def test_a_dry_run_puts_wipes_first_and_ends_with_the_totals(self):
        created = self.command(*self.present(fleet("a", count=1)), "--dry-run")
        self.assertIn("box: ADD a free machine", created)
        self.command(*self.present(fleet("a", count=1)))
        shown = self.command(*self.present(fleet("b", count=3)), "--dry-run").splitlines()
        expected = [
            "! box: REINSTALL node-001, user_data changed",
            "  box: ADD a free machine (2 times)",
            "Plan: 1 machine wiped (1 REINSTALL, 2 ADD).",
        ]
        self.assertEqual(expected, shown[-3:])
        deleted = self.result("stack", "absent", "web", "--dry-run")
        self.assertEqual((1, "RELEASE"), (deleted["wipes"], deleted["machines"][0]["action"]))
        self.assertEqual(["a"], self.installed())

    def test_max_wipes(self):
        self.command(*self.present(fleet("a")), "--max-wipes", "0")
        for words in (self.present(fleet("a", count=2)), ("stack", "absent", "web")):
            self.command(*words, "--max-wipes", "1", status=1)
            self.assertIn("--max-wipes allows 1", self.stderr)
            self.command(*words, "--max-wipes", "1", "--dry-run", status=1)
        self.assertEqual(0, self.wipes())
        self.command(*self.present(fleet("a", count=2)), "--max-wipes", "2")
        self.command("stack", "absent", "web", "--max-wipes", "2")
        self.assertAllFree()

    def test_confirm(self):
        self.command(*self.present(fleet("a")))
        for answer in ("", "\n", "no\n"):
            self.answer(answer)
            self.command("stack", "absent", "web", "--confirm", status=1)
            self.assertIn("! box: RELEASE node-001", self.stderr)
        self.assertEqual(0, self.wipes())
        self.answer("yes\n")
        self.command("stack", "absent", "web", "--confirm")
        self.assertAllFree()

    def test_a_guard_refuses_without_a_plan(self):
        self.command(*self.present(fleet("a")))
        self.heat.configure("maas", url="http://nowhere.test/MAAS")
        self.command(*self.present(fleet("b")), "--max-wipes", "9", status=1)
        self.assertIn("nothing was sent", self.stderr)
        self.assertEqual("CREATE_COMPLETE", self.result("stack", "stop", "web")["status"])

    def test_a_tenant_has_a_plan(self):
        self.heat.configure("maas", project_pools=f"{MEMBER.project_id}:default")
        self.log_in(MEMBER)
        self.command(*self.present(fleet("a", count=1)))
        self.assertEqual(1, self.result(*self.present(fleet("b", count=1)), "--dry-run")["wipes"])


class HiddenByARefusal(PlanTestCase):
    def test_a_possible_wipe_blames_no_property_that_is_known(self):
        box = {"type": "OS::MAAS::Deployment", "properties": {"machine": "node-001"}}
        stack = self.create(hot({"box": box}))
        node = {"pxe_mac": "52:54:00:aa:00:01", "power_type": "manual"}
        box["properties"]["distro_series"] = "jammy"
        first = {"type": "OS::MAAS::Machine", "properties": node}
        plan = stack.plan(hot({"first": first, "box": box | {"depends_on": "first"}}))
        self.assertEqual(
            [["what it does is not known if first averts its refusal"]],
            [list(line["reasons"]) for line in plan.machines if line["wipes"]],
        )
