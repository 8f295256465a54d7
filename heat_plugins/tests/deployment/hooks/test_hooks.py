"""software_configs and before_release."""

import email
import gzip

import ddt

from heat_plugins.deployment.plan import cloud_init
from heat_plugins.tests.harness.deployment.agents import AGENT, RUN_SECONDS, cared_for, script
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, deployment, group
from heat_plugins.tests.harness.deployment.cases import POOL, SERVING, CareTestCase

THREE = ["node-001", "node-002", "node-003"]


@ddt.ddt
class Configs(CareTestCase):
    def test_each_member_runs_its_own_before_it_joins(self):
        stack = self.create(cared_for(version="1", count=3, **POOL))
        outputs = [each["config_outputs"] for each in stack.attribute("box", "machines")]
        self.assertEqual([{"said": f"{name} 1"} for name in THREE], outputs)
        self.assertLess(min(run[0] for run in self.agents.runs), self.web.timeline[0][0])
        first, second, _ = map(self.agents.url_of, self.simulator.machines("Deployed"))
        self.assertIsNone(self.swift.fetch(second.split("?")[0] + "?" + first.split("?")[1]))
        self.assertEqual(401, self.swift.signal(first, {}))
        self.assertNotIn("temp_url_sig", str(stack.events()) + self.heat.log)
        self.assertComplete(stack.delete())
        self.assertEqual({}, self.swift.containers)

    def test_a_change_is_applied_in_place_and_in_turns(self):
        stack = self.create(cared_for(version="1", count=3, **POOL))
        writes = len(self.web.writes)
        self.assertEqual([], self.lines(stack.plan(cared_for(version="1", count=3, **POOL))))
        plan = self.foretold(stack, cared_for(version="2", count=3, **POOL))
        self.assertEqual([f"CONFIGURE {name}" for name in THREE], self.lines(plan))
        self.assertEqual([(name, "2") for name in THREE], self.agents.of("app")[3:])
        self.assertEqual((0, writes), (self.wipes(), len(self.web.writes)))

    def test_a_bad_change_stops_at_the_first_and_is_rolled_back(self):
        stack = self.create(cared_for(version="1", count=3))
        self.assertComplete(
            stack.update(cared_for(version="bad", count=3), rollback=True), "ROLLBACK"
        )
        self.assertEqual([("node-001", "bad"), ("node-001", "1")], self.agents.of("app")[3:])
        self.assertIn("software_configs[0] failed on node-001: exit status 3", self.said(stack))

    def test_they_run_in_order_and_stop_at_a_failure_that_names_no_input(self):
        template = cared_for(DEPLOYMENT, version="1")
        template["resources"]["first"] = script("bad")
        first = {"config": {"get_resource": "first"}, "input_values": {"key": "hunter2!"}}
        template["resources"]["box"]["properties"]["software_configs"].insert(0, first)
        self.assertFailed(self.heat.create(template), "exit status 3: no ***")
        self.assertEqual([], self.agents.of("app"))

    def test_the_last_config_gives_an_output_however_the_list_was_edited(self):
        def listing(versions):
            template = cared_for(DEPLOYMENT, version="0")
            template["resources"]["box"]["properties"]["software_configs"] = [
                {"config": {"get_resource": "app"}, "input_values": {"version": each}}
                for each in versions
            ]
            return template

        stack = self.create(listing("123"))
        for versions in ("34", "43"):
            self.assertComplete(stack.update(listing(versions)))
            self.assertEqual(versions[-1], stack.attribute("box", "config_outputs")["said"][-1])
        self.assertEqual(list("1234"), [version for _, version in self.agents.of("app")])

    def test_after_a_reinstall_they_are_applied_again(self):
        stack = self.create(cared_for(DEPLOYMENT, version="1"))
        stack.update(cared_for(DEPLOYMENT, version="1", user_data="b", on_change="REDEPLOY"))
        self.assertEqual([("node-001", "1")] * 2, self.agents.of("app"))
        self.assertEqual({"said": "node-001 1"}, stack.attribute("box", "config_outputs"))

    def test_a_silent_agent_fails_the_update_and_the_next_waits_for_the_same_run(self):
        self.agents.dead.add("node-001")
        stack = self.heat.create(cared_for(DEPLOYMENT, version="1", timeout=60))
        self.assertFailed(stack, "did not answer for software_configs[0]")
        self.agents.dead.clear()
        self.assertComplete(stack.update())
        self.assertEqual((1, 1), (len(self.agents.runs), sum(self.column("installs"))))

    def test_turning_the_transport_on_needs_a_reinstall_and_off_does_not(self):
        stack = self.create(deployment())
        self.assertFailed(
            stack.update(deployment(**AGENT), insist=True), "changing software_config_transport"
        )
        self.assertComplete(stack.update(deployment(on_change="REDEPLOY", **AGENT)))
        self.assertComplete(stack.update(deployment()))

    def test_a_resume_gives_the_machine_its_agent_again(self):
        stack = self.create(cared_for(DEPLOYMENT, version="1"))
        url = self.agents.url_of(self.simulator.machine("node-001"))
        self.assertComplete(stack.suspend())
        self.assertComplete(stack.resume())
        self.assertEqual(url, self.agents.url_of(self.simulator.machine("node-001")))

    @ddt.data(
        ({"software_configs": [{"config": "x"}]}, "it needs software_config_transport"),
        ({"before_release": {"config": "x"}}, "it needs software_config_transport"),
        ({"before_release": {"on_timeout": "WAIT"}}, "on_timeout"),
        ({"rolling_update": {"health_timeout": 9}}, "no load balancer"),
        ({"rolling_update": {"canaries": 1}}, "canaries"),
    )
    @ddt.unpack
    def test_a_mistake_is_refused_at_validation(self, properties, phrase):
        self.assertRefused(phrase, self.heat.create, group(count=1, **properties))

    def test_a_config_that_cannot_answer_is_refused_before_a_machine_is_taken(self):
        template = cared_for(DEPLOYMENT, version="1")
        del template["resources"]["app"]["properties"]["group"]
        self.assertFailed(self.heat.create(template), "software_configs[0].config", "a group")
        misspelt = deployment(software_configs=[{"config": "app"}], **AGENT)
        self.assertFailed(self.heat.create(misspelt), "no such software config")
        self.assertEqual(0, sum(self.column("allocations")))

    def test_heats_own_deployment_is_refused_with_the_remedy(self):
        template = deployment()
        aimed = {"config": {"get_resource": "app"}, "server": {"get_resource": "box"}}
        template["resources"] |= {
            "app": script("app"),
            "run": {"type": "OS::Heat::SoftwareDeployment", "properties": aimed},
        }
        self.assertRefused("list the config in software_configs", self.heat.create, template)

    def test_the_data_of_the_signal_is_an_attribute(self):
        self.bodies["node-001"] = {"data": {"token": 7}}
        stack = self.create(deployment(**SERVING))
        self.assertEqual({"token": 7}, stack.attribute("box", "signal_data"))

    @ddt.data(bytes, gzip.compress)
    def test_the_users_own_data_is_a_part_beside_the_agents(self, pack):
        def parts(content):
            whole = email.message_from_bytes(cloud_init.with_agent(pack(content), "http://s/?a&b"))
            return [it.get_payload(decode=True) for it in whole.walk() if not it.is_multipart()]

        text = "#cloud-config\nfinal_message: é\n".encode()
        self.assertEqual(text, parts(text)[0])
        self.assertEqual(text, parts(cloud_init.with_agent(text, "http://inner"))[0])
        self.assertIn(b"'metadata_url = http://s/?a&b'", parts(text)[1])


