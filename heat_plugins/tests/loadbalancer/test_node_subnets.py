"""How the subnet of an Octavia node is found by its name."""

import types

from heat_plugins.core.errors import InvalidProperty, NotConfigured, RemoteError
from heat_plugins.loadbalancer.octavia import names
from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.identity import MEMBER, tokens_in_turn
from heat_plugins.tests.harness.neutron import MemoryNeutron


class Subnets(EngineTestCase):
    def setUp(self):
        super().setUp()
        self.neutron = MemoryNeutron(self.heat)
        self.private = self.neutron.add("subnets", name="private")["id"]
        self.sent = []
        self.heat.network.mount("http://neutron.test", self)
        self.answer = self.neutron.send

    def send(self, request, **options):
        self.sent.append((request.url, request.headers.get("X-Auth-Token"), options["timeout"]))
        return self.answer(request)

    def find(self, name):
        context = self.heat.context(MEMBER)
        resource = types.SimpleNamespace(
            context=context,
            client_plugin=context.clients.client_plugin,
            stack=types.SimpleNamespace(id=None),
        )
        return names.subnet_id(resource, name)

    def test_a_name_costs_one_bounded_request_and_an_id_none(self):
        self.assertEqual(self.private, self.find(self.private.upper()))
        for url in ("http://neutron.test", "http://neutron.test/", "http://neutron.test/v2.0"):
            self.heat.catalog["network"] = url
            self.assertEqual(self.private, self.find("private"))
        request = ("http://neutron.test/v2.0/subnets?name=private", "token", 60)
        self.assertEqual([request] * 3, self.sent)

    def test_a_name_must_mean_one_subnet(self):
        odd = self.neutron.add("subnets", name="a&b é#")["id"]
        self.assertEqual(odd, self.find("a&b é#"))
        self.neutron.add("subnets", name="private")
        for name, cause in (("public", "no subnet named"), ("private", "2 subnets are named")):
            self.assertIn(cause, str(self.assertRaises(InvalidProperty, self.find, name)))

    def test_a_refused_token_gives_way_to_the_next(self):
        tokens = ["expired", "trust"]
        self.answer = lambda request: (
            self.neutron.send(request) if tokens == ["trust"] else network.reply(request, 401)
        )
        with tokens_in_turn(tokens):
            self.assertEqual(self.private, self.find("private"))
        self.assertEqual(["expired", "trust"], [token for _, token, _ in self.sent])

    def test_a_failed_lookup_is_not_an_absent_subnet(self):
        for status, body, transient in (
            (503, "down", True),
            (200, "<html>", True),
            (200, "{}", True),
            (200, "[]", True),
            (408, "slow", True),
            (403, "no", False),
            (501, "never", False),
        ):
            self.answer = lambda request, reply=(status, body): network.reply(request, *reply)
            error = self.assertRaises(RemoteError, self.find, "private")
            self.assertEqual(transient, error.transient, error)
        del self.heat.catalog["network"]
        self.assertRaises(NotConfigured, self.find, "private")

    def test_the_token_does_not_follow_a_redirect(self):
        elsewhere = {"Location": "http://neutron.test/elsewhere"}
        self.answer = lambda request: network.reply(request, 302, headers=elsewhere)
        self.assertRaises(RemoteError, self.find, "private")
        self.assertEqual(1, len(self.sent))
