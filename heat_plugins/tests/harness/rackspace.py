"""A Rackspace load balancer in Mimic, behind the sandbox's layer on the engine's clock."""

import atexit
import functools
import json
import subprocess
import tempfile
import time

from heat_plugins.sandbox import ports
from heat_plugins.sandbox.rackspace import mimic
from heat_plugins.sandbox.rackspace.account import Account
from heat_plugins.sandbox.rackspace.layer import Layer
from heat_plugins.sandbox.service import Service
from heat_plugins.tests.harness import network

API_KEY = "0123-the-rackspace-key"


@functools.cache
def mimic_port():
    """Starts the test process's one Mimic."""
    mimic.install()
    port = ports.claim()
    process = subprocess.Popen(
        mimic.command(port), cwd=tempfile.gettempdir(), stdout=subprocess.DEVNULL
    )
    atexit.register(process.wait)
    atexit.register(process.kill)
    while not Service.answers(port):
        assert process.poll() is None, "Mimic ended"
        time.sleep(0.1)
    return port


class RackspaceBalancer:
    """Configures the engine for it. See node_contract for what the methods are for."""

    type = "Rackspace::Cloud::LBNode"

    def __init__(self, heat, **options):
        self._heat = heat
        port = mimic_port()
        self._host = f"{ports.HOST}:{port}"
        self.layer = Layer(port, API_KEY, heat.now)
        self.account = Account(port, "operator", API_KEY)
        self.number = self.account.create(**options)
        self.target = {"load_balancer": self.number}
        credentials = {"RAX-KSKEY:apiKeyCredentials": {"username": "operator", "apiKey": API_KEY}}
        self.layer.handle("POST", "/identity/v2.0/tokens", {}, {"auth": credentials})
        heat.network.mount(f"http://{self._host}/", self)
        heat.configure(
            "rackspace",
            auth_url=f"http://{self._host}/identity/v2.0",
            username="operator",
            api_key=API_KEY,
            poll_interval=1,
        )

    def send(self, request, **options):
        headers = {name.lower(): value for name, value in request.headers.items()}
        body = json.loads(request.body or "null")
        reply = self.layer.handle(
            request.method, request.path_url, headers | {"host": self._host}, body
        )
        return network.reply(request, reply.status, reply.content(), reply.headers)

    def _balancer(self):
        return self.account.request("GET", f"/{self.number}")["loadBalancer"]

    @property
    def forbidden_address(self):
        return self._balancer()["virtualIps"][0]["address"]

    @property
    def active(self):
        return self._balancer()["status"] == "ACTIVE"

    def records(self):
        return self.account.nodes(self.number)

    @staticmethod
    def summary(node):
        return (node["address"], node["port"], node["condition"], node["type"], node["weight"])

    def add(self, address, weight=1):
        node = {"address": address, "port": 80, "condition": "ENABLED", "weight": weight}
        self.account.request("POST", f"/{self.number}/nodes", {"nodes": [node]})

    def disable(self, node_id):
        body = {"node": {"condition": "DISABLED"}}
        self.account.request("PUT", f"/{self.number}/nodes/{node_id}", body)

    def remove(self, node_id):
        self.account.request("DELETE", f"/{self.number}/nodes/{node_id}")

    def hold(self, status):
        self.layer.hold(f"{self.account.path}/{self.number}", status)

    def delete(self):
        self.account.request("DELETE", f"/{self.number}")
