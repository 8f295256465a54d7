"""Requests by signal, repair, and the supervisor."""

import dataclasses

import ddt
from heat.common import exception

from heat_plugins.tests.harness.deployment.agents import cared_for
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, deployment, group
from heat_plugins.tests.harness.deployment.cases import POOL, CareTestCase, nested
from heat_plugins.tests.harness.identity import ADMIN, MEMBER


def ask(action, *names):
    return "box", {"action": action, "machines": list(names)}


@ddt.ddt
class Requests(CareTestCase):
    @ddt.data(
        ("reboot", ["node-001", "node-002"], 0),
        ("reinstall", ["node-001", "node-002"], 1),
        ("replace", ["node-001", "node-003"], 1),
    )
    @ddt.unpack
    def test_only_the_named_member_goes_through_its_hooks(self, action, after, wipes):
        stack = self.create(cared_for(version="1", drain="drain", count=2, **POOL), name="web")
        self.command("members", action, "web", "NODE-002")
        self.assertEqual((after, wipes), (self.hosts("Deployed"), self.wipes()))
        self.assertEqual([("node-002", None)], self.agents.of("drain"))
        self.assertEqual([(after[1], "1")], self.agents.of("app")[2:])
        self.assertEqual(2, len(self.web.enabled()))
        self.assertComplete(stack.update(converge=True))
        self.assertEqual((wipes, 4), (self.wipes(), len(self.agents.runs)))

    def test_a_successor_is_not_the_machine_of_a_member_that_was_released_by_hand(self):
        stack = self.create(group(count=2), name="web")
        self.by_hand("node-001", "release")
        self.heat.advance(30)
        self.command("members", "replace", "web", "node-002")
        self.assertEqual(["node-003"], self.hosts("Deployed"))
        self.assertEqual(2, len(set(stack.attribute("box", "system_ids"))))

    def test_a_deployment_in_a_nested_stack_is_replaced(self):
        stack = self.create(**nested(deployment()), name="web")
        self.command("members", "replace", "web", "node-001")
        [machine] = self.simulator.machines("Deployed")
        self.assertEqual(("node-002", "CREATE_COMPLETE"), (machine["hostname"], stack.status))

    @ddt.data(
        ({"action": "wipe"}, "action: must be one of"),
        (None, "action: must be one of"),
        ({"action": "reboot"}, "machines: must list"),
        ({"action": "reboot", "machines": "node-001"}, "machines: must list"),
        ({"action": "reboot", "machines": ["node-001", "nod-002"]}, "no member 'nod-002'"),
        ({"action": "reinstall", "machines": ["node-001"]}, "protect forbids"),
        ({"action": "replace", "machines": ["node-001"]}, "the template names node-001"),
        ({"action": "repair"}, "has no repair property"),
        ({"action": "resume"}, "nothing to resume"),
    )
    @ddt.unpack
    def test_a_refusal_reaches_the_caller_and_leaves_the_stack_alone(self, details, phrase):
        stack = self.create(group(machines=["node-001"], protect=True))
        self.assertRefused(phrase, stack.signal, "box", details)
        self.assertEqual(("CREATE_COMPLETE", None), (stack.status, stack.request("box")))

    def test_a_protected_member_is_locked_again_after_a_reboot(self):
        stack = self.create(deployment(protect=True, user_data="a"))
        self.assertEqual("complete", stack.ask("box", "reboot", "node-001")["result"])
        machine = self.simulator.machine("node-001")
        self.assertEqual(
            (True, "on", "a"), (machine["locked"], machine["power_state"], machine["user_data"])
        )

    @ddt.data("reader", "heat_stack_user")
    def test_someone_who_may_only_signal_is_forbidden(self, role):
        stack = self.create(deployment())
        user = dataclasses.replace(ADMIN, name=role, roles=(role,))
        self.heat.set_policy({"stacks:update_patch": "role:member and project_id:%(project_id)s"})
        self.assertRaises(
            exception.Forbidden, stack.signal, *ask("reinstall", "node-001"), user=user
        )

    @ddt.data("refused", "cancelled", "checked", "marked")
    def test_it_works_whatever_the_stacks_status_and_goes_on_with_nothing_else(self, how):
        def template(text, **more):
            made = group(count=3, user_data=text, **more)
            made["resources"]["other"] = {"type": "OS::Heat::None"}
            return made

        stack = self.create(template("a"))
        if how == "marked":
            stack.mark_unhealthy("other")
        else:
            on_change = "REDEPLOY" if how == "cancelled" else "REFUSE"
            stack.update(template("b", on_change=on_change), wait=False, insist=True)
            self.heat.advance(5)
        {"cancelled": stack.cancel, "checked": stack.check}.get(how, str)()
        self.heat.settle()
        before = stack.status, stack["other"], self.wipes()
        self.assertEqual("complete", stack.ask("box", "reboot", "node-003")["result"])
        self.assertEqual(before, (stack.status, stack["other"], self.wipes()))

    @ddt.data("running", "suspended", "asked")
    def test_it_is_refused_while_the_resource_is_busy_or_suspended(self, how):
        stack = self.create(group(count=3, user_data="a"))
        if how == "running":
            stack.update(group(count=3, user_data="b", on_change="REDEPLOY"), wait=False)
        elif how == "asked":
            stack.signal(*ask("reinstall", "node-001"))
        else:
            stack.suspend()
        self.heat.advance(3)
        phrase = {"running": "IN_PROGRESS", "suspended": "suspended", "asked": "is busy"}[how]
        self.assertRefused(phrase, stack.signal, *ask("reboot", "node-003"))

    def test_a_reinstall_after_a_refused_update_installs_what_was_accepted(self):
        stack = self.create(deployment())
        self.assertFailed(stack.update(deployment(user_data="refused"), insist=True))
        stack.ask("box", "reinstall", "node-001")
        self.assertEqual((1, None), (self.wipes(), self.simulator.machine("node-001")["user_data"]))

    def test_all_members_take_turns_and_a_dry_run_touches_none(self):
        self.create(group(count=3), name="web")
        plan = self.command("members", "reinstall", "web", "--all", "--dry-run")
        self.assertIn("Plan: 3 machines wiped", plan)
        self.assertEqual(0, self.wipes())
        done = self.command("members", "reinstall", "web", "--all", "--resource", "box")
        self.assertEqual((3, 3), (done.count(": done"), self.wipes()))

    def test_it_has_a_timeout_of_its_own(self):
        self.create(group(count=3), name="web")
        self.simulator.set_durations(deploy_seconds=40)
        said = self.command("members", "reinstall", "web", "--all", "--timeout", "60", status=1)
        self.assertEqual((1, 2), (said.count(": done"), said.count(": not done")))
        self.assertIn("timed out", self.stderr)

    def test_what_depends_on_the_member_is_left_for_the_next_update(self):
        template = deployment()
        follows = {"user_data": {"get_attr": ["box", "hostname"]}, "on_change": "REDEPLOY"}
        template["resources"]["worker"] = {"type": DEPLOYMENT, "properties": follows}
        stack = self.create(template)
        stack.ask("box", "replace", "node-001")
        self.assertEqual("node-003", stack.attribute("box", "hostname"))
        self.assertIn("still used by worker", self.said(stack))
        self.assertEqual("node-001", self.simulator.machine("node-002")["user_data"])
        self.assertEqual(["REINSTALL node-002"], self.lines(self.foretold(stack)))

    def test_stack_stop_withdraws_it(self):
        stack = self.create(group(count=3), name="web")
        stack.signal(*ask("reinstall", "node-001", "node-002", "node-003"))
        self.heat.run_until(self.wipes)
        self.assertEqual("stop", self.result("stack", "stop", "web")["action"])
        request = stack.request("box")
        self.assertEqual(("stopped", 2), (request["result"], len(request["not_done"])))
        self.assertComplete(stack.update())
        self.assertEqual((1, 3), (self.wipes(), len(self.hosts("Deployed"))))

    @ddt.data("reinstall", "replace")
    def test_it_is_resumed_with_no_member_done_twice(self, action):
        stack = self.create(group(count=3))
        stack.signal(*ask(action, "node-001", "node-002"))
        self.heat.run_until(lambda: sum(self.column("installs")) == 5)
        self.heat.kill()
        self.command("supervise", "--once")
        self.heat.settle()
        self.assertEqual("complete", stack.request("box")["result"])
        self.assertEqual((2, 5), (self.wipes(), sum(self.column("installs"))))


