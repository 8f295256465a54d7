"""OS::Octavia::LBNode against the real Octavia and Keystone, with Heat's engine in process."""

import dataclasses
import json
import uuid

from heat_plugins.sandbox.services.octavia import Octavia
from heat_plugins.tests.functional.octavia import (
    OctaviaBalancer,
    OctaviaTestCase,
    engine_user,
)
from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.node_contract import A, B, NodeContract, NodeTests, is_write
from heat_plugins.tests.harness.stack import hot


class Lifecycle(NodeContract, OctaviaTestCase):
    sample = 8


class StickySessions(NodeTests, OctaviaTestCase):
    def setUp(self):
        super().setUp()
        cookie = {"pool": {"session_persistence": {"type": "HTTP_COOKIE"}}}
        self.balancer.write("PUT", f"/pools/{self.balancer.pool.id}", json=cookie)

    def test_they_are_moved_at_the_end_of_a_drain_and_their_last_requests_get_time(self):
        stack = self.created(self.one(draining_timeout=100))
        history = self.history()
        stack.delete(wait=False)
        self.heat.run_until(lambda: len(history) == 2)
        self.heat.advance(30)
        self.heat.kill()
        self.assertComplete(stack.delete())
        times, conditions = zip(*history, strict=True)
        self.assertEqual(({A: "DRAINING"}, {A: "DISABLED"}, {}), conditions)
        self.assertTrue(100 <= times[1] - times[0] < 110, times)
        self.assertTrue(60 <= times[2] - times[1] < 70, times)

    def test_a_node_that_joins_again_after_that_serves_and_next_time_drains_in_full(self):
        wanted = self.one(draining_timeout=20, weight=7)
        stack = self.created(wanted)
        stack.update(hot({}), wait=False)
        self.heat.run_until(lambda: self.conditions() == {A: "DISABLED"})
        self.heat.advance(10)
        self.heat.kill()
        self.assertComplete(stack.update(wanted))
        self.assertEqual([(A, 80, "ENABLED", "PRIMARY", 7)], self.nodes())
        history = self.history()
        self.assertComplete(stack.delete())
        self.assertGreaterEqual(history[2][0] - history[0][0], 40)