@ddt.ddt
class BeforeRelease(CareTestCase):
    def fleet(self, text="a", **more):
        return cared_for(**{"count": 2, "user_data": text, "on_change": "REDEPLOY", **POOL} | more)

    def waiting(self, text="a", **more):
        return self.fleet(text, **{"before_release": {"timeout": 100}} | more)

    @ddt.data({"user_data": "b"}, {"user_data": "b", "on_change": "REPLACE"}, {"count": 0}, None)
    def test_the_script_runs_between_the_drain_and_every_release(self, change):
        stack = self.create(self.fleet(drain="drain"))
        addresses = stack.attribute("box", "first_addresses")
        self.assertComplete(
            stack.update(self.fleet(drain="drain", **change)) if change else stack.delete()
        )
        for name, address in zip(THREE, addresses, strict=False):
            [ran] = [run[0] for run in self.agents.runs if run[1:3] == (name, "drain")]
            released = next(it for it in self.simulator.timeline(name) if it["to"] == "Releasing")
            self.assertNotIn(address, [it for at, it in self.web.timeline if at <= ran][-1])
            self.assertLessEqual(ran + RUN_SECONDS, released["time"])

    @ddt.data(("bad", "exit status 3"), ("hang", "did not end within 30 s"))
    @ddt.unpack
    def test_a_script_that_fails_puts_the_member_back(self, text, phrase):
        hook = {"drain": text, "before_release": {"timeout": 30}}
        stack = self.create(self.fleet(**hook))
        self.assertFailed(stack.update(self.fleet("b", **hook)), phrase, "back in service")
        self.assertEqual((0, 2, 1), (self.wipes(), len(self.web.enabled()), len(self.agents.runs)))
        self.assertFailed(stack.delete(), phrase)
        self.assertEqual((0, 2), (self.wipes(), len(self.web.enabled())))

    def test_continue_goes_on_after_the_timeout(self):
        hook = {"drain": "hang", "before_release": {"timeout": 30, "on_timeout": "CONTINUE"}}
        self.assertComplete(self.create(self.fleet(**hook)).delete())

    def test_an_approval_lets_one_member_go_once(self):
        stack = self.create(self.waiting(), name="web")
        stack.update(self.waiting("b"), wait=False)
        self.assertEqual(["node-001"], self.until_phase(stack, "awaiting approval"))
        self.command("members", "approve", "web", "node-002", status=1)
        self.assertIn("node-002 is not waiting", self.stderr)
        self.command("members", "approve", "web", "node-001")
        self.assertFailed(stack.wait(), "node-002: nobody approved within 100 s")
        self.assertFailed(stack.update(self.waiting("c")), "node-001: nobody approved")
        self.assertEqual((1, 2), (self.wipes(), len(self.web.enabled())))

    def test_a_delete_takes_approvals(self):
        stack = self.create(self.waiting(), name="web")
        stack.delete(wait=False)
        self.heat.advance(30)
        self.command("members", "approve", "web", "node-001", "node-002")
        self.assertComplete(stack.wait(), "DELETE")

    def test_a_deployment_that_heat_replaces_takes_an_approval(self):
        def box(text):
            return deployment(user_data=text, on_change="REPLACE", before_release={})

        stack = self.create(box("a"), name="web")
        stack.update(box("b"), wait=False)
        self.heat.advance(40)
        self.command("members", "approve", "web", "node-001")
        self.assertComplete(stack.wait())
        self.assertEqual(["node-002"], self.hosts("Deployed"))

    def test_a_cancel_puts_a_waiting_member_back(self):
        stack = self.create(self.waiting())
        stack.update(self.waiting("b"), wait=False)
        self.until_phase(stack, "awaiting approval")
        stack.cancel()
        self.heat.settle()
        self.assertEqual((0, 2), (self.wipes(), len(self.web.enabled())))
        self.assertEqual({"in service"}, set(self.phases(stack).values()))

    def test_a_machine_that_never_served_does_not_wait(self):
        self.simulator.fail("deployment")
        stack = self.assertFailed(self.heat.create(self.waiting(count=1)))
        self.assertComplete(stack.delete())