@ddt.ddt
class Repair(CareTestCase):
    def fleet(self, more=(), **options):
        return group(count=3, repair={"after": 60, **options}, **POOL, **dict(more))

    def supervise(self, seconds):
        for _ in range(seconds // 30):
            self.command("supervise", "--once")
            self.heat.advance(30)

    def test_a_machine_that_is_off_is_rebooted_after_the_wait(self):
        stack = self.create(self.fleet({"before_release": {"timeout": 3000}}))
        self.by_hand("node-002", "power_off")
        self.supervise(60)
        self.assertIsNone(stack.request("box"))
        self.supervise(90)
        self.assertEqual(("complete", 0), (stack.request("box")["result"], self.wipes()))
        self.assertEqual(["on"] * 3, self.column("power_state")[:3])

    def test_the_steps_are_tried_in_turn_and_a_dead_machine_holds_up_nothing(self):
        more = {"failed_machines": "MARK_BROKEN", "before_release": {"timeout": 3000}}
        stack = self.create(self.fleet(more, steps=["REBOOT", "REPLACE"]))
        self.sick.add("node-002")
        self.supervise(1500)
        self.assertEqual(["node-001", "node-003", "node-004"], self.hosts("Deployed"))
        self.assertEqual((["node-002"], 3), (self.hosts("Broken"), len(self.web.enabled())))
        self.assertRegex(self.said(stack), "Rebooting.*is not done.*Marked broken: node-002")

    def test_a_bad_image_cannot_use_up_the_pool(self):
        stack = self.create(self.fleet(steps=["REPLACE", "REPLACE"]))
        self.sick |= {"node-002", "node-004", "node-005", "node-006"}
        self.supervise(1200)
        self.assertEqual(5, sum(self.column("installs")))
        self.assertEqual(1, self.said(stack).count("every step has been tried"))

    def test_nothing_is_done_while_too_many_are_down(self):
        stack = self.create(self.fleet(steps=["REINSTALL"]))
        self.sick |= {"node-001", "node-002"}
        self.supervise(300)
        self.assertEqual((None, 0), (stack.request("box"), self.wipes()))
        self.assertIn("more than max_unhealthy (1)", self.said(stack))

    @ddt.data("maas", "balancer")
    def test_a_service_that_is_down_makes_nobody_unhealthy(self, service):
        stack = self.create(self.fleet(steps=["REINSTALL"], max_unhealthy=3))
        if service == "maas":
            self.simulator.outage()
        else:
            self.patch(self.web, "nodes", self.web._require_writable)
            self.web.status = "ERROR"
        self.supervise(180)
        self.assertIsNone(stack.request("box"))

    def test_a_machine_that_was_released_by_hand_is_made_up_for(self):
        self.create(self.fleet(steps=["REBOOT", "REPLACE"]))
        self.release_by_hand("node-002")
        self.supervise(180)
        self.assertEqual((3, 3), (len(self.hosts("Deployed")), len(self.web.enabled())))

    def test_protect_allows_no_wipe(self):
        stack = self.create(self.fleet({"protect": True}, steps=["REINSTALL"]))
        self.sick.add("node-001")
        self.supervise(180)
        self.assertEqual((None, 0), (stack.request("box"), self.wipes()))
        self.assertIn("protect forbids", self.said(stack))

    def test_a_look_at_a_healthy_group_costs_two_requests_and_leaves_no_event(self):
        stack = self.create(self.fleet())
        self.create(deployment())
        counters, events = self.counting(), len(stack.events())
        self.command("supervise", "--once")
        self.assertEqual((2, 0), (counters()["requests"], counters()["records"]))
        self.assertEqual(events, len(stack.events()))


@ddt.ddt
class Resuming(CareTestCase):
    def rolling(self, wrap=lambda template: {"template": template}):
        self.heat.configure("maas", project_pools=[f"{MEMBER.project_id}:default"])
        first, second = (group(count=3, user_data=it, on_change="REDEPLOY") for it in "ab")
        stack = self.create(**wrap(first), user=MEMBER)
        stack.update(**wrap(second), wait=False)
        self.heat.run_until(lambda: sum(self.column("installs")) == 5)
        return stack

    @ddt.data({}, {"wrap": nested})
    def test_a_tenants_roll_completes_by_itself(self, options):
        stack = self.rolling(**options)
        self.assertEqual("", self.command("supervise", "--once"))
        self.heat.kill()
        self.assertIn("resumed", self.command("supervise", "--once"))
        self.assertEqual("", self.command("supervise", "--once"))
        self.assertComplete(stack.wait())
        self.assertEqual(6, sum(self.column("installs")))

    def test_a_roll_that_was_cancelled_is_not_resumed(self):
        stack = self.rolling()
        stack.cancel(wait=False)
        self.heat.advance(1)
        self.heat.kill()
        self.assertEqual("", self.command("supervise", "--once"))
        self.assertRefused("nothing to resume", stack.signal, "box", {"action": "resume"})

    def test_a_create_is_resumed(self):
        stack = self.heat.create(group(count=2), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        self.assertRefused("no engine has died", stack.signal, "box", {"action": "resume"})
        self.heat.kill()
        self.command("supervise", "--once")
        self.assertComplete(stack.wait())
        self.assertEqual(2, sum(self.column("installs")))
