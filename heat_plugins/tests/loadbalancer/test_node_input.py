"""Properties of the LBNode types that cannot work are refused before any request."""

import ddt

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.loadbalancer import membership
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.stack import hot

OCTAVIA, RACKSPACE = "OS::Octavia::LBNode", "Rackspace::Cloud::LBNode"
HOSTILE = ("", " ", "../1", "1?op=release", "1\n", '"1"', "١٢", ["1"], {"a": 1})


def template(kind, **properties):
    target = {"pool": "web"} if kind == OCTAVIA else {"load_balancer": 1}
    properties = {**target, "address": "192.0.2.1", "port": 80, **properties}
    return hot({"node": {"type": kind, "properties": properties}})


@ddt.ddt
class Input(EngineTestCase):
    def reset(self):
        super().reset()
        self.heat.configure(
            "rackspace", auth_url="http://127.0.0.1/v2.0", username="operator", api_key="key"
        )
        # Nothing may be sent, so nothing is let through.
        self.heat.network.intercept(lambda request, send: self.fail(f"sent {request.url}"))

    def refused(self, kind, name, values):
        for value in values:
            self.assertRefused(name, self.heat.validate, template(kind, **{name: value}))

    @ddt.data(OCTAVIA, RACKSPACE)
    def test_bad_values_are_refused_by_name(self, kind):
        self.heat.validate(template(kind))
        addresses = ("192.0.2.256", "192.0.2.1/24", "192.0.2.1:80", " 192.0.2.1", "0.0.0.0", 7)
        self.refused(kind, "address", [*HOSTILE, *addresses, "fe80::1%eth0", "192.0.2.01"])
        self.refused(kind, "port", [0, 65536, "http", [80]])
        self.refused(kind, "weight", [0, 101, "heavy"])
        self.refused(kind, "draining_timeout", [-1, 86401, "1m"])
        self.refused(kind, "condition", ["enabled", "", "OFFLINE"])
        self.refused(kind, "type", ["backup", ""])

    def test_each_service_checks_its_own_properties(self):
        self.refused(RACKSPACE, "load_balancer", [*HOSTILE, -1, "web", "9" * 19])
        self.refused(RACKSPACE, "subnet", ["private"])
        self.refused(OCTAVIA, "address", ["web.example.com"])
        self.refused(OCTAVIA, "pool", ["", " ", ["web"]])
        self.refused(OCTAVIA, "subnet", ["", " "])
        self.refused(OCTAVIA, "monitor_address", HOSTILE)
        self.refused(OCTAVIA, "monitor_port", [0, 65536])

    def test_an_address_that_turns_out_empty_fails_the_create(self):
        late = template(OCTAVIA, address={"get_attr": ["value", "value"]})
        late["resources"]["value"] = {"type": "OS::Heat::Value", "properties": {"value": ""}}
        self.assertComplete(self.assertFailed(self.heat.create(late), "address").delete())

    def test_a_cloud_without_octavia_says_so(self):
        stack = self.assertFailed(self.heat.create(template(OCTAVIA)), "no load-balancer service")
        self.assertComplete(stack.delete())

    def test_anyone_may_use_octavia_unless_the_policy_says_otherwise(self):
        self.heat.validate(template(OCTAVIA), user=MEMBER)
        self.heat.set_policy({f"resource_types:{OCTAVIA}": "role:admin"})
        self.assertRefused("authorized", self.heat.validate, template(OCTAVIA), user=MEMBER)

    @ddt.data(
        ({"pool": None, "load_balancer": None}, "give pool"),
        ({"pool": "web", "load_balancer": "1"}, "not both"),
        ({"pool": None, "load_balancer": "1", "monitor_port": 81}, "only an Octavia pool"),
    )
    @ddt.unpack
    def test_a_target_names_one_service(self, target, phrase):
        error = self.assertRaises(InvalidProperty, membership.vet_target, target)
        self.assertIn(phrase, str(error))
