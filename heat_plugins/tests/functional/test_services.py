"""The sandbox's services do what the other functional tests rely on."""

import requests
from heatclient import exc
from keystoneauth1 import exceptions

from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.tests.functional import base
from heat_plugins.tests.functional.probes import probe
from heat_plugins.tests.harness.stack import hot


class HeatTest(base.FunctionalTest):
    def test_each_operation_is_waited_for_and_not_taken_for_the_one_before(self):
        stack = self.create_stack(probe(value="a"), user=self.member)
        for value in "bc":
            stack.update(probe(value=value, wait_secs=1))
            self.assertEqual({"value": value}, stack.outputs())
        stack.check()
        stack.check()
        stack.suspend()
        stack.resume()
        self.assertIn("Test Resource failed", stack.update(probe(fail=True), fails=True))
        self.assertRaises(AssertionError, stack.update, probe(fail=True, value="again"))
        stack.delete()
        self.assertIn("No::Such", self.refused(hot({"x": {"type": "No::Such"}})))

    def test_a_signal_scales_a_members_group_through_a_trust(self):
        group = {"min_size": 0, "max_size": 2, "resource": {"type": "OS::Heat::RandomString"}}
        policy = {
            "adjustment_type": "change_in_capacity",
            "auto_scaling_group_id": {"get_resource": "group"},
            "scaling_adjustment": 1,
        }
        resources = {
            "group": {"type": "OS::Heat::AutoScalingGroup", "properties": group},
            "grow": {"type": "OS::Heat::ScalingPolicy", "properties": policy},
        }
        outputs = {
            "url": {"get_attr": ["grow", "alarm_url"]},
            "size": {"get_attr": ["group", "current_size"]},
        }
        stack = self.create_stack(hot(resources, outputs), user=self.member)

        if self.sandbox.get(Heat).version.startswith("22."):
            stack.signal("grow")  # It checks a signed URL without a token, which Keystone refuses.
        else:
            self.assertEqual(200, requests.post(stack.outputs()["url"], timeout=60).status_code)

        self.wait_for(
            lambda: stack.events("grow")[-1].resource_status == "SIGNAL_COMPLETE", "the signal"
        )
        self.assertEqual(1, stack.outputs()["size"])

    def test_a_killed_engine_comes_back_with_its_stacks_and_a_tests_configuration(self):
        stack = self.create_stack(probe(value="kept"))
        self.kill_engine()
        self.configure_heat(
            options={"DEFAULT": {"max_resources_per_stack": 1}},
            environment={"resource_registry": {"My::Alias": "OS::Heat::None"}},
            policy={"stacks:abandon": "!"},
        )

        self.assertEqual({"value": "kept"}, stack.outputs())
        alias = {"type": "My::Alias"}
        self.create_stack(hot({"one": alias}))
        self.assertIn("Maximum resources", self.refused(hot({"one": alias, "two": alias})))
        self.assertRaises(exc.HTTPForbidden, stack.abandon)


class SwiftTest(base.FunctionalTest):
    services = ("swift",)

    def test_keeps_versions_and_logs_each_request_of_a_client_once(self):
        swift, log = self.member.swift, self.requests_to("swift")
        name = self.getUniqueString("versions")
        swift.put_container(name, {"X-Versions-Enabled": "true"})
        for body in (b"one", b"two"):
            swift.put_object(name, "signal", body)

        _, versions = swift.get_container(name, query_string="versions")

        self.assertGreaterEqual(len(versions), 2)
        self.assertEqual((4, 3), (log.count(), log.count("PUT")))
        self.assertEqual(1, log.count("GET", r"\?.*versions", 200))

    def test_object_versioning_can_be_switched_off(self):
        self.assertIn("object_versioning", self.admin.swift.get_capabilities())
        self.sandbox.up(settings={"object_versioning": False})
        self.assertNotIn("object_versioning", self.member.swift.get_capabilities())


class OctaviaTest(base.FunctionalTest):
    services = ("octavia",)

    def test_a_balancer_is_busy_until_the_provider_reports_back(self):
        self.octavia.set_delay(0)
        pool, balancers = self.create_pool(self.member), self.member.balancers
        path, log = f"/pools/{pool.id}/members", self.requests_to("octavia")

        def put(*hosts):
            members = [{"address": f"192.0.2.{host}", "protocol_port": 80} for host in hosts]
            balancers.api.put(path, json={"members": members})

        def statuses():
            self.assertEqual("ACTIVE", balancers.wait(pool.load_balancer))
            return {m["address"]: m["provisioning_status"] for m in balancers.members(pool.id)}

        self.octavia.set_delay(600)
        put(1, 2)
        self.assertRaises(exceptions.Conflict, put, 3)
        self.octavia.set_delay(0)
        self.octavia.set_status(pool.load_balancer, "ACTIVE")
        self.assertEqual({"192.0.2.1": "ACTIVE", "192.0.2.2": "ACTIVE"}, statuses())

        self.addCleanup(self.octavia.reset)
        self.octavia.fail_members("192.0.2.3")
        put(2, 3)
        self.assertEqual({"192.0.2.2": "ACTIVE", "192.0.2.3": "ERROR"}, statuses())
        self.assertEqual([202, 409, 202], [request.status for request in log.requests("PUT")])

        self.octavia.set_status(pool.load_balancer, "ERROR")
        self.assertRaises(exceptions.Conflict, put, 4)
        balancers.api.delete(f"/loadbalancers/{pool.load_balancer}?cascade=true")
        self.assertEqual("DELETED", balancers.wait(pool.load_balancer))
        self.assertRaises(exceptions.NotFound, balancers.members, pool.id)


@base.needs_simulator("as the thing that it tests")
class SimulatorTest(base.FunctionalTest):
    services = ("maas",)

    def test_a_reset_leaves_ready_machines_and_the_members_pool(self):
        self.simulator.add_machines(2, status="Deployed")
        self.maas.reset(1)

        machines = self.maas.request("GET", "machines/").json()
        pools = self.maas.request("GET", "resourcepools/").json()

        self.assertEqual(["Ready"], [machine["status_name"] for machine in machines])
        self.assertIn("members", [pool["name"] for pool in pools])
