"""Software configs behave as Heat's own deployments do, and know their members' addresses."""

import contextlib

import ddt
import mock

from heat_plugins.deployment.hooks import software_config
from heat_plugins.deployment.plan import configs
from heat_plugins.deployment.plan.machine_spec import MachineSpec
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.tests.harness.deployment.agents import AGENT, cared_for, script
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, GROUP
from heat_plugins.tests.harness.deployment.cases import CareTestCase
from heat_plugins.tests.harness.deployment.containers import scaling_group
from heat_plugins.tests.harness.stack import hot


def component(*actions, **more):
    """Each script's text is its action."""
    listed = [{"actions": [it], "tool": "script", "config": it} for it in actions]
    return {"type": "OS::Heat::SoftwareComponent", "properties": {"configs": listed, **more}}


def step(name, run=None, **values):
    return {"config": {"get_resource": name}, "input_values": values, "run": run or "EVERY_BOOT"}


def running(*steps, kind=DEPLOYMENT, defined=None, **properties):
    """A config that is not ``defined`` is a script whose text is its name."""
    resources = {name: script(name) for name in (it["config"]["get_resource"] for it in steps)}
    properties = AGENT | {"software_configs": list(steps), "timeout": 120} | properties
    return hot(resources | (defined or {}) | {"box": {"type": kind, "properties": properties}})


class ConfigTestCase(CareTestCase):
    def ran(self):
        return [config for _, _, config, _ in self.agents.runs]

    def given(self, name):
        return [inputs[name] for *_, inputs in self.agents.runs]

    def listed(self, hostname="node-001"):
        url = self.agents.url_of(self.simulator.machine(hostname))
        return [work["config"] for work in self.swift.fetch(url)["deployments"]]

    def reboot(self):
        self.command("members", "reboot", "web", "node-001")

    @contextlib.contextmanager
    def as_released(self):
        """It knew no repeats, addresses or actions."""
        dump = MemberState.dump

        def old_dump(state):
            return {key: it for key, it in dump(state).items() if key != "configured"}

        with (
            mock.patch.object(MemberState, "dump", old_dump),
            mock.patch.object(configs, "numbered", list),
            mock.patch.object(MachineSpec, "facts_in", return_value=[]),
            mock.patch.object(software_config.work, "addresses_digest", return_value=None),
        ):
            yield


