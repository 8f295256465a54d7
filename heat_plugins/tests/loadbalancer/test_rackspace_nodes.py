"""Rackspace::Cloud::LBNode against Mimic."""

import datetime
import json

import ddt

from heat_plugins.tests.harness import faults, network
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.node_contract import A, B, NodeContract, NodeTests, is_write
from heat_plugins.tests.harness.rackspace import API_KEY, RackspaceBalancer


class RackspaceTestCase(EngineTestCase):
    def reset(self):
        super().reset()
        self.balancer = RackspaceBalancer(self.heat)


class Lifecycle(NodeContract, RackspaceTestCase):
    pass


@ddt.ddt
class Service(NodeTests, RackspaceTestCase):
    def answer_once(self, which, status, body, headers=None):
        def hook(request, send):
            if not which(request):
                return send()
            stop()
            return network.reply(request, status, json.dumps(body), headers)

        stop = self.heat.network.intercept(hook)

    def logins(self):
        return sum("/tokens" in sent.url for sent in self.heat.network.sent)

    def test_a_weight_that_the_algorithm_hides_is_sent_once_and_not_waited_for(self):
        self.balancer = RackspaceBalancer(self.heat, algorithm="RANDOM")
        stack = self.created(self.one(weight=5))
        self.assertComplete(stack.update(self.one(weight=9)))
        self.assertEqual(9, self.nodes()[0][4])
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(2, len(self.writes()))
        self.assertComplete(stack.update(self.one()))
        self.assertEqual(1, self.nodes()[0][4])

    def test_a_hidden_weight_is_sent_again_after_an_update_that_was_cut_short(self):
        self.balancer = RackspaceBalancer(self.heat, algorithm="RANDOM")
        stack = self.created(self.one(weight=5))
        faults.DeathAfter(self.heat, is_write)
        stack.update(self.one(weight=9))
        self.assertComplete(stack.update(self.one(weight=5)))
        self.assertEqual(5, self.nodes()[0][4])

    def test_a_number_and_its_text_are_the_same_load_balancer(self):
        stack = self.created(self.one())
        self.assertComplete(stack.update(self.one(load_balancer=f"0{self.balancer.number}")))
        self.assertEqual(1, len(self.writes()))

    def test_a_domain_name_can_be_a_node(self):
        self.created(self.one("Web1.example.com"))
        self.assertEqual(["web1.example.com"], list(self.conditions()))

    def test_the_quota_fails_only_the_nodes_beyond_it_and_removals_go_by_ten(self):
        stack = self.create(self.many([f"192.0.2.{host}" for host in range(1, 29)]))
        self.heat.settle()
        self.assertFailed(stack, "Nodes must not exceed 25", "support can raise")
        self.assertEqual(3, sum(each.status == "CREATE_FAILED" for each in stack.resources))
        self.assertEqual(25, len(self.nodes()))
        self.heat.network.sent.clear()
        self.assertComplete(stack.delete())
        self.assertEqual([], self.nodes())
        self.assertEqual({202}, {sent.status for sent in self.writes()})
        self.assertLess(len(self.writes()), 15)

    def test_a_secondary_node_needs_a_primary(self):
        self.assertFailed(self.create(self.one(type="SECONDARY")), "must have a primary")
        template = self.many([A, B])
        template["resources"]["node0"]["properties"]["type"] = "SECONDARY"
        self.created(template)
        self.assertEqual(["SECONDARY", "PRIMARY"], [node[3] for node in self.nodes()])

    def test_a_secondary_node_still_drains_once_its_primary_has_gone(self):
        primary = self.created(self.one(A))
        secondary = self.created(self.one(B, type="SECONDARY", draining_timeout=5))
        self.assertComplete(primary.delete())
        history = self.history()
        self.assertComplete(secondary.delete())
        self.assertEqual([{B: "DRAINING"}, {}], [conditions for _, conditions in history])

    def test_adopt_data_gives_no_way_into_the_account(self):
        data = self.created(self.one()).abandon()
        other = self.one(pool="web")
        other["resources"]["node"]["type"] = "OS::Octavia::LBNode"
        del other["resources"]["node"]["properties"]["load_balancer"]
        self.heat.network.sent.clear()
        self.assertRefused("allowed_projects", self.create, self.one(), adopt=data, user=MEMBER)
        self.assertFailed(self.create(other, adopt=data, user=MEMBER))
        self.assertEqual([], self.heat.network.sent)

    @ddt.data("header", "fault", "outage")
    def test_a_wait_that_the_service_asks_for_is_kept_by_every_node(self, where):
        until = datetime.datetime.fromtimestamp(
            self.heat.now() + 45, datetime.timezone.utc
        ).isoformat()
        fault = {"code": 413, "message": "OverLimit Retry..."}
        reply = {
            "header": (413, {"overLimit": fault}, {"Retry-After": "45"}),
            "fault": (413, {"overLimit": fault | {"retryAfter": f"Retry-After {until}"}}),
            "outage": (503, {"message": "Service Unavailable"}, {"Retry-After": "45"}),
        }[where]
        self.answer_once(is_write, *reply)
        first = self.create(self.one(A), wait=False)
        self.heat.run_until(self.writes)
        self.heat.network.sent.clear()
        self.created(self.one(B))
        self.assertComplete(first.wait())
        waited = self.heat.network.sent[0].time - self.heat.timeline.started
        self.assertGreaterEqual(waited, 45)

    @ddt.data(
        (422, "Load Balancer '1' has a status of 'PENDING_UPDATE' and is considered immutable."),
        (422, "Load Balancer '1' has a status of 'PENDING-UPDATE' and is considered immutable."),
        (422, "LoadBalancer is not ACTIVE"),
        (413, "Duplicate nodes detected. One or more nodes already configured."),
        (500, "Oopsie!"),
        (202, "a reply without nodes"),
    )
    @ddt.unpack
    def test_what_can_pass_is_tried_again(self, status, message):
        self.answer_once(is_write, status, {"message": message, "code": status})
        self.created(self.one())
        self.assertEqual({A: "ENABLED"}, self.conditions())

    @ddt.data(
        (422, "has a status of 'PENDING_DELETE' and is considered immutable.", "PENDING_DELETE"),
        (422, "has a status of 'SUSPENDED' and is considered immutable.", "Rackspace support"),
        (422, "The load balancer is deleted and considered immutable.", "does not exist"),
        (410, "The loadbalancer is marked as deleted.", "does not exist"),
        (422, "One or more nodes must remain ENABLED.", "must remain ENABLED"),
        (400, ["first cause", "second cause"], "first cause; second cause"),
    )
    @ddt.unpack
    def test_what_cannot_pass_fails_at_once(self, status, message, phrase):
        self.answer_once(is_write, status, {"message": message, "code": status})
        self.assertFailed(self.create(self.one()), phrase)
        self.assertEqual(1, len(self.writes()))

    def test_a_404_in_a_proxys_words_does_not_count_as_deleted(self):
        stack = self.created(self.one())
        self.answer_once(lambda request: True, 404, "no such route")
        self.assertFailed(stack.delete(), "404")
        self.assertComplete(stack.delete())
        self.assertEqual([], self.nodes())

    def test_the_token_is_kept_renewed_before_it_expires_and_replaced_when_revoked(self):
        self.balancer.layer.token_life = 1000
        stack = self.created(self.many([A, B]))
        self.assertEqual(1, self.logins())
        self.heat.advance(900)
        self.assertComplete(stack.check())
        self.assertEqual(2, self.logins())
        self.assertNotIn(401, [sent.status for sent in self.heat.network.sent])
        self.balancer.layer.tokens.clear()
        self.assertComplete(stack.delete())
        self.assertEqual(3, self.logins())

    def test_a_wrong_key_is_named_and_not_shown(self):
        self.heat.configure("rackspace", api_key="not-the-key")
        stack = self.assertFailed(self.create(self.one()), "check username and the key")
        self.assertNotIn("not-the-key", stack.reason + self.heat.log)
        self.assertComplete(stack.delete())

    def test_a_key_that_the_service_echoes_is_hidden(self):
        self.answer_once(lambda request: True, 400, {"message": f"bad key {API_KEY}"})
        stack = self.assertFailed(self.create(self.one()), "bad key ***")
        self.assertNotIn(API_KEY, stack.reason + self.heat.log)

    def test_a_region_without_load_balancers_lists_those_with(self):
        self.heat.configure("rackspace", region="XYZ")
        self.assertFailed(self.create(self.one()), "region in [rackspace]", "ORD")

    def test_without_configuration_it_says_what_to_configure(self):
        self.heat.unconfigure("rackspace")
        self.assertRefused("needs a section [rackspace]", self.create, self.one())

    def test_only_allowed_projects_use_the_account_but_anyone_deletes_their_own(self):
        alias = {"resource_registry": {"My::Node": self.balancer.type}}
        aliased = self.one()
        aliased["resources"]["node"]["type"] = "My::Node"
        self.assertRefused("allowed_projects", self.create, self.one(), user=MEMBER)
        self.assertRefused("allowed_projects", self.create, aliased, user=MEMBER, environment=alias)
        self.assertEqual([], self.heat.network.sent)
        self.heat.configure("rackspace", allowed_projects=f"other, {MEMBER.project_id}")
        stack = self.assertComplete(self.create(self.one(), user=MEMBER))
        self.heat.configure("rackspace", allowed_projects=MEMBER.project_id[:-1])
        self.assertRefused("allowed_projects", stack.update, self.one(weight=2))
        self.assertComplete(stack.delete())
        self.assertEqual([], self.nodes())
