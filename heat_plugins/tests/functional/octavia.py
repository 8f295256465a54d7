"""A pool in the sandbox's real Octavia, for an engine in this process on a virtual clock."""

import functools
import json
import uuid

from heat_plugins.sandbox.services.octavia import RESERVED_ADDRESS, Octavia
from heat_plugins.tests.functional.base import shared_sandbox
from heat_plugins.tests.functional.user import User
from heat_plugins.tests.harness import identity
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.node_contract import is_write

#: Virtual seconds that the balancer is busy after each of the engine's writes.
DELAY = 2


class OctaviaBalancer:
    """See node_contract for what the methods are for."""

    type = "OS::Octavia::LBNode"
    forbidden_address = RESERVED_ADDRESS

    def __init__(self, heat, octavia, balancers, name="web"):
        self._heat = heat
        self._octavia = octavia
        self._balancers = balancers
        self._held = False
        octavia.set_delay(0)
        self.pool = balancers.create_pool(name)
        # From here on the provider reports back when it is told to.
        octavia.set_delay(300)
        self.target = {"pool": self.pool.id}
        self._members = f"/pools/{self.pool.id}/members"
        heat.catalog["load-balancer"] = octavia.url
        heat.network.intercept(self._after_write)

    def _after_write(self, request, send):
        response = send()
        if is_write(request) and response.ok and self.pool.id in request.url:
            self._heat.later(DELAY, lambda: self._held or self.hold("ACTIVE"))
        return response

    @property
    def active(self):
        return self._balancers.status(self.pool.load_balancer) == "ACTIVE"

    def records(self):
        return self._balancers.members(self.pool.id)

    @staticmethod
    def summary(member):
        condition = "ENABLED" if member["weight"] else "DRAINING"
        return (
            member["address"],
            member["protocol_port"],
            condition if member["admin_state_up"] else "DISABLED",
            "SECONDARY" if member["backup"] else "PRIMARY",
            member["weight"] or 1,
        )

    def write(self, method, path, **options):
        self._balancers.api.request(path, method, **options)
        self.hold("ACTIVE")

    def add(self, address, weight=1):
        member = {"address": address, "protocol_port": 80, "weight": weight}
        self.write("POST", self._members, json={"member": member})

    def change(self, node_id, **fields):
        self.write("PUT", f"{self._members}/{node_id}", json={"member": fields})

    def disable(self, node_id):
        self.change(node_id, admin_state_up=False)

    def remove(self, node_id):
        self.write("DELETE", f"{self._members}/{node_id}")

    def hold(self, status):
        self._held = status != "ACTIVE"
        self._octavia.set_status(self.pool.load_balancer, status)

    def delete(self):
        self.write("DELETE", f"/loadbalancers/{self.pool.load_balancer}?cascade=true")


@functools.cache
def cloud():
    sandbox = shared_sandbox()
    sandbox.up(["octavia"])
    accounts = (sandbox.identity.admin, sandbox.identity.member)
    return sandbox.get(Octavia), *(User(sandbox, account) for account in accounts)


def engine_user(user):
    account = user.account
    token = user.session.get_token()
    return identity.User(account.username, account.project_id, account.roles, token)


class OctaviaTestCase(EngineTestCase):
    def reset(self):
        super().reset()
        self.octavia, self.admin, self.member = cloud()
        self.user = engine_user(self.member)
        self.name = f"../pool?{uuid.uuid4().hex[:8]}&é #"
        self.balancer = OctaviaBalancer(self.heat, self.octavia, self.member.balancers, self.name)
        self.heat.network.intercept(self._only_additive)

    def setUp(self):
        super().setUp()
        self.addCleanup(self.octavia.reset)

    def _only_additive(self, request, send):
        if request.method == "PUT" and "members" in json.loads(request.body):
            self.assertTrue(request.url.endswith("/members?additive_only=true"), request.url)
        return send()