class Actions(ConfigTestCase):
    def sized(self, size, *actions, **more):
        return running(step("db", size=size), defined={"db": component(*actions, **more)})

    def test_a_component_for_create_runs_neither_at_an_update_nor_at_a_reboot(self):
        stack = self.create(self.sized(1, "CREATE"), name="web")
        self.assertComplete(stack.update(self.sized(2, "CREATE")))
        self.assertEqual([], self.lines(stack.plan(self.sized(2, "CREATE"))))
        self.reboot()
        self.assertEqual(["CREATE"], self.ran())

    def test_an_edited_component_is_updated_also_after_a_failure(self):
        stack = self.create(self.sized(1, "CREATE"))
        failing = running(step("db", version="bad"), defined={"db": component("CREATE", "UPDATE")})
        self.assertFailed(stack.update(failing), "exit status 3")
        self.assertComplete(stack.update(self.sized(2, "CREATE", "UPDATE")))
        self.assertEqual(["CREATE", "UPDATE", "UPDATE"], self.ran())

    def test_one_that_is_added_to_a_running_member_is_created(self):
        stack = self.create(running(step("app", n=1)))
        more = running(step("db"), step("app", n=2), defined={"db": component("CREATE")})
        self.assertComplete(stack.update(more))
        self.assertEqual(["app", "CREATE", "app"], self.ran())
        self.assertEqual(["CREATE", "CREATE", "UPDATE"], self.given("deploy_action"))

    def test_an_input_with_replace_on_change_creates_it_again(self):
        inputs = [{"name": "size", "replace_on_change": True}]
        stack = self.create(self.sized(1, "CREATE", "UPDATE", inputs=inputs))
        self.assertComplete(stack.update(self.sized(2, "CREATE", "UPDATE", inputs=inputs)))
        self.assertEqual(["CREATE", "CREATE"], self.ran())

    def test_one_that_an_earlier_release_ran_is_not_created_again(self):
        with self.as_released():
            stack = self.create(self.sized(1, "CREATE", "UPDATE"))
        self.assertComplete(stack.update(self.sized(2, "CREATE", "UPDATE")))
        self.assertEqual(["CREATE", "UPDATE"], self.ran())

    def test_a_component_with_nothing_for_delete_holds_up_no_release(self):
        hook = {"config": {"get_resource": "db"}, "timeout": 30}
        stack = self.create(running(defined={"db": component("CREATE")}, before_release=hook))
        self.assertComplete(stack.delete())

    def test_once_is_for_each_install_and_each_change(self):
        def both(n, **more):
            return running(step("once", "ONCE", n=n), step("always"), on_change="REDEPLOY", **more)

        stack = self.create(both(1), name="web")
        self.reboot()
        self.assertEqual(["once", "always", "always"], self.ran())
        self.assertEqual("UPDATE", self.given("deploy_action")[-1])
        self.assertComplete(stack.update(both(2)))
        self.assertComplete(stack.update(both(2, user_data="b")))
        self.assertEqual(["once", "once", "always"], self.ran()[3:])
        self.assertEqual(["UPDATE", "CREATE", "CREATE"], self.given("deploy_action")[3:])

    def test_changing_run_runs_nothing(self):
        stack = self.create(running(step("app")))
        self.assertComplete(stack.update(running(step("app", "ONCE"))))
        self.assertEqual(["app"], self.ran())


class Tokens(ConfigTestCase):
    def test_a_rotation_reaches_the_servers_first_and_shows_nowhere(self):
        template = running(step("write", "ONCE", token={"get_param": "token"}), kind=GROUP, count=2)
        template["parameters"] = {"token": {"type": "string", "hidden": True}}
        resources = template["resources"]
        resources["workers"] = resources["box"] | {"depends_on": "box"}
        stack = self.create(template, name="web", parameters={"token": "the old token"})
        (path := self.directory / "new-token").write_text("the new token")
        self.command(*self.present(template), "--parameter-file", f"token={path}")
        rotated = [name for _, name, _, it in self.agents.runs if it["token"] == "the new token"]
        self.assertEqual(([f"node-00{n}" for n in "1234"], 0), (rotated, self.wipes()))
        self.assertNotIn("the new token", self.stdout + self.stderr + str(stack.events_in_full()))


class Lists(ConfigTestCase):
    TWICE = running(step("restart"), step("edit"), step("restart"))

    def test_a_config_that_is_listed_twice_runs_twice(self):
        stack = self.create(self.TWICE)
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(["restart", "edit", "restart"], self.ran())

    def test_a_repeat_that_an_earlier_release_dropped_is_no_change(self):
        with self.as_released():
            stack = self.create(self.TWICE)
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(["restart", "edit"], self.ran())

    def test_what_has_run_stays_listed_until_the_template_drops_it(self):
        stack = self.create(running(step("a", n=1), step("b")))
        self.assertComplete(stack.update(running(step("a", n=2), step("b"))))
        self.assertEqual(["a", "b"], self.listed())
        self.assertComplete(stack.update(running(step("b"))))
        self.assertEqual((["b"], ["a", "b", "a"]), (self.listed(), self.ran()))

    def test_get_input_is_resolved(self):
        config = {"files": [{"content": {"get_input": "greeting"}, "by": {"get_input": "who"}}]}
        inputs = [{"name": "greeting"}, {"name": "who", "default": "me"}]
        properties = {"group": "cfn-init", "inputs": inputs, "config": config}
        structured = {"type": "OS::Heat::StructuredConfig", "properties": properties}
        self.create(running(step("it", greeting="hello %index%"), defined={"it": structured}))
        self.assertEqual([{"files": [{"content": "hello 0", "by": "me"}]}], self.ran())

    def test_what_it_printed_is_an_output_without_hidden_parameters(self):
        text = {"list_join": [" ", ["x" * 50_000, "%hostname% has", {"get_param": "word"}]]}
        template = running(step("app", print=text))
        template["parameters"] = {"word": {"type": "string", "hidden": True, "default": "hunter2"}}
        outputs = self.create(template).attribute("box", "config_outputs")
        self.assertTrue(outputs["deploy_stdout"].endswith("xx node-001 has ***"))
        self.assertEqual(0, outputs["deploy_status_code"])

    def test_a_failure_quotes_no_var(self):
        members = [{"machine": "node-001", "vars": {"word": "hunter2!"}}]
        failing = running(step("bad", key="%word%"), kind=GROUP, machines=members)
        self.assertFailed(self.heat.create(failing), "exit status 3: no ***")