class Service(NodeTests, OctaviaTestCase):
    def test_a_pool_by_name_is_the_pool_by_id_even_once_it_is_renamed(self):
        self.assertFailed(self.create(self.one(pool="../pools")), "no pool named '../pools'")
        stack = self.created(self.one())
        self.assertComplete(stack.update(self.one(pool=self.name)))
        self.assertEqual(1, len(self.writes()))
        self.balancer.write("PUT", f"/pools/{self.balancer.pool.id}", json={"pool": {"name": "x"}})
        self.assertComplete(stack.delete())
        self.assertEqual([], self.nodes())

    def test_a_batch_sets_and_clears_the_monitor_and_keeps_what_people_added(self):
        def monitors():
            return [(m["monitor_address"], m["monitor_port"]) for m in self.balancer.records()]

        options = {"subnet": Octavia.subnet, "type": "SECONDARY"}
        monitor = {"monitor_address": "192.0.2.99", "monitor_port": 81}
        for addresses in ([A, B], [A]):
            stack = self.created(self.many(addresses, **options, **monitor))
            self.assertEqual([("192.0.2.99", 81)] * len(addresses), monitors())
            tags = [*stack.attribute("node0", "show")["tags"], "by hand"]
            self.balancer.change(stack["node0"].id, name="named", tags=tags)
            self.assertComplete(stack.update(self.many(addresses, **options)))
            self.assertEqual([(None, None)] * len(addresses), monitors())
            shown = stack.attribute("node0", "show")
            self.assertEqual(sorted(tags), sorted(shown["tags"]))
            kept = (shown["name"], shown["subnet_id"], shown["backup"])
            self.assertEqual(("named", Octavia.subnet, True), kept)
            self.assertComplete(stack.delete())

    def test_a_node_drains_and_leaves_to_change_its_subnet(self):
        other = str(uuid.uuid4())
        stack = self.created(self.one(subnet=Octavia.subnet))
        history = self.history()
        self.assertComplete(stack.update(self.one(subnet=other, draining_timeout=5)))
        self.assertEqual([{A: "DRAINING"}, {A: "ENABLED"}], [history[0][1], history[-1][1]])
        [member] = self.balancer.records()
        self.assertEqual((stack["node"].id, other), (member["id"], member["subnet_id"]))

    def test_a_subnet_by_name_is_asked_of_neutron(self):
        class Neutron:
            def send(self, request, **options):
                subnets = [{"id": Octavia.subnet, "name": "private"}]
                return network.reply(request, 200, json.dumps({"subnets": subnets}))

        self.heat.catalog["network"] = "http://neutron.test"
        self.heat.network.mount("http://neutron.test/v2.0/subnets?name=", Neutron())
        self.assertFailed(self.create(self.one(subnet="public")), "no subnet named 'public'")
        self.created(self.one(subnet="private"))
        self.assertEqual(Octavia.subnet, self.balancer.records()[0]["subnet_id"])

    def test_a_member_that_the_provider_fails_fails_alone_and_is_mended_in_place(self):
        self.octavia.fail_members(B)
        stack = self.create(self.many([A, B]))
        self.heat.settle()
        self.assertFailed(stack, f"{B}:80", "is in ERROR")
        self.assertEqual("CREATE_COMPLETE", stack["node0"].status)
        self.octavia.fail_members()
        self.assertComplete(stack.update())
        self.assertEqual(
            ["ACTIVE"] * 2, [m["provisioning_status"] for m in self.balancer.records()]
        )

    def test_the_quota_fails_only_the_nodes_beyond_it(self):
        self.balancer = OctaviaBalancer(self.heat, self.octavia, self.admin.balancers)
        api, project = self.admin.balancers.api, self.admin.project_id
        pools = api.get(f"/pools?project_id={project}").json()["pools"]
        used = sum(len(pool["members"]) for pool in pools)
        api.put(f"/quotas/{project}", json={"quota": {"member": used + 3}})
        self.addCleanup(api.delete, f"/quotas/{project}")
        template = self.many([f"192.0.2.{host}" for host in range(1, 7)])
        stack = self.create(template, user=engine_user(self.admin))
        self.heat.settle()
        self.assertFailed(stack, "Quota has been met", "raise the project's member quota")
        self.assertEqual(3, len(self.nodes()))

    def test_no_one_rides_on_anothers_credentials(self):
        self.balancer = OctaviaBalancer(self.heat, self.octavia, self.admin.balancers)
        self.balancer.hold("PENDING_UPDATE")
        admins = self.create(self.one(A), user=engine_user(self.admin), wait=False)
        members = self.create(self.one(B), wait=False)
        self.heat.advance(3)
        self.balancer.hold("ACTIVE")
        self.heat.settle()
        self.assertComplete(admins)
        self.assertFailed(members, "403")
        self.assertComplete(members.delete())
        self.assertEqual({A: "ENABLED"}, self.conditions())

    def test_an_expired_token_fails_only_its_own_stack(self):
        self.balancer.hold("PENDING_UPDATE")
        expired = dataclasses.replace(engine_user(self.member), token="expired")
        stale = self.create(self.one(A), user=expired, wait=False)
        fresh = self.create(self.one(B), wait=False)
        self.heat.later(3, lambda: self.balancer.hold("ACTIVE"))
        self.heat.settle()
        self.assertFailed(stale, "token has expired")
        self.assertComplete(fresh)

    def test_a_member_made_between_the_listing_and_a_batch_is_not_reset(self):
        def add_after_listing(request, send):
            response = send()
            if request.url.endswith("/members") and not is_write(request):
                listings.append(self.heat.now())
                if len(listings) == 2:
                    self.balancer.add(A, weight=7)
            return response

        listings = []
        self.heat.network.intercept(add_after_listing)
        stack = self.create(self.many([A, B]))
        self.heat.settle()
        self.assertFailed(stack, "already has a node")
        self.assertEqual([7, 1], [node[4] for node in self.nodes()])

    def test_a_pool_in_error_under_an_active_balancer_fails_at_once(self):
        def pool_breaks(request, send):
            pool_id = self.balancer.pool.id
            if is_write(request):
                fault = {"faultstring": f"Pool {pool_id} is immutable and cannot be updated."}
                return network.reply(request, 409, json.dumps(fault))
            body = send().json()
            if "pool" in body and self.writes():
                body["pool"]["provisioning_status"] = "ERROR"
            return network.reply(request, 200, json.dumps(body))

        self.heat.network.intercept(pool_breaks)
        self.assertFailed(self.create(self.one()), f"pool {self.balancer.pool.id} is in ERROR")
        self.assertEqual(1, len(self.writes()))

    def test_a_deleted_pool_counts_as_deleted_but_a_proxys_404_does_not(self):
        stack = self.created(self.one())
        stop = self.heat.network.intercept(lambda request, send: network.reply(request, 404, "?"))
        self.assertFailed(stack.delete(), "404")
        stop()
        self.balancer.write("DELETE", f"/pools/{self.balancer.pool.id}")
        self.assertComplete(stack.delete())

    def test_a_long_listing_is_read_to_its_end(self):
        def small_pages(request, send):
            if request.method == "GET" and request.path_url.partition("?")[0].endswith("/members"):
                request.prepare_url(request.url, {"limit": 2})
            return send()

        self.heat.network.intercept(small_pages)
        stack = self.created(self.many([f"192.0.2.{host}" for host in range(1, 6)]))
        self.assertComplete(stack.check())
        self.assertEqual(1, len(self.writes()))