class LostResults(ConfigTestCase):
    def lose_one(self):
        stack = self.create(running(step("app", version=1)), name="web")
        self.agents.mute.add("node-001")
        self.assertFailed(stack.update(running(step("app", version=2))), "update to run it again")
        self.agents.mute.clear()
        return stack

    def test_an_update_runs_the_config_again(self):
        self.assertComplete(self.lose_one().update())
        self.assertEqual(([1, 2, 2], 0), (self.given("version"), self.wipes()))

    def test_so_does_a_reboot(self):
        self.lose_one()
        self.reboot()
        self.assertEqual(([1, 2, 2], 0), (self.given("version"), self.wipes()))

    def test_a_result_that_came_late_is_taken(self):
        stack = self.lose_one()
        self.swift.signal(self.given("deploy_signal_id")[-1], {"said": "late"})
        self.assertComplete(stack.update())
        self.assertEqual([1, 2], self.given("version"))
        self.assertEqual({"said": "late"}, stack.attribute("box", "config_outputs"))


@ddt.ddt
class Withdrawal(ConfigTestCase):
    @ddt.data([], [step("app")])
    def test_a_config_that_was_rolled_back_does_not_run_when_the_agent_returns(self, steps):
        stack = self.create(running(*steps))
        self.agents.dead.add("node-001")
        stack.update(running(*steps, step("added")), wait=False)
        self.until_phase(stack, "configuring")
        self.heat.advance(10)
        self.assertIn("added", self.listed())
        self.assertComplete(stack.cancel(rollback=True), "ROLLBACK")
        self.agents.dead.clear()
        self.heat.advance(60)
        self.assertEqual(["app"] * len(steps), self.ran())

    def test_nor_does_one_whose_time_ran_out(self):
        stack = self.create(cared_for(DEPLOYMENT, version="1", timeout=60))
        self.agents.dead.add("node-001")
        self.assertFailed(stack.update(cared_for(DEPLOYMENT, version="2", timeout=60)), "in time")
        self.agents.dead.clear()
        self.heat.advance(60)
        self.assertEqual(["1"], self.given("version"))


class Addresses(ConfigTestCase):
    def cluster(self, count, **more):
        return running(step("etcd", "ONCE", peers="%peers%"), kind=GROUP, count=count, **more)

    def assertAllKnow(self, stack):
        last = {name: inputs["peers"] for _, name, _, inputs in self.agents.runs}
        members = stack.attribute("box", "machines")
        peers = ",".join(it["first_address"] for it in members)
        self.assertEqual({peers}, {last[it["hostname"]] for it in members})

    def test_a_member_is_told_its_own(self):
        stack = self.create(running(step("app", me=["%address% %fqdn% %zone%"])))
        [address] = self.simulator.machine("node-001")["addresses"]
        fqdn = stack.attribute("box", "fqdn")
        self.assertEqual([[f"{address} {fqdn} default"]], self.given("me"))

    def test_vars_come_first_and_placeholders_chooses(self):
        members = [{"machine": "node-001", "vars": {"address": "mine"}}]
        steps = step("app", me="%address% %peers% %zone%")
        self.create(running(steps, kind=GROUP, machines=members, placeholders=["zone"]))
        self.assertEqual(["mine %peers% default"], self.given("me"))

    def test_the_first_run_waits_for_a_member_that_needs_a_second_attempt(self):
        self.simulator.fail("deployment", "node-002")
        stack = self.create(self.cluster(3, attempts=2))
        self.assertAllKnow(stack)
        self.assertEqual(3, len(self.agents.runs))

    def test_it_does_not_wait_for_one_that_has_failed(self):
        self.simulator.fail("deployment", "node-002")
        self.create(self.cluster(3, min_count=2))
        addresses = [it["addresses"][0] for it in self.simulator.machines("Deployed")]
        self.assertEqual([",".join(addresses)] * 2, self.given("peers"))

    def test_growing_shrinking_and_replacing_reach_every_member_and_are_planned(self):
        stack = self.create(self.cluster(2))
        self.assertEqual([], self.lines(stack.plan(self.cluster(2))))
        self.assertIn(
            "possibly CONFIGURE node-001", self.lines(self.foretold(stack, self.cluster(3)))
        )
        self.assertAllKnow(stack)
        self.assertEqual(5, len(self.agents.runs))
        self.foretold(stack, self.cluster(2))
        self.assertAllKnow(stack)
        self.foretold(stack, self.cluster(2, user_data="b", on_change="REPLACE"))
        self.assertAllKnow(stack)

    def test_a_replacement_by_request_reaches_the_others(self):
        stack = self.create(self.cluster(2), name="web")
        words = "members", "replace", "web", "node-002", "--timeout", "200"
        self.assertIn("CONFIGURE node-001", self.command(*words, "--dry-run"))
        self.command(*words)
        self.assertAllKnow(stack)
        self.assertEqual([], self.lines(self.foretold(stack, self.cluster(2))))
        self.assertEqual(4, len(self.agents.runs))

    def test_so_does_an_alarm(self):
        template = self.cluster(2, scaling={"min_size": 1, "max_size": 3})
        grow = scaling_group({})["resources"]["grow"]
        grow["properties"]["auto_scaling_group_id"] = {"get_resource": "box"}
        template["resources"]["grow"] = grow
        stack = self.create(template)
        stack.signal("grow")
        self.heat.settle()
        self.assertEqual(3, stack.attribute("box", "size"))
        self.assertAllKnow(stack)

    def test_a_held_member_is_shown_as_behind_until_it_is_back(self):
        def behind():
            rows = stack.attribute("box", "heat_plugins.members")
            return [row["hostname"] for row in rows if not row["up_to_date"]]

        stack = self.create(self.cluster(2), name="web")
        stack.ask("box", "hold", "node-001")
        stack.ask("box", "replace", "node-002")
        self.assertEqual((["node-001"], 3), (behind(), len(self.agents.runs)))
        stack.ask("box", "unhold", "node-001")
        self.assertEqual([], behind())
        self.assertAllKnow(stack)

    def test_a_request_does_not_roll_out_what_an_update_has_left_undone(self):
        def versioned(version):
            steps = step("etcd", "ONCE", peers="%peers%", version=version)
            return running(steps, kind=GROUP, count=2)

        stack = self.create(versioned("1"))
        stack.ask("box", "hold", "node-001")
        self.assertComplete(stack.update(versioned("2")))
        stack.ask("box", "unhold", "node-001")
        stack.ask("box", "replace", "node-002")
        self.assertNotIn(("node-001", "2"), self.agents.of("etcd"))
        self.assertComplete(stack.update())
        self.assertAllKnow(stack)

    def test_a_template_that_already_had_such_a_name_does_not_look_changed(self):
        with self.as_released():
            stack = self.create(self.cluster(2))
        self.assertEqual([], self.lines(stack.plan(self.cluster(2))))
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(["%peers%"] * 2, self.given("peers"))
